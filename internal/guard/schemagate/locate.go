package schemagate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

// resolveTimeout allows for the first listing of a large catalog.
const resolveTimeout = 2 * time.Minute

// A Batch remembers what earlier statements made or renamed. Its zero value is empty.
// A plan keeps the part that it needs, so that it can be evaluated without the other files.
type Batch struct {
	Tables map[string]localTable `json:"tables,omitempty"`
	// Columns are those that were added to the catalog's tables, by dataset.
	Columns map[string][]string `json:"columns,omitempty"`
}

type localTable struct {
	Resolution string   `json:"resolution"`
	Datasets   []string `json:"datasets"`
	// Conditional is set if the table may have been there before.
	Conditional bool `json:"conditional,omitzero"`
}

// A locator follows one file.
type locator struct {
	*Batch
	resolver *catalog.Resolver
	platform string
}

var repeatable = []ddl.Operation{ddl.WriteRows, ddl.AlterTable, ddl.Other}

// locate finds the datasets of each change, and follows what the file itself
// creates and renames.
func (a *assessment) locate(ctx context.Context, resolver *catalog.Resolver, p Proposal) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	changes := ddl.Read(p.SQL, p.Platform)
	if len(changes) == 0 {
		changes = []ddl.Change{{Operation: ddl.Other, Line: 1}}
	}
	l := locator{cmp.Or(p.Batch, new(Batch)), resolver, p.Platform}
	earlier := l.excerpt(changes)
	seen := map[[6]string]bool{}
	for _, change := range changes {
		table := localTable{Resolution: noTable, Datasets: []string{""}}
		if change.Table != nil && !change.Bookkeeping() {
			table.Resolution = ""
			if a.outage == nil {
				table, a.outage = l.resolve(ctx, change)
			}
		}
		// A file of seed data has the same statement by the thousand.
		key := [6]string{string(change.Operation), string(change.Alters), change.Routine, l.key(change, change.Table), change.Column, table.Resolution}
		if seen[key] && slices.Contains(repeatable, change.Operation) {
			continue
		}
		seen[key] = true
		for _, dataset := range table.Datasets {
			fresh := slices.Contains(l.Columns[dataset], change.Column)
			a.findings = append(a.findings, &finding{Change: change, resolution: table.Resolution, dataset: dataset, freshColumn: fresh})
			switch {
			case dataset == "":
			case change.Operation == ddl.AddColumn && !change.Conditional:
				l.Columns[dataset] = append(l.Columns[dataset], change.Column)
			case change.Operation == ddl.RenameColumn && fresh:
				l.Columns[dataset] = append(l.Columns[dataset], change.NewColumn)
			}
		}
	}
	if len(earlier.Tables)+len(earlier.Columns) > 0 {
		a.earlier = earlier
	}
}

// excerpt readies the batch for a file, and returns the part that may bear on its changes.
func (l locator) excerpt(changes []ddl.Change) *Batch {
	if l.Tables == nil {
		l.Tables = map[string]localTable{}
	}
	if l.Columns == nil {
		l.Columns = map[string][]string{}
	}
	part := &Batch{Tables: map[string]localTable{}, Columns: map[string][]string{}}
	named := map[string]bool{}
	for _, change := range changes {
		named[change.Column] = true
		key := l.key(change, change.Table)
		if table, known := l.Tables[key]; known {
			part.Tables[key] = table
		}
	}
	for dataset, columns := range l.Columns {
		for _, column := range columns {
			if named[column] {
				part.Columns[dataset] = including(part.Columns[dataset], column)
			}
		}
	}
	return part
}

func (l locator) key(change ddl.Change, name []string) string {
	if len(name) == 1 && len(change.Schemas) > 0 {
		name = []string{change.Schemas[0], name[0]}
	}
	if len(name) == 2 && (strings.EqualFold(name[0], "public") || strings.EqualFold(name[0], "dbo")) {
		name = name[1:]
	}
	key := fmt.Sprintf("%q %q", change.Database, name)
	if l.platform == "postgres" || l.platform == "mysql" {
		return key
	}
	return strings.ToLower(key)
}

// resolve asks the catalog first, so that no statement can pass off a table
// that it has as a new one.
func (l locator) resolve(ctx context.Context, change ddl.Change) (localTable, error) {
	table, err := l.lookUp(ctx, change)
	if err != nil {
		return localTable{Datasets: []string{""}}, err
	}
	key := l.key(change, change.Table)
	local, known := l.Tables[key]
	if table.Resolution == absent {
		switch {
		case known && (!local.Conditional || !slices.Contains(destructive, change.Operation) && change.Operation != ddl.RetypeColumn):
			table = local
		case change.Operation == ddl.CreateTable, change.Operation == ddl.ReplaceTable && change.Object != "table":
			table.Resolution, table.Conditional = created, change.Conditional || change.Operation == ddl.ReplaceTable
			l.Tables[key] = table
		}
	}
	if change.Operation == ddl.DropTable || change.Operation == ddl.RenameTable {
		delete(l.Tables, key)
	}
	if name := change.NewTable; name != nil {
		l.Tables[l.key(change, slices.Concat(change.Table[:max(len(change.Table)-len(name), 0)], name))] = table
	}
	return table, nil
}

func (l locator) lookUp(ctx context.Context, change ddl.Change) (localTable, error) {
	prefixes := []string{""}
	if len(change.Table) == 1 && len(change.Schemas) > 0 {
		prefixes = change.Schemas
	}
	for _, schema := range prefixes {
		name := strings.TrimPrefix(schema+"."+strings.Join(change.Table, "."), ".")
		found, err := l.resolver.Resolve(ctx, catalog.Table{Name: name, System: l.platform, Database: change.Database})
		switch {
		case err != nil:
			return localTable{}, err
		case found.Outcome == catalog.Resolved:
			return localTable{Resolution: resolved, Datasets: []string{found.URN}}, nil
		case found.Outcome == catalog.Ambiguous:
			return localTable{Resolution: ambiguous, Datasets: found.Candidates}, nil
		}
	}
	return localTable{Resolution: absent, Datasets: []string{""}}, nil
}
