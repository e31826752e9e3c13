package action

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
)

// repeatWindow is how long after a release a retry of its request gets the same answer, and
// the same call is taken to rest on what the released one did.
const repeatWindow = 10 * time.Minute

// ErrNoPlan is a [gate.InputError] that does not tell whether another caller has the plan.
var ErrNoPlan = gate.BadInput("no call of yours was held as that plan; give its whole id, with the token that asked")

// A heldCall is a plan with what is stored of its call.
type heldCall struct {
	*plan.Record
	params
	state   string
	expires time.Time
	bases   []gate.Basis
}

// load returns the call of one of a caller's plans. The log says how it stands, so no
// change to the table of held calls can let it through twice.
func (s *Service) load(ctx context.Context, caller Caller, id string) (*heldCall, error) {
	digits := hashid.Digits(strings.ToLower(id))
	if !hashid.Whole(digits) {
		return nil, ErrNoPlan
	}
	found, err := s.plans.List(ctx, digits, 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].Plan.Kind != Kind || found[0].Plan.Requester != caller.Name || found[0].Plan.Authenticated != caller.Authenticated {
		return nil, ErrNoPlan
	}
	h := &heldCall{Record: found[0]}
	if h.params, err = paramsOf(h.Plan.Steps[0]); err != nil {
		return nil, err
	}
	row, secrets, err := s.store.Load(ctx, h.ID)
	if err != nil {
		return nil, err
	}
	h.bases = []gate.Basis{{At: h.Created, Trace: h.TraceID, Span: h.SpanID}}
	if row != nil {
		h.expires, h.bases = row.Expires, secrets.Bases
	}
	h.state = stateOf(h.Record, row != nil)
	return h, nil
}

func stateOf(r *plan.Record, kept bool) string {
	switch {
	case r.State == plan.Rejected:
		return Rejected
	case r.State == plan.Finished:
		return Used
	case !kept, r.State == plan.Superseded, r.State == plan.Running && r.Obstacle != nil:
		return Void
	// A release that was cut short told no agent to go ahead, and the next request ends it.
	case r.State == plan.Approved, r.State == plan.Running:
		return Approved
	}
	return Held
}

// Poll says how a caller's held call stands, and changes nothing.
func (s *Service) Poll(ctx context.Context, caller Caller, id string) (*Standing, error) {
	h, err := s.load(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	people := map[string]bool{}
	for _, d := range h.Decisions {
		if d.Decision == statement.Approve && (h.Run != nil || time.Now().Before(d.Expires)) {
			people[d.By] = true
		}
	}
	return &Standing{Plan: h.ID, State: h.state, Approvals: len(people), Approvers: max(h.Plan.Approvers, s.plans.Approvers)}, nil
}

// findHeld finds the plan that answers for the call, if one does. It returns what the call
// rested on before: an agent that resumes in a new trace may no longer show that.
func (a *attempt) findHeld(ctx context.Context) (bases []gate.Basis, err error) {
	row, err := a.store.Find(ctx, a.id)
	if err != nil {
		return nil, err
	}
	if row != nil {
		a.stored = row.Plan
	}
	if a.Plan != "" {
		named, err := a.load(ctx, a.caller, a.Plan)
		if err != nil {
			return nil, err
		}
		if named.Tool != a.Tool || named.Agent != a.Agent || named.Arguments != new(plan.File).Hold(a.store.Key, a.arguments) {
			return nil, gate.BadInput("that plan is for another tool, agent or arguments; leave it out to ask about this call")
		}
		if named.state != Void || row == nil {
			a.held = named
			return named.bases, nil
		}
		bases = named.bases
	}
	if row == nil {
		return nil, nil
	}
	return a.findStored(ctx, bases)
}

func (a *attempt) findStored(ctx context.Context, bases []gate.Basis) ([]gate.Basis, error) {
	h, err := a.load(ctx, a.caller, a.stored)
	if errors.Is(err, ErrNoPlan) {
		return bases, nil // A repair has removed a damaged plan.
	}
	if err != nil {
		return nil, err
	}
	if h.state != Used || a.Plan != "" {
		a.held = h
		return append(bases, h.bases...), nil
	}
	released, err := a.releaseOf(ctx, h.Record)
	if err != nil {
		return nil, err
	}
	if a.isRetry(released) || a.CallID != "" && slices.Contains([]string{h.CallID, released.CallID}, a.callDigest()) {
		a.held = h
	} else if time.Since(released.at) > repeatWindow {
		return bases, nil
	}
	return append(bases, h.bases...), nil
}

// covers reports whether whoever approves the plan has seen all that now holds the call.
func (h *heldCall) covers(j *gate.Judgement) bool {
	d := j.Decision
	unseen := slices.ContainsFunc(holdingRules(d), func(rule string) bool { return !slices.Contains(h.Rules, rule) })
	if h.state == Void || unseen || d.Approvers > h.Plan.Approvers || d.Justify && !h.Plan.Justify {
		return false
	}
	return d.Verdict != gate.Review || gate.AmongCampaigns(j.Request.Quarantining(), h.Recalls)
}

func holdingRules(d *gate.Decision) (rules []string) {
	for _, hit := range d.Hits {
		if hit.Verdict.Blocks() && !slices.Contains(rules, hit.Rule) {
			rules = append(rules, hit.Rule)
		}
	}
	return rules
}

// supersede ends the call's plan, which must never be used beside what takes its place.
func (a *attempt) supersede(ctx context.Context) error {
	before := a.held
	a.held = nil
	if err := a.plans.Supersede(ctx, before.ID, plan.Refusef("plan-changed", "the agent repeated the call, and it had expired or was judged differently")); err != nil {
		return err
	}
	after, err := a.load(ctx, a.caller, before.ID)
	if err != nil {
		return err
	}
	if after.state != Void && (after.State != plan.Running || before.State != plan.Running) {
		return errOvertaken
	}
	return nil
}

// maxBases bounds what a call that is held again and again carries along.
const maxBases = 8

// propose makes the call's plan, unless another request has just made one.
func (a *attempt) propose(ctx context.Context, call gate.Call, j *gate.Judgement) error {
	unlock, err := a.store.Ledger.Lock(ctx, "hold")
	if err != nil {
		return err
	}
	defer unlock()
	row, err := a.store.Find(ctx, a.id)
	if err != nil {
		return err
	}
	if row != nil && row.Plan != a.stored {
		return errOvertaken
	}
	// A caller that leaves now must not leave a plan that has no call.
	ctx = context.WithoutCancel(ctx)
	d, texts := j.Decision, new(plan.File)
	p := params{
		Tool: a.Tool, Agent: a.Agent, Effect: call.Effect, TraceID: a.TraceID, SpanID: a.SpanID, CallID: a.callDigest(),
		Arguments: texts.Hold(a.store.Key, a.arguments), Messages: texts.Hold(a.store.Key, messagesOf(d)),
		Policy: d.Policy, Rules: holdingRules(d), Recalls: j.Request.Quarantining(), Nonce: rand.Text(),
	}
	record, err := a.plans.Propose(ctx, &plan.File{Plan: plan.Plan{
		Kind: Kind, Requester: a.caller.Name, Authenticated: a.caller.Authenticated, Approvers: d.Approvers, Justify: d.Justify,
		Steps: []plan.Step{{Action: stepAction, Subject: a.Tool, Params: plan.Canonical(p)}},
	}}, false)
	if err != nil {
		return err
	}
	bases := call.Bases
	if len(bases) > maxBases {
		bases = slices.Delete(slices.Clone(bases), 1, 1+len(bases)-maxBases)
	}
	row = &hold.Call{ID: a.id, Plan: hashid.Digits(record.ID), Server: a.store.Digest(Kind), State: hold.Waiting, Expires: time.Now().Add(a.keep).UTC().Truncate(time.Millisecond)}
	a.store.Seal(row, &hold.Secrets{Texts: texts.Held, Bases: bases})
	a.held = &heldCall{Record: record, params: p, state: Held, expires: row.Expires}
	return a.store.Put(ctx, row)
}

// messagesOf returns what the rules say, a line each. That can quote the arguments.
func messagesOf(d *gate.Decision) string {
	var lines []string
	for _, hit := range d.Hits {
		lines = append(lines, strings.Join(strings.Fields(string(hit.Verdict)+" ["+hit.Rule+"] "+hit.Message), " "))
	}
	return strings.Join(lines, "\n")
}
