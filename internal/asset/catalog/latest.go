package catalog

import (
	"context"
	"sync/atomic"
	"time"
)

// latest is a [Source] that answers from the last snapshot that it was given.
type latest struct {
	snapshot atomic.Pointer[Snapshot]
	// edition counts the snapshots.
	edition atomic.Uint64
	// unread is the answer until there is one.
	unread error
}

// Unread returns a catalog that fails with reason until [Catalog.Replace] is called.
func Unread(reason error) *Catalog {
	const forever = 365 * 24 * time.Hour
	source := &latest{unread: reason}
	return &Catalog{source: source, ttl: forever, snapshots: source}
}

// Replace makes a catalog from [Unread] or [Snapshot.Catalog] answer from another snapshot.
func (c *Catalog) Replace(s *Snapshot) {
	c.snapshots.snapshot.Store(s)
	c.snapshots.edition.Add(1)
	c.generation.Add(1)
}

// Snapshot returns what the catalog answers from, or nil if that was not read whole. The catalog may be nil.
func (c *Catalog) Snapshot() *Snapshot {
	if c == nil || c.snapshots == nil {
		return nil
	}
	return c.snapshots.snapshot.Load()
}

// Spelling returns a dataset's URN as the catalog's snapshot spells it, since sources
// differ in letter case. The catalog may be nil.
func (c *Catalog) Spelling(dataset string) string {
	s := c.Snapshot()
	if s == nil || s.assets[dataset] != nil {
		return dataset
	}
	if known := s.spellings()[identity(dataset)]; len(known) == 1 {
		return known[0]
	}
	return dataset
}

func (c *Catalog) edition() uint64 {
	if c.snapshots == nil {
		return 0
	}
	return c.snapshots.edition.Load()
}

func (c *Catalog) functions(name string) []string {
	if s := c.Snapshot(); s != nil {
		return s.functions[name]
	}
	return nil
}

func (l *latest) Entities(ctx context.Context, urns []string) ([]*Asset, error) {
	if s := l.snapshot.Load(); s != nil {
		return s.Entities(ctx, urns)
	}
	return nil, l.unread
}

func (l *latest) Holders(ctx context.Context, target string, role Role) ([]string, error) {
	if s := l.snapshot.Load(); s != nil {
		return s.Holders(ctx, target, role)
	}
	return nil, l.unread
}

func (l *latest) Datasets(ctx context.Context) ([]string, error) {
	if s := l.snapshot.Load(); s != nil {
		return s.Datasets(ctx)
	}
	return nil, l.unread
}

func (*latest) Forget(string) {}
