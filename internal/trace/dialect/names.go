package dialect

import (
	"strings"
	"unicode"
	"unicode/utf8"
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
	if !Printable(s, MaxName) {
		return ""
	}
	return strings.Clone(s)
}

// IsIdentifier is the stricter test for a name taken from a span's name, where
// applications also put sentences and ids.
func IsIdentifier(s string) bool {
	return s != "" && len(s) <= MaxGuess && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("_-.+", r)
	})
}

// IsClassName reports whether a framework names every such span this way.
func IsClassName(s string) bool {
	switch s {
	case "LangGraph", "CompiledStateGraph", "CompiledGraph", "AgentExecutor", "turn":
		return true
	}
	return strings.HasPrefix(s, "Runnable")
}

// IsHandoff reports whether a tool only passes control to another agent.
func IsHandoff(tool string) bool {
	return strings.HasPrefix(tool, "transfer_to_") || strings.HasPrefix(tool, "handoff_to_")
}
