package schemagate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

// params are those of a step. They reach its outcome, so they hold only names,
// numbers and commitments.
type params struct {
	SQL        string `json:"sql"`
	Platform   string `json:"platform,omitempty"`
	Assessment string `json:"assessment"`
	// Diff is set if SQL commits to a list of the differences of two catalogs.
	Diff bool `json:"diff,omitzero"`
	// Earlier is what the assessment took from the files before this one.
	Earlier *Batch `json:"earlier,omitzero"`
	// Changes leaves out the harmless ones that no rule objects to.
	Changes []planned      `json:"changes"`
	Rules   []string       `json:"rules"`
	Score   *int           `json:"score,omitzero"`
	Factors map[string]int `json:"factors,omitempty"`
	// Tags are by asset, and stay while the review is open. So does an incident on Contained.
	Tags      map[string][]string `json:"tags,omitempty"`
	Contained []string            `json:"contained,omitempty"`

	Migration []migrate.Alteration `json:"migration,omitempty"`
	// Datasets are those that the migration changes, and Script commits to its SQL.
	Datasets []string `json:"datasets,omitempty"`
	Script   string   `json:"script,omitempty"`
}

type planned struct {
	Line    int    `json:"line"`
	Does    string `json:"does"`
	Dataset string `json:"dataset,omitempty"`
}

// atLine puts its place before a text about a change. A difference of catalogs has none.
func atLine(word string, line int, text string) string {
	if line == 0 {
		return text
	}
	return fmt.Sprintf("%s %d: %s", word, line, text)
}

func (p *params) proposal() string { return proposalDigest(p.Platform, p.SQL) }

func (a *assessment) params(platform, sql string) params {
	p := params{SQL: sql, Platform: platform, Assessment: a.digest(), Rules: a.decision.Rules, Tags: map[string][]string{}, Factors: map[string]int{}}
	p.Diff, p.Earlier = a.diff, a.earlier
	if factors := a.riskiest().factors; factors != nil {
		p.Score = new(total(factors))
		for _, factor := range factors {
			p.Factors[factor.Factor] = factor.Points
		}
	}
	held := map[int]bool{}
	for _, hit := range a.decision.Hits {
		held[hit.Index] = held[hit.Index] || hit.Verdict.Blocks()
		if hit.Verdict != gate.Review || hit.Target == "" {
			continue
		}
		if len(hit.Tags) > 0 {
			p.Tags[hit.Target] = including(p.Tags[hit.Target], hit.Tags...)
		}
		if hit.Incident {
			p.Contained = including(p.Contained, hit.Target)
		}
	}
	for i, f := range a.findings {
		if held[i] || a.breaking(i) {
			p.Changes = append(p.Changes, planned{f.Line, f.summary(), f.dataset})
		}
	}
	return p
}

func readParams(step plan.Step) (p params, err error) {
	if json.Unmarshal(step.Params, &p, json.RejectUnknownMembers(true)) != nil || step.Subject != subjectPrefix+p.proposal() {
		return p, errors.New("the step is not one that this Counterfoil makes for a schema change; upgrade it")
	}
	return p, nil
}

func (p *params) phase(action string) (migrate.Phase, error) {
	m, err := migrate.Generate(p.Migration)
	if err != nil {
		return migrate.Phase{}, err
	}
	if action == actionExpand {
		return m.Expand, nil
	}
	return m.Contract, nil
}

// including adds names to a sorted list without repeats, which a plan's digest needs.
func including(list []string, names ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, names))))
}
