package dbt

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// A warehouse is catalog.json: what dbt docs generate found in the database.
type warehouse struct {
	header  `json:",embed"`
	Nodes   map[string]table `json:"nodes"`
	Sources map[string]table `json:"sources"`
}

type table struct {
	Metadata struct {
		Type   string `json:"type"`
		Schema string `json:"schema"`
		Name   string `json:"name"`
	} `json:"metadata"`
	Columns map[string]column `json:"columns"`
}

type column struct {
	Name    string  `json:"name"`
	Type    string  `json:"type"`
	Index   float64 `json:"index"`
	Comment string  `json:"comment"`
}

// Read returns the tables and exposures of a manifest, with the columns in the catalog.json beside it.
func Read(manifestFile string, settings catalog.Settings) (*catalog.Snapshot, error) {
	m, err := readManifest(manifestFile, settings)
	if err != nil {
		return nil, err
	}
	var w warehouse
	err = decode(filepath.Join(filepath.Dir(manifestFile), "catalog.json"), &w, "catalog")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	assets := make(map[string]*catalog.Asset, len(m.Nodes)+len(m.Sources))
	add := func(nodes map[string]*node, tables map[string]table) {
		for _, id := range slices.Sorted(maps.Keys(nodes)) {
			if n := nodes[id]; n.isTable() {
				asset := m.dataset(n, tables[id])
				assets[asset.URN] = asset
				describeColumns(n, asset, assets)
			}
		}
	}
	// A source can name a model's table, and then the model knows more.
	add(m.Sources, w.Sources)
	add(m.Nodes, w.Nodes)
	for id, n := range m.Exposures {
		asset := m.asset(n, urn.Dashboard("dbt", id))
		asset.Name, asset.Subtypes = cmp.Or(n.Label, n.Name), []string{n.Type}
		assets[asset.URN] = asset
	}
	return catalog.NewSnapshot(assets), nil
}

func (m *manifest) asset(n *node, entity string) *catalog.Asset {
	a := &catalog.Asset{
		URN: entity, Type: urn.Type(entity), Name: n.tableName(), Description: n.Description,
		Labels: labels(n.Tags), Owners: m.owners(n), Inputs: catalog.InputsListed,
	}
	parents, inlined, whole := m.parents(n)
	a.AddUpstream(parents...)
	if n.RawCode != "" || n.CompiledCode != "" {
		a.Definition = definition(n, inlined)
	}
	if !whole || m.hasUndeclaredReads(n, inlined) {
		a.Inputs = catalog.InputsHidden
	}
	if n.DeprecationDate != "" {
		date, _ := catalog.ParseTime(n.DeprecationDate) // It is deprecated with or without a date.
		a.Deprecation = &catalog.Deprecation{Decommission: date.UTC()}
	}
	return a
}

func (m *manifest) dataset(n *node, found table) *catalog.Asset {
	a := m.asset(n, m.urn(n))
	// A catalog.json from before the model was moved describes another table.
	if !strings.EqualFold(found.Metadata.Name, n.tableName()) || !strings.EqualFold(found.Metadata.Schema, n.Schema) {
		found = table{}
	}
	switch isView := strings.EqualFold(found.Metadata.Type, "view"); {
	case n.ResourceType == "source" && isView:
		a.Storage, a.Inputs = catalog.View, catalog.InputsUnstated
	case n.Config.Materialized == "view":
		a.Storage = catalog.View
	case n.ResourceType != "source" || found.Metadata.Type != "":
		a.Storage = catalog.Stored
	}
	var fields []catalog.Field
	for _, c := range slices.SortedFunc(maps.Values(found.Columns), func(a, b column) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.Name, b.Name))
	}) {
		field := catalog.NewField(c.Name, c.Type, true)
		field.Description = c.Comment
		fields = append(fields, field)
	}
	if fields != nil {
		a.Schema = catalog.NewSchema(fields, time.Time{})
	}
	return a
}

// describeColumns adds what the project says about columns. With no schema their tags
// become entities of their own, which count once another source gives the columns.
func describeColumns(n *node, a *catalog.Asset, assets map[string]*catalog.Asset) {
	for name, declared := range n.Columns {
		tags := labels(slices.Concat(declared.Tags, texts(declared.Config.Tags)))
		if a.Schema == nil {
			if len(tags.Tags) > 0 {
				field := urn.SchemaField(a.URN, name)
				assets[field] = &catalog.Asset{URN: field, Type: "schemaField", Labels: tags}
			}
			continue
		}
		for i := range a.Schema.Fields {
			if field := &a.Schema.Fields[i]; strings.EqualFold(field.Path, name) {
				field.Labels, field.Description = tags, cmp.Or(declared.Description, field.Description)
			}
		}
	}
}

func labels(tags []string) (labels catalog.Labels) {
	for _, tag := range tags {
		labels.Add(catalog.Labels{Tags: []string{urn.New("tag", tag)}})
	}
	return labels
}

func (m *manifest) owners(n *node) (owners []catalog.Owner) {
	names := slices.Concat(texts(n.Meta.Owner), n.Owner.names())
	for _, group := range m.Groups {
		if group.Name == n.Group {
			names = append(names, group.Owner.names()...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		owners = append(owners, catalog.Owner{URN: urn.New("corpuser", name), Type: "TECHNICAL_OWNER"})
	}
	return owners
}

func (o owner) names() []string {
	if emails := texts(o.Email); emails != nil {
		return emails
	}
	return texts(o.Name)
}

var harmlessHook = lazy.Regexp(`(?i)^\s*(grant|analyze|comment|create\s+(unique\s+)?index)\s[^;]*;?\s*$`)

func definition(n *node, inlined []*node) *catalog.Definition {
	if n.Language == "python" {
		// Layout has a meaning in Python, and a digest keeps it from being read as SQL.
		return &catalog.Definition{Template: change.Digest(n.RawCode)}
	}
	d := &catalog.Definition{SQL: n.CompiledCode, Template: n.RawCode}
	for _, model := range inlined {
		d.Template += "\n;\n" + model.RawCode
	}
	d.Partial = !n.isBuiltWhole() || slices.ContainsFunc(slices.Concat(n.Config.PreHook, n.Config.PostHook), func(h hook) bool {
		return !harmlessHook.MatchString(h.SQL)
	})
	return d
}

// isBuiltWhole reports whether each build replaces all of the table.
func (n *node) isBuiltWhole() bool {
	return slices.Contains([]string{"view", "table", "seed", "materialized_view", "dynamic_table"}, n.Config.Materialized)
}
