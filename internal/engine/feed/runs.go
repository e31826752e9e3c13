package feed

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// runEventsKept is how long after one event of a run another can still add to it.
const runEventsKept = 7 * 24 * time.Hour

// RunEvents are events that make sense only together with others of their runs.
type RunEvents interface {
	// Kept returns what may be stored of the events, under the keys by which later ones ask for it.
	Kept() map[string][][]byte
	// Wanted returns the keys of the earlier events that these add to.
	Wanted() []string
	// Delivery returns what the events say, given those earlier ones.
	Delivery(earlier [][]byte) (*Delivery, error)
}

// JoinRuns keeps events for those that follow, and returns what they amount to with those that came
// before. Of two that come at once, at least one sees the other.
func (s *Store) JoinRuns(ctx context.Context, events RunEvents) (*Delivery, error) {
	now := time.Now()
	var rows []any
	for key, bodies := range events.Kept() {
		for _, body := range bodies {
			rows = append(rows, change.Digest(key), change.Digest(string(body)), now.UnixMicro(), body)
		}
	}
	err := Update(ctx, s.Ledger, Lineage, func(c *Tx) error {
		if err := c.tx.Exec(`DELETE FROM run_events WHERE recorded < ?`, now.Add(-runEventsKept).UnixMicro()); err != nil {
			return err
		}
		return c.tx.Insert(`INSERT INTO run_events (run, digest, recorded, body) VALUES (*) ON CONFLICT DO NOTHING`, rows)
	})
	if err != nil {
		return nil, err
	}
	var earlier [][]byte
	var body []byte
	keys := db.Keys(events.Wanted(), func(key string) any { return change.Digest(key) })
	err = s.Ledger.Read(ctx).EachIn(`SELECT body FROM run_events WHERE run IN (*)`, keys, func() error {
		earlier = append(earlier, body)
		return nil
	}, &body)
	if err != nil {
		return nil, err
	}
	return events.Delivery(earlier)
}
