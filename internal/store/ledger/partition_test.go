//go:build integration

package ledger_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

// addPartitions gives an empty ledger small partitions, as real ones take millions of receipts.
func addPartitions(t testing.TB, l *ledger.Ledger, n, size int) {
	for i := range n {
		for _, table := range []string{"receipts", "terms"} {
			require.NoError(t, l.Read(t.Context()).Exec(fmt.Sprintf(`CREATE TABLE %[1]s_%[2]d (LIKE %[1]s_first INCLUDING ALL);
				ALTER TABLE %[1]s ATTACH PARTITION %[1]s_%[2]d FOR VALUES FROM (%[2]d) TO (%[3]d)`, table, i*size, (i+1)*size)))
		}
	}
}

func (h holder) count(query string) (n int) {
	rt.Must(h.Read(h.Context()).Row(query, nil, &n))
	return n
}

func (h holder) runs(n int) (entries []*ledger.Entry, ids []string) {
	for i := range n {
		entries = append(entries, h.run(i+1, "a"))
		ids = append(ids, entries[i].Receipt().ID())
	}
	return entries, ids
}

func TestReplicasBehindPgBouncerGrowPastTheLastPartition(t *testing.T) {
	h := hold(t, clitest.New(t, dbtest.PgBouncer(t, dbtest.Postgres(t))))
	addPartitions(t, h.Ledger, 2, 10)
	entries, ids := h.runs(150)
	var writers sync.WaitGroup
	for _, writer := range []holder{h, hold(t, h.home), hold(t, h.home)} {
		writers.Go(func() {
			for batch := range slices.Chunk(entries, 50) {
				_, err := writer.Append(t.Context(), writer.keys, batch...)
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	require.Equal(t, 3, h.count(`SELECT count(DISTINCT tableoid) FROM receipts`))
	require.Equal(t, 150, h.count(`SELECT count(*) FROM receipts`))
	require.Len(t, h.positions(ledger.Filter{Table: "orders"}), 150)
	require.ElementsMatch(t, ids, slices.Collect(maps.Keys(rt.Must(h.Get(t.Context(), ids...)))))
	history := rt.Must(ledger.ReadHistory(h.Read(t.Context()), []ledger.TraceID{{15: 1}, {15: 150}, {15: 151}}))
	require.Len(t, history.Runs, 2)

	err := h.Read(t.Context()).Exec(`INSERT INTO receipts SELECT 150, id, trace_id, span_id, kind, started, recorded, token, fingerprint, body FROM receipts WHERE seq = 0`)
	require.ErrorContains(t, err, "23505", "an id must be unique across partitions")
	h.home.Fails(t, 0, "the ledger agrees with its signed log", "doctor")
}

func TestPartitionsAreMadeAheadOnceAndHoldUpNoReader(t *testing.T) {
	h := hold(t, clitest.New(t, dbtest.Postgres(t)))
	reader := rt.Must(h.Begin(t.Context()))
	defer reader.Rollback()
	require.NoError(t, reader.Exec(`LOCK TABLE receipts, terms IN ROW EXCLUSIVE MODE`))
	const partitions = `SELECT count(*) FROM pg_inherits WHERE inhparent IN ('receipts'::regclass, 'terms'::regclass)`
	var replicas sync.WaitGroup
	for _, replica := range []holder{h, hold(t, h.home), hold(t, h.home)} {
		replicas.Go(func() { _ = replica.TendPartitions(4_000_000) }) // One that has to wait may give up.
	}
	replicas.Wait()
	require.Equal(t, 2*3, h.count(partitions))
	require.NoError(t, h.TendPartitions(1_200_000_000))
	require.Equal(t, 2*15, h.count(partitions))
}

func TestAPartitionThatWasRolledBackIsMadeAgain(t *testing.T) {
	h := hold(t, clitest.New(t, dbtest.Postgres(t)))
	entries, _ := h.runs(2)
	require.ErrorIs(t, h.Update(t.Context(), h.keys, func(tx *ledger.Tx) error {
		rt.Must(tx.Append(entries[0]))
		rt.Must(tx.Append(entries[1]))
		return assert.AnError
	}), assert.AnError)
	require.Equal(t, 2, rt.Must(h.Append(t.Context(), h.keys, entries...)))
}

func TestEditedKeysHideNoReceipt(t *testing.T) {
	h := hold(t, clitest.New(t, dbtest.Postgres(t)))
	entries, ids := h.runs(3)
	rt.Must(h.Append(t.Context(), h.keys, entries...))
	h.check(h.Read(t.Context()).Exec(`DELETE FROM later_receipt_keys WHERE seq = 0; UPDATE later_receipt_keys SET seq = 2 WHERE seq = 1`))
	require.Equal(t, map[string]int64{ids[0]: 0, ids[1]: 1}, rt.Must(h.PositionsOf(t.Context(), math.MaxInt64, ids[:2]...)))
	require.Len(t, rt.Must(h.Get(t.Context(), ids[:2]...)), 2)
	require.Equal(t, ids[1], rt.Must(h.Find(t.Context(), ids[1])).ID)
}

var partitioned = flag.Int("partitioned", 20_000, "how many receipts BenchmarkPartitions looks among")

// BenchmarkPartitions looks up one receipt among as many in 1, 14 and 50 partitions. The
// last two are what one year and five years of 100 million receipts a month come to.
func BenchmarkPartitions(b *testing.B) {
	for _, n := range []int{1, 14, 50} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			h := lt.New(b, dbtest.Postgres(b))
			addPartitions(b, h.Ledger, n, *partitioned/n+1)
			ids := h.Fill(b, *partitioned)
			require.NoError(b, h.Ledger.Read(b.Context()).Exec(`ANALYZE`))
			b.Run("id", func(b *testing.B) {
				for b.Loop() {
					rt.Must(h.Ledger.Find(b.Context(), ids[rand.N(len(ids))]))
				}
			})
			b.Run("term", func(b *testing.B) {
				for b.Loop() {
					rt.Must(h.Ledger.BearingOn(b.Context(), ids[rand.N(len(ids))]))
				}
			})
		})
	}
}
