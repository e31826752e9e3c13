package server_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

var (
	archivedRuns  = flag.Int("receipts", 10_000, "receipts in the ledger of BenchmarkOpenCampaigns")
	openCampaigns = flag.Int("campaigns", 200, "the most open campaigns in BenchmarkOpenCampaigns")
)

// usedDeprecations are of tables that runs use, which puts one run in a hundred in quarantine.
const usedDeprecations = ledgertest.ArchiveTables / 100

// A deprecatedArchive is a copy of an archive in which ever more tables are deprecated.
type deprecatedArchive struct {
	*ledgertest.Home
	engine *impact.Engine
	open   int
}

func newDeprecatedArchive(b *testing.B) *deprecatedArchive {
	home := &clitest.Home{Dir: b.TempDir()}
	check(b, os.CopyFS(home.Dir, os.DirFS(ledgertest.NewArchive(b, *archivedRuns).Dir)))
	check(b, filepath.WalkDir(home.Dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o700) }))
	check(b, os.WriteFile(filepath.Join(home.Dir, "config.yaml"), []byte("catalog: {source_tables: ['archive.*']}\n"), 0o600))
	a := &deprecatedArchive{Home: ledgertest.Open(b, home)}
	a.engine = must(a.App(b).Campaigns(b.Context()))
	return a
}

// deprecate opens campaigns until there are so many.
func (a *deprecatedArchive) deprecate(b *testing.B, tables int) {
	var sets []change.Set
	for ; a.open < tables; a.open++ {
		table := fmt.Sprint("legacy.t", a.open)
		if a.open < usedDeprecations {
			table = ledgertest.ArchiveTable(a.open)
		}
		sets = append(sets, must(change.NewSet(change.Change{
			Asset: ledgertest.Table(table), Kind: change.Deprecated, Cause: change.CauseDeprecation, OccurredAt: ledgertest.Noon,
		})))
	}
	must(feed.AddSets(b.Context(), a.Ledger, "test", sets...))
	for range 2 { // The second reads the parts that the first sealed.
		check(b, a.engine.Assess(b.Context()))
	}
}

func (a *deprecatedArchive) size(b *testing.B) int { return int(must(a.Ledger.Size(b.Context()))) }

// arrive appends one run, and returns its number.
func (a *deprecatedArchive) arrive(b *testing.B) int {
	for {
		n := a.size(b)
		a.Grow(b, n+1)
		// One of the server's own receipts may have come first.
		if record := must(a.Ledger.RunsAt(b.Context(), []int64{int64(n)}))[0]; must(record.Parse()).Header().Kind == dbom.KindRun {
			return n
		}
	}
}

// status asks about the run at the position that next gives.
func (a *deprecatedArchive) status(b *testing.B, s *servetest.Server, next func() int) {
	var asked, floor []time.Duration
	for b.Loop() {
		n, want := next(), "unaffected"
		if n%ledgertest.ArchiveTables < min(a.open, usedDeprecations) {
			want = "stale"
		}
		start := time.Now()
		answer := s.Get(b, "/v1/status?ref="+ledgertest.ArchiveRef(n)).Body
		asked = append(asked, time.Since(start))
		require.Equal(b, want, gjson.Get(answer, "state").Str, answer)
		start = time.Now()
		s.Get(b, "/healthz")
		floor = append(floor, time.Since(start))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(percentile(asked, 50), "median-ms")
	b.ReportMetric(percentile(asked, 99), "p99-ms")
	b.ReportMetric(percentile(floor, 99), "floor-ms")
}

// percentile is in milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[len(times)*percent/100].Seconds() * 1000
}

// seal signs and appends runs, and has the campaigns follow them as often as a busy server does.
func (a *deprecatedArchive) seal(b *testing.B) {
	const runs, rounds = 5000, 3
	started := time.Now()
	for range rounds {
		a.Grow(b, a.size(b)+runs)
		check(b, a.engine.Assess(b.Context()))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(time.Since(started))/(runs*rounds), "ns/run")
}

// BenchmarkOpenCampaigns times status by ref over HTTP, beside an empty request, and sealing.
// It does each with a few open deprecations and with many, of which the same few hold runs.
// Give it a number of requests, as in -benchtime 5000x.
func BenchmarkOpenCampaigns(b *testing.B) {
	a := newDeprecatedArchive(b)
	for _, stage := range []struct {
		name string
		open int
	}{{"few", usedDeprecations}, {"many", *openCampaigns}} {
		a.deprecate(b, stage.open)
		b.Run(stage.name+"/sealing", func(b *testing.B) {
			if b.N > 1 { // The first call is only a trial.
				a.seal(b)
			}
		})
		s := servetest.StartIn(b, a.Home.Home, "--audit-interval", "0")
		b.Run(stage.name+"/status", func(b *testing.B) { a.status(b, s, func() int { return rand.IntN(*archivedRuns) }) })
		b.Run(stage.name+"/just-arrived", func(b *testing.B) {
			a.status(b, s, func() int { return a.arrive(b) })
		})
		s.Stop(b)
	}
}
