// Package hold keeps the tool calls that wait for approval, encrypted and for a limited time.
package hold

import (
	"context"
	"encoding/hex"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Store is the held calls of a ledger.
type Store struct {
	Ledger *ledger.Ledger
	Key    *dbom.CommitmentKey
}

// The states of a [Call], in their order.
const (
	Waiting = "waiting"
	Sent    = "sent"
	Ended   = "ended"
)

// A Call is a tool call that needs approval. One that has expired is never returned.
type Call struct {
	// ID and Server are keyed digests, and Plan is the plan's. All are in hex.
	ID, Plan, Server string
	State            string
	Expires          time.Time
	// Sealed is set by [Store.Seal].
	Sealed []byte
}

// Put stores a call, in place of any with its id.
func (s Store) Put(ctx context.Context, c *Call) error {
	return s.Ledger.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`INSERT INTO held_calls (id, plan, server, state, expires, sealed) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id)
			DO UPDATE SET plan = excluded.plan, state = excluded.state, expires = excluded.expires, sealed = excluded.sealed`,
			db.Unhex(c.ID), db.Unhex(c.Plan), db.Unhex(c.Server), c.State, c.Expires.UnixMicro(), c.Sealed)
	})
}

// Move stores a call's new state, expiry and content if it is still in the
// state from. Of any number of callers, one is told that it moved.
func (s Store) Move(ctx context.Context, c *Call, from string) (moved bool, err error) {
	err = s.Ledger.Write(ctx, func(tx db.Session) error {
		n, err := tx.Count(`UPDATE held_calls SET state = ?, expires = ?, sealed = ? WHERE id = ? AND plan = ? AND state = ?`,
			c.State, c.Expires.UnixMicro(), c.Sealed, db.Unhex(c.ID), db.Unhex(c.Plan), from)
		moved = n == 1
		return err
	})
	return moved && err == nil, err
}

// Find returns the call with an id, or nil.
func (s Store) Find(ctx context.Context, id string) (*Call, error) {
	return s.read(ctx, `id = ?`, db.Unhex(id))
}

// ofPlan returns the call that a plan is about, or nil.
func (s Store) ofPlan(ctx context.Context, digest string) (*Call, error) {
	return s.read(ctx, `plan = ?`, db.Unhex(digest))
}

func (s Store) read(ctx context.Context, where string, key []byte) (*Call, error) {
	var c Call
	var id, plan, server []byte
	var expires int64
	found, err := s.Ledger.Read(ctx).Row(`SELECT id, plan, server, state, expires, sealed FROM held_calls WHERE `+where+` AND expires > ?`,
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

// Reviewed returns the digests of the plans for a server's calls on which
// someone has decided, and which have no outcome yet.
func (s Store) Reviewed(ctx context.Context, server string) (plans []string, err error) {
	var plan []byte
	err = s.Ledger.Read(ctx).Each(`SELECT h.plan FROM held_calls h JOIN plans p ON p.id = h.plan WHERE h.server = ? AND h.expires > ? AND p.revision > 0
		AND NOT EXISTS (SELECT 1 FROM plan_steps s WHERE s.plan = h.plan AND s.outcome <> '') ORDER BY p.created`,
		[]any{db.Unhex(server), time.Now().UnixMicro()}, func() error { plans = append(plans, hex.EncodeToString(plan)); return nil }, &plan)
	return plans, err
}

// Expire deletes the calls whose time is up.
func Expire(ctx context.Context, l *ledger.Ledger) error {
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
