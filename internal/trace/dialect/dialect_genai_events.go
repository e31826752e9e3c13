package dialect

import (
	"math"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// readGenAIEvents reads what the GenAI conventions put in span events:
// evaluations, and messages in the older and the opt-in form.
func readGenAIEvents(s *span, d *Draft) {
	if s.has(genaiEvaluation) {
		d.Evaluations = append(d.Evaluations, readEvaluation(s.Attributes))
	}
	if len(s.Events) == 0 {
		return
	}
	for _, event := range s.Events {
		if event.Name == "gen_ai.evaluation.result" {
			d.Evaluations = append(d.Evaluations, readEvaluation(event.Attributes))
		}
	}
	if d.Kind == KindPlain {
		return
	}
	var input, output Content
	for _, event := range s.Events {
		if event.Name == "gen_ai.client.inference.operation.details" {
			// The input and the output can each have an event of their own.
			if messages := member(event.Attributes, "gen_ai.input.messages"); messages.Present() {
				input = messages
			}
			if messages := member(event.Attributes, "gen_ai.output.messages"); messages.Present() {
				output = messages
			}
		}
	}
	d.recordMessages(input, output)

	input = s.eventValue("gen_ai.content.prompt", "gen_ai.prompt")
	if d.Kind == KindTool {
		input = s.eventValue("gen_ai.tool.message", "content")
	} else if d.Kind == KindModel && !d.Input.Present() && !input.Present() {
		input = messageEvents(s)
	}
	d.recordMessages(input, s.eventValue("gen_ai.choice", "message"))
	d.recordMessages(Content{}, s.eventValue("gen_ai.content.completion", "gen_ai.completion"))
}

// messageEvents lists a prompt's messages, each as {event Name: content}.
func messageEvents(s *span) Content {
	var messages []otlpwire.Value
	for _, event := range s.Events {
		message := member(event.Attributes, "content")
		if message.Present() && !message.isPlaceholder() &&
			strings.HasPrefix(event.Name, "gen_ai.") && strings.HasSuffix(event.Name, ".message") {
			messages = append(messages, otlpwire.NewMap(otlpwire.Attributes{{Key: event.Name, Value: message.Value}}))
		}
	}
	if messages == nil {
		return Content{}
	}
	return Content{otlpwire.NewArray(messages)}
}

func readEvaluation(attributes otlpwire.Attributes) Evaluation {
	return Evaluation{
		Name:  member(attributes, "gen_ai.evaluation.name").Str(),
		Score: decimal(member(attributes, "gen_ai.evaluation.score.value")),
		Label: member(attributes, "gen_ai.evaluation.score.label").Str(),
	}
}

func decimal(score Content) string {
	f := math.NaN()
	switch score.Type {
	case otlpwire.Int:
		return strconv.FormatInt(score.Int(), 10)
	case otlpwire.Double:
		f = score.Double()
	case otlpwire.String:
		if parsed, err := strconv.ParseFloat(score.Text(), 64); err == nil {
			f = parsed
		}
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return ""
	}
	if f == 0 {
		return "0"
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
