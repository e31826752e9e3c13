package schemagate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

// Kind is that of the plans made here. Each has one step, with one of the actions.
const Kind = gate.KindChange

const (
	actionOverride = "override"
	actionExpand   = "expand"
	actionContract = "contract"
)

// The states of a review.
const (
	Pending    = "pending"
	Upheld     = "upheld"
	Overridden = "overridden"
	Expanded   = "expanded"
	Migrated   = "migrated"
)

const subjectPrefix = "proposal:sha256:"

// An option is a plan that can end a review.
type option struct {
	*plan.Record
	params
	// verdict is the receipt that first named the plan, or empty if it is new.
	verdict   string
	succeeded bool
}

// spent reports whether nothing more can come of the plan.
func (o *option) spent() bool {
	return o == nil || o.State == plan.Superseded || o.State == plan.Finished
}

// approved reports whether enough approvals hold now. An override that has been applied
// still lets the SQL pass, until the first of its approvals expires.
func (o *option) approved() bool {
	if o == nil || !o.succeeded {
		return o != nil && o.State == plan.Approved
	}
	return o.InForce(time.Now())
}

// A review is the latest plan of each action for one proposal.
type review struct {
	override, expand, contract *option
	// tied has the ids of all its plans, the earlier ones too.
	tied []string
}

func (r *review) slot(action string) **option {
	return map[string]**option{actionOverride: &r.override, actionExpand: &r.expand, actionContract: &r.contract}[action]
}

func (r *review) options() []*option {
	return slices.DeleteFunc([]*option{r.override, r.expand, r.contract}, func(o *option) bool { return o == nil })
}

// settled returns the review's state, and the plan that it owes that to.
func (r *review) settled() (string, *option) {
	switch {
	case r.contract != nil && r.contract.succeeded:
		return Migrated, r.contract
	case r.expand != nil && r.expand.succeeded:
		return Expanded, r.expand
	case r.override == nil || r.override.State == plan.Superseded:
		return "", r.override
	case r.override.State == plan.Rejected:
		return Upheld, r.override
	case r.override.approved():
		return Overridden, r.override
	}
	return Pending, r.override
}

func (g *Gate) review(ctx context.Context, proposal string) (*review, error) {
	ties, err := proposalPlans(ctx, g.Ledger, proposal)
	if err != nil {
		return nil, err
	}
	r := new(review)
	for _, tie := range ties {
		o := &option{verdict: tie.Verdict}
		if o.Record, err = g.Plans.Find(ctx, tie.Plan); err != nil {
			return nil, err
		}
		// The table is not signed, so a plan counts only for the proposal that it names itself.
		step := o.Plan.Steps[0]
		if o.params, err = readParams(step); err != nil || o.Plan.Kind != Kind || o.proposal() != proposal || r.slot(step.Action) == nil {
			return nil, fmt.Errorf("the ledger ties %s to a proposal that it is not for; run counterfoil doctor", o.ID)
		}
		if err := g.readProgress(ctx, o); err != nil {
			return nil, err
		}
		*r.slot(step.Action) = o
		r.tied = append(r.tied, o.ID)
	}
	return r, nil
}

func (g *Gate) readProgress(ctx context.Context, o *option) error {
	progress, err := g.Plans.Progress(ctx, o.Record)
	if err != nil {
		return err
	}
	o.succeeded = progress[0].Outcome != nil && !progress[0].Unsuccessful()
	return nil
}

// open brings the review of a proposal into line with an assessment.
func (g *Gate) open(ctx context.Context, a *assessment, p Proposal, shared params, report *Report) (*review, error) {
	r, err := g.review(ctx, shared.proposal())
	if err != nil {
		return nil, err
	}
	for _, o := range r.options() {
		if o.Assessment == shared.Assessment || o.succeeded && o != r.override || o.State == plan.Running {
			continue
		}
		if err := g.Plans.Supersede(ctx, o.ID, errChanged); err != nil {
			return nil, err
		}
		o.State, o.succeeded = plan.Superseded, false
	}
	if a.decision.Verdict == gate.Review {
		if err := g.recall(ctx, r, actionOverride, shared, p, a.decision.Effects); err != nil {
			return nil, err
		}
	}
	offer := func(action string, params params) error {
		slot := r.slot(action)
		if action != actionOverride {
			if err := g.recall(ctx, r, action, params, p, a.decision.Effects); err != nil {
				return err
			}
		}
		if !(*slot).spent() {
			return nil
		}
		f, params, err := g.file(action, params, p, a.decision.Effects)
		if err != nil {
			return err
		}
		record, err := g.Plans.Propose(ctx, f, false)
		*slot = &option{Record: record, params: params}
		return err
	}
	switch state, _ := r.settled(); {
	case state == Expanded:
		shared.Migration, shared.Datasets = r.expand.Migration, r.expand.Datasets
		err = offer(actionContract, shared)
	case state == Migrated, state == Overridden, a.decision.Verdict != gate.Review:
	default:
		if err := offer(actionOverride, shared); err != nil {
			return nil, err
		}
		var none error
		if shared.Migration, shared.Datasets, none = a.migration(); none != nil {
			report.NoMigration = none.Error()
		} else {
			err = offer(actionExpand, shared)
		}
	}
	if err != nil {
		return nil, err
	}
	report.Standing, err = r.standing()
	return r, err
}

// recall takes into a review a plan for the same change on which the log has a decision,
// whoever asked for it. So a block stays upheld in a ledger that has only imported it.
func (g *Gate) recall(ctx context.Context, r *review, action string, params params, p Proposal, asked gate.Effects) error {
	f, params, err := g.file(action, params, p, asked)
	if err != nil {
		return err
	}
	decided, err := g.Plans.Decided(ctx, f.Plan)
	if err != nil || len(decided) == 0 || slices.Contains(r.tied, decided[0].ID()) {
		return err
	}
	f.Plan = decided[0]
	restore, err := g.Plans.Restore(ctx, f)
	if err != nil {
		return err
	}
	if err := g.Ledger.Write(ctx, restore); err != nil {
		return err
	}
	o, slot := &option{params: params}, r.slot(action)
	if o.Record, err = g.Plans.Find(ctx, f.Plan.ID()); err != nil {
		return err
	}
	if *slot != nil {
		if err := g.Plans.Supersede(ctx, (*slot).ID, plan.Refusef("plan-changed", "the log has a decision on the same change, in %s", o.ID)); err != nil {
			return err
		}
	}
	*slot = o
	return g.readProgress(ctx, o)
}

// file returns the plan for an action, and the parameters of its step.
func (g *Gate) file(action string, params params, p Proposal, asked gate.Effects) (*plan.File, params, error) {
	keys, err := g.Keyring.Keys()
	if err != nil {
		return nil, params, err
	}
	f := &plan.File{Plan: plan.Plan{
		Kind: Kind, Requester: p.Requester, Authenticated: p.Authenticated,
		Approvers: max(asked.Approvers, g.Plans.Approvers, 1), Justify: action == actionOverride,
	}}
	f.Hold(keys.Commitment, p.SQL)
	step := plan.Step{Action: action, Subject: subjectPrefix + params.proposal()}
	if action != actionOverride {
		phase, err := params.phase(action)
		if err != nil {
			return nil, params, err
		}
		params.Script = f.Hold(keys.Commitment, migrate.Script(phase.Statements))
		if phase.Rollback == nil {
			step.Hazards = []string{"irreversible"}
		}
	}
	step.Params = plan.Canonical(params)
	f.Plan.Steps = []plan.Step{step}
	return f, params, nil
}

func (r *review) ties(proposal, verdict string) (ties []proposalPlan) {
	for _, o := range r.options() {
		if o.verdict == "" {
			ties = append(ties, proposalPlan{Proposal: proposal, Plan: hashid.Digits(o.ID), Verdict: verdict})
		}
	}
	return ties
}
