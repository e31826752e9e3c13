package server_test

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/front/server"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestALedgerThatTakesNoWritesIsNotReady(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := servetest.Start(t)
	wantAnswer(t, s.Get(t, "/readyz"), http.StatusOK, "ok")
	ledger := s.Home.SQL(t)
	must(ledger.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON settings BEGIN SELECT RAISE(ABORT, 'read-only'); END`))
	servetest.Eventually(t, "it is not ready", func() bool { return strings.Contains(s.Get(t, "/readyz").Body, "takes no writes") })
	wantAnswer(t, s.Get(t, "/healthz"), http.StatusOK, "ok")
	must(ledger.Exec(`DROP TRIGGER refuse`))
	servetest.Eventually(t, "it is ready", func() bool { return s.Get(t, "/readyz").Status == http.StatusOK })
}

func TestOverdueRunsMakeItNotReady(t *testing.T) {
	t.Parallel()
	var overdue atomic.Bool
	api, _ := serveRoutes(t, clitest.New(t, ""), func(parts *server.Parts) {
		parts.Overdue = func(context.Context) (bool, error) { return overdue.Load(), nil }
	})
	wantAnswer(t, servetest.Do(t, "GET", api+"/readyz", nil), http.StatusOK, "ok")
	overdue.Store(true)
	wantAnswer(t, servetest.Do(t, "GET", api+"/readyz", nil), http.StatusServiceUnavailable, "overdue")
}

func TestChangesPendingIsNotZeroInAnOutage(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(down.Close)
	home := clitest.New(t, "")
	home.DataHub = down.URL
	s := servetest.StartIn(t, home)
	servetest.Eventually(t, "the number is unknown", func() bool { return math.IsNaN(metric(t, s, "changes_pending")) })

	l := dbtest.Ledger(t, home.Dir, "")
	waiting := jobs.Job{Kind: impact.JobKinds[0], Name: "waiting", Due: time.Now().Add(time.Hour)}
	check(t, jobs.Record(t.Context(), l, jobs.Work{Pending: []jobs.Job{waiting}}))
	if got := metric(t, s, "changes_pending"); got != 1 {
		t.Errorf("with a campaign's job waiting it is %v", got)
	}
}
