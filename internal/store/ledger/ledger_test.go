package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A holder is one process's view of a ledger.
type holder struct {
	*testing.T
	*ledger.Ledger
	home *clitest.Home
	keys *keyring.Keys
}

func eachLedger(t *testing.T, test func(holder)) {
	dbtest.Each(t, func(t *testing.T, database string) { test(hold(t, clitest.New(t, database))) })
}

func hold(t *testing.T, dir *clitest.Home) holder {
	t.Helper()
	h := holder{T: t, home: dir}
	a, err := app.Open(dir.Dir, "--database="+dir.Database)
	h.check(err)
	t.Cleanup(func() { a.Close() })
	h.Ledger, h.keys, err = a.Writer(t.Context())
	h.check(err)
	return h
}

func (h holder) check(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// run returns the receipt of a run in trace n, which varies with agent.
func (h holder) run(n int, agent string) *ledger.Entry {
	h.Helper()
	at := time.Unix(1_800_000_000+int64(n), 0)
	sealed, err := receipt.Seal(&dbom.Document{
		Header: dbom.Header{Kind: dbom.KindRun, Profile: 1, Agent: agent, Status: "ok", Started: at, Ended: at,
			TraceID: fmt.Sprintf("%032x", n), SpanID: "00000000000000a1"},
		Items: []dbom.Item{{Type: dbom.TypeDependency, Table: "shop.orders", Salt: strings.Repeat("0", 32)}},
	}, h.keys.Issuer)
	h.check(err)
	entry, err := ledger.NewEntry(verify.Receipt(sealed.Bytes(), h.keys.Admission))
	h.check(err)
	return entry
}

func (h holder) positions(filter ledger.Filter) (found []int64) {
	h.Helper()
	for record, err := range h.Records(h.Context(), filter) {
		h.check(err)
		found = append(found, record.Seq)
	}
	return found
}

func TestOnlyValidReceiptsEnter(t *testing.T) {
	ours, theirs := hold(t, clitest.New(t, "")), hold(t, clitest.New(t, ""))
	if _, err := ledger.NewEntry(verify.Receipt(theirs.run(1, "a").Receipt().Bytes(), ours.keys.Admission)); err == nil {
		t.Error("an untrusted receipt became an entry")
	}
}

func TestWritersShareOneGapFreeLog(t *testing.T) {
	eachLedger(t, func(h holder) {
		const runs = 600
		var writers sync.WaitGroup
		for _, writer := range []holder{h, hold(h.T, h.home), hold(h.T, h.home)} {
			var entries []*ledger.Entry
			for n := range runs {
				entries = append(entries, h.run(n+1, "a"))
			}
			writers.Go(func() {
				for batch := range slices.Chunk(entries, 67) {
					if _, err := writer.Append(context.Background(), writer.keys, batch...); err != nil {
						h.Error(err)
					}
				}
			})
		}
		writers.Wait()
		all := h.positions(ledger.Filter{})
		if len(all) != runs || all[runs-1] != runs-1 {
			h.Fatalf("got %d receipts", len(all))
		}
		if byTable := h.positions(ledger.Filter{Table: "orders"}); !slices.Equal(byTable, all) {
			h.Errorf("the index finds %d", len(byTable))
		}
		if got := h.positions(ledger.Filter{Agent: "a", Newest: true, Limit: 300}); len(got) != 300 || got[0] != 599 || got[299] != 300 {
			h.Errorf("paging backwards gives %d", len(got))
		}
		if got := h.positions(ledger.Filter{From: time.Unix(1_800_000_010, 0), Until: time.Unix(1_800_000_013, 0)}); !slices.Equal(got, []int64{9, 10, 11}) {
			h.Errorf("by time: %v", got)
		}
		h.check(h.CheckHead(h.Context(), h.keys))
	})
}

func TestAnUpdateIsAllOrNothing(t *testing.T) {
	eachLedger(t, func(h holder) {
		stop := errors.New("stop")
		err := h.Update(h.Context(), h.keys, func(tx *ledger.Tx) error {
			_, err := tx.Append(h.run(1, "a"))
			return errors.Join(err, stop)
		})
		if size, _ := h.Size(h.Context()); !errors.Is(err, stop) || size != 0 || h.positions(ledger.Filter{Agent: "a"}) != nil {
			h.Errorf("got %v and %d receipts", err, size)
		}
	})
}

func TestRunIsNotSealedOnAStaleHistory(t *testing.T) {
	eachLedger(t, func(h holder) {
		first, second := ledger.TraceID{15: 1}, ledger.TraceID{15: 2}
		traces := []ledger.TraceID{first, second}
		history, err := ledger.ReadHistory(h.Read(h.Context()), traces)
		h.check(err)
		_, err = hold(h.T, h.home).Append(h.Context(), h.keys, h.run(1, "quick"))
		h.check(err)
		var overtaken map[ledger.TraceID]bool
		h.check(h.Update(h.Context(), h.keys, func(tx *ledger.Tx) (err error) {
			overtaken, err = tx.AppendRuns(history, map[ledger.TraceID][]*ledger.Entry{first: {h.run(1, "slow")}, second: {h.run(2, "slow")}}, traces)
			return err
		}))
		if !overtaken[first] || overtaken[second] || len(h.positions(ledger.Filter{Agent: "slow"})) != 1 {
			h.Errorf("got %v", overtaken)
		}
	})
}

func TestEditedHeadIsNeverSigned(t *testing.T) {
	for edit, want := range map[string]string{
		`UPDATE log_head SET size = 1`:                                   "head of the log",
		`UPDATE log_head SET size = 4`:                                   "differs from its signed checkpoint",
		`UPDATE log_head SET checkpoint = 'x' || checkpoint`:             "does not accept its checkpoint",
		`UPDATE log_head SET size = 0, checkpoint = '', frontier = NULL`: "went back from 2 to 0",
	} {
		eachLedger(t, func(h holder) {
			_, err := h.Append(h.Context(), h.keys, h.run(1, "a"), h.run(2, "a"))
			h.check(err)
			_, err = h.home.SQL(h).Exec(edit)
			h.check(err)
			if _, err := h.Append(h.Context(), h.keys, h.run(3, "a")); err == nil || !strings.Contains(err.Error(), want) {
				h.Errorf("%s: got %v", edit, err)
			}
		})
	}
}

func TestRefusesNewerSchemaAndOtherKey(t *testing.T) {
	eachLedger(t, func(h holder) {
		if err := h.BindCommitmentKey(h.Context(), "another"); !errors.Is(err, ledger.ErrOtherCommitmentKey) {
			h.Errorf("got %v", err)
		}
		_, err := h.home.SQL(h).Exec(`INSERT INTO schema_versions (version_id, is_applied) VALUES (999, true)`)
		h.check(err)
		h.home.Fails(h, 2, "schema has version 999", "list")
	})
}

func TestLocksAndJobs(t *testing.T) {
	eachLedger(t, func(h holder) {
		ctx, other := h.Context(), hold(h.T, h.home)
		unlock, err := h.Lock(ctx, "work")
		h.check(err)
		if second, err := other.TryLock(ctx, "work"); second != nil || err != nil {
			h.Fatalf("two holders have one lock (%v)", err)
		}
		unlock()
		runs := 0
		for _, l := range []holder{other, h} {
			h.check(jobs.Scheduled(ctx, l.Ledger, "work", time.Hour, func() error { runs++; return nil }))
		}
		if runs != 1 {
			h.Errorf("a scheduled job ran %d times", runs)
		}

		now := time.Now()
		some := []jobs.Job{{Kind: "k", Name: "done", Due: now}, {Kind: "k", Name: "due", Due: now},
			{Kind: "k", Name: "failed", Due: now, Failed: true}, {Kind: "k", Name: "later", Due: now.Add(time.Hour)}}
		h.check(jobs.Record(ctx, h.Ledger, jobs.Work{Pending: some}))
		h.check(jobs.Record(ctx, h.Ledger, jobs.Work{Done: some[:1], Pending: some[1:], Cursor: "c", Seq: 7}))
		due, err := jobs.Due(ctx, other.Ledger, "k", now, 10)
		if cursor, _ := jobs.Cursor(ctx, other.Ledger, "c"); err != nil || len(due) != 1 || due[0].Name != "due" || cursor != 7 {
			h.Errorf("got %+v at %d (%v)", due, cursor, err)
		}
	})
}
