//go:build integration

package console_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

const runAxe = `window.violations = null;
axe.run({preload: false, resultTypes: ['violations'], %s}).then(
	(result) => result.violations.filter((v) => ['serious', 'critical'].includes(v.impact))
		.map((v) => v.id + ': ' + v.nodes.slice(0, 3).map((node) => node.html.slice(0, 200) + ' ' + (node.any[0]?.message ?? '')).join(' | ')),
	(error) => [String(error)],
).then((found) => { window.violations = found; }); true`

// The options of axe. A theme changes only colours, so one rule does for the second.
const everyRule, colourRules = "", "runOnly: ['color-contrast', 'link-in-text-block']"

// violations returns what axe finds serious or critical in the page as it is shown.
func (b tab) violations(rules string) []string {
	b.t.Helper()
	if !run(b, chromedp.Evaluate[bool](`'axe' in window`)) {
		path := os.Getenv("COUNTERFOIL_TEST_AXE")
		require.NotEmpty(b.t, path, "COUNTERFOIL_TEST_AXE is not set; run the tests through scripts/integration")
		run(b, chromedp.Evaluate[bool](ledgertest.Read(path)+"\n;true"))
	}
	run(b, chromedp.Evaluate[bool](fmt.Sprintf(runAxe, rules)))
	b.until("window.violations !== null")
	return run(b, chromedp.Evaluate[[]string]("window.violations"))
}

// until waits for a condition in the page.
func (b tab) until(condition string) {
	b.t.Helper()
	servetest.Eventually(b.t, condition, func() bool {
		holds, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")")) // A page may be loading.
		return holds
	})
}

// brokenWords returns those that are split over two lines, outside commands and whole ids.
func (b tab) brokenWords() []string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[[]string](`(() => {
		const broken = [], range = document.createRange(), texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
		while (texts.nextNode()) {
			if (texts.currentNode.parentElement.closest('pre, .whole, svg, .skip, .unseen, details:not([open])')) continue;
			for (const word of texts.currentNode.data.matchAll(/\b\w{2,31}\b/g)) {
				range.setStart(texts.currentNode, word.index);
				range.setEnd(texts.currentNode, word.index + word[0].length);
				if (new Set([...range.getClientRects()].map((r) => Math.round(r.top))).size > 1) broken.push(word[0]);
			}
		}
		return broken;
	})()`))
}

func TestTheAuditSeesFaults(t *testing.T) {
	b := openTab(t)
	b.open(`data:text/html,<html lang=en><title>x</title><input><p style="width:20px;overflow-wrap:anywhere">quarantine`)
	assert.Contains(t, b.violations(everyRule)[0], "label")
	assert.Equal(t, []string{"quarantine"}, b.brokenWords())
}
