package ledger

import (
	"context"
	"encoding/hex"
	"time"
)

// The states of a [HeldCall], in their order.
const (
	CallWaiting = "waiting"
	CallSent    = "sent"
	CallEnded   = "ended"
)

// A HeldCall is a tool call that needs approval. One that has expired is never returned.
type HeldCall struct {
	// ID and Server are keyed digests, and Plan is the plan's. All are in hex.
	ID, Plan, Server string
	State            string
	Expires          time.Time
	// Sealed is encrypted by the caller.
	Sealed []byte
}

// HoldCall stores a call, in place of any with its id.
func (l *Ledger) HoldCall(ctx context.Context, c *HeldCall) error {
	return l.write(ctx, func(tx session) error {
		return tx.exec(`INSERT INTO held_calls (id, plan, server, state, expires, sealed) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)
			DO UPDATE SET plan = excluded.plan, state = excluded.state, expires = excluded.expires, sealed = excluded.sealed`,
			unhex(c.ID), unhex(c.Plan), unhex(c.Server), c.State, c.Expires.UnixMicro(), c.Sealed)
	})
}

// MoveHeldCall stores a call's new state, expiry and content if it is still in the
// state from. Of any number of callers, one is told that it moved.
func (l *Ledger) MoveHeldCall(ctx context.Context, c *HeldCall, from string) (moved bool, err error) {
	err = l.write(ctx, func(tx session) error {
		n, err := tx.count(`UPDATE held_calls SET state = ?, expires = ?, sealed = ? WHERE id = ? AND plan = ? AND state = ?`,
			c.State, c.Expires.UnixMicro(), c.Sealed, unhex(c.ID), unhex(c.Plan), from)
		moved = n == 1
		return err
	})
	return moved && err == nil, err
}

// HeldCall returns the call with an id, or nil.
func (l *Ledger) HeldCall(ctx context.Context, id string) (*HeldCall, error) {
	return l.heldCall(ctx, `id = ?`, unhex(id))
}

// HeldCallOfPlan returns the call that a plan is about, or nil.
func (l *Ledger) HeldCallOfPlan(ctx context.Context, digest string) (*HeldCall, error) {
	return l.heldCall(ctx, `plan = ?`, unhex(digest))
}

func (l *Ledger) heldCall(ctx context.Context, where string, key []byte) (*HeldCall, error) {
	var c HeldCall
	var id, plan, server []byte
	var expires int64
	found, err := l.read(ctx).row(`SELECT id, plan, server, state, expires, sealed FROM held_calls WHERE `+where+` AND expires > ?`,
		[]any{key, time.Now().UnixMicro()}, &id, &plan, &server, &c.State, &expires, &c.Sealed)
	if !found || err != nil {
		return nil, err
	}
	c.ID = hex.EncodeToString(id)
	c.Plan = hex.EncodeToString(plan)
	c.Server = hex.EncodeToString(server)
	c.Expires = time.UnixMicro(expires).UTC()
	return &c, nil
}

// DecidedCalls returns the digests of the plans for a server's calls on which
// someone has decided, and which have no outcome yet.
func (l *Ledger) DecidedCalls(ctx context.Context, server string) (plans []string, err error) {
	var plan []byte
	err = l.read(ctx).each(`SELECT h.plan FROM held_calls h JOIN plans p ON p.id = h.plan WHERE h.server = ? AND h.expires > ? AND p.revision > 0
		AND NOT EXISTS (SELECT 1 FROM plan_steps s WHERE s.plan = h.plan AND s.outcome <> '') ORDER BY p.created`,
		[]any{unhex(server), time.Now().UnixMicro()}, func() error { plans = append(plans, hex.EncodeToString(plan)); return nil }, &plan)
	return plans, err
}

// ExpireHeldCalls deletes the calls whose time is up.
func (l *Ledger) ExpireHeldCalls(ctx context.Context) error {
	now := time.Now().UnixMicro()
	var due bool
	_, err := l.read(ctx).row(`SELECT EXISTS (SELECT 1 FROM held_calls WHERE expires <= ?)`, []any{now}, &due)
	if !due {
		return err
	}
	return l.write(ctx, func(tx session) error {
		if l.path != "" {
			if err := tx.exec(`PRAGMA secure_delete = ON`); err != nil {
				return err
			}
			defer tx.exec(`PRAGMA secure_delete = OFF`) //nolint:errcheck // Leaving it on only costs time.
		}
		return tx.exec(`DELETE FROM held_calls WHERE expires <= ?`, now)
	})
}
