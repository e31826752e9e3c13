package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/sql/lineage"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A Lineage is what one asset is built from. It holds names and digests, and no SQL.
type Lineage struct {
	// Upstream is as [Catalog.Upstream] returns it. Known says that there is nothing else.
	Upstream []string `json:"upstream,omitempty"`
	Known    bool     `json:"known,omitzero"`
	// Query holds the lineage of the columns, with URNs for tables. Its digests are set
	// only if it was read from the asset's SQL.
	lineage.Query `json:"query,omitzero"`
	// Complete says that a column of a table in Traced reaches no more than Query says.
	Complete bool     `json:"complete,omitzero"`
	Traced   []string `json:"traced,omitempty"`
}

// ownLineage is [Catalog.Lineage] for one URN, with no regard to siblings.
func (c *Catalog) ownLineage(ctx context.Context, entity string) (*Lineage, error) {
	upstream, err := c.linked(ctx, []string{entity}, Downstream, func(own *Asset) []string { return own.Targets[Upstream] })
	if err != nil {
		return nil, err
	}
	upstream, err = c.withoutRemoved(ctx, upstream)
	if err != nil {
		return nil, err
	}
	entities, err := c.source.Entities(ctx, append([]string{entity}, upstream...))
	if err != nil {
		return nil, err
	}
	l := &Lineage{Upstream: upstream}
	asset := entities[0]
	if asset == nil {
		return l, nil
	}
	if asset.past != nil {
		held := asset.past.Lineage
		return &held, nil
	}
	l.Known = asset.Inputs == InputsListed
	if key, ok := urn.ParseDataset(entity); ok && asset.Definition != nil && asset.Definition.SQL != "" {
		l.readSQL(entities, key.Platform)
	}
	if !l.Complete {
		l.addDeclared(asset)
	}
	return l, nil
}

// readSQL takes the asset, and then those of Upstream.
func (l *Lineage) readSQL(entities []*Asset, platform string) {
	asset := entities[0]
	urns := append([]string{asset.URN}, l.Upstream...)
	tables := func(name string) []string {
		if found := meant(name, "dataset", l.Upstream); found != nil {
			return found
		}
		return meant(name, "dataset", urns[:1])
	}
	scanned := sqlscan.Scan(asset.Definition.SQL, sqlscan.Options{System: platform})
	missing := slices.ContainsFunc(scanned.Tables, func(t sqlscan.Table) bool { return t.Read && tables(t.Name) == nil }) ||
		slices.ContainsFunc(scanned.Functions, func(name string) bool { return meant(name, "dataJob", l.Upstream) == nil })
	if missing || scanned.Cut || scanned.Unreadable && !scanned.NeedsCatalog {
		l.Known = false
		return
	}
	var traced []string
	query, ok := lineage.Read(asset.Definition.SQL, platform, func(name string) (lineage.Table, bool) {
		found := tables(name)
		if len(found) != 1 {
			return lineage.Table{}, false
		}
		table := lineage.Table{ID: found[0]}
		if read := entities[slices.Index(urns, table.ID)]; read != nil && read.Schema != nil {
			table.Columns = read.Schema.Columns
		}
		traced = append(traced, table.ID)
		return table, true
	})
	if ok {
		l.Query, l.Traced = *query, union(traced)
		l.Complete = !asset.Definition.Partial && !slices.Contains(traced, asset.URN) && l.covers(asset)
	}
}

// covers reports whether each of the asset's columns is accounted for.
func (l *Lineage) covers(asset *Asset) bool {
	if asset.Schema == nil || l.Open {
		return true
	}
	unlisted := 0
	for _, name := range asset.Schema.Columns {
		if l.column(strings.ToLower(name)) == nil {
			unlisted++
		}
	}
	return unlisted <= l.Unnamed
}

func (l *Lineage) column(name string) *lineage.Column {
	for i := range l.Columns {
		if l.Columns[i].Name == name {
			return &l.Columns[i]
		}
	}
	return nil
}

// addDeclared adds the column lineage that the asset's sources give.
func (l *Lineage) addDeclared(asset *Asset) {
	for _, edge := range asset.ColumnLineage {
		var inputs []lineage.Input
		for _, field := range edge.Upstreams {
			if table, path, ok := splitField(field); ok {
				inputs = append(inputs, lineage.Input{Table: table, Column: plainPath(path)})
				l.Traced = append(l.Traced, table)
			}
		}
		if len(edge.Downstreams) == 0 {
			l.Rows = append(l.Rows, inputs...)
		}
		for _, field := range edge.Downstreams {
			table, path, _ := splitField(field)
			if table != asset.URN {
				continue
			}
			if known := l.column(plainPath(path)); known != nil {
				known.Inputs = slices.Concat(known.Inputs, inputs)
			} else {
				l.Columns = append(l.Columns, lineage.Column{Name: plainPath(path), Inputs: inputs})
			}
		}
	}
	l.Traced = union(l.Traced)
	l.Complete = asset.ColumnLineageComplete && !slices.Contains(l.Traced, asset.URN)
}

func plainPath(path string) string { return strings.ToLower(urn.ParseFieldPath(path).V1) }

// A Function is what a call of a database's function reads.
type Function struct {
	// URNs are those of the functions that the name can mean, and of those that they call.
	URNs []string
	// Reads are the datasets that any of them may read. Known says that there are no more.
	Reads []string
	Known bool
}

// Function looks up a function by its name as SQL spells it. Of one that no source has, nothing is known.
func (c *Catalog) Function(ctx context.Context, system, name string) (Function, error) {
	queue := slices.DeleteFunc(meant(name, "dataJob", c.functions(lastPart(name))), func(function string) bool {
		key, _ := qualifiedName(function)
		return PlatformOf(system) != "" && key.Platform != PlatformOf(system)
	})
	f := Function{Known: len(queue) > 0}
	for i := 0; i < len(queue); i++ {
		l, err := c.Lineage(ctx, queue[i])
		if err != nil {
			return Function{}, err
		}
		f.Known = f.Known && l.Known
		for _, parent := range l.Upstream {
			if urn.Type(parent) == "dataset" {
				f.Reads = append(f.Reads, parent)
			} else if !slices.Contains(queue, parent) {
				queue = append(queue, parent)
			}
		}
	}
	f.URNs, f.Reads = union(queue), union(f.Reads)
	return f, nil
}
