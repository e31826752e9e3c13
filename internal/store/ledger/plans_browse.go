package ledger

import (
	"context"
	"fmt"
	"math"
	"time"
)

// PlanJournals returns up to limit plans without their bodies, the newest first,
// from the one after a digest on. An empty digest starts at the newest.
func (l *Ledger) PlanJournals(ctx context.Context, after string, limit int) (found []Plan, err error) {
	created, from := int64(math.MaxInt64), []byte{0}
	if after != "" {
		from, _ = hexRange(after)
		if known, err := l.read(ctx).row(`SELECT created FROM plans WHERE id = ?`, []any{from}, &created); !known {
			return nil, err
		}
	}
	var id, journal []byte
	err = l.read(ctx).each(`SELECT id, journal FROM plans WHERE created <= ? AND (created < ? OR id > ?) ORDER BY created DESC, id LIMIT ?`,
		[]any{created, created, from, limit}, func() error {
			found = append(found, Plan{Digest: fmt.Sprintf("%x", id), Journal: journal})
			return nil
		}, &id, &journal)
	return found, err
}

// PlanHead is [Ledger.Plans] for one whole digest, without the plan's body.
func (l *Ledger) PlanHead(ctx context.Context, digest string) ([]Plan, error) {
	p := Plan{Digest: digest}
	var created int64
	found, err := l.read(ctx).row(`SELECT created, revision, journal FROM plans WHERE id = ?`, []any{unhex(digest)}, &created, &p.Revision, &p.Journal)
	p.Created = time.UnixMicro(created).UTC()
	if !found {
		return nil, err
	}
	return []Plan{p}, err
}
