package compiler_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// The scenario's tools in the order of their calls, each with a mark of its result.
var shopCalls = []struct{ tool, result string }{
	{"run_sql", "CANARY-result-5a10"}, {"lookup_customer", "CANARY-result-e3c4"}, {"refund", "CANARY-result-b6f8"},
}

// A lossyRun is a captured run on its way through an exporter that loses things.
type lossyRun struct {
	*rand.Rand
	// spans has one request for each span, in order of their ends.
	spans  []ptrace.Traces
	events []compiler.Fact
	// models and tools have the ids of the calls' spans in the whole run, in order.
	models, tools []string
	// proseHistory is set if a model's input has earlier calls only as text.
	proseHistory bool
	queryCut     bool
	story        []string
}

func newLossyRun(t *testing.T, name string) lossyRun {
	run := lossyRun{events: factsIn(filepath.Join(captureOf(name), "logs-*")), proseHistory: name == "dspy"}
	whole := compileFacts(t, factsIn(filepath.Join(captureOf(name), "*")))[0]
	for _, request := range requestsIn(filepath.Join(captureOf(name), "traces-*")) {
		run.spans = append(run.spans, corpus.Split(must(tracefile.DecodeProto(request)))...)
	}
	run.spans = slices.DeleteFunc(run.spans, func(s ptrace.Traces) bool { return corpus.Span(s).TraceID().String() != whole.Header.TraceID })
	slices.SortFunc(run.spans, func(a, b ptrace.Traces) int {
		return corpus.Span(a).EndTimestamp().AsTime().Compare(corpus.Span(b).EndTimestamp().AsTime())
	})
	for _, item := range whole.Items {
		switch {
		case item.Type == dbom.TypeModel:
			run.models = append(run.models, item.SpanID)
		case item.Type == dbom.TypeTool && item.Via == "":
			run.tools = append(run.tools, item.SpanID)
		}
	}
	return run
}

// edit changes a copy of a span, since the captured one is used again.
func (r *lossyRun) edit(i int) ptrace.Span {
	copied := ptrace.NewTraces()
	r.spans[i].CopyTo(copied)
	r.spans[i] = copied
	return corpus.Span(copied)
}

func (r *lossyRun) lose() {
	if len(r.spans) == 0 {
		return
	}
	at := r.IntN(len(r.spans))
	name := fmt.Sprintf("%s (%d)", corpus.Span(r.spans[at]).Name(), at)
	switch r.IntN(8) {
	case 0, 1, 2:
		r.story = append(r.story, "lose "+name)
		r.spans = slices.Delete(r.spans, at, at+1)
	case 3:
		size := 2 + r.IntN(6)
		r.story = append(r.story, fmt.Sprintf("lose a batch of %d from %s", size, name))
		r.spans = slices.Delete(r.spans, at, min(len(r.spans), at+size))
	case 4:
		r.story = append(r.story, "a count limit on "+name)
		s := r.edit(at)
		before := s.Attributes().Len()
		s.Attributes().RemoveIf(func(string, pcommon.Value) bool { return r.IntN(2) == 0 })
		s.SetDroppedAttributesCount(s.DroppedAttributesCount() + uint32(before-s.Attributes().Len()))
	case 5:
		limit := 24 + r.IntN(1<<(5+r.IntN(6)))
		r.story = append(r.story, fmt.Sprint("a length limit of ", limit))
		r.eachAttributes(func(attributes pcommon.Map) { r.cut(attributes, limit) })
	case 6:
		hidden := []string{"CANARY-literal", "CANARY-result", "CANARY-", "SELECT", "UPDATE"}[r.IntN(5)]
		r.story = append(r.story, "a Collector removes what holds "+hidden)
		r.eachAttributes(func(attributes pcommon.Map) {
			attributes.RemoveIf(func(_ string, value pcommon.Value) bool { return strings.Contains(value.Str(), hidden) })
		})
	case 7:
		from := r.IntN(len(r.events) + 1)
		r.story = append(r.story, fmt.Sprint("lose the log events from ", from))
		r.events = r.events[:from]
	}
}

func (r *lossyRun) eachAttributes(change func(pcommon.Map)) {
	for i := range r.spans {
		s := r.edit(i)
		change(s.Attributes())
		for _, event := range s.Events().All() {
			change(event.Attributes())
		}
	}
}

func (r *lossyRun) cut(attributes pcommon.Map, limit int) {
	for _, value := range attributes.All() {
		if text := value.Str(); len(text) > limit {
			value.SetStr(text[:limit])
			r.queryCut = r.queryCut || strings.HasPrefix(text, "SELECT") || strings.HasPrefix(text, "UPDATE")
		}
	}
}

// hidesCut reports whether values were cut, and none of them is JSON that would show it.
func (r *lossyRun) hidesCut() bool {
	for _, single := range r.spans {
		for _, value := range corpus.Span(single).Attributes().All() {
			text := value.Str()
			if (strings.HasPrefix(text, `{"`) || strings.HasPrefix(text, `[{"`)) && !json.Valid([]byte(text)) {
				return false
			}
		}
	}
	return r.queryCut
}

// showsCall reports whether what is left has a mark of loss, or a sign of the nth
// tool call: its span, or its result in a model's input. It does not ask the compiler.
func (r *lossyRun) showsCall(n int) bool {
	left, parents := map[string]bool{}, []pcommon.SpanID{}
	for _, single := range r.spans {
		s := corpus.Span(single)
		left[s.SpanID().String()], parents = true, append(parents, s.ParentSpanID())
		if s.DroppedAttributesCount() > 0 {
			return true
		}
		if !r.proseHistory && slices.Contains(r.models, s.SpanID().String()) && strings.Contains(string(tracetest.Proto(single)), shopCalls[n].result) {
			return true
		}
	}
	for i := range r.events {
		parents = append(parents, r.events[i].Outline().Parent)
	}
	orphaned := slices.ContainsFunc(parents, func(id pcommon.SpanID) bool { return !id.IsEmpty() && !left[id.String()] })
	return orphaned || n < len(r.tools) && left[r.tools[n]]
}

func TestLossesClearNothingThatWasUsed(t *testing.T) {
	testenv.Long(t)
	testLosses(t, 1, 150)
}

func testLosses(t *testing.T, seed uint64, rounds int) {
	shown, stillCleared := 0, 0
	for _, f := range frameworks() {
		if f.inPieces() {
			continue
		}
		whole, failures := newLossyRun(t, f.name), 0
		for round := 0; round < rounds && failures < 3; round++ {
			run := whole
			run.Rand, run.spans = rand.New(rand.NewPCG(seed, uint64(round))), slices.Clone(whole.spans)
			for range 1 + run.IntN(3) {
				run.lose()
			}
			for _, doc := range compileFacts(t, append(reduce(run.spans...), run.events...)) {
				// A run that has lost its first calls says that it rests on them, as on earlier turns.
				if found := links(doc); found[dbom.LinkHistory] != nil {
					if _, earlier := found[dbom.LinkEarlierTurns]; earlier {
						continue
					}
				}
				if clears(doc, "orders", shop.Unused["orders"]) {
					stillCleared++
				}
				for n, call := range shopCalls {
					query := shop.Queries[call.tool]
					if !run.showsCall(n) || run.hidesCut() {
						continue
					}
					shown++
					if slices.ContainsFunc(query.Columns, func(column string) bool { return clears(doc, query.Table, column) }) {
						failures++
						t.Errorf("%s, round %d: cleared of what %s used after %q: %s", f.name, round, call.tool, run.story, outline(doc))
						break
					}
				}
			}
		}
	}
	t.Logf("%d calls still showed, and %d runs were still cleared of an unused column", shown, stillCleared)
	if shown < 30*rounds || stillCleared < rounds {
		t.Error("the losses test too little")
	}
}
