package datahub

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// These keep the Document of the largest receipt readable, and small enough
// for DataHub.
const (
	maxListed        = 50
	maxColumns       = 20
	maxNameRunes     = 128
	maxAssetRunes    = 512
	maxPropertyRunes = 2000
)

// A summary groups a receipt's items by what they name.
type summary struct {
	agents, models, tools, retrievals map[string]*calls
	assets                            map[string]*assetUse
}

type calls struct{ total, failed int }

type assetUse struct {
	hasURN bool
	// partial is set unless every use names all its columns.
	partial                bool
	states, roles, columns []string
}

func summarize(r *receipt.Receipt) summary {
	s := summary{map[string]*calls{}, map[string]*calls{}, map[string]*calls{}, map[string]*calls{}, map[string]*assetUse{}}
	byType := map[string]map[string]*calls{
		dbom.TypeAgent: s.agents, dbom.TypeModel: s.models, dbom.TypeTool: s.tools, dbom.TypeRetrieval: s.retrievals,
	}
	for _, item := range r.Items() {
		if item.Type == dbom.TypeDependency {
			use := entry(s.assets, cmp.Or(item.URN, item.Table, item.Name))
			use.hasURN = use.hasURN || item.URN != ""
			use.partial = use.partial || item.ColumnCoverage != "complete"
			use.states = append(use.states, item.State)
			use.roles = append(use.roles, item.Role)
			use.columns = append(use.columns, item.Columns...)
		} else if group := byType[item.Type]; group != nil {
			count := entry(group, cmp.Or(item.Name, item.ResponseModel))
			count.total++
			if item.Status == dbom.StatusError {
				count.failed++
			}
		}
	}
	return s
}

func entry[V any](m map[string]*V, key string) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

func markdown(r *receipt.Receipt, s summary) string {
	header := r.Header()
	var b strings.Builder
	b.WriteString("A summary of a signed receipt. It holds no prompt, argument or answer.\n\n")
	for _, fact := range [][2]string{
		{"Receipt", r.ID()}, {"Agent", header.Agent}, {"Service", header.Service}, {"Environment", header.Environment},
		{"Status", header.Status}, {"Ended", header.Ended.UTC().Format(time.RFC3339)}, {"Trace", header.TraceID},
	} {
		if fact[1] != "" {
			fmt.Fprintf(&b, "- **%s:** %s\n", fact[0], code(fact[1], maxNameRunes))
		}
	}
	if withheld := header.Size - r.Shown(); withheld > 0 {
		fmt.Fprintf(&b, "- **Withheld:** %d of %d items, which the lists below leave out\n", withheld, header.Size)
	}
	section(&b, "Assets", sortedKeys(s.assets), func(name string) string { return s.assets[name].describe(name) })
	delete(s.agents, header.Agent)
	for _, group := range []struct {
		title string
		calls map[string]*calls
	}{{"Tools", s.tools}, {"Models", s.models}, {"Retrieval", s.retrievals}, {"Other agents", s.agents}} {
		section(&b, group.title, sortedKeys(group.calls), func(name string) string { return group.calls[name].describe(name) })
	}
	section(&b, "Amends", header.Amends, func(id string) string { return code(id, maxNameRunes) })
	section(&b, "Gaps", header.Gaps, describeGap)
	if len(header.Gaps) == 0 {
		b.WriteString("\n## Gaps\n\nThe issuer reported none.\n")
	}
	fmt.Fprintf(&b, "\n## How to verify\n\nAnyone with edit rights can change this page, so rely on the receipt. "+
		"Export it from the ledger, then check it anywhere against a trust policy that you hold:\n\n"+
		"```\ncounterfoil export %s --out receipt.jsonl\ncounterfoil-verify --trust trust.json receipt.jsonl\n```\n", r.ID())
	return b.String()
}

func section(b *strings.Builder, title string, names []string, describe func(string) string) {
	if len(names) == 0 {
		return
	}
	fmt.Fprintf(b, "\n## %s\n\n", title)
	for _, name := range names[:min(len(names), maxListed)] {
		fmt.Fprintf(b, "- %s\n", describe(name))
	}
	if len(names) > maxListed {
		fmt.Fprintf(b, "- and %d more\n", len(names)-maxListed)
	}
}

func (c *calls) describe(name string) string {
	text := fmt.Sprintf("%s: %d call", code(name, maxNameRunes), c.total)
	if c.total > 1 {
		text += "s"
	}
	if c.failed > 0 {
		text += fmt.Sprintf(", %d failed", c.failed)
	}
	return text
}

func (u *assetUse) describe(name string) string {
	text := code(name, maxAssetRunes)
	if !u.hasURN {
		text += " (not matched to the catalog)"
	}
	if how := codeList(slices.Concat(u.states, u.roles)); how != "" {
		text += "\n  - Use: " + how
	}
	if columns := codeList(u.columns); columns != "" {
		text += "\n  - Columns: " + columns
		if u.partial {
			text += " (there may be others)"
		}
	}
	return text
}

// codeList sorts names and lists each once.
func codeList(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	var listed []string
	for _, name := range names[:min(len(names), maxColumns)] {
		listed = append(listed, code(name, maxNameRunes))
	}
	if len(names) > maxColumns {
		listed = append(listed, fmt.Sprintf("and %d more", len(names)-maxColumns))
	}
	return strings.Join(listed, ", ")
}

var escapeProse = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`)

func describeGap(gap string) string {
	text := code(gap, maxNameRunes)
	meaning, remedy := dbom.DescribeGap(gap)
	if meaning != "" {
		text += ": " + escapeProse.Replace(meaning) + "."
	}
	if remedy != "" {
		text += " To close it: " + escapeProse.Replace(remedy) + "."
	}
	return text
}

// code puts a name in a code span, inside which Markdown has no links, images or
// HTML. An agent chooses its own names.
func code(name string, maxRunes int) string {
	name = plain(name, maxRunes)
	if strings.TrimSpace(name) == "" {
		return "(unnamed)"
	}
	fence := "`"
	for strings.Contains(name, fence) {
		fence += "`"
	}
	if len(fence) > 1 {
		name = " " + name + " "
	}
	return fence + name + fence
}

// plain shortens a name, and keeps it on one line and in one direction.
func plain(name string, maxRunes int) string {
	if len(name) > maxRunes {
		if runes := []rune(name); len(runes) > maxRunes {
			name = string(runes[:maxRunes]) + "…"
		}
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, name)
}
