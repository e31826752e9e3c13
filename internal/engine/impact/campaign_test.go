package impact_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestAChangeQuarantinesWhatUsedIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		used, unused, after := w.add(w.run(-1, orders, "net_total")), w.add(w.run(-1, orders, "id")), w.add(w.run(1, orders, "net_total"))
		hidden, other := w.add(opaque(w.run(-1, customers))), w.add(w.run(-1, customers, "net_total"))
		w.store(retyped(orders, "net_total"))
		if changes := w.status(used).Changes; changes.Pending != 1 {
			t.Errorf("before the drain: %+v", changes)
		}
		c := w.apply()[0]
		if c.Counts != (statement.Counts{Stale: 1, Unknown: 1, Unaffected: 1}) || c.Quarantined != 1 || c.Pending != nil {
			t.Errorf("got %+v", c)
		}
		w.expect(used, "stale", "stale!")
		w.expect(hidden, "unknown", "")
		for _, id := range []string{unused, after, other} {
			w.expect(id, "unaffected", "")
		}
		w.expectOutside(1, "ACTIVE")
		if _, _, text := w.hook.received(); !strings.Contains(text, c.ID) || !strings.Contains(text, `"text":"`) || !strings.Contains(text, `"owners":["urn:li:`) {
			t.Errorf("the notification is %s", text)
		}

		part := rt.Must(rt.Must(w.ledger.Find(t.Context(), c.Receipt)).Parse())
		if part.NotUnderstood() != nil || part.Header().Size != 2 || !part.Header().Ended.Equal(noon) {
			t.Errorf("%q in %s", part.NotUnderstood(), part.Bytes())
		}
		if bearing := rt.Must(w.ledger.BearingOn(t.Context(), used, unused)); len(bearing) != 1 || !slices.Equal(bearing[used], []string{c.Receipt}) {
			t.Errorf("bearing on them: %v", bearing)
		}

		writes := w.hub.Counts().Writes
		if again := w.apply(retyped(orders, "net_total")); again != nil || w.hub.Counts().Writes != writes {
			t.Errorf("redelivery gave %+v", again)
		}
		w.Fails(t, 1, "used-field-changed", "status", used)
		w.Fails(t, 2, "state: unknown", "status", hidden)
		w.Fails(t, 0, "field-retyped net_total", "campaigns")
		for args, want := range map[string][]string{c.Receipt[12:20]: {"", used}, c.ID + " --all": {"", used, hidden}} {
			var got []string
			for _, line := range clitest.Lines[struct{ Receipt, State string }](t, w.OK(t, strings.Fields("--json campaigns "+args)...)) {
				got = append(got, strings.TrimPrefix(line.Receipt, c.Receipt))
			}
			if !slices.Equal(got, want) {
				t.Errorf("campaigns %s lists %q, want %q", args, got, want)
			}
		}
	})
}

func TestHarmlessChangesCauseNothing(t *testing.T) {
	w := newWorld(t, "")
	id := w.add(w.run(-1, orders, "net_total"))
	if got := w.apply(change.Change{Asset: orders, Kind: change.DescriptionChanged, Field: "net_total", OccurredAt: noon}); got != nil {
		t.Errorf("a description gave %+v", got)
	}
	if got := w.apply(retyped(orders, "coupon_code")); got[0].Affected() || w.hub.Counts().Writes != 0 || w.status(id).Changes.Pending != 0 {
		t.Errorf("an unused column gave %+v", got)
	}
	w.expect(id, "unaffected", "")
	w.expectOutside(0)
}

func TestLateRuns(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		w.apply(retyped(orders, "net_total"))
		late, current := w.add(w.run(-1, orders, "net_total")), w.add(w.run(1, orders, "net_total"))
		w.expect(late, "stale", "")
		w.expect(current, "unaffected", "")
		w.apply()
		w.expect(late, "stale", "stale!")
		w.add(w.run(-2, orders, "net_total"), w.run(-2, orders, "id"))
		if c := w.apply()[0]; c.Parts != 3 || c.Counts != (statement.Counts{Stale: 2, Unaffected: 1}) || w.status(late).Findings[0].SealedIn == "" {
			t.Errorf("got %+v", c)
		}
		w.expectOutside(2, "ACTIVE")
	})
}

func TestPassingCauses(t *testing.T) {
	start, again, end := failing(0, false), failing(1.5, false), failing(2, true)
	for name, order := range map[string][]change.Change{"in order": {start, again, end}, "end first": {end, start}} {
		t.Run(name, func(t *testing.T) {
			dbtest.Each(t, func(t *testing.T, database string) {
				w := newWorld(t, database)
				before, during, after := w.add(w.run(-1, orders)), w.add(w.run(1, orders)), w.add(w.run(3, orders))
				lifted := ""
				w.apply(order[0])
				if !order[0].Ended {
					w.expect(before, "at-risk", "at-risk!")
					w.expect(after, "stale", "stale!")
					lifted = "unaffected"
				}
				for _, next := range order[1:] {
					w.apply(next)
				}
				late := w.add(w.run(1, orders))
				w.apply()
				w.expect(before, "at-risk", "at-risk!")
				w.expect(after, "unaffected", lifted)
				w.expect(during, "stale", "stale!")
				w.expect(late, "stale", "stale!")
				if all := w.campaigns(); len(all) != 1 || all[0].Quarantined != 3 {
					t.Errorf("got %+v", all)
				}
				w.expectOutside(2, "ACTIVE")
			})
		})
	}
}

func TestAnOldEndDoesNotCloseARenewedCause(t *testing.T) {
	w := newWorld(t, "")
	id := w.add(w.run(4, orders))
	for _, next := range []change.Change{failing(0, false), failing(3, false), failing(2, true)} {
		w.apply(next)
	}
	w.expect(id, "stale", "stale!")
}

func TestReplacedRuns(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		first := w.add(w.run(-1, orders, "net_total"))
		w.apply(retyped(orders, "net_total"))
		amendment := w.run(-1, orders, "id", "net_total")
		amendment.Header.Amends, amendment.Header.TraceID = []string{first}, fmt.Sprintf("%032x", w.runs)
		second := w.add(amendment)
		if c := w.apply()[0]; c.Counts != (statement.Counts{Stale: 1, Superseded: 1}) || w.status(first).Receipt != second {
			t.Errorf("got %+v", c)
		}
		w.expect(first, "stale", "superseded")
		w.expect(second, "stale", "stale!")

		w.add(&dbom.Document{Header: dbom.Header{Kind: dbom.KindOutcome, Started: noon, Ended: noon, Extra: map[string][]byte{"supersedes": fmt.Appendf(nil, "%q", second)}}})
		w.apply()
		w.expect(second, "superseded", "superseded")
		w.Fails(t, 1, "state: superseded", "status", second)
		w.expectOutside(2, "RESOLVED")
	})
}

func TestPruningClearsNothing(t *testing.T) {
	w := newWorld(t, "")
	flagged, clean := w.add(w.run(1, orders)), w.add(w.run(1, customers))
	w.apply(failing(0, false))
	for _, id := range []string{flagged, clean} {
		record := rt.Must(w.ledger.Find(t.Context(), id))
		whole := rt.Must(record.Parse())
		pruning := ledger.Pruning{Seq: record.Seq, Whole: whole, Pruned: rt.Must(whole.Disclose())}
		check(t, w.ledger.Prune(t.Context(), w.keys, []ledger.Pruning{pruning}, w.entry(w.run(9, events)), func(db.Session) error { return nil }))
	}
	w.apply(failing(2, true))
	w.expect(flagged, "stale", "stale!")
	w.expect(clean, "unknown", "")
	w.Fails(t, 2, "2 unknown", "impact", customers, "--change", "deprecated")
}

func TestLineage(t *testing.T) {
	w := newWorld(t, "")
	const mart = "urn:li:dataset:(urn:li:dataPlatform:postgres,marts.revenue,PROD)"
	upstream := func(asset string, of ...string) {
		var edges []string
		for _, each := range of {
			edges = append(edges, fmt.Sprintf(`{"dataset":%q,"type":"TRANSFORMED"}`, each))
		}
		w.hub.Put(asset, "upstreamLineage", `{"upstreams":[`+strings.Join(edges, ",")+`]}`)
	}
	upstream(mart, orders)
	upstream(events, mart)
	id := w.add(w.run(-1, mart))
	w.Fails(t, 1, "upstream-changed", "impact", events, "--change", "field-removed", "--field", "rebate")
	w.apply(retyped(events, "rebate"))
	w.expect(id, "at-risk", "at-risk!")
	if !slices.Equal(w.status(id).Findings[0].Path, []string{events, orders, mart}) {
		t.Errorf("got %+v", w.status(id).Findings)
	}
	w.configure(listen(t, w.hook), "  lineage_hops: 1")
	w.Fails(t, 2, "lineage-incomplete", "impact", events, "--change", "deprecated")
}

func TestSettings(t *testing.T) {
	for setting, want := range map[string]struct {
		old, hidden string
		quarantined int
	}{
		"  shadow: true":                 {"", "", 0},
		"  look_back: 24h":               {"", "", 1},
		"  quarantine: [stale, unknown]": {"stale!", "unknown!", 3},
		"publish: {receipts: none}":      {"", "", 2},
	} {
		t.Run(setting, func(t *testing.T) {
			w := newWorld(t, "", setting)
			old, recent, hidden := w.add(w.run(-48, orders, "id")), w.add(w.run(-1, orders, "id")), w.add(opaque(w.run(-1, customers)))
			c := w.apply(retyped(orders, "id"))[0]
			if c.Quarantined != want.quarantined || c.Counts.Unknown != 1 || w.mark(old) != want.old || w.mark(hidden) != want.hidden || w.status(recent).State != "stale" {
				t.Errorf("marks %q and %q from %+v", w.mark(old), w.mark(hidden), c)
			}
			if want.quarantined == 0 {
				w.expectOutside(0)
			}
		})
	}
	w := newWorld(t, "")
	w.configure("http://localhost", "  quarantine: [unaffected]")
	w.Fails(t, 2, "use stale, at-risk or unknown", "campaigns")
}

// The second part's commit is refused once, as a crash before it would.
func TestLargeCampaignsAreSplitAndResumed(t *testing.T) {
	testenv.Nightly(t)
	w := newWorld(t, "")
	w.DataHub = ""
	const flagged, hidden = 5200, 1100
	var docs []*dbom.Document
	for i := range flagged + hidden {
		docs = append(docs, w.run(-1, orders, "id"))
		if i >= flagged {
			docs[i] = opaque(w.run(-1, customers))
		}
	}
	w.add(docs...)
	w.store(retyped(orders, "id"))
	db := w.SQL(t)
	rt.Must(db.Exec(`CREATE TRIGGER crash BEFORE INSERT ON findings WHEN new.part = 1 BEGIN SELECT raise(ABORT, 'crash'); END`))
	if _, err := w.engine().Drain(t.Context()); err == nil || w.campaigns()[0].Parts != 1 {
		t.Fatalf("%v; %+v", err, w.campaigns())
	}
	rt.Must(db.Exec(`DROP TRIGGER crash`))
	c := w.apply()[0]
	if c.Parts != 2 || c.Counts != (statement.Counts{Stale: flagged, Unknown: 1000, MoreUnknown: true}) || c.Pending != nil {
		t.Errorf("got %+v", c)
	}
	seen := map[string]bool{}
	check(t, impact.Findings(t.Context(), w.ledger, c.ID, true, func(f impact.Finding) error {
		if seen[f.Receipt] {
			return errors.New("a run is listed twice")
		}
		seen[f.Receipt] = true
		return nil
	}))
	if len(seen) != flagged+hidden {
		t.Errorf("%d runs are listed", len(seen))
	}
	w.expectOutside(1)
}

// Locks only save work, so these workers go without them.
func TestWorkersThatLostTheirLock(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		w.DataHub = ""
		w.add(w.run(-1, orders, "id"), w.run(-1, orders, "id"))
		const changes = 12
		for i := range changes {
			w.store(retyped(orders, "id"), retyped(orders, fmt.Sprint("c", i)))
		}
		var workers sync.WaitGroup
		for _, e := range []*impact.Engine{w.engine(), w.engine(), w.engine()} {
			workers.Go(func() {
				if err := e.AssessUnlocked(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		workers.Wait()
		for _, c := range w.campaigns() {
			if c.Parts != 1 || c.Counts.Stale != 2 {
				t.Errorf("got %+v", c)
			}
		}
		if size := rt.Must(w.ledger.Size(t.Context())); size != 2+changes {
			t.Errorf("the log has %d receipts", size)
		}
	})
}

func TestAChangeOlderThanTheKey(t *testing.T) {
	w := newWorld(t, "")
	id := w.add(w.run(-1, orders, "id"))
	for i := range w.keys.Policy.Keys {
		w.keys.Policy.Keys[i].NotBefore = noon.Add(time.Hour)
	}
	check(t, os.WriteFile(filepath.Join(w.Dir, "trust.json"), rt.Must(w.keys.Policy.Marshal()), 0o600))
	w.apply(retyped(orders, "id"))
	w.expect(id, "stale", "stale!")
}

func TestAStepOnAnOldRevisionIsRefused(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		id := w.add(w.run(-1, orders, "id"))
		c := w.apply(retyped(orders, "id"))[0]
		if !impact.RefusesFirstRevision(t.Context(), w.ledger, w.keys, c.ID) {
			t.Fatal("the step was not refused")
		}
		w.expect(id, "stale", "stale!")
	})
}
