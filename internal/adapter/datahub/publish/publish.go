// Package publish keeps DataHub's Documents in step with the ledger.
//
// It follows the log by cursor, and only a receipt that fails by itself becomes
// a job. In an outage the cursor stays where it is. Nothing is recorded before
// DataHub has been read back, so after a crash a batch is simply done again.
package publish

import (
	"context"
	"errors"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// KindAgent is the job of registering a receipt's agent, after that has failed once.
const KindAgent = "register-agent"

// Removed is the state of a receipt whose Document is confirmed to be gone.
const Removed datahub.State = "removed"

// An Outcome is what became of one piece of work. Its ID is a receipt's, or for a summary the URN of its entity.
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
	// earlier is how much of the log may have Documents of another layout.
	earlier   int64
	agents    knownAgents
	summaries *writeback.Summaries
}

// A step gathers the outcomes of one batch, and what they mean for the ledger.
type step struct {
	work     jobs.Work
	outcomes []Outcome
	// published are the receipts whose Documents were read back.
	published []*receipt.Receipt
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
	job = job.Failure(err, writeback.Backoff)
	job.Failed = state == datahub.FailedForGood
	s.work.Pending = append(s.work.Pending, job)
}

// commit records a step, and returns its outage if it had one.
func (p *Publisher) commit(ctx context.Context, s *step) error {
	err := p.summary().Add(ctx, s.published)
	if err == nil && (len(s.work.Done)+len(s.work.Pending) > 0 || s.work.Cursor != "") {
		err = jobs.Record(ctx, p.Ledger, s.work)
	}
	if err != nil {
		p.agents = knownAgents{} // Some may have been left to jobs that now do not exist.
		return err
	}
	for _, outcome := range s.outcomes {
		if p.Report != nil {
			p.Report(outcome)
		}
	}
	return s.outage
}

func (p *Publisher) summary() *writeback.Summaries {
	if p.summaries == nil {
		p.summaries = &writeback.Summaries{Ledger: p.Ledger, Client: p.Client, Options: p.Settings.Options()}
	}
	return p.summaries
}

func (p *Publisher) summaryJobs(ctx context.Context, queued []jobs.Job) error {
	failed, err := p.summary().Do(ctx, queued)
	s := &step{outage: err}
	for _, job := range failed {
		state := datahub.FailedForNow
		if job.Failed {
			state = datahub.FailedForGood
		}
		s.outcomes = append(s.outcomes, Outcome{job.Kind, job.Name, state, errors.New(job.Cause)})
	}
	return p.commit(ctx, s)
}
