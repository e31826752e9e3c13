package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// describe lays a receipt out as a tree, with each item's index for disclose and open.
func describe(r *receipt.Receipt) string {
	var b strings.Builder
	h := r.Header()
	fmt.Fprintf(&b, "%s\n%s\n", r.ID(), headline(h))
	if h.TraceID != "" {
		fmt.Fprintf(&b, "trace %s, span %s\n", safe(h.TraceID), safe(h.SpanID))
	}
	if a := statement.ReadApproval(h); a.IsAttested() {
		fmt.Fprintf(&b, "attested by the server for %s, who was signed in\n", safe(a.Approver))
	}
	for _, id := range h.Amends {
		fmt.Fprintf(&b, "amends %s\n", safe(id))
	}
	for _, name := range slices.Sorted(maps.Keys(h.Extra)) {
		fmt.Fprintf(&b, "%s: %.200s\n", safe(name), safe(string(h.Extra[name])))
	}
	drawBranches(&b, itemTree(r), "")
	if withheld := h.Size - r.Shown(); withheld > 0 {
		fmt.Fprintf(&b, "%d of %s withheld\n", withheld, count(h.Size, "item"))
	}
	fmt.Fprintf(&b, "gaps: %s\n", safe(cmp.Or(strings.Join(h.Gaps, ", "), "none")))
	return b.String()
}

func headline(h dbom.Header) string {
	what := safe(h.Kind)
	if h.Kind == dbom.KindRun {
		what += " of " + safe(cmp.Or(h.Agent, "an unnamed agent"))
	}
	return sentence(what, safe(h.Status), formatTime(h.Started), h.Ended.Sub(h.Started).Round(time.Millisecond).String())
}

func sentence(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

type branch struct {
	text     string
	children []*branch
}

// itemTree hangs each item below the agent or tool that it belongs to.
func itemTree(r *receipt.Receipt) []*branch {
	var items []dbom.Item
	var branches, top []*branch
	owners := map[string]int{}
	for index, item := range r.Items() {
		// A tool call with no span of its own has that of the model, and goes below it.
		_, taken := owners[item.SpanID]
		if !taken && slices.Contains([]string{dbom.TypeAgent, dbom.TypeTool, dbom.TypeRetrieval, dbom.TypeModel}, item.Type) {
			owners[item.SpanID] = len(items)
		}
		items = append(items, item)
		branches = append(branches, &branch{text: fmt.Sprintf("[%d] %s", index, describeItem(&item))})
	}
	parents := make([]int, len(items))
	for i := range items {
		parent, ok := owners[items[i].SpanID]
		if !ok || parent == i {
			parent, ok = owners[items[i].Parent]
		}
		parents[i] = parent
		if !ok || items[i].Type == dbom.TypeOutput || items[i].Type == dbom.TypeLink || items[i].Type == dbom.TypeSubject {
			parents[i] = -1
		}
	}
	for i := range items {
		// Anyone's receipt can be shown, so a chain of parents may be long or a loop.
		above := parents[i]
		for depth := 0; above >= 0 && depth < 32; depth++ {
			above = parents[above]
		}
		if parents[i] < 0 || above >= 0 {
			top = append(top, branches[i])
		} else {
			branches[parents[i]].children = append(branches[parents[i]].children, branches[i])
		}
	}
	return top
}

func drawBranches(b *strings.Builder, branches []*branch, indent string) {
	for i, branch := range branches {
		joint, below := "├─ ", "│  "
		if i == len(branches)-1 {
			joint, below = "└─ ", "   "
		}
		b.WriteString(indent + joint + branch.text + "\n")
		drawBranches(b, branch.children, indent+below)
	}
}

func describeItem(item *dbom.Item) string {
	when := func(condition bool, text string) string {
		if condition {
			return text
		}
		return ""
	}
	name := cmp.Or(item.URN, item.Table, item.Name, when(!item.NameCommitment.IsZero(), "(name committed)"))
	var details []string
	switch item.Type {
	case dbom.TypeAgent, dbom.TypePrompt:
		details = []string{when(item.Version != "", "version "+item.Version)}
	case dbom.TypeModel:
		details = []string{when(item.InputTokens+item.OutputTokens > 0, fmt.Sprintf("%d tokens in, %d out", item.InputTokens, item.OutputTokens))}
	case dbom.TypeTool:
		details = []string{
			when(item.Effect != "unknown", item.Effect), when(item.Via != "", "seen only in the model's messages"),
			item.Decision + when(item.DecidedBy != "", " by a "+item.DecidedBy),
		}
	case dbom.TypeLink:
		name = item.Via
	case dbom.TypePause:
		name = "for a person"
	case dbom.TypeSubject:
		name = "as a keyed digest"
	case dbom.TypeRetrieval:
	case dbom.TypeDependency:
		details = []string{
			when(item.Via != "", "via "+item.Via), when(item.Role != "input", item.Role),
			when(len(item.Columns) > 0, fmt.Sprintf("columns %s (%s)", strings.Join(item.Columns, " "), item.ColumnCoverage)),
		}
	case dbom.TypeEvaluation:
		details = []string{item.Score, item.Label}
	case dbom.TypeOutput:
		name = "committed"
	default:
		for _, member := range slices.Sorted(maps.Keys(item.Extra)) {
			details = append(details, fmt.Sprintf("%s %.120s", member, item.Extra[member]))
		}
		details = append(details, item.State)
	}
	outcome := when(item.Status == dbom.StatusError, "FAILED") + when(item.Status == dbom.StatusUnknown, "outcome unknown")
	return safe(sentence(slices.Concat([]string{strings.TrimSpace(item.Type + " " + name), outcome}, details)...))
}
