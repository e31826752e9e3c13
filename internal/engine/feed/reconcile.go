package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// entitiesPerRead keeps an answer full of schemas small.
const entitiesPerRead = 100

// A Reconciler finds the changes whose events were lost, by comparing what
// DataHub holds with what was last seen. Meet and Run may overlap, though
// neither with itself.
type Reconciler struct {
	Store  *Store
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
	for batch := range slices.Chunk(slices.DeleteFunc(assets, func(asset string) bool { return r.met[asset] }), entitiesPerRead) {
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

// Run rereads every asset that receipts depend on, with its incidents and
// assertions, and returns the sets that no event had brought.
func (r *Reconciler) Run(ctx context.Context) (sets []ledger.ChangeSet, err error) {
	started := time.Now()
	assets, err := r.Store.Ledger.WatchedAssets(ctx)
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
	readAll(assets)
	if !outage(err) {
		causes, failure := r.causesOf(ctx, assets)
		err = cmp.Or(err, failure)
		readAll(causes)
	}
	noted := r.Store.amend(ctx, Reconcile, func(feed *ledger.Feed) {
		if err != nil {
			feed.Failure = err.Error()
		} else {
			feed.SeenUntil, feed.Failure = started, ""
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
		if !slices.Contains([]string{"dataset", "chart", "dashboard", "dataFlow", "dataJob", "mlModel", "mlFeature"}, urn.Type(asset)) || !urn.Valid(asset) {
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
		err := r.Store.Ledger.EachTrack(ctx, aspect, func(entity string, body []byte) error {
			track, err := parseTrack(entity, body)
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

// read observes entities as DataHub holds them now: all their aspects, or only
// those that have never been seen.
func (r *Reconciler) read(ctx context.Context, entities []string, unseenOnly bool) ([]ledger.ChangeSet, error) {
	known, err := r.Store.Ledger.Tracks(ctx, entities)
	if err != nil {
		return nil, err
	}
	byType := map[string][]string{}
	for _, entity := range entities {
		if len(mcl.Aspects(entity)) > 0 {
			byType[urn.Type(entity)] = append(byType[urn.Type(entity)], entity)
		}
	}
	d := new(Delivery)
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		held, err := r.Client.Get(ctx, byType[kind], mcl.Aspects(byType[kind][0])...)
		if err != nil {
			return nil, err
		}
		for _, entity := range byType[kind] {
			d.addReading(entity, held[entity], known[entity])
		}
	}
	if unseenOnly {
		d.observations = slices.DeleteFunc(d.observations, func(o change.Observation) bool { return known[o.Entity][o.Aspect] != nil })
	}
	if len(d.observations) == 0 && len(d.Unreadable) == 0 {
		return nil, nil
	}
	var sets []ledger.ChangeSet
	err = r.Store.Ledger.UpdateChanges(ctx, Reconcile, func(tx *ledger.ChangeTx) error {
		current, err := tx.Tracks(entities)
		if err != nil {
			return err
		}
		// An event that has come in the meantime may be newer than the reading.
		sets, err = observe(tx, slices.DeleteFunc(d.observations, func(o change.Observation) bool {
			return !bytes.Equal(current[o.Entity][o.Aspect], known[o.Entity][o.Aspect])
		}))
		for _, set := range sets {
			r.Store.forget([]string{set.Asset()})
		}
		return cmp.Or(err, tx.Keep(d.Unreadable...))
	})
	if err != nil {
		return nil, err
	}
	logDelivery(r.Log, Reconcile, d, sets)
	return sets, nil
}

// addReading observes one entity, which has no aspects if DataHub lacks it.
func (d *Delivery) addReading(entity string, held datahub.Entity, known map[string][]byte) {
	now := change.Position{At: time.Now()}
	deletion, _ := mcl.Deleted(entity)
	if len(held.Aspects) == 0 || deletion.Aspect == mcl.AssertionAspect && held.Removed() {
		// What DataHub was never seen to hold has not been deleted from it.
		if known[deletion.Aspect] != nil {
			deletion.Source, deletion.Position = change.Read, now
			if deletion.Aspect == mcl.AssertionAspect {
				deletion.Source = change.Sampled
			}
			d.observations = append(d.observations, deletion)
		}
		return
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
		case present:
			o.At = cmp.Or(stored.Modified, o.At)
			o.Version, _ = strconv.ParseInt(stored.Version, 10, 64) // Old rows have none.
			o.After, err = mcl.Reduce(entity, name, stored.Value)
		default:
			matters = known[name] != nil || name == urn.KeyAspect(urn.Type(entity))
		}
		if err != nil {
			d.Unreadable = append(d.Unreadable, ledger.UnreadableEvent{Reason: entity + ": " + err.Error(), Body: held.Aspects[name].Value})
		} else if matters {
			d.observations = append(d.observations, o)
		}
	}
}
