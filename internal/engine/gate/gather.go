package gate

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// maxConsumers bounds the walk for one target. Past it, lineage is unknown.
const maxConsumers = 10_000

var errNoCatalog = errors.New("no catalog is configured; give --datahub URL or --catalog FILE")

// identify returns the facts that follow from a target's name.
func identify(t Target) Facts {
	environment := ""
	parsed, err := urn.Parse(t.URN)
	if err == nil && len(parsed.Parts) > 1 && slices.Contains(urn.Environments(), parsed.Parts[len(parsed.Parts)-1]) {
		environment = parsed.Parts[len(parsed.Parts)-1]
	}
	return Facts{"asset.urn": t.URN, "asset.name": Name(t.URN), "asset.type": urn.Type(t.URN), "asset.environment": environment, "column.name": t.Column}
}

// Name returns the part of a URN that people know an entity by.
func Name(entity string) string {
	parsed, err := urn.Parse(entity)
	if err != nil {
		return entity
	}
	return urn.Display(parsed.Parts[min(1, len(parsed.Parts)-1)])
}

// absent returns the facts of an asset that the catalog is known not to have.
func absent() Facts {
	facts := EmptyFacts("", "asset.", "column.", "lineage.")
	for name := range identify(Target{}) {
		delete(facts, name)
	}
	return facts
}

// Describe adds to each target what the catalog says about the asset itself. On
// an error those facts stay unknown, and the request can be judged all the same.
func (g *Gate) Describe(ctx context.Context, targets []Target) error {
	var urns []string
	for i := range targets {
		if targets[i].Facts == nil {
			targets[i].Facts = Facts{}
		}
		urns = append(urns, targets[i].URN)
	}
	assets, names, err := g.lookUp(ctx, urns)
	if err != nil {
		return err
	}
	for _, target := range targets {
		facts := absent()
		if asset := assets[target.URN]; asset != nil {
			facts = describe(asset, target.Column, names)
		}
		maps.Copy(target.Facts, facts)
	}
	return nil
}

// anyEntity is read only to learn whether the catalog answers.
const anyEntity = "urn:li:corpuser:datahub"

// Probe fails unless the catalog answers now. It is for a request that names no asset, and
// so would otherwise never meet an outage.
func (g *Gate) Probe(ctx context.Context) error {
	if g.Catalog != nil {
		g.Catalog.Forget(anyEntity)
	}
	return g.Describe(ctx, []Target{{URN: anyEntity}})
}

// names holds the tags, terms and domains that assets refer to.
type names map[string]*catalog.Asset

// lookUp reads assets, and what they refer to: a tag that was made in DataHub's UI has
// only a UUID in its URN.
func (g *Gate) lookUp(ctx context.Context, urns []string) (map[string]*catalog.Asset, names, error) {
	if g.Catalog == nil {
		return nil, nil, errNoCatalog
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	assets, err := g.Catalog.Assets(ctx, validURNs(urns)...)
	if err != nil {
		return nil, nil, err
	}
	urns = nil
	for _, asset := range assets {
		urns = slices.Concat(urns, asset.Labels.Tags, asset.Labels.Terms, asset.Domains)
		for _, field := range fields(asset) {
			urns = append(append(urns, field.Labels.Tags...), field.Labels.Terms...)
		}
		slices.Sort(urns)
		urns = slices.Compact(urns)
	}
	labels, err := g.Catalog.Assets(ctx, validURNs(urns)...)
	return assets, labels, err
}

func validURNs(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !urn.Valid(text) })
}

// of returns the ids and display names of entities. Our own status tags are left
// out, or flagging an asset would change the next verdict on it.
func (n names) of(lists ...[]string) []string {
	all := []string{}
	for _, entity := range slices.Concat(lists...) {
		id := Name(entity)
		if urn.Type(entity) == "tag" && (strings.HasPrefix(id, "counterfoil-") || strings.HasPrefix(id, "license-revocation-")) {
			continue
		}
		all = union(all, []string{id})
		if n[entity] != nil && n[entity].Name != "" {
			all = union(all, []string{n[entity].Name})
		}
	}
	return all
}

func fields(asset *catalog.Asset) []catalog.Field {
	if asset.Schema == nil {
		return nil
	}
	return asset.Schema.Fields
}

func describe(asset *catalog.Asset, column string, n names) Facts {
	owners, ofColumns, ofColumn := []string{}, []string{}, []string{}
	for _, owner := range asset.Owners {
		owners = union(owners, []string{owner.URN})
	}
	path := strings.ToLower(urn.ParseFieldPath(column).V1)
	hasColumn := false
	for _, field := range fields(asset) {
		labels := n.of(field.Labels.Tags, field.Labels.Terms)
		// A label on a part of a column is one on the column.
		ofColumns = union(ofColumns, labels)
		if column != "" && strings.HasPrefix(strings.ToLower(field.Path)+".", path+".") {
			ofColumn = union(ofColumn, labels)
			hasColumn = true
		}
	}
	properties := asset.Properties
	if properties == nil {
		properties = map[string]string{}
	}
	return Facts{
		"asset.exists": true, "asset.labels": n.of(asset.Labels.Tags, asset.Labels.Terms), "asset.tags": n.of(asset.Labels.Tags),
		"asset.column_labels": ofColumns, "column.labels": ofColumn, "asset.owners": owners, "asset.domains": union(n.of(asset.Domains), asset.Domains),
		"column.exists": hasColumn, "asset.deprecated": asset.Deprecation != nil, "asset.properties": properties,
	}
}

// Survey adds a described target's incidents and lineage, which cost more to
// read. It returns the walk, which is nil for an asset that is not known to exist.
func (g *Gate) Survey(ctx context.Context, target *Target) *catalog.Reach {
	if exists, _ := Get[bool](target.Facts, "asset.exists"); !exists {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout())
	defer cancel()
	if incidents, err := g.Catalog.Incidents(ctx, target.URN); err == nil {
		target.Facts["asset.incidents"] = len(slices.DeleteFunc(incidents, func(i catalog.Incident) bool { return strings.HasPrefix(i.Type, "COUNTERFOIL") }))
	}
	reach := g.Catalog.Descendants(ctx, target.URN, math.MaxInt, maxConsumers)
	direct, total, nearest := 0, 0, map[string]int{}
	for _, entity := range reach.Order {
		// The proxy registers agents as readers, which must not make the next write riskier.
		if entityType := urn.Type(entity); entityType != "aiAgent" {
			total++
			if reach.Hops[entity] == 1 {
				direct++
			}
			if nearest[entityType] == 0 {
				nearest[entityType] = reach.Hops[entity]
			}
		}
	}
	if !slices.Contains(reach.Unfollowed, target.URN) {
		target.Facts["lineage.direct"] = direct
	}
	if reach.Complete() {
		target.Facts["lineage.total"], target.Facts["lineage.nearest"] = total, nearest
	}
	return reach
}
