package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// Haystack's own tracer. Without content, some of its spans have only their name.
var (
	haystackComponent       = attribute("haystack.component.name")
	haystackComponentType   = attribute("haystack.component.type")
	haystackComponentInput  = attribute("haystack.component.input")
	haystackComponentOutput = attribute("haystack.component.output")
	haystackAgentOutput     = attribute("haystack.agent.output")
	haystackModelInput      = attribute("haystack.agent.step.llm.input")
	haystackModelOutput     = attribute("haystack.agent.step.llm.output")
	haystackTool            = attribute("haystack.tool.name")
	haystackToolInput       = attribute("haystack.agent.step.tool.input")
	haystackToolOutput      = attribute("haystack.agent.step.tool.output")
	haystackToolError       = attribute("haystack.tool.error")
)

func readHaystack(s *span, d *Draft) {
	switch after(s.Name, "haystack.") {
	case "":
	case "pipeline.run", "async_pipeline.run", "agent.run":
		d.claim(KindChain)
		d.recordMessages(Content{}, s.value(haystackAgentOutput))
	case "agent.step":
		d.claim(KindStep)
	case "agent.step.llm":
		readHaystackModel(d, s.value(haystackModelInput), s.value(haystackModelOutput))
	case "agent.step.tool":
		d.claim(KindTool)
		fill(&d.Name, s.text(haystackTool))
		d.record(s.value(haystackToolInput), s.value(haystackToolOutput))
		d.failIf(s.has(haystackToolError))
	case "component.run", "chat_generator.run":
		readHaystackComponent(s, d)
	}
}

// readHaystackComponent goes by the ending of the component's class, as Haystack's docs group them.
func readHaystackComponent(s *span, d *Draft) {
	input, output := s.value(haystackComponentInput), s.value(haystackComponentOutput)
	is := func(ending string) bool { return strings.HasSuffix(s.text(haystackComponentType), ending) }
	switch {
	case is("Agent"):
		d.claim(KindAgent)
		fill(&d.Name, s.text(haystackComponent))
		d.recordMessages(input, output)
	case is("Generator"), is("Embedder"), s.Name == "haystack.chat_generator.run":
		d.Embedding = is("Embedder")
		readHaystackModel(d, input, output)
	case is("Retriever"), is("WebSearch"), is("Fetcher"):
		d.claim(KindRetrieval)
		fill(&d.Name, s.text(haystackComponent))
		d.record(input, output)
	// With content, the model's messages show each of the calls that an invoker makes.
	case is("ToolInvoker") && !input.Present():
		d.claim(KindTool)
	case s.has(haystackComponentType):
		d.claim(KindStep)
	default:
		d.Gaps |= GapUnknownSpan
	}
}

func readHaystackModel(d *Draft, input, output Content) {
	d.claim(KindModel)
	d.recordMessages(input, output)
	meta := func(path string) string { return gjson.Get(output.Str(), path).Raw }
	eachMember(cmp.Or(meta("replies.0.meta"), meta("meta.0"), meta("meta")), func(name, raw string) {
		switch name {
		case "model":
			fill(&d.ResponseModel, unquote(raw))
		case "finish_reason":
			d.finish(unquote(raw))
		case "usage":
			d.readUsage(raw, 2)
		}
	})
	d.offer(gjson.Get(input.Str(), "tools").Raw)
}
