package impact

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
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
		t := e.tracer()
		for i, set := range sets {
			done := jobs.Work{Cursor: changeCursor, Seq: set.Seq + 1}
			recorded, err := e.takeSet(ctx, t, set, done)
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

// takeSet can be repeated. It records done if the set has a campaign of its own.
func (e *Engine) takeSet(ctx context.Context, t *tracer, set feed.StoredSet, done jobs.Work) (recorded bool, err error) {
	if err := e.takeEnds(ctx, set); err != nil {
		return false, err
	}
	keys, err := e.Keyring.Keys()
	if err != nil {
		return false, err
	}
	whole, err := campaignOf(ctx, e.Ledger, set.Set)
	if err != nil {
		return false, err
	}
	pieces := split(set.Set)
	if whole != nil || pieces == nil || !keys.LimitsHeaders() {
		return e.firstPass(ctx, t, set.Set, done)
	}
	for _, piece := range pieces {
		if _, err := e.firstPass(ctx, t, piece, jobs.Work{}); err != nil {
			return false, err
		}
	}
	return false, nil
}

// firstPass opens or finishes a set's campaign, and reports whether it has recorded done with it.
func (e *Engine) firstPass(ctx context.Context, t *tracer, set change.Set, done jobs.Work) (recorded bool, err error) {
	c, err := campaignOf(ctx, e.Ledger, set)
	if err != nil {
		return false, err
	}
	if c == nil {
		c, err = e.open(ctx, t, set)
	}
	// Under a lost lock, another worker may have finished the campaign by now.
	if err != nil || c == nil || c.Parts > 0 && !c.Unfinished {
		return false, err
	}
	done.Pending = c.lineageJobs()
	return true, (&pass{Engine: e, c: c, work: done}).runAll(ctx)
}

// campaignOf returns nil if a set has no campaign, under any version of the rules.
func campaignOf(ctx context.Context, l *ledger.Ledger, set change.Set) (*campaign, error) {
	for rules := materiality.Version; rules > 0; rules-- {
		if c, err := loadOne(ctx, l, campaignFilter{Digest: hashid.Digits(campaignID(rules, set.ID()))}); c != nil || err != nil {
			return c, err
		}
	}
	return nil, nil
}

// restate assesses all of a campaign's runs under its terms as they are, and seals those terms.
func (e *Engine) restate(ctx context.Context, c *campaign) error {
	return (&pass{Engine: e, c: c}).runAll(ctx)
}

// runAll takes a campaign to the end of the log.
func (p *pass) runAll(ctx context.Context) error {
	c := p.c
	if _, err := c.learnRebuilds(ctx, p.Ledger); err != nil {
		return err
	}
	size, err := p.Ledger.Size(ctx)
	if err != nil {
		return err
	}
	seqs, err := c.candidates(ctx, p.Ledger, c.window(0, size))
	if err != nil {
		return err
	}
	if err := c.eachStored(ctx, p.Ledger, func(f storedFinding) error { seqs = append(seqs, f.run); return nil }); err != nil {
		return err
	}
	p.through, p.restate = size, true
	return p.run(ctx, slices.Compact(slices.Sorted(slices.Values(seqs))))
}

// takeEnds stores the ends in a set, and applies them to the campaigns.
func (e *Engine) takeEnds(ctx context.Context, set feed.StoredSet) error {
	ended := false
	for _, each := range set.Changes {
		if !each.Ended {
			continue
		}
		ended = true
		if err := e.Ledger.Write(ctx, endOf(each, each.OccurredAt).add); err != nil {
			return err
		}
	}
	if !ended {
		return nil
	}
	return e.applyEnds(ctx, set.Asset())
}

// open returns a campaign for what is new and material in a set, or nil.
func (e *Engine) open(ctx context.Context, t *tracer, set change.Set) (*campaign, error) {
	var changes []materiality.Cause
	for _, each := range set.Changes {
		if each.Ended || !materiality.Matters(each) {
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
	seq, err := nextSeq(ctx, e.Ledger)
	if err != nil {
		return nil, err
	}
	c := newCampaign(e.Ledger, e.Settings, changes, changes[0].OccurredAt)
	c.seq, c.ID, c.ChangeSet = seq, campaignID(c.Rules, set.ID()), set.ID()
	if _, err := c.learnEnds(ctx, e.Ledger); err != nil {
		return nil, err
	}
	e.walkWith(ctx, t, c)
	return c, nil
}

// renew folds a cause that starts again, like an assertion that fails every hour,
// into the campaign that it already has. It reports whether there was one.
func (e *Engine) renew(ctx context.Context, again change.Change) (bool, error) {
	if again.Cause == "" {
		return false, nil
	}
	campaigns, err := load(ctx, e.Ledger, campaignFilter{Asset: again.Asset, Reaching: again.OccurredAt})
	for _, c := range campaigns {
		i := c.covering(again)
		// A cause that starts at the moment of its end has a new campaign.
		if i < 0 || c.Changes[i].Until.Equal(again.OccurredAt) || c.laxerThan(e.Settings) {
			continue
		}
		if !again.OccurredAt.After(c.lastReported(i)) {
			return true, nil
		}
		if c.Renewed == nil {
			c.Renewed = map[int]time.Time{}
		}
		c.Renewed[i] = again.OccurredAt
		return true, e.restate(ctx, c)
	}
	return false, err
}

// learnEnds sets the end of each of the campaign's causes that has one, and
// reports whether that is news.
func (c *campaign) learnEnds(ctx context.Context, l *ledger.Ledger) (news bool, err error) {
	for i := range c.Changes {
		each := &c.Changes[i]
		if !each.CanEnd() {
			continue
		}
		until, err := firstEnd(ctx, l, each.Change, c.lastReported(i))
		if err != nil {
			return false, err
		}
		// An end that came with an import is in no set of changes, and stands all the same.
		if !change.InFuture(each.Until) && !each.Until.IsZero() && (until.IsZero() || until.After(each.Until)) {
			continue
		}
		if !until.Equal(each.Until) {
			each.Until, c.subject, news = until, nil, true
		}
	}
	return news, nil
}

// applyEnds assesses the runs again of each campaign whose cause has ended.
func (e *Engine) applyEnds(ctx context.Context, asset string) error {
	campaigns, err := load(ctx, e.Ledger, campaignFilter{Asset: asset})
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
		if err := e.restate(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// followLog assesses the receipts that came after their campaigns.
func (e *Engine) followLog(ctx context.Context) error {
	from, err := jobs.Cursor(ctx, e.Ledger, logCursor)
	if err != nil {
		return err
	}
	size, err := e.Ledger.Size(ctx)
	if err != nil || size == from {
		return err
	}
	// Outcomes come first, since one does not count for a finding that is sealed after it.
	if err := e.settleAccepted(ctx, from, size); err != nil {
		return err
	}
	// Each campaign takes the whole stretch in one pass, so that no part claims a size of
	// the log while a finding below it is still to come.
	roots := map[int64][]int64{}
	late := &stretch{from: from, before: size}
	if err := e.findLinked(ctx, late, roots); err != nil {
		return err
	}
	if err := e.findReplaced(ctx, from, size, roots); err != nil {
		return err
	}
	if err := e.assessLate(ctx, late, roots); err != nil {
		return err
	}
	if err := e.reassess(ctx, roots, size); err != nil {
		return err
	}
	return jobs.Record(ctx, e.Ledger, jobs.Work{Cursor: logCursor, Seq: size})
}

// maxScanned is the stretch of the log beyond which it is cheaper to ask the index
// for every campaign than to find out which of them the runs can reach.
const maxScanned = 20_000

// assessLate makes a pass for each campaign that a stretch can bear on. It starts from
// the campaign's roots too, and deletes them.
func (e *Engine) assessLate(ctx context.Context, late *stretch, roots map[int64][]int64) error {
	from, size := late.from, late.before
	first, last := time.Unix(0, 0), materiality.Forever
	if size-from <= maxScanned {
		var err error
		if first, last, err = e.Ledger.Starts(ctx, from, size); err != nil || first.IsZero() {
			return err
		}
	}
	tracer := e.tracer()
	for c, err := range late.campaigns(ctx, tracer, first) {
		if err != nil {
			return err
		}
		news, err := e.traceNewTables(ctx, tracer, c)
		if err != nil {
			return err
		}
		if news || c.Unfinished {
			if err := e.restate(ctx, c); err != nil {
				return err
			}
		}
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
		if err := (&pass{Engine: e, c: c, through: size}).run(ctx, append(seqs, roots[c.seq]...)); err != nil {
			return err
		}
		delete(roots, c.seq)
	}
	return nil
}

// findLinked adds the new runs that rest on one with a finding to the roots of its campaigns,
// however long after their horizons they started.
func (e *Engine) findLinked(ctx context.Context, late *stretch, roots map[int64][]int64) error {
	if some, err := hasFindings(ctx, e.Ledger); !some {
		return err
	}
	const step = 4096
	for from := late.from; from < late.before; from += step {
		g := &graph{ledger: e.Ledger, linked: true, readsStored: true}
		before := min(from+step, late.before)
		if err := g.addRuns(ctx, ledger.Filter{FromSeq: from, BeforeSeq: &before}); err != nil {
			return err
		}
		late.note(g.order)
		if err := g.groupByCampaign(ctx, roots); err != nil {
			return err
		}
	}
	return nil
}

// findReplaced adds the runs that were amended or superseded to the roots of the campaigns
// that have findings about them.
func (e *Engine) findReplaced(ctx context.Context, from, size int64, roots map[int64][]int64) error {
	replaced, err := e.Ledger.Replaced(ctx, from, size)
	if err != nil {
		return err
	}
	stored, err := findingsAbout(ctx, e.Ledger, nil, replaced)
	if err != nil {
		return err
	}
	for _, run := range replaced {
		for _, f := range stored[run] {
			roots[f.campaign] = append(roots[f.campaign], run)
		}
	}
	return nil
}

// reassess makes a pass for each of some campaigns, from the runs at some positions.
func (e *Engine) reassess(ctx context.Context, runs map[int64][]int64, through int64) error {
	for _, seq := range slices.Sorted(maps.Keys(runs)) {
		c, err := loadOne(ctx, e.Ledger, campaignFilter{Seq: &seq})
		if c != nil {
			err = (&pass{Engine: e, c: c, through: through}).run(ctx, runs[seq])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeParts rebuilds the campaigns if the log has gained a part that they lack, as it
// does by an import. Otherwise the engine would seal that part's findings again.
func (e *Engine) takeParts(ctx context.Context) error {
	from, err := jobs.Cursor(ctx, e.Ledger, partCursor)
	if err != nil {
		return err
	}
	next, lacking := from, false
	unfinished := map[string]bool{}
	err = ledger.EachParsed(e.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindCampaign, FromSeq: from}), func(seq int64, r *receipt.Receipt) error {
		next = seq + 1
		stated := readPart(r)
		c, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(stated.ID)})
		lacking = lacking || c == nil || c.Parts <= stated.Part
		unfinished[stated.ID] = stated.Unfinished
		return err
	})
	if err != nil || next == from {
		return err
	}
	if lacking {
		r := &Rebuilder{Ledger: e.Ledger, Authority: e.authority, HasCatalog: e.Catalog != nil, HasMarker: e.Marker != nil}
		if err := r.compare(ctx, nil); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(unfinished)) {
		if unfinished[id] {
			if err := e.resume(ctx, id); err != nil {
				return err
			}
		}
	}
	return jobs.Record(ctx, e.Ledger, jobs.Work{Cursor: partCursor, Seq: next})
}

// resume ends a pass that was cut short.
func (e *Engine) resume(ctx context.Context, id string) error {
	c, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(id)})
	if c == nil || !c.Unfinished {
		return err
	}
	return (&pass{Engine: e, c: c, work: jobs.Work{Pending: c.lineageJobs()}}).runAll(ctx)
}
