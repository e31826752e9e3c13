package compiler

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// An alias gives the agents that match it one name.
type alias struct {
	name    string
	pattern *regexp.Regexp
}

func newAliases(agents map[string]Agent) (aliases []alias, err error) {
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		if name == "" || !dialect.Printable(name, dialect.MaxName) {
			return nil, fmt.Errorf("agent %q: this is not a printable name", name)
		}
		for _, match := range agents[name].Matches {
			pattern, err := regexp.Compile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(match), `\*`, ".*") + "$")
			if err != nil {
				return nil, fmt.Errorf("agent %q: cannot match by %q: %w", name, match, err)
			}
			aliases = append(aliases, alias{name, pattern})
		}
	}
	return aliases, nil
}

// maxNameWords is the most words of an input's value that a name is searched for.
const maxNameWords = 4

// mayHoldValue reports whether a name looks unlike one from a program's source:
// it has several words, or a number of three digits or more.
func mayHoldValue(text string) bool {
	digits := 0
	for _, r := range text {
		digits++
		if !unicode.IsDigit(r) {
			digits = 0
		}
		if digits == 3 || r == ' ' {
			return true
		}
	}
	return false
}

// publicName returns what a receipt calls an agent: the name that the settings
// give it, or its own if that holds no content, or else a commitment.
func (k *compilation) publicName(n *node, called name) name {
	if called.text == "" {
		return called
	}
	text, ok := k.decrypt(called.text)
	if !ok {
		return name{}
	}
	for _, each := range k.aliases {
		if each.pattern.MatchString(text) {
			return name{text: each.name}
		}
	}
	_, listed := k.agents[text]
	if listed || dialect.IsName(text) && (!mayHoldValue(text) || !k.holdsValue(text)) {
		return name{text: text}
	}
	digest := sha256.Sum256([]byte(text))
	return name{committed: dbom.Commit(k.key.Nonce(n.trace, n.span, digest, dbom.LabelText), digest, dbom.EncodingText)}
}

// holdsValue reports whether some words of a name are a value from the run's input.
func (k *compilation) holdsValue(text string) bool {
	if k.values == nil {
		k.values = map[tag]bool{}
		for _, n := range k.nodes {
			for _, value := range n.values {
				k.values[value] = true
			}
		}
	}
	words := dialect.Words(text)
	for from := 0; from < len(words) && len(k.values) > 0; from++ {
		for to := from + 1; to <= min(len(words), from+maxNameWords); to++ {
			if k.values[k.tag(purposeValue, strings.Join(words[from:to], " "))] {
				return true
			}
		}
	}
	return false
}
