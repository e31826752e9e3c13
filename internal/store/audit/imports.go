package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Subject is a sort of answer that an import can change. An import commits a job of
// that kind with its receipts, and no such answer is given until a rebuild has removed it.
type Subject string

// The subjects.
const (
	Standing Subject = "rebuild-standing"
	Holds    Subject = "rebuild-holds"
)

var subjects = []Subject{Standing, Holds}

// importLead leaves the rebuild to the import itself, unless that has died.
const importLead = 10 * time.Second

// ErrNotRebuilt is the error of [Subject.Current].
var ErrNotRebuilt = errors.New("imported receipts have not been acted on yet; if no import is running, run it again, or run counterfoil doctor --repair")

// Outdate notes that a transaction adds receipts which the tables do not show.
func (s Subject) Outdate(tx db.Session) error {
	job := jobs.Job{Kind: string(s), Name: rand.Text(), Due: time.Now().Add(importLead)}
	return jobs.Commit(tx, jobs.Work{Pending: []jobs.Job{job}})
}

// Current fails with [ErrNotRebuilt] while the tables lag behind an import. Call it before
// reading them.
func (s Subject) Current(ctx context.Context, l *ledger.Ledger) error {
	pending, err := jobs.List(ctx, l, string(s), "", 1)
	if err != nil || len(pending) == 0 {
		return err
	}
	return ErrNotRebuilt
}

func pendingRebuilds(ctx context.Context, l *ledger.Ledger) (pending []jobs.Job, err error) {
	for _, s := range subjects {
		own, err := jobs.List(ctx, l, string(s), "", math.MaxInt32)
		if err != nil {
			return nil, err
		}
		pending = append(pending, own...)
	}
	return pending, nil
}

// Rebuilds returns the queue that finishes imports which were cut short. It needs every
// feature's tables. An import that outdates any subject outdates Standing.
func Rebuilds(l *ledger.Ledger, derived []Derived) *jobs.Queue {
	return &jobs.Queue{
		Ledger: l, Kind: string(Standing), Backoff: retry.Backoff{First: 5 * time.Second, Longest: time.Minute},
		DoBatch: func(ctx context.Context, _ []jobs.Job) error { return Rebuild(ctx, l, derived) },
	}
}
