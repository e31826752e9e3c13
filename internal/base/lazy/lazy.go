// Package lazy compiles regular expressions at their first use. Every command links
// every package, so one that is compiled in a package's variable slows them all.
package lazy

import (
	"regexp"
	"sync"
)

// A Pattern has the methods of [regexp.Regexp] that we use. Calling it gives the rest.
type Pattern func() *regexp.Regexp

// Regexp is [regexp.MustCompile] for a package's variables.
func Regexp(expression string) Pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func (p Pattern) Match(data []byte) bool { return p().Match(data) }

func (p Pattern) MatchString(text string) bool { return p().MatchString(text) }

func (p Pattern) FindString(text string) string { return p().FindString(text) }

func (p Pattern) FindStringIndex(text string) []int { return p().FindStringIndex(text) }

func (p Pattern) FindSubmatch(data []byte) [][]byte { return p().FindSubmatch(data) }

func (p Pattern) FindStringSubmatch(text string) []string { return p().FindStringSubmatch(text) }

func (p Pattern) FindAllString(text string, n int) []string { return p().FindAllString(text, n) }

func (p Pattern) FindAllStringIndex(text string, n int) [][]int {
	return p().FindAllStringIndex(text, n)
}

func (p Pattern) FindAllStringSubmatchIndex(text string, n int) [][]int {
	return p().FindAllStringSubmatchIndex(text, n)
}

func (p Pattern) ReplaceAllString(text, replacement string) string {
	return p().ReplaceAllString(text, replacement)
}

func (p Pattern) ReplaceAllStringFunc(text string, replace func(string) string) string {
	return p().ReplaceAllStringFunc(text, replace)
}
