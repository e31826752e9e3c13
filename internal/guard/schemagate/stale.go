package schemagate

import (
	"context"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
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
}

var changeKinds = map[ddl.Operation]change.Kind{
	ddl.AddColumn: change.FieldAdded, ddl.DropColumn: change.FieldRemoved, ddl.RenameColumn: change.FieldRenamed, ddl.RetypeColumn: change.FieldRetyped,
	ddl.DropTable: change.AssetRemoved, ddl.RenameTable: change.AssetRemoved, ddl.TruncateTable: change.AssetRemoved, ddl.ReplaceTable: change.AssetRemoved,
}

// whatIf never fails, since the count informs a verdict and does not decide it.
func (g *Gate) whatIf(ctx context.Context, a *assessment) Decisions {
	d := Decisions{Partial: a.outage != nil}
	byDataset := map[string][]change.Change{}
	for i, f := range a.findings {
		d.Partial = d.Partial || f.Operation == ddl.Unreadable || f.resolution == absent
		kind, facts := changeKinds[f.Operation], a.request.Targets[i].Facts
		restated := f.Operation == ddl.RetypeColumn && facts["change.old_type"] == facts["change.new_type"]
		if a.outage == nil && f.dataset != "" && kind != "" && (a.breaking(i) || kind.OfField() && !restated) {
			byDataset[f.dataset] = append(byDataset[f.dataset], change.Change{Asset: f.dataset, Kind: kind, Field: a.request.Targets[i].Column, RenamedTo: f.NewColumn})
		}
	}
	stale, atRisk := map[string]bool{}, map[string]bool{}
	for _, changes := range byDataset {
		summary, err := impact.WhatIf(ctx, g.Ledger, g.Catalog, g.Impact, impact.Question{Changes: changes}, func(f impact.Finding) error {
			if f.State == materiality.Stale {
				stale[f.Receipt] = true
				delete(atRisk, f.Receipt)
			} else if f.State == materiality.AtRisk && !stale[f.Receipt] {
				atRisk[f.Receipt] = true
			}
			return nil
		})
		if err != nil {
			d.Partial = true
			continue
		}
		d.Partial = d.Partial || len(summary.Gaps) > 0
		d.Unknown = max(d.Unknown, summary.Counts.Unknown)
	}
	d.Stale, d.AtRisk = len(stale), len(atRisk)
	return d
}

func (d Decisions) String() string {
	text := count(d.Stale, "past agent decision") + " would become stale"
	if d.AtRisk > 0 {
		text += fmt.Sprintf(", and %d would be at risk", d.AtRisk)
	}
	if d.Unknown > 0 {
		text += fmt.Sprintf("; for %d it cannot be told", d.Unknown)
	}
	if d.Partial {
		return text + ". There may be more, since not every table and its lineage is known."
	}
	return text + "."
}
