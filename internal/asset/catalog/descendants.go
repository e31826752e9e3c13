package catalog

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// concurrentReads bounds the questions that one walk has open.
const concurrentReads = 8

// A Reach is what lies downstream of an entity.
type Reach struct {
	Root string
	// Order lists the descendants, the nearest first. The root and its siblings are never among them.
	Order []string
	// Siblings holds the other URNs of the root and of each descendant that has any.
	Siblings map[string][]string
	// Hops is the length of each descendant's shortest path.
	Hops map[string]int
	// Parents holds every edge that was seen, with that of a shortest path first.
	Parents map[string][]string
	// Unfollowed are the entities that may have more children than were found,
	// because a bound was met or Err occurred.
	Unfollowed []string
	Err        error
}

// Complete reports whether the walk came to its natural end.
func (r *Reach) Complete() bool { return len(r.Unfollowed) == 0 }

// Path returns a shortest path from the root to a descendant, with both ends.
func (r *Reach) Path(descendant string) []string {
	path := []string{descendant}
	for range r.Hops[descendant] {
		path = append(path, r.Parents[path[len(path)-1]][0])
	}
	slices.Reverse(path)
	return path
}

// Descendants walks lineage one hop at a time, for at most so many hops and
// entities. What it cannot read does not stop it from following the rest.
func (c *Catalog) Descendants(ctx context.Context, root string, hops, entities int) *Reach {
	r := &Reach{Root: root, Hops: map[string]int{}, Parents: map[string][]string{}, Siblings: map[string][]string{}}
	twins, err := c.Siblings(ctx, root)
	if err != nil {
		r.Unfollowed, r.Err = []string{root}, err
		return r
	}
	for hop, level := 1, []string{root}; len(level) > 0; hop++ {
		children, errs := c.downstreamOfEach(ctx, level)
		known := len(r.Order)
		for i, parent := range level {
			followed := errs[i] == nil
			r.Err = cmp.Or(r.Err, errs[i])
			for _, child := range children[i] {
				switch isNew := r.Hops[child] == 0; {
				case child == root || child == parent || slices.Contains(twins, child):
					continue
				case isNew && (hop > hops || len(r.Order) == entities):
					followed = false
					continue
				case isNew:
					r.Order = append(r.Order, child)
					r.Hops[child] = hop
				}
				r.Parents[child] = append(r.Parents[child], parent)
			}
			if !followed {
				r.Unfollowed = append(r.Unfollowed, parent)
			}
		}
		level = r.Order[known:]
	}
	groups, err := c.groups(ctx, append([]string{root}, r.Order...))
	if err != nil && r.Complete() {
		r.Unfollowed, r.Err = []string{root}, err
	}
	for entity, group := range groups {
		r.Siblings[entity] = without(group, entity)
	}
	return r
}

// Distinct returns Order with one URN for each asset.
func (r *Reach) Distinct() []string {
	groups := map[string][]string{}
	for entity, twins := range r.Siblings {
		groups[entity] = union(twins, []string{entity})
	}
	return distinct(r.Order, groups)
}

func (c *Catalog) downstreamOfEach(ctx context.Context, entities []string) ([][]string, []error) {
	children, errs := make([][]string, len(entities)), make([]error, len(entities))
	var reading errgroup.Group
	reading.SetLimit(concurrentReads)
	for i, entity := range entities {
		reading.Go(func() error {
			errs[i] = ctx.Err()
			if errs[i] == nil {
				children[i], errs[i] = c.Downstream(ctx, entity)
			}
			return nil
		})
	}
	_ = reading.Wait() // Each error is kept beside its entity.
	return children, errs
}
