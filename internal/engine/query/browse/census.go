package browse

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	// maxCounted bounds the memory of a census, which has 32 bytes and a label for each receipt.
	maxCounted = 5_000_000
	// batchSize is that of the command line, so that both meet the same bounds on links.
	batchSize = 256
	// recountAfter is the least time between two routine counts. They find what no receipt
	// announces, such as a late turn that later ones rest on.
	recountAfter = 10 * time.Minute
)

// Standings are all that [query.StandingOf] gives, the worst first.
var Standings = []string{
	string(materiality.Stale), string(materiality.AtRisk), string(materiality.Unknown), query.Accepted, string(materiality.Superseded), string(materiality.Unaffected),
}

// code returns 0 for anything that is not among Standings.
func code(standing string) uint8 { return uint8(slices.Index(Standings, standing) + 1) }

// A row is one receipt. Its state and standing are codes, and 0 until it has been judged.
type row struct {
	started              int64
	label                string
	profile              uint32
	state, standing      uint8
	quarantined, amended bool
}

// A census has a row for each receipt. One goroutine at a time follows the log to keep it so.
type census struct {
	query      *query.Service
	background *background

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

	// The rest is the worker's own. Rows below unread have yet to be read for the first
	// time. Those in dirty must be read again.
	begun  bool
	unread int
	dirty  map[int64]bool
	sweep  sweep
}

// A sweep judges the rows below top, from next downwards and then around.
type sweep struct {
	top, next, left int
	routine         bool
	started, ended  time.Time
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

func newCensus(q *query.Service, b *background) *census {
	return &census{query: q, background: b, profiles: newProfiles(), dirty: map[int64]bool{}}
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
	p.Counting = p.Counting || c.settled < size
	return p
}

// wake starts the worker unless it is running.
func (c *census) wake(size int64) (idle <-chan struct{}) {
	c.control.Lock()
	defer c.control.Unlock()
	c.wanted = max(c.wanted, size)
	if c.idle == nil {
		c.idle = make(chan struct{})
		c.background.work.Go(c.work)
	}
	return c.idle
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
	end := c.base + int64(len(c.rows))
	if len(c.dirty) == 0 {
		c.settled = end
	}
	// Reading a row takes about a fifth of the time that judging it does.
	left, whole := c.unread+4*c.sweep.left, 5*max(len(c.rows), 1)
	c.progress = Progress{Counting: c.unread > 0 || c.sweep.left > 0 && !c.sweep.routine, Percent: min(100*(whole-left)/whole, 99), Failure: err, Older: c.base, lengthy: left > 50_000}
	if err == nil && (left > 0 || len(c.dirty) > 0 || end < c.wanted) {
		return c.wanted, true
	}
	close(c.idle)
	c.idle = nil
	return 0, false
}

// step does a batch of each kind of work, so that none starves another.
func (c *census) step(ctx context.Context, wanted int64) error {
	if !c.begun || wanted-c.base > maxCounted+maxCounted/10 {
		c.begin(wanted)
	}
	if s := c.sweep; s.left == 0 && time.Since(s.ended) > max(recountAfter, 20*s.ended.Sub(s.started)) {
		c.recount(true)
	}
	if err := c.follow(ctx, wanted); err != nil {
		return err
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	if c.unread > 0 {
		return c.readEarlier(ctx)
	}
	return c.sweepOn(ctx)
}

func (c *census) begin(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base = max(size-maxCounted, 0)
	c.rows, c.profiles = make([]row, size-c.base), newProfiles()
	c.begun, c.unread, c.sweep = true, len(c.rows), sweep{}
	clear(c.dirty)
	c.recount(false)
}

// recount has every row judged again. A sweep that is under way goes on from where it is,
// or frequent campaigns would keep it from ever reaching the oldest rows.
func (c *census) recount(routine bool) {
	next := c.sweep.next
	if c.sweep.left == 0 {
		next = len(c.rows)
	}
	now := time.Now()
	c.sweep = sweep{top: len(c.rows), next: next, left: len(c.rows), routine: routine, started: now, ended: now}
}

// follow adds rows for new receipts, and notes the rows that they bear on.
func (c *census) follow(ctx context.Context, wanted int64) error {
	end := c.base + int64(len(c.rows))
	before := min(end+4*batchSize, wanted)
	if before <= end {
		return nil
	}
	var named []string
	restated := false
	for record, err := range c.query.Ledger.Records(ctx, ledger.Filter{FromSeq: end, BeforeSeq: &before}) {
		if err != nil {
			return err
		}
		if r, err := record.Parse(); err == nil {
			named = append(named, bearsOn(r)...)
			restated = restated || statesTerms(r)
		}
	}
	positions, err := c.query.Ledger.PositionsOf(ctx, before, named...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.rows = append(c.rows, make([]row, before-end)...)
	c.mu.Unlock()
	for seq := end; seq < before; seq++ {
		c.dirty[seq] = true
	}
	for seq := range maps.Values(positions) {
		if seq >= c.base {
			c.dirty[seq] = true
		}
	}
	if restated {
		c.recount(false)
	}
	return nil
}

// bearsOn returns the receipts that one amends, supersedes, flags or prunes.
func bearsOn(r *receipt.Receipt) []string {
	header := r.Header()
	ids := slices.Concat(header.Amends, statement.ReadOutcome(header).Supersedes)
	if header.Kind == dbom.KindRun {
		return ids
	}
	for _, item := range r.Items() {
		if f, ok := statement.ReadFinding(item); ok {
			ids = append(ids, f.Receipt)
		}
	}
	return ids
}

// statesTerms reports whether a receipt opens a campaign or changes its terms. That can
// make any run unknown, with no finding to name it.
func statesTerms(r *receipt.Receipt) bool {
	return r.Header().Kind == dbom.KindCampaign && len(statement.ReadCampaign(r.Header()).Changes) > 0
}

// refresh reads and judges some dirty rows.
func (c *census) refresh(ctx context.Context) error {
	for range 8 {
		var seqs []int64
		for seq := range c.dirty {
			seqs = append(seqs, seq)
			if len(seqs) == batchSize {
				break
			}
		}
		if seqs == nil {
			return nil
		}
		if err := c.read(ctx, seqs); err != nil {
			return err
		}
		if err := c.judge(ctx, seqs); err != nil {
			return err
		}
		for _, seq := range seqs {
			delete(c.dirty, seq)
		}
	}
	return nil
}

// below returns the positions of up to so many rows before an index.
func (c *census) below(index, most int) (seqs []int64) {
	for i := max(index-most, 0); i < index; i++ {
		seqs = append(seqs, c.base+int64(i))
	}
	return seqs
}

func (c *census) readEarlier(ctx context.Context) error {
	seqs := c.below(c.unread, batchSize)
	if err := c.read(ctx, seqs); err != nil {
		return err
	}
	c.unread -= len(seqs)
	return nil
}

func (c *census) sweepOn(ctx context.Context) error {
	s := &c.sweep
	if s.left == 0 {
		return nil
	}
	if s.next == 0 {
		s.next = s.top
	}
	seqs := c.below(s.next, min(s.left, batchSize))
	if err := c.judge(ctx, seqs); err != nil {
		return err
	}
	s.next -= len(seqs)
	s.left -= len(seqs)
	s.ended = time.Now()
	return nil
}

// read gives rows all but their standing. It passes over a damaged receipt, which the audit reports.
func (c *census) read(ctx context.Context, seqs []int64) error {
	type entry struct {
		seq, started int64
		id           string
		description
	}
	var entries []entry
	var runs []string
	for batch := range slices.Chunk(seqs, 32) {
		records, err := c.query.Ledger.RunsAt(ctx, batch)
		if err != nil {
			return err
		}
		for _, record := range records {
			if r, err := record.Parse(); err == nil {
				entries = append(entries, entry{record.Seq, r.Header().Started.UnixMicro(), record.ID, describe(r)})
				runs = append(runs, record.ID)
			}
		}
	}
	labels, err := c.labels(ctx, runs)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		r := &c.rows[e.seq-c.base]
		r.started, r.label, r.profile = e.started, fold(labels[e.id]), c.profiles.add(e.description)
	}
	return nil
}

func (c *census) labels(ctx context.Context, ids []string) (map[string]string, error) {
	key := c.query.LabelKey()
	if key == nil {
		return nil, nil
	}
	return label.Read(c.query.Ledger.Read(ctx), key, ids)
}

// judge gives the runs among some rows their standing.
func (c *census) judge(ctx context.Context, seqs []int64) error {
	runs := slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool { return c.profiles.all[c.rows[seq-c.base].profile].kind != dbom.KindRun })
	records, err := c.query.Ledger.RunsAt(ctx, runs)
	if err != nil {
		return err
	}
	standings, err := impact.Standings(ctx, c.query.Ledger, records)
	if err != nil {
		return err
	}
	var replaced []string
	for id, s := range standings {
		if s.State == materiality.Superseded {
			replaced = append(replaced, id)
		}
	}
	amendedBy, err := c.query.Ledger.AmendedBy(ctx, replaced...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, record := range records {
		if s, r := standings[record.ID], &c.rows[record.Seq-c.base]; s != nil {
			r.state, r.standing = code(string(s.State)), code(query.StandingOf(s))
			r.quarantined, r.amended = s.Quarantined, amendedBy[record.ID] != nil
		}
	}
	return nil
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
