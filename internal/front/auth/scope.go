package auth

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Scope is what a request does, and so what its token must allow.
type Scope string

// No scope includes another.
const (
	// Traces sends spans.
	Traces Scope = "traces"
	// Changes reports changes, which can quarantine and release runs.
	Changes Scope = "changes"
	// Read asks the API, the metrics and the MCP server.
	Read Scope = "read"
	// Gate makes tool calls through the proxy.
	Gate Scope = "gate"
)

// Scopes is a set of them, in the order of [AllScopes].
type Scopes []Scope

// AllScopes lists every scope.
var AllScopes = Scopes{Traces, Changes, Read, Gate}

var errNoScope = errors.New("a token needs at least one scope; use traces, changes, read or gate")

// ParseScopes reads at least one name of a scope.
func ParseScopes(names []string) (Scopes, error) {
	if len(names) == 0 {
		return nil, errNoScope
	}
	var given Scopes
	for _, name := range names {
		scope := Scope(strings.TrimSpace(name))
		if !slices.Contains(AllScopes, scope) {
			return nil, fmt.Errorf("%.40q is not a scope; use traces, changes, read or gate", name)
		}
		given = append(given, scope)
	}
	return slices.DeleteFunc(slices.Clone(AllScopes), func(scope Scope) bool { return !given.Has(scope) }), nil
}

// Has reports whether a scope is in the set.
func (s Scopes) Has(scope Scope) bool { return slices.Contains(s, scope) }

// ReadOnly reports whether the set allows reading and nothing else.
func (s Scopes) ReadOnly() bool { return slices.Equal(s, Scopes{Read}) }

func (s Scopes) String() string {
	names := make([]string, len(s))
	for i, scope := range s {
		names[i] = string(scope)
	}
	return strings.Join(names, ", ")
}
