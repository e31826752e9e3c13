package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// What the conventions let any span say about its run.
var (
	genaiConversation = attribute("gen_ai.conversation.id")
	genaiPrevious     = attribute("gen_ai.request.previous_response.id")
	conversations     = []key{
		attribute("session.id"), attribute("langfuse.session.id"), attribute("gen_ai.thread.id"), attribute("gcp.vertex.agent.session_id"),
		attribute("langsmith.metadata.thread_id"), attribute("langsmith.metadata.session_id"), attribute("langsmith.metadata.conversation_id"),
		attribute("traceloop.association.properties.thread_id"), attribute("traceloop.association.properties.session_id"),
		attribute("ai.telemetry.metadata.sessionId"), attribute("ai.telemetry.metadata.threadId"),
		attribute("spring.ai.chat.client.conversation.id"), attribute("genkit:sessionId"),
		attribute("conversation.id"), attribute("conversation_id"), attribute("session_id"),
	}
	subjects = []key{
		attribute("user.id"), attribute("enduser.id"), attribute("langfuse.user.id"), attribute("langsmith.metadata.user_id"),
		attribute("traceloop.association.properties.user_id"), attribute("ai.telemetry.metadata.userId"),
	}
	promptNames = []key{
		attribute("gen_ai.prompt.name"), attribute("langfuse.observation.prompt.name"), attribute("langfuse.prompt.name"),
		attribute("traceloop.prompt.key"),
	}
	promptVersions = []key{
		attribute("gen_ai.prompt.version"), attribute("llm.prompt_template.version"), attribute("langfuse.observation.prompt.version"),
		attribute("langfuse.prompt.version"), attribute("traceloop.prompt.version"),
	}
)

func readContext(s *span, d *Draft) {
	d.Links = s.Links
	// Microsoft Agent Framework puts the id of the previous response here.
	if id := s.value(genaiConversation).id(); strings.HasPrefix(id, "resp_") {
		d.remember(id)
	} else {
		d.converse(id)
	}
	d.remember(s.text(genaiPrevious))
	readIDs(s, conversations, &d.Conversations)
	readIDs(s, subjects, &d.Subjects)
	if metadata := s.text(openinferenceMetadata); d.Kind != KindStep && strings.Contains(metadata, `"thread_id"`) {
		d.converse(gjson.Get(metadata, "thread_id").String())
	}
	// Gemini CLI gives its session's id as the prompt's name.
	if !isGeminiCLI(s) {
		fill(&d.Prompt, s.text(promptNames...))
	}
	fill(&d.PromptVersion, s.value(promptVersions...).id())
	if d.Kind == KindAgent {
		d.readInstructions()
	}
	// LangGraph and Pydantic AI stop a run by raising these.
	thrown := s.eventValue("exception", "exception.type").Str()
	switch thrown[strings.LastIndexByte(thrown, '.')+1:] {
	case "GraphInterrupt", "NodeInterrupt", "ApprovalRequired":
		d.Paused = true
	}
}

func readIDs(s *span, keys []key, ids *[]string) {
	for _, k := range keys {
		switch {
		case s.slots[k] == 0:
		case s.has(mlflowType):
			addID(ids, decoded(s.value(k).id()))
		default:
			addID(ids, s.value(k).id())
		}
	}
}
