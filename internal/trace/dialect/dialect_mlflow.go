package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// MLflow's own export, in which every value is JSON.
var (
	mlflowType      = attribute("mlflow.spanType")
	mlflowFunction  = attribute("mlflow.spanFunctionName")
	mlflowInputs    = attribute("mlflow.spanInputs")
	mlflowOutputs   = attribute("mlflow.spanOutputs")
	mlflowModel     = attribute("mlflow.llm.model")
	mlflowProvider  = attribute("mlflow.llm.provider")
	mlflowUsage     = attribute("mlflow.chat.tokenUsage")
	mlflowTools     = attribute("mlflow.chat.tools")
	mlflowPrompts   = attribute("mlflow.linkedPrompts")
	mlflowRequested = attribute("model")
)

// decoded returns the text of a JSON string, and any other value as it is.
func decoded(value string) string { return cmp.Or(unquote(value), value) }

func readMLflow(s *span, d *Draft) {
	switch spanType := decoded(s.text(mlflowType)); spanType {
	case "AGENT":
		d.claim(KindAgent)
	case "CHAIN", "WORKFLOW", "UNKNOWN": // The last is what @mlflow.trace gives by default.
		d.claim(KindChain)
	case "TASK", "PARSER":
		d.claim(KindStep)
	case "LLM", "CHAT_MODEL", "EMBEDDING", "RERANKER":
		d.claim(KindModel)
		d.Embedding = d.Embedding || spanType == "EMBEDDING" || spanType == "RERANKER"
		readMLflowModel(s, d)
	case "TOOL":
		d.claim(KindTool)
	case "RETRIEVER", "MEMORY":
		d.claim(KindRetrieval)
	case "GUARDRAIL", "EVALUATOR":
		d.claimJudge(s)
	default:
		return
	}
	// Some versions number the spans that share a name.
	name, function := s.Name, decoded(s.text(mlflowFunction))
	if number := after(name, function+"_"); number != "" && strings.Trim(number, "0123456789") == "" {
		name = function
	}
	d.nameAfter(name)
	d.recordMessages(s.value(mlflowInputs), s.value(mlflowOutputs))
	// To name one of several prompts would clear the run of the others.
	if prompts := gjson.Parse(decoded(s.text(mlflowPrompts))).Array(); len(prompts) == 1 {
		d.Prompt, d.PromptVersion = prompts[0].Get("name").Str, prompts[0].Get("version").String()
	}
}

func readMLflowModel(s *span, d *Draft) {
	served := decoded(s.text(mlflowModel))
	requested := cmp.Or(decoded(s.text(mlflowRequested)), gjson.Get(s.text(mlflowInputs), "model").Str, served)
	fill(&d.Name, requested)
	if served != requested {
		fill(&d.ResponseModel, served)
	}
	fill(&d.Provider, decoded(s.text(mlflowProvider)))
	fill(&d.Call, responseID(s.text(mlflowOutputs)))
	d.readUsage(s.text(mlflowUsage), 2)
	d.offer(s.text(mlflowTools))
}
