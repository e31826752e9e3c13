package impact

import (
	"cmp"
	"context"
	"crypto"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A part holds so many findings, and about so many bytes of names. Both are far
// below the format's limits, so that no commit holds up the log for long.
const partFindings, partBytes = 5000, 8 << 20

// partClocks bounds the times of recording in a part.
const partClocks = 50_000

// A pass assesses some runs for a campaign, with those that rest on them, and seals the
// findings that are new. One that is cut short and made again seals only the rest.
type pass struct {
	*Engine
	c *campaign
	// through, unless it is zero, is the position up to which the pass leaves no
	// run unassessed.
	through int64
	// restate says that the pass starts from all of the campaign's runs, and seals its
	// terms even if no finding is new.
	restate bool
	// closing says that a person has just closed the campaign.
	closing bool
	// outcomes accept runs, by their ids.
	outcomes map[string]*plan.HoldingOutcome
	// work is committed with the last part.
	work jobs.Work
	// refusal is set if the keys refused a part, so that the campaign now waits.
	refusal error

	// findings are those for the next part, and noted all that the pass has made, by position.
	findings []storedFinding
	noted    map[int64]*Finding
	bytes    int
	// writing stores one part while the next is sealed.
	writing errgroup.Group
	// fast are the runs that the pass has read whose clocks were fast. Only the ledger knows
	// when they were recorded, so the next part says. One that is new calls for a part.
	fast    []*node
	fastDue bool
	// quarantineChanged and counted say what has happened since the last commit.
	quarantineChanged, counted bool
}

// run makes the pass from the runs at some positions.
func (p *pass) run(ctx context.Context, seqs []int64) error {
	p.noted = map[int64]*Finding{}
	err := p.assessAndSeal(ctx, seqs)
	return p.postpone(ctx, cmp.Or(p.writing.Wait(), err))
}

func (p *pass) assessAndSeal(ctx context.Context, seqs []int64) error {
	c, held := p.c, p.c.Quarantined
	// A rebuilt campaign stores that it has caught up, even if nothing is new.
	p.counted = p.through > 0 && c.Assessed < c.Counted
	nodes, err := p.judge(ctx, seqs)
	if err != nil {
		return err
	}
	if p.restate {
		c.Counts.Unaffected = 0
	}
	p.fastDue = len(p.fast) > partClocks || slices.ContainsFunc(p.fast, func(n *node) bool { return n.seq >= c.Assessed && n.seq < p.through })
	for len(p.fast) > partClocks {
		if err := p.commit(ctx, false, ""); err != nil {
			return err
		}
	}
	for _, n := range nodes {
		p.note(n)
		if len(p.findings) < partFindings && p.bytes < partBytes {
			continue
		}
		c.Assessed = max(c.Assessed, min(n.seq+1, p.through))
		if err := p.commit(ctx, false, ""); err != nil {
			return err
		}
	}
	c.Assessed = max(c.Assessed, p.through)
	if p.restate || p.findings != nil && p.outcomes == nil {
		if err := p.countUnsealed(ctx); err != nil {
			return err
		}
	}
	if !p.restate && !p.counted && !p.fastDue && p.findings == nil && !p.unannounced() && c.Quarantined == held {
		return nil
	}
	return p.commit(ctx, true, p.event(held))
}

// judge returns, in the order of the log, the runs at some positions and all whose findings
// can depend on theirs.
func (p *pass) judge(ctx context.Context, seqs []int64) ([]*node, error) {
	c := p.c
	g := c.graph(p.Ledger)
	g.restating, g.readsStored = p.restate, c.Parts > 0
	roots, err := g.load(ctx, seqs)
	if err != nil {
		return nil, err
	}
	// An amendment and what it replaces change places in one part.
	for _, n := range roots {
		for _, id := range n.Amends {
			if earlier := g.byID[id]; earlier != nil {
				roots = append(roots, earlier)
			}
		}
	}
	nodes, err := g.followers(ctx, c.sources(roots), 0)
	if err != nil {
		return nil, err
	}
	if c.strict() && !p.restate {
		// A new run can be the one that another was missing, even if it is dated later.
		// The finding about a superseded run does not say whether it was missing one.
		missing := slices.DeleteFunc(slices.Clone(g.order), func(n *node) bool {
			f := n.storedIn(c)
			return f == nil || f.Reason != materiality.EarlierRunMissing && f.State != materiality.Superseded
		})
		if nodes, err = g.followers(ctx, append(missing, nodes...), 0); err != nil {
			return nil, err
		}
	}
	nodes = inLogOrder(append(nodes, roots...))
	if !p.restate {
		if err := g.addFlaggedAncestors(ctx, c, nodes); err != nil {
			return nil, err
		}
	}
	if c.strict() {
		// A stored finding that a run is missing counts only once it has been made again.
		lacking := slices.DeleteFunc(slices.Clone(g.order), func(n *node) bool { return n.storedIn(c) == nil })
		if err := g.complete(ctx, inLogOrder(append(lacking, nodes...))); err != nil {
			return nil, err
		}
	}
	if err := g.keepPrunedChains(ctx, c); err != nil {
		return nil, err
	}
	if err := p.takeOutcomes(ctx, nodes); err != nil {
		return nil, err
	}
	g.solve(c, c.strict())
	for _, n := range g.order {
		if n.clockFast && g.linked && n.storedIn(c) == nil {
			p.fast = append(p.fast, n)
		}
	}
	return nodes, nil
}

// note adds the finding about a run, if it is new.
func (p *pass) note(n *node) {
	c, stored := p.c, n.storedIn(p.c)
	if stored == nil && !c.lists(n) {
		return
	}
	f := c.finding(n)
	counted := !p.restate && n.seq < max(c.Assessed, c.Counted)
	switch {
	case f.State == materiality.Unaffected && (stored == nil || stored.State == materiality.Unaffected):
		if !counted && n.seq < p.through {
			c.tally(&f, 1)
			p.counted = true
		}
		return
	case stored == nil && n.seq < c.Counted && !n.HandsOn() && (f.Reason == materiality.Replaced || f.Reason == materiality.ItemsWithheld):
		return // It was counted before it was replaced or pruned.
	case stored == nil:
		if counted && n.Concerned && n.Direct.State == materiality.Unaffected {
			c.Counts.Unaffected = max(c.Counts.Unaffected-1, 0)
		}
	case stored.Reason == f.Reason && stored.AcceptedIn == f.AcceptedIn && slices.Equal(stored.Chain, f.Chain) && slices.Equal(stored.Links, f.Links):
		return
	case stored.State != materiality.Unaffected || !p.restate:
		c.tally(&stored.Finding, -1)
		p.quarantineChanged = p.quarantineChanged || stored.Quarantined
	}
	c.tally(&f, 1)
	p.quarantineChanged = p.quarantineChanged || f.Quarantined
	next := storedFinding{Finding: f, run: n.seq}
	c.keepAcceptance(&next, stored)
	if n.clockFast {
		next.startedBy = f.Started
	}
	p.findings, p.noted[n.seq] = append(p.findings, next), &f
	p.bytes += len(f.Used) + len(f.Field)
	for _, names := range [][]string{f.Path, f.Chain, f.Irreversible} {
		for _, name := range names {
			p.bytes += len(name)
		}
	}
}

// countUnsealed counts the unknown runs that have no finding.
func (p *pass) countUnsealed(ctx context.Context) error {
	c := p.c
	unsealed, more, err := c.unsealed(ctx, p.Ledger, c.Assessed, p.noted, false)
	c.Counts.Unknown += len(unsealed) - c.Opaque
	c.Opaque, c.Counts.MoreUnknown = len(unsealed), more
	return err
}

func (p *pass) unannounced() bool { return p.c.Quarantined > 0 && !p.c.Announced }

// event returns what the pass has done to a campaign that held so many runs, or "".
func (p *pass) event(held int) string {
	switch c := p.c; {
	case !c.Announced:
		return ""
	case p.closing || held > 0 && c.Quarantined == 0:
		return eventClosed
	case c.Quarantined > held && c.isNews():
		return eventGrew
	}
	return ""
}

// commit starts to store the campaign with its new findings, their receipt and the jobs
// that they cause.
func (p *pass) commit(ctx context.Context, last bool, event string) error {
	keys, err := p.Keyring.Keys()
	if err != nil {
		return err
	}
	c, step := p.c, new(campaignStep)
	enqueue := func(kind, event string) {
		step.Work.Pending = append(step.Work.Pending, jobs.Job{Kind: kind, Name: jobName(c.seq, c.Parts-1) + event, Due: time.Now()})
	}
	if last {
		step.Work = p.work
	}
	if p.restate {
		c.Unfinished = !last
	}
	if p.findings != nil || p.fastDue || p.restate && last {
		if err := p.seal(ctx, keys, step); err != nil {
			return fmt.Errorf("cannot seal %s: %w", c.ID, err)
		}
	}
	if p.quarantineChanged && p.Marker != nil {
		if c.Asset != "" {
			enqueue(jobIncident, "")
		}
		enqueue(jobQuarantine, "")
	}
	if last && p.unannounced() || event != "" {
		c.Announced, c.Told = true, c.Quarantined
		if p.Notifier != nil {
			enqueue(jobNotification, event)
		}
	}
	c.Told = min(c.Told, c.Quarantined)
	if err := p.writing.Wait(); err != nil {
		return err
	}
	stored := *c
	p.writing.Go(func() error {
		err := stored.advance(ctx, p.Ledger, keys, step)
		if err == nil && step.Part != nil {
			p.sealed(&stored)
		}
		return err
	})
	c.revision++
	p.findings, p.bytes, p.quarantineChanged, p.counted = nil, 0, false, false
	return nil
}

func (p *pass) seal(ctx context.Context, keys *keyring.Keys, step *campaignStep) error {
	c := p.c
	doc := c.document(p.findings, p.takeFast(), p.restate, keys.Commitment)
	for i := range doc.Items {
		about := doc.Items[i].Type
		if i < len(p.findings) {
			about = p.findings[i].Receipt
		}
		salt := keys.Commitment.Tag("finding salt", fmt.Sprint(c.ID, " ", c.Parts, " ", about))
		doc.Items[i].Salt = hex.EncodeToString(salt[:16])
	}
	fitKeys(&doc.Header, keys)
	entry, err := keys.Seal(ctx, doc)
	if err != nil {
		return err
	}
	step.Part = entry
	part := entry.Receipt()
	for i := range p.findings {
		p.findings[i].SealedIn, p.findings[i].part = part.ID(), c.Parts
	}
	step.Findings = p.findings
	if c.Parts == 0 {
		c.Receipt = part.ID()
	}
	c.LatestReceipt, c.LineageSealed = part.ID(), true
	c.Parts++
	return nil
}

// takeFast returns the times of recording for the next part, but for those that its findings state.
func (p *pass) takeFast() statement.Recorded {
	recorded, taken := statement.Recorded{}, min(len(p.fast), partClocks)
	for _, n := range p.fast[:taken] {
		recorded[n.ID] = n.Started
	}
	for i := range p.findings {
		delete(recorded, p.findings[i].Receipt)
	}
	p.fast = p.fast[taken:]
	p.fastDue = len(p.fast) > 0
	return recorded
}

// fitKeys moves a part's times into the window in which its keys may sign, since
// a change can be older than a rotated key.
func fitKeys(header *dbom.Header, keys *keyring.Keys) {
	for _, signer := range append([]crypto.Signer{keys.Issuer}, keys.Cosigners...) {
		key, _ := trust.KeyOf(signer) // The keyring has checked them.
		switch window := keys.Policy.Signer(key); {
		case header.Ended.Before(window.NotBefore):
			header.Ended = window.NotBefore
		case !window.Covers(header.Ended):
			header.Ended = window.NotAfter.Add(-time.Nanosecond)
		}
	}
	if header.Started.After(header.Ended) {
		header.Started = header.Ended
	}
}
