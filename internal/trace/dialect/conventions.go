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
	if d.Kind != KindPlain && d.Kind != KindQuery {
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
