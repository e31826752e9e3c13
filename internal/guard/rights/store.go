package rights

import (
	"cmp"
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A storedEvent is one version of an event that has been planned.
type storedEvent struct {
	ID      string
	Version int64
	// Digest is the commitment to its content, and Plan is the latest plan for it.
	Digest, Plan string
	// Applied is set once a plan for it has done anything. Its digest then stays.
	Applied bool
	// Round counts how often it was undone.
	Round int64
}

// storedEvents returns the versions of an event, the highest first.
func storedEvents(ctx context.Context, l *ledger.Ledger, id string) ([]storedEvent, error) {
	if err := audit.Holds.Current(ctx, l); err != nil {
		return nil, err
	}
	return readEvents(ctx, l, `WHERE event_id = ? ORDER BY version DESC`, id)
}

// putEvent stores a version, unless it was applied with another digest.
func putEvent(ctx context.Context, l *ledger.Ledger, e storedEvent) error {
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`INSERT INTO rights_events (event_id, version, digest, plan, applied, round, keyed) VALUES (?, ?, ?, ?, 0, 0, 1)
			ON CONFLICT (event_id, version) DO UPDATE SET digest = excluded.digest, plan = excluded.plan
			WHERE rights_events.applied = 0 OR rights_events.digest = excluded.digest`, e.ID, e.Version, e.Digest, e.Plan)
	})
}

// advanceEvent marks a version as applied, and raises its round to e's. It
// reports whether the version still has e's digest.
func advanceEvent(ctx context.Context, l *ledger.Ledger, e storedEvent) (same bool, err error) {
	err = l.Write(ctx, func(tx db.Session) error {
		n, err := tx.Count(`UPDATE rights_events SET applied = 1, round = CASE WHEN round < ? THEN ? ELSE round END
			WHERE event_id = ? AND version = ? AND digest = ?`, e.Round, e.Round, e.ID, e.Version, e.Digest)
		same = n > 0
		return err
	})
	return same, err
}

// put replaces a version, and keeps its latest plan.
func (e storedEvent) put(tx db.Session) error {
	return tx.Exec(`INSERT INTO rights_events (event_id, version, digest, plan, applied, round, keyed) VALUES (?, ?, ?, ?, ?, ?, 1)
		ON CONFLICT (event_id, version) DO UPDATE SET digest = excluded.digest, applied = excluded.applied, round = excluded.round, keyed = 1`,
		e.ID, e.Version, e.Digest, e.Plan, db.Flag(e.Applied), e.Round)
}

func (e storedEvent) remove(tx db.Session) error {
	return tx.Exec(`DELETE FROM rights_events WHERE event_id = ? AND version = ?`, e.ID, e.Version)
}

// A containment says that an event, known by its digest, has had an action started on
// one of an asset's targets.
type containment struct {
	Asset, Target, Event, Action string
	// Done is set once the action has been applied.
	Done bool
}

// containments returns those on an asset.
func containments(ctx context.Context, l *ledger.Ledger, asset string) ([]containment, error) {
	if err := audit.Holds.Current(ctx, l); err != nil {
		return nil, err
	}
	return readContainments(ctx, l, `WHERE asset = ?`, asset)
}

func readContainments(ctx context.Context, l *ledger.Ledger, where string, args ...any) (found []containment, err error) {
	var h containment
	var done int64
	err = l.Read(ctx).Each(`SELECT asset, target, event, action, done FROM rights_holds `+where, args, func() error {
		h.Done = done != 0
		found = append(found, h)
		return nil
	}, &h.Asset, &h.Target, &h.Event, &h.Action, &done)
	return found, err
}

// putContainment adds or replaces a hold.
func putContainment(ctx context.Context, l *ledger.Ledger, h containment) error {
	return l.Write(ctx, h.put)
}

// put also replaces a hold that was rebuilt without its target.
func (h containment) put(tx db.Session) error {
	rebuilt := h
	rebuilt.Target = connector.KindOf(h.Target)
	if rebuilt.Target != h.Target {
		if err := rebuilt.remove(tx); err != nil {
			return err
		}
	}
	return tx.Exec(`INSERT INTO rights_holds (asset, target, event, action, done) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (asset, target, event, action) DO UPDATE SET done = excluded.done`, h.Asset, h.Target, h.Event, h.Action, db.Flag(h.Done))
}

func (h containment) remove(tx db.Session) error {
	return tx.Exec(`DELETE FROM rights_holds WHERE asset = ? AND target = ? AND event = ? AND action = ?`, h.Asset, h.Target, h.Event, h.Action)
}

// releaseContainment removes a hold, and with the last one on a target what was saved for it.
func releaseContainment(ctx context.Context, l *ledger.Ledger, h containment) error {
	return l.Write(ctx, func(tx db.Session) error {
		if err := h.remove(tx); err != nil {
			return err
		}
		return tx.Exec(`DELETE FROM rights_saved WHERE asset = ? AND target = ?
			AND NOT EXISTS (SELECT 1 FROM rights_holds WHERE asset = ? AND target = ?)`, h.Asset, h.Target, h.Asset, h.Target)
	})
}

// savedForUndo returns what was saved for a target, or nil.
func savedForUndo(ctx context.Context, l *ledger.Ledger, asset, target string) (body []byte, err error) {
	_, err = l.Read(ctx).Row(`SELECT body FROM rights_saved WHERE asset = ? AND target = ?`, []any{asset, target}, &body)
	return body, err
}

// saveForUndo replaces what is saved for a target.
func saveForUndo(ctx context.Context, l *ledger.Ledger, asset, target string, body []byte) error {
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`INSERT INTO rights_saved (asset, target, body) VALUES (?, ?, ?)
			ON CONFLICT (asset, target) DO UPDATE SET body = excluded.body`, asset, target, body)
	})
}

func readEvents(ctx context.Context, l *ledger.Ledger, where string, args ...any) (found []storedEvent, err error) {
	var e storedEvent
	var applied int64
	err = l.Read(ctx).Each(`SELECT event_id, version, digest, plan, applied, round FROM rights_events `+where, args, func() error {
		e.Applied = applied != 0
		found = append(found, e)
		return nil
	}, &e.ID, &e.Version, &e.Digest, &e.Plan, &applied, &e.Round)
	return found, err
}

// Upgrade replaces the plain digests by which earlier releases knew events with the
// commitments that the log has.
func Upgrade(ctx context.Context, plans *plan.Service) error {
	events, err := readEvents(ctx, plans.Ledger, `WHERE keyed = 0`)
	if err != nil {
		return err
	}
	for _, e := range events {
		r, err := plans.Intact(ctx, e.Plan)
		if err != nil {
			return err
		}
		commitment := cmp.Or(eventOf(r), e.Digest) // If the plan is damaged, doctor goes on from the log.
		err = plans.Ledger.Write(ctx, func(tx db.Session) error {
			if err := tx.Exec(`UPDATE rights_holds SET event = ? WHERE event = ?`, commitment, e.Digest); err != nil {
				return err
			}
			return tx.Exec(`UPDATE rights_events SET digest = ?, keyed = 1 WHERE event_id = ? AND version = ? AND keyed = 0`, commitment, e.ID, e.Version)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
