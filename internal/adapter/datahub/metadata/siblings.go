package metadata

import (
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// pairSiblings does for files what DataHub does as it ingests them. Its dbt connector names no
// siblings: the server infers them from lineage, and notes them at both ends.
func pairSiblings(assets map[string]*catalog.Asset) {
	name := func(own, twin string) {
		if a := assets[own]; a != nil && !slices.Contains(a.Targets[catalog.Sibling], twin) {
			a.AddTargets(catalog.Sibling, twin)
		}
	}
	for _, entity := range slices.Sorted(maps.Keys(assets)) {
		for _, twin := range slices.Concat(assets[entity].Targets[catalog.Sibling], inferredSibling(assets[entity])) {
			name(entity, twin)
			name(twin, entity)
		}
	}
}

// inferredSibling returns the table of a dbt source, or the dbt node of a table, if it has one.
// Unlike DataHub it also asks for the same name, since a table can be built from a model that is another.
func inferredSibling(a *catalog.Asset) []string {
	own, isDataset := urn.ParseDataset(a.URN)
	isDbt := own.Platform == "dbt"
	if !isDataset || isDbt && !hasSubtype(a, "Source") {
		return nil
	}
	table := func(d urn.Dataset) string { return d.Name[strings.LastIndexByte(d.Name, '.')+1:] }
	twins := slices.DeleteFunc(slices.Clone(a.Targets[catalog.Upstream]), func(parent string) bool {
		other, ok := urn.ParseDataset(parent)
		return !ok || isDbt == (other.Platform == "dbt") || !strings.EqualFold(table(own), table(other))
	})
	if len(twins) != 1 {
		return nil
	}
	return twins
}
