package verifycmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

const (
	maxListed    = 20
	maxNameRunes = 200
	shortDigits  = 12
)

// A row is a labelled line of a report. Its text has yet to be made printable.
type row struct {
	label, text string
}

// summaryRows says in plain words what a document states.
func summaryRows(doc *dbom.Document) []row {
	h := &doc.Header
	rows := []row{{"States", headline(h)}}
	if !h.Started.IsZero() {
		when := h.Started.UTC().Format("2006-01-02 15:04:05 UTC")
		if !h.Ended.IsZero() {
			when += ", for " + h.Ended.Sub(h.Started).Round(time.Millisecond).String()
		}
		rows = append(rows, row{"Time", when})
	}
	if h.TraceID != "" {
		rows = append(rows, row{"Trace", clip(h.TraceID)})
	}
	rows = append(rows, listed("Amends", h.Amends)...)
	var members []string
	for _, name := range slices.Sorted(maps.Keys(h.Extra)) {
		members = append(members, clip(name)+": "+clip(string(h.Extra[name])))
	}
	rows = append(rows, listed("Also", members)...)

	byLabel := map[string][]string{}
	for i := range doc.Items {
		if label, text := describeItem(&doc.Items[i], h); text != "" {
			byLabel[label] = append(byLabel[label], text)
		}
	}
	for _, label := range []string{"Sub-agents", "Models", "Tools", "Retrievals", "Data", "Evaluations", "Output", "Findings", "Steps", "Other items"} {
		rows = append(rows, listed(label, byLabel[label])...)
	}
	var gaps []string
	for _, code := range h.Gaps {
		if meaning, remedy := dbom.DescribeGap(code); meaning != "" {
			gaps = append(gaps, fmt.Sprintf("%s: %s (to close it: %s)", code, meaning, remedy))
		} else {
			gaps = append(gaps, clip(code))
		}
	}
	return append(rows, listed("Gaps", gaps)...)
}

func headline(h *dbom.Header) string {
	return withDetails(subjectOf(h), labelled("status", h.Status), labelled("cause", clip(statement.ReadOutcome(*h).Cause)),
		labelled("service", h.Service), labelled("environment", h.Environment))
}

// subjectOf falls back on the bare kind where the members that it knows are missing.
func subjectOf(h *dbom.Header) string {
	verdict := statement.ReadVerdict(*h)
	campaign := statement.ReadCampaign(*h)
	approval := statement.ReadApproval(*h)
	outcome := statement.ReadOutcome(*h)
	plan := clip(cmp.Or(approval.Plan, outcome.Plan))
	if digest, ok := strings.CutPrefix(plan, "plan:sha256:"); ok && len(digest) > shortDigits {
		plan = "plan " + digest[:shortDigits]
	}
	switch {
	case h.Kind == dbom.KindRun:
		return "a run of " + cmp.Or(clip(h.Agent), "an unnamed agent")
	case verdict.Request == "rights":
		return "a verdict on a rights event"
	case verdict.Verdict != "":
		text := fmt.Sprintf("the verdict %s on %s", clip(verdict.Verdict), cmp.Or(clip(verdict.Operation), "a request"))
		if verdict.Shadow {
			text += ", not enforced"
		}
		return text
	case campaign.Asset != "":
		return "a campaign about " + clip(campaign.Asset)
	case plan != "" && approval.Decision == statement.Approve:
		return "an approval of " + plan
	case plan != "" && approval.Decision == statement.Reject:
		return "a rejection of " + plan
	case plan != "" && outcome.Step != nil:
		return fmt.Sprintf("the outcome of step %d of %s", *outcome.Step, plan)
	case outcome.Plan != "":
		return "the outcome of " + plan
	}
	return "a receipt of kind " + clip(h.Kind)
}

func describeItem(item *dbom.Item, h *dbom.Header) (label, text string) {
	name := clip(cmp.Or(item.URN, item.Table, item.Name, item.ResponseModel))
	if name == "" && !item.NameCommitment.IsZero() {
		name = "(name committed)"
	}
	name = cmp.Or(name, "(unnamed)")
	status := unless(item.Status, dbom.StatusOK, dbom.StatusUnknown)
	if status == dbom.StatusError {
		status = "failed"
	}
	switch item.Type {
	case dbom.TypeAgent:
		if item.Name == h.Agent {
			return "", ""
		}
		return "Sub-agents", withDetails(name, labelled("version", item.Version))
	case dbom.TypeModel:
		return "Models", withDetails(name, item.Provider, labelled("answered by", unless(item.ResponseModel, name)), status)
	case dbom.TypeTool:
		return "Tools", withDetails(name, unless(item.Effect, "unknown"), status)
	case dbom.TypeRetrieval:
		return "Retrievals", withDetails(name, status)
	case dbom.TypeDependency:
		return "Data", withDetails(name, item.State, status, labelled("columns", strings.Join(item.Columns, ", ")))
	case dbom.TypeEvaluation:
		return "Evaluations", withDetails(name, labelled("score", item.Score), item.Label)
	case "target":
		return "Data", clip(item.URN)
	case "finding":
		f, _ := statement.ReadFinding(*item)
		return "Findings", withDetails(clip(f.Receipt), f.State, clip(f.Reason))
	case "step":
		return "Steps", withDetails(strings.TrimSpace(name+" "+clip(statement.ReadStep(*item).Subject)), status)
	case "request":
		return "", ""
	case dbom.TypeOutput:
		if item.Value.IsZero() && item.Text.IsZero() {
			return "Output", "not captured"
		}
		return "Output", "committed to, not contained"
	}
	return "Other items", withDetails(clip(item.Type), item.State)
}

func unless(text string, dull ...string) string {
	if slices.Contains(dull, text) {
		return ""
	}
	return text
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}

func withDetails(text string, details ...string) string {
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	if len(details) == 0 {
		return text
	}
	return text + " (" + clip(strings.Join(details, "; ")) + ")"
}

// listed gives each distinct text a row, in order of first appearance.
func listed(label string, texts []string) (rows []row) {
	counts := map[string]int{}
	var distinct []string
	for _, text := range texts {
		counts[text]++
		if counts[text] == 1 {
			distinct = append(distinct, text)
		}
	}
	for i, text := range distinct {
		if i == maxListed {
			return append(rows, row{label, fmt.Sprintf("and %d more", len(distinct)-i)})
		}
		if counts[text] > 1 {
			text = fmt.Sprintf("%s, %d times", text, counts[text])
		}
		rows = append(rows, row{label, text})
	}
	return rows
}

func clip(text string) string {
	if short := fmt.Sprintf("%.*s", maxNameRunes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func plural[N int | int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
