package impact

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// mendedAt returns when the last of the campaign's faults ended. It is zero until one has,
// and [materiality.Forever] while another lasts.
func (c *campaign) mendedAt() (latest time.Time) {
	lasts := false
	for _, each := range c.Changes {
		if each.Fault() {
			latest, lasts = later(latest, each.Until), lasts || each.Until.IsZero()
		}
	}
	if lasts && !latest.IsZero() {
		return materiality.Forever
	}
	return latest
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// learnRebuilds works out until when each entity downstream was bad, and reports whether that is news.
func (c *campaign) learnRebuilds(ctx context.Context, l *ledger.Ledger) (news bool, err error) {
	if len(c.Sources) == 0 || !c.rules().FollowsLinks() || c.Reach == nil && c.mendedAt().IsZero() {
		return false, nil
	}
	if c.Reach == nil {
		c.Reach = new(statement.Reach)
	}
	m := &mending{c: c, ledger: l, mended: c.mendedAt(), done: map[string]statement.Descendant{}}
	for _, entity := range slices.Sorted(maps.Keys(c.Sources)) {
		d, err := m.of(ctx, entity)
		if err != nil {
			return false, err
		}
		before := c.Reach.Downstream[entity]
		news = news || !d.BadUntil.Equal(before.BadUntil) || !d.UnknownUntil.Equal(before.UnknownUntil)
	}
	if news {
		c.Reach.Downstream, c.LineageSealed, c.subject = m.done, false, nil
	}
	return news, nil
}

// A mending follows the end of a fault downstream.
type mending struct {
	c      *campaign
	ledger *ledger.Ledger
	mended time.Time
	done   map[string]statement.Descendant
}

func (m *mending) of(ctx context.Context, entity string) (statement.Descendant, error) {
	if d, known := m.done[entity]; known {
		return d, nil
	}
	d := m.c.Reach.Downstream[entity]
	d.BadUntil, d.UnknownUntil = m.mended, m.mended
	if m.c.Sources[entity] == "" {
		return d, nil
	}
	m.done[entity] = d // A cycle comes back to this.
	if m.mended.IsZero() {
		return d, nil
	}
	for _, parent := range append([]string{m.c.Sources[entity]}, d.Parents...) {
		p, err := m.of(ctx, parent)
		if err != nil {
			return d, err
		}
		// The fault reaches nothing through a parent of which it reaches no column.
		if !p.Narrowed || len(p.Columns) > 0 {
			d.BadUntil, d.UnknownUntil = later(d.BadUntil, p.BadUntil), later(d.UnknownUntil, p.UnknownUntil)
		}
	}
	var err error
	if !d.Transient {
		d.BadUntil, d.UnknownUntil, err = m.rebuilt(ctx, entity, d.BadUntil, d.UnknownUntil)
	}
	m.done[entity] = d
	return d, err
}

// rebuilt takes the times of what a table is built from, and returns its own.
func (m *mending) rebuilt(ctx context.Context, table string, bad, unknown time.Time) (badUntil, unknownUntil time.Time, err error) {
	siblings := m.c.Reach.Downstream[table].Siblings
	first, err := feed.RebuildAfter(ctx, m.ledger, table, bad, siblings...)
	if err != nil {
		return bad, unknown, err
	}
	if stated := m.c.RebuiltAt; !first.Reported && !stated.IsZero() {
		return later(bad, stated), later(unknown, stated), nil
	}
	if !first.Reported {
		return bad, materiality.Forever, nil
	}
	sure, err := feed.RebuildAfter(ctx, m.ledger, table, unknown, siblings...)
	return doneAt(first), doneAt(sure), err
}

func doneAt(b feed.Build) time.Time {
	if !b.Found {
		return materiality.Forever
	}
	return b.At
}
