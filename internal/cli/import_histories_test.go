package cli_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var (
	orders  = lt.Table("commerce.orders")
	revenue = lt.Table("marts.revenue")
)

// A history does random things to a site. A command may refuse, as it can for a user.
type history struct {
	*testing.T
	*lt.Site
	random *rand.Rand
	engine *impact.Engine
	runs   []string
	// open are the plans that have been neither rejected nor applied.
	open []string
	// contained are the rights plans that have been applied.
	contained []string
}

func pick[T any](h *history, among ...T) T { return among[h.random.IntN(len(among))] }

func (h *history) moment() time.Time {
	return lt.Noon.Add(time.Duration(h.random.IntN(600)-300) * time.Minute)
}

func (h *history) newRun() *dbom.Document {
	doc := datahubtest.Run("pricing", len(h.runs), pick(h, orders, orders, revenue, lt.Feeds[0]))
	at := h.moment()
	doc.Header.Started, doc.Header.Ended, doc.Header.Profile = at, at, pick(h, 1, 2, 2, 2)
	doc.Header.Refs = []string{h.Keys().Commitment.Ref(pick(h, "order-1", "order-2"))}
	doc.Items[0].Columns, doc.Items[0].ColumnCoverage = []string{pick(h, "a", "b")}, "complete"
	if h.random.IntN(6) == 0 {
		doc.Header.Gaps = []string{"opaque-tool"}
	}
	if h.random.IntN(4) == 0 {
		conversation := h.Keys().Commitment.Conversation(pick(h, "first", "second"))
		doc.Header.Profile = 2
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeLink, Via: dbom.LinkConversation, Keys: []string{conversation}})
	}
	return doc
}

func (h *history) run() { h.runs = append(h.runs, h.Add(h, h.newRun())...) }

func (h *history) amend() {
	doc := h.newRun()
	doc.Header.Amends = []string{pick(h, h.runs...)}
	h.runs = append(h.runs, h.Add(h, doc)...)
}

func (h *history) change() {
	c := pick(h,
		change.Change{Kind: change.FieldRetyped, Field: pick(h, "a", "b")},
		change.Change{Kind: change.AssertionFailed, Cause: "urn:li:assertion:a", Ended: h.random.IntN(2) == 0},
	)
	c.Asset, c.OccurredAt = orders, h.moment()
	rt.Must(feed.AddSets(h.Context(), h.Ledger, "test", rt.Must(change.NewSet(c))))
}

func (h *history) recall() {
	cause := pick(h, []string{"--agent", "pricing"}, []string{"--ref", "order-1"}, []string{"--asset", orders, "--field", "a"})
	from := h.moment()
	result := h.Home.Run(slices.Concat([]string{"recall", "--from", from.Format(time.RFC3339), "--until", from.Add(3 * time.Hour).Format(time.RFC3339)}, cause)...)
	h.Log("recall", cause, from, result.Status)
}

func (h *history) assess() { require.NoError(h, h.engine.Assess(h.Context())) }

func (h *history) prune() { h.OK(h, "prune", pick(h, h.runs...)) }

// try runs a command that may say no, and returns the plan that it names.
func (h *history) try(args ...string) string {
	result := h.Home.Run(append([]string{"--json"}, args...)...)
	h.Log(args, result.Status)
	require.Less(h, result.Status, 2, "%v: %s", args, result.Stderr)
	for _, line := range clitest.Lines[struct{ Plan string }](h, result.Stdout) {
		return line.Plan
	}
	return ""
}

func (h *history) propose(args ...string) {
	if id := h.try(args...); id != "" && !slices.Contains(h.open, id) {
		h.open = append(h.open, id)
	}
}

func (h *history) recover() {
	h.assess()
	campaigns := rt.Must(impact.Campaigns(h.Context(), h.Ledger, impact.Selection{Open: true}))
	if len(campaigns) == 0 {
		return
	}
	way := pick(h, []string{"--accept", "Checked."}, []string{"--accept", "Fine.", "--ref", "order-1"}, []string{"--link-by", "ref"})
	h.propose(append([]string{"recover", pick(h, campaigns...).ID}, way...)...)
}

func (h *history) revoke() {
	n := h.random.IntN(3)
	h.propose("rights", "plan", lt.Revocation(h, fmt.Sprint("event-", n), lt.Feeds[n%2]))
}

func (h *history) undo() {
	if len(h.contained) > 0 {
		h.propose("rights", "undo", pick(h, h.contained...), "--requester", "operator")
	}
}

// decide rejects a plan, or approves some or all of it and mostly applies it too.
func (h *history) decide() {
	if len(h.open) == 0 {
		return
	}
	id, choice := pick(h, h.open...), h.random.IntN(8)
	approve := []string{"approve", id, "--key", h.Approver, "--allow-effects"}
	switch choice {
	case 0:
		h.try(approve...)
		return
	case 1:
		h.try("reject", id, "--key", h.Approver)
	case 2:
		h.try(append(approve, "--step", "1")...)
	default:
		h.try(approve...)
	}
	h.try("apply", id)
	h.open = slices.DeleteFunc(h.open, func(other string) bool { return other == id })
	shown := clitest.Lines[struct {
		Kind, State string
		Steps       []struct{ Action string }
	}](h, h.OK(h, "--json", "plans", id))[0]
	if shown.Kind == rights.Kind && shown.State == plan.Finished && shown.Steps[0].Action == "revoke" {
		h.contained = append(h.contained, id)
	}
}

// sameSite returns a home with the keys and settings of another, and an empty ledger.
func sameSite(t *testing.T, h *lt.Home, database string) *lt.Home {
	twin := sameKeys(t, h, database)
	for _, name := range []string{"config.yaml", "catalog.json"} {
		require.NoError(t, os.WriteFile(filepath.Join(twin.Dir, name), []byte(lt.Read(filepath.Join(h.Dir, name))), 0o600))
	}
	return lt.Open(t, twin)
}

func (h *history) expectSameIn(twin *lt.Home) {
	got := twin.Standings(h)
	for id, want := range h.Standings(h) {
		require.Equal(h, fmt.Sprint(want.State, want.Quarantined), fmt.Sprint(got[id].State, got[id].Quarantined), "%+v\n%+v", want, got[id])
	}
	require.Equal(h, h.ServiceStatuses(), twin.ServiceStatuses())
}

// expectSamePlansIn gives the twin each plan's body, which no receipt has.
func (h *history) expectSamePlansIn(twin *lt.Home) {
	ours, theirs := rt.Must(h.App(h).Plans(h.Context(), nil)), rt.Must(twin.App(h).Plans(h.Context(), nil))
	for _, want := range rt.Must(ours.List(h.Context(), "", 1000)) {
		require.NoError(h, twin.Ledger.Write(h.Context(), rt.Must(theirs.Restore(h.Context(), want.File))))
		got := rt.Must(theirs.Find(h.Context(), want.ID))
		require.Equal(h, want.Decisions, got.Decisions)
		require.Equal(h, rt.Must(ours.Progress(h.Context(), want)), rt.Must(theirs.Progress(h.Context(), got)))
		if want.State == plan.Superseded {
			// No receipt says that a plan went out of date. Applying it finds that out again.
			require.Contains(h, []string{plan.Pending, plan.Approved}, got.State)
			continue
		}
		require.Equal(h, want.State, got.State, want.ID)
	}
}

// COUNTERFOIL_TEST_HISTORIES asks for more seeds.
func TestAnyHistoryGivesTheSameAnswersAfterAnImport(t *testing.T) {
	testenv.Nightly(t)
	t.Parallel()
	for seed := range rt.Must(strconv.ParseUint(cmp.Or(os.Getenv("COUNTERFOIL_TEST_HISTORIES"), "3"), 10, 64)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, database string) { checkHistory(t, database, seed) })
		})
	}
}

func newHistory(t *testing.T, database string, seed uint64) *history {
	h := &history{T: t, Site: lt.NewSite(t, database), random: rand.New(rand.NewPCG(seed, 0))}
	config, catalog := filepath.Join(h.Dir, "config.yaml"), filepath.Join(h.Dir, "catalog.json")
	settings := []string{"", "impact:\n  quarantine: [stale, at-risk, unknown]\n", "impact:\n  look_back: 4h\n"}[seed%3]
	require.NoError(t, os.WriteFile(config, []byte(lt.Read(config)+settings), 0o600))
	lineage := fmt.Sprintf(`[{"entityType":"dataset","entityUrn":%q,"changeType":"UPSERT","aspectName":"upstreamLineage",`+
		`"aspect":{"json":{"upstreams":[{"dataset":%q,"type":"VIEW"}]}}},`, revenue, orders)
	require.NoError(t, os.WriteFile(catalog, []byte(lineage+lt.Read(catalog)[1:]), 0o600))
	h.engine = rt.Must(h.App(t).Campaigns(t.Context()))
	return h
}

func checkHistory(t *testing.T, database string, seed uint64) {
	h := newHistory(t, database, seed)
	for range 4 {
		h.run()
	}
	for range 60 {
		pick(h, h.run, h.run, h.run, h.amend, h.change, h.change, h.recall, h.assess, h.prune, h.recover, h.recover, h.revoke, h.undo, h.decide, h.decide, h.decide, h.decide)()
	}
	h.assess()
	h.OK(t, "doctor")
	t.Log("services:", h.ServiceStatuses())

	if database != "" {
		database = dbtest.Postgres(t)
	}
	twin := sameSite(t, h.Home, database)
	twin.OK(t, "import", h.Out(t, "export"))
	h.expectSameIn(twin)
	twin.OK(t, "doctor", "--since", h.Out(t, "checkpoint"))
	require.NoError(t, rt.Must(twin.App(t).Campaigns(t.Context())).Assess(t.Context()))
	h.expectSameIn(twin)
	h.expectSamePlansIn(twin)
	twin.OK(t, "doctor")
}
