package compiler

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

func (u *uses) addQuery(q query) {
	n, via, outcome := u.n, dialect.ViaDatabase, u.n.outcome
	if n.kind != dialect.KindQuery {
		if ran := u.ran[q.text]; ran != nil && (n.goodQuery || n.failedQuery || overlap(ran.Fact, n.Fact)) {
			return // the database's own span already shows this query
		}
		via = dialect.ViaToolSQL
		if n.failedQuery {
			outcome = dialect.StatusError
		}
	}
	if q.MaybeSQL {
		// Only someone who knows the tool can say that it does not run this text. To say
		// that it reads nothing is not enough against a SELECT, which is Unreadable.
		if !u.described || q.Unreadable && !u.sourcesNamed {
			u.gaps |= dialect.GapUnreadableSQL
		}
		return
	}
	n.searched = n.searched || q.searches
	u.addTables(q, via, outcome)
	// Spans do not say which connection ran a query, so it may or may not be one
	// on which an earlier query chose a schema.
	for _, platform := range u.sessionOrder {
		if platform == u.platform || platform == "" || u.platform == "" {
			for _, earlier := range u.sessions[platform] {
				moved := q
				moved.Query = q.After(earlier)
				u.addTables(moved, via, outcome)
			}
		}
	}
	u.remember(q.Session)
}

// maxSessions bounds the connection states that each query is read in.
const maxSessions = 16

// remember notes the states that a connection can be in after a change.
func (u *uses) remember(change sqlscan.Session) {
	if change.IsZero() {
		return
	}
	if u.sessions == nil {
		u.sessions = map[string][]sqlscan.Session{}
	}
	known := u.sessions[u.platform]
	if known == nil {
		u.sessionOrder = append(u.sessionOrder, u.platform)
	}
	for _, earlier := range append([]sqlscan.Session{{}}, known...) {
		next := earlier.Then(change)
		isNext := func(s sqlscan.Session) bool {
			return s.Database == next.Database && s.Local == next.Local && slices.Equal(s.Schemas, next.Schemas)
		}
		switch {
		case slices.ContainsFunc(known, isNext):
		case len(known) == maxSessions:
			u.gaps |= dialect.GapUnreadableSQL
		default:
			known = append(known, next)
		}
	}
	u.sessions[u.platform] = known
}

func (u *uses) addTables(q query, via string, outcome dialect.Status) {
	silentlyCut := q.length != 0 && q.length == u.cutAt
	q.Cut = q.Cut || silentlyCut
	if q.Cut {
		u.gaps |= dialect.GapTruncatedSQL
	}
	tables := make([]namedAsset, len(q.Tables))
	var schemas []map[string][]string
	settled := u.addFunctions(q.Functions)
	for i, table := range q.Tables {
		if table.Name == "" || silentlyCut && table.AtEnd {
			continue
		}
		tables[i] = u.resolve(table)
		settled = settled && (len(table.Candidates) == 0 || tables[i].chosen)
		if len(tables[i].Columns) > 0 {
			schemas = append(schemas, make([]map[string][]string, i+1-len(schemas))...)
			schemas[i] = u.columnsByKey(tables[i].Asset)
		}
	}
	q.Unreadable = q.Unreadable && (!q.NeedsCatalog || !settled)
	if q.Unreadable {
		u.gaps |= dialect.GapUnreadableSQL
	}
	var usage []sqlscan.Usage
	if schemas != nil {
		usage = q.Attribute(schemas)
	}
	for i, table := range q.Tables {
		found := &tables[i]
		if found.name == "" {
			continue
		}
		item := dbom.Item{
			URN: found.URN, Schema: found.Schema, Table: found.name,
			Via: via, Role: dialect.RoleInput, State: dialect.StateObserved, Status: outcome.String(), ColumnCoverage: coverageNone,
		}
		switch {
		case !table.Read:
			item.Role, item.Access = dialect.RoleTarget, dbom.AccessWrite
		case table.Written:
			item.Access = dbom.AccessReadWrite
		}
		if len(found.Columns) > 0 {
			item.Columns, item.ColumnCoverage = usage[i].Columns, coverageOf(usage[i].Complete, 1)
		}
		identifiers, whole := q.Identifiers(i)
		item.Keys, item.KeyCoverage = hexAll(identifiers), coverageOf(whole && !q.Cut && !q.Unreadable, len(identifiers))
		u.merge(&item)
		// With no catalog to ask, a change may name the shard or the whole.
		if folded := u.foldShards(found.name); folded != found.name && found.URN == "" {
			item.Table, item.Keys = folded, slices.Clone(item.Keys)
			u.merge(&item)
		}
	}
}

func hexAll(values []string) []string {
	encoded := slices.Grow([]string(nil), len(values))
	for _, value := range values {
		encoded = append(encoded, hex.EncodeToString([]byte(value)))
	}
	return encoded
}

// A namedAsset is a query's table as the catalog has it.
type namedAsset struct {
	Asset
	name string
	// chosen is set if the catalog settled which of several candidates is meant.
	chosen bool
}

func (u *uses) resolve(table sqlscan.Table) namedAsset {
	for _, candidate := range table.Candidates {
		found := u.lookUp("", candidate)
		// An earlier candidate that could not be looked up may be the one.
		if u.gaps&(dialect.GapAmbiguousTable|dialect.GapCatalogUnavailable) != 0 || strings.Contains(candidate, sqlscan.UnknownName) {
			break
		}
		if found.URN != "" {
			return namedAsset{found, candidate, true}
		}
	}
	found := u.lookUp("", table.Name)
	if folded := u.foldShards(table.Name); found.URN == "" && folded != table.Name {
		found = u.lookUp("", folded)
	}
	return namedAsset{Asset: found, name: table.Name}
}

// foldShards returns the name of the whole table, if the name may be that of one
// of its shards in BigQuery.
func (u *uses) foldShards(table string) string {
	if u.platform != "" && !strings.HasSuffix(u.platform, "bigquery") || table == "" {
		return table
	}
	return sqlscan.FoldShards(table)
}

// addFunctions adds what the settings, or else the catalog, say that a query's own
// functions read, and reports whether they describe them all.
func (u *uses) addFunctions(functions []string) (described bool) {
	described = true
	for _, function := range functions {
		configured, ok := u.tools[function]
		if !ok {
			configured = u.tools[strings.ToLower(function)]
		}
		u.hiddenReads = true
		u.addConfigured(configured)
		if !configured.describesReads() && !u.addCatalogued(function) {
			described = false
		}
	}
	return described
}

func (u *uses) addCatalogued(function string) (known bool) {
	if u.catalog == nil || strings.Contains(function, sqlscan.UnknownName) {
		return false
	}
	found, err := u.catalog(Reference{Function: function, Platform: u.platform, Database: u.database, Environment: u.doc.Header.Environment})
	if err != nil {
		u.gaps |= dialect.GapCatalogUnavailable
		return false
	}
	for _, urn := range found.Reads {
		u.addStated(&dependency{urn: urn, via: dialect.ViaFunction, role: dialect.RoleInput, state: dialect.StateDeclared})
	}
	return len(found.Reads) > 0
}
