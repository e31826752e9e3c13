package gate

import (
	"context"
	"maps"
	"slices"
)

// An Exposure says how much a reply may show of the assets that it names.
type Exposure struct {
	// Withheld are the assets of which only structure may be shown, and Open the catalog's others.
	Withheld, Open []string
	// Keep are the fields that the rules let through for every asset that is withheld.
	Keep []string
	// Sensitive is set if any asset has a sensitive label, on itself or on a column.
	Sensitive bool
	// Columns are those of all the assets, and SensitiveColumns those with such a label.
	Columns, SensitiveColumns []string
}

// Exposure judges a reply as a read of each asset that it names. The request that it
// answers may be nil.
func (g *Gate) Exposure(ctx context.Context, answered *Request, urns []string) (x Exposure, err error) {
	assets, n, err := g.lookUp(ctx, urns)
	if err != nil {
		return x, err
	}
	read := &Request{Kind: KindCall, Effect: Read, Facts: EmptyFacts(KindCall, "call.", "catalog.", "actor.")}
	if answered != nil {
		read.Actor, read.Operation = answered.Actor, answered.Operation
		maps.Copy(read.Facts, answered.Facts)
	}
	for _, entity := range union(nil, urns) {
		asset := assets[entity]
		if asset == nil {
			continue
		}
		read.Targets = append(read.Targets, Target{URN: entity, Facts: describe(asset, "", n)})
		x.Sensitive = x.Sensitive || g.Policy.Sensitive(n.of(asset.Labels.Tags, asset.Labels.Terms)) != nil
		for _, field := range fields(asset) {
			x.Columns = append(x.Columns, field.Path)
			if g.Policy.Sensitive(n.of(field.Labels.Tags, field.Labels.Terms)) != nil {
				x.Sensitive = true
				x.SensitiveColumns = append(x.SensitiveColumns, field.Path)
			}
		}
	}
	if read.Targets != nil {
		x.sort(read.Targets, g.Policy.Evaluate(read).Hits)
	}
	return x, nil
}

func (x *Exposure) sort(targets []Target, hits []Hit) {
	effects := make([]Effects, len(targets))
	for _, hit := range hits {
		// A rule that cannot be ruled out may withhold, and must let nothing through.
		if hit.Undecided {
			hit.Keep = nil
		}
		effects[hit.Index].add(hit.Effects)
	}
	for i, target := range targets {
		if !effects[i].Withhold {
			x.Open = append(x.Open, target.URN)
			continue
		}
		if x.Withheld == nil {
			x.Keep = slices.Clone(effects[i].Keep)
		}
		x.Withheld = append(x.Withheld, target.URN)
		x.Keep = slices.DeleteFunc(x.Keep, func(field string) bool { return !slices.Contains(effects[i].Keep, field) })
	}
}
