package compiler

import (
	"cmp"
	"slices"
	"sort"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// attribute finds the tool that each query and each request to a service was made
// for, where the tree does not say, and the tools that reach beyond the trace.
func (k *compilation) attribute(inOrder, tools []*node) {
	for _, n := range slices.Backward(k.run.members) {
		if n.up != nil && (n.sameAs != nil || n.holdsReport && !n.kind.IsCall()) {
			n.up.holdsReport = true
		}
		if n.sameAs != nil && n.own.remote {
			n.sameAs.served = n
		}
	}
	for _, n := range inOrder {
		switch {
		case n.kind == dialect.KindQuery && !k.isWithinCall(n):
			if around := k.toolsAround(tools, n); len(around) == 1 {
				n.host = around[0]
			}
		case n.kind == dialect.KindService:
			k.attributeService(n, tools, k.calls)
		case n.kind == dialect.KindAgent && n != k.run.root && !n.holdsCall && !n.guessed:
			caller := k.callerOf(n)
			if n.outgoing || caller != nil && caller.kind == dialect.KindTool {
				k.callOut(n, caller)
			}
		}
	}
}

// isWithinCall reports whether the tree already says which tool or store n worked for.
func (k *compilation) isWithinCall(n *node) bool {
	caller := k.callerOf(n)
	return caller != nil && caller.kind.IsCall() && caller.kind != dialect.KindModel
}

// around returns those of the spans, in order of start, whose time holds n's.
func around(spans []*node, n *node) (found []*node) {
	started := sort.Search(len(spans), func(i int) bool { return spans[i].start-slack > n.start })
	for _, span := range spans[max(0, started-maxConcurrent):started] {
		if contains(span.Fact, n.Fact) {
			found = append(found, span)
		}
	}
	return found
}

// toolsAround returns the innermost tools that may have made n, to go by time.
func (k *compilation) toolsAround(tools []*node, n *node) []*node {
	found := slices.DeleteFunc(around(tools, n), func(tool *node) bool {
		elsewhere := tool.asker == nil && tool.service != n.service
		return elsewhere || tool.asker != nil && !tool.betweenCalls || isOwnedBy(n, tool)
	})
	if len(found) < 2 {
		return found
	}
	all := slices.Clone(found)
	found = slices.DeleteFunc(found, func(outer *node) bool {
		return slices.ContainsFunc(all, func(inner *node) bool { return isOwnedBy(inner, outer) })
	})
	// Quick tools follow each other within the slack.
	exact := slices.DeleteFunc(slices.Clone(found), func(tool *node) bool { return n.start < tool.start || n.end > tool.end })
	if len(exact) == 1 {
		return exact
	}
	return found
}

func isOwnedBy(n, tool *node) bool {
	owner := n.owner
	for range maxConcurrent {
		if owner == nil || owner == tool {
			break
		}
		owner = owner.owner
	}
	return owner == tool
}

// attributeService decides whether a request only carries a call that the trace
// shows, as a model client's does, or is a dependency of its own.
func (k *compilation) attributeService(n *node, tools, models []*node) {
	caller := k.callerOf(n)
	if n.carried || n.readsNothing || n.holdsAgent || n.holdsReport || n.holdsModel && caller == nil {
		return
	}
	if k.isWithinCall(n) {
		if !k.carries(n, caller, models) {
			k.callOut(n, caller)
		}
		return
	}
	if caller != nil && caller.kind == dialect.KindModel && !follows(n.Fact, caller.Fact) {
		return
	}
	possible := k.toolsAround(tools, n)
	if model := around(models, n); len(model) > 0 {
		// Only a tool with a span of its own is surely at work beside a model.
		possible = slices.DeleteFunc(possible, func(tool *node) bool {
			return tool.asker != nil || isOwnedBy(model[len(model)-1], tool) || n.start < tool.start || n.end > tool.end
		})
		if len(possible) == 0 {
			return
		}
	}
	if len(possible) == 1 {
		n.host = possible[0]
		k.callOut(n, n.host)
		return
	}
	k.callOut(n, nil)
}

// carries reports whether a request below a tool or a store is how that call, or
// a model call within it, was sent.
func (k *compilation) carries(n, caller *node, models []*node) bool {
	switch caller.kind {
	case dialect.KindQuery:
		return true
	case dialect.KindRetrieval:
		if len(caller.dependencies) > 0 {
			return true
		}
	case dialect.KindTool:
		// An MCP server's span is the child of its client's, beside the request that reached it.
		if caller.served != nil && overlap(caller.served.own, n.Fact) && !isBelow(n, caller.served) {
			return true
		}
	}
	return slices.ContainsFunc(around(models, n), func(model *node) bool { return k.callerOf(model) == caller })
}

func isBelow(n, above *node) bool {
	for up := n.caller; up != nil && up.survivor() == above.survivor(); up = up.caller {
		if up == above {
			return true
		}
	}
	return false
}

// callOut notes that a service or an agent was called that shows nothing of
// what it read. The settings can say that of it, or of the tool that called it.
func (k *compilation) callOut(n, caller *node) {
	n.remoteCall = true
	switch {
	case k.tools[k.peerOf(n)].describesReads() || n.statesEvidence():
		n.explained = true
	case caller != nil && (caller.kind == dialect.KindTool || caller.kind == dialect.KindRetrieval):
		caller.callsOut = true
	default:
		k.gaps |= dialect.GapOpaqueService
	}
}

// peerOf returns the name of the service or agent that a span called.
func (k *compilation) peerOf(n *node) string {
	if n.kind == dialect.KindAgent {
		return cmp.Or(k.publicName(n, n.name).text, n.peer)
	}
	return n.peer
}
