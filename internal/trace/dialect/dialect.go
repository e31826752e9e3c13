// Package dialect reads what frameworks and instrumentation libraries write on a
// span into a [Draft], whose terms belong to none of them. It sees one span at a
// time. The compiler commits the draft's content and relates spans to each other.
//
// A new dialect is a file named dialect_NAME.go and a line in dialects. The file
// declares its attributes with attribute, and a function that returns at once
// unless the span bears the dialect's marks. That function then gives the span a
// kind with claim, and sets fields with fill, record, tokens, offer and dependOn,
// which leave what an earlier dialect found. What it sees but cannot understand
// goes into Gaps. Tool calls, instructions, history and documents are then found
// in the content that it recorded, if that is JSON or a Python repr. dialect_springai.go is a short example.
package dialect

import (
	"cmp"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// dialects are asked about every span, in this order. One span can mix several,
// and the first to give a field wins, so the general ones come last. Ids are
// stored in facts: a new dialect takes the next free one, wherever its line goes.
var dialects = []struct {
	id   uint32
	read func(*span, *Draft)
}{
	{1, readGlassBox},
	{2, readADK},
	{3, readVercel},
	{4, readLangSmith},
	{5, readGenkit},
	{6, readClaudeCode},
	{16, readLiteLLM},
	{19, readGeminiCLI},
	{7, readOpenInference},
	{8, readOpenLLMetry},
	{9, readMCP},
	{10, readPydanticAI},
	{11, readSpringAI},
	{12, readGenAI},
	{20, readLangfuse},
	{21, readMLflow},
	{22, readHaystack},
	{23, readLlamaIndex},
	{13, readGenAIEvents},
	{14, readDatabase},
	{17, readService},
	{18, readContext},
	{15, readDBOM},
}

// kindProducer is the OTLP kind of a span that sends a message.
const kindProducer = 4

// lastOfProfile1 is the highest id among the dialects that profile 1 had.
const lastOfProfile1 = 15

// Read replaces the draft with what the dialects make of a span.
func (d *Draft) Read(raw *otlpwire.Span) {
	d.Reset()
	d.span.load(raw)
	for _, each := range dialects {
		d.reading = each.id
		each.read(&d.span, d)
	}
	d.Outgoing = raw.Kind == otlpwire.KindClient || raw.Kind == kindProducer
	// A span that creates an agent names a model too.
	if d.Kind.CanBeRun() || d.Dialect == 0 || d.Kind == KindService && !d.ReadsNothing {
		d.ResponseModel = d.span.text(genaiResponseModel, genaiModel)
	}
	d.Unread = looksLikeCall(&d.span, d)
	if d.IsEmpty() {
		return
	}
	d.Novel = d.Novel || d.Dialect > lastOfProfile1
	switch d.Kind {
	case KindModel:
		d.readExchange()
	case KindRetrieval:
		d.readDocuments()
	case KindTool:
		d.Guess, d.GivesText = withoutWrapper(d.Guess), hasProse(d.Output.json())
	case KindAgent, KindChain:
		d.Guess = withoutWrapper(d.Guess)
	}
	for i := range raw.Attributes {
		value := &raw.Attributes[i].Value
		if text := value.Text(); value.Type == otlpwire.String && text != "" && (text[0] == '{' || text[0] == '[') && IsCutShort(text) {
			d.Cut = text
		}
	}
	d.Status = outcome(&d.span, d)
	if raw.TraceState != "" && isSampled(raw.TraceState) {
		d.Gaps |= GapSampled
	}
}

var errorType = attribute("error.type")

// outcome weighs the status that the dialects gave against the span's own signs of failure.
func outcome(s *span, d *Draft) Status {
	code := s.Status
	if code == otlpwire.StatusError || s.text(errorType) != "" || s.count(errorType) != 0 {
		return StatusError
	}
	// Tools can fail under an OK status; models and agents record errors that they got over.
	if _, threw := s.event("exception"); threw && (d.Kind == KindTool || d.Kind.IsCall() && code != otlpwire.StatusOK) {
		return StatusError
	}
	if d.Kind == KindTool && reportsError(d.Output.json()) {
		return StatusError
	}
	if d.Status == StatusUnknown && code == otlpwire.StatusOK {
		return StatusOK
	}
	return d.Status
}

// isSampled reports whether a trace state has a rejection threshold above zero.
func isSampled(state string) bool {
	for entry := range strings.SplitSeq(state, ",") {
		for field := range strings.SplitSeq(after(strings.TrimSpace(entry), "ot="), ";") {
			if strings.Trim(cmp.Or(after(field, "th:"), after(field, "p:")), "0") != "" {
				return true
			}
		}
	}
	return false
}
