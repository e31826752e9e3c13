package schemagate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
)

var errChanged = plan.Refusef("plan-changed", "the catalog or the policy has changed since the verdict; run the same counterfoil gate command again")

// Describe implements [plan.Executor].
func (*Gate) Describe(f *plan.File, step plan.Step) ([]string, error) {
	p, err := readParams(step)
	if err != nil {
		return nil, err
	}
	lines := []string{map[string]string{
		actionOverride: "Let this SQL pass the gate as it is, until the approval expires. Counterfoil does not run it.",
		actionExpand:   "Run the expand phase in place of these changes. The old names and types keep working.",
		actionContract: "Run the contract phase of these changes. The old names and types stop working.",
	}[step.Action]}
	if lines[0] == "" || (step.Action == actionOverride) != (p.Migration == nil) {
		return nil, fmt.Errorf("this Counterfoil does not know the action %.40q in this form; upgrade it", step.Action)
	}
	if p.Diff {
		lines[0] = "Let these differences of two catalogs pass the gate, until the approval expires."
	}
	for _, change := range p.Changes {
		lines = append(lines, strings.TrimSpace(atLine("line", change.Line, change.Does+"  "+change.Dataset)))
	}
	lines = append(lines, "rules: "+strings.Join(p.Rules, ", "))
	if p.Score != nil {
		lines = append(lines, "risk: "+p.risk())
	}
	if step.Action == actionOverride {
		sql, _, err := f.Text(p.SQL)
		return append(lines, indent(sql)...), err
	}
	phase, err := p.phase(step.Action)
	if err != nil {
		return nil, err
	}
	lines = append(lines, indent(migrate.Script(phase.Statements))...)
	if phase.Rollback == nil {
		return append(lines, "There is no rollback."), nil
	}
	return slices.Concat(lines, []string{"To roll back:"}, indent(migrate.Script(phase.Rollback))), nil
}

func (p *params) risk() string {
	var factors []string
	for _, name := range slices.Sorted(maps.Keys(p.Factors)) {
		factors = append(factors, fmt.Sprint(name, " ", p.Factors[name]))
	}
	return fmt.Sprintf("%d of 100, %s (%s)", *p.Score, band(*p.Score), strings.Join(factors, ", "))
}

func indent(sql string) (lines []string) {
	for line := range strings.Lines(strings.TrimRight(sql, "\n")) {
		lines = append(lines, "  | "+strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "    "))
	}
	return lines
}

// Evaluate implements [plan.Executor].
func (g *Gate) Evaluate(ctx context.Context, f *plan.File, step plan.Step) error {
	p, err := readParams(step)
	if err != nil {
		return err
	}
	sql, _, err := f.Text(p.SQL)
	if err != nil {
		return plan.Refusef("plan-changed", "%v", err)
	}
	if p.Diff && step.Action == actionOverride {
		return nil // The catalogs are not kept. The override counts only if the next comparison finds the same.
	}
	if g.Resolver == nil {
		return ErrNoCatalog
	}
	a := g.assessSQL(ctx, Proposal{SQL: sql, Platform: p.Platform, Requester: f.Plan.Requester, Batch: p.Earlier})
	switch {
	case a.outage != nil:
		return fmt.Errorf("cannot evaluate the change again: %w", a.outage)
	case a.digest() != p.Assessment:
		return errChanged
	case step.Action == actionOverride:
		return nil
	}
	phase, err := p.phase(step.Action)
	if script, _, _ := f.Text(p.Script); err != nil || script != migrate.Script(phase.Statements) {
		return plan.Refusef("plan-changed", "this Counterfoil would run other SQL than was approved")
	}
	database, err := g.databaseOf(p.Datasets)
	if err != nil {
		return err
	}
	return database.Ping(ctx)
}

func (g *Gate) databaseOf(datasets []string) (first migrate.Database, err error) {
	for i, dataset := range datasets {
		database, err := g.Database(dataset)
		if err != nil {
			return first, err
		}
		if i > 0 && database != first {
			return first, errors.New("the tables are in several databases, and a migration is one transaction; give each database a file of its own")
		}
		first = database
	}
	return first, nil
}

// Execute implements [plan.Executor]. A phase looks first whether it has been
// run, so an attempt that was cut short needs nothing special.
func (g *Gate) Execute(ctx context.Context, _ *plan.File, step plan.Step, _ bool) (*plan.Result, error) {
	p, err := readParams(step)
	if err != nil {
		return nil, err
	}
	if step.Action == actionOverride {
		return &plan.Result{Status: Overridden}, nil
	}
	phase, err := p.phase(step.Action)
	if err != nil {
		return nil, err
	}
	database, err := g.databaseOf(p.Datasets)
	if err != nil {
		return nil, err
	}
	if _, err = database.Run(ctx, phase); errors.As(err, new(migrate.Failure)) {
		return nil, plan.Refusef("migration-failed", "PostgreSQL refused, and nothing was changed: %v", err)
	} else if err != nil {
		return nil, err
	}
	if step.Action == actionContract {
		return &plan.Result{Status: Migrated}, nil
	}
	r, err := g.review(ctx, p.proposal())
	if err != nil || r.override == nil {
		return &plan.Result{Status: Expanded}, err
	}
	err = g.Plans.Supersede(ctx, r.override.ID, plan.Refusef("plan-changed", "the generated migration has been run in place of this SQL"))
	return &plan.Result{Status: Expanded}, err
}
