package dialect

import "github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"

// Gemini CLI follows the GenAI conventions, with operations of its own. Unless it
// is interactive, each model call and each batch of tool calls is a trace.
var geminiToolCall = attribute("gen_ai.tool.call_id")

func isGeminiCLI(s *span) bool { return s.text(genaiAgent) == "gemini-cli" }

func readGeminiCLI(s *span, d *Draft) {
	if !isGeminiCLI(s) || s.text(genaiOperation) != "tool_call" {
		return
	}
	d.claim(KindTool)
	d.Call = withoutToolName(s.text(geminiToolCall), s.text(genaiTool))
	d.Replies = true
	// The other members repeat the arguments as prose.
	eachMember(s.text(genaiInput), func(name, raw string) {
		if name == "args" && raw != "" {
			d.record(Content{otlpwire.NewString(raw)}, Content{})
		}
	})
}

// withoutToolName returns a call's id as Gemini CLI's later inputs have it.
func withoutToolName(id, tool string) string {
	if rest := after(id, tool+"__"); rest != "" {
		return rest
	}
	return id
}
