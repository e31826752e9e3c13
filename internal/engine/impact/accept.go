package impact

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Accepted is the status of an outcome that lets a run stand despite its findings.
const Accepted = "accepted"

// settleAccepted releases from quarantine the findings that approved outcomes accept. Their
// state stays, since the evidence does.
func (e *Engine) settleAccepted(ctx context.Context, from, size int64) error {
	authority, err := e.authority()
	if err != nil {
		return err
	}
	// By campaign, and then by the id of the run.
	outcomes := map[string]map[string]*ledger.Record{}
	for record, err := range e.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome, FromSeq: from, BeforeSeq: &size}) {
		if err != nil {
			return err
		}
		outcome, err := record.Parse()
		if err != nil {
			return err
		}
		run, campaigns, err := authority.accepts(ctx, e.Ledger, outcome)
		if err != nil {
			return err
		}
		for _, id := range campaigns {
			if outcomes[id] == nil {
				outcomes[id] = map[string]*ledger.Record{}
			}
			outcomes[id][run] = record
		}
	}
	for _, id := range slices.Sorted(maps.Keys(outcomes)) {
		c, err := loadOne(ctx, e.Ledger, campaignFilter{Digest: hashid.Digits(storedID(id))})
		if err != nil {
			return err
		}
		if c == nil {
			continue // The outcome was imported without its campaign.
		}
		if err := (&pass{Engine: e, c: c}).accept(ctx, outcomes[id]); err != nil {
			return err
		}
	}
	return nil
}

// accept seals the findings about some runs again, with their outcomes.
func (p *pass) accept(ctx context.Context, outcomes map[string]*ledger.Record) error {
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(outcomes)), pageSize) {
		records, err := p.Ledger.Get(ctx, ids...)
		if err != nil {
			return err
		}
		seqs := slices.Sorted(slices.Values(positions(slices.Collect(maps.Values(records)))))
		stored, err := findingsAbout(ctx, p.Ledger, &p.c.seq, seqs)
		if err != nil {
			return err
		}
		for _, seq := range seqs {
			if len(stored[seq]) == 0 || !stored[seq][0].Quarantined {
				continue
			}
			f := stored[seq][0]
			outcome := outcomes[f.Receipt]
			if outcome == nil {
				return fmt.Errorf("a finding of %s is damaged; run counterfoil doctor --repair", p.c.ID)
			}
			// No one can have accepted a finding that was sealed after their outcome.
			earlier, err := p.Ledger.PositionsOf(ctx, outcome.Seq, f.SealedIn)
			if err != nil {
				return err
			}
			if len(earlier) == 0 {
				continue
			}
			p.c.tally(&f.Finding, -1)
			f.Quarantined, f.AcceptedIn = false, outcome.ID
			p.c.tally(&f.Finding, 1)
			p.findings = append(p.findings, f)
			p.quarantineChanged = true
		}
		if p.findings != nil {
			if err := p.commit(ctx, true); err != nil {
				return err
			}
		}
	}
	return nil
}
