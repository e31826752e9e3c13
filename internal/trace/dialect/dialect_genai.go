package dialect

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

func readGenAI(s *span, d *Draft) {
	operation := s.text(genaiOperation)
	if k, ok := genaiKind(s, operation); ok {
		d.claim(k)
	}
	if d.Kind == KindPlain && (d.Dialect != 0 || !s.has(genaiDataSource)) {
		return
	}
	// The OpenAI Agents instrumentation puts this name on every span that has none.
	if agent := s.text(genaiAgent); agent != "OpenAI Agent" {
		fill(&d.Agent, agent)
	}
	d.Novel = d.Novel || operation == "llm_call" || operation == "tool_call"
	d.Judges = d.Judges || operation == "guardrail_check"
	switch d.Kind {
	case KindAgent, KindChain:
		readGenAIAgent(s, d, operation)
	case KindModel:
		readGenAIModel(s, d, operation)
	case KindTool:
		fill(&d.Name, s.text(genaiTool))
		fill(&d.Guess, after(s.Name, "execute_tool "))
		fill(&d.Call, s.text(genaiToolCall))
		fill(&d.Schema, s.text(genaiToolSchema))
		d.record(s.value(genaiToolArguments, genaiInput), s.value(genaiToolResult, genaiOutput))
		d.failIf(s.text(genaiToolStatus) == "error")
	case KindRetrieval:
		fill(&d.Name, s.text(genaiDataSource, genaiMemoryStore))
		d.record(s.value(genaiQuery), s.value(genaiDocuments))
		if store := s.text(genaiMemoryStore); store != "" {
			d.dependOn(store, ViaMemory, RoleMemory)
		}
	case KindQuery:
		d.Novel = true
		if store := s.text(genaiMemoryStore); store != "" {
			d.dependOn(store, ViaMemory, RoleTarget)
		}
	}
	for _, source := range s.value(genaiDataSource).texts() {
		d.dependOn(source, ViaDataSource, RoleInput)
	}
}

func genaiKind(s *span, operation string) (Kind, bool) {
	switch operation {
	case "invoke_agent":
		return KindAgent, true
	case "invoke_workflow", "workflow", "chain":
		return KindChain, true
	case "chat", "generate_content", "text_completion", "embeddings":
		return KindModel, true
	case "execute_tool":
		return KindTool, true
	case "retrieval", "retrieve", "search_memory":
		return KindRetrieval, true
	case "create_memory", "update_memory", "upsert_memory", "delete_memory", "delete_memory_store":
		return KindQuery, true
	case "create_agent", "fetch_response", "create_memory_store":
		return KindPlain, true
	case "":
		switch {
		case s.has(dbSystem, dbOldSystem): // the rest came from baggage
			return KindPlain, false
		case s.has(genaiAgent) && strings.HasPrefix(s.Name, "invoke_agent "):
			return KindAgent, true
		case s.has(genaiTool):
			return KindTool, true
		}
		return KindModel, s.has(genaiModel, genaiResponseModel) &&
			s.has(genaiProvider, genaiSystem, genaiInputTokens, genaiPromptTokens)
	}
	return privateKind(s, operation), true
}

// privateKind classifies an operation that the conventions do not list.
func privateKind(s *span, operation string) Kind {
	switch model := s.text(genaiModel); {
	case s.has(genaiTool) && (s.has(genaiToolArguments, genaiToolResult) || operation == "tool_call"):
		return KindTool
	case model == "" || s.has(dbSystem, dbOldSystem):
		return KindStep
	case s.Kind == otlpwire.KindClient, operation == "llm_call", strings.Contains(operation, "completion"), givesNoText(operation),
		// The conventions name model spans so, and some frameworks their agents.
		after(after(s.Name, operation), " ") == model && !strings.Contains(operation, "agent"):
		return KindModel
	}
	return KindStep
}

func givesNoText(operation string) bool {
	return strings.HasPrefix(operation, "embed") || strings.HasPrefix(operation, "rerank")
}

func readGenAIAgent(s *span, d *Draft, operation string) {
	if d.Kind == KindAgent || operation == "invoke_workflow" {
		fill(&d.Name, s.text(genaiAgent))
	}
	fill(&d.Guess, s.text(genaiWorkflow))
	// Some frameworks name the span after the model.
	if guess := after(s.Name, operation+" "); guess != s.text(genaiModel) {
		fill(&d.Guess, guess)
	}
	fill(&d.Version, s.text(genaiAgentVersion))
	d.recordMessages(Content{}, s.value(genaiOutput, genaiCompletion))
}

func readGenAIModel(s *span, d *Draft, operation string) {
	fill(&d.Name, s.text(genaiModel))
	fill(&d.ResponseModel, s.text(genaiResponseModel))
	fill(&d.Call, s.text(genaiResponseID))
	switch provider := s.text(genaiProvider, genaiSystem); provider {
	case "strands-agents", "gcp.vertex.agent", "langchain": // frameworks, not providers
	default:
		fill(&d.Provider, provider)
	}
	d.Embedding = d.Embedding || givesNoText(operation)
	d.tokens(s.count(genaiInputTokens, genaiPromptTokens), s.count(genaiOutputTokens, genaiReplyTokens))
	d.recordMessages(s.value(genaiInput, genaiPrompt), s.value(genaiOutput, genaiCompletion))
	if definitions := s.value(genaiDefinitions).json(); definitions != "" {
		d.offer(definitions)
	}
}
