package rights

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// maxDescendants keeps a verdict and an outcome within the limits of a receipt.
const maxDescendants = 40_000

// A node is a descendant with what the catalog says about it.
type node struct {
	profile
	urn  string
	hops int
	// parents start with that of a shortest path.
	parents  []string
	children []*node
	missing  []string
	// unresolved is set if an edge on a path to it cannot be accounted for.
	unresolved bool
	// affectedBy is an asset on a path to it, or itself, that uses a lost purpose.
	// Without one, doubtful is set if there might be.
	affectedBy string
	doubtful   bool
}

func (n *node) unresolve(missing string) {
	n.missing = append(n.missing, missing)
	n.unresolved = true
}

// A graph is all that was built from a source, the nearest first.
type graph struct {
	nodes []*node
	// outage is why some lineage could not be read.
	outage error
}

func (x *Executor) readGraph(ctx context.Context, e *Event) (*graph, error) {
	whole := x.Gate.Catalog.Derivations()
	hasSource, err := whole.Exists(ctx, e.Source)
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog: %w", err)
	}
	reach := whole.Descendants(ctx, e.Source, math.MaxInt, maxDescendants)
	switch {
	case len(reach.Order) == maxDescendants && !reach.Complete():
		return nil, fmt.Errorf("the source has more than %d descendants, which is the most that one plan can hold", maxDescendants)
	case slices.Contains(reach.Unfollowed, e.Source):
		return nil, fmt.Errorf("cannot read the source's lineage: %w", reach.Err)
	case !hasSource[e.Source] && len(reach.Order) == 0:
		return nil, fmt.Errorf("the catalog has no %s, so it cannot show what was built from it; check source_urn and the catalog", e.Source)
	case reach.Hops[e.Replacement] > 0:
		return nil, fmt.Errorf("the replacement %s is itself built from the source; name another, or none", e.Replacement)
	}
	urns := slices.Clone(reach.Order)
	for _, asset := range slices.Sorted(maps.Keys(x.Bindings)) {
		if reach.Hops[asset] == 0 && asset != e.Source && slices.Contains(x.Bindings[asset].BuiltFrom, e.Source) {
			urns = append(urns, asset)
		}
	}
	assets, err := x.Gate.Catalog.Assets(ctx, urns...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog: %w", err)
	}
	g, byURN := &graph{outage: reach.Err}, make(map[string]*node, len(urns))
	for _, entity := range urns {
		n := &node{profile: readProfile(entity, assets[entity]), urn: entity, hops: reach.Hops[entity], parents: reach.Parents[entity]}
		if n.hops == 0 {
			n.missing = append(n.missing, missingPath)
		} else if assets[entity] == nil {
			n.unresolve(missingEntity)
		}
		g.nodes = append(g.nodes, n)
		byURN[entity] = n
	}
	known, err := g.checkUpstreams(ctx, whole, e, reach)
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog: %w", err)
	}
	for _, n := range g.nodes {
		for _, parent := range n.parents {
			if above := byURN[parent]; above != nil {
				above.children = append(above.children, n)
			}
		}
	}
	g.spreadEvidence(e)
	for _, entity := range reach.Unfollowed {
		byURN[entity].unresolve(missingLineage)
	}
	// What was deleted matters only if something that was not is built from it.
	matters := map[string]bool{}
	spread(g.nodes, func(n *node) bool {
		matters[n.urn] = assets[n.urn] != nil || !known[n.urn] || n.hops == 0 || slices.Contains(n.missing, missingLineage)
		return matters[n.urn]
	}, func(n *node, reach func(*node)) {
		for _, parent := range n.parents {
			if above := byURN[parent]; above != nil && !matters[parent] {
				matters[parent] = true
				reach(above)
			}
		}
	})
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool { return !matters[n.urn] })
	return g, nil
}

// checkUpstreams reads each descendant's own word on its inputs, which never lags.
// An input that the catalog lacks may be built from the source, for any purpose.
// It returns which entities the catalog has.
func (g *graph) checkUpstreams(ctx context.Context, whole *catalog.Catalog, e *Event, reach *catalog.Reach) (map[string]bool, error) {
	upstreams, errs := make([][]string, len(reach.Order)), make([]error, len(reach.Order))
	var reading errgroup.Group
	reading.SetLimit(8)
	for i, entity := range reach.Order {
		reading.Go(func() error {
			upstreams[i], errs[i] = whole.Upstream(ctx, entity)
			return nil
		})
	}
	_ = reading.Wait() // Each error is kept beside its entity.
	named := slices.Concat(append(upstreams, reach.Order)...)
	slices.Sort(named)
	known, err := whole.Exists(ctx, slices.Compact(named)...)
	if err != nil {
		return nil, err
	}
	for i, n := range g.nodes[:len(reach.Order)] {
		g.outage = cmp.Or(g.outage, errs[i])
		if errs[i] != nil {
			n.unresolve(missingLineage)
		}
		others := slices.Clone(n.parents[1:])
		for _, above := range upstreams[i] {
			switch {
			case above == n.parents[0] || above == n.urn || above == e.Replacement:
			case above == e.Source || reach.Hops[above] > 0:
				others = append(others, above)
			case !known[above]:
				n.unresolve(missingUpstream + " " + above)
			}
		}
		slices.Sort(others)
		n.parents = append(n.parents[:1:1], slices.Compact(others)...)
	}
	return known, nil
}

// spreadEvidence carries what is known and what is not down every path.
func (g *graph) spreadEvidence(e *Event) {
	g.spreadDown(func(n *node) bool { return n.unresolved }, func(_, to *node) { to.unresolve(missingAbove) })
	for _, n := range g.nodes {
		uses, missing := e.usesLost(&n.profile)
		n.doubtful = missing != ""
		if n.doubtful {
			n.missing = append(n.missing, missing)
		} else if uses {
			n.affectedBy = n.urn
		}
	}
	g.spreadDown(func(n *node) bool { return n.affectedBy != "" }, func(from, to *node) { to.affectedBy = from.affectedBy })
	g.spreadDown(func(n *node) bool { return n.doubtful }, func(_, to *node) {
		if to.affectedBy == "" {
			to.missing = append(to.missing, missingUseAbove)
			to.doubtful = true
		}
	})
}

// spreadDown calls mark for each unmarked child of a marked node.
func (g *graph) spreadDown(marked func(*node) bool, mark func(from, to *node)) {
	spread(g.nodes, marked, func(n *node, reach func(*node)) {
		for _, child := range n.children {
			if marked(child) {
				continue
			}
			mark(n, child)
			if marked(child) {
				reach(child)
			}
		}
	})
}

// spread visits the nodes that start picks, and then those that a visit reaches.
// It is linear, and ends on a cycle, as long as visit reaches no node twice.
func spread(nodes []*node, start func(*node) bool, visit func(n *node, reach func(*node))) {
	queue := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !start(n) })
	for i := 0; i < len(queue); i++ {
		visit(queue[i], func(n *node) { queue = append(queue, n) })
	}
}
