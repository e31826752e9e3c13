package schemagate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/plural"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

// A Factor is one part of the risk score.
type Factor struct {
	Factor   string `json:"factor"`
	Points   int    `json:"points"`
	Max      int    `json:"max"`
	Evidence string `json:"evidence"`
	// Unknown is set if the factor could not be read, and so scores its maximum.
	Unknown bool `json:"unknown,omitzero"`
}

func total(factors []Factor) (points int) {
	for _, factor := range factors {
		points += factor.Points
	}
	return points
}

func band(score int) string {
	switch {
	case score >= 80:
		return "critical"
	case score >= 50:
		return "high"
	case score >= 25:
		return "medium"
	}
	return "low"
}

// score adds the fact change.score. A table that is new puts nothing at risk.
func (f *finding) score(facts gate.Facts, policy *gate.Policy) {
	if f.resolution != created && f.resolution != noTable {
		f.factors = []Factor{downstream(facts), sensitivity(facts, policy), ownership(facts), breakage(facts), health(facts, f.survey.failing)}
	}
	facts["change.score"] = total(f.factors)
}

// factor scores all or nothing.
func factor(name string, most int, known, present bool, evidence, otherwise string) Factor {
	switch {
	case !known:
		return Factor{name, most, most, "could not be read, so it scores its maximum", true}
	case present:
		return Factor{name, most, most, evidence, false}
	}
	return Factor{name, 0, most, otherwise, false}
}

func downstream(facts gate.Facts) Factor {
	n, known := gate.Get[int](facts, "lineage.total")
	f := factor("downstream", 30, known, n > 0, plural.Count(n, "asset")+" downstream", "nothing downstream")
	switch {
	case n >= 20 || n == 0:
	case n >= 5:
		f.Points = 20
	default:
		f.Points = 10
	}
	return f
}

func sensitivity(facts gate.Facts, policy *gate.Policy) Factor {
	own, known := gate.Get[[]string](facts, "asset.labels")
	ofColumns, _ := gate.Get[[]string](facts, "asset.column_labels")
	labels := policy.Sensitive(slices.Concat(own, ofColumns))
	return factor("sensitive", 25, known, len(labels) > 0, "the table or a column is labelled "+strings.Join(labels, ", "), "no sensitive label")
}

func ownership(facts gate.Facts) Factor {
	owners, known := gate.Get[[]string](facts, "asset.owners")
	names := make([]string, len(owners))
	for i, owner := range owners {
		names[i] = gate.Name(owner)
	}
	return factor("unowned", 15, known, len(owners) == 0, "no owner", "owned by "+strings.Join(names, ", "))
}

func breakage(facts gate.Facts) Factor {
	breaking, known := gate.Get[bool](facts, "change.breaking")
	what, _ := gate.Get[string](facts, "change.operation")
	if aspect, _ := gate.Get[string](facts, "change.alters"); aspect != "" {
		what = "altering " + aspect
	}
	if old, _ := gate.Get[string](facts, "change.old_type"); old != "" {
		what += fmt.Sprintf(" from %s to %s", old, facts["change.new_type"])
	}
	return factor("breaking", 20, known, breaking, what+" is a breaking change", what+" is not a breaking change")
}

func health(facts gate.Facts, failing *int) Factor {
	incidents, known := gate.Get[int](facts, "asset.incidents")
	if !known || failing == nil {
		return factor("unhealthy", 10, false, false, "", "")
	}
	evidence := plural.Count(incidents, "active incident") + ", " + plural.Count(*failing, "failing assertion")
	return factor("unhealthy", 10, true, incidents+*failing > 0, evidence, "no active incident or failing assertion")
}
