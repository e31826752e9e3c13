package schemagate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/gate"
	"github.com/counterfoil-dev/counterfoil/internal/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/migrate"
	"github.com/counterfoil-dev/counterfoil/internal/plan"
	"github.com/counterfoil-dev/counterfoil/internal/sorted"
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

// params are those of a step. They reach its outcome, so they hold only names,
// numbers and commitments.
type params struct {
	SQL        string `json:"sql"`
	Platform   string `json:"platform,omitempty"`
	Assessment string `json:"assessment"`
	// Changes leaves out the harmless ones that no rule objects to.
	Changes []planned      `json:"changes"`
	Rules   []string       `json:"rules"`
	Score   *int           `json:"score,omitzero"`
	Factors map[string]int `json:"factors,omitempty"`
	// Tags are by asset, and stay while the review is open. So does an incident on Contained.
	Tags      map[string][]string `json:"tags,omitempty"`
	Contained []string            `json:"contained,omitempty"`

	Migration []migrate.Change `json:"migration,omitempty"`
	// Datasets are those that the migration changes, and Script commits to its SQL.
	Datasets []string `json:"datasets,omitempty"`
	Script   string   `json:"script,omitempty"`
}

type planned struct {
	Line    int    `json:"line"`
	Does    string `json:"does"`
	Dataset string `json:"dataset,omitempty"`
}

func (p *params) proposal() string { return proposalDigest(p.Platform, p.SQL) }

func (a *assessment) params(platform, sql string) params {
	p := params{SQL: sql, Platform: platform, Assessment: a.digest(), Rules: a.decision.Rules, Tags: map[string][]string{}, Factors: map[string]int{}}
	if factors := a.riskiest().factors; factors != nil {
		p.Score = new(total(factors))
		for _, factor := range factors {
			p.Factors[factor.Factor] = factor.Points
		}
	}
	held := map[int]bool{}
	for _, hit := range a.decision.Hits {
		if held[hit.Index] = held[hit.Index] || hit.Verdict.Blocks(); hit.Verdict != gate.Review || hit.Target == "" {
			continue
		}
		if len(hit.Tags) > 0 {
			p.Tags[hit.Target] = sorted.With(p.Tags[hit.Target], hit.Tags...)
		}
		if hit.Incident {
			p.Contained = sorted.With(p.Contained, hit.Target)
		}
	}
	for i, f := range a.findings {
		if held[i] || a.breaking(i) {
			p.Changes = append(p.Changes, planned{f.Line, f.summary(), f.dataset})
		}
	}
	return p
}

func readParams(step plan.Step) (p params, err error) {
	if json.Unmarshal(step.Params, &p, json.RejectUnknownMembers(true)) != nil || step.Subject != subjectPrefix+p.proposal() {
		return p, errors.New("the step is not one that this Counterfoil makes for a schema change; upgrade it")
	}
	return p, nil
}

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

// approved reports whether enough approvals hold now. Applying an override uses
// them up, but it is they that CI passes on, for as long as they last.
func (o *option) approved() bool {
	if o == nil || !o.succeeded {
		return o != nil && o.State == plan.Approved
	}
	return !slices.ContainsFunc(o.Run.Approvals, func(id string) bool {
		return !slices.ContainsFunc(o.Decisions, func(d plan.Decided) bool { return d.ID == id && time.Now().Before(d.Expires) })
	})
}

// A review is the latest plan of each action for one proposal.
type review struct{ override, expand, contract *option }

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
	ties, err := g.Ledger.ProposalPlans(ctx, proposal)
	if err != nil {
		return nil, err
	}
	r := new(review)
	for _, tie := range ties {
		o := &option{verdict: tie.Verdict}
		if o.Record, err = g.Desk.Find(ctx, tie.Plan); err != nil {
			return nil, err
		}
		// The table is not signed, so a plan counts only for the proposal that it names itself.
		step := o.Plan.Steps[0]
		if o.params, err = readParams(step); err != nil || o.Plan.Kind != Kind || o.proposal() != proposal || r.slot(step.Action) == nil {
			return nil, fmt.Errorf("the ledger ties %s to a proposal that it is not for; run counterfoil doctor", o.ID)
		}
		progress, err := g.Desk.Progress(ctx, o.Record)
		if err != nil {
			return nil, err
		}
		o.succeeded = progress[0].Outcome != nil && progress[0].Status != plan.Failed && progress[0].Status != plan.Skipped
		*r.slot(step.Action) = o
	}
	return r, nil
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
		if err := g.Desk.Supersede(ctx, o.ID, errChanged); err != nil {
			return nil, err
		}
		o.State, o.succeeded = plan.Superseded, false
	}
	offer := func(action string, params params) error {
		slot := r.slot(action)
		if !(*slot).spent() {
			return nil
		}
		*slot, err = g.propose(ctx, action, params, p, a.decision.Effects)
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

func (g *Gate) propose(ctx context.Context, action string, params params, p Proposal, asked gate.Effects) (*option, error) {
	keys, err := g.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	f := &plan.File{Plan: plan.Plan{Kind: Kind, Requester: p.Requester, Approvers: asked.Approvers, Justify: action == actionOverride}}
	f.Hold(keys.Commitment, p.SQL)
	step := plan.Step{Action: action, Subject: subjectPrefix + params.proposal()}
	if action != actionOverride {
		phase, err := params.phase(action)
		if err != nil {
			return nil, err
		}
		params.Script = f.Hold(keys.Commitment, migrate.Script(phase.Statements))
		if phase.Rollback == nil {
			step.Hazards = []string{"irreversible"}
		}
	}
	step.Params = plan.Canonical(params)
	f.Plan.Steps = []plan.Step{step}
	record, err := g.Desk.Propose(ctx, f, false)
	return &option{Record: record, params: params}, err
}

func (p *params) phase(action string) (migrate.Phase, error) {
	m, err := migrate.Generate(p.Migration)
	if err != nil {
		return migrate.Phase{}, err
	}
	if action == actionExpand {
		return m.Expand, nil
	}
	return m.Contract, nil
}

func (r *review) ties(proposal, verdict string) (ties []ledger.ProposalPlan) {
	for _, o := range r.options() {
		if o.verdict == "" {
			ties = append(ties, ledger.ProposalPlan{Proposal: proposal, Plan: hashid.Digits(o.ID), Verdict: verdict})
		}
	}
	return ties
}

func isDigest(text string) bool {
	return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == ""
}

// A Standing says where a proposal's review is.
type Standing struct {
	// State is empty if no review is needed or possible.
	State string `json:"state,omitempty"`
	// Plan is the override, or the migration that has taken its place.
	Plan string `json:"plan,omitempty"`
	// Reviewers are those who settled it.
	Reviewers []string   `json:"reviewers,omitempty"`
	Migration *Migration `json:"migration,omitempty"`
}

// A Migration is the generated way to make a change.
type Migration struct {
	// Phase is the next to run, and Plan the plan that runs it.
	Phase string `json:"phase"`
	Plan  string `json:"plan"`
	// State is that plan's.
	State            string `json:"state"`
	Expand           string `json:"expand"`
	ExpandRollback   string `json:"expand_rollback"`
	Contract         string `json:"contract"`
	ContractRollback string `json:"contract_rollback,omitempty"`
}

func (r *review) standing() (s Standing, err error) {
	var by *option
	if s.State, by = r.settled(); s.State == "" {
		return s, nil
	}
	s.Plan = by.ID
	if s.State != Pending {
		s.Reviewers = slices.Sorted(maps.Keys(by.reviewers()))
	}
	next := r.expand
	if s.State == Expanded {
		next = r.contract
	}
	if next.spent() || s.State == Overridden || s.State == Migrated {
		return s, nil
	}
	m, err := migrate.Generate(next.Migration)
	if err != nil {
		return s, err
	}
	s.Migration = &Migration{
		Phase: next.Plan.Steps[0].Action, Plan: next.ID, State: next.State,
		Expand: migrate.Script(m.Expand.Statements), ExpandRollback: migrate.Script(m.Expand.Rollback),
		Contract: migrate.Script(m.Contract.Statements), ContractRollback: migrate.Script(m.Contract.Rollback),
	}
	return s, nil
}

// reviewers returns the ids of the decisions that count, by who made them.
func (o *option) reviewers() map[string]string {
	found := map[string]string{}
	for _, d := range o.Decisions {
		if (d.Decision.Decision == plan.Reject) == (o.State == plan.Rejected) {
			found[d.By] = d.ID
		}
	}
	return found
}

// Standing returns where the review of a proposal is, as of its last verdict.
func (g *Gate) Standing(ctx context.Context, proposal string) (Standing, error) {
	digest := strings.TrimPrefix(proposal, subjectPrefix)
	if !isDigest(digest) {
		return Standing{}, fmt.Errorf("that is not a proposal's id, which is %s and 64 hex digits", subjectPrefix)
	}
	r, err := g.review(ctx, digest)
	if err != nil {
		return Standing{}, err
	}
	return r.standing()
}
