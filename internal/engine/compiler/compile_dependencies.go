package compiler

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A Reference is a dependency as a run shows it: by URN, or as a table with
// what is known about its place.
type Reference struct {
	URN   string
	Table string
	// Function is set instead to ask what a function in a query reads.
	Function string
	// Platform, Database and Environment are db.system.name, db.namespace and
	// deployment.environment.name, where known.
	Platform, Database, Environment string
}

// An Asset is what a catalog knows about a reference. It is zero if the catalog
// has no such asset.
type Asset struct {
	URN string
	// Columns are the asset's columns, and Schema a hex digest that changes
	// whenever they do. Both are empty if the catalog has no schema.
	Columns []string
	Schema  string
	// Reads answers for a function, and is empty unless all is known: it has the
	// URNs of the function itself and of whatever it may read.
	Reads []string
}

// A Catalog looks up a reference. [ErrAmbiguous] and any other error each leave
// the reference as it is, with a gap.
type Catalog func(Reference) (Asset, error)

// ErrAmbiguous is what a [Catalog] returns if several assets match.
var ErrAmbiguous = errors.New("several assets match")

const (
	coverageComplete = "complete"
	coveragePartial  = "partial"
	coverageNone     = "none"
)

func coverageOf(whole bool, listed int) string {
	switch {
	case whole:
		return coverageComplete
	case listed > 0:
		return coveragePartial
	}
	return coverageNone
}

// uses gathers the dependency items of one span, one for each asset.
type uses struct {
	*compilation
	n                  *node
	platform, database string
	// from is the index of the span's first dependency item.
	from int
	// hiddenReads is set if the settings speak for a service or a function, whose
	// columns the span's own queries do not show.
	hiddenReads bool
	// described is set if the settings or the application say what the call reads.
	described bool
	// sourcesNamed is set if they do so by naming some.
	sourcesNamed bool
}

func (k *compilation) addDependencies(n *node) {
	var configured Tool
	if n.kind == dialect.KindTool || n.kind == dialect.KindRetrieval {
		configured = k.tools[n.name.text]
	} else if n.remoteCall {
		configured = k.tools[k.peerOf(n)]
	}
	shown := n.evidence()
	u := uses{
		compilation: k, n: n, from: len(k.doc.Items), hiddenReads: n.callsOut,
		described:    n.readsNothing || configured.describesReads() || n.statesReads(),
		sourcesNamed: len(configured.Reads) > 0 || n.statesReads(),
		platform:     cmp.Or(n.platform, configured.Platform), database: cmp.Or(n.database, configured.Database),
	}
	stated := func(keep func(via string) bool) {
		for i := range shown.dependencies {
			if dep := &shown.dependencies[i]; keep(dep.via) && k.user(n, dep) == n {
				u.addStated(dep)
			}
		}
	}
	for i := range n.cited {
		u.addStated(&n.cited[i])
	}
	stated(func(via string) bool { return via == dialect.ViaRecorded })
	for i := range shown.queries {
		u.addQuery(shown.queries[i])
	}
	stated(func(via string) bool { return via != dialect.ViaRecorded && via != dialect.ViaResult })
	if peer := k.peerOf(n); peer != "" && (n.remoteCall || n.kind == dialect.KindRetrieval) {
		u.addStated(&dependency{source: name{text: peer}, via: dialect.ViaService, role: dialect.RoleInput, state: dialect.StateObserved})
	}
	u.addConfigured(configured)
	stated(func(via string) bool { return via == dialect.ViaResult })
	for i := u.from; i < len(k.doc.Items); i++ {
		item := &k.doc.Items[i]
		slices.Sort(item.Columns)
		item.Columns = slices.Compact(item.Columns)
		slices.Sort(item.Keys)
		item.Keys = slices.Compact(item.Keys)
	}

	switch {
	case u.described:
	// One query does not show what a service read for the same tool.
	case n.explained && !n.callsOut:
	case n.kind == dialect.KindTool && !k.isHandoff(n.Fact) && !dialect.IsOutputTool(n.name.text):
		k.gaps |= dialect.GapOpaqueTool
	case n.kind == dialect.KindRetrieval:
		k.gaps |= dialect.GapOpaqueRetrieval
	case n.kind == dialect.KindQuery && len(n.queries) == 0:
		k.gaps |= dialect.GapOpaqueQuery
	}
}

// statesReads reports whether the application itself said what a call read.
func (n *node) statesReads() bool {
	return len(n.cited) > 0 || slices.ContainsFunc(n.dependencies, func(dep dependency) bool { return dep.via == dialect.ViaRecorded })
}

func (u *uses) addConfigured(configured Tool) {
	for _, source := range configured.Reads {
		dep := dependency{table: source, via: dialect.ViaConfig, role: dialect.RoleInput, state: dialect.StateDeclared}
		if found, ok := dialect.ParseAsset(source); ok {
			dep.table = ""
			dep.urn = found.URN
			dep.columns = found.Columns()
		}
		u.addStated(&dep)
	}
}

func (u *uses) lookUp(urn, table string) Asset {
	if u.catalog == nil || urn == "" && table == "" {
		return Asset{URN: urn}
	}
	reference := Reference{URN: urn}
	if urn == "" {
		reference = Reference{Table: table, Platform: u.platform, Database: u.database, Environment: u.doc.Header.Environment}
	}
	found, err := u.catalog(reference)
	switch {
	case errors.Is(err, ErrAmbiguous):
		u.gaps |= dialect.GapAmbiguousTable
	case err != nil:
		u.gaps |= dialect.GapCatalogUnavailable
	case found.URN != "":
		return found
	}
	return Asset{URN: urn}
}

func (u *uses) addStated(dep *dependency) {
	found := Asset{URN: dep.urn}
	if dep.via != dialect.ViaResult {
		found = u.lookUp(dep.urn, dep.table)
	}
	if found.URN == "" && (dep.via == dialect.ViaRecorded || dep.via == dialect.ViaConfig) && u.addRespelled(dep) {
		return
	}
	item := dbom.Item{
		URN: found.URN, Schema: found.Schema, Table: dep.table, Name: dep.source.text, NameCommitment: dep.source.committed,
		Via: dep.via, Role: dep.role, State: dep.state, Status: u.n.outcome.String(),
		Columns: dep.columns, ColumnCoverage: coverageOf(dep.complete, len(dep.columns)), Output: dep.value,
		Keys: slices.Clone(dep.keys), KeyCoverage: dep.keyCoverage,
	}
	if dep.role == dialect.RoleTarget {
		item.Access = dbom.AccessWrite
	}
	u.merge(&item)
	if folded := u.foldShards(dep.table); folded != dep.table && found.URN == "" {
		whole := *dep
		whole.table = folded
		u.addStated(&whole)
	}
}

// addRespelled reads a stated name that the catalog has no table for as its author may have
// meant it: as a list, with quotes, or with a column. It reports whether nothing is left to add.
func (u *uses) addRespelled(dep *dependency) bool {
	respelled := *dep
	if strings.ContainsAny(dep.table, "\"`'[],") {
		names := usage.StatedNames(dep.table)
		for _, respelled.table = range names {
			u.addStated(&respelled)
		}
		return len(names) > 0
	}
	dot := strings.LastIndexByte(dep.table, '.')
	table, column := dep.table[:max(dot, 0)], dep.table[dot+1:]
	if column == "*" {
		u.gaps |= dialect.GapUnnamedDependency // It may be any table of a schema.
	}
	if u.catalog == nil || table == "" {
		return false
	}
	found, err := u.catalog(Reference{Table: table, Platform: u.platform, Database: u.database, Environment: u.doc.Header.Environment})
	if err == nil && slices.ContainsFunc(found.Columns, func(name string) bool { return column == "*" || strings.EqualFold(name, column) }) {
		respelled.table, respelled.columns, respelled.complete = table, []string{column}, false
		u.addStated(&respelled)
	}
	return false
}

// columnsByKey indexes a schema by the tags that stand for columns in facts.
func (c *Compiler) columnsByKey(found Asset) map[string][]string {
	index := func() map[string][]string {
		columns := make(map[string][]string, len(found.Columns))
		for _, column := range found.Columns {
			if dialect.Printable(column, dialect.MaxName) {
				key := c.columnKey(strings.ToLower(column))
				columns[key] = append(columns[key], column)
			}
		}
		return columns
	}
	if found.Schema == "" {
		return index()
	}
	return c.columns.get(found.URN+found.Schema, index)
}

// merge adds an item, or folds it into the stronger one for the same asset.
func (u *uses) merge(item *dbom.Item) {
	known := u.find(item)
	if known == nil {
		added := u.add(u.n, dbom.TypeDependency)
		item.Type, item.SpanID = added.Type, added.SpanID
		if !u.n.kind.IsCall() && u.n.agentName.isZero() || u.n.kind == dialect.KindQuery {
			item.Parent = added.Parent // the span has no other item to say where it belongs
		}
		if item.Table != "" || item.Via == dialect.ViaDatabase {
			item.Platform, item.Database = u.platform, u.database
		}
		item.Columns = slices.Concat(item.Columns) // a copy, since more may be added
		item.Started, item.Ended = time.Unix(0, u.n.start).UTC(), time.Unix(0, u.n.end).UTC()
		*added = *item
		return
	}
	if item.Via == dialect.ViaResult {
		return
	}
	known.Table = cmp.Or(known.Table, item.Table)
	if slices.Index(dialect.States, item.State) < slices.Index(dialect.States, known.State) {
		known.State = item.State
	}
	if known.Access != item.Access {
		known.Access = dbom.AccessReadWrite
	}
	if known.Role == dialect.RoleTarget {
		known.Role = item.Role
	}
	known.Columns = append(known.Columns, item.Columns...)
	// A name in the settings or an argument does not lower the coverage that the application stated.
	mention := item.Via == dialect.ViaConfig && !u.hiddenReads || item.Via == dialect.ViaArgument && known.Via == dialect.ViaRecorded
	if known.ColumnCoverage != item.ColumnCoverage && (!mention || known.ColumnCoverage == coverageNone) {
		known.ColumnCoverage = coveragePartial
	}
	known.Keys = append(known.Keys, item.Keys...)
	if known.KeyCoverage != item.KeyCoverage && (!mention || len(item.Columns) > 0) {
		known.KeyCoverage = coveragePartial
	}
}

// find returns the span's item for the same asset, and notes a new one.
func (u *uses) find(item *dbom.Item) *dbom.Item {
	identity := identityOf(item)
	if identity == [3]string{} {
		return nil
	}
	listed := u.doc.Items[u.from:]
	for i := range listed[:min(len(listed), fewAssets)] {
		if identityOf(&listed[i]) == identity {
			return &listed[i]
		}
	}
	if len(listed) < fewAssets {
		return nil
	}
	if u.assets == nil {
		u.assets = map[[3]string]int{}
	}
	if i, ok := u.assets[identity]; ok && i >= u.from {
		return &u.doc.Items[i]
	}
	u.assets[identity] = len(u.doc.Items)
	return nil
}

// fewAssets is how many of a span's items are searched before an index is worth its cost.
const fewAssets = 8

func identityOf(item *dbom.Item) [3]string {
	if item.URN != "" {
		return [3]string{item.URN}
	}
	return [3]string{1: item.Table, 2: item.Name}
}
