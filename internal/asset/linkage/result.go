package linkage

import (
	"cmp"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// maxChain bounds the receipts in a finding, so that a chain of n runs does not hold n² ids.
const maxChain = 24

// A Result is a campaign's finding about a run, with what follows from it.
type Result struct {
	materiality.Finding
	Quarantined bool
	// AcceptedIn is the outcome that released the run. If that is about an earlier run of
	// the chain, ReleasedBy is its receipt.
	AcceptedIn, ReleasedBy string
	Irreversible           []string
}

// Worsens reports whether the result says more against its run than an earlier one. A part
// that may not revise a campaign can do only that.
func (r *Result) Worsens(before *Result) bool {
	worse := r.State.Outranks(before.State) && (r.Quarantined || !before.Quarantined)
	newlyHeld := r.Quarantined && !before.Quarantined && before.AcceptedIn == "" && !before.State.Outranks(r.State)
	return worse || newlyHeld
}

// Result returns that of a node which has been solved.
func (r Rules) Result(n *Node) Result {
	if n.Replaced() {
		return Result{Finding: materiality.Because(materiality.Replaced)}
	}
	f := Result{Finding: n.Direct}
	var released *Release
	if n.inherits(r.Strict()) {
		f.Finding, released = n.in.finding(), n.in.released
	}
	if f.State == materiality.Unaffected {
		return f
	}
	f.Irreversible = n.Irreversible
	if n.Accepted != nil && !f.State.Outranks(n.Accepted.State) {
		released = n.Accepted
	}
	if released == nil {
		f.Quarantined = f.Quarantines(r.Quarantine)
		return f
	}
	f.AcceptedIn = released.Outcome
	if released.Run != n.ID {
		f.ReleasedBy = released.Run
	}
	return f
}

// inherits reports whether a run's finding comes from another, and not from what it used itself.
func (n *Node) inherits(strict bool) bool {
	if n.in == nil || n.Direct.State == materiality.Unaffected {
		return n.in != nil
	}
	own := taint{state: n.Direct.State, blind: n.Direct.Blind()}
	return n.in.rank(strict) > own.rank(strict)
}

func (t *taint) finding() materiality.Finding {
	origin := t.origin.Direct
	f := materiality.Finding{
		State: t.state, Change: origin.Change, Field: origin.Field, Used: origin.Used, Path: origin.Path, Gaps: origin.Gaps,
		Origin: cmp.Or(origin.Origin, origin.Reason), Skipped: max(t.depth-maxChain, 0),
	}
	switch {
	case t.state == materiality.Stale:
		f.Reason = materiality.RestsOnChanged
	case t.state == materiality.AtRisk:
		f.Reason = materiality.RestsOnAffected
	case t.guessed:
		f.Reason = materiality.MayRestOn
	default:
		f.Reason = materiality.RestsOnUnknown
	}
	length := min(t.depth, maxChain)
	f.Chain, f.Links = make([]string, length), make([]usage.Link, length)
	f.Chain[0], f.Links[0] = t.origin.ID, t.first
	for i, step := length-1, t; i > 0; i, step = i-1, step.before {
		f.Chain[i], f.Links[i] = step.from.ID, step.link
	}
	return f
}
