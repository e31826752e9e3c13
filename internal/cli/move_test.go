//go:build integration

package cli_test

import (
	"log/slog"
	"net/http"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestMoveToPostgreSQL(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	ids := h.Fill(t, 300)
	h.OK(t, "prune", ids[3])
	h.OK(t, "token", "create", "agent")
	h.Exec(t, `INSERT INTO change_tracks VALUES ('entity', 'aspect', x'')`)
	s := servetest.StartIn(t, h.Home, "--audit-interval", "0")
	h.OK(t, "token", "revoke", "agent")
	arrive := func(home *lt.Home) error {
		a := rt.Must(app.Open(home.Dir, "--database="+home.Database, "--datahub=none", "--quiet-period=1h"))
		defer a.Close()
		return rt.Must(a.Live(t.Context(), slog.New(slog.DiscardHandler))).MarkUnreadable(t.Context(), []pcommon.TraceID{{1}})
	}
	rt.Must(0, arrive(h))
	bundle := h.OK(t, "export", "--out", "-")

	used := lt.New(t, dbtest.Postgres(t))
	used.Fill(t, 1)
	h.Fails(t, 1, "not empty", "move", "--to", used.Database)

	moved := lt.Open(t, &clitest.Home{Dir: h.Dir, Database: dbtest.Postgres(t)})
	moved.OK(t, "doctor")
	h.OK(t, "move", "--to", moved.Database)
	if moved.OK(t, "export", "--out", "-") != bundle {
		t.Error("the log differs")
	}
	tables := rt.Must(h.SQL(t).Query(`SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'`))
	defer tables.Close()
	for tables.Next() {
		var table string
		rt.Must(0, tables.Scan(&table))
		if want, got := h.Count(t, table), moved.Count(t, table); got != want {
			t.Errorf("%s has %d rows, want %d", table, got, want)
		}
	}
	if err := arrive(moved); err != nil {
		t.Errorf("identities do not go on: %v", err)
	}
	moved.Fill(t, 305)
	moved.OK(t, "doctor")

	traces := corpus.Named(t, "vercel-ai5-basic")
	if response := s.Post(t, []byte(lt.Read(traces.Bodies[0]))); response.Status < http.StatusInternalServerError {
		t.Errorf("a server that was left running answered %d", response.Status)
	}
	h.Fails(t, 2, "has moved to PostgreSQL", "compile", traces.Dir)
	h.Fails(t, 2, "moved already", "move", "--to", dbtest.Postgres(t))
	restore(t, h, moved.Out(t, "backup")).OK(t, "compile", traces.Dir)
}

func TestADamagedLedgerDoesNotMove(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	h.Fill(t, 5)
	h.Exec(t, `DELETE FROM receipts WHERE seq = 2`)
	h.Fails(t, 1, "position 2 has been deleted", "move", "--to", dbtest.Postgres(t))
	h.Fill(t, 1)
}
