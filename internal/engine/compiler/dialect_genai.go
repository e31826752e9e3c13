package compiler

import (
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The OpenTelemetry GenAI conventions.
var (
	genaiOperation     = attribute("gen_ai.operation.name")
	genaiAgent         = attribute("gen_ai.agent.name")
	genaiAgentVersion  = attribute("gen_ai.agent.version")
	genaiWorkflow      = attribute("gen_ai.workflow.name")
	genaiModel         = attribute("gen_ai.request.model")
	genaiResponseModel = attribute("gen_ai.response.model")
	genaiResponseID    = attribute("gen_ai.response.id")
	genaiProvider      = attribute("gen_ai.provider.name")
	genaiSystem        = attribute("gen_ai.system")
	genaiInputTokens   = attribute("gen_ai.usage.input_tokens")
	genaiOutputTokens  = attribute("gen_ai.usage.output_tokens")
	genaiPromptTokens  = attribute("gen_ai.usage.prompt_tokens")
	genaiReplyTokens   = attribute("gen_ai.usage.completion_tokens")
	genaiInput         = attribute("gen_ai.input.messages")
	genaiOutput        = attribute("gen_ai.output.messages")
	genaiPrompt        = attribute("gen_ai.prompt")
	genaiCompletion    = attribute("gen_ai.completion")
	genaiDefinitions   = attribute("gen_ai.tool.definitions")
	genaiTool          = attribute("gen_ai.tool.name")
	genaiToolCall      = attribute("gen_ai.tool.call.id")
	genaiToolArguments = attribute("gen_ai.tool.call.arguments")
	genaiToolResult    = attribute("gen_ai.tool.call.result")
	genaiToolStatus    = attribute("gen_ai.tool.status")
	genaiToolSchema    = attribute("gen_ai.tool.json_schema")
	genaiDataSource    = attribute("gen_ai.data_source.id")
	genaiMemoryStore   = attribute("gen_ai.memory.store.id")
	genaiEvaluation    = attribute("gen_ai.evaluation.name")
	genaiQuery         = attribute("gen_ai.retrieval.query.text")
	genaiDocuments     = attribute("gen_ai.retrieval.documents")
)

func readGenAI(s *span, d *draft) {
	operation := s.text(genaiOperation)
	if k, ok := genaiKind(s, operation); ok {
		d.claim(k)
	}
	if d.kind == kindPlain && (d.dialect != 0 || !s.has(genaiDataSource)) {
		return
	}
	// The OpenAI Agents instrumentation puts this name on every span that has none.
	if agent := s.text(genaiAgent); agent != "OpenAI Agent" {
		fill(&d.agent, agent)
	}
	d.judges = d.judges || operation == "guardrail_check"
	switch d.kind {
	case kindAgent, kindChain:
		readGenAIAgent(s, d, operation)
	case kindModel:
		readGenAIModel(s, d, operation)
	case kindTool:
		fill(&d.name, s.text(genaiTool))
		fill(&d.guess, after(s.Name, "execute_tool "))
		fill(&d.call, s.text(genaiToolCall))
		fill(&d.schema, s.text(genaiToolSchema))
		d.record(s.value(genaiToolArguments, genaiInput), s.value(genaiToolResult, genaiOutput))
		d.failIf(s.text(genaiToolStatus) == "error")
	case kindRetrieval:
		fill(&d.name, s.text(genaiDataSource, genaiMemoryStore))
		d.record(s.value(genaiQuery), s.value(genaiDocuments))
		if store := s.text(genaiMemoryStore); store != "" {
			d.dependOn(store, viaDataSource, "memory")
		}
	}
	for _, source := range s.value(genaiDataSource).texts() {
		d.dependOn(source, viaDataSource, roleInput)
	}
}

func genaiKind(s *span, operation string) (kind, bool) {
	switch operation {
	case "invoke_agent":
		return kindAgent, true
	case "invoke_workflow", "workflow", "chain":
		return kindChain, true
	case "chat", "generate_content", "text_completion", "embeddings":
		return kindModel, true
	case "execute_tool":
		return kindTool, true
	case "retrieval", "retrieve", "search_memory":
		return kindRetrieval, true
	case "create_agent", "fetch_response":
		return kindPlain, true
	case "":
		switch {
		case s.has(dbSystem, dbOldSystem): // the rest came from baggage
			return kindPlain, false
		case s.has(genaiAgent) && strings.HasPrefix(s.Name, "invoke_agent "):
			return kindAgent, true
		case s.has(genaiTool):
			return kindTool, true
		}
		return kindModel, s.has(genaiModel, genaiResponseModel) &&
			s.has(genaiProvider, genaiSystem, genaiInputTokens, genaiPromptTokens)
	}
	return privateKind(s, operation), true
}

// privateKind classifies an operation that the conventions do not list.
func privateKind(s *span, operation string) kind {
	switch model := s.text(genaiModel); {
	case s.has(genaiTool) && s.has(genaiToolArguments, genaiToolResult):
		return kindTool
	case model == "" || s.has(dbSystem, dbOldSystem):
		return kindStep
	case s.Kind == otlpwire.KindClient, strings.Contains(operation, "completion"), givesNoText(operation),
		// The conventions name model spans so, and some frameworks their agents.
		after(after(s.Name, operation), " ") == model && !strings.Contains(operation, "agent"):
		return kindModel
	}
	return kindStep
}

func givesNoText(operation string) bool {
	return strings.HasPrefix(operation, "embed") || strings.HasPrefix(operation, "rerank")
}

func readGenAIAgent(s *span, d *draft, operation string) {
	if d.kind == kindAgent || operation == "invoke_workflow" {
		fill(&d.name, s.text(genaiAgent))
	}
	fill(&d.guess, s.text(genaiWorkflow))
	// Some frameworks name the span after the model.
	if guess := after(s.Name, operation+" "); guess != s.text(genaiModel) {
		fill(&d.guess, guess)
	}
	fill(&d.version, s.text(genaiAgentVersion))
	d.recordMessages(content{}, s.value(genaiOutput, genaiCompletion))
}

func readGenAIModel(s *span, d *draft, operation string) {
	fill(&d.name, s.text(genaiModel))
	fill(&d.responseModel, s.text(genaiResponseModel))
	fill(&d.call, s.text(genaiResponseID))
	switch provider := s.text(genaiProvider, genaiSystem); provider {
	case "strands-agents", "gcp.vertex.agent", "langchain": // frameworks, not providers
	default:
		fill(&d.provider, provider)
	}
	d.embedding = d.embedding || givesNoText(operation)
	d.tokens(s.count(genaiInputTokens, genaiPromptTokens), s.count(genaiOutputTokens, genaiReplyTokens))
	d.recordMessages(s.value(genaiInput, genaiPrompt), s.value(genaiOutput, genaiCompletion))
	if definitions := s.value(genaiDefinitions).json(); definitions != "" {
		d.offer(definitions)
	}
}
