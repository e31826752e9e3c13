package impact

import (
	"context"
	"crypto"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A part holds so many findings, and about so many bytes of names. Both are far
// below the format's limits, so that no commit holds up the log for long.
const partFindings, partBytes = 5000, 8 << 20

// A pass assesses some runs for a campaign, and seals the findings that are new.
// One that is cut short and made again seals only the rest.
type pass struct {
	*Engine
	c *campaign
	// through, unless it is zero, is the position up to which the pass leaves no
	// run unassessed.
	through int64
	// restate seals the campaign's terms even if no finding is new.
	restate bool
	// work is committed with the last part.
	work jobs.Work

	findings []storedFinding
	bytes    int
	// quarantineChanged and counted say what has happened since the last commit.
	quarantineChanged, counted bool
}

// run makes the pass over the runs at sorted positions.
func (p *pass) run(ctx context.Context, seqs []int64) error {
	c := p.c
	// A rebuilt campaign stores that it has caught up, even if nothing is new.
	p.counted = p.through > 0 && c.Assessed < c.Counted
	for page := range slices.Chunk(seqs, pageSize) {
		stored, err := findingsAbout(ctx, p.Ledger, &c.seq, page)
		if err != nil {
			return err
		}
		records, err := p.Ledger.RunsAt(ctx, page)
		if err != nil {
			return err
		}
		// A finding may date from a ledger that recorded the run earlier than this one.
		for _, record := range records {
			for _, f := range stored[record.Seq] {
				record.Recorded = record.StartedBy(f.Started)
			}
		}
		err = c.assessRecords(ctx, p.Ledger, records, func(seq int64, run *receipt.Receipt, f Finding) error {
			p.note(seq, run, f, stored[seq])
			if len(p.findings) < partFindings && p.bytes < partBytes {
				return nil
			}
			if p.through > 0 {
				c.Assessed = max(c.Assessed, seq+1)
			}
			return p.commit(ctx, false)
		})
		if err != nil {
			return err
		}
	}
	c.Assessed = max(c.Assessed, p.through)
	if p.restate {
		if _, err := c.countOpaque(ctx, p.Ledger, c.Assessed, seqs); err != nil {
			return err
		}
	}
	if !p.restate && !p.counted && p.findings == nil && !p.unannounced() {
		return nil
	}
	return p.commit(ctx, true)
}

func (p *pass) note(seq int64, run *receipt.Receipt, f Finding, stored []storedFinding) {
	header := run.Header()
	claimed := header.Started
	header.Started = f.Started
	cleared := len(stored) == 0 || stored[0].State == materiality.Unaffected
	switch {
	case cleared && f.State == materiality.Unaffected:
		if seq >= max(p.c.Assessed, p.c.Counted) {
			p.c.tally(&f, 1)
			p.counted = true
		}
		return
	case len(stored) == 0 && seq < p.c.Counted && (f.Reason == materiality.Replaced || f.Reason == materiality.ItemsWithheld):
		return // It was counted before it was replaced or pruned.
	case len(stored) == 0:
	case stored[0].Reason == f.Reason:
		return
	case !p.restate && f.Reason != materiality.Replaced:
		return // The campaign's terms are as they were, so its sealed finding stands.
	case f.Reason == materiality.ItemsWithheld && p.c.rules().Reaches(&header):
		return // Pruning does not undo what was proved before it.
	default:
		p.c.tally(&stored[0].Finding, -1)
		p.quarantineChanged = p.quarantineChanged || stored[0].Quarantined
	}
	p.c.tally(&f, 1)
	p.quarantineChanged = p.quarantineChanged || f.Quarantined
	next := storedFinding{Finding: f, run: seq}
	if f.Started.Before(claimed) {
		next.startedBy = f.Started
	}
	p.findings = append(p.findings, next)
	p.bytes += len(f.Used) + len(f.Field)
	for _, step := range f.Path {
		p.bytes += len(step)
	}
}

func (p *pass) unannounced() bool { return p.c.Quarantined > 0 && !p.c.Announced }

// commit stores the campaign with its new findings, their receipt and the jobs
// that they cause.
func (p *pass) commit(ctx context.Context, last bool) error {
	keys, err := p.Keyring.Keys()
	if err != nil {
		return err
	}
	c, step := p.c, new(campaignStep)
	enqueue := func(kind string) {
		step.Work.Pending = append(step.Work.Pending, jobs.Job{Kind: kind, Name: jobName(c.seq, c.Parts-1), Due: time.Now()})
	}
	if last {
		step.Work = p.work
	}
	if p.restate {
		c.Unfinished = !last
	}
	if p.findings != nil || p.restate && last {
		if err := p.seal(ctx, keys, step, last); err != nil {
			return fmt.Errorf("cannot seal %s: %w", c.ID, err)
		}
	}
	if p.quarantineChanged && p.Marker != nil {
		enqueue(jobIncident)
		enqueue(jobQuarantine)
	}
	if last && p.unannounced() {
		c.Announced = true
		if p.Notifier != nil {
			enqueue(jobNotification)
		}
	}
	if err := c.advance(ctx, p.Ledger, keys, step); err != nil {
		return err
	}
	c.revision++
	if step.Part != nil {
		p.sealed(c)
	}
	p.findings, p.bytes, p.quarantineChanged, p.counted = nil, 0, false, false
	return nil
}

func (p *pass) seal(ctx context.Context, keys *keyring.Keys, step *campaignStep, last bool) error {
	c := p.c
	doc := c.document(p.findings, p.restate)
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
