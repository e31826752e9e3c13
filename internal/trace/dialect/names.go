package dialect

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// The most bytes that a receipt copies of a stated name, and of a guessed one.
const (
	MaxName  = 256
	MaxGuess = 64
)

// Printable reports whether s may be copied into a receipt as a name.
func Printable(s string, limit int) bool {
	if len(s) > limit {
		return false
	}
	if strictjson.IsPlain(s) && strings.IndexByte(s, 0x7f) < 0 {
		return true
	}
	for i, r := range s {
		switch {
		case r >= ' ' && r <= '~':
		case unicode.IsControl(r), unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			return false
		case r == utf8.RuneError && !strings.HasPrefix(s[i:], "\uFFFD"):
			return false
		}
	}
	return true
}

// Label returns a copy of s if it is fit for a receipt. Copying keeps a fact
// from holding on to the request that it came from.
func Label(s string) string {
	if !isPlain(s) && (!Printable(s, MaxName) || isPrivate(s)) {
		return ""
	}
	return strings.Clone(s)
}

// IsIdentifier is the stricter test for a name taken from a span's name, where
// applications also put sentences and ids.
func IsIdentifier(s string) bool {
	return s != "" && len(s) <= MaxGuess && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-' && r != '.' && r != '+' && !unicode.IsMark(r)
	})
}

// IsClassName reports whether a framework names every such span this way.
func IsClassName(s string) bool {
	switch s {
	case "LangGraph", "CompiledStateGraph", "CompiledGraph", "AgentExecutor", "turn", "ReAct", "ChainOfThought", "Predict":
		return true
	}
	return strings.HasPrefix(s, "Runnable") || len(after(s, "Crew_")) == len("00000000-0000-0000-0000-000000000000")
}

// IsHandoff reports whether a tool only passes control to another agent.
func IsHandoff(tool string) bool {
	return strings.HasPrefix(tool, "transfer_to_") || strings.HasPrefix(tool, "handoff_to_")
}

// private matches an email address, a URL or connection string that has a user,
// a query or a setting in it, and the keys that services hand out.
var private = lazy.Regexp(`[\pL\pN]@[\pL\pN-]+(\.[\pL\pN-]+)*\.\pL{2,}|[:/].*[^\s/]@[\pL\pN\[(]|://.*[?@]|` +
	`(?i:password|passwd|pwd|secret|token|key|sig|user|uid|user id|host|server|data source)\s*=|(?i:bearer) \S{8}|` +
	`\b(sk-|sk_live_|gh[pos]_|github_pat_|xox[abp]-|AKIA|AIza|eyJ)[\w.-]{16}`)

// pinned matches a model's name with its version, as Vertex AI writes it.
var pinned = lazy.Regexp(`^[\w./-]+@(\d+|latest|default)$`)

// isPlain is a quick test that most names pass: one ASCII word, too short to be a key.
func isPlain(s string) bool {
	for i := range len(s) {
		if c := s[i]; c <= ' ' || c > '~' || c == '@' || c == '=' || c == '?' {
			return false
		}
	}
	return len(s) < shortestKey
}

const shortestKey = 19

// isPrivate reports whether s holds an address or a credential.
func isPrivate(s string) bool {
	// Nearly every name passes this first test, which spares the expression.
	if !strings.ContainsAny(s, "@=?") && (len(s) < shortestKey || !hasKeyPrefix(s)) {
		return false
	}
	return private.MatchString(s) && !pinned.MatchString(s)
}

func hasKeyPrefix(s string) bool {
	for _, prefix := range [...]string{"sk-", "sk_", "ghp_", "gho_", "ghs_", "github_", "xox", "AKIA", "AIza", "eyJ", "earer "} {
		if strings.Contains(s, prefix) {
			return true
		}
	}
	return false
}

// joiningWords bring something else into a name, as in "Helper for Jane Doe".
var joiningWords = []string{"for", "about", "from", "with", "to", "at", "on", "is", "are", "i", "you", "my", "your", "please"}

// IsName reports whether s may be copied as a name: it is printable, and is no
// sentence, address or credential.
func IsName(s string) bool {
	if isPlain(s) {
		return true
	}
	if !Printable(s, MaxName) || isPrivate(s) {
		return false
	}
	if !strings.Contains(s, " ") {
		return !strings.ContainsAny(s, "。，？！")
	}
	words := strings.Fields(strings.ToLower(s))
	joined := len(words) > 2 && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(joiningWords, word) })
	return len(words) <= 4 && !joined && !strings.ContainsAny(s, "?!。，？！")
}

// withoutWrapper takes the method off a span name such as run_sql.__call__.
func withoutWrapper(name string) string {
	dot := strings.LastIndexByte(name, '.')
	switch name[dot+1:] {
	case "__call__", "call", "acall", "forward", "aforward", "run", "arun", "_run", "_arun", "invoke", "ainvoke", "kickoff", "kickoff_async", "_execute_core":
		if dot > 0 {
			return name[:dot]
		}
	}
	return name
}

// IsOutputTool reports whether a tool is a framework's way to get a structured answer.
func IsOutputTool(tool string) bool {
	return tool == "final_result" || strings.HasPrefix(tool, "final_result_") || tool == "final_answer" || tool == "set_model_response"
}

// Words returns the words of a name or a value, in lower case.
func Words(s string) []string {
	return strings.FieldsFunc(strings.ToLower(s), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) })
}

// InputValues returns the short values that a run was started with, which a
// template may have put in an agent's name.
func (d *Draft) InputValues() (values []string) {
	var visit func(name, raw string)
	visit = func(name, raw string) {
		switch {
		case name == "role" || name == "agent" || name == "agent_name" || name == "type":
		case name == "inputs" || name == "kwargs":
			eachMember(raw, func(inner, raw string) {
				if inner != "inputs" && inner != "kwargs" {
					visit(inner, raw)
				}
			})
		case len(raw) <= 4*MaxGuess && len(values) < 64 && len(scalar(raw)) >= 3:
			values = append(values, scalar(raw))
		}
	}
	eachMember(cmp.Or(d.span.text(crewInputs), d.Input.Str()), visit)
	return values
}

var crewInputs = attribute("crew_inputs")
