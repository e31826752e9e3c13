package dialect

// The Model Context Protocol conventions. Tool calls use the GenAI attributes.
var (
	mcpMethod   = attribute("mcp.method.name")
	mcpResource = attribute("mcp.resource.uri")
)

func readMCP(s *span, d *Draft) {
	switch method := s.text(mcpMethod); method {
	case "":
	case "tools/call":
		d.claim(KindTool)
		fill(&d.Guess, after(s.Name, "tools/call "))
	case "resources/read":
		d.claim(KindRetrieval)
		fill(&d.Name, method)
		// A resource's URI can hold a customer's id, so it counts as content.
		d.record(s.value(mcpResource), Content{})
		d.retrieved(s.text(mcpResource))
	default:
		if !s.has(genaiOperation) {
			d.claim(KindPlain)
		}
	}
}
