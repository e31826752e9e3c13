package dialect

// Spring AI. Its model spans follow the GenAI conventions.
var (
	springKind          = attribute("spring.ai.kind")
	springTool          = attribute("spring.ai.tool.definition.name")
	springToolSchema    = attribute("spring.ai.tool.definition.schema")
	springToolArguments = attribute("spring.ai.tool.call.arguments")
	springToolResult    = attribute("spring.ai.tool.call.result")
)

func readSpringAI(s *span, d *Draft) {
	switch {
	case s.has(springTool):
		d.claim(KindTool)
		fill(&d.Name, s.text(springTool))
		fill(&d.Schema, s.text(springToolSchema))
		d.record(s.value(springToolArguments), s.value(springToolResult))
	case s.text(springKind) == "chat_client" && s.text(genaiOperation) != "invoke_agent":
		d.claim(KindChain)
	}
}
