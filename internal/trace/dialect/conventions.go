package dialect

import "strings"

// aiPrefixes begin the attributes of AI conventions, read by a dialect or not.
var aiPrefixes = []string{
	"gen_ai.", "llm.", "ai.", "openinference.", "traceloop.", "langsmith.", "langfuse.", "mlflow.", "haystack.",
	"llamaindex.", "litellm.", "openlit.", "crewai.", "agentops.", "braintrust.", "lmnr.", "weave.", "pydantic_ai.",
	"spring.ai.", "genkit:", "gcp.vertex.agent.", "glassbox.", "embedding.", "retrieval.documents.",
}

// HasAIAttributes reports whether the span has attributes of some AI convention.
func (d *Draft) HasAIAttributes() bool {
	if d.Kind.IsAI() {
		return true
	}
	for i := range d.span.Attributes {
		for _, prefix := range aiPrefixes {
			if strings.HasPrefix(d.span.Attributes[i].Key, prefix) {
				return true
			}
		}
	}
	return false
}

// These say what a span is, in conventions that have no dialect or in words that theirs does not know.
var foreignKinds = []key{
	langfuseType, mlflowType, haystackTool,
	attribute("lmnr.span.type"), attribute("agentops.span.kind"), attribute("braintrust.span_attributes"),
}

// looksLikeCall reports whether a span that is not taken for a call has the marks of one.
func looksLikeCall(s *span, d *Draft) bool {
	switch {
	case d.Kind == KindStep:
		return !d.Judges && s.has(genaiOperation) && (s.has(genaiTool) || s.has(genaiModel) && s.has(genaiInputTokens))
	case d.Dialect != 0:
		return false
	}
	switch strings.ToUpper(s.text(openinferenceKind)) {
	case "":
		return s.has(foreignKinds...) || s.has(openinferenceTool)
	case "PROMPT", "UNKNOWN":
		return false
	}
	return true
}
