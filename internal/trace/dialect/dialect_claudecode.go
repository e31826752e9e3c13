package dialect

import "github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"

// Claude Code and the Claude Agent SDK.
var (
	claudeType         = attribute("span.type")
	claudeModel        = attribute("model")
	claudeInputTokens  = attribute("input_tokens")
	claudeOutputTokens = attribute("output_tokens")
	claudeTool         = attribute("tool_name")
	claudeCommand      = attribute("full_command")
	claudeFile         = attribute("file_path")
	claudeSuccess      = attribute("success")
	claudeDecision     = attribute("decision")
	claudeSource       = attribute("source")
	claudeSequence     = attribute("interaction.sequence")
)

func readClaudeCode(s *span, d *Draft) {
	// Other tracers use span.type too, so each case needs a second sign.
	switch spanType := s.text(claudeType); {
	case spanType == "interaction" && (s.has(claudeSequence) || s.Name == "claude_code.interaction"):
		d.claim(KindAgent)
	case spanType == "llm_request" && s.has(claudeModel, genaiModel):
		d.claim(KindModel)
		fill(&d.Name, s.text(genaiModel, claudeModel))
		d.tokens(s.count(claudeInputTokens), s.count(claudeOutputTokens))
	case spanType == "tool" && s.has(claudeTool):
		d.claim(KindTool)
		d.Status = StatusUnknown // until its tool.execution span says
		fill(&d.Name, s.text(claudeTool))
		var output Content
		if attributes, ok := s.event("tool.output"); ok {
			output = Content{otlpwire.NewMap(attributes)}
		}
		d.record(s.value(claudeCommand, claudeFile), output)
	case spanType == "tool.execution" && s.has(claudeSuccess):
		d.claim(KindOutcome)
	case spanType == "tool.blocked_on_user" && s.has(claudeDecision):
		readClaudeDecision(s, d)
	default:
		return
	}
	d.failIf(s.has(claudeSuccess) && !s.value(claudeSuccess).isTrue())
}

func readClaudeDecision(s *span, d *Draft) {
	switch s.text(claudeDecision) {
	case "accept":
		d.Decision = DecisionAllowed
	case "reject":
		d.Decision = DecisionRefused
	default:
		return
	}
	switch s.text(claudeSource) {
	case "user_permanent", "user_temporary", "user_abort", "user_reject":
		d.DecidedBy = ByPerson
	case "config", "hook":
		d.DecidedBy = ByRule
	}
}
