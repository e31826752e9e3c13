package dialect

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"
)

// OpenInference.
var (
	openinferenceKind           = attribute("openinference.span.kind")
	openinferenceInput          = attribute("input.value")
	openinferenceOutput         = attribute("output.value")
	openinferenceMetadata       = attribute("metadata")
	openinferenceAgent          = attribute("agent.name")
	openinferenceNode           = attribute("graph.node.id")
	openinferenceModel          = attribute("llm.model_name")
	openinferenceEmbeddingModel = attribute("embedding.model_name")
	openinferenceRerankerModel  = attribute("reranker.model_name")
	openinferenceProvider       = attribute("llm.provider")
	openinferenceSystem         = attribute("llm.system")
	openinferenceParameters     = attribute("llm.invocation_parameters")
	openinferenceInputTokens    = attribute("llm.token_count.prompt")
	openinferenceOutputTokens   = attribute("llm.token_count.completion")
	openinferenceAnswer         = attribute("llm.output_messages.0.message.content")
	openinferenceAnswerPart     = attribute("llm.output_messages.0.message.contents.0.message_content.text")
	openinferenceTool           = attribute("tool.name")
	openinferenceToolCall       = attribute("tool.id")
	openinferenceToolSchema     = attribute("tool.parameters")

	decisionModel         = attribute("decision.model_name")
	decisionRequestModel  = attribute("decision.request.model_name")
	decisionResponseModel = attribute("decision.response.model_name")
	decisionProvider      = attribute("decision.provider")
	decisionSystem        = attribute("decision.system")
	decisionInputTokens   = attribute("decision.token_count.input")
	decisionOutputTokens  = attribute("decision.token_count.output")
)

func readOpenInference(s *span, d *Draft) {
	spanKind := strings.ToUpper(s.text(openinferenceKind))
	if spanKind == "" {
		if !s.has(openinferenceModel) {
			return
		}
		spanKind = "LLM" // a long conversation can push the kind over the attribute limit
	}
	metadata := s.text(openinferenceMetadata)
	fill(&d.Agent, gjson.Get(metadata, "lc_agent_name").Str)
	inGraph := strings.Contains(metadata, `"langgraph_node"`)
	switch spanKind {
	case "AGENT", "CHAIN":
		// Python's LangChain instrumentor calls any node with "agent" in its name an agent.
		if spanKind == "CHAIN" || inGraph {
			readLangChain(d, s.Name, inGraph)
			break
		}
		d.claim(KindAgent)
		fill(&d.Name, cmp.Or(s.text(openinferenceAgent, openinferenceNode), d.Agent))
		fill(&d.Guess, s.Name)
	case "LLM", "EMBEDDING", "RERANKER":
		if strings.HasSuffix(s.Name, "._prepare_chat_with_tools") { // LlamaIndex, before the call itself
			d.claim(KindPlain)
			return
		}
		d.claim(KindModel)
		d.Embedding = spanKind != "LLM"
		readOpenInferenceModel(s, d)
	case "DECISION":
		readOpenInferenceDecision(s, d)
	case "TOOL":
		d.claim(KindTool)
		fill(&d.Name, s.text(openinferenceTool))
		fill(&d.Guess, s.Name)
		fill(&d.Call, s.text(openinferenceToolCall))
		d.ReadsNothing = s.Name == "submit.__call__" || s.Name == "finish.__call__" // how DSPy ends its loop
		if schema := s.text(openinferenceToolSchema); gjson.Get(schema, "properties").IsObject() {
			fill(&d.Schema, schema) // some instrumentors put the arguments here instead
		}
		if !s.has(openinferenceInput) {
			d.record(s.family("llm.input_messages."), Content{})
		}
	case "RETRIEVER":
		d.claim(KindRetrieval)
		fill(&d.Guess, s.Name)
	case "GUARDRAIL", "EVALUATOR":
		d.claimJudge(s)
	default:
		return
	}
	d.recordMessages(s.value(openinferenceInput), s.value(openinferenceOutput))
	if d.Answer == "" && d.Kind.Answers() {
		d.Answer = storedMessageAnswer(d.Output.Str())
	}
	if d.Kind == KindRetrieval && !d.Output.Present() {
		d.record(Content{}, s.family("retrieval.documents."))
	}
}

// readOpenInferenceDecision reads a call to a model that gives typed answers, and no text.
func readOpenInferenceDecision(s *span, d *Draft) {
	d.claim(KindModel)
	d.Embedding, d.Novel = true, true
	fill(&d.Name, s.text(decisionRequestModel, decisionModel, openinferenceModel))
	fill(&d.ResponseModel, s.text(decisionResponseModel))
	fill(&d.Provider, s.text(decisionProvider, decisionSystem))
	d.tokens(s.count(decisionInputTokens, openinferenceInputTokens), s.count(decisionOutputTokens, openinferenceOutputTokens))
}

// storedMessageAnswer reads an output that is, or whose messages end with, a
// reply as LangChain for Python stores one: {"type": "ai", "data": {...}}.
func storedMessageAnswer(output string) string {
	if !strings.Contains(output, `"data"`) || !looksLikeJSON(output) || IsCutShort(output) {
		return ""
	}
	message := gjson.Parse(output)
	if messages := message.Get("messages"); messages.Exists() {
		message = messages
	}
	if list := message.Array(); len(list) > 0 {
		message = list[len(list)-1]
	}
	if kind := message.Get("type").Str; kind != "ai" && kind != "AIMessageChunk" {
		return ""
	}
	return lastText(message.Get("data.content"), 4)
}

func readOpenInferenceModel(s *span, d *Draft) {
	// llm.model_name is the requested or the dated model, depending on the instrumentor.
	model := s.text(openinferenceModel, openinferenceEmbeddingModel, openinferenceRerankerModel)
	requested := cmp.Or(gjson.Get(s.text(openinferenceParameters), "model").Str, model)
	fill(&d.Name, requested)
	if model != requested {
		fill(&d.ResponseModel, model)
	}
	fill(&d.Provider, s.text(openinferenceProvider, openinferenceSystem))
	fill(&d.Call, cmp.Or(s.text(genaiResponseID), responseID(s.text(openinferenceOutput))))
	d.tokens(s.count(openinferenceInputTokens), s.count(openinferenceOutputTokens))
	if answer := s.value(openinferenceAnswer, openinferenceAnswerPart); !answer.isPlaceholder() {
		fill(&d.Answer, answer.Str())
	}
	if !s.has(openinferenceInput) {
		d.record(s.family("llm.input_messages."), Content{})
	}
	if !s.has(openinferenceOutput) {
		d.record(Content{}, s.family("llm.output_messages."))
	}
	var definitions []string
	for _, a := range s.Attributes {
		if strings.HasPrefix(a.Key, "llm.tools.") && strings.HasSuffix(a.Key, ".tool.json_schema") {
			definitions = append(definitions, Content{a.Value}.Str())
		}
	}
	d.offer(definitions...)
}
