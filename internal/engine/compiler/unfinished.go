package compiler

import (
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// Conversations returns the keyed digests of those that the span names. The caller must
// not change them.
func (f *Fact) Conversations() []string { return f.conversations }

// GroupUnfinished is [Group] for the facts of one trace that is still under way. It leaves
// out no evidence: the calls that no run accounts for yet make one more run, and a run that
// contradicts itself has a gap. None of them is fit to be sealed.
func GroupUnfinished(facts []Fact) []*Run {
	if len(facts) == 0 {
		return nil
	}
	sorted := make([]*Fact, len(facts))
	for i := range facts {
		sorted[i] = &facts[i]
	}
	slices.SortFunc(sorted, func(a, b *Fact) int { return compareIDs(a.span, b.span) })
	t := newTree(sorted)
	runs := t.runs()
	for _, run := range runs {
		if run.problem != "" {
			run.problem = ""
			run.gaps |= dialect.GapUnreadableSpans
		}
	}
	rest := &Run{tree: t, start: 1<<63 - 1, gaps: dialect.GapNoAgentSpan}
	for _, n := range t.topDown {
		if n.run == nil && n.sameAs == nil && (n.isCall() || n.statesEvidence()) {
			rest.join(n)
			rest.members = append(rest.members, n)
			rest.gaps |= n.gaps
		}
	}
	if rest.members == nil {
		return runs
	}
	rest.id = rest.members[0].span
	return append(runs, rest)
}
