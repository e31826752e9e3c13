// Package verifier holds verifier.html, a verifier for the browser that shares no
// code with the Go one, for programs that serve the page or embed its checks.
package verifier

import (
	_ "embed" // for the page
	"strings"
)

//go:embed verifier.html
var page string

// Page returns the whole page.
func Page() string { return page }

// Scripts returns the source of the page's scripts whose ids are wanted, in order,
// as one classic script. Those whose id starts with "page" draw the page, and the
// rest decide the verdict.
func Scripts(wanted func(id string) bool) string {
	var source strings.Builder
	for _, element := range strings.Split(page, `<script id="`)[1:] {
		id, rest, _ := strings.Cut(element, `">`)
		code, _, _ := strings.Cut(rest, "</script>")
		if wanted(id) {
			source.WriteString(code)
		}
	}
	return source.String()
}
