package dialect

import "github.com/tidwall/gjson"

// Genkit.
var (
	genkitType    = attribute("genkit:type")
	genkitSubtype = attribute("genkit:metadata:subtype")
	genkitName    = attribute("genkit:name")
	genkitInput   = attribute("genkit:input")
	genkitOutput  = attribute("genkit:output")
	genkitState   = attribute("genkit:state")
)

func readGenkit(s *span, d *Draft) {
	subtype := s.text(genkitSubtype, genkitType)
	switch subtype {
	case "":
		return
	case "flow", "agent":
		d.claim(KindAgent)
	case "model", "embedder":
		d.claim(KindModel)
		d.Embedding = subtype == "embedder"
		usage := gjson.Get(s.text(genkitOutput), "usage")
		d.tokens(usage.Get("inputTokens").Int(), usage.Get("outputTokens").Int())
		d.offer(gjson.Get(s.text(genkitInput), "tools").Raw)
	case "tool", "tool.v2":
		d.claim(KindTool)
	case "retriever":
		d.claim(KindRetrieval)
	default:
		d.claim(KindStep)
	}
	if d.Kind != KindStep {
		fill(&d.Name, s.text(genkitName))
	}
	d.failIf(s.text(genkitState) == "error")
	d.recordMessages(s.value(genkitInput), s.value(genkitOutput))
}
