package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A Part is what one source adds to a catalog.
type Part struct {
	*Snapshot
	// OwnURNs says that the source gave the URNs itself, so their spelling wins.
	OwnURNs bool
}

// Combine joins sources into one, in which a table is one asset however many describe it.
// Edges, labels and owners add up; of anything else, the first part that has it wins.
// It also adds an edge from each table and function that an asset's SQL names.
func Combine(settings Settings, parts ...Part) *Snapshot {
	spellings := map[string][]string{}
	for _, ownURNs := range []bool{true, false} {
		for _, part := range parts {
			if part.OwnURNs == ownURNs {
				part.addSpellings(spellings)
			}
		}
	}
	assets := map[string]*Asset{}
	for _, part := range parts {
		rename := func(entity string) string {
			// A source that has both spellings knows them to be two tables.
			if known := spellings[identity(entity)]; len(known) == 1 && part.assets[known[0]] == nil {
				return known[0]
			}
			return entity
		}
		for _, entity := range part.URNs() {
			asset := part.assets[entity].renamed(rename)
			if first := assets[asset.URN]; first != nil {
				first.merge(asset)
			} else {
				assets[asset.URN] = asset
			}
		}
	}
	linkDefinitions(assets)
	markSources(assets, settings)
	return NewSnapshot(assets)
}

// Respelled returns the snapshot with its datasets' URNs as a catalog, which may be nil, spells them.
func (s *Snapshot) Respelled(c *Catalog) *Snapshot {
	assets := make(map[string]*Asset, len(s.assets))
	for _, asset := range s.assets {
		asset = asset.renamed(c.Spelling)
		assets[asset.URN] = asset
	}
	return NewSnapshot(assets)
}

// identity is the same for two URNs that sources may give one table.
func identity(entity string) string {
	if urn.Type(entity) != "dataset" {
		return entity
	}
	return strings.Replace(strings.ToLower(entity), ":dataplatform:mariadb,", ":dataplatform:mysql,", 1)
}

func (s *Snapshot) addSpellings(spellings map[string][]string) {
	own := map[string][]string{}
	for entity := range s.assets {
		key := identity(entity)
		if spellings[key] == nil {
			own[key] = append(own[key], entity)
		}
	}
	maps.Copy(spellings, own)
}

// renamed returns a copy with other URNs, whose edges can be changed.
func (a Asset) renamed(rename func(string) string) *Asset {
	renameAll := func(urns []string) []string {
		urns = slices.Clone(urns)
		for i, entity := range urns {
			if parent, field, ok := splitField(entity); ok && rename(parent) != parent {
				urns[i] = urn.SchemaField(rename(parent), field)
			} else {
				urns[i] = rename(entity)
			}
		}
		return urns
	}
	a.URN = renameAll([]string{a.URN})[0]
	targets := make(map[Role][]string, len(a.Targets))
	for role, urns := range a.Targets {
		targets[role] = renameAll(urns)
	}
	a.Targets = targets
	a.ColumnLineage = slices.Clone(a.ColumnLineage)
	for i, edge := range a.ColumnLineage {
		a.ColumnLineage[i] = ColumnLineage{renameAll(edge.Upstreams), renameAll(edge.Downstreams)}
	}
	return &a
}

// splitField returns the entity and the path that a schemaField's URN names.
func splitField(field string) (parent, path string, ok bool) {
	if urn.Type(field) != "schemaField" {
		return "", "", false
	}
	parsed, err := urn.Parse(field)
	if err != nil {
		return "", "", false
	}
	return parsed.Parts[0], urn.Display(parsed.Parts[1]), true
}

// addGovernance adds what people have said about the same asset elsewhere. It changes nothing in place.
func (a *Asset) addGovernance(other *Asset) {
	a.Name, a.Description = cmp.Or(a.Name, other.Name), cmp.Or(a.Description, other.Description)
	a.Domains, a.Deprecation = union(a.Domains, other.Domains), cmp.Or(a.Deprecation, other.Deprecation)
	a.Properties = overlay(other.Properties, a.Properties)
	a.StructuredProperties = overlay(other.StructuredProperties, a.StructuredProperties)
	a.Labels.Add(other.Labels)
	for _, owner := range other.Owners {
		if !slices.Contains(a.Owners, owner) {
			a.Owners = append(slices.Clip(a.Owners), owner)
		}
	}
}

func (a *Asset) merge(other *Asset) {
	a.addGovernance(other)
	a.Subtypes, a.Summarized = union(a.Subtypes, other.Subtypes), union(a.Summarized, other.Summarized)
	a.ActiveIncident, a.Scope = cmp.Or(a.ActiveIncident, other.ActiveIncident), cmp.Or(a.Scope, other.Scope)
	a.Storage, a.Definition = cmp.Or(a.Storage, other.Storage), cmp.Or(a.Definition, other.Definition)
	a.Inputs, a.Failing = max(a.Inputs, other.Inputs), a.Failing || other.Failing
	a.ColumnLineage = append(a.ColumnLineage, other.ColumnLineage...)
	a.ColumnLineageComplete = a.ColumnLineageComplete || other.ColumnLineageComplete
	for role, targets := range other.Targets {
		a.Targets[role] = union(a.Targets[role], targets)
	}
	a.Schema = mergeSchemas(a.Schema, other.Schema)
}

func overlay[K comparable, V any](under, over map[K]V) map[K]V {
	if len(under) == 0 {
		return over
	}
	both := maps.Clone(under)
	maps.Copy(both, over)
	return both
}

// mergeSchemas keeps the first's columns, and adds what the second says about them.
func mergeSchemas(first, second *Schema) *Schema {
	if first == nil || second == nil {
		return cmp.Or(first, second)
	}
	others := map[string]Field{}
	for _, field := range second.Fields {
		others[strings.ToLower(field.Path)] = field
	}
	merged := *first
	merged.Fields = slices.Clone(first.Fields)
	for i := range merged.Fields {
		field := &merged.Fields[i]
		other := others[strings.ToLower(field.Path)]
		field.Labels.Add(other.Labels)
		field.GeneratedFrom = union(field.GeneratedFrom, other.GeneratedFrom)
		field.Description = cmp.Or(field.Description, other.Description)
	}
	return &merged
}

// linkDefinitions finds the tables that SQL reads without its source saying so, such as
// one that a dbt model names with no ref.
func linkDefinitions(assets map[string]*Asset) {
	byName := map[urn.Dataset][]string{}
	for entity, asset := range assets {
		if key, ok := qualifiedName(entity); ok && asset.Exists() {
			key.Name = lastPart(key.Name)
			byName[key] = append(byName[key], entity)
		}
	}
	for entity, asset := range assets {
		key, isDataset := urn.ParseDataset(entity)
		if !isDataset || asset.Definition == nil || asset.Definition.SQL == "" {
			continue
		}
		link := func(name, entityType string) {
			if meant(name, entityType, asset.Targets[Upstream]) != nil {
				return
			}
			named := urn.Dataset{Platform: key.Platform, Name: lastPart(urn.Encode(name)), Environment: key.Environment}
			candidates := meant(name, entityType, byName[named])
			// A name that is as whole as the asset's own says which table it is, described or not.
			if candidates == nil && entityType == "dataset" && strings.Count(name, ".") == strings.Count(key.Name, ".") {
				named.Name = urn.Encode(spelledOn(key.Platform, name))
				candidates = []string{named.String()}
			}
			asset.AddUpstream(slices.DeleteFunc(candidates, func(c string) bool { return c == entity })...)
		}
		query := sqlscan.Scan(asset.Definition.SQL, sqlscan.Options{System: key.Platform})
		for _, table := range query.Tables {
			if table.Read {
				link(table.Name, "dataset")
			}
		}
		for _, function := range query.Functions {
			link(function, "dataJob")
		}
	}
}

func markSources(assets map[string]*Asset, settings Settings) {
	sources := usage.SourceTables(settings.SourceTables)
	if len(sources) == 0 {
		return
	}
	for entity, asset := range assets {
		if asset.Storage != View && sources.HasDataset(entity) {
			asset.Inputs = max(asset.Inputs, InputsListed)
		}
	}
}
