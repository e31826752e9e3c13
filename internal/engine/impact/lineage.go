package impact

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	maxDownstream = 20_000
	// maxTurns bounds the changes of lineage that are told apart. Before them, all that ever held counts.
	maxTurns = 32
	// lineageTimeout bounds how long lineage can hold up the direct findings.
	lineageTimeout = time.Minute
)

// A tracer reads lineage for campaigns. It keeps what it has read, so make one for each piece of work.
type tracer struct {
	ledger *ledger.Ledger
	// present may be nil.
	present *catalog.Catalog
	hops    int
	sources usage.SourceTables
	history *catalog.History
	// ever has all the lineage that has held at some time.
	ever     *catalog.Catalog
	lineages map[string]*catalog.Lineage
	used     *usedTables
}

// usedTables are the datasets that runs name, and the keys of their names without a URN.
type usedTables struct{ datasets, names []string }

func newTracer(l *ledger.Ledger, present *catalog.Catalog, settings Settings) *tracer {
	history := feed.History(l, present)
	return &tracer{
		ledger: l, present: present, hops: settings.LineageHops, sources: settings.SourceTables, history: history,
		ever: history.Between(time.Time{}, time.Time{}), lineages: map[string]*catalog.Lineage{},
	}
}

// travels reports whether the changes bear on what is downstream of the asset.
func (c *campaign) travels() bool {
	return c.Asset != "" && slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool {
		return materiality.Travels(each.Kind) && !strings.HasPrefix(each.Cause, change.CauseRights)
	})
}

// walk finds what is downstream of a campaign's asset, and what may be. If the catalog
// fails, the campaign keeps what was found and has a gap.
func (t *tracer) walk(ctx context.Context, c *campaign) error {
	c.Sources, c.Reach, c.Gaps, c.LineageSealed = map[string]string{}, nil, nil, false
	ctx, cancel := context.WithTimeout(ctx, lineageTimeout)
	defer cancel()
	err := t.trace(ctx, c)
	if err != nil {
		c.Gaps = []string{GapLineageUnavailable}
	}
	c.Downstream, c.subject = len(c.Sources), nil
	return err
}

func (t *tracer) trace(ctx context.Context, c *campaign) error {
	if t.hops == 0 || !c.travels() {
		return nil
	}
	progress, err := feed.ProgressOf(ctx, t.ledger)
	if err != nil {
		return err
	}
	namesOnly := t.present == nil && progress.Lineage == 0
	t.ever.Forget(c.Asset)
	spread := &catalog.Spread{}
	if columns := c.columns(progress.Lineage > 0); columns != nil {
		spread = t.ever.Spread(ctx, c.Asset, columns, t.hops, maxDownstream)
	} else {
		spread.Reach = t.ever.Descendants(ctx, c.Asset, t.hops, maxDownstream)
	}
	for entity, parents := range spread.Parents {
		c.Sources[entity] = parents[0]
	}
	if spread.Err != nil {
		return spread.Err
	}
	if !spread.Complete() || !namesOnly && t.lostWithAsset(ctx, c) {
		c.Gaps = []string{GapLineageIncomplete}
	}
	if !c.rules().FollowsLinks() {
		return nil
	}
	c.Reach = &statement.Reach{Siblings: spread.Siblings[c.Asset], SourceTables: t.sources, NamesOnly: namesOnly}
	if err := t.findGenerated(ctx, c); err != nil {
		return err
	}
	if err := t.describe(ctx, c, spread); err != nil {
		return err
	}
	if err := t.findApart(ctx, c); err != nil {
		return err
	}
	return t.sortByOrigin(ctx, c)
}

// columns returns those that the changes are to, or nil if they can reach any column
// downstream. Lineage from after a change to a schema does not say where a column went
// before it, so that needs the lineage to have been recorded.
func (c *campaign) columns(recorded bool) (columns []string) {
	for _, each := range c.Changes {
		if !materiality.Travels(each.Kind) {
			continue
		}
		if each.Field == "" || !c.rules().FollowsLinks() || !recorded && !each.Fault() && c.ID != "" {
			return nil
		}
		columns = append(columns, each.Field)
	}
	return columns
}

// lostWithAsset reports whether deleting an asset for good may have taken its lineage with it.
func (t *tracer) lostWithAsset(ctx context.Context, c *campaign) bool {
	if len(c.Sources) > 0 || !slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Kind == change.AssetRemoved }) {
		return false
	}
	exists, err := t.ever.Exists(ctx, c.Asset)
	return err != nil || !exists[c.Asset]
}

func (t *tracer) describe(ctx context.Context, c *campaign, spread *catalog.Spread) error {
	if len(spread.Order) == 0 {
		return nil
	}
	c.Reach.Downstream = map[string]statement.Descendant{}
	var assets map[string]*catalog.Asset
	if slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Fault() }) {
		var err error
		if assets, err = t.ever.Assets(ctx, spread.Order...); err != nil {
			return err
		}
	}
	for _, entity := range spread.Order {
		d := statement.Descendant{Parents: slices.Sorted(slices.Values(spread.Parents[entity])), Siblings: spread.Siblings[entity]}
		d.Transient = slices.Contains(transientTypes, urn.Type(entity)) || assets[entity] != nil && assets[entity].Storage == catalog.View
		if effect, known := spread.Effects[entity]; known && !effect.All && !effect.Unknown {
			d.Narrowed, d.Columns = true, effect.Columns
		}
		c.Reach.Downstream[entity] = d
	}
	return nil
}

// transientTypes are the types of entity that hold no data of their own.
var transientTypes = []string{"dataJob", "dataFlow", "chart", "dashboard", "query", "schemaField", "dataProcess", "metric", "semanticModel", "api", "service"}

// findApart notes when each descendant was not built from the asset.
func (t *tracer) findApart(ctx context.Context, c *campaign) error {
	turns, err := t.history.Turns(ctx, slices.Collect(maps.Keys(c.Sources))...)
	if len(turns) == 0 || err != nil {
		return err
	}
	bounds := slices.Concat([]time.Time{{}}, turns, []time.Time{{}})
	for i := max(len(bounds)-1-maxTurns, 0); i < len(bounds)-1; i++ {
		period := statement.Period{From: bounds[i].UTC(), Until: bounds[i+1].UTC()}
		from, until := period.From, period.Until
		if !from.IsZero() {
			from = from.Add(time.Nanosecond)
		}
		if !until.IsZero() {
			until = until.Add(-time.Nanosecond)
		}
		reach := t.history.Between(from, until).Descendants(ctx, c.Asset, t.hops, maxDownstream)
		if reach.Err != nil {
			return reach.Err
		}
		for entity, d := range c.Reach.Downstream {
			if reach.Complete() && reach.Hops[entity] == 0 {
				d.Apart = append(d.Apart, period)
				c.Reach.Downstream[entity] = d
			}
		}
	}
	return nil
}

func (t *tracer) usedTables(ctx context.Context) (*usedTables, error) {
	if t.used != nil {
		return t.used, nil
	}
	assets, err := t.ledger.Names(ctx, ledger.Assets)
	if err != nil {
		return nil, err
	}
	names, err := t.ledger.Names(ctx, ledger.Unresolved)
	if err != nil {
		return nil, err
	}
	tables, err := t.ledger.Names(ctx, ledger.Tables)
	if err != nil {
		return nil, err
	}
	t.used = &usedTables{
		datasets: slices.DeleteFunc(assets, func(asset string) bool { return urn.Type(asset) != "dataset" }),
		// The others are those of indexes, stores and services.
		names: slices.DeleteFunc(names, func(name string) bool { return !set.InSorted(tables, strings.ToLower(urn.Display(name))) }),
	}
	return t.used, nil
}

// sortByOrigin says of each table that runs have used whether all that it is built from is known.
func (t *tracer) sortByOrigin(ctx context.Context, c *campaign) error {
	used, err := t.usedTables(ctx)
	if err != nil {
		return err
	}
	datasets := slices.Clone(used.datasets)
	if len(used.names) > 0 {
		c.Reach.Names = used.names
		all, err := t.ever.Datasets(ctx)
		if err != nil {
			return err
		}
		for _, entity := range all {
			if dataset, ok := urn.ParseDataset(entity); ok && set.InSorted(used.names, usage.Key(dataset.Name)) {
				datasets = append(datasets, entity)
			}
		}
	}
	o := &origins{tracer: t, c: c, traced: map[string]bool{}}
	if err := o.excludeUpstream(ctx); err != nil {
		return err
	}
	for _, entity := range slices.Compact(slices.Sorted(slices.Values(datasets))) {
		traced, err := o.isTraced(ctx, entity)
		switch {
		case err != nil:
			return err
		case entity == c.Asset:
		case traced:
			c.Reach.Traced = append(c.Reach.Traced, entity)
		default:
			c.Reach.Untraced = append(c.Reach.Untraced, entity)
		}
	}
	return nil
}

func (t *tracer) lineageOf(ctx context.Context, entity string) (*catalog.Lineage, error) {
	if l := t.lineages[entity]; l != nil {
		return l, nil
	}
	l, err := t.ever.Lineage(ctx, entity)
	if err != nil {
		return nil, err
	}
	if !l.Known && t.sources.HasDataset(entity) {
		built, err := t.isBuilt(ctx, entity, l)
		if err != nil {
			return nil, err
		}
		l.Known = !built
	}
	t.lineages[entity] = l
	return l, nil
}

// isBuilt reports whether the catalog shows, under any URN of a table, that it is built from
// something whatever the settings say: as a view is, or a model whose SQL could not be read.
func (t *tracer) isBuilt(ctx context.Context, table string, l *catalog.Lineage) (bool, error) {
	siblings, err := t.ever.Siblings(ctx, table)
	if err != nil {
		return false, err
	}
	assets, err := t.ever.Assets(ctx, append(siblings, table)...)
	for _, asset := range assets {
		if asset != nil && (asset.Storage == catalog.View || asset.Definition != nil || len(l.Upstream) > 0) {
			return true, nil
		}
	}
	return false, err
}

// origins tells whether an entity can rest on a campaign's asset in a way that its lineage lacks.
type origins struct {
	*tracer
	c      *campaign
	traced map[string]bool
}

// excludeUpstream takes it that what the asset is built from is not built from it, unless
// the lineage shows a cycle.
func (o *origins) excludeUpstream(ctx context.Context) error {
	for _, own := range append([]string{o.c.Asset}, o.c.Reach.Siblings...) {
		o.traced[own] = true
	}
	upstream := maps.Clone(o.traced)
	for queue := []string{o.c.Asset}; len(queue) > 0 && len(upstream) <= maxDownstream; queue = queue[1:] {
		l, err := o.lineageOf(ctx, queue[0])
		if err != nil || queue[0] != o.c.Asset && slices.Contains(l.Upstream, o.c.Asset) {
			return err
		}
		for _, parent := range l.Upstream {
			if !upstream[parent] {
				upstream[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	o.traced = upstream
	return nil
}

// isTraced searches upstream. It remembers only what it has seen whole, since lineage can have cycles.
func (o *origins) isTraced(ctx context.Context, entity string) (bool, error) {
	queue, seen := []string{entity}, map[string]bool{entity: true}
	for i := 0; i < len(queue); i++ {
		if o.traced[queue[i]] {
			continue
		}
		l, err := o.lineageOf(ctx, queue[i])
		if err != nil || !l.Known {
			return false, err
		}
		for _, parent := range l.Upstream {
			// The walk downstream stopped short of it.
			affected := parent == o.c.Asset || slices.Contains(o.c.Reach.Siblings, parent) || o.c.Sources[parent] != ""
			if affected && o.c.Sources[queue[i]] == "" {
				return false, nil
			}
			if !seen[parent] {
				seen[parent] = true
				queue = append(queue, parent)
			}
		}
	}
	for _, each := range queue {
		o.traced[each] = true
	}
	return true, nil
}

// addSources adds the entities that the campaign's lineage lacks.
func (c *campaign) addSources(sources map[string]string) {
	for entity, source := range sources {
		if c.Sources[entity] == "" && entity != c.Asset {
			c.Sources[entity] = source
		}
	}
	c.Downstream, c.subject = len(c.Sources), nil
}
