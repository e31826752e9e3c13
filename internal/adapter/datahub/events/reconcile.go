package events

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// entitiesPerRead keeps an answer full of schemas small.
const entitiesPerRead = 100

// A Reconciler finds the changes whose events were lost, by comparing what
// DataHub holds with what was last seen. Meet and Run may overlap, though
// neither with itself.
type Reconciler struct {
	Store  *feed.Store
	Client *datahub.Client
	Log    *slog.Logger

	// met are the assets that this process has made sure of a first reading for,
	// among those of the first size receipts.
	met  map[string]bool
	size int64
}

// Meet reads the assets that receipts have begun to depend on, so that there is
// something to compare with later.
func (r *Reconciler) Meet(ctx context.Context) error {
	size, err := r.Store.Ledger.Size(ctx)
	if err != nil || size == r.size {
		return err
	}
	assets, err := r.Store.Ledger.WatchedAssets(ctx)
	if err != nil {
		return err
	}
	if r.met == nil {
		r.met = map[string]bool{}
	}
	assets, err = r.withSiblings(ctx, slices.DeleteFunc(assets, func(asset string) bool { return r.met[asset] }))
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(assets, entitiesPerRead) {
		if _, err := r.read(ctx, batch, true); err != nil {
			return err
		}
		for _, asset := range batch {
			r.met[asset] = true
		}
	}
	r.size = size
	return nil
}

// withSiblings adds the other URNs of assets, on which a change may be reported instead.
func (r *Reconciler) withSiblings(ctx context.Context, assets []string) ([]string, error) {
	datasets := slices.DeleteFunc(slices.Clone(assets), func(asset string) bool { return urn.Type(asset) != "dataset" })
	held, err := r.Client.Get(ctx, datasets, "siblings")
	for _, dataset := range held {
		var named struct {
			Siblings []string `json:"siblings"`
		}
		_ = json.Unmarshal(dataset.Aspects["siblings"].Value, &named) // Most have none.
		assets = append(assets, named.Siblings...)
	}
	return slices.Compact(slices.Sorted(slices.Values(assets))), err
}

// Run rereads every asset that receipts depend on, with its siblings, incidents and
// assertions, and returns the sets that no event had brought.
func (r *Reconciler) Run(ctx context.Context) (sets []feed.StoredSet, err error) {
	started := time.Now()
	assets, err := r.Store.Ledger.WatchedAssets(ctx)
	if err != nil {
		return nil, err
	}
	assets, err = r.withSiblings(ctx, assets)
	readAll := func(entities []string) {
		for batch := range slices.Chunk(entities, entitiesPerRead) {
			found, failure := r.read(ctx, batch, false)
			// One entity that the token may not read must not hide all that follow.
			sets = append(sets, found...)
			err = cmp.Or(err, failure)
			if outage(failure) {
				return
			}
		}
	}
	if !outage(err) {
		readAll(assets)
	}
	if !outage(err) {
		causes, failure := r.causesOf(ctx, assets)
		err = cmp.Or(err, failure)
		readAll(causes)
	}
	noted := r.Store.Amend(ctx, feed.Reconcile, func(state *feed.State) {
		if err != nil {
			state.Failure = err.Error()
		} else {
			state.SeenUntil, state.Failure = started, ""
		}
	})
	return sets, cmp.Or(err, noted)
}

// outage reports whether err would recur for any other entity.
func outage(err error) bool {
	refusal := new(datahub.Error)
	return err != nil && (!errors.As(err, &refusal) || refusal.Status != http.StatusBadRequest && refusal.Status != http.StatusForbidden)
}

// causesOf returns the incidents and assertions on assets: those that DataHub's
// graph knows, whose start may be lost, and those that hold as far as we know,
// whose end may be.
func (r *Reconciler) causesOf(ctx context.Context, assets []string) ([]string, error) {
	causes, watched := map[string]bool{}, map[string]bool{}
	var refused error
	for _, asset := range assets {
		watched[asset] = true
		if !urn.TakesIncidents(asset) || !urn.Valid(asset) {
			continue
		}
		edges, err := r.Client.Incoming(ctx, asset, "IncidentOn", "Asserts")
		refused = cmp.Or(refused, err)
		if outage(err) {
			return nil, err
		}
		for _, edge := range edges {
			causes[edge.Source] = true
		}
	}
	for _, aspect := range []string{mcl.IncidentAspect, mcl.AssertionAspect} {
		err := feed.EachTrack(ctx, r.Store.Ledger, aspect, func(entity string, body []byte) error {
			track, err := feed.ParseTrack(entity, body)
			if err == nil && slices.ContainsFunc(track.State.Marks, func(m change.Mark) bool { return watched[m.Asset] }) {
				causes[entity] = true
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(causes)), refused
}

// alsoRead names, by entity type, the aspects that hold no change and bear on one.
var alsoRead = map[string][]string{"dataset": {metadata.Operation}, "assertion": {metadata.AssertionInfo}}

// read observes entities as DataHub holds them now: all their aspects, or only
// those that have never been seen.
func (r *Reconciler) read(ctx context.Context, entities []string, unseenOnly bool) ([]feed.StoredSet, error) {
	known, err := feed.ReadTracks(ctx, r.Store.Ledger, entities)
	if err != nil {
		return nil, err
	}
	byType := map[string][]string{}
	for _, entity := range entities {
		if len(mcl.Aspects(entity)) > 0 {
			byType[urn.Type(entity)] = append(byType[urn.Type(entity)], entity)
		}
	}
	d := new(feed.Delivery)
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		held, err := r.Client.Get(ctx, byType[kind], append(mcl.Aspects(byType[kind][0]), alsoRead[kind]...)...)
		if err != nil {
			return nil, err
		}
		for _, entity := range byType[kind] {
			addReading(d, entity, held[entity], known[entity])
		}
	}
	if unseenOnly {
		d.Observations = slices.DeleteFunc(d.Observations, func(o change.Observation) bool { return known[o.Entity][o.Aspect] != nil })
	}
	if len(d.Observations)+len(d.Unreadable)+len(d.Rebuilds) == 0 {
		return nil, nil
	}
	sets, err := r.Store.ApplyReading(ctx, d, known)
	if err != nil {
		return nil, err
	}

	d.Log(r.Log, feed.Reconcile, sets)
	return sets, nil
}

// addReading observes one entity, which has no aspects if DataHub lacks it.
func addReading(d *feed.Delivery, entity string, held datahub.Entity, known map[string][]byte) {
	now := change.Position{At: time.Now()}
	deletion, _ := mcl.Deleted(entity)
	if len(held.Aspects) == 0 || deletion.Aspect == mcl.AssertionAspect && held.Removed() {
		// What DataHub was never seen to hold has not been deleted from it.
		if known[deletion.Aspect] != nil {
			deletion.Source, deletion.Position = change.Read, now
			if deletion.Aspect == mcl.AssertionAspect {
				deletion.Source = change.Sampled
			}
			d.Observations = append(d.Observations, deletion)
		}
		return
	}
	if rebuild := mcl.Rebuild(entity, held.Aspects[metadata.Operation].Value); rebuild != nil {
		d.Rebuilds = append(d.Rebuilds, *rebuild)
	}
	for _, name := range mcl.Aspects(entity) {
		o := change.Observation{Entity: entity, Aspect: name, Source: change.Read, Position: now}
		var err error
		matters := true
		switch stored, present := held.Aspects[name]; {
		case name == mcl.AssertionAspect:
			matters = present
			if present {
				o, matters, err = mcl.Run(entity, stored.Value)
			}
			if info, defined := held.Aspects[metadata.AssertionInfo]; defined {
				o.Scope = metadata.ParseScope(entity, info.Value)
			}
		case present:
			// The value holds now, even if its date is wrong.
			if !stored.Modified.IsZero() && !change.InFuture(stored.Modified) {
				o.At = stored.Modified
			}
			o.Version, _ = strconv.ParseInt(stored.Version, 10, 64) // Old rows have none.
			o.After, err = mcl.Reduce(entity, name, stored.Value)
		default:
			matters = known[name] != nil || name == urn.KeyAspect(urn.Type(entity))
		}
		if err != nil {
			d.Unreadable = append(d.Unreadable, feed.UnreadableEvent{Reason: entity + ": " + err.Error(), Body: held.Aspects[name].Value})
		} else if matters {
			d.Observations = append(d.Observations, o)
		}
	}
}
