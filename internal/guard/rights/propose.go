package rights

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
)

// Kind is that of the plans that an [Executor] makes and runs.
const Kind = "rights"

// An Executor plans containments and their undoing, and runs those plans.
type Executor struct {
	Gate *gate.Gate
	Key  *dbom.CommitmentKey
	// Bindings are by URN. Their commands run in Dir, and print to Output unless it is nil.
	Bindings map[string]connector.Binding
	Post     connector.Poster
	Dir      string
	Output   io.Writer
	// WriteBack and Notify say whether an outcome is sent to the catalog and to the webhook.
	WriteBack, Notify bool

	// run is set in the copy that Begin returns, which is what evaluates and executes.
	*run
}

// ProposeOptions are the requester's choices.
type ProposeOptions struct {
	Approvers int
	// Authenticated is who asks, beside the requester that the event claims.
	Authenticated string
	// DryRun stores nothing.
	DryRun bool
}

// Propose stores the plan for an assessment and its verdict, whose receipt's id it
// returns. Plans for earlier forms of the event are superseded.
func (x *Executor) Propose(ctx context.Context, plans *plan.Service, a *Assessment, options ProposeOptions) (r *plan.Record, verdict string, err error) {
	unlock, err := plans.Ledger.Lock(ctx, "rights-events")
	if err != nil {
		return nil, "", err
	}
	defer unlock()
	e := a.Event
	row := e.row(x.hold(new(plan.File), e))
	earlier, err := storedEvents(ctx, plans.Ledger, e.ID)
	switch {
	case err != nil:
		return nil, "", err
	case len(earlier) > 0 && earlier[0].Version > e.Version:
		return nil, "", plan.Refusef("event-superseded", "version %d of %s has been planned, which supersedes version %d", earlier[0].Version, e.ID, e.Version)
	case len(earlier) > 0 && earlier[0].Version == e.Version && earlier[0].Applied && earlier[0].Digest != row.Digest:
		return nil, "", plan.Refusef("event-changed", "version %d of %s was applied with other content; a correction needs a higher version", e.Version, e.ID)
	}
	f := x.file(a)
	f.Plan.Approvers = max(f.Plan.Approvers, options.Approvers)
	f.Plan.Authenticated = options.Authenticated
	if r, err = plans.Propose(ctx, f, options.DryRun); err != nil || options.DryRun {
		return r, "", err
	}
	if verdict, err = x.Gate.Record(ctx, a.request, a.verdict, gate.Details{Content: plan.Canonical(e), Plan: r.ID, Authenticated: options.Authenticated}); err != nil {
		return nil, "", err
	}
	if len(earlier) > 0 && earlier[0].Digest != row.Digest {
		reason := plan.Refusef("event-superseded", "the event has changed; its plan is now %s", r.ID)
		if err := plans.Supersede(ctx, earlier[0].Plan, reason); err != nil {
			return nil, "", err
		}
	}
	row.Plan = r.ID
	return r, verdict, putEvent(ctx, plans.Ledger, row)
}

func (e *Event) row(commitment string) storedEvent {
	return storedEvent{ID: e.ID, Version: e.Version, Digest: commitment}
}

// stored returns an event's row, and whether no later form of the event has been planned.
func (x *Executor) stored(ctx context.Context, want storedEvent) (row storedEvent, latest bool, err error) {
	rows, err := storedEvents(ctx, x.Gate.Ledger, want.ID)
	i := slices.IndexFunc(rows, func(row storedEvent) bool { return row.Digest == want.Digest })
	if i < 0 {
		return want, false, err
	}
	return rows[i], i == 0, err
}

// Preview says what the connectors of a decision would find. It only reads.
func (x *Executor) Preview(ctx context.Context, d *Decision) (lines []string) {
	for _, action := range d.Actions {
		for _, c := range connector.For(x.Bindings[d.URN], action) {
			found, err := c.Preview(ctx, &connector.Run{Dir: x.Dir})
			if err != nil {
				found = "cannot look: " + err.Error()
			}
			lines = append(lines, action+": "+found)
		}
	}
	return lines
}

// Limits returns those of a decision's actions that no connector does, and those
// that cannot be undone.
func (x *Executor) Limits(d *Decision) (manual, permanent []string) {
	for _, action := range inStageOrder(d.Actions) {
		switch connectors := connector.For(x.Bindings[d.URN], action); {
		case connectors == nil:
			manual = append(manual, action)
		case slices.ContainsFunc(connectors, irreversible):
			permanent = append(permanent, action)
		}
	}
	return manual, permanent
}

// PlanUndo returns the plan that reverses what a finished plan's event holds.
func (x *Executor) PlanUndo(ctx context.Context, done *plan.Record, requester string) (*plan.File, error) {
	d, err := readDetails(done.File)
	switch {
	case done.Plan.Kind != Kind || d != nil && d.undoes():
		return nil, fmt.Errorf("%s is not a plan that rights plan made", done.ID)
	case err != nil:
		return nil, err
	case done.State != plan.Finished:
		return nil, plan.Refusef("not-finished", "the plan is %s, and only one that has finished can be undone", done.State)
	}
	row, _, err := x.stored(ctx, d.event().row(d.terms.Event))
	if err != nil {
		return nil, err
	}
	f := &plan.File{Plan: plan.Plan{Kind: Kind, Requester: requester, Approvers: done.Plan.Approvers, Steps: make([]plan.Step, 1)}}
	bindings, remains := map[string]string{}, map[string][]string{}
	for _, step := range slices.Backward(done.Plan.Steps[1:]) {
		holds, err := containments(ctx, x.Gate.Ledger, step.Subject)
		if err != nil {
			return nil, err
		}
		holds = slices.DeleteFunc(holds, func(h containment) bool { return h.Event != row.Digest || h.Action != step.Action })
		held := len(holds)
		for _, c := range connector.For(x.Bindings[step.Subject], step.Action) {
			holds = slices.DeleteFunc(holds, func(h containment) bool { return h.Target == c.Target() && !irreversible(c) })
		}
		if len(holds) > 0 {
			remains[step.Subject] = append(remains[step.Subject], step.Action)
		}
		if len(holds) < held {
			bindings[step.Subject] = x.holdBinding(f, step.Subject)
			f.Plan.Steps = append(f.Plan.Steps, plan.Step{
				Action: undoPrefix + step.Action, Subject: step.Subject, Params: plan.Canonical(actionParams{Binding: bindings[step.Subject]}),
			})
		}
	}
	f.Plan.Steps[0] = plan.Step{Action: actionReinstate, Subject: d.event().Source, Params: plan.Canonical(terms{
		Event: x.hold(f, d.event()), Decisions: x.hold(f, d.decisions()), Bindings: x.hold(f, bindings), Remains: x.hold(f, remains),
		Undoes: done.ID, Round: row.Round,
	})}
	return f, nil
}
