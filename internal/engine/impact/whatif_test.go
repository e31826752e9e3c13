package impact_test

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestWhatIf(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		used, unused, hidden := w.add(w.run(-1, orders, "net_total")), w.add(w.run(-1, orders, "id")), w.add(opaque(w.run(-1, customers)))
		other := w.add(w.run(-1, customers))
		for _, c := range []struct {
			args   string
			status int
			want   map[string]string
		}{
			{orders + " --change field-retyped --field net_total", 1, map[string]string{used: "stale", hidden: "unknown"}},
			{urn.SchemaField(orders, "net_total") + " --change field-renamed", 1, map[string]string{used: "stale", hidden: "unknown"}},
			{orders + " --change field-removed --field status", 2, map[string]string{hidden: "unknown"}},
			{orders + " --change field-removed --field status --allow-unknown", 0, map[string]string{hidden: "unknown"}},
			{orders + " --change field-removed --field status --field id --all", 1, map[string]string{used: "unaffected", unused: "stale", hidden: "unknown", other: "unaffected"}},
			{events + " --change deprecated", 1, map[string]string{used: "at-risk", unused: "at-risk", hidden: "unknown"}},
			{orders + " --change description-changed", 0, nil},
		} {
			result, got := w.Run(strings.Fields("--json impact "+c.args)...), map[string]string{}
			for _, line := range clitest.Lines[struct{ Receipt, State, Reason string }](t, result.Stdout) {
				if line.Reason != "" {
					got[line.Receipt] += line.State
				}
			}
			if result.Status != c.status || !maps.Equal(got, c.want) {
				t.Errorf("%s: %+v", c.args, result)
			}
		}
		if size := rt.Must(w.ledger.Size(t.Context())); size != 4 || w.campaigns() != nil || w.hub.Counts().Writes != 0 {
			t.Error("a question changed something")
		}
		w.Fails(t, 2, `the nearest is "net_total"`, "impact", orders, "--change", "field-removed", "--field", "net_totl")
		w.Fails(t, 2, "commerce.orders", "impact", strings.Replace(orders, "orders", "ordrs", 1), "--change", "deprecated")
		w.Fails(t, 2, "needs --field", "impact", orders, "--change", "field-removed")
		w.Fails(t, 2, "not a kind of change", "impact", orders, "--change", "exploded")
		w.Fails(t, 1, "used-asset-changed", "impact", "commerce.orders", "--change", "deprecated")
		w.Fails(t, 2, "no such campaign", "campaigns", "abcdef")
	})
}

func TestWhatIfMatchesByName(t *testing.T) {
	h := clitest.New(t, "")
	h.OK(t, "compile", testenv.Path("testdata", "traces", "langgraph-python-openinference"))
	h.Fails(t, 1, "name-match", "impact", orders, "--change", "field-removed", "--field", "net_total")
	h.Fails(t, 2, "knows the asset", "impact", strings.Replace(orders, "orders", "refunds", 1), "--change", "asset-removed")
}

func TestStatusShowsADeadFeed(t *testing.T) {
	w := newWorld(t, "")
	id := w.add(w.run(-1, customers))
	w.Fails(t, 0, "none seen yet", "status", id)
	for name, state := range map[string]feed.State{
		"poll": {Continuous: true, SeenUntil: noon.Add(time.Hour), Failure: "no answer"}, "file": {SeenUntil: noon.Add(9 * time.Hour)},
		"poll-timeseries": {Continuous: true, SeenUntil: noon.Add(8 * time.Hour)},
	} {
		check(t, feed.Update(t.Context(), w.ledger, name, func(tx *feed.Tx) error { return tx.SetState(state) }))
	}
	w.Fails(t, 0, "seen until 2026-03-01 13:00:00Z\n  the feed poll is failing: no answer", "status", id)
	w.store(retyped(orders, "id"))
	w.Fails(t, 2, "seen until 2026-03-01 12:00:00Z\n  1 set still to be assessed", "status", id)
}
