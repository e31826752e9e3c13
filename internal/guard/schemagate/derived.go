package schemagate

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Derived offers the table that ties reviews to their plans. A decided plan whose body is
// missing is tied when its SQL is next judged, unless it ran and so is whole in the log.
func Derived(plans *plan.Service) audit.Derived {
	return plans.Derive("schema reviews", []string{"proposal_plans"}, func(ctx context.Context) ([]plan.Difference, error) {
		c := &comparison{plans: plans, tied: map[string]bool{}}
		c.verdicts = sync.OnceValues(func() (map[string]string, error) { return firstVerdicts(ctx, plans.Ledger) })
		for _, compare := range []func(context.Context) error{c.storedTies, c.decidedPlans, c.migrations} {
			if err := compare(ctx); err != nil {
				return nil, err
			}
		}
		return c.found, nil
	})
}

type comparison struct {
	plans *plan.Service
	// tied has the digests of the plans whose ties are right, or will be once mended.
	tied     map[string]bool
	verdicts func() (map[string]string, error)
	found    []plan.Difference
}

// firstVerdicts returns, by plan, the first verdict on a change that names it.
func firstVerdicts(ctx context.Context, l *ledger.Ledger) (map[string]string, error) {
	first := map[string]string{}
	err := ledger.EachParsed(l.Records(ctx, ledger.Filter{Kind: dbom.KindVerdict}), func(_ int64, r *receipt.Receipt) error {
		if v := statement.ReadVerdict(r.Header()); v.Request == Kind {
			first[v.Plan] = cmp.Or(first[v.Plan], r.ID())
		}
		return nil
	})
	return first, err
}

func proposalOfPlan(p *plan.Plan) string {
	if _, err := readParams(p.Steps[0]); err != nil || p.Kind != Kind {
		return ""
	}
	return hashid.Digits(p.Steps[0].Subject)
}

func (c *comparison) storedTies(ctx context.Context) error {
	ties := map[[2]string]bool{}
	var proposal, id []byte
	err := c.plans.Ledger.Read(ctx).Each(`SELECT proposal, plan FROM proposal_plans`, nil,
		func() error { ties[[2]string{hex.EncodeToString(proposal), hex.EncodeToString(id)}] = true; return nil }, &proposal, &id)
	if err != nil {
		return err
	}
	for tie := range ties {
		proposal, digest := tie[0], tie[1]
		r, err := c.plans.Intact(ctx, digest)
		if err != nil {
			return err
		}
		if r != nil && proposalOfPlan(&r.Plan) == proposal {
			c.tied[digest] = true
			continue
		}
		c.found = append(c.found, plan.Difference{
			Detail: fmt.Sprintf("the review of %s%s has the plan %s, which is missing or is for something else", subjectPrefix, proposal, digest),
			Mend: func(tx db.Session) error {
				return tx.Exec(`DELETE FROM proposal_plans WHERE proposal = ? AND plan = ?`, db.Unhex(proposal), db.Unhex(digest))
			},
		})
	}
	return nil
}

func (c *comparison) decidedPlans(ctx context.Context) error {
	ids, err := c.plans.DecidedIDs(ctx)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if c.tied[hashid.Digits(id)] {
			continue
		}
		r, err := c.plans.Intact(ctx, id)
		if err != nil {
			return err
		}
		if r == nil || proposalOfPlan(&r.Plan) == "" {
			continue
		}
		if err := c.tie(&r.Plan, func(db.Session) error { return nil }); err != nil {
			return err
		}
	}
	return nil
}

// migrations finds the phases that have run and whose plans are missing. The catalog has
// changed since, so no later request would make the same plan.
func (c *comparison) migrations(ctx context.Context) error {
	return c.plans.EachOutcome(ctx, []string{actionExpand, actionContract}, func(o *plan.LoggedOutcome) error {
		if !o.Holds || o.Cause != "" || c.tied[hashid.Digits(o.Plan)] {
			return nil
		}
		p := plan.Plan{Kind: Kind, Steps: []plan.Step{{Action: o.Done.Action, Subject: o.Done.Subject, Hazards: o.Hazards, Params: o.Done.Params}}}
		if proposalOfPlan(&p) == "" {
			return nil
		}
		for p.Approvers = 1; p.Approvers <= min(len(o.Approvals), plan.MaxApprovers); p.Approvers++ {
			decided, err := c.plans.Decided(ctx, p)
			if err != nil {
				return err
			}
			i := slices.IndexFunc(decided, func(p plan.Plan) bool { return p.ID() == o.Plan })
			if i < 0 {
				continue
			}
			restore, err := c.plans.Restore(ctx, &plan.File{Plan: decided[i]})
			if err != nil {
				return err
			}
			return c.tie(&decided[i], restore)
		}
		return nil
	})
}

func (c *comparison) tie(p *plan.Plan, first func(db.Session) error) error {
	verdicts, err := c.verdicts()
	if err != nil {
		return err
	}
	id, proposal := p.ID(), proposalOfPlan(p)
	c.tied[hashid.Digits(id)] = true
	c.found = append(c.found, plan.Difference{
		Detail: fmt.Sprintf("the review of %s%s lacks %s, on which the log has a decision", subjectPrefix, proposal, id),
		Mend: func(tx db.Session) error {
			if err := first(tx); err != nil {
				return err
			}
			return insertTies(tx, []proposalPlan{{proposal, hashid.Digits(id), cmp.Or(verdicts[id], "not known")}})
		},
	})
	return nil
}
