package rights

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
)

// The statuses of a step that succeeded.
const (
	stepApplied   = "applied"
	stepUnchanged = "unchanged"
	// stepHeld is an undo that left the target as it is, since more holds it.
	stepHeld = "held"
)

// A run is one application of a plan. What holds for all its steps is worked out once.
type run struct {
	*details
	record *plan.Record
	row    storedEvent
	// drift is how the world differs from what was approved.
	drift *plan.Refusal
}

// Begin makes the plan again to see whether it still fits. It does not once the run has
// started, because the run's own steps change the lineage.
func (x *Executor) Begin(ctx context.Context, r *plan.Record) (plan.Supervisor, error) {
	d, err := readDetails(r.File)
	if err != nil {
		return nil, err
	}
	begun := *x
	begun.run = &run{details: d, record: r}
	var latest bool
	if begun.row, latest, err = x.stored(ctx, d.event().row(d.terms.Event)); err != nil {
		return nil, err
	}
	switch effective := d.event().EffectiveAt; {
	case d.undoes():
		if r.Run == nil && begun.row.Round != d.Round {
			begun.drift = plan.Refusef("plan-changed", "the event has been undone since")
		}
		begun.row.Round = d.Round
	case r.Run != nil || !latest:
	case time.Now().Before(effective):
		return nil, plan.Refusef("not-yet-effective", "the event takes effect at %s; apply the plan then", effective.Format(timeLayout))
	default:
		begun.drift, err = begun.replan(ctx)
	}
	return &begun, err
}

func (x *Executor) replan(ctx context.Context) (*plan.Refusal, error) {
	if c := x.Gate.Catalog; c != nil {
		c.Forget(x.event().Source, x.event().Replacement)
		for _, d := range x.decisions() {
			c.Forget(d.URN)
		}
	}
	a, err := x.Assess(ctx, x.event())
	if err != nil {
		return nil, err
	}
	steps := x.file(a).Plan.Steps
	var now terms
	_ = json.Unmarshal(steps[0].Params, &now) // It has just been written.
	switch {
	case string(plan.Canonical(steps)) == string(plan.Canonical(x.record.Plan.Steps)):
		return nil, nil
	case a.Outage != nil:
		return nil, fmt.Errorf("cannot read lineage to check the plan: %w", a.Outage)
	case now.Policy != x.Policy:
		return plan.Refusef("plan-changed", "the rules have changed"), nil
	case now.Decisions != x.terms.Decisions:
		return plan.Refusef("plan-changed", "the lineage, or what the catalog says about a descendant, has changed"), nil
	}
	return plan.Refusef("plan-changed", "the connector bindings have changed"), nil
}

// stillBound reports whether the settings bind an asset as they did for the plan.
func (x *Executor) stillBound(asset string) bool {
	return x.holdBinding(new(plan.File), asset) == x.bindings[asset]
}

// Evaluate refuses a step whose event, graph, rules or binding is not what was approved.
func (x *Executor) Evaluate(ctx context.Context, f *plan.File, step plan.Step) error {
	if x.drift != nil {
		return x.drift
	}
	if _, latest, err := x.stored(ctx, x.row); err != nil {
		return err
	} else if !latest && !x.undoes() {
		return plan.Refusef("event-superseded", "a later form of %s has been planned", x.row.ID)
	}
	if step.Action == actionRevoke || step.Action == actionReinstate {
		return nil
	}
	t, err := readTask(f, step)
	if err != nil || t.Binding == x.bindings[step.Subject] && x.stillBound(step.Subject) {
		return err
	}
	return plan.Refusef("plan-changed", "the binding of %s has changed", step.Subject)
}

// Execute does a step and probes its effect. The result says what the event then holds,
// so that the holds can be rebuilt from the log.
func (x *Executor) Execute(ctx context.Context, f *plan.File, step plan.Step, _ bool) (*plan.Result, error) {
	result, err := x.execute(ctx, f, step)
	if err != nil {
		return nil, err
	}
	holds, err := containments(ctx, x.Gate.Ledger, step.Subject)
	after := holding{Event: x.row.Digest, EventID: x.row.ID, Version: x.row.Version}
	for _, h := range holds {
		if h.Event == x.row.Digest && h.Action == strings.TrimPrefix(step.Action, undoPrefix) {
			after.Connectors = append(after.Connectors, connector.KindOf(h.Target))
		}
	}
	slices.Sort(after.Connectors)
	result.Items = append(result.Items, statement.Step{Action: itemHolding, Subject: step.Subject, Params: plan.Canonical(after)}.Item())
	return result, err
}

func (x *Executor) execute(ctx context.Context, f *plan.File, step plan.Step) (*plan.Result, error) {
	if !x.row.Applied {
		same, err := advanceEvent(ctx, x.Gate.Ledger, x.row)
		if !same {
			return nil, cmp.Or[error](err, plan.Refusef("event-superseded", "a later form of %s has been planned", x.row.ID))
		}
		x.row.Applied = true
	}
	switch step.Action {
	case actionRevoke:
		changed, err := x.storeChanges(ctx, x.everywhere(x.event().EffectiveAt), false)
		return succeeded(changed), err
	case actionReinstate:
		changed, err := x.storeChanges(ctx, x.everywhere(x.record.Run.Started), true)
		if err != nil {
			return nil, err
		}
		next := x.row
		next.Round++
		_, err = advanceEvent(ctx, x.Gate.Ledger, next)
		return succeeded(changed), err
	}
	t, err := readTask(f, step)
	if err != nil {
		return nil, err
	}
	if len(t.connectors) == 0 {
		return &plan.Result{Status: plan.Skipped, Refusal: plan.Refusef(NoAdapter, "no connector can %s it, so that is a manual task", t.action)}, nil
	}
	// Plans for other events may act on the same asset.
	unlock, err := x.Gate.Ledger.Lock(ctx, fmt.Sprintf("rights-%x", sha256.Sum256([]byte(step.Subject))))
	if err != nil {
		return nil, err
	}
	defer unlock()
	return x.act(ctx, step, t)
}

func succeeded(changed bool) *plan.Result {
	if changed {
		return &plan.Result{Status: stepApplied}
	}
	return &plan.Result{Status: stepUnchanged}
}

// An effect is what came of using one connector.
type effect struct {
	changed, held bool
	failure       error
}

// act uses every connector, whatever came of the one before.
func (x *Executor) act(ctx context.Context, step plan.Step, t *task) (*plan.Result, error) {
	result, use := succeeded(false), x.apply
	if t.undo {
		use = x.undo
	}
	for _, c := range t.connectors {
		r, err := x.connectorRun(ctx, step.Subject, step.Action, c)
		if err != nil {
			return nil, err
		}
		e, err := use(ctx, c, r, containment{Asset: step.Subject, Target: c.Target(), Event: x.row.Digest, Action: t.action})
		if err != nil {
			return nil, err
		}
		switch {
		case e.failure != nil:
			result.Refusal = plan.Refusef(ActionFailed, "%v", e.failure)
		case e.held:
			result.Status = stepHeld
		default:
			if e.changed {
				result.Status = stepApplied
			}
			probe := t.probe(ctx, c, r)
			result.Items = append(result.Items, probeItem(probe))
			if !probe.Passed && result.Refusal == nil {
				result.Refusal = plan.Refusef(VerificationFailed, "the %s probe failed: %s", probe.Connector, explain(probe))
			}
		}
	}
	if result.Refusal != nil {
		result.Status = plan.Failed
	}
	// An interruption is no failure of the step, which is to be resumed.
	return result, ctx.Err()
}

func (t *task) probe(ctx context.Context, c connector.Connector, r *connector.Run) connector.Probe {
	if t.undo {
		return c.ProbeRestored(ctx, r)
	}
	return c.Probe(ctx, r)
}

func explain(p connector.Probe) string {
	if p.Cause != nil {
		return p.Observed + ": " + p.Cause.Error()
	}
	return p.Observed
}

func probeItem(p connector.Probe) dbom.Item {
	item := dbom.Item{Type: dbom.TypeEvaluation, Name: p.Connector, Label: p.Observed, Status: dbom.StatusError}
	if p.Passed {
		item.Status = dbom.StatusOK
	}
	return item
}

// connectorRun prepares one use of a connector. With a nil c, nothing is loaded or saved.
func (x *Executor) connectorRun(ctx context.Context, asset, action string, c connector.Connector) (r *connector.Run, err error) {
	e, l := x.event(), x.Gate.Ledger
	r = &connector.Run{Dir: x.Dir, Output: x.Output, Post: x.Post, Task: connector.Task{
		Asset: asset, Action: action, Event: e.ID, Source: e.Source, Replacement: e.Replacement,
		Key: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", x.record.ID, asset, action)))[:32],
	}}
	if c != nil {
		r.Save = func(body []byte) error { return saveForUndo(ctx, l, asset, c.Target(), body) }
		r.Saved, err = savedForUndo(ctx, l, asset, c.Target())
	}
	return r, err
}

// holds returns the stored row of a hold, or nil, and counts the other holds on its target.
func (x *Executor) holds(ctx context.Context, hold containment) (own *containment, others int, err error) {
	all, err := containments(ctx, x.Gate.Ledger, hold.Asset)
	for _, h := range slices.DeleteFunc(all, func(h containment) bool { return h.Target != hold.Target }) {
		if h.Event == hold.Event && h.Action == hold.Action {
			own = &h
		} else {
			others++
		}
	}
	return own, others, err
}

// apply holds the target first, so that an undo finds whatever a crash leaves.
func (x *Executor) apply(ctx context.Context, c connector.Connector, r *connector.Run, hold containment) (e effect, err error) {
	own, _, err := x.holds(ctx, hold)
	if err != nil {
		return e, err
	}
	if own == nil {
		if err := putContainment(ctx, x.Gate.Ledger, hold); err != nil {
			return e, err
		}
	}
	r.Done = own != nil && own.Done
	if e.changed, e.failure = c.Apply(ctx, r); e.failure == nil && !r.Done {
		hold.Done = true
		err = putContainment(ctx, x.Gate.Ledger, hold)
	}
	return e, err
}

// undo restores a target only when its last hold goes. The hold stays until a probe
// has seen that, except on a service, which answers again only once it is gone.
func (x *Executor) undo(ctx context.Context, c connector.Connector, r *connector.Run, hold containment) (e effect, err error) {
	own, others, err := x.holds(ctx, hold)
	e.held = others > 0
	if err != nil || own == nil {
		return e, err
	}
	if !e.held {
		e.changed, e.failure = c.Undo(ctx, r)
		if e.failure != nil || c.Target() != connector.HTTPTarget && !c.ProbeRestored(ctx, r).Passed {
			return e, nil //nolint:nilerr // A connector's failure is the step's result.
		}
	}
	return e, releaseContainment(ctx, x.Gate.Ledger, hold)
}
