package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// An Exchange is what the messages of a model call show.
type Exchange struct {
	// Instructions is the text of the system prompt.
	Instructions string
	// History has the ids of the earlier calls that the input holds or names.
	History []string
	// Replies is set if the input holds a message of the model's, or is a tool call
	// that a model may have asked for in another trace. Turns counts
	// those that asked for no tool and that a user then answered.
	Replies bool
	Turns   int64
	// Requests are the tool calls in the output.
	Requests []Request
	// Recalled are tool calls that had been made by then, whose spans may lack their arguments.
	Recalled []Request
	// Finished is set if the call says why it ended, and WantsTool if that was to call a tool.
	Finished, WantsTool bool

	// answered is set while the last message read is a reply that asked for no tool.
	answered bool
}

// A Request is a tool call as a model's output shows it.
type Request struct {
	ID, Name, Arguments string
	// Hosted is set if the provider ran the tool.
	Hosted bool
}

var (
	genaiInstructions = attribute("gen_ai.system_instructions")
	finishReasons     = []key{
		attribute("gen_ai.response.finish_reasons"), attribute("gen_ai.response.finish_reason"), attribute("llm.finish_reason"),
		attribute("ai.response.finishReason"), attribute("gen_ai.completion.0.finish_reason"), attribute("stop_reason"),
	}
	cachedTokens = []key{
		attribute("gen_ai.usage.cache_read.input_tokens"), attribute("gen_ai.usage.cache_read_input_tokens"),
		attribute("gen_ai.usage.details.cache_read_tokens"), attribute("llm.token_count.prompt_details.cache_read"),
		attribute("ai.usage.cachedInputTokens"), attribute("ai.usage.inputTokenDetails.cacheReadTokens"), attribute("cache_read_tokens"),
	}
)

// readExchange reads a model's messages, whichever dialect recorded them.
func (d *Draft) readExchange() {
	s := &d.span
	fill(&d.CachedTokens, s.count(cachedTokens...))
	if d.Embedding {
		return
	}
	reasons := s.value(finishReasons...)
	d.finish(reasons.Str())
	for reason := range reasons.Elements() {
		d.finish(Content{reason}.Str())
	}
	d.readInstructions()
	if !s.numbered || !d.readFlatInput() {
		walkMessages(d, d.Input.json(), false)
	} else {
		d.readStoredState(d.Input.Str())
	}
	d.readStoredState(s.text(openinferenceParameters))
	flat := s.numbered && d.readFlatOutput()
	// Numbered attributes leave out the tools that the provider ran.
	if !flat || d.WantsTool && len(d.Requests) == 0 || hasHostedCall(d.Output.Str()) {
		walkMessages(d, d.Output.json(), true)
	}
	if isGeminiCLI(s) {
		for i, r := range d.Requests {
			d.Requests[i].ID = withoutToolName(r.ID, r.Name)
		}
	}
	// OpenLIT names the tool that was asked for on the model's span.
	d.WantsTool = d.WantsTool || s.text(genaiTool) != "" && s.has(genaiToolCall)
}

// readStoredState finds in a request the earlier turns that the provider keeps, and that its messages leave out.
func (d *Draft) readStoredState(request string) {
	if strings.Contains(request, "previous_response_id") || strings.Contains(request, `"conversation"`) {
		eachMember(request, d.noteStoredState)
	}
}

func (d *Draft) noteStoredState(name, raw string) {
	switch name {
	case "previous_response_id":
		d.remember(unquote(raw))
	case "conversation":
		d.converse(cmp.Or(unquote(raw), gjson.Get(raw, "id").Str))
	}
}

// recallLastReply notes the tool calls of the model's last message among some.
func (d *Draft) recallLastReply(messages string) {
	var last string
	eachElement(messages, func(message string) {
		eachMember(message, func(name, raw string) {
			if name == "role" && unquote(raw) == "assistant" {
				last = message
			}
		})
	})
	var reply Draft
	walkMessages(&reply, last, true)
	d.Recalled = reply.Requests
}

func hasHostedCall(output string) bool {
	local := strings.Count(output, `"tool_call"`) + strings.Count(output, `"function_call"`)
	return strings.Count(output, `_call"`) > local || strings.Contains(output, `_tool_use"`)
}

func (d *Draft) readInstructions() {
	stated := d.span.value(genaiInstructions)
	if !stated.Present() {
		stated = d.span.eventValue("gen_ai.client.inference.operation.details", "gen_ai.system_instructions")
	}
	d.instruct(plainText(stated.json()))
}

// plainText returns the text of content that may be a list of parts.
func plainText(content string) string {
	if looksLikeJSON(content) {
		return cmp.Or(textIn(content, 4), strings.Trim(content, "[] "))
	}
	return content
}

// textIn joins the text in a raw string, message or list of parts.
func textIn(raw string, depth int) (text string) {
	if raw == "" || isQuote(raw[0]) || depth == 0 {
		return unquote(raw)
	}
	add := func(raw string) { text = joinLines(text, textIn(raw, depth-1)) }
	eachElement(raw, add)
	eachMember(raw, func(name, raw string) {
		if name == "text" || name == "content" || name == "parts" {
			add(raw)
		}
	})
	return text
}

func joinLines(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}

// instruct adds to the instructions, which some dialects record in two places.
func (e *Exchange) instruct(text string) {
	if !IsPlaceholder(text) && !strings.Contains(e.Instructions, text) {
		e.Instructions = joinLines(e.Instructions, text)
	}
}

func (e *Exchange) finish(reason string) {
	if reason == "" || reason == "unknown" {
		return
	}
	reason = strings.ToLower(reason)
	e.Finished = true
	e.WantsTool = e.WantsTool || strings.Contains(reason, "tool") || strings.Contains(reason, "function_call")
}

// remember adds an id to the history. A call and its result are mostly neighbours.
func (e *Exchange) remember(id string) {
	if id != "" && !IsPlaceholder(id) && !slices.Contains(e.History[max(0, len(e.History)-8):], id) {
		e.History = append(e.History, id)
	}
}

// request adds a tool call, which an output can hold in several forms.
func (e *Exchange) request(r Request) {
	if IsPlaceholder(r.Name) {
		r = Request{}
	}
	for i := max(0, len(e.Requests)-256); i < len(e.Requests); i++ {
		known := &e.Requests[i]
		if known.Name == r.Name && (r.ID != "" && known.ID == r.ID || (r.ID == "") != (known.ID == "")) {
			fill(&known.ID, r.ID)
			fill(&known.Arguments, r.Arguments)
			known.Hosted = known.Hosted || r.Hosted
			return
		}
	}
	e.Requests = append(e.Requests, r)
}

// message notes a message of the input that has been read to its end.
func (e *Exchange) message(role string, aboutTools bool) {
	switch role {
	case "assistant", "ai", "model":
		e.Replies, e.answered = true, !aboutTools
	case "user", "human":
		if e.answered && !aboutTools {
			e.Turns++
		}
		e.answered = false
	}
}

func isSystem(role string) bool { return role == "system" || role == "developer" }

// cutIndex splits "12.rest". Indexes beyond a limit are refused, which bounds memory.
func cutIndex(s string, limit int) (index int, rest string, ok bool) {
	number, rest, _ := strings.Cut(s, ".")
	if number == "" || number[0] < '0' || number[0] > '9' {
		return 0, "", false
	}
	index, err := strconv.Atoi(number)
	return index, rest, err == nil && index < limit
}

// readFlatInput reads messages that are spread over numbered attributes, as
// OpenInference and OpenLLMetry write them, and reports whether there are any.
func (d *Draft) readFlatInput() bool {
	type message struct {
		role, content string
		parts         []string
		aboutTools    bool
	}
	var messages []message
	attributes := d.span.Attributes
	for i := range attributes {
		name := cmp.Or(after(attributes[i].Key, "llm.input_messages."), after(attributes[i].Key, "gen_ai.prompt."))
		if name == "" {
			continue
		}
		index, field, ok := cutIndex(name, len(attributes))
		if !ok {
			continue
		}
		for len(messages) <= index {
			messages = append(messages, message{})
		}
		m, text := &messages[index], Content{attributes[i].Value}.Str()
		switch field = strings.TrimPrefix(field, "message."); {
		case field == "role":
			m.role = text
		case field == "content":
			m.content = text
		case strings.HasPrefix(field, "tool_call"):
			m.aboutTools = true
			if field == "tool_call_id" || strings.HasSuffix(field, ".id") {
				d.remember(text)
			}
		case strings.HasSuffix(field, "message_content.text"):
			if part, _, ok := cutIndex(after(field, "contents."), 64); ok {
				m.parts = append(m.parts, make([]string, max(0, part+1-len(m.parts)))...)
				m.parts[part] = text
			}
		}
	}
	for _, m := range messages {
		if isSystem(m.role) {
			d.instruct(cmp.Or(plainText(m.content), strings.Join(m.parts, "\n")))
		}
		d.message(m.role, m.aboutTools)
	}
	return len(messages) > 0
}

// readFlatOutput is readFlatInput for the tool calls in an output.
func (d *Draft) readFlatOutput() (found bool) {
	type call struct {
		// place is the attributes' name up to the call's own fields.
		place string
		Request
	}
	var calls []call
	for i := range d.span.Attributes {
		a := &d.span.Attributes[i]
		name := cmp.Or(after(a.Key, "llm.output_messages."), after(a.Key, "gen_ai.completion."))
		found = found || name != ""
		if name == "" || !strings.Contains(name, "tool_calls.") && !strings.Contains(name, "function_call") {
			continue
		}
		cut := strings.LastIndexAny(name, "._")
		if strings.HasSuffix(name, "_arguments_json") {
			cut = len(name) - len("_arguments_json")
		}
		place, field := strings.TrimSuffix(name[:cut], ".function"), name[cut+1:]
		at := slices.IndexFunc(calls, func(c call) bool { return c.place == place })
		if at < 0 {
			at = len(calls)
			calls = append(calls, call{place: place})
		}
		switch field {
		case "id":
			calls[at].ID = Content{a.Value}.Str()
		case "name":
			calls[at].Name = Content{a.Value}.Str()
		case "arguments", "arguments_json":
			calls[at].Arguments = Content{a.Value}.json()
		}
	}
	slices.SortFunc(calls, func(a, b call) int { return strings.Compare(a.place, b.place) })
	for _, c := range calls {
		if c.Request != (Request{}) {
			d.request(c.Request)
		}
	}
	return found
}
