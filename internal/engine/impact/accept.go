package impact

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Accepted is the status of an outcome that lets a run stand despite its findings.
const Accepted = "accepted"

// settleAccepted releases from quarantine the findings that outcomes accept. Their
// state stays, since the evidence does.
func (e *Engine) settleAccepted(ctx context.Context, from, size int64) error {
	// By campaign, and then by the id of the run.
	outcomes := map[string]map[string]string{}
	for record, err := range e.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome, FromSeq: from, BeforeSeq: &size}) {
		if err != nil {
			return err
		}
		outcome, err := record.Parse()
		if err != nil {
			return err
		}
		stated := statement.ReadOutcome(outcome.Header())
		for _, id := range stated.Campaigns {
			if stated.Status == Accepted {
				if outcomes[id] == nil {
					outcomes[id] = map[string]string{}
				}
				outcomes[id][stated.Accepts] = record.ID
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(outcomes)) {
		c, err := find(ctx, e.Ledger, id)
		if errors.Is(err, ErrNotFound) {
			continue // The outcome was imported from another ledger.
		}
		if err != nil {
			return err
		}
		if err := (&pass{Engine: e, c: c}).accept(ctx, outcomes[id]); err != nil {
			return err
		}
	}
	return nil
}

// accept seals the findings about some runs again, with their outcomes.
func (p *pass) accept(ctx context.Context, outcomes map[string]string) error {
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
			if found := stored[seq]; len(found) > 0 && found[0].Quarantined {
				f := found[0]
				p.c.tally(&f.Finding, -1)
				f.Quarantined, f.AcceptedIn = false, outcomes[f.Receipt]
				p.c.tally(&f.Finding, 1)
				p.findings = append(p.findings, f)
				p.quarantineChanged = true
			}
		}
		if p.findings != nil {
			if err := p.commit(ctx, true); err != nil {
				return err
			}
		}
	}
	return nil
}
