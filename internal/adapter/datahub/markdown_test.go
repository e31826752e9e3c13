package datahub_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func publishedText(t *testing.T, doc *dbom.Document) string {
	t.Helper()
	server := standin.New(t)
	results := publish(t, server.Client(), []*receipt.Receipt{standin.Seal(t, doc)})
	wantAll(t, results, datahub.Published)
	return stored(server, results[0].URN, "documentInfo", "contents.text")[0]
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(text, "\n"+line) {
			t.Errorf("no line starts with %q in:\n%.3000s", line, text)
		}
	}
}

func TestMarkdownTellsTheRun(t *testing.T) {
	doc := standin.Run("pricing_agent", 0, standin.Orders, standin.Orders)
	doc.Header.Gaps = []string{"no-agent-span", "from-the-future"}
	doc.Items[0].Columns, doc.Items[0].ColumnCoverage = []string{"net_total"}, "complete"
	doc.Items[1].Columns, doc.Items[1].ColumnCoverage = []string{"customer_id", "net_total"}, "partial"
	doc.Items = append(doc.Items,
		dbom.Item{Type: dbom.TypeAgent, Name: "pricing_agent"}, dbom.Item{Type: dbom.TypeAgent, Name: "checker"},
		dbom.Item{Type: dbom.TypeDependency, Table: "commerce.refunds"}, dbom.Item{Type: dbom.TypeModel, Name: "gpt-4o"},
		dbom.Item{Type: dbom.TypeTool, Name: "run_sql", Status: dbom.StatusOK}, dbom.Item{Type: dbom.TypeTool, Name: "run_sql", Status: dbom.StatusError})
	meaning, _ := dbom.DescribeGap("no-agent-span")
	text := publishedText(t, doc)
	wantLines(t, text,
		"- **Agent:** `pricing_agent`\n",
		"- `commerce.refunds` (not matched to the catalog)\n",
		"- `"+standin.Orders+"`\n  - Use: `input`, `observed`\n  - Columns: `customer_id`, `net_total` (there may be others)\n",
		"- `run_sql`: 2 calls, 1 failed\n", "- `gpt-4o`: 1 call\n", "## Other agents\n\n- `checker`: 1 call\n\n",
		"- `no-agent-span`: "+meaning[:12], "- `from-the-future`\n",
		"counterfoil export "+standin.Seal(t, doc).ID()+" --out ")
}

func TestNamesCannotWriteMarkdown(t *testing.T) {
	doc := standin.Run("<b>agent</b>", 0)
	for _, name := range []string{"a` [link](x) `b", "``", "two\n\n## Lines", "\u202egnp.exe", " "} {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: name})
	}
	wantLines(t, publishedText(t, doc), "- **Agent:** `<b>agent</b>`\n", "- `` a` [link](x) `b ``: ", "- ``` `` ```: ",
		"- `two\ufffd\ufffd## Lines`: ", "- `\ufffdgnp.exe`: ", "- (unnamed): ")
}

func TestHugeReceiptStillFits(t *testing.T) {
	doc := standin.Run("agent", 0)
	long := strings.Repeat("語", 200)
	var columns []string
	for i := range 30 {
		columns = append(columns, fmt.Sprint(i, long))
	}
	for i := range 150 {
		doc.Items = append(doc.Items, dbom.Item{Type: dbom.TypeTool, Name: fmt.Sprint(i, long)},
			dbom.Item{Type: dbom.TypeDependency, Table: fmt.Sprint(i, long), Columns: columns})
	}
	wantLines(t, publishedText(t, doc), "- and 100 more\n\n## Tools", "- and 100 more\n\n## Gaps")
}
