package rights

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
)

// The first step of a plan stands for the event itself. The others are named after
// their actions, with undoPrefix in a plan that undoes another.
const (
	actionRevoke    = "revoke"
	actionReinstate = "reinstate"
	undoPrefix      = "undo-"

	actionRebuild = "rebuild"
	actionRetrain = "retrain"
	actionReplace = "replace"

	hazardIrreversible = "irreversible-effects"
)

// terms are the parameters of a plan's first step. Policy is a digest, and Undoes
// a plan's id. The other strings are commitments to held JSON.
type terms struct {
	Event     string `json:"event"`
	Decisions string `json:"decisions"`
	// Bindings maps URNs to the commitments of their bindings.
	Bindings string `json:"bindings"`
	Policy   string `json:"policy,omitempty"`
	Undoes   string `json:"undoes,omitempty"`
	// Remains maps URNs to the actions that cannot be undone.
	Remains string `json:"remains,omitempty"`
	Round   int64  `json:"round,omitzero"`
}

// actionParams are the parameters of the other steps.
type actionParams struct {
	Rule string `json:"rule,omitempty"`
	// Binding is a commitment to held YAML, or empty for a manual task.
	Binding string `json:"binding,omitempty"`
}

// details are what a plan's first step commits to.
type details struct {
	terms
	Assessment
	bindings map[string]string
	remains  map[string][]string
}

var errMalformed = errors.New("this is not a rights plan as this Counterfoil writes one; upgrade it, or plan again")

func readDetails(f *plan.File) (*details, error) {
	d, first := new(details), f.Plan.Steps[0]
	if f.Plan.Kind != Kind || json.Unmarshal(first.Params, &d.terms, json.RejectUnknownMembers(true)) != nil ||
		first.Action != map[bool]string{false: actionRevoke, true: actionReinstate}[d.undoes()] {
		return nil, errMalformed
	}
	read := func(commitment string, value any) error { return f.Decode(commitment, value, errMalformed) }
	err := cmp.Or(read(d.terms.Event, &d.Assessment.Event), read(d.terms.Decisions, &d.Assessment.Decisions), read(d.Bindings, &d.bindings))
	if d.undoes() {
		err = cmp.Or(err, read(d.Remains, &d.remains))
	}
	if err != nil {
		return nil, err
	}
	if d.event() == nil || slices.ContainsFunc(d.decisions(), func(d *Decision) bool { return d == nil || len(d.Actions) == 0 }) {
		return nil, errMalformed
	}
	d.index()
	return d, nil
}

func (d *details) event() *Event          { return d.Assessment.Event }
func (d *details) decisions() []*Decision { return d.Assessment.Decisions }
func (d *details) undoes() bool           { return d.Undoes != "" }

// holdBinding returns "" for an asset that has none.
func (x *Executor) holdBinding(f *plan.File, asset string) string {
	binding, ok := x.Bindings[asset]
	if !ok {
		return ""
	}
	text, _ := yaml.Marshal(binding) // It was read from YAML.
	return f.Hold(x.Key, string(text))
}

func (x *Executor) hold(f *plan.File, value any) string {
	return f.Hold(x.Key, string(plan.Canonical(value)))
}

func inStageOrder(actions []string) []string {
	return slices.DeleteFunc(slices.Clone(connector.Actions), func(action string) bool { return !slices.Contains(actions, action) })
}

// file turns an assessment into a plan.
func (x *Executor) file(a *Assessment) *plan.File {
	f := &plan.File{Plan: plan.Plan{Kind: Kind, Requester: a.Event.Requester, Approvers: a.verdict.Approvers}}
	bindings := map[string]string{}
	for _, d := range a.Decisions {
		if commitment := x.holdBinding(f, d.URN); commitment != "" {
			bindings[d.URN] = commitment
		}
	}
	for _, asset := range a.branches {
		bindings[asset] = x.holdBinding(f, asset)
	}
	f.Plan.Steps = []plan.Step{{Action: actionRevoke, Subject: a.Event.Source, Params: plan.Canonical(terms{
		Event: x.hold(f, a.Event), Decisions: x.hold(f, a.Decisions), Bindings: x.hold(f, bindings), Policy: a.verdict.Policy,
	})}}
	type task struct{ asset, action string }
	numbers, ordered := map[task]int{}, a.inBuildOrder()
	for _, action := range connector.Actions {
		for _, d := range ordered {
			if !slices.Contains(d.Actions, action) {
				continue
			}
			step := plan.Step{Action: action, Subject: d.URN, Params: plan.Canonical(actionParams{d.Rule, bindings[d.URN]})}
			if slices.ContainsFunc(connector.For(x.Bindings[d.URN], action), irreversible) {
				step.Hazards = []string{hazardIrreversible}
			}
			// Nothing is made again on top of, or out of, what is still revoked.
			before := map[string][]task{actionRebuild: {{d.URN, connector.Purge}}, actionReplace: {{d.URN, actionRetrain}}}[action]
			if action == actionRebuild || action == actionRetrain {
				for _, parent := range d.Parents {
					before = append(before, task{parent, actionRebuild}, task{parent, actionRetrain})
				}
			}
			for _, needed := range before {
				if n := numbers[needed]; n > 0 {
					step.Needs = append(step.Needs, n)
				}
			}
			f.Plan.Steps = append(f.Plan.Steps, step)
			numbers[task{d.URN, action}] = len(f.Plan.Steps)
		}
	}
	return f
}

func irreversible(c connector.Connector) bool {
	_, undo := c.Describe()
	return undo == ""
}

// inBuildOrder sorts by class and then by priority, and moves ahead of each asset
// what it is built from.
func (a *Assessment) inBuildOrder() (ordered []*Decision) {
	byClass := slices.Clone(a.Decisions)
	slices.SortStableFunc(byClass, func(a, b *Decision) int { return slices.Index(classes, a.Class) - slices.Index(classes, b.Class) })
	seen := make(map[*Decision]bool, len(byClass))
	var visit func(*Decision)
	visit = func(d *Decision) {
		if d == nil || seen[d] {
			return
		}
		seen[d] = true
		for _, parent := range d.Parents {
			visit(a.byURN[parent])
		}
		ordered = append(ordered, d)
	}
	for _, d := range byClass {
		if !d.is(Escalate) && !d.is(NoAction) {
			visit(d)
		}
	}
	return ordered
}

// A task is a step that acts on a descendant, as the plan has it.
type task struct {
	actionParams
	action     string
	undo       bool
	connectors []connector.Connector
}

func readTask(f *plan.File, step plan.Step) (*task, error) {
	t := new(task)
	t.action, t.undo = strings.CutPrefix(step.Action, undoPrefix)
	if json.Unmarshal(step.Params, &t.actionParams, json.RejectUnknownMembers(true)) != nil || !slices.Contains(connector.Actions, t.action) {
		return nil, errMalformed
	}
	if t.Binding == "" {
		return t, nil
	}
	text, _, err := f.Text(t.Binding)
	if err != nil {
		return nil, err
	}
	var binding connector.Binding
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if decoder.Decode(&binding) != nil || binding.Validate() != nil {
		return nil, errMalformed
	}
	t.connectors = connector.For(binding, t.action)
	if t.undo {
		t.connectors = slices.DeleteFunc(t.connectors, irreversible)
	}
	return t, nil
}

// Describe says what a step will do, and whether that can be undone.
func (*Executor) Describe(f *plan.File, step plan.Step) ([]string, error) {
	if step.Action == actionRevoke || step.Action == actionReinstate {
		d, err := readDetails(f)
		if err != nil || string(step.Params) != string(f.Plan.Steps[0].Params) {
			return nil, cmp.Or(err, errMalformed)
		}
		return d.describe(), nil
	}
	t, err := readTask(f, step)
	if err != nil {
		return nil, err
	}
	lines := []string{step.Action + " " + step.Subject}
	if t.Rule != "" {
		lines[0] += ", under " + t.Rule
	}
	if len(t.connectors) == 0 {
		lines = append(lines, "a manual task, since no connector is bound for it; it stays residual")
	}
	for _, c := range t.connectors {
		switch apply, undo := c.Describe(); {
		case t.undo:
			lines = append(lines, undo)
		case undo == "":
			lines = append(lines, apply+"; this cannot be undone")
		default:
			lines = append(lines, apply+"; an undo would "+undo)
		}
	}
	return lines, nil
}

func (d *details) describe() (lines []string) {
	e := d.event()
	if d.undoes() {
		lines = append(lines, fmt.Sprintf("reinstate %s, undoing %s for version %d of %s", e.Source, d.Undoes, e.Version, e.ID),
			"stop flagging later agent decisions; those already in quarantine stay there")
		for _, each := range d.decisions() {
			if actions := d.remains[each.URN]; actions != nil {
				lines = append(lines, fmt.Sprintf("cannot undo %s of %s", strings.Join(actions, " and "), each.URN))
			}
		}
		return lines
	}
	lines = append(lines, fmt.Sprintf("revoke rights to %s, by version %d of %s, from %s", e.Source, e.Version, e.ID, e.EffectiveAt.Format(timeLayout)),
		"before: "+e.Prior.describe(), "after: "+e.New.describe(), "reason: "+e.Reason)
	if e.Replacement != "" {
		lines = append(lines, "replacement: "+e.Replacement)
	}
	if e.takesAway() {
		lines = append(lines, fmt.Sprintf("open campaigns for the agent decisions that used it or one of %d descendants; an undo would not release them", len(d.tainted())))
	}
	for _, each := range d.decisions() {
		if each.is(Escalate) {
			lines = append(lines, fmt.Sprintf("escalate %s, under %s %v", each.URN, each.Rule, each.Missing))
		}
	}
	return append(lines, Disclaimer)
}

const timeLayout = "2006-01-02T15:04:05Z"

func (l *License) describe() string {
	return fmt.Sprintf("%s, %s, for %s, in %s", l.ID, l.State,
		cmp.Or(strings.Join(l.Purposes, ", "), "nothing"), cmp.Or(strings.Join(l.Environments, ", "), "every environment"))
}
