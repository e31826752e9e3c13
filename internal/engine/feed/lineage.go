package feed

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Sighting is the lineage that a source had at one time. Its times are those of a [catalog.Version].
type Sighting struct {
	Outlines    map[string]*catalog.Outline
	Seen, After time.Time
	Former      bool
	// OfPart says that the source knows only one of the jobs that may write each asset.
	OfPart bool
}

// See stores the lineage in a snapshot as seen now.
func See(ctx context.Context, l *ledger.Ledger, snapshot *catalog.Snapshot) error {
	sighting := Sighting{Outlines: snapshot.Outlines(), Seen: time.Now()}
	// The ledger usually has this lineage already, which can be found out without the lock.
	news, err := sighting.news(l.Read(ctx))
	if len(news) == 0 {
		return err
	}
	return Update(ctx, l, Catalog, func(tx *Tx) error { return tx.addSighting(sighting) })
}

// History returns the lineage that was seen, followed by that of the present catalog, which may be nil.
func History(l *ledger.Ledger, present *catalog.Catalog) *catalog.History {
	return catalog.NewHistory(archive{l}, present)
}

type archive struct{ ledger *ledger.Ledger }

func (a archive) Versions(ctx context.Context, assets []string) (map[string]catalog.Versions, error) {
	return readVersions(a.ledger.Read(ctx), assets)
}

func (a archive) Children(ctx context.Context, parent string) ([]string, error) {
	if !isStorable(parent) {
		return nil, nil
	}
	return readURNs(a.ledger.Read(ctx), `SELECT DISTINCT v.asset FROM lineage_edges e JOIN lineage_versions v ON v.seq = e.seq WHERE e.parent = ?`, parent)
}

func (a archive) Datasets(ctx context.Context) ([]string, error) {
	return readURNs(a.ledger.Read(ctx), `SELECT DISTINCT asset FROM lineage_versions WHERE asset LIKE 'urn:li:dataset:%'`)
}

// isStorable reports whether a URN is one that a database can index.
func isStorable(entity string) bool {
	return len(entity) <= 2000 && !strings.ContainsFunc(entity, unicode.IsControl) && urn.Valid(entity)
}

func keysOf(urns []string) (keys []any) {
	for _, entity := range urns {
		if isStorable(entity) {
			keys = append(keys, entity)
		}
	}
	return keys
}

func readVersions(s db.Session, assets []string) (map[string]catalog.Versions, error) {
	versions := map[string]catalog.Versions{}
	var asset string
	var body []byte
	err := s.EachIn(`SELECT asset, body FROM lineage_versions WHERE asset IN (*) ORDER BY seq`, keysOf(assets), func() error {
		v := catalog.Version{Outline: new(catalog.Outline)}
		if err := json.Unmarshal(body, &v); err != nil {
			return fmt.Errorf("the ledger's row in lineage_versions for %s is damaged: %w", asset, err)
		}
		versions[asset] = append(versions[asset], v)
		return nil
	}, &asset, &body)
	for _, vs := range versions {
		slices.SortStableFunc(vs, func(a, b catalog.Version) int { return a.Seen.Compare(b.Seen) })
	}
	return versions, err
}

// news returns the versions that the ledger lacks.
func (s Sighting) news(session db.Session) (map[string]catalog.Version, error) {
	stored, err := readVersions(session, slices.Collect(maps.Keys(s.Outlines)))
	if err != nil {
		return nil, err
	}
	news := map[string]catalog.Version{}
	for asset, outline := range s.Outlines {
		v, isNew := stored[asset].News(catalog.Version{Outline: outline, Seen: s.Seen.UTC(), After: s.After.UTC(), Former: s.Former}, s.OfPart)
		if isNew && isStorable(asset) {
			news[asset] = v
		}
	}
	return news, nil
}

func (c *Tx) addSighting(s Sighting) error {
	news, err := s.news(c.tx)
	if len(news) == 0 {
		return err
	}
	progress, err := readProgress(c.tx)
	if err != nil {
		return err
	}
	var versions, edges []any
	for i, asset := range slices.Sorted(maps.Keys(news)) {
		body, err := json.Marshal(news[asset], jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return fmt.Errorf("the lineage of %s: %w", asset, err)
		}
		seq := progress.Lineage + int64(i)
		versions = append(versions, seq, asset, body)
		for _, parent := range keysOf(news[asset].Upstream) {
			edges = append(edges, parent, seq)
		}
	}
	if err := c.tx.Insert(`INSERT INTO lineage_versions (seq, asset, body) VALUES (*)`, versions); err != nil {
		return err
	}
	return c.tx.Insert(`INSERT INTO lineage_edges (parent, seq) VALUES (*)`, edges)
}

func readURNs(s db.Session, query string, args ...any) (urns []string, err error) {
	var entity string
	err = s.Each(query, args, func() error {
		urns = append(urns, entity)
		return nil
	}, &entity)
	return urns, err
}
