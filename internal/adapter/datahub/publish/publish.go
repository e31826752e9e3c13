// Package publish keeps DataHub's Documents in step with the ledger.
//
// It follows the log by cursor, and only a receipt that fails by itself becomes
// a job. In an outage the cursor stays where it is. Nothing is recorded before
// DataHub has been read back, so after a crash a batch is simply done again.
package publish

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// KindAgent is the job of registering a receipt's agent, after that has failed once.
const KindAgent = "register-agent"

// Removed is the state of a receipt whose Document is confirmed to be gone.
const Removed datahub.State = "removed"

// An Outcome is what became of one piece of work on a receipt.
type Outcome struct {
	Kind, ID string
	State    datahub.State
	// Err is the cause of a failure.
	Err error
}

// A Publisher does one thing at a time, though [Publisher.Backlog] can be called
// meanwhile. Any number of them can share a ledger.
type Publisher struct {
	Ledger *ledger.Ledger
	// Client talks to the server at URL. Only a dry run can do without.
	Client *datahub.Client
	URL    string
	// Files, if set, confirms assets too.
	Files    *catalog.Catalog
	Settings Settings
	// Report, if set, hears of each outcome once the ledger has it.
	Report func(Outcome)

	// cursor is empty until the first step.
	cursor string
	agents knownAgents
}

// A step gathers the outcomes of one batch, and what they mean for the ledger.
type step struct {
	work     jobs.Work
	outcomes []Outcome
	// outage is a failure that was no receipt's own. It makes no job.
	outage error
}

// settle notes an outcome. job is the one that asked for the work, or a new one.
func (s *step) settle(job jobs.Job, state datahub.State, err error) {
	s.outcomes = append(s.outcomes, Outcome{job.Kind, job.Name, state, err})
	if err == nil {
		s.work.Done = append(s.work.Done, job)
		return
	}
	job = job.Failure(err, backoff)
	job.Failed = state == datahub.FailedForGood
	s.work.Pending = append(s.work.Pending, job)
}

// commit records a step, and returns its outage if it had one.
func (p *Publisher) commit(ctx context.Context, s *step) error {
	if len(s.work.Done)+len(s.work.Pending) > 0 || s.work.Cursor != "" {
		if err := jobs.Record(ctx, p.Ledger, s.work); err != nil {
			p.agents = knownAgents{} // Some may have been left to jobs that now do not exist.
			return err
		}
	}
	for _, outcome := range s.outcomes {
		if p.Report != nil {
			p.Report(outcome)
		}
	}
	return s.outage
}

var backoff = retry.Backoff{First: time.Second, Longest: 15 * time.Minute}

// isOutage reports whether a failure for now would have met any other entity too.
// One entity alone can cause a 500, lose a race, or not read back.
func isOutage(err error) bool {
	failure, ok := errors.AsType[*datahub.Error](err)
	if !ok || !datahub.Retryable(err) {
		return false
	}
	switch failure.Status {
	case http.StatusOK, http.StatusPreconditionFailed, http.StatusInternalServerError:
		return failure.RetryAfter > 0
	}
	return true
}

// Unavailable reports whether err says that DataHub is down or busy, and so
// nothing about the settings.
func Unavailable(err error) bool {
	failure, ok := errors.AsType[*datahub.Error](err)
	return !ok || failure.Status == 0 || failure.Status >= http.StatusInternalServerError ||
		failure.Status == http.StatusRequestTimeout || failure.Status == http.StatusTooManyRequests
}
