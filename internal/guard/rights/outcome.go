package rights

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The statuses of an outcome and of its assets.
const (
	NotStarted = "not_started"
	Contained  = "contained"
	Escalated  = "escalated"
	Residual   = "residual"
	Undone     = "undone"
	// Allowed is an asset that was left alone, and Irreversible one that an undo
	// could not wholly restore.
	Allowed      = "allowed"
	Irreversible = "irreversible"
	// Held is an asset that only another event contains.
	Held = "held"
)

// The reasons for which something is left, besides [Escalated].
const (
	ActionFailed       = "action_failed"
	NoAdapter          = "no_adapter"
	NotApproved        = "not_approved"
	VerificationFailed = "verification_failed"
)

// An Outcome is what a run came to.
type Outcome struct {
	ID, Plan, Status string
	Ended            time.Time
	summary
	// Assets start with the source.
	Assets []*AssetOutcome
}

// summary is in the first item of an outcome's receipt.
type summary struct {
	EventID string   `json:"event_id"`
	Version int64    `json:"version"`
	Reasons []string `json:"residual_reasons"`
	Undoes  string   `json:"undoes,omitempty"`
}

// Complete reports whether nothing is left to do.
func (o *Outcome) Complete() bool { return o.Status == Contained || o.Status == Undone }

// An AssetOutcome is what became of one asset.
type AssetOutcome struct {
	URN    string `json:"-"`
	Status string `json:"-"`
	// Reasons say why it is residual or escalated.
	Reasons []string     `json:"residual_reasons,omitempty"`
	Steps   []StepResult `json:"steps,omitempty"`
	// Probes were made once every step had ended.
	Probes []connector.Probe `json:"probes,omitempty"`
}

// A StepResult is how one of a plan's steps ended.
type StepResult struct {
	Step    int    `json:"step"`
	Action  string `json:"action"`
	Status  string `json:"status"`
	Changed bool   `json:"changed"`
	Cause   string `json:"cause,omitempty"`
	Receipt string `json:"receipt,omitempty"`
}

func (a *AssetOutcome) leave(reason string) {
	if !slices.Contains(a.Reasons, reason) {
		a.Reasons = append(a.Reasons, reason)
		slices.Sort(a.Reasons)
	}
}

func (a *AssetOutcome) saw(probes ...connector.Probe) {
	for _, probe := range probes {
		a.Probes = append(a.Probes, probe)
		if !probe.Passed {
			a.leave(VerificationFailed)
		}
	}
}

func (a *AssetOutcome) settle(clean string) {
	switch {
	case len(a.Reasons) == 0:
		a.Status = clean
	case slices.Equal(a.Reasons, []string{Escalated}):
		a.Status = Escalated
	default:
		a.Status = Residual
	}
}

func (a *AssetOutcome) note(action string, p plan.Progress) {
	s := StepResult{Step: p.Number, Action: action, Status: p.Status, Changed: p.Status == stepApplied}
	if p.Outcome != nil {
		s.Receipt = p.Outcome.ID()
		s.Cause = statement.ReadOutcome(p.Outcome.Header()).Cause
	}
	switch {
	case p.Outcome == nil:
		s.Status = NotApproved
		a.leave(NotApproved)
	case s.Cause == NoAdapter || s.Cause == VerificationFailed:
		a.leave(s.Cause)
	case s.Cause != "":
		a.leave(ActionFailed)
	}
	a.Steps = append(a.Steps, s)
}

func (s *StepResult) succeeded() bool { return s.Status == stepApplied || s.Status == stepUnchanged }

// Finish probes every asset once more, since a later step can undo an earlier one,
// and probes what is still allowed.
func (x *Executor) Finish(ctx context.Context, progress []plan.Progress) (*plan.Result, error) {
	source := &AssetOutcome{URN: x.event().Source}
	assets, byURN := []*AssetOutcome{source}, map[string]*AssetOutcome{source.URN: source}
	add := func(asset string) {
		if byURN[asset] == nil {
			byURN[asset] = &AssetOutcome{URN: asset}
			assets = append(assets, byURN[asset])
		}
	}
	for _, d := range x.decisions() {
		add(d.URN)
	}
	for _, asset := range slices.Sorted(maps.Keys(x.bindings)) {
		add(asset)
	}
	for i, step := range x.record.Plan.Steps {
		add(step.Subject)
		byURN[step.Subject].note(step.Action, progress[i])
	}
	var remade []edge
	for _, a := range assets[1:] {
		if err := x.conclude(ctx, a); err != nil {
			return nil, err
		}
		for _, reason := range a.Reasons {
			source.leave(reason)
		}
		// From here on, a decision that uses the asset no longer rests on the source.
		if a.Status == Contained {
			if last := a.Steps[len(a.Steps)-1]; last.Changed && (last.Action == actionRebuild || last.Action == actionReplace) {
				remade = append(remade, edge{a.URN, progress[last.Step-1].Outcome.Header().Ended})
			}
		}
	}
	source.settle(Contained)
	if x.undoes() {
		source.settle(Undone)
	}
	if _, err := x.storeChanges(ctx, remade, true); err != nil {
		return nil, err
	}
	result := &plan.Result{Status: source.Status, Pending: x.pendingJobs}
	result.Items = append(result.Items, outcomeItem(itemEvent, source, summary{x.row.ID, x.row.Version, source.Reasons, x.Undoes}))
	for _, a := range assets {
		result.Items = append(result.Items, outcomeItem(itemAsset, a, a))
	}
	return result, ctx.Err()
}

// conclude probes one asset, and gives it its status.
func (x *Executor) conclude(ctx context.Context, a *AssetOutcome) error {
	d, clean := x.byURN[a.URN], Contained
	switch {
	case d == nil || d.is(NoAction):
		status, err := x.probeAllowed(ctx, a)
		a.settle(status)
		return err
	case x.undoes() && len(a.Steps) > 0 && a.Steps[len(a.Steps)-1].Status == stepHeld:
		clean = Held
	case x.undoes() && x.remains[a.URN] != nil:
		clean = Irreversible
	case x.undoes():
		clean = Undone
	case d.is(Escalate):
		a.leave(Escalated) // It has no step to probe.
	}
	err := x.probeSteps(ctx, a)
	a.settle(clean)
	return err
}

var bindingChanged = connector.Probe{Connector: "none", Observed: "the binding is not the one that was approved"}

// probeAllowed returns the status that the asset has if its probes pass.
func (x *Executor) probeAllowed(ctx context.Context, a *AssetOutcome) (string, error) {
	if x.undoes() || x.bindings[a.URN] == "" {
		return Allowed, nil
	}
	if !x.stillBound(a.URN) {
		a.saw(bindingChanged)
		return Allowed, nil
	}
	// What another event has contained is not expected to work.
	holds, err := containments(ctx, x.Gate.Ledger, a.URN)
	held := func(action string) bool {
		return slices.ContainsFunc(holds, func(h containment) bool { return h.Action == action && h.Event != x.row.Digest })
	}
	if err != nil || held(connector.Freeze) || held(connector.Quarantine) || held(connector.Purge) && !held(actionRebuild) {
		return Held, err
	}
	r, err := x.connectorRun(ctx, a.URN, NoAction, nil)
	a.saw(connector.Works(ctx, x.Bindings[a.URN], r)...)
	return Allowed, err
}

// overtakenBy names the action that leaves nothing of another to probe.
var overtakenBy = map[string]string{connector.Purge: actionRebuild, actionRetrain: actionReplace}

func (x *Executor) probeSteps(ctx context.Context, a *AssetOutcome) error {
	for _, s := range a.Steps {
		overtaken := slices.ContainsFunc(a.Steps, func(later StepResult) bool { return later.Action == overtakenBy[s.Action] && later.succeeded() })
		if overtaken || !s.succeeded() && s.Cause != VerificationFailed {
			continue
		}
		if !x.stillBound(a.URN) {
			a.saw(bindingChanged)
			return nil
		}
		t, err := readTask(x.record.File, x.record.Plan.Steps[s.Step-1])
		if err != nil {
			return err
		}
		for _, c := range t.connectors {
			r, err := x.connectorRun(ctx, a.URN, s.Action, c)
			if err != nil {
				return err
			}
			a.saw(t.probe(ctx, c, r))
		}
	}
	return nil
}

// An outcome's items are of the type step, whose members every verifier knows.
const (
	itemEvent = "event"
	itemAsset = "asset"
)

func outcomeItem(name string, a *AssetOutcome, params any) dbom.Item {
	return statement.Step{Action: name, Status: a.Status, Subject: a.URN, Params: plan.Canonical(params)}.Item()
}

var errPruned = errors.New("its items have been pruned")

// OutcomeOf returns the outcome of a plan, or nil if it has not finished.
func OutcomeOf(ctx context.Context, plans *plan.Service, r *plan.Record) (*Outcome, error) {
	sealed, err := plans.Outcome(ctx, r)
	if sealed == nil {
		return nil, err
	}
	return ReadOutcome(sealed)
}

// ReadOutcome reads the receipt that ended a rights plan.
func ReadOutcome(r *receipt.Receipt) (*Outcome, error) {
	h := r.Header()
	o := &Outcome{ID: r.ID(), Plan: statement.ReadOutcome(h).Plan, Status: h.Status, Ended: h.Ended}
	if r.Shown() < h.Size {
		return nil, fmt.Errorf("the outcome %s is %s, and %w", o.ID, o.Status, errPruned)
	}
	for _, item := range r.Items() {
		step := statement.ReadStep(item)
		var params any = &o.summary
		if item.Name == itemAsset {
			o.Assets = append(o.Assets, &AssetOutcome{URN: step.Subject, Status: item.Status})
			params = o.Assets[len(o.Assets)-1]
		}
		if json.Unmarshal(step.Params, params) != nil {
			o.Assets = nil
			break
		}
	}
	if len(o.Assets) == 0 {
		return nil, fmt.Errorf("%s is not the outcome of a rights plan", o.ID)
	}
	return o, nil
}
