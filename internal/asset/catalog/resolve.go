package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unique"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/cache"
)

const (
	cachedTables = 50_000
	// listingTTLs is how many times longer than other answers the list of all
	// datasets is kept. A dataset with an expected name is found without it.
	listingTTLs    = 10
	listingTimeout = 20 * time.Minute
	maxNameBytes   = 512
)

// A Table is what a run says about a table that it used. Only Name is required.
type Table struct {
	// Name is as the SQL spells it, unquoted, with its parts joined by dots.
	Name string
	// System and Database are the span's db.system.name and db.namespace.
	System, Database string
	// Environment is the run's deployment.environment.name.
	Environment string
}

// An Outcome says how many datasets a table can be.
type Outcome int

// The outcomes of a resolution.
const (
	Absent Outcome = iota
	Resolved
	Ambiguous
)

func (o Outcome) String() string { return [...]string{"absent", "resolved", "ambiguous"}[o] }

// A Resolution is the catalog's answer for a table.
type Resolution struct {
	Outcome Outcome
	// URN is set if the table is Resolved, and Candidates, sorted, if it is
	// Ambiguous.
	URN        string
	Candidates []string
}

// A Resolver finds the dataset that a table's name means. It is safe for
// concurrent use, and a repeated question costs one look into a map.
type Resolver struct {
	catalog  *Catalog
	settings Settings
	answers  *cache.Cache[question, Resolution]
	listings *cache.Cache[uint64, *listing]
	latest   atomic.Pointer[listing]
	// generation is the catalog's at the last question.
	generation atomic.Uint64
}

type question struct {
	Table
	generation uint64
}

// A listing holds all datasets by the last part of their names, in lower case.
type listing struct {
	byTable map[string][]string
	read    time.Time
	edition uint64
}

// NewResolver checks settings and returns a resolver.
func NewResolver(catalog *Catalog, settings Settings) (*Resolver, error) {
	settings, err := settings.normalized()
	if err != nil {
		return nil, err
	}
	r := &Resolver{catalog: catalog, settings: settings}
	r.answers = cache.New(cachedTables, catalog.ttl, cache.OneByOne(r.resolve))
	r.listings = cache.New(1, listingTTLs*catalog.ttl, cache.OneByOne(r.list))
	r.listings.Timeout = listingTimeout
	return r, nil
}

// Resolve returns the one dataset that the catalog confirms for a table, or says
// that there is none or several. An error means that the catalog could not be
// read before ctx ended; the read goes on for later calls.
func (r *Resolver) Resolve(ctx context.Context, table Table) (Resolution, error) {
	if table.Name == "" || len(table.Name) > maxNameBytes {
		return Resolution{}, nil
	}
	generation := r.catalog.generation.Load()
	if r.generation.Swap(generation) != generation {
		r.answers.ForgetAll() // Nobody will ask for them again.
	}
	// The copy keeps the cache from holding on to all of the run that the names are part of.
	return r.answers.Get(ctx, question{unique.Make(table).Value(), generation})
}

func (r *Resolver) resolve(ctx context.Context, q question) (Resolution, error) {
	m := newMatcher(q.Table, r.settings.locate(q.Table))
	name := strings.ToLower(q.Name)
	if mapped := cmp.Or(r.settings.Tables[strings.ToLower(m.Database)+"."+name], r.settings.Tables[name]); mapped != "" {
		confirmed, err := r.confirm(ctx, []string{mapped})
		return resolutionOf(confirmed), err
	}
	// The list lags, so the likeliest names are also asked for directly.
	leads := m.guesses()
	if !r.settings.ExactNames {
		all, err := r.listing(ctx)
		if err != nil {
			return Resolution{}, err
		}
		leads = union(leads, all.byTable[lastPart(urn.Encode(name))])
	}
	confirmed, err := r.confirm(ctx, slices.DeleteFunc(leads, func(lead string) bool { return !m.match(lead).fits }))
	if err != nil {
		return Resolution{}, err
	}
	chosen := m.choose(confirmed)
	if len(chosen) > 1 {
		chosen, err = r.catalog.Distinct(ctx, chosen)
	}
	return resolutionOf(chosen), err
}

// confirm keeps the datasets that exist now.
func (r *Resolver) confirm(ctx context.Context, datasets []string) ([]string, error) {
	exists, err := r.catalog.Exists(ctx, datasets...)
	return slices.DeleteFunc(datasets, func(dataset string) bool { return !exists[dataset] }), err
}

func resolutionOf(datasets []string) Resolution {
	switch len(datasets) {
	case 0:
		return Resolution{Outcome: Absent}
	case 1:
		return Resolution{Outcome: Resolved, URN: datasets[0]}
	}
	return Resolution{Outcome: Ambiguous, Candidates: datasets}
}

// listing goes on with the last list while a new one is read, which can take
// minutes, unless that list is long out of date.
func (r *Resolver) listing(ctx context.Context) (*listing, error) {
	edition := r.catalog.edition()
	if latest := r.latest.Load(); latest != nil && latest.edition == edition && time.Since(latest.read) < 3*listingTTLs*r.catalog.ttl {
		r.listings.Prefetch(edition)
		return latest, nil
	}
	return r.listings.Get(ctx, edition)
}

func (r *Resolver) list(ctx context.Context, edition uint64) (*listing, error) {
	datasets, err := r.catalog.source.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	all := &listing{byTable: map[string][]string{}, read: time.Now(), edition: edition}
	for _, name := range datasets {
		if dataset, ok := urn.ParseDataset(name); ok {
			table := lastPart(dataset.Name)
			all.byTable[table] = append(all.byTable[table], name)
		}
	}
	r.latest.Store(all)
	return all, nil
}

func lastPart(name string) string {
	return strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
}
