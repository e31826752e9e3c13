package compiler

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// adoptSiblings gives an agent that has no call below it the siblings within its
// time. A framework that streams can return before it makes the agent's span
// the active one. It reports whether any span moved.
func (t *tree) adoptSiblings() (moved bool) {
	for _, n := range slices.Backward(t.topDown) {
		n.holdsModel = n.holdsModel || n.kind == dialect.KindModel
		n.busy = n.busy || n.kind.IsCall()
		if n.up != nil {
			n.up.holdsModel, n.up.busy = n.up.holdsModel || n.holdsModel, n.up.busy || n.busy
		}
	}
	var idle map[pcommon.SpanID][]*node
	for _, n := range t.topDown {
		if n.up != nil {
			n.inAgent = n.up.inAgent || n.up.kind == dialect.KindAgent
		}
		// Within an agent, a client's span stands for a remote agent, whose calls are elsewhere.
		if n.kind == dialect.KindAgent && !n.busy && !n.guessed && !n.name.isZero() && (!n.outgoing || !n.inAgent) {
			if idle == nil {
				idle = map[pcommon.SpanID][]*node{}
			}
			idle[n.parent] = append(idle[n.parent], n)
		}
	}
	if idle == nil {
		return false
	}
	adopted := map[*node][]*node{}
	for _, n := range t.topDown {
		if n.kind != dialect.KindAgent && (n.busy || n.kind == dialect.KindService) {
			agent := onlyAround(idle[n.parent], n)
			adopted[agent] = append(adopted[agent], n)
		}
	}
	for agent, siblings := range adopted {
		if agent == nil || !slices.ContainsFunc(siblings, func(n *node) bool { return n.holdsModel }) {
			continue
		}
		agent.regrouped, moved = true, true
		for _, n := range siblings {
			n.up = agent
		}
	}
	return moved
}

// onlyAround returns the one span among some whose time holds n's.
func onlyAround(spans []*node, n *node) (only *node) {
	if len(spans) > 16*maxConcurrent {
		return nil
	}
	for _, around := range spans {
		if !contains(around.Fact, n.Fact) {
			continue
		}
		if only != nil {
			return nil
		}
		only = around
	}
	return only
}

// demoteLoops makes a step of each model span that only sums up the calls below
// it: one for a whole loop, or a gateway's over a failure and its fallback. It
// reports whether there was any.
func (t *tree) demoteLoops() (demoted bool) {
	var below map[*node][]*node
	for _, n := range slices.Backward(t.topDown) {
		inner := []*node{n}
		if calls := below[n]; calls != nil && onlySumsUp(n, calls) {
			n.demote(calls)
			inner, demoted = calls, true
		}
		outer := n.caller
		if n.own.kind != dialect.KindModel || n.embedding || outer == nil || outer.kind != dialect.KindModel || follows(n.Fact, outer.Fact) {
			continue
		}
		if below == nil {
			below = map[*node][]*node{}
		}
		below[outer] = append(below[outer], inner[:min(len(inner), 16*maxConcurrent)]...)
	}
	return demoted
}

// onlySumsUp tells such a span from one that reports the same call as a span
// below it, or that is a call with a guardrail inside.
func onlySumsUp(outer *node, inner []*node) bool {
	var input, output int64
	var last *node
	same, answered := 0, 0
	for _, n := range inner {
		input, output = input+n.inputTokens, output+n.outputTokens
		if !sameTarget(outer.Fact, n.Fact) {
			continue
		}
		same++
		if n.status != dialect.StatusError {
			answered++
		}
		if last == nil || byStart(last, n) < 0 {
			last = n
		}
	}
	switch {
	case same == 0:
		return input > 0 && input == outer.inputTokens && output == outer.outputTokens
	case len(inner) == 1:
		return false
	case last.status == dialect.StatusError:
		return same < len(inner) || answered > 0 // a fallback
	case answered > 1:
		// Two instrumentations may each have reported the one call.
		return slices.ContainsFunc(inner, func(n *node) bool {
			return n != last && n.status != dialect.StatusError && (n.origin == last.origin || !overlap(n.Fact, last.Fact))
		})
	}
	return tokensDiffer(outer.Fact, last.Fact)
}

func (n *node) demote(calls []*node) {
	// LiteLLM gives the requested model only on the span above.
	for _, call := range calls {
		if call.name.isZero() && call.responseModel == n.responseModel {
			call.edit().name = name{text: n.name.text}
			call.provider = cmp.Or(call.provider, n.provider)
		}
	}
	n.edit().kind = dialect.KindStep
	n.name = name{}
}

// edit gives the node a fact of its own, which may be changed.
func (n *node) edit() *Fact {
	f, d := *n.Fact, *n.detail
	f.detail = &d
	n.Fact = &f
	return n.Fact
}
