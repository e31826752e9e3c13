package schemagate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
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

// resolveTimeout allows for the first listing of a large catalog.
const resolveTimeout = 2 * time.Minute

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
}

func (g *Gate) assess(ctx context.Context, p Proposal) *assessment {
	a := &assessment{request: &gate.Request{Kind: gate.KindChange, Actor: p.Requester, Operation: "sql", Effect: gate.Write}}
	a.locate(ctx, g.Resolver, p)
	for _, f := range a.findings {
		a.request.Targets = append(a.request.Targets, gate.Target{URN: f.dataset, Column: f.Column, Facts: gate.Facts{}})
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
		f.state(target, p.Platform)
		f.score(target.Facts, g.Policy)
		if target.Column != "" && f.field != nil {
			target.Column = f.field.Path
		}
		if breaking, _ := gate.Get[bool](target.Facts, "change.breaking"); breaking && f.Operation != ddl.RetypeColumn {
			a.request.Effect = gate.Remove
		}
	}
	a.decision = g.Policy.Evaluate(a.request)
	return a
}

// locate finds the datasets of each change, and follows what the file itself
// creates and renames.
func (a *assessment) locate(ctx context.Context, resolver *catalog.Resolver, p Proposal) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	changes := ddl.Read(p.SQL, p.Platform)
	if len(changes) == 0 {
		changes = []ddl.Change{{Operation: ddl.Other, Line: 1}}
	}
	names := localNames{platform: p.Platform, tables: map[string]localTable{}}
	added, seen := map[[2]string]bool{}, map[[2]string]bool{}
	for _, change := range changes {
		resolution, datasets := noTable, []string{""}
		if change.Table != nil {
			resolution = ""
			if a.outage == nil {
				resolution, datasets, a.outage = names.resolve(ctx, resolver, change)
			}
		}
		// A file of seed data has the same harmless statement by the thousand.
		key := [2]string{string(change.Operation), names.key(change, change.Table) + resolution}
		if slices.Contains(repeatable, change.Operation) {
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		for _, dataset := range datasets {
			column := [2]string{dataset, change.Column}
			a.findings = append(a.findings, &finding{Change: change, resolution: resolution, dataset: dataset, freshColumn: added[column]})
			added[column] = added[column] || change.Operation == ddl.AddColumn && !change.Conditional
		}
	}
}

// localNames are the tables that earlier statements made or renamed.
type localNames struct {
	platform string
	tables   map[string]localTable
}

type localTable struct {
	resolution string
	datasets   []string
	// conditional is set if the table may have been there before the file.
	conditional bool
}

func (n localNames) key(change ddl.Change, name []string) string {
	if len(name) == 1 && len(change.Schemas) > 0 {
		name = []string{change.Schemas[0], name[0]}
	}
	if len(name) == 2 && (strings.EqualFold(name[0], "public") || strings.EqualFold(name[0], "dbo")) {
		name = name[1:]
	}
	key := change.Database + "\x00" + strings.Join(name, "\x00")
	if n.platform == "postgres" || n.platform == "mysql" {
		return key
	}
	return strings.ToLower(key)
}

// resolve asks the catalog first, so that no statement can pass off a table
// that it has as a new one.
func (n localNames) resolve(ctx context.Context, resolver *catalog.Resolver, change ddl.Change) (string, []string, error) {
	table, err := n.lookUp(ctx, resolver, change)
	if err != nil {
		return "", []string{""}, err
	}
	key := n.key(change, change.Table)
	local, known := n.tables[key]
	if table.resolution == absent {
		switch {
		case known && (!local.conditional || !slices.Contains(destructive, change.Operation) && change.Operation != ddl.RetypeColumn):
			table = local
		case change.Operation == ddl.CreateTable, change.Operation == ddl.ReplaceTable && change.Object != "table":
			table.resolution, table.conditional = created, change.Conditional || change.Operation == ddl.ReplaceTable
			n.tables[key] = table
		}
	}
	if change.Operation == ddl.DropTable || change.Operation == ddl.RenameTable {
		delete(n.tables, key)
	}
	if name := change.NewTable; name != nil {
		n.tables[n.key(change, slices.Concat(change.Table[:max(len(change.Table)-len(name), 0)], name))] = table
	}
	return table.resolution, table.datasets, nil
}

func (n localNames) lookUp(ctx context.Context, resolver *catalog.Resolver, change ddl.Change) (localTable, error) {
	prefixes := []string{""}
	if len(change.Table) == 1 && len(change.Schemas) > 0 {
		prefixes = change.Schemas
	}
	for _, schema := range prefixes {
		name := strings.TrimPrefix(schema+"."+strings.Join(change.Table, "."), ".")
		found, err := resolver.Resolve(ctx, catalog.Table{Name: name, System: n.platform, Database: change.Database})
		switch {
		case err != nil:
			return localTable{}, err
		case found.Outcome == catalog.Resolved:
			return localTable{resolution: resolved, datasets: []string{found.URN}}, nil
		case found.Outcome == catalog.Ambiguous:
			return localTable{resolution: ambiguous, datasets: found.Candidates}, nil
		}
	}
	return localTable{resolution: absent, datasets: []string{""}}, nil
}

// destructive are the operations that break consumers whatever their details.
var destructive = []ddl.Operation{ddl.DropColumn, ddl.RenameColumn, ddl.DropTable, ddl.RenameTable, ddl.TruncateTable, ddl.ReplaceTable, ddl.DeleteRows}

var repeatable = []ddl.Operation{ddl.WriteRows, ddl.AlterTable, ddl.Other}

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
	facts["change.breaking"], facts["change.mismatch"] = slices.Contains(destructive, f.Operation), false
	switch {
	case f.resolution == created, f.freshColumn && f.field == nil && f.survey.schema != nil:
		facts["change.breaking"] = false
	case f.Operation == ddl.ReplaceTable && f.Object == "view" && platform == "postgres":
		facts["change.breaking"] = false // PostgreSQL keeps the columns of a view that is replaced.
	case f.Operation == ddl.RetypeColumn:
		f.stateRetype(facts, platform)
	}
}

var moneyWord = regexp.MustCompile(`(?i)amount|price|cost|salary|revenue|balance|money|monetary|currency|financ|payment|(^|[^a-z])(fees?|tax|amt|total|charges?|usd|eur|gbp|cents)([^a-z]|$)`)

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
// points of each factor and the consumers. It has no prose and none of our marks.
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
	return fmt.Sprintf("%x", sha256.Sum256(plan.Canonical(covered)))
}
