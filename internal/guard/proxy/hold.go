package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

const (
	// repeatWindow is how long after an agent has first collected a held call's
	// reply the same call still gets that reply, and is not a new one.
	repeatWindow = 10 * time.Minute
	// headStart leaves an approved plan to an approver who goes on to apply it.
	headStart = 3 * time.Second
	// retryDelay follows a run that could not begin.
	retryDelay = 15 * time.Second
)

func (p *Proxy) callID(call gate.Call) string {
	return p.Holds.Digest([]any{call.Actor, p.Server, call.Tool, hold.Canonical(call.Arguments)})
}

// heldBases returns what the same call rested on when it was held, if it still waits. To
// repeat it from another trace must not make it pass for one that rests on nothing.
func (p *Proxy) heldBases(ctx context.Context, call gate.Call) ([]gate.Basis, error) {
	row, err := p.Holds.Find(ctx, p.callID(call))
	if row == nil || row.State != hold.Waiting {
		return nil, err
	}
	secrets, err := p.Holds.Open(row)
	if err != nil {
		return nil, nil //nolint:nilerr // The call's plan answers for it, and says that it is damaged.
	}
	return secrets.Bases, nil
}

// planFor returns the plan that answers for a call, making one if the verdict asks
// for it. It returns nil for a call that can simply be sent.
func (p *Proxy) planFor(ctx context.Context, call gate.Call, v *verdict, parent string) (*plan.Record, error) {
	l, needed := p.Plans.Ledger, v.Decision.Verdict == gate.Review
	id := p.callID(call)
	if needed {
		unlock, err := l.Lock(ctx, "hold")
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	for {
		row, err := p.Holds.Find(ctx, id)
		if err != nil || row == nil && !needed {
			return nil, err
		} else if row == nil {
			return p.propose(ctx, id, call, v, parent)
		}
		r, err := p.Plans.Find(ctx, row.Plan)
		if err != nil {
			return nil, err
		}
		params, err := paramsOf(r.Plan.Steps[0])
		if err != nil {
			return nil, err
		}
		open := r.State != plan.Superseded && r.State != plan.Finished && params.Grounds.cover(groundsOf(v.Judgement))
		if row.State != hold.Waiting || needed && (open || r.State == plan.Rejected) {
			return r, nil
		}
		// The plan no longer fits, and must never run beside what replaces it.
		row.State = hold.Ended
		row.Expires = time.Unix(0, 0)
		ended, err := p.Holds.Move(ctx, row, hold.Waiting)
		if ended {
			err = p.Plans.Supersede(ctx, r.ID, plan.Refusef("plan-changed", "the agent repeated the call, and it was judged differently"))
		}
		if err != nil {
			return nil, err
		}
	}
}

var versionPattern = lazy.Regexp(`^\d{4}-\d\d-\d\d$`)

func (p *Proxy) propose(ctx context.Context, id string, call gate.Call, v *verdict, parent string) (*plan.Record, error) {
	h, texts := p.Holds, new(plan.File)
	params := callParams{
		Tool: call.Tool, ReadOnly: call.ReadOnly, Grounds: groundsOf(v.Judgement), Nonce: rand.Text(),
		Arguments: texts.Hold(h.Key, hold.Canonical(call.Arguments)), Server: texts.Hold(h.Key, string(wire.Marshal(binding{p.Server, h.DataHub}))),
		Protocol: versionPattern.FindString(v.request.Version()),
	}
	step := plan.Step{Action: Kind, Subject: call.Tool, Params: plan.Canonical(params)}
	if len(v.Request.Targets) > 0 {
		step.Subject = v.Request.Targets[0].URN
	}
	file := &plan.File{Plan: plan.Plan{
		Kind: Kind, Requester: call.Actor, Authenticated: v.authenticated, Approvers: v.Decision.Approvers, Justify: v.Decision.Justify, Steps: []plan.Step{step},
	}}
	r, err := p.Plans.Propose(ctx, file, false)
	if err != nil {
		return nil, err
	}
	row := &hold.Call{ID: id, Plan: hashid.Digits(r.ID), Server: h.Digest(p.Server), State: hold.Waiting, Expires: time.Now().Add(h.Keep)}
	h.Seal(row, &hold.Secrets{Texts: texts.Held, Bases: call.Bases, Traceparent: parent})
	return r, h.Put(ctx, row)
}

// answerHeld tells an agent how its held call stands, and runs it if it is approved.
func (p *Proxy) answerHeld(ctx context.Context, v *verdict, g guard) *wire.Message {
	r := v.plan
	var failure error
	if r.State == plan.Approved || r.State == plan.Running {
		failure = p.apply(ctx, r.ID)
	}
	row, held, err := p.Holds.Load(ctx, r.ID)
	switch {
	case err != nil:
		p.Log.Error("cannot read a held call", "plan", r.ID, "error", err)
		return v.failure(r.State, "Counterfoil cannot read how "+r.ID+" stands; repeat the call later.")
	case row == nil:
		return v.failure(plan.Expired, "This call was held as "+r.ID+", and its arguments have expired.")
	case row.State != hold.Waiting:
		return p.collect(ctx, v, g, row, held)
	case r.State == plan.Rejected:
		return v.failure(r.State, fmt.Sprintf("This call was held as %s, and a reviewer rejected it. It was not made.\nNext: Do not repeat it. Tell the user.", r.ID))
	case failure != nil:
		p.Log.Warn("cannot run an approved call", "plan", r.ID, "error", failure)
		return v.failure(r.State, fmt.Sprintf("This call is approved as %s, but could not be made now.\nNext: Repeat it later.", r.ID))
	}
	short := hashid.Short(r.ID)
	return v.refusal(r.State, "Counterfoil is holding this call for review, as "+r.ID+". It has not been made.",
		fmt.Sprintf("A reviewer sees it with `counterfoil plans %s` and approves it with `counterfoil approve %[1]s`, before %s. It then runs once, by itself.", short, row.Expires.Format(time.RFC3339)),
		"Do not try another way. Repeating exactly this call is safe: it tells you how the plan stands, and gives you the result once there is one.")
}

// collect answers the repeat of a call that has been made.
func (p *Proxy) collect(ctx context.Context, v *verdict, g guard, row *hold.Call, held *hold.Secrets) *wire.Message {
	if until := time.Now().Add(repeatWindow).UTC(); until.Before(row.Expires) {
		row.Expires = until
		if _, err := p.Holds.Move(ctx, row, row.State); err != nil {
			p.Log.Warn("cannot note that a reply was collected", "plan", v.plan.ID, "error", err)
		}
	}
	note := fmt.Sprintf("This call was approved as %s and sent once. It was not sent again; after %s the same call counts as a new one.", v.plan.ID, row.Expires.Format(time.RFC3339))
	stored, fault := wire.ParseReply(held.Reply)
	if fault != nil {
		return v.failure(plan.Finished, note+"\nNo reply came, so its outcome is unknown.\nNext: Read the asset to see whether the change was made.")
	}
	stored = p.scrub(g, stored)
	result := wire.ObjectOf(stored.Result)
	if stored.Error != nil || !isFinal(result) {
		return v.failure(plan.Finished, note+"\nThe server did not complete it. "+wire.ObjectOf(stored.Error).Text("message"))
	}
	meta := result.Object("_meta")
	if meta == nil {
		meta = wire.Object{}
	}
	meta[metaKey] = wire.Marshal(v.details(plan.Finished))
	result["_meta"], result["content"] = wire.Marshal(meta), wire.Marshal(append(result.List("content"), wire.Marshal(textBlock(note))))
	if v.request.Version() != "" {
		result["resultType"] = wire.Marshal("complete")
	}
	return wire.Success(v.request.ID, result)
}

// apply runs a plan to its end even if the proxy is stopping: a call that is cut
// short has an unknown outcome.
func (p *Proxy) apply(ctx context.Context, id string) error {
	_, err := p.Plans.Apply(context.WithoutCancel(ctx), id, plan.Options{Ended: func(progress plan.Progress, _ *plan.Refusal) {
		p.Log.Info("ran an approved call", "plan", id, "status", progress.Status, "outcome", progress.Outcome.ID())
	}})
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok && refusal.Code == "approval-used" {
		return nil
	}
	return err
}

// watch runs the calls to this server that have been approved.
func (p *Proxy) watch(ctx context.Context) {
	due := map[string]time.Time{}
	server := p.Holds.Digest(p.Server)
	for retry.After(ctx, time.Second) {
		decided, err := p.Holds.Reviewed(ctx, server)
		if err = errors.Join(err, hold.Expire(ctx, p.Plans.Ledger)); err != nil && ctx.Err() == nil {
			p.Log.Warn("cannot look for approved calls", "error", err)
		}
		next := make(map[string]time.Time, len(decided))
		for _, id := range decided {
			next[id] = due[id]
			if next[id].IsZero() {
				next[id] = time.Now().Add(headStart)
			} else if time.Now().After(next[id]) && ctx.Err() == nil {
				next[id] = time.Now().Add(p.attend(ctx, id))
			}
		}
		due = next
	}
}

// attend runs a plan if it can run, and returns when to look at it again.
func (p *Proxy) attend(ctx context.Context, id string) time.Duration {
	r, err := p.Plans.Find(ctx, id)
	switch {
	case err != nil:
	case r.State == plan.Approved || r.State == plan.Running:
		err = p.apply(ctx, r.ID)
	case r.State == plan.Pending || r.State == plan.Expired:
		return headStart
	default:
		return p.Holds.Keep
	}
	if err != nil && ctx.Err() == nil {
		p.Log.Warn("cannot run an approved call", "plan", id, "error", err)
	}
	return retryDelay
}
