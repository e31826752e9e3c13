package dialect

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// A walker finds messages, tool calls and their results in the shapes that
// providers and frameworks give them. It goes by the names of members, so a new
// shape mostly needs only a new name.
type walker struct {
	scanner
	d      *Draft
	output bool
	// tools counts the calls and results so far.
	tools int
}

// A part is an object among messages. Its fields hold raw values.
type part struct {
	role, kind, name, id, callID, arguments, content string
	// shape is what the member that holds the object, or one of its own, says that it is.
	shape  shape
	hosted bool
}

type shape uint8

const (
	anyShape shape = iota
	callShape
	resultShape
)

const maxDepth = 16

func walkMessages(d *Draft, text string, output bool) {
	if strings.HasPrefix(text, `"`) {
		text = unquote(text) // a repr that was then encoded as JSON
	}
	w := walker{scanner: scanner{s: text}, d: d, output: output}
	w.value(anyShape, 0)
}

func (w *walker) value(is shape, depth int) {
	if depth > maxDepth {
		w.raw()
		return
	}
	switch object, list := w.enter(); {
	case object:
		p, before := part{shape: is}, w.tools
		w.members(&p, depth)
		w.finishPart(&p, before)
	case list:
		for w.more() {
			w.value(is, depth+1)
		}
	default:
		w.raw()
	}
}

func (w *walker) members(p *part, depth int) {
	for w.more() {
		switch name := w.key(); name {
		case "role":
			p.role = unquote(w.raw())
		case "type", "block_type":
			p.kind = cmp.Or(unquote(w.raw()), p.kind)
		case "name":
			p.name = w.raw()
		case "toolName", "tool_name":
			p.name = w.raw()
			p.shape = cmp.Or(p.shape, callShape)
		case "id", "ref":
			p.id = w.raw()
			p.role = cmp.Or(p.role, roleOfClass(p.id))
		case "tool_call_id", "toolCallId", "call_id", "tool_use_id", "toolUseId":
			p.callID = w.raw()
		case "arguments", "args", "tool_kwargs", "server_tool_call", "queries", "code", "action":
			p.arguments = w.raw()
		case "providerExecuted":
			p.hosted = w.raw() == "true"
		case "content", "parts", "blocks":
			from := w.i
			w.value(anyShape, depth+1)
			p.content = strings.TrimSpace(w.s[from:w.i])
		case "messages", "message", "contents", "choices", "candidates", "generations", "replies", "additional_kwargs":
			w.value(anyShape, depth+1)
		case "tool_calls", "toolCalls", "tool_call", "function_call", "functionCall", "toolUse", "toolRequest":
			w.value(callShape, depth+1)
		case "functionResponse", "function_response", "toolResult", "toolResponse":
			w.value(resultShape, depth+1)
		case "function", "kwargs", "data", "config":
			w.merge(p, depth)
		case "input", "output", "prompt":
			w.envelope(p, name, depth)
		default:
			w.other(p, name, w.raw(), depth)
		}
	}
}

// merge reads an inner object's members as the outer one's.
func (w *walker) merge(p *part, depth int) {
	if w.peek() != '{' && (w.peek() < 'A' || w.peek() > 'Z') || depth > maxDepth {
		w.raw()
		return
	}
	if object, _ := w.enter(); object {
		w.members(p, depth+1)
		return
	}
	w.raw()
}

// envelope reads a member that holds the messages if it is at the top, and
// otherwise may hold a call's arguments.
func (w *walker) envelope(p *part, name string, depth int) {
	switch {
	case depth > 0 && name == "input":
		p.arguments = w.raw()
	case depth > 0:
		w.raw()
	case isQuote(w.peek()):
		if raw := w.raw(); strings.HasPrefix(raw, `"Request(`) { // DSPy
			walkMessages(w.d, raw, w.output)
		}
	default:
		w.value(anyShape, depth+1)
	}
}

// other reads the members that are about the call as a whole.
func (w *walker) other(p *part, name, raw string, depth int) {
	d := w.d
	switch name {
	case "finish_reason", "finishReason", "stop_reason":
		if w.output {
			d.finish(unquote(raw))
		}
	case "system", "instructions", "systemInstruction", "system_instruction":
		if !w.output && depth <= 1 && p.role == "" {
			d.instruct(textIn(raw, 4))
		}
	case "previous_response_id":
		d.noteStoredState(name, raw)
	case "conversation":
		if depth == 0 {
			d.noteStoredState(name, raw)
		}
	case "usage", "usageMetadata", "usage_metadata":
		if w.output && (d.InputTokens == 0 || d.CachedTokens == 0) {
			d.readUsage(raw, 2)
		}
	case "executableCode", "executable_code":
		w.hosted("code_execution", raw)
	case "groundingMetadata", "grounding_metadata":
		w.hosted("grounding", raw)
	case "gen_ai.system.message":
		d.instruct(plainText(cmp.Or(unquote(raw), raw)))
	case "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message":
		inner := walker{scanner: scanner{s: cmp.Or(unquote(raw), raw)}, d: d}
		inner.value(anyShape, depth+1)
		d.message(name[len("gen_ai."):len(name)-len(".message")], inner.tools > 0)
	}
}

func (w *walker) hosted(tool, raw string) {
	if w.output && len(raw) > len("null") {
		w.d.request(Request{Name: tool, Arguments: raw, Hosted: true})
	}
}

// roleOfClass reads the path by which LangChain names a message's class.
func roleOfClass(id string) string {
	switch {
	case !strings.HasPrefix(id, "["):
		return ""
	case strings.Contains(id, `"AIMessage`):
		return "assistant"
	case strings.Contains(id, `"HumanMessage`):
		return "user"
	case strings.Contains(id, `"SystemMessage`):
		return "system"
	}
	return ""
}

// classify settles from its type whether a part is a call, and who ran it.
func (p *part) classify() {
	switch kind := p.kind; kind {
	case "", "text":
	case "tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call":
		p.shape = callShape
	case "server_tool_use", "mcp_tool_use":
		p.shape, p.hosted = callShape, true
	case "tool-result", "tool-error":
		p.shape = resultShape
	default:
		if strings.HasSuffix(kind, "_call") && kind != "invalid_tool_call" {
			p.shape, p.hosted = callShape, true
		} else if strings.HasSuffix(kind, "_result") || strings.HasSuffix(kind, "_call_response") || strings.HasSuffix(kind, "_call_output") {
			p.shape = resultShape
		}
	}
	if p.role == "tool" && (p.callID != "" || p.shape == callShape) || p.shape == anyShape && p.callID != "" {
		p.shape = resultShape
	}
}

// finishPart takes in an object. before is the count of tools at its start.
func (w *walker) finishPart(p *part, before int) {
	d := w.d
	p.classify()
	if p.shape != anyShape {
		w.tools++
		w.finishTool(p, cmp.Or(unquote(p.callID), unquote(p.id)))
	}
	if w.output {
		return
	}
	role := cmp.Or(p.role, p.kind)
	if isSystem(role) {
		d.instruct(textIn(p.content, 4))
	}
	d.message(role, w.tools > before)
}

func (w *walker) finishTool(p *part, id string) {
	d := w.d
	switch {
	case !w.output:
		d.remember(id)
		d.Replies, d.answered = true, false
	case p.shape == resultShape:
		// Only the provider can put a result in the output.
		for i := max(0, len(d.Requests)-256); i < len(d.Requests); i++ {
			d.Requests[i].Hosted = d.Requests[i].Hosted || id != "" && d.Requests[i].ID == id
		}
	case p.name != "" || id != "" || p.hosted:
		name := unquote(p.name)
		if name == "" && p.hosted {
			name = strings.TrimSuffix(p.kind, "_call")
		}
		d.request(Request{ID: id, Name: name, Arguments: cmp.Or(unquote(p.arguments), p.arguments), Hosted: p.hosted})
	}
}

// readUsage fills in the token counts that the attributes lack from a provider's own.
func (d *Draft) readUsage(raw string, depth int) {
	eachMember(raw, func(name, raw string) {
		switch name {
		case "prompt_tokens_details", "input_tokens_details", "input_token_details":
			if depth > 0 {
				d.readUsage(raw, depth-1)
			}
		default:
			d.countTokens(name, Content{otlpwire.NewString(raw)}.count())
		}
	})
}

// countTokens fills in the count that some provider has this name for.
func (d *Draft) countTokens(name string, count int64) {
	switch name {
	case "input_tokens", "prompt_tokens", "promptTokenCount", "prompt_token_count":
		fill(&d.InputTokens, count)
	case "output_tokens", "completion_tokens", "candidatesTokenCount", "candidates_token_count":
		fill(&d.OutputTokens, count)
	case "cached_tokens", "cache_read", "cache_read_tokens", "cache_read_input_tokens", "cachedContentTokenCount", "cached_content_token_count":
		fill(&d.CachedTokens, count)
	}
}
