package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A Difference is a change between two snapshots. A retyped field has both of its types.
type Difference struct {
	change.Change
	OldType, NewType string
}

// A Comparison is all that differs between two snapshots.
type Comparison struct {
	// Changes are in order of asset, field and kind. That of a removed asset has its schema's digest in Before.
	Changes []Difference
	// Added are the URNs that only the newer snapshot has.
	Added []string
}

// Compare returns what happened between two snapshots, dated at.
func Compare(old, next *Snapshot, at time.Time) Comparison {
	var result Comparison
	for _, entity := range union(old.URNs(), next.URNs()) {
		before, after := old.Asset(entity), next.Asset(entity)
		var changes []Difference
		switch {
		case !changeable(entity), !before.Exists() && !after.Exists():
		case !before.Exists():
			result.Added = append(result.Added, entity)
		case !after.Exists():
			changes = []Difference{removal(before, after)}
		default:
			changes = compareSchemas(before.Schema, after.Schema)
			changes = append(changes, compareDefinitions(old, next, entity)...)
			if (before.Deprecation == nil) != (after.Deprecation == nil) {
				c := change.Change{Kind: change.Deprecated, Cause: change.CauseDeprecation, Ended: after.Deprecation == nil}
				changes = append(changes, Difference{Change: c})
			}
		}
		slices.SortFunc(changes, func(a, b Difference) int { return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Kind, b.Kind)) })
		for _, c := range changes {
			c.Asset, c.OccurredAt = entity, at
			result.Changes = append(result.Changes, c)
		}
	}
	return result
}

// changeable leaves out the entities that only say something about another.
func changeable(entity string) bool {
	return urn.Valid(entity) && !slices.Contains([]string{"schemaField", "assertion", "incident"}, urn.Type(entity))
}

func removal(before, after *Asset) Difference {
	c := change.Change{Kind: change.AssetRemoved}
	if before.Schema != nil {
		c.Before = before.Schema.Digest
	}
	if after != nil {
		c.Cause = change.CauseSoftDelete
	}
	return Difference{Change: c}
}

// compareSchemas finds nothing if either is missing: columns that are not known were not dropped.
func compareSchemas(before, after *Schema) (changes []Difference) {
	if before == nil || after == nil || before.Digest == after.Digest {
		return nil
	}
	note := func(kind change.Kind, field string) *Difference {
		changes = append(changes, Difference{Change: change.Change{Kind: kind, Field: field, Before: before.Digest, After: after.Digest}})
		return &changes[len(changes)-1]
	}
	index := func(fields []Field, f Field, same func(a, b string) bool) int {
		return slices.IndexFunc(fields, func(other Field) bool { return other.Key == f.Key && same(other.Path, f.Path) })
	}
	added := slices.Clone(after.Fields)
	var gone []Field
	for _, old := range before.Fields {
		i := index(added, old, func(a, b string) bool { return a == b })
		if i < 0 {
			gone = append(gone, old)
			continue
		}
		if retyped(old, added[i]) {
			c := note(change.FieldRetyped, old.Path)
			c.OldType, c.NewType = old.NativeType, added[i].NativeType
		}
		added = slices.Delete(added, i, i+1)
	}
	for _, old := range gone {
		// Columns have no identity, so any rename but one of case would be a guess.
		i := index(added, old, strings.EqualFold)
		if i < 0 || retyped(old, added[i]) {
			note(change.FieldRemoved, old.Path)
			continue
		}
		note(change.FieldRenamed, old.Path).RenamedTo = added[i].Path
		added = slices.Delete(added, i, i+1)
	}
	for _, field := range added {
		note(change.FieldAdded, field.Path)
	}
	// The one field of a message that is a bare value has no name.
	for i := range changes {
		if changes[i].Field == "" {
			changes[i].Kind, changes[i].RenamedTo = change.DefinitionChanged, ""
		}
	}
	return changes
}

func retyped(a, b Field) bool {
	if a.NativeType == "" || b.NativeType == "" {
		return a.NativeType == b.NativeType && a.Type != b.Type
	}
	return !strings.EqualFold(a.NativeType, b.NativeType)
}

func compareDefinitions(old, next *Snapshot, entity string) (changes []Difference) {
	was, is := old.Asset(entity).Definition, next.Asset(entity).Definition
	if was == nil || is == nil || *was == *is {
		return nil
	}
	for _, c := range Redefinitions(old.Outline(entity), next.Outline(entity)) {
		changes = append(changes, Difference{Change: c})
	}
	return changes
}

// definitionDigests returns digests of the form that both definitions have, or two empty ones.
func definitionDigests(before, after *Outline) (string, string) {
	switch {
	case before.SQL != "" && after.SQL != "":
		return before.SQL, after.SQL
	case before.Template != "" && after.Template != "":
		return before.Template, after.Template
	}
	return "", ""
}

// Redefinitions returns what a change of an asset's code does to its columns, with no asset
// or time. It leaves out the columns whose coming or going the schemas show.
func Redefinitions(before, after *Outline) (changes []change.Change) {
	was, is := definitionDigests(before, after)
	if was == is {
		return nil
	}
	// The newer schema may lag behind the SQL, so it is not asked to agree.
	if !before.Complete || after.Partial || before.RowsDigest == "" || before.RowsDigest != after.RowsDigest {
		return []change.Change{{Kind: change.DefinitionChanged, Before: was, After: is}}
	}
	note := func(kind change.Kind, name, was, is string) {
		spelled, had := before.spelling(name)
		_, has := after.spelling(name)
		if had == has || before.Fields == nil || after.Fields == nil {
			changes = append(changes, change.Change{Kind: kind, Field: spelled, Before: was, After: is})
		}
	}
	for _, column := range before.Columns {
		switch now := after.column(column.Name); {
		case now == nil && after.Open:
			note(change.DefinitionChanged, column.Name, column.Digest, "")
		case now == nil:
			note(change.FieldRemoved, column.Name, "", "")
		case now.Digest != column.Digest:
			note(change.DefinitionChanged, column.Name, column.Digest, now.Digest)
		}
	}
	for _, column := range after.Columns {
		switch {
		case before.column(column.Name) != nil:
		case before.Open:
			note(change.DefinitionChanged, column.Name, "", column.Digest)
		default:
			note(change.FieldAdded, column.Name, "", "")
		}
	}
	return changes
}

// spelling returns a column's name as the asset's schema has it, if it does.
func (o *Outline) spelling(column string) (string, bool) {
	for _, path := range o.Fields {
		if strings.EqualFold(path, column) {
			return path, true
		}
	}
	return column, false
}
