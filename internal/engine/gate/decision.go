// Package gate judges an action before it happens.
//
// [Policy.Evaluate] is a pure function of a request, the facts about its targets
// and rules written in CEL. A [Gate] gathers those facts from the catalog and
// records each decision as a receipt.
package gate

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// The kinds of request. Each has facts and packs of its own.
const (
	KindCall   = "call"
	KindChange = "change"
	KindRights = "rights"
)

// The effects of a request.
const (
	Read   = "read"
	Write  = "write"
	Remove = "remove"
)

// A Verdict says whether an action may go ahead.
type Verdict string

// The verdicts, from the mildest to the strictest.
const (
	Allow  Verdict = "allow"
	Warn   Verdict = "warn"
	Redact Verdict = "redact"
	Review Verdict = "review"
	Deny   Verdict = "deny"
)

var (
	kinds      = []string{KindCall, KindChange, KindRights}
	effects    = []string{Read, Write, Remove}
	verdicts   = []Verdict{Allow, Warn, Redact, Review, Deny}
	severities = []string{"info", "low", "medium", "high", "critical"}
)

// Blocks reports whether the action must not go ahead as it is.
func (v Verdict) Blocks() bool { return v == Review || v == Deny }

// higher returns whichever of a and b comes later in a scale.
func higher[T comparable](scale []T, a, b T) T {
	if slices.Index(scale, b) > slices.Index(scale, a) {
		return b
	}
	return a
}

// A Request is an action with all that is known about it.
type Request struct {
	Kind, Actor, Operation, Effect string
	// Facts hold for every target that has no fact of the same name.
	Facts   Facts
	Targets []Target
	// Concerns are the evidence for a call's facts about recalls.
	Concerns []impact.Concern
}

// A Target is an asset that a request acts on.
type Target struct {
	// URN is empty if the asset could not be identified.
	URN, Column string
	Facts       Facts
}

// A Decision is what a policy says about a request.
type Decision struct {
	Verdict  Verdict `json:"verdict"`
	Severity string  `json:"severity"`
	// Rules are the ids of the hits, each once.
	Rules []string `json:"rules"`
	// Hits are in the order of the targets, and then of the policy.
	Hits []Hit `json:"hits"`
	// Effects are those of all hits together.
	Effects
	// Policy is the digest of the rules for this kind of request.
	Policy string `json:"policy"`
}

// A Hit is a rule that matched a target, or could not be ruled out.
type Hit struct {
	Rule string `json:"rule"`
	// Index is the target's place in the request, or 0 if that has none.
	Index    int     `json:"-"`
	Target   string  `json:"target,omitempty"`
	Column   string  `json:"column,omitempty"`
	Group    string  `json:"group,omitempty"`
	Verdict  Verdict `json:"verdict"`
	Severity string  `json:"severity"`
	// Message and Next quote the catalog, so they must be escaped where they are shown.
	Message string   `json:"message"`
	Next    string   `json:"next,omitempty"`
	Steps   []string `json:"steps,omitempty"`
	// Undecided is set if the rule could not be evaluated, for want of the facts in Unknown.
	Undecided bool     `json:"undecided,omitempty"`
	Unknown   []string `json:"unknown,omitempty"`
	Effects   `json:"-"`
}

// Effects are what rules ask for besides a verdict.
type Effects struct {
	// Redact lists the keys whose values are scrubbed from a reply.
	Redact []string `json:"redact,omitempty"`
	// Withhold leaves of a reply only its structure, and the fields in Keep.
	Withhold bool     `json:"withhold,omitzero"`
	Keep     []string `json:"keep,omitempty"`
	// Tags are the names of tags to put on the target.
	Tags []string `json:"tags,omitempty"`
	// Gaps are reason codes for missing evidence.
	Gaps     []string `json:"gaps,omitempty"`
	Incident bool     `json:"incident,omitempty"`
	// Justify means that an approval must give a reason.
	Justify bool `json:"justify,omitempty"`
	// Approvers is the fewest people who must approve.
	Approvers int `json:"approvers,omitempty"`
}

// The gaps that the engine itself records.
const (
	GapUnknownFact = "unknown-fact"
	GapRuleError   = "rule-error"
)

func (e *Effects) add(more Effects) {
	e.Redact = union(e.Redact, more.Redact)
	e.Withhold = e.Withhold || more.Withhold
	e.Keep = union(e.Keep, more.Keep)
	e.Tags = union(e.Tags, more.Tags)
	e.Gaps = union(e.Gaps, more.Gaps)
	e.Incident, e.Justify, e.Approvers = e.Incident || more.Incident, e.Justify || more.Justify, max(e.Approvers, more.Approvers)
}

// union returns a sorted set, and changes neither list.
func union(set, more []string) []string {
	if len(more) == 0 {
		return set
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(set, more))))
}
