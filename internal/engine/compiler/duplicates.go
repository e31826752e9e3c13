package compiler

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// maxConcurrent bounds how many calls in flight each call is compared with.
const maxConcurrent = 64

// foldDuplicates merges the spans in which several instrumentations reported one call.
func (t *tree) foldDuplicates() {
	calls := make([]*node, 0, 16)
	for _, n := range t.topDown {
		if n.kind.IsCall() && n.kind != dialect.KindQuery {
			calls = append(calls, n)
		}
	}
	foldNested(calls)
	foldSideBySide(slices.DeleteFunc(calls, func(n *node) bool { return n.sameAs != nil }))
	// Point each report straight at its survivor. Outer reports come first, so
	// no chain is walked twice.
	for _, n := range t.topDown {
		for n.sameAs != nil && n.sameAs.sameAs != nil {
			n.sameAs = n.sameAs.sameAs
		}
	}
}

// foldNested handles a framework's span around its client's. If there are
// several inside, they are attempts, and the outer span stands for the last.
func foldNested(topDown []*node) {
	var last map[*node]*node
	for _, n := range slices.Backward(topDown) {
		if inner := last[n]; inner != nil {
			n.absorb(inner)
		}
		outer := n.caller
		if outer == nil || outer.kind != n.kind || !sameNestedCall(outer.own, n.own) {
			continue
		}
		if last == nil {
			last = map[*node]*node{}
		}
		if other := last[outer]; other == nil || byStart(other, n) < 0 {
			last[outer] = n
		}
	}
}

func sameNestedCall(outer, inner *Fact) bool {
	if !sameTarget(outer, inner) {
		return false
	}
	switch {
	case outer.origin != inner.origin:
		return true
	case follows(inner, outer):
		return false
	case outer.kind == dialect.KindModel || sameCallID(outer, inner):
		return true
	}
	// A tool can call itself, and a retriever another. Spans of two methods of
	// one object, such as retrieve and _retrieve, are one call.
	return outer.spanName != inner.spanName && outer.name.text != "" &&
		outer.name.text == strings.Replace(inner.name.text, "._", ".", 1)
}

// follows reports whether a call began once the other had ended. It can still be
// that one's child, if the application never restored the context.
func follows(later, earlier *Fact) bool {
	return later.start >= earlier.end && later.end > earlier.end+slack/2
}

func sameCallID(a, b *Fact) bool { return a.call == b.call && a.call != tag{} }

// foldSideBySide handles reports that are not parent and child.
func foldSideBySide(calls []*node) {
	slices.SortFunc(calls, func(a, b *node) int {
		if a.start != b.start || a.end == b.end {
			return byStart(a, b)
		}
		return cmp.Compare(b.end, a.end)
	})
	type flight struct {
		*node
		// reporters keeps one call from absorbing two by the same instrumentation.
		reporters []uint32
	}
	inFlight := make([]flight, 0, 8)
	// crowdedOut are calls that have an id and no longer fit among inFlight.
	var crowdedOut map[tag]*node
	for _, n := range calls {
		inFlight = slices.DeleteFunc(inFlight, func(f flight) bool { return f.end+slack < n.start })
		if first := crowdedOut[n.call]; first != nil && sameIdentifiedCall(first, n) {
			first.absorb(n)
			continue
		}
		match := slices.IndexFunc(inFlight, func(f flight) bool { return sameIdentifiedCall(f.node, n) })
		if match < 0 {
			match = slices.IndexFunc(inFlight, func(f flight) bool {
				return f.origin != n.origin && f.own.origin != n.origin && !slices.Contains(f.reporters, n.origin) &&
					sameAnonymousCall(f.Fact, n.Fact) && !startedUnderLaterCaller(n, f.node)
			})
		}
		if match >= 0 {
			inFlight[match].reporters = append(inFlight[match].reporters, n.origin)
			inFlight[match].absorb(n)
			continue
		}
		if len(inFlight) > maxConcurrent {
			if oldest := inFlight[0].node; oldest.call != (tag{}) {
				if crowdedOut == nil {
					crowdedOut = map[tag]*node{}
				}
				crowdedOut[oldest.call] = oldest
			}
			inFlight = inFlight[1:]
		}
		inFlight = append(inFlight, flight{node: n})
	}
}

// startedUnderLaterCaller reports whether a model call belongs to a tool or an
// agent that began after the other call did, as one that it asked for would.
func startedUnderLaterCaller(n, other *node) bool {
	return n.kind == dialect.KindModel && n.caller != nil && n.caller.kind != dialect.KindModel && n.caller.start > other.start+slack
}

// sameIdentifiedCall also asks for overlap, since caches and local models give
// the same id more than once.
func sameIdentifiedCall(first, second *node) bool {
	a, b := first.Fact, second.Fact
	if a.kind != b.kind || !sameCallID(a, b) || !overlap(a, b) {
		return false
	}
	if a.kind == dialect.KindTool {
		return a.origin != b.origin && sameTarget(a, b)
	}
	// One instrumentation that reports a call twice does so in one place.
	return !tokensDiffer(a, b) && (first.own.origin != second.own.origin || first.up == second.up)
}

func sameAnonymousCall(a, b *Fact) bool {
	if !sameTarget(a, b) || a.call != (tag{}) && b.call != (tag{}) || !contains(a, b) && !contains(b, a) {
		return false
	}
	if a.kind == dialect.KindModel {
		return !tokensDiffer(a, b) && a.status == b.status
	}
	return a.kind == dialect.KindRetrieval || a.name.text != "" && b.name.text != ""
}

func tokensDiffer(a, b *Fact) bool {
	differ := func(x, y int64) bool { return x != y && x != 0 && y != 0 }
	return differ(a.inputTokens, b.inputTokens) || differ(a.outputTokens, b.outputTokens)
}

// sameTarget reports whether two calls can be to the same model or tool.
func sameTarget(a, b *Fact) bool {
	if a.kind != b.kind || a.embedding != b.embedding {
		return false
	}
	short, long := a.name.text, b.name.text
	if len(short) > len(long) {
		short, long = long, short
	}
	switch {
	case short == "" || short == long || a.kind == dialect.KindRetrieval:
		return true
	case a.kind == dialect.KindModel:
		return sameCallID(a, b) || sameModel(short, long) || short == a.responseModel || short == b.responseModel ||
			long == a.responseModel || long == b.responseModel
	}
	// MCP clients put the server's name before a tool's.
	prefix, ok := strings.CutSuffix(long, short)
	return ok && strings.ContainsAny(prefix[len(prefix)-1:], "_-./:")
}

// sameModel allows for a provider before the name and a date after it.
func sameModel(short, long string) bool {
	short = short[strings.LastIndexByte(short, '/')+1:]
	long = long[strings.LastIndexByte(long, '/')+1:]
	if len(short) > len(long) {
		short, long = long, short
	}
	date, ok := strings.CutPrefix(long, short)
	return ok && strings.Trim(date, "-@0123456789") == ""
}

// absorb makes n stand for other too. A commitment can only be opened under the
// id of its own span, so content comes from one of them, never from both.
func (n *node) absorb(other *node) {
	other.sameAs = n
	first, second := n.Fact, other.Fact
	merged := *first
	if second.captured() > first.captured() {
		merged = *second
	}
	d := *merged.detail
	merged.detail = &d
	merged.gaps |= first.gaps | second.gaps
	if first.status != dialect.StatusUnknown {
		merged.status = first.status
	}
	if first.status == dialect.StatusUnknown || first.kind == dialect.KindTool && second.status == dialect.StatusError {
		merged.status = second.status
	}
	d.name.text = cmp.Or(first.name.text, second.name.text)
	if d.name.text != "" {
		d.name = name{text: d.name.text}
	}
	d.responseModel = cmp.Or(second.responseModel, first.responseModel)
	d.provider = cmp.Or(second.provider, first.provider)
	d.inputTokens = cmp.Or(first.inputTokens, second.inputTokens)
	d.outputTokens = cmp.Or(first.outputTokens, second.outputTokens)
	d.call = cmp.Or(first.call, second.call)
	d.effect = cmp.Or(first.effect, second.effect)
	d.schema = cmp.Or(first.schema, second.schema)
	d.platform = cmp.Or(first.platform, second.platform)
	d.database = cmp.Or(first.database, second.database)
	d.readsNothing = first.readsNothing || second.readsNothing
	shared := first == n.own
	d.offered = extend(first.offered, second.offered, shared)
	d.queries = extend(first.queries, second.queries, shared)
	d.dependencies = extend(first.dependencies, second.dependencies, shared)
	d.evaluations = extend(first.evaluations, second.evaluations, shared)
	d.refs = extend(first.refs, second.refs, shared)
	d.exchange = mergeExchanges(first.exchange, second.exchange)
	d.context = cmp.Or(withContext(first), withContext(second), noContext)
	if second.documentCoverage == coverageComplete && first.documentCoverage != coverageComplete {
		d.context = second.context
	}
	// Reports that are taken for one may have been two searches.
	if len(first.documents) > 0 && len(second.documents) > 0 {
		both := *d.context
		both.documents = slices.Concat(first.documents, second.documents)
		d.context = &both
	}
	d.givesText = first.givesText || second.givesText
	d.argumentsCut = first.argumentsCut || second.argumentsCut
	d.peer = cmp.Or(first.peer, second.peer)
	n.Fact = &merged
}

func withContext(f *Fact) *context {
	if f.context == noContext {
		return nil
	}
	return f.context
}

// mergeExchanges takes each side of a model's messages from the report that shows more of it.
func mergeExchanges(a, b exchange) exchange {
	if len(b.requests) > len(a.requests) || len(b.requests) == len(a.requests) && len(a.requests) > 0 && a.requests[0].input.IsZero() {
		a.requests = b.requests
	}
	if len(b.recalled) > len(a.recalled) {
		a.recalled = b.recalled
	}
	if len(b.history) > len(a.history) {
		a.history = b.history
	}
	a.cachedTokens, a.instructions = cmp.Or(a.cachedTokens, b.cachedTokens), cmp.Or(a.instructions, b.instructions)
	a.turns = max(a.turns, b.turns)
	a.replies, a.finished, a.wantsTool = a.replies || b.replies, a.finished || b.finished, a.wantsTool || b.wantsTool
	return a
}

// extend appends to a list, in place unless the caller's facts share it.
func extend[T any](list, more []T, shared bool) []T {
	if shared {
		return slices.Concat(list, more)
	}
	return append(list, more...)
}

func (f *Fact) captured() int {
	n := 0
	for _, missing := range [...]bool{f.input.IsZero(), f.output.IsZero()} {
		if !missing {
			n++
		}
	}
	return n
}

// survivor returns the span that stands for n.
func (n *node) survivor() *node {
	if n.sameAs != nil {
		return n.sameAs
	}
	return n
}

// sameSpelling compares names as gateways rewrite them.
func sameSpelling(a, b string) bool {
	return a == b || strings.EqualFold(strings.ReplaceAll(a, "-", "_"), strings.ReplaceAll(b, "-", "_"))
}
