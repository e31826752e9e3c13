// Package linkage follows the links between runs, and says what each inherits from those
// that it rests on. With package materiality it is the whole of a campaign's rules. It is
// pure, so that the engine and the offline verifier run the same code.
package linkage

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// Rules are those of one campaign.
type Rules struct {
	*materiality.Subject
	// Since is the start of the look-back window, if there is one.
	Since time.Time
	// Quarantine lists the states that quarantine.
	Quarantine []materiality.State
}

// Strict reports whether being unknown quarantines. Every such run then needs a finding.
func (r Rules) Strict() bool { return slices.Contains(r.Quarantine, materiality.Unknown) }

// Judge returns what the campaign makes of a run by itself.
func (r Rules) Judge(run *usage.Run) Verdict {
	if run.Started.Before(r.Since) {
		return Verdict{Direct: materiality.Because(materiality.BeforeWindow)}
	}
	return Verdict{Direct: r.Assess(run), Concerned: r.Concerns(run)}
}

// Lists reports whether a run that has been solved gets a sealed finding, or is counted as unaffected.
func (r Rules) Lists(n *Node) bool {
	return n.Concerned || n.in != nil || r.Strict() && n.Direct.State == materiality.Unknown
}

// A Node is what is kept of a run. Links are not kept pair by pair, since a conversation of
// n turns has n² of them, but as [usage.Ties].
type Node struct {
	ID, Trace      string
	Started, Ended time.Time
	Amends         []string
	Ties           usage.Ties
	Irreversible   []string
	// PointsBack says that the run names or shows earlier ones.
	Withheld, PointsBack bool

	Amended    bool
	Superseded *Supersession
	// Complete says that every run that this one points to is at hand, and Unfollowed
	// that they were too many.
	Complete, Unfollowed bool

	Verdict
}

// NewNode leaves out the run's links unless they count.
func NewNode(run *usage.Run, linked bool) Node {
	n := Node{
		ID: run.ID, Trace: run.TraceID, Started: run.Started, Ended: run.Ended, Amends: run.Amends,
		Irreversible: run.Irreversible(), Withheld: run.Withheld(),
	}
	if linked {
		n.Ties, n.PointsBack = run.Ties(), run.Has(usage.MayHideTurns)
	}
	return n
}

// Replaced reports whether a later receipt stands in the run's place.
func (n *Node) Replaced() bool { return n.Amended || n.Superseded != nil }

// InheritIDs lets a run be cited by the ids of all the receipts that it amends. AmendsOf
// says which receipts another amends.
func (n *Node) InheritIDs(amendsOf func(id string) []string) {
	ids := slices.Clone(n.Amends)
	for i := 0; i < len(ids) && !n.Amended; i++ {
		// The ties may be shared with a copy of the node.
		n.Ties.Gives = append(slices.Clip(n.Ties.Gives), usage.Tie{Topic: usage.Topic{Link: usage.Cites, Key: ids[i]}, At: n.Started.UnixMicro()})
		ids = append(ids, slices.DeleteFunc(slices.Clone(amendsOf(ids[i])), func(id string) bool { return slices.Contains(ids, id) })...)
	}
}

// A Verdict is what one campaign makes of a node.
type Verdict struct {
	// Direct is the finding by what the run used itself, whether or not it is replaced.
	Direct materiality.Finding
	// Concerned says that the run used the cause, even if in a harmless way.
	Concerned bool
	Accepted  *Release
	// in is the worst that the run inherits, and out what it hands on.
	in, out *taint
}

// Origin returns the run from which the worst that this one inherits started, or nil.
func (v *Verdict) Origin() *Node {
	if v.in == nil {
		return nil
	}
	return v.in.origin
}

// HandsOn reports whether a run that rested on this one would inherit anything.
func (v *Verdict) HandsOn() bool { return v.out != nil }

// A Supersession is the outcome that replaced a run, with how the answers compare.
type Supersession struct{ Outcome, Answer string }

// The answers that bear on the runs which rest on a superseded one.
const AnswerSame, AnswerChanged = "same", "changed"

// A Release is the outcome that settled a run when it was in a state.
type Release struct {
	Outcome, Run string
	State        materiality.State
}

// WholeTrace takes a span link to point to every run of its trace.
func WholeTrace(topic usage.Topic) usage.Topic {
	if topic.Link == usage.SpanLink {
		topic.Detail = ""
	}
	return topic
}

type arrival struct {
	node *Node
	at   int64
}
