package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// ReadLog replaces the draft with what a log event says of the call on its span,
// and reports whether it says anything.
func (d *Draft) ReadLog(log *otlpwire.Log) bool {
	d.Reset()
	d.Kind = KindModel
	body := Content{log.Body}
	switch name := cmp.Or(log.Event, member(log.Attributes, "event.name").Str()); name {
	case "gen_ai.client.inference.operation.details":
		d.readDetails(slices.Concat(log.Attributes, body.Members()))
	case "gen_ai.system.message", "gen_ai.user.message", "gen_ai.assistant.message", "gen_ai.tool.message":
		d.readMessage(strings.Split(name, ".")[1], body)
	case "gen_ai.choice":
		d.readChoice(body)
	case "gemini_cli.tool_call":
		d.Recalled = []Request{{Name: member(log.Attributes, "function_name").Str(), Arguments: member(log.Attributes, "function_args").json()}}
	default:
		return false
	}
	return true
}

// readDetails reads an event that has the attributes of a model's span.
func (d *Draft) readDetails(attributes otlpwire.Attributes) {
	d.span.load(&otlpwire.Span{Attributes: attributes})
	readGenAIModel(&d.span, d, d.span.text(genaiOperation))
	d.readExchange()
}

// readMessage reads one message of an input. With no content it may have no body.
func (d *Draft) readMessage(role string, body Content) {
	d.IsMessage = true
	d.record(body, Content{})
	w := walker{scanner: scanner{s: body.json()}, d: d}
	switch role {
	case "system":
		if looksLikeJSON(w.s) {
			d.instruct(textIn(w.s, 4))
		} else if w.s != "{}" {
			d.instruct(w.s)
		}
	case "tool":
		w.value(resultShape, 0)
	default:
		w.value(anyShape, 0)
	}
	// Events can share a time, so turns are counted in a way that needs no order.
	if role == "assistant" {
		d.Replies = true
		if w.tools == 0 {
			d.Turns = 1
		}
	}
}

// readChoice reads a model's reply. With no content it still names its tool calls.
func (d *Draft) readChoice(body Content) {
	reply := body.json()
	walkMessages(d, reply, true)
	d.Answer = answerIn(reply)
	if d.Answer != "" || slices.ContainsFunc(d.Requests, func(r Request) bool { return r.Arguments != "" }) {
		d.record(Content{}, body)
	}
}
