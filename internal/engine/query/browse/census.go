package browse

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// lengthyRows is more than a page could wait for.
const lengthyRows = 10_000

// Standings are all that [query.StandingOf] gives, the worst first.
var Standings = []string{
	string(materiality.Stale), string(materiality.AtRisk), string(materiality.Unknown), query.Accepted, string(materiality.Superseded), string(materiality.Unaffected),
}

// code returns 0 for anything that is not among Standings.
func code(standing string) uint8 { return uint8(slices.Index(Standings, standing) + 1) }

// A row is one receipt. Its state and standing are codes, and 0 for any but a run.
type row struct {
	started int64
	label   string
	profile uint32
	// doubter numbers the campaign that leaves the run unknown with no sealed finding, or is 0.
	doubter              uint32
	state, standing      uint8
	quarantined, amended bool
	// flagged says that it has a finding which nobody has settled, and so has every run that
	// rests on it. No other campaign's doubt can then change the totals.
	flagged bool
	// dirty says that it is in the queue to be read again.
	dirty bool
}

// A census has a row for each of the latest receipts. One goroutine at a time follows the
// log to keep it so, and only as far as pages have asked.
type census struct {
	query      *query.Service
	background *background
	limits     Limits

	// mu guards the rows and their profiles. rows[i] is the receipt at the position base+i.
	mu       sync.RWMutex
	base     int64
	rows     []row
	profiles *profiles

	// control guards what pages and the worker tell each other.
	control sync.Mutex
	// wanted is the largest size of the log that a page has asked for.
	wanted int64
	// idle is closed when the worker ends, and nil while there is none. progress is its last word.
	idle     chan struct{}
	progress Progress
	settled  int64
	// unused frees the rows when no page has asked for long.
	unused *time.Timer

	// backlog is the worker's own, and nil before it begins.
	*backlog
}

// Progress says how far the totals can be relied on.
type Progress struct {
	// Counting is set while totals may be too low, or out of date. Percent says how far that is.
	Counting bool
	Percent  int
	// Failure is why counting has stopped. The next question tries again.
	Failure error
	// Older counts the receipts that are too far back in the log to be counted.
	Older int64

	// lengthy says that there is too much left for a page to wait for.
	lengthy bool
}

func newCensus(q *query.Service, b *background, limits Limits) *census {
	c := &census{query: q, background: b, limits: limits, profiles: newProfiles()}
	c.unused = time.AfterFunc(limits.Unused, c.free)
	return c
}

// Count brings the totals up to the end of the log, and waits so long for that.
func (s *Service) Count(ctx context.Context, wait time.Duration) (Progress, error) {
	c := s.census
	size, err := s.query.Ledger.Size(ctx)
	if err != nil {
		return Progress{}, err
	}
	idle := c.wake(size)
	deadline, poll := time.After(wait), time.Tick(5*time.Millisecond)
	for waiting := true; ; {
		p := c.progressTo(size)
		if !p.Counting || !waiting || p.lengthy && wait <= Patience {
			return p, nil
		}
		select {
		case <-poll:
		case <-idle:
			waiting = false
		case <-deadline:
			waiting = false
		case <-ctx.Done():
			return p, ctx.Err()
		}
	}
}

func (c *census) progressTo(size int64) Progress {
	c.control.Lock()
	defer c.control.Unlock()
	p := c.progress
	p.Counting, p.lengthy = p.Counting || c.settled < size, p.lengthy || size-c.settled > lengthyRows
	return p
}

// wake starts the worker unless it is running.
func (c *census) wake(size int64) (idle <-chan struct{}) {
	c.control.Lock()
	defer c.control.Unlock()
	c.wanted = max(c.wanted, size)
	c.unused.Reset(c.limits.Unused)
	if c.idle == nil {
		c.idle = make(chan struct{})
		c.background.work.Go(c.work)
	}
	return c.idle
}

// free forgets all that has been counted, once the worker has ended.
func (c *census) free() {
	c.control.Lock()
	defer c.control.Unlock()
	if c.idle != nil {
		c.unused.Reset(c.limits.Unused)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base, c.rows, c.profiles, c.backlog = 0, nil, newProfiles(), nil
	c.progress, c.settled = Progress{}, 0
}

func (c *census) work() {
	var err error
	for first := true; ; first = false {
		wanted, more := c.report(err, first)
		if !more {
			return
		}
		err = c.step(c.background.ctx, wanted)
	}
}

// report publishes the worker's progress, and ends its turn if it has failed or is done.
func (c *census) report(err error, first bool) (wanted int64, more bool) {
	c.control.Lock()
	defer c.control.Unlock()
	if first {
		return c.wanted, true
	}
	pending := len(c.dirty) > 0 || len(c.restated) > 0
	if !pending {
		c.settled = c.end()
	}
	left, whole := c.unread-c.base+int64(len(c.dirty))+c.wanted-c.end(), max(c.wanted-c.base, 1)
	c.progress = Progress{
		Counting: c.unread > c.base || len(c.unfinished) > 0, Percent: int(min(max(100*(whole-left)/whole, 0), 99)),
		Failure: err, Older: c.base, lengthy: left > lengthyRows,
	}
	if err == nil && (left > 0 || pending || c.recount.next > c.base) {
		return c.wanted, true
	}
	close(c.idle)
	c.idle = nil
	return 0, false
}

func (c *census) end() int64 { return c.base + int64(len(c.rows)) }

// at returns nil for a position that is not counted.
func (c *census) at(seq int64) *row {
	if seq < c.base || seq >= c.end() {
		return nil
	}
	return &c.rows[seq-c.base]
}

// micros returns a period as a row's start is compared with it.
func (p Period) micros() (from, until int64) {
	from, until = math.MinInt64, math.MaxInt64
	if !p.From.IsZero() {
		from = p.From.UnixMicro()
	}
	if !p.Until.IsZero() {
		until = p.Until.UnixMicro()
	}
	return from, until
}
