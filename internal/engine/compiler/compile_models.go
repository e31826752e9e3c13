package compiler

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

func modelCalls(inOrder []*node) []*node {
	calls := make([]*node, 0, 8)
	for _, n := range inOrder {
		if n.kind == dialect.KindModel {
			calls = append(calls, n)
		}
	}
	return calls
}

// findUnrecordedModels leaves a gap for a model that some other span shows, and no model call does.
func (k *compilation) findUnrecordedModels(inOrder []*node) {
	for _, n := range inOrder {
		switch {
		case n.asksModel && k.isUnrecorded(n):
			k.gaps |= dialect.GapUnrecordedModel
			// It was taken for the request of a call that went on meanwhile.
			if !n.remoteCall && !n.embedding && !k.isWithinCall(n) {
				k.callOut(n, nil)
			}
		// A receipt with no model call at all says as much.
		case n.responseModel != "" && len(k.calls) > 0 && k.namesOtherModel(n):
			k.gaps |= dialect.GapUnrecordedModel
		}
	}
}

// isUnrecorded pairs a request to a model's API with the call that made it, if there is one.
func (k *compilation) isUnrecorded(request *node) bool {
	caller := k.callerOf(request)
	switch {
	case request.holdsModel || request.holdsAgent || request.holdsReport || request.up != nil && request.up.asksModel:
		return false
	case request.embedding && caller != nil && caller.kind == dialect.KindRetrieval:
		return false // Every search is taken to have embedded its query.
	case caller != nil && caller.kind == dialect.KindModel && !follows(request.Fact, caller.Fact) && mayServe(request, caller):
		caller.lastRequest = request
		return false
	}
	// A streamed reply can outlast the span of its call.
	sending := &node{Fact: &Fact{start: request.start, end: request.start}}
	for _, call := range slices.Backward(around(k.calls, sending)) {
		if mayServe(request, call) && (call.lastRequest == nil || repeats(request, call.lastRequest)) {
			call.lastRequest = request
			return false
		}
	}
	return true
}

// repeats reports whether a request is another attempt at an earlier one, or another report of it.
func repeats(request, earlier *node) bool {
	return request.peer == earlier.peer && (request.start+slack >= earlier.end || request.origin != earlier.origin)
}

// makers pairs the hosts that serve only their own models with the starts of those models' names.
var makers = [][2]string{{"api.openai.com", "gpt"}, {"api.anthropic.com", "claude"}, {"generativelanguage.googleapis.com", "gemini"}}

// mayServe reports whether a request can be that of a call.
func mayServe(request, call *node) bool {
	if request.embedding && !call.embedding {
		return false
	}
	host := slices.IndexFunc(makers, func(maker [2]string) bool { return maker[0] == request.peer })
	names := strings.ToLower(call.name.text + " " + call.responseModel)
	isNamed := func(maker [2]string) bool { return strings.Contains(names, maker[1]) }
	return host < 0 || isNamed(makers[host]) || !slices.ContainsFunc(makers, isNamed)
}

// namesOtherModel reports whether a span that is no model call names a model of which the run shows no call.
func (k *compilation) namesOtherModel(n *node) bool {
	if n.own.kind == dialect.KindModel || n.kind == dialect.KindEvent {
		return false
	}
	if caller := k.callerOf(n); caller != nil && caller.kind == dialect.KindModel || n.holdsModel && n.kind != dialect.KindAgent {
		return false
	}
	named := usage.ModelName(n.responseModel)
	return !slices.ContainsFunc(k.calls, func(call *node) bool {
		return k.callerOf(call) == n || sameModel(named, usage.ModelName(call.name.text)) || sameModel(named, usage.ModelName(call.responseModel))
	})
}
