package schemagate

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
)

// maxRows keeps a report within what a comment on a pull request can hold.
const maxRows = 50

// cell shows text that others wrote in a table. Code is the only place where
// GitHub makes no link and mentions no one.
func cell(text string) string {
	return strings.NewReplacer("|", `\|`, `\|`, `\ \|`).Replace(markup.CodeSpan(text))
}

// fenced shows lines that others wrote, inside a fence that none of them can close.
func fenced(language string, lines ...string) string {
	if len(lines) > 4*maxRows {
		lines = append(lines[:4*maxRows:4*maxRows], fmt.Sprintf("... and %d more lines", len(lines)-4*maxRows))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.Map(func(r rune) rune {
			if !unicode.IsGraphic(r) {
				return ' '
			}
			return r
		}, line) + "\n")
	}
	fence := "```"
	for strings.Contains(text.String(), fence) {
		fence += "`"
	}
	return fence + language + "\n" + text.String() + fence + "\n"
}

func details(summary, body string) string {
	return "\n<details><summary>" + summary + "</summary>\n\n" + body + "\n</details>\n"
}

// Markdown is the report as a comment on a pull request.
func (r *Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "### Schema gate: %s", r.Verdict)
	if r.Shadow {
		b.WriteString(", not enforced")
	} else if r.State != "" {
		b.WriteString(", " + r.State)
	}
	if r.File != "" {
		b.WriteString(" · " + markup.CodeSpan(r.File))
	}
	for _, usage := range r.Usages[:min(len(r.Usages), maxRows)] {
		b.WriteString("\n\n" + usage.sentence(markup.CodeSpan))
	}
	fmt.Fprintf(&b, "\n\n**%s**\n\n| Line | Change | Verdict | Risk |\n| ---: | --- | --- | ---: |\n", r.Decisions)
	for _, c := range r.Changes[:min(len(r.Changes), maxRows)] {
		line, score := "", ""
		if c.Line > 0 {
			line = fmt.Sprint(c.Line)
		}
		if c.Score != nil {
			score = fmt.Sprint(*c.Score)
		}
		fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", line, cell(c.summary), c.Verdict, score)
	}
	if len(r.Changes) > maxRows {
		fmt.Fprintf(&b, "| | and %d more | | |\n", len(r.Changes)-maxRows)
	}
	if r.Score != nil {
		fmt.Fprintf(&b, "\nThe risk is **%d of 100** (%s).\n\n| Factor | Points | Evidence |\n| --- | ---: | --- |\n", *r.Score, r.Band)
	}
	for _, f := range r.Factors {
		fmt.Fprintf(&b, "| %s | %d of %d | %s |\n", f.Factor, f.Points, f.Max, cell(f.Evidence))
	}
	b.WriteString(details("Rules and evidence", fenced("text", r.evidence()...)))
	if m := r.Migration; m != nil {
		for _, part := range [][2]string{{"Expand", m.Expand}, {"Rollback of expand", m.ExpandRollback}, {"Contract", m.Contract}, {"Rollback of contract", m.ContractRollback}} {
			if part[1] != "" {
				b.WriteString(details(part[0], fenced("sql", strings.Split(strings.TrimSpace(part[1]), "\n")...)))
			}
		}
	}
	if advice := r.advice(); advice != nil {
		b.WriteString("\n" + fenced("text", advice...))
	}
	if x := r.Explanation; x != nil {
		b.WriteString("\n" + fenced("text", x.Label+":", x.Text))
	}
	fmt.Fprintf(&b, "\nReceipt `%s`\n", r.Receipt)
	return b.String()
}
