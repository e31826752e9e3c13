package ledger_test

import (
	"flag"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var diskReceipts = flag.Int("disk-receipts", 10_000, "size of the ledger in BenchmarkDisk")

// BenchmarkDisk appends runs, and weighs the whole database as that leaves it, with no
// vacuum. Its floor is their JSON. It needs -benchtime 1x.
func BenchmarkDisk(b *testing.B) {
	for _, runs := range []struct {
		name  string
		items int
	}{{"captured", 0}, {"long", 14}} {
		b.Run("sqlite/"+runs.name, func(b *testing.B) {
			weigh(b, "", runs.items, `SELECT sum(pgsize) FROM dbstat WHERE name = 'terms'`)
		})
		b.Run("postgres/"+runs.name, func(b *testing.B) {
			if os.Getenv("COUNTERFOIL_TEST_DATABASE_URL") == "" {
				b.Skip("COUNTERFOIL_TEST_DATABASE_URL is not set")
			}
			weigh(b, dbtest.Postgres(b), runs.items, `SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND relname LIKE 'terms%'`)
		})
	}
}

func weigh(b *testing.B, database string, minItems int, termsQuery string) {
	h, runs := lt.New(b, database), lt.NewCaptured(b, minItems)
	var json, receipts float64
	for b.Loop() {
		for left := *diskReceipts; left > 0; left -= 500 {
			entries := runs.Entries(h, min(left, 500))
			for _, entry := range entries {
				json += float64(len(entry.Receipt().Bytes()))
			}
			receipts += float64(rt.Must(h.Ledger.Append(b.Context(), h.Keys(), entries...)))
		}
	}
	perReceipt := func(query string) float64 {
		var total float64
		require.NoError(b, h.SQL(b).QueryRow(query).Scan(&total))
		return total / receipts
	}
	b.ReportMetric(float64(rt.Must(h.Ledger.Bytes(b.Context())))/receipts, "B")
	b.ReportMetric(json/receipts, "floor-B")
	b.ReportMetric(perReceipt(`SELECT sum(length(body)) FROM receipts`), "body-B")
	b.ReportMetric(perReceipt(termsQuery), "terms-B")
}

// BenchmarkPacking has zstd as its floor, with earlier receipts of the same agents as its
// dictionary. A ledger could not keep that, since pruning would leave their items in it.
func BenchmarkPacking(b *testing.B) {
	var bodies, ours, theirs [][]byte
	var dictionary []byte
	for i, entry := range lt.NewCaptured(b, 0).Entries(lt.New(b, ""), 520) {
		if i < 20 {
			dictionary = append(dictionary, entry.Receipt().Bytes()...)
			continue
		}
		bodies = append(bodies, entry.Receipt().Bytes())
	}
	encoder := rt.Must(zstd.NewWriter(nil, zstd.WithEncoderDictRaw(1, dictionary), zstd.WithEncoderConcurrency(1)))
	decoder := rt.Must(zstd.NewReader(nil, zstd.WithDecoderDictRaw(1, dictionary), zstd.WithDecoderConcurrency(1)))
	defer decoder.Close()
	var ourBytes, theirBytes int
	for i, body := range bodies {
		ours, theirs = append(ours, packed.Pack(body)), append(theirs, encoder.EncodeAll(body, nil))
		ourBytes += len(ours[i])
		theirBytes += len(theirs[i])
	}
	inTurn := func(inputs [][]byte, do func([]byte) []byte) func() {
		i := 0
		return func() {
			do(inputs[i%len(inputs)])
			i++
		}
	}
	b.Run("pack", func(b *testing.B) {
		testenv.Beside(b, inTurn(bodies, packed.Pack), inTurn(bodies, func(body []byte) []byte { return encoder.EncodeAll(body, nil) }))
		b.ReportMetric(float64(ourBytes)/float64(len(bodies)), "B")
		b.ReportMetric(float64(theirBytes)/float64(len(bodies)), "floor-B")
	})
	b.Run("unpack", func(b *testing.B) {
		testenv.Beside(b, inTurn(ours, func(body []byte) []byte { return rt.Must(packed.Unpack(body)) }),
			inTurn(theirs, func(body []byte) []byte { return rt.Must(decoder.DecodeAll(body, nil)) }))
	})
}
