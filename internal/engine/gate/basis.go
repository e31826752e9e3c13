package gate

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// A Basis is what a caller says of the run that makes a call. The run's own span has not
// ended, so nothing else can say it. It holds ids in the clear, and so goes into no receipt.
type Basis struct {
	At time.Time `json:"at"`
	// Trace and Span are in hex, or empty.
	Trace         string   `json:"trace,omitempty"`
	Span          string   `json:"span,omitempty"`
	Agent         string   `json:"agent,omitempty"`
	AgentVersion  string   `json:"agent_version,omitempty"`
	SubAgents     []string `json:"sub_agents,omitempty"`
	Conversations []string `json:"conversations,omitempty"`
	Refs          []string `json:"refs,omitempty"`
	Follows       []string `json:"follows,omitempty"`
	FollowsRefs   []string `json:"follows_refs,omitempty"`
	Models        []string `json:"models,omitempty"`
	Prompts       []string `json:"prompts,omitempty"`
	Documents     []string `json:"documents,omitempty"`
	// Reads are tables and URNs.
	Reads []string `json:"reads,omitempty"`
}

// IDs returns the trace and the span, each of which is zero if it is not known.
func (b Basis) IDs() (trace [16]byte, span [8]byte) {
	rawTrace, _ := hex.DecodeString(b.Trace)
	rawSpan, _ := hex.DecodeString(b.Span)
	copy(trace[:], rawTrace)
	copy(span[:], rawSpan)
	return trace, span
}

// untraced stands for the trace of a caller that names none.
var untraced = [16]byte([]byte("counterfoil gate"))

// spans writes the basis of a call as the spans that would say the same. The compiler then
// reads it by the very rules that it has for a run's own spans.
func (b Basis) spans(call Call) ptrace.Traces {
	trace, _ := b.IDs()
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	add := func(operation string, texts ...string) ptrace.Span {
		span := spans.AppendEmpty()
		span.SetTraceID(cmp.Or(trace, untraced))
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, uint64(spans.Len()))))
		if spans.Len() > 1 {
			span.SetParentSpanID(spans.At(0).SpanID())
		}
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(b.At))
		span.SetEndTimestamp(span.StartTimestamp())
		span.Attributes().PutStr("gen_ai.operation.name", operation)
		for i := 0; i < len(texts); i += 2 {
			if texts[i+1] != "" {
				span.Attributes().PutStr(texts[i], texts[i+1])
			}
		}
		return span
	}
	agent := add("invoke_agent", "gen_ai.agent.name", b.Agent, "gen_ai.agent.version", b.AgentVersion).Attributes()
	putList(agent, "dbom.conversation", b.Conversations)
	putList(agent, "dbom.ref", b.Refs)
	putList(agent, "dbom.follows", b.Follows)
	putList(agent, "dbom.follows_ref", b.FollowsRefs)
	for _, model := range b.Models {
		putList(add("chat", "gen_ai.request.model", model).Attributes(), "gen_ai.response.finish_reasons", []string{"stop"})
	}
	for _, prompt := range b.Prompts {
		name, version := usage.SplitVersion(prompt)
		add("invoke_agent", "dbom.prompt.name", name, "dbom.prompt.version", version)
	}
	if len(b.Documents) > 0 {
		add("retrieval", "gen_ai.retrieval.documents", documentList(b.Documents)).Attributes().PutBool("dbom.reads_nothing", true)
	}
	// A span is an agent only if it is above a call.
	caller := spans.At(0)
	for _, subAgent := range b.SubAgents {
		name, version := usage.SplitVersion(subAgent)
		span := add("invoke_agent", "gen_ai.agent.name", name, "gen_ai.agent.version", version)
		span.SetParentSpanID(caller.SpanID())
		caller = span
	}
	// The tool has not run, so what it leaves unsaid is nothing that the call rests on.
	tool := add("execute_tool", "gen_ai.tool.name", call.Tool, "gen_ai.tool.call.arguments", string(call.Arguments))
	tool.SetParentSpanID(caller.SpanID())
	tool.Attributes().PutBool("dbom.reads_nothing", true)
	for _, source := range b.Reads {
		event, key := tool.Events().AppendEmpty(), "dbom.dependency.table"
		if strings.HasPrefix(source, "urn:") {
			key = "dbom.dependency.urn"
		}
		event.SetName("dbom.dependency")
		event.Attributes().PutStr(key, source)
		event.Attributes().PutStr("dbom.dependency.state", "declared")
	}
	return traces
}

func putList(attributes pcommon.Map, key string, values []string) {
	if len(values) == 0 {
		return
	}
	list := attributes.PutEmptySlice(key)
	for _, value := range values {
		list.AppendEmpty().SetStr(value)
	}
}

func documentList(ids []string) string {
	documents := make([]map[string]string, len(ids))
	for i, id := range ids {
		documents[i] = map[string]string{"id": id, "source": id} // The caller does not say which it is.
	}
	list, _ := json.Marshal(documents) // A request is checked for text that would not encode.
	return string(list)
}
