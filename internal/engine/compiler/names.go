package compiler

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxName  = 256
	maxGuess = 64
)

// printable reports whether s may be copied into a receipt as a name.
func printable(s string, limit int) bool {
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

// label returns a copy of s if it is fit for a receipt. Copying keeps a fact
// from holding on to the request that it came from.
func label(s string) string {
	if !printable(s, maxName) {
		return ""
	}
	return strings.Clone(s)
}

// isIdentifier is the stricter test for a name taken from a span's name, where
// applications also put sentences and ids.
func isIdentifier(s string) bool {
	return s != "" && len(s) <= maxGuess && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M, unicode.Nd) && !strings.ContainsRune("_-.+", r)
	})
}

// isClassName reports whether a framework names every such span this way.
func isClassName(s string) bool {
	switch s {
	case "LangGraph", "CompiledStateGraph", "CompiledGraph", "AgentExecutor", "turn":
		return true
	}
	return strings.HasPrefix(s, "Runnable")
}

// sameSpelling compares names as gateways rewrite them.
func sameSpelling(a, b string) bool {
	return a == b || strings.EqualFold(strings.ReplaceAll(a, "-", "_"), strings.ReplaceAll(b, "-", "_"))
}
