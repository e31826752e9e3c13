package schemagate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/base/plural"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// Decisions counts the past runs of agents that a change would affect. A run
// counts once, however many of the changes touch it.
type Decisions struct {
	Stale  int `json:"stale"`
	AtRisk int `json:"at-risk"`
	// Unknown are runs whose receipts do not show all that they read.
	Unknown int `json:"unknown"`
	// Partial is set if there may be more: some table or its lineage is not known.
	Partial bool `json:"partial,omitzero"`
	// OnlyLatest is how many runs were looked at, for a table that only gains columns and has more.
	OnlyLatest int `json:"only_latest,omitzero"`
}

// latestRuns bounds the runs that are read for a table that only gains columns. No rule reads
// their count, and no such change can make one stale.
const latestRuns = 200

var changeKinds = map[ddl.Operation]change.Kind{
	ddl.AddColumn: change.FieldAdded, ddl.DropColumn: change.FieldRemoved, ddl.RenameColumn: change.FieldRenamed, ddl.RetypeColumn: change.FieldRetyped,
	ddl.DropTable: change.AssetRemoved, ddl.RenameTable: change.AssetRemoved, ddl.TruncateTable: change.AssetRemoved, ddl.ReplaceTable: change.AssetRemoved,
}

// supposed returns a finding as a change to its dataset. One that leaves names and types
// alone changes what the data means.
func (a *assessment) supposed(i int) change.Change {
	f := a.findings[i]
	kind := changeKinds[f.Operation]
	if kind == "" || f.Alters != "" {
		kind = change.DefinitionChanged
	}
	return change.Change{Asset: f.dataset, Kind: kind, Field: a.request.Targets[i].Column, RenamedTo: f.NewColumn}
}

// A tally is the past decisions that some changes would affect.
type tally struct {
	// states holds stale or at-risk, by receipt.
	states  map[string]materiality.State
	agents  map[string]bool
	unknown int
	partial bool
	// onlyLatest is as in [Decisions].
	onlyLatest int
}

func newTally() *tally {
	return &tally{states: map[string]materiality.State{}, agents: map[string]bool{}}
}

func (t *tally) note(receipt string, state materiality.State) {
	if t.states[receipt] != materiality.Stale {
		t.states[receipt] = state
	}
}

func (t *tally) add(other *tally) {
	for receipt, state := range other.states {
		t.note(receipt, state)
	}
	t.unknown, t.partial = max(t.unknown, other.unknown), t.partial || other.partial
	t.onlyLatest = max(t.onlyLatest, other.onlyLatest)
}

func (t *tally) decisions() Decisions {
	d := Decisions{Unknown: t.unknown, Partial: t.partial, OnlyLatest: t.onlyLatest}
	for _, state := range t.states {
		if state == materiality.Stale {
			d.Stale++
		} else {
			d.AtRisk++
		}
	}
	return d
}

func (t *tally) count(f impact.Finding) error {
	if f.State.Affected() {
		t.note(f.Receipt, f.State)
		t.agents[f.Agent] = true
	}
	return nil
}

// whatIf takes changes to one dataset.
func (g *Gate) whatIf(ctx context.Context, changes ...change.Change) (*tally, error) {
	t := newTally()
	summary, err := impact.WhatIf(ctx, g.Ledger, g.Catalog, g.Impact, impact.Question{Changes: changes}, t.count)
	if err != nil {
		return nil, err
	}
	delete(t.agents, "")
	t.unknown, t.partial = summary.Counts.Unknown, len(summary.Gaps) > 0
	return t, nil
}

// countAdditions takes the columns that one dataset gains.
func (g *Gate) countAdditions(ctx context.Context, changes []change.Change) (*tally, error) {
	t := newTally()
	summary, more, err := impact.WhatIfLatest(ctx, g.Ledger, g.Catalog, g.Impact, changes, latestRuns, t.count)
	if err != nil {
		return nil, err
	}
	t.unknown = summary.Counts.Unknown
	if more {
		t.onlyLatest = latestRuns
	}
	return t, nil
}

// countDecisions adds the facts about past decisions. What cannot be counted stays
// unknown, so that the rules hold the change.
func (g *Gate) countDecisions(ctx context.Context, a *assessment) {
	all, none := newTally(), gate.EmptyFacts(gate.KindChange, "decisions.")
	all.partial = a.outage != nil
	breaking, additions := map[string][]int{}, map[string][]change.Change{}
	for i, f := range a.findings {
		all.partial = all.partial || f.Operation == ddl.Unreadable || a.breaking(i) && f.dataset == ""
		switch {
		case !a.breaking(i) || f.dataset == "":
			maps.Copy(a.request.Targets[i].Facts, none)
			if f.Operation == ddl.AddColumn && f.dataset != "" && a.outage == nil {
				additions[f.dataset] = append(additions[f.dataset], a.supposed(i))
			}
		case a.outage == nil:
			breaking[f.dataset] = append(breaking[f.dataset], i)
		}
	}
	include := func(t *tally, err error) {
		if err != nil {
			all.partial = true
			return
		}
		all.add(t)
	}
	for _, dataset := range slices.Sorted(maps.Keys(breaking)) {
		include(g.countBreaking(ctx, a, breaking[dataset]))
	}
	for _, changes := range additions {
		include(g.countAdditions(ctx, changes))
	}
	a.decisions = all.decisions()
}

// countBreaking takes the indexes of the breaking changes to one dataset.
func (g *Gate) countBreaking(ctx context.Context, a *assessment, indexes []int) (*tally, error) {
	var changes []change.Change
	for _, i := range indexes {
		changes = append(changes, a.supposed(i))
	}
	affected, err := g.whatIf(ctx, changes...)
	if err != nil {
		return nil, err
	}
	readers := affected
	if len(affected.states) == 0 {
		readers, err = g.whatIf(ctx, change.Change{Asset: changes[0].Asset, Kind: change.AssetRemoved})
		if err != nil {
			return nil, err
		}
	}
	d, agents := affected.decisions(), slices.AppendSeq([]string{}, maps.Keys(affected.agents))
	slices.Sort(agents)
	for _, i := range indexes {
		maps.Copy(a.request.Targets[i].Facts, gate.Facts{
			"decisions.stale": d.Stale, "decisions.at_risk": d.AtRisk, "decisions.unknown": d.Unknown,
			"decisions.agents": agents, "decisions.observed": len(readers.states) > 0,
		})
	}
	usage := g.usage(ctx, a.findings[indexes[0]], changes)
	usage.Decisions, usage.Agents = len(affected.states), agents
	if usage.Dashboards+usage.Decisions > 0 {
		a.usages = append(a.usages, usage)
	}
	return affected, nil
}

func (d Decisions) String() string {
	text := plural.Count(d.Stale, "past agent decision") + " would become stale"
	if d.AtRisk > 0 {
		text += fmt.Sprintf(", and %d would be at risk", d.AtRisk)
	}
	if d.Unknown > 0 {
		text += fmt.Sprintf("; for %d it cannot be told", d.Unknown)
	}
	if d.OnlyLatest > 0 {
		text += fmt.Sprintf(". For a new column, only the latest %d runs that used its table are counted", d.OnlyLatest)
	}
	if d.Partial {
		return text + ". There may be more, since not every table and its lineage is known."
	}
	return text + "."
}
