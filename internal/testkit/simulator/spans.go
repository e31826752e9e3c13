package simulator

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	spansPerRequest = 2048
	callTime        = 200 * time.Millisecond
	operation       = "gen_ai.operation.name"
)

type span struct {
	trace, id, parent uint64
	name              string
	kind              ptrace.SpanKind
	start, end        time.Duration
	// attributes alternate between keys and values. Empty values are left out.
	attributes []string
	// link is the run to whose request the span links.
	link *Run
}

// Deliveries returns every span that arrives, as OTLP requests in protobuf. Each
// delivery is shuffled and covers the whole two weeks. The second has the runs
// that come late, and the last span of some that came in the first.
func (w *World) Deliveries() (first, second iter.Seq[[]byte]) {
	e := &emitter{random: rand.New(rand.NewPCG(w.serial, 1)), serial: w.serial, ends: map[uint64]time.Duration{}}
	for _, r := range w.Runs {
		e.ends[r.trace] = max(e.ends[r.trace], r.end)
	}
	var spans [2][]span
	for _, r := range w.Runs {
		own := e.spansOf(r)
		cut := 0
		switch {
		case r.Lost():
			continue
		case r.arrives == early:
			cut = len(own)
		case r.arrives == split:
			cut = len(own) - 1
		}
		e.shuffle(own)
		spans[0], spans[1] = append(spans[0], own[:cut]...), append(spans[1], own[cut:]...)
	}
	e.shuffle(spans[0])
	e.shuffle(spans[1])
	return requests(spans[0]), requests(spans[1])
}

type emitter struct {
	random *rand.Rand
	serial uint64
	// ends has the end of each trace.
	ends map[uint64]time.Duration
}

func (e *emitter) shuffle(spans []span) {
	e.random.Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
}

// call returns the span of a step.
func (e *emitter) call(r *Run, parent uint64, at time.Duration, name string, attributes ...string) span {
	e.serial++
	return span{trace: r.trace, id: e.serial, parent: parent, name: name, start: at, end: at + callTime, attributes: attributes}
}

func (e *emitter) spansOf(r *Run) (spans []span) {
	if r.tie != inOneTrace {
		spans = append(spans, span{trace: r.trace, id: r.above, name: "handle", kind: ptrace.SpanKindConsumer, start: r.start, end: e.ends[r.trace]})
	}
	root := span{trace: r.trace, id: r.span, parent: r.above, name: "invoke_agent " + r.agent.name, start: r.start, end: r.end}
	root.attributes = append(r.describe(r.agent), "dbom.ref", r.ref, r.conversation.attribute, r.conversation.id)
	switch r.tie {
	case spanLink:
		spans[0].link = r.earlier
	case byTraceID:
		root.attributes = append(root.attributes, "dbom.follows", r.earlier.TraceID())
	case byRef:
		root.attributes = append(root.attributes, "dbom.follows_ref", r.earlier.ref)
	}
	if r.damage != lostRoot {
		spans = append(spans, root)
	}
	calls := r.toolCalls()
	for _, s := range r.steps {
		switch s.kind {
		case callModel:
			spans = append(spans, e.modelSpans(r, s, calls)...)
		case retrieve:
			var found []object
			for _, document := range s.documents {
				chunk := e.random.IntN(1000)
				spellings := []string{document, strings.ToUpper(document), "/srv/kb/" + document, "https://kb.example/" + document + "#page=2"}
				found = append(found, object{"id": fmt.Sprint("chunk-", chunk), "metadata": object{"source": spellings[chunk%len(spellings)]}})
			}
			spans = append(spans, e.call(r, r.span, s.at, "retrieval policies", operation, "retrieval", "gen_ai.data_source.id", "policies",
				"gen_ai.retrieval.query.text", r.content("refund policy"), "gen_ai.retrieval.documents", r.content(string(encode(found)))))
		case readMemory:
			spans = append(spans, e.call(r, r.span, s.at, "search_memory", operation, "search_memory", "gen_ai.memory.store.id", s.record.store,
				"gen_ai.retrieval.query.text", r.content("preferences"), "gen_ai.retrieval.documents", r.content(`[{"id":"note"}]`)))
		case writeMemory:
			spans = append(spans, e.call(r, r.span, s.at, "update_memory", operation, "update_memory", "gen_ai.memory.store.id", s.record.store))
		default:
			spans = append(spans, e.toolSpans(r, s)...)
		}
	}
	return spans
}

// content returns a value that the instrumentation can be told not to record.
func (r *Run) content(value string) string {
	if r.damage == noContent {
		return ""
	}
	return value
}

// optional returns a name that the application need not state.
func (r *Run) optional(name string) string {
	if r.damage == noNames {
		return ""
	}
	return name
}

func (r *Run) describe(a agent) []string {
	return []string{operation, "invoke_agent", "gen_ai.agent.name", a.name, "gen_ai.agent.version", r.optional(a.version)}
}

func (e *emitter) modelSpans(r *Run, s *step, calls []*step) (spans []span) {
	input, output := append(r.history(), says("user", "Please help.")), says("assistant", "Done.")
	asks := len(calls) > 0 && s.at < calls[0].at
	finish, parent := "stop", r.span
	if asks {
		output, finish = r.requests(), "tool_call"
	} else {
		input = append(input, r.exchange()...)
	}
	output["finish_reason"] = finish
	if r.helper != nil && !asks {
		spans = append(spans, e.call(r, r.span, s.at, "invoke_agent "+r.helper.name, r.describe(*r.helper)...))
		parent = spans[0].id
	}
	spellings := [][2]string{{r.model, r.model + "-2025-04-14"}, {strings.ToUpper(r.model), ""}, {"gateway/" + r.model, ""}, {"default", r.model}}
	model := spellings[e.random.IntN(len(spellings))]
	return append(spans, e.call(r, parent, s.at, "chat "+model[0], operation, "chat",
		"gen_ai.request.model", model[0], "gen_ai.response.model", model[1], r.conversation.attribute, r.conversation.id,
		"gen_ai.prompt.name", r.optional(r.prompt), "gen_ai.prompt.version", r.optional(r.promptVersion),
		"gen_ai.system_instructions", r.content(string(encode([]object{{"type": "text", "content": r.instructions()}}))),
		"gen_ai.input.messages", r.content(string(encode(input))), "gen_ai.output.messages", r.content(string(encode([]object{output}))),
	))
}

func says(role, text string) object {
	return object{"role": role, "parts": []object{{"type": "text", "content": text}}}
}

// history returns the messages of the earlier turns, if the model is sent them.
func (r *Run) history() []object {
	if r.tie != nextTurn || !r.conversation.showsHistory {
		return nil
	}
	return slices.Concat(r.earlier.history(), []object{says("user", "Please help.")}, r.earlier.exchange(), []object{says("assistant", "Done.")})
}

// requests returns the message in which the model asks for the run's tools.
func (r *Run) requests() object {
	var parts []object
	for _, s := range r.toolCalls() {
		parts = append(parts, object{"type": "tool_call", "id": s.call, "name": s.tool, "arguments": r.arguments(s)})
	}
	return object{"role": "assistant", "parts": parts}
}

// exchange returns that message and the tools' results.
func (r *Run) exchange() []object {
	var parts []object
	for _, s := range r.toolCalls() {
		parts = append(parts, object{"type": "tool_call_response", "id": s.call, "response": "42"})
	}
	if parts == nil {
		return nil
	}
	return []object{r.requests(), {"role": "tool", "parts": parts}}
}

// takesSQL reports whether the query is in the tool's arguments, and not in a database span.
func (r *Run) takesSQL(s *step) bool { return s.tool == "run_sql" && r.Whole() }

func (r *Run) arguments(s *step) object {
	if r.takesSQL(s) {
		return object{"query": s.sql()}
	}
	return object{"id": 1}
}

func (e *emitter) toolSpans(r *Run, s *step) (spans []span) {
	tool := e.call(r, r.span, s.at, "execute_tool "+s.tool, operation, "execute_tool", "gen_ai.tool.name", s.tool, "gen_ai.tool.call.id", s.call,
		"gen_ai.tool.call.arguments", r.content(string(encode(r.arguments(s)))), "gen_ai.tool.call.result", r.content("42"))
	if s.kind == calculate {
		tool.attributes = append(tool.attributes, "dbom.reads_nothing", "true")
	}
	if r.damage != lostTool {
		spans = append(spans, tool)
	}
	sql := s.sql()
	if sql == "" || r.takesSQL(s) || r.hidesQuery(s) && r.damage == opaqueTool {
		return spans
	}
	if r.hidesQuery(s) {
		sql = sql[:strings.Index(sql, schema)]
	}
	database := e.call(r, tool.id, s.at, "query", "db.system.name", "postgresql", "db.namespace", "shop", "db.query.text", sql)
	database.kind = ptrace.SpanKindClient
	return append(spans, database)
}

func requests(spans []span) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for batch := range slices.Chunk(spans, spansPerRequest) {
			traces := ptrace.NewTraces()
			list := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
			for _, s := range batch {
				s.copyTo(list.AppendEmpty())
			}
			request, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
			if err != nil {
				panic(err) // Any spans can be encoded.
			}
			if !yield(request) {
				return
			}
		}
	}
}

func (s span) copyTo(to ptrace.Span) {
	to.SetTraceID(traceID(s.trace))
	to.SetSpanID(spanID(s.id))
	to.SetParentSpanID(spanID(s.parent))
	to.SetName(s.name)
	to.SetKind(s.kind)
	to.SetStartTimestamp(pcommon.NewTimestampFromTime(epoch.Add(s.start)))
	to.SetEndTimestamp(pcommon.NewTimestampFromTime(epoch.Add(s.end)))
	for pair := range slices.Chunk(s.attributes, 2) {
		if pair[1] != "" {
			to.Attributes().PutStr(pair[0], pair[1])
		}
	}
	if s.link != nil {
		link := to.Links().AppendEmpty()
		link.SetTraceID(traceID(s.link.trace))
		link.SetSpanID(spanID(s.link.above))
	}
}

// spanID scatters serial numbers, so that the order of ids says nothing of time. Zero stays zero.
func spanID(serial uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], serial*0x9e3779b97f4a7c15)
	return id
}

func traceID(serial uint64) (id pcommon.TraceID) {
	half := spanID(serial)
	copy(id[:], half[:])
	copy(id[8:], half[:])
	return id
}
