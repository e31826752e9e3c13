package ingest

import "github.com/counterfoil-dev/counterfoil/internal/engine/compiler"

// An outline is the spans of one trace, by their ids.
type outline map[[8]byte]compiler.Outline

func (o outline) add(facts []compiler.Fact) outline {
	for i := range facts {
		if facts[i].IsSpan() {
			span := facts[i].Outline()
			o[span.Span] = span
		}
	}
	return o
}

func (o outline) has(span [8]byte) bool {
	_, found := o[span]
	return found
}

// missingParents reports whether a span lacks a parent from its own process, and
// whether one lacks a parent from another.
func (o outline) missingParents() (local, remote bool) {
	for _, span := range o {
		if !span.Parent.IsEmpty() && !o.has(span.Parent) {
			local, remote = local || !span.Remote, remote || span.Remote
		}
	}
	return local, remote
}

// maxAncestors ends a walk through spans that are their own ancestors.
const maxAncestors = 256

// top returns the highest ancestor that is present, and whether the way to it has
// an agent.
func (o outline) top(span compiler.Outline) (top compiler.Outline, underAgent bool) {
	for range maxAncestors {
		underAgent = underAgent || span.Agent
		parent, found := o[span.Parent]
		if !found {
			break
		}
		span = parent
	}
	return span, underAgent
}
