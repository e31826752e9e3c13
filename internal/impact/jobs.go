package impact

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/writeback"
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
	for after := ""; ; {
		var jobs []ledger.Job
		var err error
		if all {
			jobs, err = e.Ledger.Jobs(ctx, kind.name, after, pageSize)
		} else {
			jobs, err = e.Ledger.DueJobs(ctx, kind.name, time.Now(), pageSize)
		}
		for _, job := range jobs {
			if outage, err := e.attempt(ctx, kind, job); outage || err != nil {
				return err
			}
			after = job.Name
		}
		if len(jobs) < pageSize {
			return err
		}
	}
}

func (e *Engine) attempt(ctx context.Context, kind jobKind, job ledger.Job) (outage bool, err error) {
	var seq, part int64
	var c *campaign
	if _, malformed := fmt.Sscanf(job.Name, "%12d%12d", &seq, &part); malformed == nil {
		if c, err = loadOne(ctx, e.Ledger, seq); err != nil {
			return false, err
		}
	}
	var failure error
	if c != nil {
		e.touch(seq)
		failure = kind.do(ctx, c, part)
	}
	switch {
	case failure == nil:
		return false, e.Ledger.Record(ctx, ledger.Work{Done: []ledger.Job{job}})
	case ctx.Err() != nil, errors.Is(failure, ledger.ErrOvertaken):
		return false, failure
	}
	e.log().Warn("a campaign's job failed", "job", kind.name, "campaign", c.ID, "attempt", job.Attempts+1, "error", failure)
	job.Due = time.Now().Add(min(time.Second<<min(job.Attempts, 10), maxRetryDelay))
	job.Attempts, job.Cause, job.Failed = job.Attempts+1, failure.Error(), errors.As(failure, new(writeback.Refusal))
	return !job.Failed, e.Ledger.Record(ctx, ledger.Work{Owed: []ledger.Job{job}})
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
	for _, kind := range []string{jobLineage, jobIncident, jobQuarantine, jobNotification} {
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
