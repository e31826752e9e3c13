package browse

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// recountAfter is the least time between two routine counts. They find what no receipt
// announces, such as a late turn that later ones rest on.
const recountAfter = 10 * time.Minute

// stepSize is how many rows of each kind of work one step reads.
func (c *census) stepSize() int64 { return min(8*batchSize, c.limits.Receipts/10+1) }

// A backlog is what a census has yet to do.
type backlog struct {
	// The rows below the position unread have never been read. Those in dirty must be read again.
	unread int64
	dirty  []int64
	// restated are the campaigns that have new terms. Those in unfinished will state theirs again.
	restated, unfinished map[string]bool
	// doubters numbers campaigns from 1.
	doubters map[string]uint32
	// recount goes down through the log, and has read the rows from the position next on.
	recount struct {
		next           int64
		started, ended time.Time
	}
	// firstBytes is what labels and names took when the rows had been read for the first time.
	labelBytes, firstBytes int
}

// step does some of each kind of work, so that none starves another.
func (c *census) step(ctx context.Context, wanted int64) error {
	// Names and profiles are freed only by a new beginning.
	if c.backlog == nil || wanted-c.end() > c.limits.Receipts || c.bytes() > 2*max(c.limits.Bytes, c.firstBytes) {
		c.begin(wanted)
	}
	if err := c.follow(ctx, wanted); err != nil {
		return err
	}
	if int64(len(c.rows)) > c.limits.Receipts+c.limits.Receipts/10 {
		c.dropBelow(c.end() - c.limits.Receipts)
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	switch {
	case c.unread > c.base:
		return c.readEarlier(ctx)
	case len(c.restated) > 0 && len(c.dirty) == 0:
		return c.applyTerms(ctx)
	}
	return c.recountSome(ctx)
}

func (c *census) begin(size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.base = max(size-c.limits.Receipts, 0)
	c.rows, c.profiles = make([]row, size-c.base), newProfiles()
	c.backlog = &backlog{unread: size, restated: map[string]bool{}, unfinished: map[string]bool{}, doubters: map[string]uint32{}}
	c.recount.started, c.recount.ended = time.Now(), time.Now()
}

// bytes is about how much memory labels and names take.
func (c *census) bytes() int { return c.labelBytes + c.profiles.bytes }

// dropBelow stops counting the receipts before a position.
func (c *census) dropBelow(seq int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range seq - c.base {
		c.labelBytes -= len(c.rows[i].label)
	}
	c.base, c.rows, c.unread = seq, slices.Clone(c.rows[seq-c.base:]), max(c.unread, seq)
	c.dirty = slices.DeleteFunc(c.dirty, func(each int64) bool { return each < seq })
}

// follow adds rows for new receipts, and notes the rows that they bear on.
func (c *census) follow(ctx context.Context, wanted int64) error {
	from := c.end()
	before := min(from+c.stepSize(), wanted)
	if before <= from {
		return nil
	}
	read, err := c.readStretch(ctx, from, before)
	if err != nil {
		return err
	}
	var named []string
	for _, r := range read {
		named = append(named, r.bearsOn...)
		if r.restates != "" {
			c.restated[r.restates] = true
		}
	}
	positions, err := c.query.Ledger.PositionsOf(ctx, before, named...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.rows = append(c.rows, make([]row, before-from)...)
	c.mu.Unlock()
	c.store(read)
	c.markDirty(slices.Sorted(maps.Values(positions)))
	return nil
}

func (c *census) markDirty(seqs []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, seq := range seqs {
		if r := c.at(seq); r != nil && !r.dirty && seq >= c.unread {
			r.dirty, c.dirty = true, append(c.dirty, seq)
		}
	}
}

// refresh reads some dirty rows again.
func (c *census) refresh(ctx context.Context) error {
	seqs := c.dirty[:min(len(c.dirty), int(c.stepSize()))]
	read, err := c.readAt(ctx, seqs)
	if err != nil {
		return err
	}
	c.store(read)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, seq := range seqs {
		c.at(seq).dirty = false
	}
	c.dirty = c.dirty[len(seqs):]
	return nil
}

func (c *census) readEarlier(ctx context.Context) error {
	if c.bytes() > c.limits.Bytes {
		c.dropBelow(c.unread)
		return nil
	}
	from, err := c.readBelow(ctx, c.unread)
	if err != nil {
		return err
	}
	c.unread, c.recount.ended, c.firstBytes = from, time.Now(), c.bytes()
	return nil
}

// recountSome takes at most a twentieth of the time.
func (c *census) recountSome(ctx context.Context) error {
	r := &c.recount
	if r.next <= c.base {
		if time.Since(r.ended) < max(recountAfter, 20*r.ended.Sub(r.started)) {
			return nil
		}
		r.next, r.started = c.end(), time.Now()
	}
	from, err := c.readBelow(ctx, r.next)
	if err != nil {
		return err
	}
	r.next, r.ended = from, time.Now()
	return nil
}

// readBelow reads some rows before a position, and returns that of the first.
func (c *census) readBelow(ctx context.Context, before int64) (from int64, err error) {
	from = max(before-c.stepSize(), c.base)
	read, err := c.readStretch(ctx, from, before)
	c.store(read)
	return from, err
}

// applyTerms brings the rows up to one campaign's new terms. It reads the runs that this
// campaign left unknown before, and those of the clear ones that it may leave so now.
func (c *census) applyTerms(ctx context.Context) error {
	id := slices.Min(slices.Collect(maps.Keys(c.restated)))
	doubted, err := impact.Doubted(ctx, c.query.Ledger, id, c.end(), func(seq int64) bool { return c.at(seq) == nil || c.at(seq).flagged })
	unfinished := errors.Is(err, impact.ErrUnfinished)
	// A part can be imported without its campaign.
	if err != nil && !unfinished && !query.IsNotFound(err) && !query.IsBadInput(err) {
		return err
	}
	delete(c.restated, id)
	delete(c.unfinished, id)
	if unfinished {
		c.unfinished[id] = true
		return nil
	}
	var earlier []int64
	number := c.doubter(id)
	for i := range c.rows {
		if c.rows[i].doubter == number {
			earlier = append(earlier, c.base+int64(i))
		}
	}
	c.markDirty(earlier)
	c.mu.Lock()
	defer c.mu.Unlock()
	unknown := code(string(materiality.Unknown))
	for _, seq := range doubted {
		if r := c.at(seq); r != nil && r.state != 0 && !r.flagged {
			r.state, r.standing, r.flagged, r.doubter = min(r.state, unknown), unknown, true, number
		}
	}
	return nil
}

// doubter returns a campaign's number, and 0 for none.
func (b *backlog) doubter(campaign string) uint32 {
	if campaign != "" && b.doubters[campaign] == 0 {
		b.doubters[campaign] = uint32(len(b.doubters) + 1)
	}
	return b.doubters[campaign]
}
