package rights

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// itemHolding names the item of a step's outcome whose parameters are a holding.
const itemHolding = "holding"

// A holding says through which kinds of connector an event holds a step's asset, for the
// step's action, once the step has ended.
type holding struct {
	// Event is the commitment to its content.
	Event      string   `json:"event"`
	EventID    string   `json:"event_id"`
	Version    int64    `json:"version"`
	Connectors []string `json:"connectors"`
}

// Derived offers the tables that say which events were applied and what they hold.
func Derived(plans *plan.Service) audit.Derived {
	return plans.Derive("rights", []string{"rights_events", "rights_holds"}, func(ctx context.Context) ([]plan.Difference, error) {
		d := &derivation{
			plans: plans, eventOfPlan: map[string]string{}, events: map[string]*loggedEvent{},
			holds: map[holdKey]map[string]*loggedHold{}, busy: map[holdKey]bool{},
		}
		if err := d.readLog(ctx); err != nil {
			return nil, err
		}
		holds, err := d.compareHolds(ctx)
		if err != nil {
			return nil, err
		}
		events, err := d.compareEvents(ctx)
		return append(holds, events...), err
	})
}

// A derivation is what the log's outcomes say about events and holds.
type derivation struct {
	plans *plan.Service
	// eventOfPlan gives commitments, by which events has its entries.
	eventOfPlan map[string]string
	events      map[string]*loggedEvent
	// holds are by the kind of connector.
	holds map[holdKey]map[string]*loggedHold
	// busy are the holds that a step is changing now.
	busy map[holdKey]bool
}

type holdKey struct{ asset, event, action string }

type loggedEvent struct {
	storedEvent
	// order counts the events that the log named before it.
	order int
	busy  bool
}

// A loggedHold that is not certain may be there or not: its step failed, or its approvals
// no longer hold. Such a hold is never made, and never lifted.
type loggedHold struct {
	certain, done bool
	plan          string
	step          int
}

// eventOf returns the commitment to a plan's event, or "" for nil or another kind of plan.
func eventOf(r *plan.Record) string {
	var t terms
	if r == nil || r.Plan.Kind != Kind || json.Unmarshal(r.Plan.Steps[0].Params, &t) != nil {
		return ""
	}
	return t.Event
}

func (d *derivation) event(commitment string) *loggedEvent {
	if d.events[commitment] == nil {
		d.events[commitment] = &loggedEvent{storedEvent: storedEvent{Digest: commitment}, order: len(d.events)}
	}
	return d.events[commitment]
}

func (d *derivation) readLog(ctx context.Context) error {
	err := d.plans.InProgress(ctx, func(r *plan.Record, step plan.Step) {
		if event := eventOf(r); event != "" {
			d.busy[holdKey{step.Subject, event, strings.TrimPrefix(step.Action, undoPrefix)}] = true
			d.event(event).busy = true
		}
	})
	if err != nil {
		return err
	}
	names := []string{actionRevoke, actionReinstate, itemEvent}
	for _, action := range connector.Actions {
		names = append(names, action, undoPrefix+action)
	}
	return d.plans.EachOutcome(ctx, names, func(o *plan.LoggedOutcome) error { return d.readOutcome(ctx, o) })
}

func (d *derivation) readOutcome(ctx context.Context, o *plan.LoggedOutcome) error {
	if o.Step == nil {
		var s summary
		if e := d.events[d.eventOfPlan[o.Plan]]; e != nil && e.ID == "" && json.Unmarshal(o.Done.Params, &s) == nil {
			e.ID, e.Version = s.EventID, s.Version
		}
		return nil
	}
	var t terms
	_ = json.Unmarshal(o.Done.Params, &t) // Only a plan's first step has them.
	stated := holdingIn(o.Items)
	commitment := cmp.Or(d.eventOfPlan[o.Plan], stated.Event, t.Event)
	if commitment == "" {
		r, err := d.plans.Intact(ctx, o.Plan)
		if err != nil {
			return err
		}
		commitment = cmp.Or(eventOf(r), o.Plan)
	}
	e := d.event(commitment)
	// The round is part of a revocation's cause. If it were too low, the next revocation would get a
	// cause that has ended already.
	if o.Done.Action == actionReinstate && o.Cause == "" {
		e.Round = max(e.Round, t.Round+1)
	}
	if o.Holds {
		d.eventOfPlan[o.Plan] = commitment
		e.ID, e.Version = cmp.Or(e.ID, stated.EventID), cmp.Or(e.Version, stated.Version)
		e.Plan = cmp.Or(e.Plan, o.Plan)
		e.Applied = e.Applied || executed(o)
	}
	if o.Done.Action != actionRevoke && o.Done.Action != actionReinstate {
		d.readHolds(o, commitment, stated)
	}
	return nil
}

// executed is false for a step that was refused or skipped before it could do anything.
func executed(o *plan.LoggedOutcome) bool {
	return slices.Contains([]string{"", ActionFailed, VerificationFailed, NoAdapter}, o.Cause)
}

// holdingIn returns the zero value for a step that was not executed, and for an outcome
// from before they had one.
func holdingIn(items []dbom.Item) (h holding) {
	for _, item := range items {
		if item.Name == itemHolding && json.Unmarshal(statement.ReadStep(item).Params, &h) == nil {
			return h
		}
	}
	return holding{}
}

func (d *derivation) readHolds(o *plan.LoggedOutcome, event string, stated holding) {
	action, undo := strings.CutPrefix(o.Done.Action, undoPrefix)
	key := holdKey{o.Done.Subject, event, action}
	if d.holds[key] == nil {
		d.holds[key] = map[string]*loggedHold{}
	}
	holds := d.holds[key]
	for _, kind := range connector.Kinds {
		probe := slices.IndexFunc(o.Items, func(item dbom.Item) bool { return item.Type == dbom.TypeEvaluation && item.Name == kind })
		held := &loggedHold{certain: true, done: probe >= 0 || undo, plan: o.Plan, step: *o.Step}
		switch {
		case o.Holds && stated.Event != "":
			if !slices.Contains(stated.Connectors, kind) {
				delete(holds, kind)
			} else if !undo || holds[kind] == nil || !holds[kind].certain {
				holds[kind] = held
			}
		case undo:
			if o.Holds && d.released(o, key, kind, probe) {
				delete(holds, kind)
			}
		case o.Holds && probe >= 0:
			holds[kind] = held
		case holds[kind] == nil && (o.Status == plan.Failed || !o.Holds):
			holds[kind] = new(loggedHold)
		}
	}
}

// released reads an undo whose outcome has no holding. A hold went if its target was seen
// restored, or was left to other holds. A service's goes whatever the probe saw.
func (d *derivation) released(o *plan.LoggedOutcome, key holdKey, kind string, probe int) bool {
	if probe >= 0 {
		return kind == connector.HTTPTarget || o.Items[probe].Status == dbom.StatusOK
	}
	if o.Status != stepHeld && (kind != connector.HTTPTarget || !executed(o)) {
		return false
	}
	for other, holds := range d.holds {
		if other != key && other.asset == key.asset && holds[kind] != nil {
			return true
		}
	}
	return false
}

func (d *derivation) compareHolds(ctx context.Context) (found []plan.Difference, err error) {
	stored, err := readContainments(ctx, d.plans.Ledger, ``)
	if err != nil {
		return nil, err
	}
	present := map[*loggedHold]bool{}
	for _, h := range stored {
		key := holdKey{h.Asset, h.Event, h.Action}
		logged := d.holds[key][connector.KindOf(h.Target)]
		present[logged] = true
		if logged == nil && !d.busy[key] {
			found = append(found, plan.Difference{Detail: fmt.Sprintf("%q is held for %q, and the log does not say so", h.Asset, h.Action), Mend: h.remove})
		}
	}
	for key, holds := range d.holds {
		for kind, logged := range holds {
			if !logged.certain || present[logged] || d.busy[key] {
				continue
			}
			h := containment{Asset: key.asset, Event: key.event, Action: key.action, Done: logged.done}
			if h.Target, err = d.target(ctx, logged, kind, key.action); err != nil {
				return nil, err
			}
			found = append(found, plan.Difference{Detail: fmt.Sprintf("the log says that %q is under a %s by %s, and it is not held", h.Asset, h.Action, kind), Mend: h.put})
		}
	}
	return found, nil
}

// target needs the plan's binding for a table or for files, since no receipt names those.
func (d *derivation) target(ctx context.Context, logged *loggedHold, kind, action string) (string, error) {
	target := connector.TargetOf(kind, action)
	r, err := d.plans.Intact(ctx, logged.plan)
	if r == nil || logged.step < 1 || logged.step > len(r.Plan.Steps) {
		return target, err
	}
	t, err := readTask(r.File, r.Plan.Steps[logged.step-1])
	if err != nil {
		return target, nil //nolint:nilerr // Its text was erased.
	}
	for _, c := range t.connectors {
		if connector.KindOf(c.Target()) == kind {
			target = c.Target()
		}
	}
	return target, nil
}

type eventVersion struct {
	id      string
	version int64
}

func (d *derivation) compareEvents(ctx context.Context) (found []plan.Difference, err error) {
	rows, err := readEvents(ctx, d.plans.Ledger, ``)
	if err != nil {
		return nil, err
	}
	stored := map[eventVersion]storedEvent{}
	for _, row := range rows {
		stored[eventVersion{row.ID, row.Version}] = row
	}
	applied := map[eventVersion]*loggedEvent{}
	for _, e := range d.events {
		key := eventVersion{e.ID, e.Version}
		if e.Applied && e.ID != "" && (applied[key] == nil || applied[key].order < e.order) {
			applied[key] = e
		}
	}
	for key, row := range stored {
		e := d.events[row.Digest]
		switch {
		case applied[key] != nil:
		case e == nil && (row.Applied || row.Round != 0):
			row.Applied, row.Round = false, 0
			found = append(found, row.differs("is stored as applied, and the log does not say so", row.put))
		case e != nil && e.ID != "" && key != (eventVersion{e.ID, e.Version}):
			found = append(found, row.differs("has the content of another", row.remove))
		}
	}
	for key, e := range applied {
		row := stored[key]
		if row.Digest == e.Digest && row.Applied && (row.Round == e.Round || e.busy) {
			continue
		}
		found = append(found, e.differs("is not stored as the log says that it was applied", e.put))
	}
	return found, nil
}

func (e storedEvent) differs(how string, mend func(db.Session) error) plan.Difference {
	return plan.Difference{Detail: fmt.Sprintf("version %d of the rights event %q %s", e.Version, e.ID, how), Mend: mend}
}
