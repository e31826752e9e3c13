package ledger

import "context"

// A RightsEvent is one version of an event that has been planned.
type RightsEvent struct {
	ID      string
	Version int64
	// Digest is of its content, and Plan is the latest plan for it.
	Digest, Plan string
	// Applied is set once a plan for it has done anything. Its digest then stays.
	Applied bool
	// Round counts how often it was undone.
	Round int64
}

// RightsEvents returns the versions of an event, the highest first.
func (l *Ledger) RightsEvents(ctx context.Context, id string) (found []RightsEvent, err error) {
	e := RightsEvent{ID: id}
	var applied int64
	err = l.read(ctx).each(`SELECT version, digest, plan, applied, round FROM rights_events WHERE event_id = ? ORDER BY version DESC`, []any{id}, func() error {
		e.Applied = applied != 0
		found = append(found, e)
		return nil
	}, &e.Version, &e.Digest, &e.Plan, &applied, &e.Round)
	return found, err
}

// PutRightsEvent stores a version, unless it was applied with another digest.
func (l *Ledger) PutRightsEvent(ctx context.Context, e RightsEvent) error {
	return l.write(ctx, func(tx session) error {
		return tx.exec(`INSERT INTO rights_events (event_id, version, digest, plan, applied, round) VALUES (?, ?, ?, ?, 0, 0)
			ON CONFLICT (event_id, version) DO UPDATE SET digest = excluded.digest, plan = excluded.plan
			WHERE rights_events.applied = 0 OR rights_events.digest = excluded.digest`, e.ID, e.Version, e.Digest, e.Plan)
	})
}

// AdvanceRightsEvent marks a version as applied, and raises its round to e's. It
// reports whether the version still has e's digest.
func (l *Ledger) AdvanceRightsEvent(ctx context.Context, e RightsEvent) (same bool, err error) {
	err = l.write(ctx, func(tx session) error {
		n, err := tx.count(`UPDATE rights_events SET applied = 1, round = CASE WHEN round < ? THEN ? ELSE round END
			WHERE event_id = ? AND version = ? AND digest = ?`, e.Round, e.Round, e.ID, e.Version, e.Digest)
		same = n > 0
		return err
	})
	return same, err
}

// A Hold says that an event, known by its digest, has had an action started on
// one of an asset's targets.
type Hold struct {
	Asset, Target, Event, Action string
	// Done is set once the action has been applied.
	Done bool
}

// Holds returns those on an asset.
func (l *Ledger) Holds(ctx context.Context, asset string) (found []Hold, err error) {
	h := Hold{Asset: asset}
	var done int64
	err = l.read(ctx).each(`SELECT target, event, action, done FROM rights_holds WHERE asset = ?`, []any{asset}, func() error {
		h.Done = done != 0
		found = append(found, h)
		return nil
	}, &h.Target, &h.Event, &h.Action, &done)
	return found, err
}

// PutHold adds or replaces a hold.
func (l *Ledger) PutHold(ctx context.Context, h Hold) error {
	return l.write(ctx, func(tx session) error {
		return tx.exec(`INSERT INTO rights_holds (asset, target, event, action, done) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (asset, target, event, action) DO UPDATE SET done = excluded.done`, h.Asset, h.Target, h.Event, h.Action, flag(h.Done))
	})
}

// ReleaseHold removes a hold, and with the last one on a target what was saved for it.
func (l *Ledger) ReleaseHold(ctx context.Context, h Hold) error {
	return l.write(ctx, func(tx session) error {
		err := tx.exec(`DELETE FROM rights_holds WHERE asset = ? AND target = ? AND event = ? AND action = ?`, h.Asset, h.Target, h.Event, h.Action)
		if err != nil {
			return err
		}
		return tx.exec(`DELETE FROM rights_saved WHERE asset = ? AND target = ?
			AND NOT EXISTS (SELECT 1 FROM rights_holds WHERE asset = ? AND target = ?)`, h.Asset, h.Target, h.Asset, h.Target)
	})
}

// SavedForUndo returns what was saved for a target, or nil.
func (l *Ledger) SavedForUndo(ctx context.Context, asset, target string) (body []byte, err error) {
	_, err = l.read(ctx).row(`SELECT body FROM rights_saved WHERE asset = ? AND target = ?`, []any{asset, target}, &body)
	return body, err
}

// SaveForUndo replaces what is saved for a target.
func (l *Ledger) SaveForUndo(ctx context.Context, asset, target string, body []byte) error {
	return l.write(ctx, func(tx session) error {
		return tx.exec(`INSERT INTO rights_saved (asset, target, body) VALUES (?, ?, ?)
			ON CONFLICT (asset, target) DO UPDATE SET body = excluded.body`, asset, target, body)
	})
}
