package schemagate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/base/plural"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
	"github.com/counterfoil-dev/counterfoil/internal/sql/migrate"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// An Inspection is what a reviewer needs to know of a plan. It comes from the plan and
// its signed verdict, so it shows what the gate saw, whichever catalog that had.
type Inspection struct {
	// Verdict is the id of that receipt, or empty if the ledger lacks it.
	Verdict string
	Changes []InspectedChange
	// Tables are the known datasets that the changes are to, each once, with their facts.
	Tables []gate.Target
	// Supposed has the breaking changes to each of them that has any.
	Supposed [][]change.Change
	Score    *int
	Band     string
	Factors  []Factor
	// Migration is nil if the proposal has no safer form.
	Migration *Migration
}

// An InspectedChange is one that breaks something, or that a rule objects to.
type InspectedChange struct {
	Line          int
	Does, Dataset string
	Breaking      bool
	Hits          []gate.Hit
}

// Title names the changes of a step, and no content.
func Title(step plan.Step) string {
	p, err := readParams(step)
	if err != nil || len(p.Changes) == 0 {
		return "change the schema"
	}
	title := inWords(p.Changes[0].Does)
	if more := len(p.Changes) - 1; more > 0 {
		title += ", and " + plural.Count(more, "more change")
	}
	return title
}

func inWords(summary string) string {
	operation, rest, _ := strings.Cut(summary, " ")
	if operation == string(ddl.Unreadable) {
		return "run a statement that cannot be read"
	}
	return strings.TrimSpace(strings.ReplaceAll(operation, "-", " ") + " " + rest)
}

// Overrides returns the whole text that a plan would let pass: SQL, or the differences of
// two catalogs. It is empty for any other plan, and if it has been erased.
func Overrides(f *plan.File) string {
	p, err := readParams(f.Plan.Steps[0])
	if err != nil || f.Plan.Kind != Kind || f.Plan.Steps[0].Action != actionOverride {
		return ""
	}
	sql, _, _ := f.Text(p.SQL) // Describe reports text that is missing.
	return sql
}

// Inspect reads the ledger, and changes nothing.
func (g *Gate) Inspect(ctx context.Context, r *plan.Record) (*Inspection, error) {
	p, err := readParams(r.Plan.Steps[0])
	if err != nil {
		return nil, err
	}
	in := &Inspection{Score: p.Score}
	for _, c := range p.Changes {
		in.Changes = append(in.Changes, InspectedChange{Line: c.Line, Does: inWords(c.Does), Dataset: c.Dataset})
	}
	all, err := g.review(ctx, p.proposal())
	if err != nil {
		return nil, err
	}
	if all.expand != nil {
		if in.Migration, err = scripts(all.expand.Migration); err != nil {
			return nil, err
		}
	}
	verdict, err := g.verdictOf(ctx, p.proposal(), r.ID)
	if verdict == nil {
		return in, err
	}
	in.Verdict = verdict.ID()
	replay, err := g.Policy.Replay(verdict)
	if errors.Is(err, gate.ErrWithheld) {
		return in, nil
	}
	if err != nil {
		return nil, err
	}
	in.addTargets(replay, recordedHits(verdict))
	in.addFactors(replay.Request.Targets, p, g.Policy)
	return in, nil
}

func scripts(changes []migrate.Alteration) (*Migration, error) {
	m, err := migrate.Generate(changes)
	if err != nil {
		return nil, err
	}
	return &Migration{
		Expand: migrate.Script(m.Expand.Statements), ExpandRollback: migrate.Script(m.Expand.Rollback),
		Contract: migrate.Script(m.Contract.Statements), ContractRollback: migrate.Script(m.Contract.Rollback),
	}, nil
}

// verdictOf returns the one that first named a plan, or nil.
func (g *Gate) verdictOf(ctx context.Context, proposal, id string) (*receipt.Receipt, error) {
	ties, err := proposalPlans(ctx, g.Ledger, proposal)
	i := slices.IndexFunc(ties, func(tie proposalPlan) bool { return tie.Plan == hashid.Digits(id) })
	if i < 0 {
		return nil, err
	}
	records, err := g.Ledger.Get(ctx, ties[i].Verdict)
	if records[ties[i].Verdict] == nil {
		return nil, err
	}
	return records[ties[i].Verdict].Parse()
}

// recordedHits returns those of each target.
func recordedHits(verdict *receipt.Receipt) (hits [][]statement.Hit) {
	for _, item := range verdict.Items() {
		if item.Type == "target" {
			hits = append(hits, statement.ReadEvidence(item).Hits)
		}
	}
	return hits
}

// addTargets takes the hits from the receipt, and only their wording from today's rules.
func (in *Inspection) addTargets(replay *gate.Replay, recorded [][]statement.Hit) {
	worded := map[[2]any]gate.Hit{}
	for _, hit := range replay.Decision.Hits {
		worded[[2]any{hit.Index, hit.Rule}] = hit
	}
	held := in.Changes
	in.Changes = nil
	for i, target := range replay.Request.Targets {
		c := InspectedChange{Dataset: target.URN}
		c.Line, _ = gate.Get[int](target.Facts, "change.line")
		c.Breaking, _ = gate.Get[bool](target.Facts, "change.breaking")
		for _, stated := range recorded[i] {
			hit := worded[[2]any{i, stated.Rule}]
			hit.Rule, hit.Verdict = stated.Rule, gate.Verdict(stated.Verdict)
			c.Hits = append(c.Hits, hit)
		}
		switch blocks := slices.ContainsFunc(c.Hits, func(hit gate.Hit) bool { return hit.Verdict.Blocks() }); {
		case (blocks || c.Breaking) && len(held) > 0:
			// The plan lists exactly these, in the same order and more fully.
			c.Does, held = held[0].Does, held[1:]
		case slices.ContainsFunc(c.Hits, func(hit gate.Hit) bool { return hit.Verdict != gate.Allow }):
			c.Does = inWords(fmt.Sprint(target.Facts["change.operation"], " ", target.Facts["change.table"]))
		default:
			continue
		}
		in.Changes = append(in.Changes, c)
		in.addTable(target, c.Breaking)
	}
	in.Changes = append(in.Changes, held...)
}

func (in *Inspection) addTable(target gate.Target, breaking bool) {
	if target.URN == "" {
		return
	}
	if !slices.ContainsFunc(in.Tables, func(t gate.Target) bool { return t.URN == target.URN }) {
		in.Tables = append(in.Tables, target)
	}
	if !breaking {
		return
	}
	operation, _ := gate.Get[string](target.Facts, "change.operation")
	column, _ := gate.Get[string](target.Facts, "column.name")
	c := change.Change{Asset: target.URN, Kind: changeKinds[ddl.Operation(operation)], Field: cmp.Or(target.Column, column)}
	if alters, _ := gate.Get[string](target.Facts, "change.alters"); c.Kind == "" || alters != "" || c.Kind.OfField() && c.Field == "" {
		c.Kind = change.DefinitionChanged
	}
	if i := slices.IndexFunc(in.Supposed, func(changes []change.Change) bool { return changes[0].Asset == c.Asset }); i >= 0 {
		in.Supposed[i] = append(in.Supposed[i], c)
	} else {
		in.Supposed = append(in.Supposed, []change.Change{c})
	}
}

// addFactors explains the plan's points by the facts of the riskiest change.
func (in *Inspection) addFactors(targets []gate.Target, p params, policy *gate.Policy) {
	i := slices.IndexFunc(targets, func(t gate.Target) bool { return p.Score != nil && t.Facts["change.score"] == *p.Score })
	if i < 0 {
		return
	}
	facts := targets[i].Facts
	// No fact counts the failing assertions, so only the points tell of them.
	unhealthy := factor("unhealthy", 10, true, p.Factors["unhealthy"] > 0,
		"it has an active incident or a failing assertion, or they could not be read", "no active incident or failing assertion")
	in.Band = band(*p.Score)
	in.Factors = []Factor{downstream(facts), sensitivity(facts, policy), ownership(facts), breakage(facts), unhealthy}
	for i, f := range in.Factors {
		in.Factors[i].Points = p.Factors[f.Factor]
	}
}

// Paths lead from a dataset to some of its consumers, as the catalog has them now.
func (g *Gate) Paths(ctx context.Context, table gate.Target) [][]string {
	if g.Catalog == nil {
		return nil
	}
	return g.survey(ctx, table).paths
}

// JudgeAgain gives a new verdict on the SQL of a plan, which brings its review up to date
// as the next run of the gate would. The requester stays the one who wants the change.
func (g *Gate) JudgeAgain(ctx context.Context, r *plan.Record, authenticated string) (*Report, error) {
	p, err := readParams(r.Plan.Steps[0])
	if err != nil {
		return nil, err
	}
	sql, _, err := r.Text(p.SQL)
	switch {
	case err != nil || p.Diff:
		return nil, plan.Refusef("plan-changed", "the ledger does not have the SQL; run the same counterfoil gate command again")
	case g.Resolver == nil:
		return nil, plan.Refusef("plan-changed", "this server has no catalog; set catalog.files or datahub.url, or run the same counterfoil gate command again")
	}
	return g.Judge(ctx, Proposal{SQL: sql, Platform: p.Platform, Requester: r.Plan.Requester, Authenticated: authenticated, Batch: p.Earlier})
}
