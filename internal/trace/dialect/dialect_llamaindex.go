package dialect

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// LlamaIndex's own tracer. Its spans are named CLASS.METHOD, and their events say
// what they did. Every span below a workflow's step repeats the step's attributes.
var (
	llamaStepEvent   = attribute("llamaindex.step.input_event")
	llamaStepSummary = attribute("llamaindex.step.input_summary")
)

func readLlamaIndex(s *span, d *Draft) {
	if strings.HasSuffix(s.Name, ".call_tool") && s.text(llamaStepEvent) == "ToolCall" {
		readLlamaTool(s, d)
		return
	}
	for _, event := range s.Events {
		switch event.Name {
		case "LLMChatStartEvent", "LLMCompletionStartEvent":
			readLlamaModel(s, d, event.Attributes)
		case "EmbeddingStartEvent", "SparseEmbeddingStartEvent":
			d.claim(KindModel)
			d.Embedding = true
			fill(&d.Name, member(event.Attributes, "model_dict.model_name").Str())
		case "RetrievalStartEvent":
			d.claim(KindRetrieval)
			fill(&d.Guess, s.Name)
			query := cmp.Or(member(event.Attributes, "str_or_query_bundle.query_str"), member(event.Attributes, "str_or_query_bundle"))
			d.record(query, s.eventValue("RetrievalEndEvent", "nodes"))
		case "QueryStartEvent":
			d.claim(KindChain)
		case "step.output":
			readLlamaReply(s, d, member(event.Attributes, "output").Str())
		case "workflow.output":
			d.claim(KindChain)
			switch class := withoutWrapper(s.Name); class {
			case "FunctionAgent", "ReActAgent", "CodeActAgent", "AgentWorkflow":
			default:
				fill(&d.Guess, class)
			}
		}
	}
}

// readLlamaReply reads a repr of the model's reply, which is all that a streamed call leaves.
// LlamaIndex cuts it at 200 characters, and a part of an answer must not pass for the whole.
func readLlamaReply(s *span, d *Draft, output string) {
	if !strings.HasSuffix(s.Name, ".run_agent_step") {
		return
	}
	_, rest, _ := strings.Cut(output, "blocks=[TextBlock(block_type='text', text=")
	blocks := scanner{s: rest}
	text := blocks.raw()
	if strings.HasPrefix(rest[blocks.i:], ")]") {
		d.claim(KindStep)
		d.StreamedAnswer = unquote(text)
	}
}

// readLlamaTool reads a repr of the call, which LlamaIndex cuts at 200 characters.
// Of more than three arguments it gives only the number, as "{4 keys}".
func readLlamaTool(s *span, d *Draft) {
	d.claim(KindTool)
	summary := s.text(llamaStepSummary)
	var arguments string
	eachMember(summary, func(name, raw string) {
		switch {
		case name == "tool_kwargs":
			arguments = raw
		case !isWholeString(raw):
		case name == "tool_name":
			fill(&d.Name, unquote(raw))
		case name == "tool_id":
			fill(&d.Call, unquote(raw))
		}
	})
	d.ArgumentsCut = !looksLikeJSON(arguments) || IsUnclosedJSON(arguments)
	if !d.ArgumentsCut {
		d.record(Content{otlpwire.NewString(arguments)}, Content{})
	}
}

// isWholeString also refuses a string that was shortened within its quotes.
func isWholeString(raw string) bool {
	return len(raw) >= 2 && isQuote(raw[0]) && raw[len(raw)-1] == raw[0] && !strings.HasSuffix(raw[:len(raw)-1], "...")
}

func readLlamaModel(s *span, d *Draft, start otlpwire.Attributes) {
	d.claim(KindModel)
	end, ended := s.event("LLMChatEndEvent")
	if !ended {
		end, _ = s.event("LLMCompletionEndEvent")
	}
	input := cmp.Or(member(start, "messages"), member(start, "prompt"))
	d.recordMessages(input, cmp.Or(member(end, "response.message.blocks"), member(end, "response.text")))
	fill(&d.Name, member(start, "model_dict.model_name").Str())
	fill(&d.ResponseModel, member(end, "response.raw.model").Str())
	fill(&d.Call, member(end, "response.raw.id").Str())
	d.offer(member(start, "additional_kwargs.tools").Str())
	for _, a := range end {
		if strings.Contains(a.Key, ".usage") || strings.HasPrefix(a.Key, "response.additional_kwargs.") {
			d.countTokens(a.Key[strings.LastIndexByte(a.Key, '.')+1:], Content{a.Value}.count())
		}
	}
	calls := walker{scanner: scanner{s: member(end, "response.message.additional_kwargs.tool_calls").Str()}, d: d, output: true}
	calls.value(callShape, 0)
	// A streamed call has no end event, so only the next input has its tool calls whole.
	d.recallLastReply(input.Str())
}
