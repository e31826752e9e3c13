package action

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// releaseAction names the item of an outcome that says which request used the approval. Its
// subject is the verdict on that request.
const releaseAction = "release"

type releaseParams struct {
	TraceID string `json:"trace_id,omitempty"`
	SpanID  string `json:"span_id,omitempty"`
	// CallID and RequestID are keyed digests.
	CallID    string `json:"call_id,omitempty"`
	RequestID string `json:"request_id,omitempty"`

	outcome string
	at      time.Time
}

// A releaser is the executor for one request, which has just been judged. Its step does
// nothing but leave the outcome.
type releaser struct {
	Executor
	item dbom.Item
}

func (releaser) Evaluate(context.Context, *plan.File, plan.Step) error { return nil }

func (r releaser) Execute(context.Context, *plan.File, plan.Step, bool) (*plan.Result, error) {
	return &plan.Result{Status: Released, Items: []dbom.Item{r.item}}, nil
}

// release applies the call's plan. Of any number of requests, only the one that commits the
// outcome is told to go ahead, and so are its own retries.
func (a *attempt) release(ctx context.Context, verdict string) (state, outcome string, err error) {
	params := releaseParams{TraceID: a.TraceID, SpanID: a.SpanID, CallID: a.callDigest(), RequestID: a.requestDigest()}
	item := statement.Step{Action: releaseAction, Subject: verdict, Params: plan.Canonical(params)}.Item()
	plans := *a.plans
	plans.Executors = map[string]plan.Executor{Kind: releaser{Executor{a.store}, item}}
	plans.Assess = func(context.Context) error { return nil } // Judging the call has done so.
	_, err = plans.Apply(ctx, a.held.ID, plan.Options{Ended: func(p plan.Progress, _ *plan.Refusal) { outcome = p.Outcome.ID() }})
	if outcome != "" {
		return Released, outcome, nil //nolint:nilerr // The approval is used, whatever failed after that.
	}
	refusal, refused := errors.AsType[*plan.Refusal](err)
	if err != nil && !refused {
		return "", "", err
	}
	if refused && refusal.Code != "approval-used" {
		return "", "", errOvertaken
	}
	released, err := a.releaseOf(ctx, a.held.Record)
	if a.isRetry(released) {
		return Released, released.outcome, nil
	}
	return Used, released.outcome, err
}

func (a *attempt) callDigest() string {
	if a.CallID == "" {
		return ""
	}
	return a.store.Key.Call(a.CallID)
}

func (a *attempt) requestDigest() string {
	if a.RequestID == "" {
		return ""
	}
	return a.store.Digest([]string{"request", a.RequestID})[:32]
}

func (a *attempt) isRetry(released releaseParams) bool {
	return a.RequestID != "" && released.RequestID == a.requestDigest() && time.Since(released.at) <= repeatWindow
}

// releaseOf reads the outcome of a plan that has finished. One that is pruned names no request.
func (s *Service) releaseOf(ctx context.Context, r *plan.Record) (released releaseParams, err error) {
	progress, err := s.plans.Progress(ctx, r)
	if err != nil || progress[0].Outcome == nil {
		return released, err
	}
	outcome := progress[0].Outcome
	for _, item := range outcome.Items() {
		if step := statement.ReadStep(item); step.Action == releaseAction {
			err = json.Unmarshal(step.Params, &released)
		}
	}
	released.outcome, released.at = outcome.ID(), outcome.Header().Ended
	return released, err
}
