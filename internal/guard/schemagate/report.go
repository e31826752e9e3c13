package schemagate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// A Report is the answer to a proposal. Its strings hold names that others chose.
type Report struct {
	File string `json:"file,omitempty"`
	*gate.Decision
	// Passes says whether the SQL may run: by its verdict, or by an override.
	Passes bool `json:"passes"`
	// Score, Band and Factors are those of the riskiest change. Score is null if
	// no table that is already there is changed.
	Score     *int             `json:"score"`
	Band      string           `json:"band,omitempty"`
	Factors   []Factor         `json:"factors,omitempty"`
	Changes   []ReportedChange `json:"changes"`
	Decisions Decisions        `json:"decisions"`
	// Usages say who used what the breaking changes touch.
	Usages   []Usage `json:"usages,omitempty"`
	Receipt  string  `json:"receipt"`
	Proposal string  `json:"proposal"`
	Standing
	// NoMigration says why a review has none.
	NoMigration string `json:"no_migration,omitempty"`
	// Outage is why the catalog could not be read.
	Outage      string            `json:"outage,omitempty"`
	Shadow      bool              `json:"shadow,omitempty"`
	Explanation *gate.Explanation `json:"explanation,omitempty"`
}

// A ReportedChange is the part of a report about one change to one dataset.
type ReportedChange struct {
	// Line is 0 for a difference of catalogs.
	Line      int           `json:"line"`
	Operation ddl.Operation `json:"operation"`
	Alters    ddl.Aspect    `json:"alters,omitempty"`
	Table     string        `json:"table,omitempty"`
	Column    string        `json:"column,omitempty"`
	Dataset   string        `json:"dataset,omitempty"`
	Breaking  bool          `json:"breaking"`
	Verdict   gate.Verdict  `json:"verdict"`
	Score     *int          `json:"score,omitempty"`
	// Paths lead from the dataset to some of its consumers.
	Paths [][]string `json:"paths,omitempty"`
	// Why says what makes a statement unreadable.
	Why string `json:"why,omitempty"`

	summary  string
	evidence []string
}

func (f *finding) summary() string {
	if f.Line == 0 && f.Table == nil {
		return "no difference"
	}
	name := cmp.Or(f.Routine, strings.Join(f.Table, "."))
	if f.Column != "" {
		name += "." + f.Column
	}
	if to := cmp.Or(f.NewColumn, strings.Join(f.NewTable, ".")); to != "" {
		name += " to " + to
	} else if f.Type != nil {
		name += " to " + f.Type.String()
	}
	if f.Alters != "" {
		return strings.TrimSpace("alter-" + string(f.Alters) + " " + name)
	}
	return strings.TrimSpace(string(f.Operation) + " " + name)
}

var strictness = []gate.Verdict{gate.Allow, gate.Warn, gate.Redact, gate.Review, gate.Deny}

func (a *assessment) report(proposal string) *Report {
	r := &Report{Decision: a.decision, Proposal: subjectPrefix + proposal, Factors: a.riskiest().factors, Decisions: a.decisions, Usages: a.usages}
	if r.Factors != nil {
		r.Score = new(total(r.Factors))
		r.Band = band(total(r.Factors))
	}
	if a.outage != nil {
		r.Outage = a.outage.Error()
	}
	for i, f := range a.findings {
		c := ReportedChange{
			Line: f.Line, Operation: f.Operation, Alters: f.Alters, Table: strings.Join(f.Table, "."), Column: f.Column, Dataset: f.dataset,
			Breaking: a.breaking(i), Verdict: gate.Allow, Why: f.Why, summary: f.summary(), evidence: gate.Evidence(a.request.Targets[i]),
		}
		if f.factors != nil {
			c.Score = new(total(f.factors))
			c.Paths = f.survey.paths
		}
		if f.Column != "" && f.field == nil && f.survey.schema != nil && c.Breaking {
			c.evidence = append(c.evidence, "the catalog's schema has no such column")
		}
		r.Changes = append(r.Changes, c)
	}
	for _, hit := range a.decision.Hits {
		if c := &r.Changes[hit.Index]; slices.Index(strictness, hit.Verdict) > slices.Index(strictness, c.Verdict) {
			c.Verdict = hit.Verdict
		}
	}
	return r
}

// evidence gives each change with what is known of its table, and its hits.
func (r *Report) evidence() (lines []string) {
	hits, described := r.Hits, map[string]bool{}
	for i, c := range r.Changes {
		lines = append(lines, atLine("line", c.Line, c.summary))
		if c.Why != "" {
			lines[len(lines)-1] += ", because " + c.Why
		}
		if c.Dataset != "" && !described[c.Dataset] {
			described[c.Dataset] = true
			lines = append(lines, "  "+c.Dataset)
			for _, line := range c.evidence {
				lines = append(lines, "  "+line)
			}
			for _, path := range c.Paths {
				names := make([]string, len(path))
				for j, entity := range path {
					names[j] = gate.Name(entity)
				}
				lines = append(lines, "  lineage: "+strings.Join(names, " > "))
			}
		}
		for ; len(hits) > 0 && hits[0].Index == i; hits = hits[1:] {
			lines = append(lines, fmt.Sprintf("  %s [%s] %s", hits[0].Verdict, hits[0].Rule, hits[0].Message))
		}
	}
	if r.Outage != "" {
		lines = append(lines, "The catalog could not be read: "+r.Outage)
	}
	return lines
}

// Findings is the report as lines of text, which need escaping.
func (r *Report) Findings() []string {
	lines := r.evidence()
	if r.Score != nil {
		lines = append(lines, fmt.Sprintf("Risk: %d of 100, %s", *r.Score, r.Band))
	}
	for _, f := range r.Factors {
		lines = append(lines, fmt.Sprintf("  %2d of %d  %-10s  %s", f.Points, f.Max, f.Factor, f.Evidence))
	}
	for _, usage := range r.Usages {
		lines = append(lines, usage.sentence(func(name string) string { return name }))
	}
	return slices.Concat(lines, []string{r.Decisions.String()}, r.advice())
}

// advice says where the review is, and what to do next.
func (r *Report) advice() (lines []string) {
	by := cmp.Or(strings.Join(r.Reviewers, " and "), "someone whose key is no longer trusted")
	switch {
	case r.Outage != "":
		return []string{"Next: Run this again when the catalog can be read; counterfoil doctor checks it. Until then nothing passes."}
	case r.State == Overridden:
		return []string{fmt.Sprintf("Overridden by %s, so this change passes while that approval holds.", by)}
	case r.State == Migrated:
		return []string{fmt.Sprintf("The migration approved by %s has made this change. Do not run its breaking statements.", by)}
	case r.State == Expanded:
		lines = []string{fmt.Sprintf("The expand phase approved by %s has been run in place of the breaking statements.", by)}
	case r.State == Upheld:
		lines = []string{fmt.Sprintf("The block was upheld by %s. To ask again, change the file.", by)}
	default:
		for _, next := range r.Next() {
			lines = append(lines, "Next: "+next)
		}
	}
	if r.State == Pending {
		lines = append(lines,
			"To uphold the block:  counterfoil reject "+hashid.Short(r.Plan)+" --key KEY",
			"To override it:       counterfoil approve "+hashid.Short(r.Plan)+" --key KEY --reason TEXT")
	}
	switch m := r.Migration; {
	case m != nil && m.State == "rejected":
		lines = append(lines, "The "+m.Phase+" phase of the migration was rejected.")
	case m != nil && m.Phase == actionExpand:
		lines = append(lines, fmt.Sprintf("To migrate instead:   counterfoil approve %s --key KEY && counterfoil apply %[1]s", hashid.Short(m.Plan)))
		if slices.ContainsFunc(r.Changes, func(c ReportedChange) bool { return !c.Breaking }) {
			lines = append(lines, "The migration makes only the breaking changes. Move the rest to a file of its own.")
		}
	case m != nil:
		effects := map[bool]string{true: " --allow-effects"}[m.ContractRollback == ""]
		lines = append(lines, fmt.Sprintf("Once consumers have moved:  counterfoil approve %s --key KEY%s && counterfoil apply %[1]s", hashid.Short(m.Plan), effects))
	case r.NoMigration != "":
		lines = append(lines, "There is no migration: "+r.NoMigration+".")
	}
	return lines
}
