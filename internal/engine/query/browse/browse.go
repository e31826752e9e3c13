// Package browse gives pages their lists and totals. Where package query bounds its work
// and may stop short, this counts everything in the background, keeps the result in
// memory, and says so while it is still counting. It stores nothing.
package browse

import (
	"context"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// Patience is how long a page should wait for a count before it goes on without.
const Patience = 120 * time.Millisecond

// A Service is safe for concurrent use. It does nothing until it is asked something.
type Service struct {
	query  *query.Service
	census *census
	// findings are those of campaigns, and supposed those of changes and recalls that are only asked about.
	findings, supposed *memo[*Assessment]
	campaigns          *memo[[]impact.Campaign]

	background *background
}

// Limits bound the memory and the work of a service.
type Limits struct {
	// Receipts is how many of the latest are counted, at 40 bytes each. Fewer are if their labels
	// and names take more than Bytes. They are forgotten when no page has asked for Unused.
	Receipts int64
	Bytes    int
	Unused   time.Duration
	// Abandoned is how long an assessment goes on that no page waits for.
	Abandoned time.Duration
}

// DefaultLimits allow for a browser, which asks only once a minute from a tab that is hidden.
func DefaultLimits() Limits {
	return Limits{Receipts: 5_000_000, Bytes: 192 << 20, Unused: 24 * time.Hour, Abandoned: 75 * time.Second}
}

// New returns a service, which must be closed.
func New(q *query.Service, limits Limits) *Service {
	b := new(background)
	b.ctx, b.stop = context.WithCancel(context.Background())
	s := &Service{
		query: q, background: b, census: newCensus(q, b, limits), campaigns: newMemo[[]impact.Campaign](b, 1, limits.Abandoned),
		findings: newMemo[*Assessment](b, 8, limits.Abandoned), supposed: newMemo[*Assessment](b, 4, limits.Abandoned),
	}
	s.supposed.lenient = true
	return s
}

// Close stops all counting.
func (s *Service) Close() {
	s.background.stop()
	s.background.work.Wait()
	s.census.unused.Stop()
}

// background is the work that outlives the requests which start it.
type background struct {
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup
}

// fold makes texts alike that differ only in case, or in what stands between their words,
// so that order-1742 finds "Order #1742".
func fold(text string) string {
	between := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-_#:,", r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), between), " ")
}

// holds reports whether a text has a part, both folded. Text that folds to nothing is in none.
func holds(text, part string) bool { return part != "" && strings.Contains(text, part) }

// A Period bounds the start of a run, with Until left out. Either end may be zero.
type Period struct{ From, Until time.Time }

func (p Period) has(t time.Time) bool {
	return (p.From.IsZero() || !t.Before(p.From)) && (p.Until.IsZero() || t.Before(p.Until))
}
