package schemagate

import (
	"context"
	"encoding/hex"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A proposalPlan ties a plan to a proposed schema change. Both are digests in hex.
type proposalPlan struct {
	Proposal, Plan string
	// Verdict is the id of the receipt that first named the plan.
	Verdict string
}

// addProposalPlans stores those ties that are new, with the work that follows.
func addProposalPlans(ctx context.Context, l *ledger.Ledger, ties []proposalPlan, work jobs.Work) error {
	return l.Write(ctx, func(tx db.Session) error {
		if err := insertTies(tx, ties); err != nil {
			return err
		}
		return jobs.Commit(tx, work)
	})
}

func insertTies(tx db.Session, ties []proposalPlan) error {
	var rows []any
	for _, tie := range ties {
		rows = append(rows, db.Unhex(tie.Proposal), db.Unhex(tie.Plan), tie.Verdict)
	}
	return tx.Insert(`INSERT INTO proposal_plans (proposal, plan, verdict) VALUES (*) ON CONFLICT DO NOTHING`, rows)
}

// proposalPlans returns the plans of a proposal, the oldest first.
func proposalPlans(ctx context.Context, l *ledger.Ledger, proposal string) (ties []proposalPlan, err error) {
	var plan []byte
	var verdict string
	err = l.Read(ctx).Each(`SELECT t.plan, t.verdict FROM proposal_plans t JOIN plans p ON p.id = t.plan WHERE t.proposal = ? ORDER BY p.created, p.id`,
		[]any{db.Unhex(proposal)}, func() error {
			ties = append(ties, proposalPlan{proposal, hex.EncodeToString(plan), verdict})
			return nil
		}, &plan, &verdict)
	return ties, err
}

// A reviewTag is one that a proposal's review keeps on an asset.
type reviewTag struct {
	Asset, Tag string
	// Shared is set if another review keeps it there too.
	Shared bool
}

// reviewTags returns those of a proposal.
func reviewTags(ctx context.Context, l *ledger.Ledger, proposal string) (tags []reviewTag, err error) {
	var held reviewTag
	var holders int64
	err = l.Read(ctx).Each(`SELECT asset, tag, (SELECT count(*) FROM proposal_tags o WHERE o.asset = t.asset AND o.tag = t.tag)
		FROM proposal_tags t WHERE proposal = ?`, []any{db.Unhex(proposal)}, func() error {
		held.Shared = holders > 1
		tags = append(tags, held)
		return nil
	}, &held.Asset, &held.Tag, &holders)
	return tags, err
}

// setReviewTag records whether a proposal's review keeps a tag on an asset.
func setReviewTag(ctx context.Context, l *ledger.Ledger, proposal, asset, tag string, held bool) error {
	change := `DELETE FROM proposal_tags WHERE asset = ? AND tag = ? AND proposal = ?`
	if held {
		change = `INSERT INTO proposal_tags (asset, tag, proposal) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`
	}
	return l.Write(ctx, func(tx db.Session) error { return tx.Exec(change, asset, tag, db.Unhex(proposal)) })
}
