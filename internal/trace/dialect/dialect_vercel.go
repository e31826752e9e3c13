package dialect

import "strings"

// The Vercel AI SDK before version 7, which follows the GenAI conventions.
var (
	vercelOperation     = attribute("ai.operationId")
	vercelFunction      = attribute("ai.telemetry.functionId")
	vercelModel         = attribute("ai.model.id")
	vercelProvider      = attribute("ai.model.provider")
	vercelResponseModel = attribute("ai.response.model")
	vercelResponseID    = attribute("ai.response.id")
	vercelMessages      = attribute("ai.prompt.messages")
	vercelValues        = attribute("ai.values")
	vercelTools         = attribute("ai.prompt.tools")
	vercelText          = attribute("ai.response.text")
	vercelObject        = attribute("ai.response.object")
	vercelToolCalls     = attribute("ai.response.toolCalls")
	vercelPromptTokens  = attribute("ai.usage.promptTokens")
	vercelInputTokens   = attribute("ai.usage.inputTokens")
	vercelTokens        = attribute("ai.usage.tokens")
	vercelReplyTokens   = attribute("ai.usage.completionTokens")
	vercelOutputTokens  = attribute("ai.usage.outputTokens")
	vercelTool          = attribute("ai.toolCall.name")
	vercelToolCall      = attribute("ai.toolCall.id")
	vercelToolArguments = attribute("ai.toolCall.args")
	vercelToolResult    = attribute("ai.toolCall.result")
)

func readVercel(s *span, d *Draft) {
	operation := s.text(vercelOperation)
	if operation == "" {
		return
	}
	fill(&d.Agent, s.text(vercelFunction))
	switch {
	case operation == "ai.toolCall":
		d.claim(KindTool)
		fill(&d.Name, s.text(vercelTool))
		fill(&d.Call, s.text(vercelToolCall))
		d.record(s.value(vercelToolArguments), s.value(vercelToolResult))
	case strings.Contains(operation, ".do"):
		d.claim(KindModel)
		d.Embedding = strings.HasSuffix(operation, ".doEmbed")
		fill(&d.Name, s.text(vercelModel))
		fill(&d.ResponseModel, s.text(vercelResponseModel))
		fill(&d.Call, s.text(vercelResponseID))
		provider, _, _ := strings.Cut(s.text(vercelProvider), ".") // "openai.chat"
		fill(&d.Provider, provider)
		d.tokens(s.count(vercelInputTokens, vercelPromptTokens, vercelTokens), s.count(vercelOutputTokens, vercelReplyTokens))
		d.record(s.value(vercelMessages, vercelValues), s.value(vercelToolCalls, vercelObject, vercelText))
		d.offer(s.value(vercelTools).texts()...)
		if !s.has(vercelToolCalls) {
			fill(&d.Answer, s.text(vercelText))
		}
	case strings.HasPrefix(operation, "ai.generate"), strings.HasPrefix(operation, "ai.stream"):
		d.claim(KindAgent)
		fill(&d.Name, s.text(vercelFunction))
		d.record(Content{}, s.value(vercelObject, vercelText))
		fill(&d.Answer, s.text(vercelText))
	default:
		d.claim(KindPlain)
	}
}
