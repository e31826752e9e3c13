package compiler

// The Model Context Protocol conventions. Tool calls use the GenAI attributes.
var (
	mcpMethod   = attribute("mcp.method.name")
	mcpResource = attribute("mcp.resource.uri")
)

func readMCP(s *span, d *draft) {
	switch method := s.text(mcpMethod); method {
	case "":
	case "tools/call":
		d.claim(kindTool)
		fill(&d.guess, after(s.Name, "tools/call "))
	case "resources/read":
		d.claim(kindRetrieval)
		fill(&d.name, method)
		// A resource's URI can hold a customer's id, so it counts as content.
		d.record(s.value(mcpResource), content{})
	default:
		if !s.has(genaiOperation) {
			d.claim(kindPlain)
		}
	}
}
