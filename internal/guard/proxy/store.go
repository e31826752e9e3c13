package proxy

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The states of a [storedCall], in their order.
const (
	callWaiting = "waiting"
	callSent    = "sent"
	callEnded   = "ended"
)

// A storedCall is a tool call that needs approval. One that has expired is never returned.
type storedCall struct {
	// ID and Server are keyed digests, and Plan is the plan's. All are in hex.
	ID, Plan, Server string
	State            string
	Expires          time.Time
	// Sealed is encrypted by the caller.
	Sealed []byte
}

// storeCall stores a call, in place of any with its id.
func storeCall(ctx context.Context, l *ledger.Ledger, c *storedCall) error {
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`INSERT INTO held_calls (id, plan, server, state, expires, sealed) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)
			DO UPDATE SET plan = excluded.plan, state = excluded.state, expires = excluded.expires, sealed = excluded.sealed`,
			db.Unhex(c.ID), db.Unhex(c.Plan), db.Unhex(c.Server), c.State, c.Expires.UnixMicro(), c.Sealed)
	})
}

// moveCall stores a call's new state, expiry and content if it is still in the
// state from. Of any number of callers, one is told that it moved.
func moveCall(ctx context.Context, l *ledger.Ledger, c *storedCall, from string) (moved bool, err error) {
	err = l.Write(ctx, func(tx db.Session) error {
		n, err := tx.Count(`UPDATE held_calls SET state = ?, expires = ?, sealed = ? WHERE id = ? AND plan = ? AND state = ?`,
			c.State, c.Expires.UnixMicro(), c.Sealed, db.Unhex(c.ID), db.Unhex(c.Plan), from)
		moved = n == 1
		return err
	})
	return moved && err == nil, err
}

// findCall returns the call with an id, or nil.
func findCall(ctx context.Context, l *ledger.Ledger, id string) (*storedCall, error) {
	return readCall(ctx, l, `id = ?`, db.Unhex(id))
}

// callOfPlan returns the call that a plan is about, or nil.
func callOfPlan(ctx context.Context, l *ledger.Ledger, digest string) (*storedCall, error) {
	return readCall(ctx, l, `plan = ?`, db.Unhex(digest))
}

func readCall(ctx context.Context, l *ledger.Ledger, where string, key []byte) (*storedCall, error) {
	var c storedCall
	var id, plan, server []byte
	var expires int64
	found, err := l.Read(ctx).Row(`SELECT id, plan, server, state, expires, sealed FROM held_calls WHERE `+where+` AND expires > ?`,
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

// reviewedCalls returns the digests of the plans for a server's calls on which
// someone has decided, and which have no outcome yet.
func reviewedCalls(ctx context.Context, l *ledger.Ledger, server string) (plans []string, err error) {
	var plan []byte
	err = l.Read(ctx).Each(`SELECT h.plan FROM held_calls h JOIN plans p ON p.id = h.plan WHERE h.server = ? AND h.expires > ? AND p.revision > 0
		AND NOT EXISTS (SELECT 1 FROM plan_steps s WHERE s.plan = h.plan AND s.outcome <> '') ORDER BY p.created`,
		[]any{db.Unhex(server), time.Now().UnixMicro()}, func() error { plans = append(plans, hex.EncodeToString(plan)); return nil }, &plan)
	return plans, err
}

// ExpireHeldCalls deletes the calls whose time is up.
func ExpireHeldCalls(ctx context.Context, l *ledger.Ledger) error {
	now := time.Now().UnixMicro()
	var due bool
	_, err := l.Read(ctx).Row(`SELECT EXISTS (SELECT 1 FROM held_calls WHERE expires <= ?)`, []any{now}, &due)
	if !due {
		return err
	}
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Erasing(func() error { return tx.Exec(`DELETE FROM held_calls WHERE expires <= ?`, now) })
	})
}
