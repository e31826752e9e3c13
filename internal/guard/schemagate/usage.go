package schemagate

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/plural"
)

// maxNamed bounds the columns, and the agents, that one sentence names.
const maxNamed = 5

// A Usage says who used what the breaking changes to one dataset touch.
type Usage struct {
	Dataset string `json:"dataset"`
	// Columns is empty if the whole dataset changes.
	Columns []string `json:"columns,omitempty"`
	// Dashboards leaves out those that column lineage clears.
	Dashboards int `json:"dashboards"`
	// Decisions are those that would be stale or at risk, and Agents made them.
	Decisions int      `json:"decisions"`
	Agents    []string `json:"agents"`

	table string
}

// usage fills in all but the decisions.
func (g *Gate) usage(ctx context.Context, f *finding, changes []change.Change) Usage {
	u := Usage{Dataset: f.dataset, Dashboards: len(f.survey.dashboards), table: f.Table[len(f.Table)-1]}
	for _, c := range changes {
		u.Columns = including(u.Columns, c.Field)
	}
	if slices.Contains(u.Columns, "") {
		u.Columns = nil
	}
	if u.Columns == nil || u.Dashboards == 0 {
		return u
	}
	const maxEntities = 10_000
	spread := g.Catalog.Spread(ctx, f.dataset, u.Columns, math.MaxInt, maxEntities)
	for _, dashboard := range f.survey.dashboards {
		// A dashboard declares no columns, so it is cleared only if all that it reads is.
		reached := func(parent string) bool { return !spread.Effects[parent].Clears("") }
		if spread.Complete() && !slices.ContainsFunc(spread.Parents[dashboard], reached) {
			u.Dashboards--
		}
	}
	return u
}

// sentence passes each name that others chose through quote.
func (u Usage) sentence(quote func(string) string) string {
	changed := []string{u.table}
	if u.Columns != nil {
		changed = nil
		for _, column := range u.Columns {
			changed = append(changed, u.table+"."+column)
		}
	}
	var users []string
	if u.Dashboards > 0 {
		users = append(users, plural.Count(u.Dashboards, "dashboard"))
	}
	if u.Decisions > 0 {
		users = append(users, plural.Count(u.Decisions, "decision"))
	}
	text := fmt.Sprintf("This changes %s, which %s", enumerate(changed, quote), strings.Join(users, " and "))
	if len(u.Agents) > 0 {
		text += " of " + enumerate(u.Agents, quote)
	}
	return text + " used."
}

func enumerate(names []string, quote func(string) string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxNamed)] {
		shown = append(shown, quote(name))
	}
	if len(names) > maxNamed {
		shown = append(shown, fmt.Sprint(len(names)-maxNamed, " more"))
	}
	last := len(shown) - 1
	if last == 0 {
		return shown[0]
	}
	return strings.Join(shown[:last], ", ") + " and " + shown[last]
}
