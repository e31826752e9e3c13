package dialect

import "cmp"

// LangSmith's OpenTelemetry export.
var (
	langsmithKind  = attribute("langsmith.span.kind")
	langsmithName  = attribute("langsmith.trace.name")
	langsmithAgent = attribute("langsmith.metadata.lc_agent_name")
	langsmithNode  = attribute("langsmith.metadata.langgraph_node")
)

func readLangSmith(s *span, d *Draft) {
	spanKind := s.text(langsmithKind)
	if spanKind == "" {
		return
	}
	name := cmp.Or(s.text(langsmithName), s.Name)
	fill(&d.Agent, s.text(langsmithAgent))
	switch spanKind {
	case "chain":
		readLangChain(d, name, s.has(langsmithNode))
	case "llm", "embedding":
		d.claim(KindModel)
		d.Embedding = spanKind == "embedding"
		if !s.has(genaiResponseID) {
			fill(&d.Call, responseID(s.text(genaiCompletion)))
		}
	case "tool":
		d.claim(KindTool)
		fill(&d.Guess, name)
	case "retriever":
		d.claim(KindRetrieval)
		fill(&d.Guess, name)
	default:
		d.claim(KindPlain)
		return
	}
	d.recordMessages(s.value(genaiPrompt), s.value(genaiCompletion))
}

// readLangChain classifies a chain. LangGraph has no agent spans: a graph's
// nodes are steps, and whatever is above them is the agent.
func readLangChain(d *Draft, name string, inGraph bool) {
	if inGraph {
		d.claim(KindStep)
		return
	}
	d.claim(KindChain)
	fill(&d.Guess, name)
}
