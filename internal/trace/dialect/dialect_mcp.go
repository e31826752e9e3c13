package dialect

import (
	"cmp"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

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
		// The client sent no trace context, so nothing shows what its arguments rest on.
		if s.Kind == otlpwire.KindServer && s.ParentID == [8]byte{} {
			d.Gaps |= GapUnattributedCall
		}
	case "prompts/get":
		// As a request, it also counts for a run that starts just after it.
		d.claim(KindService)
		d.ReadsNothing, d.Novel = true, true
		fill(&d.Prompt, cmp.Or(s.text(promptNames...), after(s.Name, "prompts/get ")))
	case "resources/read":
		d.claim(KindRetrieval)
		fill(&d.Name, method)
		// A resource's URI can hold a customer's id, so it counts as content.
		d.record(s.value(mcpResource), Content{})
		uri := []string{s.text(mcpResource)}
		d.retrieved(document{ids: uri, sources: uri}) // A resource is read whole.
	default:
		if !s.has(genaiOperation) {
			d.claim(KindPlain)
		}
	}
}
