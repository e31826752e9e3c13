package cli_test

import (
	"bytes"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestPruneByAge(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h := lt.New(t, database)
		old := h.Fill(t, 530)
		young := h.NextRun(3)
		young.Header.Started, young.Header.Ended = time.Now(), time.Now()
		campaign := &dbom.Document{Header: dbom.Header{Kind: dbom.KindCampaign, Started: time.Unix(1e9, 0), Ended: time.Unix(1e9, 0)}, Items: []dbom.Item{{Type: "finding"}}}
		others, kept := h.Add(t, young, campaign), h.Out(t, "checkpoint")

		if got := h.IDs(t, "prune", "--older-than", "1h", "--dry-run"); !slices.Equal(got, old) || h.OK(t, "checkpoint") != lt.Read(kept) {
			t.Fatalf("the dry run lists %d, or changed the log", len(got))
		}
		if got := h.IDs(t, "prune", "--before", time.Now().Add(-time.Hour).Format(time.RFC3339)); !slices.Equal(got, old) {
			t.Fatalf("pruned %d", len(got))
		}
		for _, by := range [][]string{{"--table", "orders"}, {"--agent", "renewals"}} {
			if got := h.IDs(t, append([]string{"list"}, by...)...); !slices.Equal(got, others[:1]) {
				t.Errorf("list %q finds %d", by, len(got))
			}
		}
		h.Fails(t, 0, "530 pruned", "doctor", "--since", kept)
		bundle := h.Out(t, "export")
		h.Fails(t, 1, "incomplete-items", "verify", "--complete", bundle)
		if report := h.OK(t, "verify", "--json", "--complete", "--allow-withheld-items", "--since", kept, bundle); strings.Contains(report, "not-understood") {
			t.Error("the verifier does not understand the record")
		}
		records := h.IDs(t, "list", "--kind", "outcome")
		h.Fails(t, 2, "only runs and verdicts", "prune", others[0], records[0])
		h.Fails(t, 0, "Pruned 0 receipts", "prune", "--older-than", "1h")
		h.Fails(t, 2, "say what to prune", "prune")
		h.Fails(t, 2, "say what to prune", "prune", others[0], "--older-than", "1h")
		if len(records) != 2 || h.Count(t, "receipts") != 534 || h.Count(t, "jobs") != 0 {
			t.Errorf("%d records, %d receipts and %d jobs", len(records), h.Count(t, "receipts"), h.Count(t, "jobs"))
		}
	})
}

// onDisk has another process read SQLite's files, because closing one here would
// drop this process's locks on it.
func onDisk(h *lt.Home, text string) bool {
	file := h.Config.LedgerFile()
	return bytes.Contains(rt.Must(exec.Command("cat", file, file+"-wal").Output()), []byte(text))
}

func TestFreedPagesAreZeroedWithoutARewrite(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the files cannot be read while they are open")
	}
	h := lt.New(t, "")
	h.Add(t, h.NextRun(300))
	if !onDisk(h, "net_total") {
		t.Fatal("there is nothing to remove")
	}
	p := retention.Pruner{Ledger: h.Ledger, Keyring: rt.Must(h.Config.NewKeyring()), Reason: retention.ByAge, Erase: ingest.ForgetFacts,
		Done: func([]ledger.Pruning, string) error { return nil }}
	rt.Must(0, p.Prune(t.Context(), h.Ledger.Records(t.Context(), ledger.Filter{})))
	h.Exec(t, `PRAGMA wal_checkpoint(TRUNCATE)`)
	if onDisk(h, "net_total") {
		t.Error("the items linger in free pages")
	}
}

func TestAPrunedRunStaysPruned(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h, traces := lt.New(t, database), corpus.Named(t, "vercel-ai5-basic")
		s := servetest.StartIn(t, h.Home)
		s.SendFiles(t, traces.Bodies...)
		run := s.Receipts(t, 1)[0]
		s.Settle(t)
		searchable := database == "" && runtime.GOOS != "windows"
		if h.Count(t, "facts") == 0 || searchable && !onDisk(h, "commerce.customers") {
			t.Fatal("there is nothing to remove")
		}
		h.OK(t, "prune", run.ID())
		if h.Count(t, "facts") != 0 || searchable && onDisk(h, "commerce.customers") {
			t.Error("the run's tables are still stored")
		}
		h.Fails(t, 2, "state: unknown", "status", "--trace", run.Header().TraceID)
		if got := h.IDs(t, "compile", traces.Dir); !slices.Equal(got, []string{run.ID()}) {
			t.Errorf("compiling again gives %q", got)
		}
		s.SendFiles(t, traces.Bodies...)
		s.Settle(t)
		if all := s.Receipts(t, 2); len(all) != 2 || all[0].Shown() != 0 {
			t.Errorf("sending again gave %d receipts", len(all))
		}
	})
}

func TestAmendmentsOutlastPruning(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	first, doc := h.Fill(t, 1)[0], h.NextRun(2)
	doc.Header.Amends = []string{first}
	second := h.Add(t, doc)[0]
	h.Fails(t, 0, first[12:24]+" states the same run", "prune", second)
	h.Fails(t, 0, "AMENDED by "+second, "show", first)
	h.OK(t, "doctor")
}

func TestRemovalIsOwedWhereDataHubIsOrWasInUse(t *testing.T) {
	t.Parallel()
	h := lt.New(t, "")
	ids := h.Fill(t, 3)
	h.DataHub = datahubtest.New(t).URL
	h.OK(t, "prune", ids[0])
	h.OK(t, "publish", "--publish", "all")
	if h.Count(t, "jobs WHERE kind = 'unpublish'") != 0 {
		t.Error("publish did not take the job")
	}
	h.OK(t, "prune", ids[1])
	h.DataHub = ""
	h.OK(t, "prune", ids[2])
	if jobs := rt.Must(jobs.List(t.Context(), h.Ledger, jobs.Unpublish, "", 9)); len(jobs) != 2 || !slices.Contains(ids[1:], jobs[0].Name) {
		t.Errorf("got %v", jobs)
	}
}

func TestPruningLosesNoWaitingSpans(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		h, traces := lt.New(t, database), corpus.Named(t, "vercel-ai5-basic")
		run := h.IDs(t, "compile", traces.Dir)[0]
		s := servetest.StartIn(t, h.Home, "--quiet-period", "5m")
		s.SendFiles(t, traces.Bodies...)
		waiting := h.Count(t, "facts")
		h.OK(t, "prune", run)
		if waiting == 0 || h.Count(t, "facts") != waiting || h.Count(t, "queue") == 0 {
			t.Errorf("of %d batches of spans, %d are left", waiting, h.Count(t, "facts"))
		}
	})
}
