// Package action is the gate for the calls that an agent makes itself. It judges a call,
// holds it as a plan if the rules say so, and lets it through once when that is approved.
package action

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
)

// A Service answers agents. Any number may share a ledger, and each is safe for concurrent use.
type Service struct {
	gate    *gate.Gate
	plans   *plan.Service
	store   hold.Store
	effects map[string]string
	keep    time.Duration
}

// New returns a service that keeps a held call's arguments for a time. Effects are what the
// operator says that tools do, by name.
func New(g *gate.Gate, plans *plan.Service, effects map[string]string, keep time.Duration) (*Service, error) {
	keys, err := g.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	return &Service{gate: g, plans: plans, store: hold.Store{Ledger: g.Ledger, Key: keys.Commitment}, effects: effects, keep: keep}, nil
}

// A Caller is who asks. Rules know it by Name, and Authenticated says how that was shown.
type Caller struct{ Name, Authenticated string }

// An attempt is one pass over a request.
type attempt struct {
	*Service
	*Request
	caller Caller
	// call has been counted, and lacks its bases.
	call gate.Call
	// arguments are canonical, and id is the same for every repeat of the call.
	arguments, id string
	// stored is the plan of the row with that id, if there is one.
	stored string
	// held is the plan that answers for the call, or nil.
	held *heldCall
}

// errOvertaken means that another request or a reviewer changed the call's plan meanwhile.
var errOvertaken = errors.New("the call's plan keeps changing")

const maxAttempts = 5

// Ask judges a call and records the verdict. It fails with a [gate.InputError], or if the
// ledger does; the same request can then be made again.
func (s *Service) Ask(ctx context.Context, caller Caller, r *Request) (answer *Answer, err error) {
	if err := r.check(); err != nil {
		return nil, err
	}
	arguments := hold.Canonical(r.Arguments)
	id := s.store.Digest([]any{Kind, caller.Name, caller.Authenticated, r.Agent, r.SubAgents, r.Tool, arguments, r.scope()})
	call := gate.Call{Actor: caller.Name, Tool: r.Tool, Arguments: r.Arguments}
	if err := s.gate.CountCall(ctx, &call); err != nil {
		return nil, err
	}
	for range maxAttempts {
		answer, err = (&attempt{Service: s, Request: r, caller: caller, call: call, arguments: arguments, id: id}).run(ctx)
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return answer, err
}

func (a *attempt) run(ctx context.Context) (*Answer, error) {
	earlier, err := a.findHeld(ctx)
	if err != nil {
		return nil, err
	}
	call := a.call
	call.Effect, call.Bases = a.effect(), append([]gate.Basis{a.basis()}, earlier...)
	j, err := a.gate.JudgeCall(ctx, call)
	if err != nil {
		return nil, err
	}
	answer := newAnswer(j, a.gate.Shadow)
	if answer.State, err = a.settle(ctx, call, j); err != nil {
		return nil, err
	}
	if a.held != nil {
		answer.Plan = a.held.ID
	}
	details := gate.Details{Content: a.Arguments, Plan: answer.Plan, Authenticated: a.caller.Authenticated}
	details.Trace, details.Span = call.Bases[0].IDs()
	if answer.Receipt, err = a.gate.Record(ctx, j.Request, j.Decision, details); err != nil {
		return nil, err
	}
	switch answer.State {
	case Held:
		answer.Approvers, answer.Expires = max(a.held.Plan.Approvers, a.plans.Approvers), a.held.expires
	case Approved, Used:
		if answer.State, answer.Outcome, err = a.release(ctx, answer.Receipt); err != nil {
			return nil, err
		}
	}
	return answer.finish(), nil
}

// effect lets neither the agent nor the settings make a tool milder than the other says.
func (a *attempt) effect() string {
	configured := a.effects[a.Tool]
	if slices.Index(gate.DeclaredEffects, configured) > max(slices.Index(gate.DeclaredEffects, a.Effect), 0) {
		return configured
	}
	return a.Effect
}

// settle returns the state of the call, and leaves in held the plan that answers for it.
func (a *attempt) settle(ctx context.Context, call gate.Call, j *gate.Judgement) (string, error) {
	verdict := j.Decision.Verdict
	switch {
	case a.gate.Shadow:
		a.held = nil
		return Allowed, nil
	case verdict == gate.Deny:
		a.held = nil
		return Denied, nil
	case a.held == nil:
	// What a person decided about this call holds even if the rules would now let it pass.
	case a.held.state == Rejected, a.held.state == Used:
		return a.held.state, nil
	case a.held.covers(j) && (a.held.state == Approved || verdict == gate.Review):
		return a.held.state, nil
	default:
		if err := a.supersede(ctx); err != nil {
			return "", err
		}
	}
	if verdict != gate.Review {
		return Allowed, nil
	}
	return Held, a.propose(ctx, call, j)
}
