package impact

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/queue"
)

// The kinds of job, each with a lock of the same name. A job only names a part
// of a campaign: what to write is read from the ledger when its turn comes, so
// jobs can be repeated and made in any order.
const (
	jobLineage      = "lineage"
	jobIncident     = "incident"
	jobQuarantine   = "quarantine"
	jobNotification = "notification"
)

// JobKinds are the kinds of job that a campaign can owe.
var JobKinds = []string{jobLineage, jobIncident, jobQuarantine, jobNotification}

// maxRetryDelay is the longest wait between two attempts at a job.
const maxRetryDelay = time.Minute

// jobName sorts alike in every collation, by campaign and then by part.
func jobName(campaign, part int64) string { return fmt.Sprintf("%012d%012d", campaign, part) }

type jobKind struct {
	name string
	do   func(ctx context.Context, c *campaign, part int64) error
}

// deliveries are the kinds of job that write outside the ledger.
func (e *Engine) deliveries() (kinds []jobKind) {
	if e.DataHub != nil {
		kinds = append(kinds, jobKind{jobIncident, e.writeIncident}, jobKind{jobQuarantine, e.markDocuments})
	}
	if e.Webhook != nil {
		kinds = append(kinds, jobKind{jobNotification, e.announce})
	}
	return kinds
}

// work makes the jobs of a kind that are due, or all of them, until one meets an
// outage. It returns only the ledger's errors.
func (e *Engine) work(ctx context.Context, kind jobKind, all bool) error {
	_, err := queue.Queue{
		Ledger: e.Ledger, Kind: kind.name, ForGood: writeback.IsRefusal, LongestWait: maxRetryDelay,
		Do: func(ctx context.Context, job ledger.Job) (failure, err error) { return e.attempt(ctx, kind, job) },
	}.Drain(ctx, all)
	return err
}

// attempt counts a job that names no campaign as done.
func (e *Engine) attempt(ctx context.Context, kind jobKind, job ledger.Job) (failure, err error) {
	var seq, part int64
	var c *campaign
	if _, malformed := fmt.Sscanf(job.Name, "%12d%12d", &seq, &part); malformed == nil {
		c, err = loadOne(ctx, e.Ledger, seq)
	}
	if c == nil {
		return nil, err
	}
	e.touch(seq)
	failure = kind.do(ctx, c, part)
	switch {
	case failure == nil:
		return nil, nil
	case ctx.Err() != nil, errors.Is(failure, ledger.ErrOvertaken):
		return nil, failure
	}
	e.log().Warn("a campaign's job failed", "job", kind.name, "campaign", c.ID, "attempt", job.Attempts+1, "error", failure)
	return failure, nil
}

// A Debt is a kind of work that a campaign still owes.
type Debt struct {
	// Kind is lineage, incident, quarantine or notification.
	Kind     string `json:"kind"`
	Attempts int    `json:"attempts"`
	// Refused work is tried again by a drain, and not by a running engine.
	Refused bool   `json:"refused,omitzero"`
	Cause   string `json:"cause,omitempty"`
}

func (c *campaign) debts(ctx context.Context, l *ledger.Ledger) (debts []Debt, err error) {
	prefix := jobName(c.seq, 0)[:12]
	for _, kind := range JobKinds {
		jobs, err := l.Jobs(ctx, kind, prefix, 1)
		if err != nil {
			return nil, err
		}
		if len(jobs) > 0 && strings.HasPrefix(jobs[0].Name, prefix) {
			debts = append(debts, Debt{kind, jobs[0].Attempts, jobs[0].Failed, jobs[0].Cause})
		}
	}
	return debts, nil
}
