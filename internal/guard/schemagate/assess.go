package schemagate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// The values of the fact change.resolution.
const (
	resolved  = "resolved"
	ambiguous = "ambiguous"
	absent    = "absent"
	created   = "new"
	noTable   = "none"
)

// A finding is one change to one dataset. A change to an ambiguous table has several.
type finding struct {
	ddl.Change
	// resolution is empty if the catalog could not be read.
	resolution string
	dataset    string
	// freshColumn is set if an earlier statement added the column.
	freshColumn bool
	// field is the column in the catalog, if it is there.
	field   *catalog.Field
	survey  *survey
	factors []Factor
}

// An assessment is a proposal as the policy and the catalog see it now.
type assessment struct {
	request  *gate.Request
	decision *gate.Decision
	// findings are in the order of the request's targets.
	findings []*finding
	// outage is the first failure to read the catalog.
	outage error
	// diff is set if the changes are the differences of two catalogs, and not SQL.
	diff bool
	// earlier is what the findings owe to the files before this one.
	earlier *Batch

	decisions Decisions
	usages    []Usage
}

func newAssessment(requester, operation string) *assessment {
	return &assessment{request: &gate.Request{Kind: gate.KindChange, Actor: requester, Operation: operation, Effect: gate.Write}}
}

func (g *Gate) assessSQL(ctx context.Context, p Proposal) *assessment {
	a := newAssessment(p.Requester, "sql")
	a.locate(ctx, g.Resolver, p)
	g.assess(ctx, a, p.Platform)
	return a
}

// assess gathers the facts about the findings, and has the policy decide.
func (g *Gate) assess(ctx context.Context, a *assessment, platform string) {
	if len(a.findings) == 0 {
		a.findings = []*finding{{Change: ddl.Change{Operation: ddl.Other}, resolution: noTable}}
	}
	for _, f := range a.findings {
		a.request.Targets = append(a.request.Targets, gate.Target{URN: f.dataset, Column: f.Column, Facts: gate.Facts{}})
	}
	if a.outage == nil && !slices.ContainsFunc(a.findings, func(f *finding) bool { return f.dataset != "" }) {
		a.probe(ctx, g.Gate)
	}
	if a.outage == nil {
		// A process that has long been running must not judge a table as it was.
		for _, f := range a.findings {
			g.Catalog.Forget(f.dataset)
		}
		a.outage = g.Gate.Describe(ctx, a.request.Targets)
	}
	surveys := map[string]*survey{}
	for i, f := range a.findings {
		target := &a.request.Targets[i]
		if surveys[f.dataset] == nil {
			surveys[f.dataset] = g.survey(ctx, *target)
		}
		f.survey = surveys[f.dataset]
		a.outage = cmp.Or(a.outage, f.survey.err)
		f.state(target, platform)
		f.score(target.Facts, g.Policy)
		if target.Column != "" && f.field != nil {
			target.Column = f.field.Path
		}
		if a.breaking(i) && f.Alters == "" && f.Operation != ddl.RetypeColumn {
			a.request.Effect = gate.Remove
		}
	}
	g.countDecisions(ctx, a)
	a.decision = g.Policy.Evaluate(a.request)
}

// probe finds the outage that changes to no known table would not meet. What they do to the
// catalog's tables is then unknown.
func (a *assessment) probe(ctx context.Context, g *gate.Gate) {
	a.outage = g.Probe(ctx)
	if a.outage == nil {
		return
	}
	for _, f := range a.findings {
		f.resolution = ""
	}
}

// destructive are the operations that break consumers whatever their details.
var destructive = []ddl.Operation{ddl.DropColumn, ddl.RenameColumn, ddl.DropTable, ddl.RenameTable, ddl.TruncateTable, ddl.ReplaceTable, ddl.DeleteRows}

// state puts the facts of a change into its target.
func (f *finding) state(target *gate.Target, platform string) {
	facts := target.Facts
	for name, value := range f.survey.facts {
		facts[name] = value
	}
	if f.resolution == "" { // Nothing was looked up, which is not to say that nothing is there.
		clear(facts)
	} else {
		facts["change.resolution"] = f.resolution
	}
	if key, ok := urn.ParseDataset(f.dataset); ok {
		platform = key.Platform
	}
	f.field = f.survey.field(f.Column)
	facts["change.operation"], facts["change.line"], facts["change.table"] = string(f.Operation), f.Line, strings.Join(f.Table, ".")
	facts["change.cascade"], facts["change.old_type"], facts["change.new_type"] = f.Cascade, "", ""
	facts["change.breaking"], facts["change.mismatch"] = slices.Contains(destructive, f.Operation) || f.Alters != "", false
	facts["change.alters"], facts["change.required"] = string(f.Alters), f.Required
	switch {
	case f.resolution == created, f.resolution == noTable && f.Bookkeeping():
		facts["change.breaking"], facts["change.required"] = false, false
	case f.freshColumn && f.field == nil && f.survey.schema != nil:
		facts["change.breaking"] = false
	case f.Operation == ddl.RetypeColumn:
		f.stateRetype(facts, platform)
	}
}

var moneyWord = lazy.Regexp(`(?i)amount|price|cost|salary|revenue|balance|money|monetary|currency|financ|payment|(^|[^a-z])(fees?|tax|amt|total|charges?|usd|eur|gbp|cents)([^a-z]|$)`)

func (f *finding) stateRetype(facts gate.Facts, platform string) {
	conversion := ddl.Undecided
	facts["change.new_type"] = f.Type.String()
	if f.field != nil {
		labels, _ := gate.Get[[]string](facts, "column.labels")
		money := moneyWord.MatchString(f.Column) || slices.ContainsFunc(labels, moneyWord.MatchString)
		conversion = ddl.Convert(f.field.NativeType, f.field.Type, f.Type, platform, money)
		facts["change.old_type"] = f.field.Type
		if ddl.ParseType(f.field.NativeType) != nil {
			facts["change.old_type"] = ddl.ParseType(f.field.NativeType).String()
		}
	}
	facts["change.breaking"], facts["change.mismatch"] = conversion != ddl.Widening || f.Computed, conversion == ddl.Mismatch
	if conversion == ddl.Undecided && f.resolution != absent {
		delete(facts, "change.mismatch")
	}
}

func (a *assessment) breaking(i int) bool {
	breaking, _ := gate.Get[bool](a.request.Targets[i].Facts, "change.breaking")
	return breaking
}

// riskiest returns the first finding with the highest score.
func (a *assessment) riskiest() *finding {
	return slices.MaxFunc(a.findings, func(x, y *finding) int { return cmp.Compare(total(x.factors), total(y.factors)) })
}

// digest covers what an approver's choice rests on: the policy, its hits, the
// points of each factor and the consumers. It has no prose, none of our marks, and
// no count of decisions, which grows while agents work.
func (a *assessment) digest() string {
	covered := []any{a.decision.Policy, a.decision.Gaps}
	for _, hit := range a.decision.Hits {
		covered = append(covered, []any{hit.Index, hit.Rule, hit.Verdict})
	}
	surveyed := map[string]bool{}
	for _, f := range a.findings {
		covered = append(covered, f.Operation, f.dataset)
		for _, factor := range f.factors {
			covered = append(covered, factor.Points)
		}
		if !surveyed[f.dataset] {
			covered = append(covered, slices.Sorted(slices.Values(f.survey.consumers)))
			surveyed[f.dataset] = true
		}
	}
	for _, usage := range a.usages {
		covered = append(covered, usage.Agents)
	}
	return fmt.Sprintf("%x", sha256.Sum256(plan.Canonical(covered)))
}
