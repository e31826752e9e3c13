package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/sql/lineage"
)

// Siblings are URNs of one asset, such as a dbt model and the table that it builds. Sources
// describe each by itself, and this file joins what they say.

// maxSiblings bounds a group, which has two or three members unless something is wrong.
const maxSiblings = 100

// Siblings returns the sorted other URNs of an asset, whether or not the catalog still has them.
func (c *Catalog) Siblings(ctx context.Context, entity string) ([]string, error) {
	groups, err := c.groups(ctx, []string{entity})
	return without(groups[entity], entity), err
}

// groups returns, for each of the entities that has siblings, the sorted URNs of them all.
func (c *Catalog) groups(ctx context.Context, urns []string) (map[string][]string, error) {
	datasets := slices.DeleteFunc(slices.Clone(urns), func(entity string) bool { return urn.Type(entity) != "dataset" })
	if len(datasets) == 0 {
		return nil, nil
	}
	named := map[string][]string{}
	for unread := datasets; len(unread) > 0; {
		entities, err := c.source.Entities(ctx, unread)
		if err != nil {
			return nil, err
		}
		var next []string
		for i, entity := range entities {
			named[unread[i]] = nil
			if entity != nil {
				named[unread[i]] = entity.Targets[Sibling]
				next = append(next, entity.Targets[Sibling]...)
			}
		}
		unread = slices.DeleteFunc(union(next), func(entity string) bool {
			_, read := named[entity]
			return read
		})
	}
	groups := map[string][]string{}
	for _, dataset := range datasets {
		group := []string{dataset}
		for i := 0; i < min(len(group), maxSiblings); i++ {
			group = append(group, without(named[group[i]], group...)...)
		}
		if len(group) > 1 {
			groups[dataset] = union(group)
		}
	}
	return groups, nil
}

// withSiblings returns the sorted URNs of entities and of their siblings.
func (c *Catalog) withSiblings(ctx context.Context, urns ...string) ([]string, error) {
	groups, err := c.groups(ctx, urns)
	return expand(urns, groups), err
}

func expand(urns []string, groups map[string][]string) []string {
	all := slices.Clone(urns)
	for _, entity := range urns {
		all = append(all, groups[entity]...)
	}
	return union(all)
}

func without(urns []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(urns), func(entity string) bool { return slices.Contains(unwanted, entity) })
}

// Distinct keeps one of any siblings among urns: the first on a platform that holds rows, if there is one.
func (c *Catalog) Distinct(ctx context.Context, urns []string) ([]string, error) {
	groups, err := c.groups(ctx, urns)
	return distinct(urns, groups), err
}

func distinct(urns []string, groups map[string][]string) []string {
	given := make(map[string]bool, len(urns))
	for _, entity := range urns {
		given[entity] = true
	}
	return slices.DeleteFunc(slices.Clone(urns), func(entity string) bool {
		twins := slices.DeleteFunc(slices.Clone(groups[entity]), func(twin string) bool { return !given[twin] })
		return len(twins) > 1 && twins[max(slices.IndexFunc(twins, holdsRows), 0)] != entity
	})
}

func holdsRows(dataset string) bool {
	key, _ := urn.ParseDataset(dataset)
	return !platforms[key.Platform].notSQL
}

// withSibling returns a copy of the asset that also has what governs its sibling.
func (a Asset) withSibling(twin *Asset) *Asset {
	a.addGovernance(twin)
	if a.Storage == StorageUnknown || twin.Storage == Stored {
		a.Storage = twin.Storage
	}
	a.Schema = mergeSchemas(a.Schema, twin.Schema)
	// A label must not be lost because one schema lags behind the other.
	for _, field := range twin.fields() {
		if !field.Labels.empty() && !slices.ContainsFunc(a.fields(), func(own Field) bool { return strings.EqualFold(own.Path, field.Path) }) {
			a.Schema.Fields = append(a.Schema.Fields, field)
		}
	}
	return &a
}

// Lineage says what an asset is built from, under any of its URNs. A parent is there under
// each of its own. For an asset that the catalog lacks, nothing is known. It reads SQL anew each time.
func (c *Catalog) Lineage(ctx context.Context, entity string) (*Lineage, error) {
	l, err := c.joinedLineage(ctx, entity)
	if err != nil {
		return nil, err
	}
	groups, err := c.groups(ctx, l.Upstream)
	if len(groups) == 0 {
		return l, err
	}
	l.Traced, l.Copies, l.Rows = expand(l.Traced, groups), expand(l.Copies, groups), expandInputs(l.Rows, groups)
	l.Columns = slices.Clone(l.Columns)
	for i := range l.Columns {
		l.Columns[i].Inputs = expandInputs(l.Columns[i].Inputs, groups)
	}
	// A deleted parent that the lineage of the past holds stays, and a deleted sibling of one is no news.
	twins, err := c.withoutRemoved(ctx, slices.Concat(slices.Collect(maps.Values(groups))...))
	l.Upstream = union(l.Upstream, twins)
	return l, err
}

func expandInputs(inputs []lineage.Input, groups map[string][]string) (all []lineage.Input) {
	for _, input := range inputs {
		for _, table := range expand([]string{input.Table}, groups) {
			all = append(all, lineage.Input{Table: table, Column: input.Column})
		}
	}
	return all
}

// joinedLineage adds up the lineage of an entity and its siblings, without the edges between them.
func (c *Catalog) joinedLineage(ctx context.Context, entity string) (*Lineage, error) {
	group, err := c.withSiblings(ctx, entity)
	if err != nil {
		return nil, err
	}
	if len(group) == 1 {
		return c.ownLineage(ctx, entity)
	}
	members, err := c.source.Entities(ctx, group)
	if err != nil {
		return nil, err
	}
	joined := &Lineage{Known: true}
	for i, member := range group {
		if member != entity && !members[i].Exists() {
			continue
		}
		own, err := c.ownLineage(ctx, member)
		if err != nil {
			return nil, err
		}
		// A dbt source says nothing of what fills its table.
		restsOnAbsent := slices.ContainsFunc(own.Upstream, func(parent string) bool {
			at := slices.Index(group, parent)
			return at >= 0 && members[at] == nil
		})
		joined.Known = joined.Known && own.Known && !restsOnAbsent
		if parents := without(own.Upstream, group...); len(parents) > 0 {
			joined.Upstream = union(joined.Upstream, parents)
			joined.addColumns(own)
		}
	}
	return joined, nil
}

// addColumns adds another account of the same columns. Only a complete one can trace a parent.
func (l *Lineage) addColumns(other *Lineage) {
	if other.Complete {
		l.Complete, l.Traced = true, union(l.Traced, other.Traced)
	}
	l.addInputs(other)
}

// addInputs joins what reaches the rows and each column.
func (l *Lineage) addInputs(other *Lineage) {
	l.Rows, l.Copies, l.Open = unionOfInputs(l.Rows, other.Rows), union(l.Copies, other.Copies), l.Open || other.Open
	for _, column := range other.Columns {
		if known := l.column(column.Name); known != nil {
			known.Inputs = unionOfInputs(known.Inputs, column.Inputs)
		} else {
			l.Columns = append(l.Columns, lineage.Column{Name: column.Name, Inputs: unionOfInputs(column.Inputs)})
		}
	}
}
