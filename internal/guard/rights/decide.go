package rights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

// What a decision can have in place of actions.
const (
	NoAction = "no_action"
	Escalate = "escalate"
)

// A Decision says what is to be done with one descendant, and why.
type Decision struct {
	URN      string   `json:"urn"`
	Actions  []string `json:"actions"`
	Rule     string   `json:"rule"`
	Priority int      `json:"priority"`
	Class    string   `json:"class"`
	Purposes []string `json:"purposes"`
	// AffectedBy is the asset itself, or one above it, that uses a lost purpose.
	AffectedBy string   `json:"affected_by,omitempty"`
	Missing    []string `json:"missing_evidence"`
	// Hops is the length of a shortest path, and Parents start with the last edge of it.
	Hops    int      `json:"hops"`
	Parents []string `json:"parents"`
}

func (d *Decision) is(action string) bool { return d.Actions[0] == action }

// An Assessment is an event with the decision on each descendant.
type Assessment struct {
	Event *Event
	// Decisions are by priority, the highest first, and then by URN.
	Decisions []*Decision
	// Outage is why some lineage could not be read.
	Outage error

	byURN    map[string]*Decision
	reasons  map[string]string
	request  *gate.Request
	verdict  *gate.Decision
	branches []string
}

func (a *Assessment) index() {
	a.byURN = make(map[string]*Decision, len(a.Decisions))
	for _, d := range a.Decisions {
		a.byURN[d.URN] = d
	}
}

// Reason puts a decision in words. It quotes the catalog, and no digest covers it.
func (a *Assessment) Reason(d *Decision) string { return a.reasons[d.URN] }

// With whole paths, what is printed about a long chain would grow with its square.
const (
	maxPaths     = 4
	maxPathNodes = 16
	elided       = "..."
)

// Paths returns a shortest path from the source through each of the first few
// parents. The middle of a long one is left out.
func (a *Assessment) Paths(d *Decision) [][]string {
	paths := [][]string{}
	for _, parent := range d.Parents[:min(len(d.Parents), maxPaths)] {
		path := []string{d.URN}
		for above := a.byURN[parent]; above != nil && len(above.Parents) > 0; above = a.byURN[above.Parents[0]] {
			if len(path) == maxPathNodes-1 {
				path[len(path)-1] = elided
				break
			}
			path = append(path, above.URN)
		}
		if !slices.Contains(path[1:], d.URN) {
			path = append(path, a.Event.Source)
			slices.Reverse(path)
			paths = append(paths, path)
		}
	}
	return paths
}

// Names gives the names by which people know the entities of a path.
func Names(path []string) []string {
	names := make([]string, len(path))
	for i, entity := range path {
		names[i] = gate.Name(entity)
	}
	return names
}

// tainted returns the descendants that are not known to be unaffected.
func (a *Assessment) tainted() (urns []string) {
	for _, d := range a.Decisions {
		if !d.is(NoAction) {
			urns = append(urns, d.URN)
		}
	}
	return urns
}

// Assess decides on every descendant. It only reads the catalog.
func (x *Executor) Assess(ctx context.Context, e *Event) (*Assessment, error) {
	if x.Gate.Catalog == nil {
		return nil, errors.New("lineage comes from a catalog, and none is configured; give --catalog FILE or --datahub URL")
	}
	g, err := x.readGraph(ctx, e)
	if err != nil {
		return nil, err
	}
	a := &Assessment{Event: e, Outage: g.outage, reasons: map[string]string{}, request: &gate.Request{
		Kind: gate.KindRights, Actor: e.Requester, Operation: actionRevoke, Effect: gate.Remove,
		Facts: gate.Facts{"rights.lost": e.Lost()}, Targets: make([]gate.Target, len(g.nodes)),
	}}
	for i, n := range g.nodes {
		a.request.Targets[i] = gate.Target{URN: n.urn, Facts: n.facts(e)}
	}
	if err := x.Gate.Describe(ctx, a.request.Targets); err != nil {
		return nil, fmt.Errorf("cannot read the catalog: %w", err)
	}
	if a.branches, err = x.allowedBranches(ctx, e); err != nil {
		return nil, fmt.Errorf("cannot read the replacement's lineage: %w", err)
	}
	a.verdict = (&gate.Decision{Verdict: gate.Allow, Severity: "info", Rules: []string{}, Policy: x.Gate.Policy.Digest(gate.KindRights)})
	if len(g.nodes) > 0 {
		a.verdict = x.Gate.Policy.Evaluate(a.request)
	}
	hits := make([][]gate.Hit, len(g.nodes))
	for _, hit := range a.verdict.Hits {
		hits[hit.Index] = append(hits[hit.Index], hit)
	}
	a.Decisions = make([]*Decision, len(g.nodes))
	for i, n := range g.nodes {
		a.Decisions[i], a.reasons[n.urn] = n.decide(hits[i])
	}
	slices.SortFunc(a.Decisions, func(a, b *Decision) int { return cmp.Or(b.Priority-a.Priority, cmp.Compare(a.URN, b.URN)) })
	a.index()
	a.branches = slices.DeleteFunc(a.branches, func(asset string) bool { return a.byURN[asset] != nil || asset == e.Source })
	return a, ctx.Err()
}

// allowedBranches returns the replacement and what is built from it, where bound.
func (x *Executor) allowedBranches(ctx context.Context, e *Event) ([]string, error) {
	if e.Replacement == "" || len(x.Bindings) == 0 {
		return nil, nil
	}
	reach := x.Gate.Catalog.Descendants(ctx, e.Replacement, math.MaxInt, maxDescendants)
	bound := slices.DeleteFunc(slices.Concat(reach.Order, reach.Siblings[e.Replacement], []string{e.Replacement}), func(asset string) bool { _, ok := x.Bindings[asset]; return !ok })
	return bound, reach.Err
}

func (n *node) facts(e *Event) gate.Facts {
	facts := gate.Facts{
		"rights.reached": n.hops > 0, "rights.resolved": !n.unresolved, "rights.class": n.class,
		"rights.purposes": n.purposes, "rights.purposes_missing": len(n.purposes) == 0 && e.takesAway(),
		"rights.restorable": n.rebuildable && e.Replacement != "", "rights.exposure": n.exposure, "rights.criticality": n.criticality,
	}
	// An asset that the event does not cover is not purged merely because one of its ancestors is affected.
	if affected := n.affectedBy != ""; (affected || !n.doubtful) && !slices.Contains(n.missing, missingLicense) {
		facts["rights.affected"] = affected
	}
	return facts
}

// decide escalates unless the hits agree on steps, or on allowing the asset.
func (n *node) decide(hits []gate.Hit) (d *Decision, reason string) {
	d = &Decision{
		URN: n.urn, Class: n.class, Purposes: n.purposes, AffectedBy: n.affectedBy, Hops: n.hops, Parents: append([]string{}, n.parents...),
		Missing: append(append([]string{}, n.missing...), n.unreadable...),
	}
	if n.class == unknownClass {
		d.Missing = append(d.Missing, missingClass)
	}
	hit := gate.Hit{Verdict: gate.Deny, Message: "No rule of the policy matches."}
	for _, decisive := range []func(gate.Hit) bool{
		func(h gate.Hit) bool { return h.Verdict == gate.Deny || h.Undecided },
		func(h gate.Hit) bool { return len(h.Steps) > 0 },
		func(h gate.Hit) bool { return h.Verdict.Blocks() },
		func(h gate.Hit) bool { return h.Group != "" },
	} {
		if i := slices.IndexFunc(hits, decisive); i >= 0 {
			hit = hits[i]
			break
		}
	}
	d.Rule, reason = hit.Rule, hit.Message
	switch {
	case hit.Undecided:
		d.Actions, reason = []string{Escalate}, "The rule cannot be decided without the missing evidence."
		d.Missing = append(d.Missing, slices.DeleteFunc(slices.Clone(hit.Unknown), func(fact string) bool { return fact == "rights.affected" })...)
	case hit.Verdict != gate.Deny && len(hit.Steps) > 0:
		d.Actions = inStageOrder(hit.Steps)
	case hit.Verdict.Blocks():
		d.Actions = []string{Escalate}
		if hit.Next != "" {
			reason += " " + hit.Next
		}
	default:
		d.Actions = []string{NoAction}
	}
	slices.Sort(d.Missing)
	d.Missing, d.Priority = slices.Compact(d.Missing), n.priority(d.is(Escalate))
	return d, reason
}
