package compiler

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

func readGenkit(s *span, d *draft) {
	subtype := s.text(genkitSubtype, genkitType)
	switch subtype {
	case "":
		return
	case "flow", "agent":
		d.claim(kindAgent)
	case "model", "embedder":
		d.claim(kindModel)
		d.embedding = subtype == "embedder"
		usage := gjson.Get(s.text(genkitOutput), "usage")
		d.tokens(usage.Get("inputTokens").Int(), usage.Get("outputTokens").Int())
		d.offer(gjson.Get(s.text(genkitInput), "tools").Raw)
	case "tool", "tool.v2":
		d.claim(kindTool)
	case "retriever":
		d.claim(kindRetrieval)
	default:
		d.claim(kindStep)
	}
	if d.kind != kindStep {
		fill(&d.name, s.text(genkitName))
	}
	d.failIf(s.text(genkitState) == "error")
	d.recordMessages(s.value(genkitInput), s.value(genkitOutput))
}
