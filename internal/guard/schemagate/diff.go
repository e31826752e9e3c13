package schemagate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// A Diff proposes to go from one catalog to another.
type Diff struct {
	Old, New *catalog.Snapshot
	// Known has the owners and consumers. It holds at least what Old does.
	Known *catalog.Snapshot
	// Requester and Authenticated are as in a [Proposal].
	Requester, Authenticated string
}

// JudgeDiff is [Gate.Judge] for the differences of two catalogs. An override covers
// those differences, whichever files they came from.
func (g *Gate) JudgeDiff(ctx context.Context, d Diff) (*Report, error) {
	own, rules := *g, *g.Gate
	own.Gate, rules.Catalog = &rules, d.Known.Catalog()

	a := newAssessment(d.Requester, "diff")
	a.diff = true
	// The list stands where a file's SQL would: the receipt commits to it, and reviewers read it.
	var list strings.Builder
	list.WriteString("Differences of two catalogs:\n")
	comparison, spell := catalog.Compare(d.Old, d.New, time.Time{}), d.spelling()
	for _, c := range comparison.Changes {
		if kind := urn.Type(c.Asset); kind != "dataset" && kind != "dataJob" {
			continue
		}
		f := &finding{Change: asStatement(c, d.Old.Asset(c.Asset)), resolution: resolved, dataset: spell(c.Asset)}
		if !d.Known.Asset(f.dataset).Exists() {
			f.resolution, f.dataset = absent, ""
		}
		a.findings = append(a.findings, f)
		fmt.Fprintf(&list, "%s %q field %q name %q type %q digest %q\n", c.Kind, c.Asset, c.Field, c.RenamedTo, c.NewType, c.After)
	}
	for _, entity := range comparison.Added {
		if urn.Type(entity) == "dataset" {
			a.findings = append(a.findings, &finding{Change: ddl.Change{Operation: ddl.CreateTable, Table: nameOf(entity)}, resolution: created})
			fmt.Fprintf(&list, "asset-added %q\n", entity)
		}
	}
	own.assess(ctx, a, "")
	return own.conclude(ctx, a, Proposal{SQL: list.String(), Requester: d.Requester, Authenticated: d.Authenticated})
}

// spelling returns what gives a URN of Old as Known has it.
func (d Diff) spelling() func(string) string {
	folded := map[string]string{}
	for _, entity := range d.Known.URNs() {
		folded[strings.ToLower(entity)] = entity
	}
	return func(entity string) string {
		if d.Known.Asset(entity) != nil {
			return entity
		}
		return folded[strings.ToLower(entity)]
	}
}

func nameOf(entity string) []string { return strings.Split(gate.Name(entity), ".") }

// asStatement returns a difference as the change that a statement would make.
func asStatement(d catalog.Difference, old *catalog.Asset) ddl.Change {
	c := ddl.Change{Table: nameOf(d.Asset), Column: d.Field, NewColumn: d.RenamedTo}
	switch d.Kind {
	case change.FieldAdded:
		c.Operation = ddl.AddColumn
	case change.FieldRemoved:
		c.Operation = ddl.DropColumn
	case change.FieldRenamed:
		c.Operation = ddl.RenameColumn
	case change.FieldRetyped:
		c.Operation, c.Type = ddl.RetypeColumn, cmp.Or(ddl.ParseType(d.NewType), &ddl.Type{Name: "unknown", Partial: true})
	case change.AssetRemoved:
		c.Operation = ddl.DropTable
	case change.Deprecated:
		c.Operation = ddl.AlterTable
	default:
		c.Operation, c.Alters = ddl.ReplaceTable, ddl.Definition
		if d.Field != "" {
			c.Operation = ddl.RedefineColumn
		}
	}
	if slices.Contains(old.Subtypes, catalog.FunctionSubtype) {
		c.Alters = ddl.Function
	}
	return c
}
