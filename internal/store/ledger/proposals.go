package ledger

import (
	"context"
	"encoding/hex"
)

// A ProposalPlan ties a plan to a proposed schema change. Both are digests in hex.
type ProposalPlan struct {
	Proposal, Plan string
	// Verdict is the id of the receipt that first named the plan.
	Verdict string
}

// AddProposalPlans stores those ties that are new, with the work that follows.
func (l *Ledger) AddProposalPlans(ctx context.Context, ties []ProposalPlan, work Work) error {
	var rows []any
	for _, tie := range ties {
		rows = append(rows, unhex(tie.Proposal), unhex(tie.Plan), tie.Verdict)
	}
	return l.write(ctx, func(tx session) error {
		if err := tx.insert(`INSERT INTO proposal_plans (proposal, plan, verdict) VALUES (*) ON CONFLICT DO NOTHING`, rows); err != nil {
			return err
		}
		return recordWork(tx, work)
	})
}

// ProposalPlans returns the plans of a proposal, the oldest first.
func (l *Ledger) ProposalPlans(ctx context.Context, proposal string) (ties []ProposalPlan, err error) {
	var plan []byte
	var verdict string
	err = l.read(ctx).each(`SELECT t.plan, t.verdict FROM proposal_plans t JOIN plans p ON p.id = t.plan WHERE t.proposal = ? ORDER BY p.created, p.id`,
		[]any{unhex(proposal)}, func() error {
			ties = append(ties, ProposalPlan{proposal, hex.EncodeToString(plan), verdict})
			return nil
		}, &plan, &verdict)
	return ties, err
}

// A HeldTag is one that a proposal's review keeps on an asset.
type HeldTag struct {
	Asset, Tag string
	// Shared is set if another review keeps it there too.
	Shared bool
}

// HeldTags returns those of a proposal.
func (l *Ledger) HeldTags(ctx context.Context, proposal string) (tags []HeldTag, err error) {
	var held HeldTag
	var holders int64
	err = l.read(ctx).each(`SELECT asset, tag, (SELECT count(*) FROM proposal_tags o WHERE o.asset = t.asset AND o.tag = t.tag)
		FROM proposal_tags t WHERE proposal = ?`, []any{unhex(proposal)}, func() error {
		held.Shared = holders > 1
		tags = append(tags, held)
		return nil
	}, &held.Asset, &held.Tag, &holders)
	return tags, err
}

// HoldTag records whether a proposal's review keeps a tag on an asset.
func (l *Ledger) HoldTag(ctx context.Context, proposal, asset, tag string, held bool) error {
	change := `DELETE FROM proposal_tags WHERE asset = ? AND tag = ? AND proposal = ?`
	if held {
		change = `INSERT INTO proposal_tags (asset, tag, proposal) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`
	}
	return l.write(ctx, func(tx session) error { return tx.exec(change, asset, tag, unhex(proposal)) })
}
