package compiler

import "cmp"

// LangSmith's OpenTelemetry export.
var (
	langsmithKind  = attribute("langsmith.span.kind")
	langsmithName  = attribute("langsmith.trace.name")
	langsmithAgent = attribute("langsmith.metadata.lc_agent_name")
	langsmithNode  = attribute("langsmith.metadata.langgraph_node")
)

func readLangSmith(s *span, d *draft) {
	spanKind := s.text(langsmithKind)
	if spanKind == "" {
		return
	}
	name := cmp.Or(s.text(langsmithName), s.Name)
	fill(&d.agent, s.text(langsmithAgent))
	switch spanKind {
	case "chain":
		readLangChain(d, name, s.has(langsmithNode))
	case "llm", "embedding":
		d.claim(kindModel)
		d.embedding = spanKind == "embedding"
		if !s.has(genaiResponseID) {
			fill(&d.call, responseID(s.text(genaiCompletion)))
		}
	case "tool":
		d.claim(kindTool)
		fill(&d.guess, name)
	case "retriever":
		d.claim(kindRetrieval)
		fill(&d.guess, name)
	default:
		d.claim(kindPlain)
		return
	}
	d.recordMessages(s.value(genaiPrompt), s.value(genaiCompletion))
}

// readLangChain classifies a chain. LangGraph has no agent spans: a graph's
// nodes are steps, and whatever is above them is the agent.
func readLangChain(d *draft, name string, inGraph bool) {
	if inGraph {
		d.claim(kindStep)
		return
	}
	d.claim(kindChain)
	fill(&d.guess, name)
}
