package impact

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// skipHistory moves the log's cursor to its end while there is no campaign that a
// receipt could be late for.
func (e *Engine) skipHistory(ctx context.Context) error {
	from, err := jobs.Cursor(ctx, e.Ledger, logCursor)
	if err != nil {
		return err
	}
	// Any campaign that is opened after this reading covers the log up to it.
	size, err := e.Ledger.Size(ctx)
	if err != nil || size == from {
		return err
	}
	if some, err := load(ctx, e.Ledger, campaignFilter{Limit: 1}); len(some) > 0 || err != nil {
		return err
	}
	return jobs.Record(ctx, e.Ledger, jobs.Work{Cursor: logCursor, Seq: size})
}

// takeChanges gives each new set of changes its campaign.
func (e *Engine) takeChanges(ctx context.Context) error {
	for {
		from, err := jobs.Cursor(ctx, e.Ledger, changeCursor)
		if err != nil {
			return err
		}
		sets, err := feed.Sets(ctx, e.Ledger, from, pageSize)
		if len(sets) == 0 {
			return err
		}
		for i, set := range sets {
			done := jobs.Work{Cursor: changeCursor, Seq: set.Seq + 1}
			recorded, err := e.takeSet(ctx, set, done)
			if err != nil {
				return err
			}
			if !recorded && i == len(sets)-1 {
				if err := jobs.Record(ctx, e.Ledger, done); err != nil {
					return err
				}
			}
		}
	}
}

// takeSet can be repeated. It records done if the set has a campaign.
func (e *Engine) takeSet(ctx context.Context, set feed.StoredSet, done jobs.Work) (recorded bool, err error) {
	c, err := loadOne(ctx, e.Ledger, set.Seq)
	if err != nil {
		return false, err
	}
	if c == nil {
		c, err = e.open(ctx, set)
	}
	// Under a lost lock, another worker may have finished the campaign by now.
	if err != nil || c == nil || c.Parts > 0 && !c.Unfinished {
		return false, err
	}
	if slices.Contains(c.Gaps, GapLineageUnavailable) {
		done.Pending = []jobs.Job{{Kind: jobLineage, Name: jobName(c.seq, 0), Due: time.Now(), Cause: "the catalog could not be read"}}
	}
	return true, e.assessRest(ctx, c, done)
}

// assessRest takes a campaign to the end of the log, and seals where it stands.
func (e *Engine) assessRest(ctx context.Context, c *campaign, done jobs.Work) error {
	size, err := e.Ledger.Size(ctx)
	if err != nil {
		return err
	}
	seqs, err := c.candidates(ctx, e.Ledger, c.window(c.Assessed, size))
	if err != nil {
		return err
	}
	return (&pass{Engine: e, c: c, through: size, restate: true, work: done}).run(ctx, seqs)
}

// open applies the ends in a set, and returns a campaign for what is new and
// material in it, or nil.
func (e *Engine) open(ctx context.Context, set feed.StoredSet) (*campaign, error) {
	var changes []materiality.Cause
	for _, each := range set.Changes {
		if each.Ended {
			if err := addCauseEnd(ctx, e.Ledger, causeKey(each), each.OccurredAt); err != nil {
				return nil, err
			}
		}
	}
	if slices.ContainsFunc(set.Changes, func(each change.Change) bool { return each.Ended }) {
		if err := e.applyEnds(ctx, set.Asset(), set.OccurredAt()); err != nil {
			return nil, err
		}
	}
	for _, each := range set.Changes {
		if each.Ended || !materiality.Material(each.Kind) {
			continue
		}
		if renewed, err := e.renew(ctx, each); err != nil {
			return nil, err
		} else if !renewed {
			changes = append(changes, materiality.Cause{Change: each})
		}
	}
	if changes == nil {
		return nil, nil
	}
	c := newCampaign(e.Settings, changes, changes[0].OccurredAt)
	c.seq, c.ID, c.ChangeSet, c.Rules = set.Seq, campaignID(set.ID()), set.ID(), materiality.Version
	if _, err := c.learnEnds(ctx, e.Ledger); err != nil {
		return nil, err
	}
	if time.Now().UnixMilli() < e.catalogDownUntil.Load() {
		c.Gaps = []string{GapLineageUnavailable}
	} else if err := c.walkLineage(ctx, e.Catalog, e.Settings.LineageHops); err != nil {
		e.catalogDownUntil.Store(time.Now().Add(errorPause).UnixMilli())
	}
	return c, nil
}

// causeKey is the same for the start of a cause and for its end.
func causeKey(c change.Change) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", c.Asset, c.Kind, c.Field, c.Cause))
	return sum[:]
}

// renew folds a cause that starts again, like an assertion that fails every hour,
// into the campaign that it already has. It reports whether there was one.
func (e *Engine) renew(ctx context.Context, again change.Change) (bool, error) {
	if again.Cause == "" {
		return false, nil
	}
	campaigns, err := load(ctx, e.Ledger, campaignFilter{Asset: again.Asset, Reaching: materiality.Forever})
	for _, c := range campaigns {
		for i, each := range c.Changes {
			if !each.Until.IsZero() || each.OccurredAt.After(again.OccurredAt) || !slices.Equal(causeKey(each.Change), causeKey(again)) {
				continue
			}
			if c.Renewed == nil {
				c.Renewed = map[int]time.Time{}
			}
			if again.OccurredAt.After(c.Renewed[i]) {
				c.Renewed[i] = again.OccurredAt
			}
			return true, (&pass{Engine: e, c: c}).commit(ctx, true)
		}
	}
	return false, err
}

// learnEnds sets the end of each of the campaign's causes that has one, and
// reports whether that is news.
func (c *campaign) learnEnds(ctx context.Context, l *ledger.Ledger) (news bool, err error) {
	for i := range c.Changes {
		each := &c.Changes[i]
		if each.Cause == "" {
			continue
		}
		until, err := causeEnd(ctx, l, causeKey(each.Change), slices.MaxFunc([]time.Time{each.OccurredAt, c.Renewed[i]}, time.Time.Compare))
		if err != nil {
			return false, err
		}
		if !until.Equal(each.Until) {
			each.Until, c.subject, news = until, nil, true
		}
	}
	return news, nil
}

// applyEnds lifts the findings about runs that were not made while a cause lasted.
func (e *Engine) applyEnds(ctx context.Context, asset string, at time.Time) error {
	campaigns, err := load(ctx, e.Ledger, campaignFilter{Asset: asset, Reaching: at})
	if err != nil {
		return err
	}
	for _, c := range campaigns {
		news, err := c.learnEnds(ctx, e.Ledger)
		if err != nil {
			return err
		}
		if !news && !c.Unfinished {
			continue
		}
		var seqs []int64
		err = c.eachStored(ctx, e.Ledger, func(f storedFinding) error { seqs = append(seqs, f.run); return nil })
		if err != nil {
			return err
		}
		if err := (&pass{Engine: e, c: c, restate: true}).run(ctx, seqs); err != nil {
			return err
		}
	}
	return nil
}

// followLog assesses the receipts that came after their campaigns. A run that
// started after every campaign's horizon, as nearly all do, is never read.
func (e *Engine) followLog(ctx context.Context) error {
	from, err := jobs.Cursor(ctx, e.Ledger, logCursor)
	if err != nil {
		return err
	}
	size, err := e.Ledger.Size(ctx)
	if err != nil || size == from {
		return err
	}
	if err := e.assessLate(ctx, from, size); err != nil {
		return err
	}
	if err := e.settleReplaced(ctx, from, size); err != nil {
		return err
	}
	if err := e.settleAccepted(ctx, from, size); err != nil {
		return err
	}
	return jobs.Record(ctx, e.Ledger, jobs.Work{Cursor: logCursor, Seq: size})
}

// maxScanned is the stretch of the log beyond which it is cheaper to ask the index
// for every campaign than to find out which of them the runs can reach.
const maxScanned = 20_000

func (e *Engine) assessLate(ctx context.Context, from, size int64) error {
	first, last := time.Unix(0, 0), materiality.Forever
	if size-from <= maxScanned {
		var err error
		if first, last, err = e.Ledger.Starts(ctx, from, size); err != nil || first.IsZero() {
			return err
		}
	}
	campaigns, err := load(ctx, e.Ledger, campaignFilter{Reaching: first})
	if err != nil {
		return err
	}
	for _, c := range slices.Backward(campaigns) {
		w := c.window(max(from, c.Assessed), size)
		if first.After(w.Since) {
			w.Since = first
		}
		if last.Before(w.Horizon) {
			w.Horizon = last
		}
		seqs, err := c.candidates(ctx, e.Ledger, w)
		if err != nil {
			return err
		}
		if err := (&pass{Engine: e, c: c, through: size}).run(ctx, seqs); err != nil {
			return err
		}
	}
	return nil
}

// settleReplaced closes the findings about runs that were amended or superseded.
func (e *Engine) settleReplaced(ctx context.Context, from, size int64) error {
	replaced, err := e.Ledger.Replaced(ctx, from, size)
	if err != nil {
		return err
	}
	stored, err := findingsAbout(ctx, e.Ledger, nil, replaced)
	if err != nil {
		return err
	}
	runs := map[int64][]int64{}
	for _, run := range replaced {
		for _, f := range stored[run] {
			runs[f.campaign] = append(runs[f.campaign], run)
		}
	}
	for _, seq := range slices.Sorted(maps.Keys(runs)) {
		c, err := loadOne(ctx, e.Ledger, seq)
		if c != nil {
			err = (&pass{Engine: e, c: c}).run(ctx, runs[seq])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retryLineage adds what an outage of the catalog kept a campaign from finding.
func (e *Engine) retryLineage(ctx context.Context, c *campaign, _ int64) error {
	if err := c.walkLineage(ctx, e.Catalog, e.Settings.LineageHops); err != nil {
		return err
	}
	c.Assessed, c.Counts.Unaffected = 0, 0
	return e.assessRest(ctx, c, jobs.Work{})
}
