package gate

import (
	"context"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// ratePeriod is what a rate limit counts calls in.
const ratePeriod = time.Minute

// Rates limit the calls that each actor may make in a period.
type Rates struct {
	// Limit is for the actors that are not in Limits. Zero is no limit.
	Limit  int
	Limits map[string]int

	own rates
}

// CountCall gives a call the facts about its actor's rate. It adds the call unless that is over
// the limit: an agent that keeps trying must not stay locked out.
func (g *Gate) CountCall(ctx context.Context, call *Call) (err error) {
	actor := call.Actor
	limit, listed := g.Rates.Limits[actor]
	if !listed {
		limit = g.Rates.Limit
	}
	call.RateLimit = limit
	// Without a limit a call need not wait for a write, and a trial must not use up a real limit.
	if limit == 0 || g.Shadow {
		call.RecentCalls = g.Rates.own.count(actor, limit, time.Now())
		return nil
	}
	return g.Ledger.Write(ctx, func(tx db.Session) error {
		if err := tx.Serialize("calls of " + actor); err != nil {
			return err
		}
		call.RecentCalls, err = countInLedger(tx, actor, limit, time.Now())
		return err
	})
}

func countInLedger(tx db.Session, actor string, limit int, now time.Time) (recent int, err error) {
	// Calls from a clock that was far ahead must not lock the actor out until then.
	err = tx.Exec(`DELETE FROM recent_calls WHERE actor = ? AND (at <= ? OR at > ?)`, actor, now.Add(-ratePeriod).UnixMicro(), now.Add(ratePeriod).UnixMicro())
	if err != nil {
		return 0, err
	}
	if _, err := tx.Row(`SELECT count(*) FROM recent_calls WHERE actor = ?`, []any{actor}, &recent); err != nil {
		return 0, err
	}
	if recent >= limit {
		return recent, nil
	}
	return recent, tx.Exec(`INSERT INTO recent_calls (actor, at) VALUES (?, ?)`, actor, now.UnixMicro())
}

// rates counts the calls of this process alone.
type rates struct {
	mu      sync.Mutex
	byActor map[string][]time.Time
}

func (r *rates) count(actor string, limit int, now time.Time) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	calls := r.byActor[actor]
	for len(calls) > 0 && now.Sub(calls[0]) >= ratePeriod {
		calls = calls[1:]
	}
	recent := len(calls)
	if limit == 0 || recent < limit {
		calls = append(calls, now)
	}
	if r.byActor == nil {
		r.byActor = map[string][]time.Time{}
	}
	r.byActor[actor] = calls
	return recent
}
