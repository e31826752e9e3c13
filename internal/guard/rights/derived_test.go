package rights_test

import (
	"log/slog"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/derivedtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A mirror is a home's ledger, seen through what follows from its log.
type mirror struct {
	plans   *plan.Service
	derived []audit.Derived
}

func mirrorOf(t *testing.T, home *clitest.Home) mirror {
	a := rt.Must(app.Open(home.Dir, "--database="+home.Database, "--datahub=none"))
	t.Cleanup(func() { a.Close() })
	plans := rt.Must(a.Plans(t.Context(), nil))
	return mirror{plans, []audit.Derived{plans.Derived(), rights.Derived(plans)}}
}

func (m mirror) forwardAuth() int {
	response := httptest.NewRecorder()
	rights.ForwardAuth(m.plans.Ledger, slog.New(slog.DiscardHandler)).ServeHTTP(response, httptest.NewRequest("GET", "/?urn="+url.QueryEscape(api), nil))
	return response.Code
}

// rebuilt returns a new ledger that has imported the world's log.
func (w *world) rebuilt() (*clitest.Home, mirror) {
	home := derivedtest.Imported(w, w.Home.Home)
	m := mirrorOf(w.T, home)
	derivedtest.Repair(w, m.derived...)
	return home, m
}

func TestEditedHoldsAndEventsAreFoundAndRepaired(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database).containable()
		done := w.contain(rights.Contained).Plan
		m := mirrorOf(t, w.Home.Home)
		require.Empty(t, derivedtest.Differences(t, m.derived...))
		for _, edit := range []string{
			`DELETE FROM rights_holds`, `UPDATE rights_holds SET target = 'http ' WHERE target = 'http'`, `UPDATE rights_holds SET asset = 'x' WHERE target = 'http'`,
			`UPDATE rights_holds SET event = 'x'`, `DELETE FROM rights_events`, `UPDATE rights_events SET applied = 0`,
			`UPDATE rights_events SET round = 3`, `UPDATE rights_events SET digest = 'x'`, `UPDATE rights_events SET version = 7`,
		} {
			derivedtest.Edit(t, w.Home.Home, edit)
			require.NotEmpty(t, derivedtest.Differences(t, m.derived...), edit)
			derivedtest.Repair(t, m.derived...)
			require.Equal(t, 451, w.serviceStatus(), edit)
		}
		require.Equal(t, 1, w.Count(t, `rights_events`))
		w.apply(w.approve(w.planUndo(done)), rights.Undone)
		equal(t, "undone", []any{w.serviceStatus(), w.exists("files/reviews.csv"), derivedtest.Differences(t, m.derived...)}, "[200 true []]")

		derivedtest.Edit(t, w.Home.Home, `INSERT INTO rights_holds SELECT '`+api+`', 'http', digest, 'freeze', 1 FROM rights_events`)
		derivedtest.Repair(t, m.derived...)
		require.Equal(t, 200, w.serviceStatus())
	})
}

func TestAFreezeFollowsTheLogIntoANewLedger(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	done := w.apply(w.approve(w.plan(), "--step", "2"), rights.Residual).Plan
	require.False(t, derivedtest.OnDisk(t, w.Home.Home, "no longer permits"), "the event's reason")
	home, m := w.rebuilt()
	require.Equal(t, 451, m.forwardAuth())
	home.Fails(t, 1, "event-changed", "rights", "plan", ledgertest.File(t, edited(t, "event.yaml", "no longer permits", "forbids")))
	home.OK(t, "rights", "plan", w.path("event.yaml"))
	require.Contains(t, home.OK(t, "rights", "undo", done, "--requester", "operator"), "undo-freeze")

	step, now := 2, time.Now()
	forged := statement.Outcome{Status: "applied", Started: now, Plan: done, Step: &step}.Header(now)
	w.Add(t, &dbom.Document{Header: forged, Items: []dbom.Item{
		statement.Step{Action: "undo-freeze", Subject: api, Params: []byte("{}")}.Item(), {Type: dbom.TypeEvaluation, Name: "http", Status: dbom.StatusOK},
	}})
	derivedtest.Repair(t, mirrorOf(t, w.Home.Home).derived...)
	require.Equal(t, 451, w.serviceStatus(), "after an undo that no one approved")
}

// withoutHoldings puts the world's receipts into a new ledger as the first release wrote
// them: its outcomes did not say what an event holds.
func (w *world) withoutHoldings() mirror {
	home := ledgertest.New(w, "")
	approver := rt.Must(trust.KeyOf(rt.Must(keyfile.ReadSigner(w.path("approver.pem")))))
	home.OK(w, "key", "add", approver.String(), "--name", "legal", "--role", "approver")
	records := w.Ledger.Records(w.Context(), ledger.Filter{})
	rt.Must(0, ledger.EachParsed(records, func(_ int64, r *receipt.Receipt) error {
		switch r.Header().Kind {
		case dbom.KindApproval:
			entry := rt.Must(ledger.NewEntry(verify.Receipt(r.Bytes(), w.Keys().Admission)))
			rt.Must(home.Ledger.Append(w.Context(), home.Keys(), entry))
		case dbom.KindOutcome:
			stated := statement.ReadOutcome(r.Header())
			stated.Approvers = 0
			doc := &dbom.Document{Header: stated.Header(r.Header().Ended)}
			for _, item := range r.Items() {
				if item.Name != "holding" {
					doc.Items = append(doc.Items, item)
				}
			}
			home.Add(w, doc)
		}
		return nil
	}))
	m := mirrorOf(w.T, home.Home)
	derivedtest.Repair(w, m.derived...)
	return m
}

func TestAServiceStaysFrozenUntilItsLastEventIsUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	expect := func(status int) {
		t.Helper()
		_, m := w.rebuilt()
		require.Equal(t, []int{status, status}, []int{m.forwardAuth(), w.withoutHoldings().forwardAuth()})
		require.Empty(t, derivedtest.Differences(t, mirrorOf(t, w.Home.Home).derived...))
	}
	first := w.contain(rights.Contained).Plan
	w.write("event.yaml", edited(t, "event.yaml", "event_id: ", "event_id: second-"))
	second := w.contain(rights.Contained).Plan
	w.apply(w.approve(w.planUndo(first)), rights.Undone)
	expect(451)
	w.apply(w.approve(w.planUndo(second)), rights.Undone)
	expect(204)
}

func TestHoldsOfAnEarlierReleaseCanBeUndone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	done := w.contain(rights.Contained)
	w.Exec(t, `UPDATE rights_holds SET event = '`+done.Event.Digest()+`'`)
	w.Exec(t, `UPDATE rights_events SET keyed = 0, digest = '`+done.Event.Digest()+`'`)
	require.Empty(t, derivedtest.Differences(t, mirrorOf(t, w.Home.Home).derived...))
	w.apply(w.approve(w.planUndo(done.Plan)), rights.Undone)
	require.Equal(t, 200, w.serviceStatus())
}
