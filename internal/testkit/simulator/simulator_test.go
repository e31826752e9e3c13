//go:build integration

package simulator_test

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/simulator"
)

// seed is 1, unless COUNTERFOIL_TEST_SEED asks for another world.
func seed(t *testing.T) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("COUNTERFOIL_TEST_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	return seed
}

func TestRecallsInASmallWorld(t *testing.T) {
	p := newProduct(t, simulator.New(seed(t), 600), "")
	p.compile(p.openCampaigns)
	p.judge()
	p.auditCheats()
}

func TestWorldDependsOnlyOnItsSeed(t *testing.T) {
	output := func(seed uint64) [][]byte {
		w := simulator.New(seed, 500)
		first, second := w.Deliveries()
		return slices.Concat([][]byte{w.Catalog(), w.Events()}, slices.Collect(first), slices.Collect(second))
	}
	require.True(t, assert.ObjectsAreEqual(output(1), output(1)))
	require.False(t, assert.ObjectsAreEqual(output(1), output(2)))
}

func save(t *testing.T, folder, name string, requests iter.Seq[[]byte]) {
	n := 0
	for request := range requests {
		n++
		require.NoError(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(name, n, ".pb")), request, 0o600))
	}
}

// A product is Counterfoil as its users see it.
type product struct {
	t     *testing.T
	world *simulator.World
	home  *clitest.Home
	// receipts has the ids of each run's receipts, and campaigns the id for each fault's name.
	receipts  map[*simulator.Run][]string
	campaigns map[string]string
	// ledger is opened only to forge another from it.
	ledger *ledger.Ledger
}

func newProduct(t *testing.T, world *simulator.World, database string) *product {
	p := &product{t: t, world: world, home: clitest.New(t, database), campaigns: map[string]string{}}
	p.write("catalog.json", world.Catalog())
	p.write("config.yaml", []byte("catalog:\n  files: [catalog.json]\n"))
	return p
}

func (p *product) write(name string, content []byte) string {
	path := filepath.Join(p.home.Dir, name)
	require.NoError(p.t, os.WriteFile(path, content, 0o600))
	return path
}

// run runs a command that must give an answer, whether yes or no.
func (p *product) run(args ...string) string {
	p.t.Helper()
	result := p.home.Run(append(args, "--json")...)
	require.Contains(p.t, []int{0, 1}, result.Status, "counterfoil %v\n%s", args, result.Stderr)
	return result.Stdout
}

// compile compiles the world's traces from files, and does something between the two deliveries.
func (p *product) compile(between func()) {
	traces := p.t.TempDir()
	first, second := p.world.Deliveries()
	save(p.t, traces, "first", first)
	p.run("compile", traces)
	between()
	save(p.t, traces, "second", second)
	p.run("compile", traces)
}

// findReceipts asks the ledger for the receipts of each run.
func (p *product) findReceipts() {
	byTrace := map[string][]*simulator.Run{}
	for _, run := range p.world.Runs {
		byTrace[run.TraceID()] = append(byTrace[run.TraceID()], run)
	}
	type listed struct {
		ID    string
		Trace string `json:"trace_id"`
		Span  string `json:"span_id"`
	}
	p.receipts = map[*simulator.Run][]string{}
	for _, receipt := range clitest.Lines[listed](p.t, p.run("list", "--kind", "run")) {
		runs := byTrace[receipt.Trace]
		for _, run := range runs {
			// A damaged trace has one run, whose receipt can name another span.
			if len(runs) == 1 || run.SpanID() == receipt.Span {
				p.receipts[run] = append(p.receipts[run], receipt.ID)
			}
		}
	}
}

func (p *product) recall(fault simulator.Fault, flags ...string) string {
	args := append([]string{"recall"}, fault.Recall...)
	if fault.Run != nil {
		args = append(args, p.receipts[fault.Run][0])
	}
	return p.run(append(args, flags...)...)
}

func (p *product) openCampaigns() {
	p.findReceipts()
	for _, fault := range p.world.Faults {
		p.open(fault)
	}
}

// open makes the campaign for a fault.
func (p *product) open(fault simulator.Fault) {
	known := p.home.IDs(p.t, "campaigns")
	if fault.Recall == nil {
		p.run("changes", "apply", p.write("events.json", p.world.Events()))
	} else {
		p.recall(fault, "--reason", fault.Name)
	}
	opened := slices.DeleteFunc(p.home.IDs(p.t, "campaigns"), func(id string) bool { return slices.Contains(known, id) })
	require.Len(p.t, opened, 1, "campaigns for the fault %q", fault.Name)
	p.campaigns[fault.Name] = opened[0]
}

// judge holds each campaign and each dry run against the truth.
func (p *product) judge() {
	p.run("campaigns", "--drain")
	p.findReceipts()
	for _, run := range p.world.Runs {
		require.Equal(p.t, run.Lost(), len(p.receipts[run]) == 0, "the receipts of %s", run)
	}
	var recalled, searched score
	for _, fault := range p.world.Faults {
		var scores []score
		if id, ok := p.campaigns[fault.Name]; ok {
			scores = append(scores, p.check(fault, "campaign", p.run("campaigns", id, "--all")))
		}
		if fault.Recall != nil {
			scores = append(scores, p.check(fault, "dry run", p.recall(fault, "--dry-run", "--all")))
		}
		assert.Equal(p.t, scores[0], scores[len(scores)-1], "%s: the campaign and the dry run", fault.Name)
		search := measure(p.world, fault, func(run *simulator.Run) bool { return run.Shows(fault) })
		p.t.Logf("%-12s recall: %s; search: %s", fault.Name, scores[0], search)
		recalled.add(scores[0])
		searched.add(search)
	}
	p.t.Logf("%-12s recall: %s; search: %s", "all", recalled, searched)
	assert.GreaterOrEqual(p.t, percent(recalled.cleared, recalled.clean), 95.0, "the share of untainted runs that are unaffected")
	assert.Positive(p.t, searched.missed, "the world has no indirect use")
	p.audit()
}

// check scores the findings that a command printed. A run with none is unaffected.
func (p *product) check(fault simulator.Fault, source, output string) score {
	type finding struct{ Receipt, State, Reason string }
	flagged := map[string]finding{}
	for _, f := range clitest.Lines[finding](p.t, output) {
		if slices.Contains([]string{"stale", "at-risk", "unknown"}, f.State) {
			flagged[f.Receipt] = f
		}
	}
	needless := map[string]int{}
	reported := 0
	s := measure(p.world, fault, func(run *simulator.Run) bool {
		var f finding
		for _, id := range p.receipts[run] {
			f = cmp.Or(f, flagged[id])
		}
		switch {
		case f.State == "" && run.Tainted(fault) && reported < 3:
			reported++
			p.t.Errorf("%s, %s: a tainted run is unaffected:\n%s", fault.Name, source, run)
		case f.State != "" && !run.Tainted(fault) && run.Whole():
			needless[f.State+" "+f.Reason]++
		}
		return f.State != ""
	})
	assert.Positive(p.t, s.tainted, "%s taints nothing", fault.Name)
	p.t.Logf("%s, %s: untainted runs that are flagged: %v", fault.Name, source, needless)
	return s
}

// A score counts the tainted runs and those of them that were missed, and the
// untainted runs with whole traces and those of them that were cleared.
type score struct{ tainted, missed, clean, cleared int }

func measure(world *simulator.World, fault simulator.Fault, flags func(*simulator.Run) bool) (s score) {
	for _, run := range world.Runs {
		if run.Lost() {
			continue
		}
		unaffected := 1
		if flags(run) {
			unaffected = 0
		}
		if run.Tainted(fault) {
			s.add(score{tainted: 1, missed: unaffected})
		} else if run.Whole() {
			s.add(score{clean: 1, cleared: unaffected})
		}
	}
	return s
}

func (s *score) add(more score) {
	*s = score{s.tainted + more.tainted, s.missed + more.missed, s.clean + more.clean, s.cleared + more.cleared}
}

func (s score) String() string {
	return fmt.Sprintf("missed %d of %d (%.1f%%), cleared %.2f%% of %d", s.missed, s.tainted, percent(s.missed, s.tainted), percent(s.cleared, s.clean), s.clean)
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(whole) }
