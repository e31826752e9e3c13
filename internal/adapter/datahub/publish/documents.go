package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// maxStragglers is how many receipts may wait as jobs while DataHub takes no
// write at all. Beyond that it is an outage, whatever each failure looks like.
const maxStragglers = 100

// follow publishes the next batch before a position, and moves the cursor. Whatever
// the settings select now, it first corrects the Documents of an earlier layout.
func (p *Publisher) follow(ctx context.Context, before int64) (*batch, error) {
	from, err := p.position(ctx)
	if err != nil {
		return nil, err
	}
	if from < min(p.earlier, before) {
		b, err := p.recheck(ctx, from, min(p.earlier, before))
		if err == nil {
			b.full = b.next > from
		}
		return b, err
	}
	if !p.follows() {
		return &batch{next: before}, nil
	}
	b, err := p.scan(ctx, from, before, p.eligible)
	if err != nil || b.next == from {
		return b, err
	}
	selected, _, err := p.split(ctx, b.receipts)
	if err != nil {
		return nil, err
	}
	return b, p.publishBatch(ctx, b, selected, true)
}

// recheck publishes a batch again: what is selected now, and whatever else has a
// Document, from a job or from earlier settings.
func (p *Publisher) recheck(ctx context.Context, from, before int64) (*batch, error) {
	cursor, err := p.position(ctx)
	if err != nil {
		return nil, err
	}
	b, err := p.scan(ctx, from, before, func(*receipt.Receipt) bool { return true })
	if err != nil {
		return nil, err
	}
	selected, rest, err := p.split(ctx, b.receipts)
	if err != nil {
		return nil, err
	}
	urns := make([]string, len(rest))
	for i, r := range rest {
		urns[i] = datahub.DocumentURN(r.ID())
	}
	present, err := p.Client.Get(ctx, urns)
	if err != nil {
		return nil, err
	}
	for i, r := range rest {
		if _, ok := present[urns[i]]; ok {
			selected = append(selected, r)
		}
	}
	return b, p.publishBatch(ctx, b, selected, p.Settings.Receipts != None && b.next > cursor)
}

func (p *Publisher) publishBatch(ctx context.Context, b *batch, receipts []*receipt.Receipt, advance bool) error {
	waiting, failed, err := jobs.Tally(ctx, p.Ledger, jobs.Publish)
	if err != nil {
		return err
	}
	s := new(step)
	queued := make([]jobs.Job, len(receipts))
	for i, r := range receipts {
		queued[i] = jobs.Job{Kind: jobs.Publish, Name: r.ID()}
	}
	p.publish(ctx, s, receipts, queued, int(max(maxStragglers-waiting, 0)))
	if waiting+failed == 0 {
		s.work.Done = nil // There is no job to remove.
	}
	for id, err := range b.damaged {
		s.settle(jobs.Job{Kind: jobs.Publish, Name: id}, datahub.FailedForGood, err)
	}
	if advance && s.outage == nil {
		s.work.Cursor, s.work.Seq = p.cursor, b.next
	}
	return p.commit(ctx, s)
}

// publish writes Documents, each for its job, and registers their agents. Unless
// a write goes through, more than room failures are an outage.
func (p *Publisher) publish(ctx context.Context, s *step, receipts []*receipt.Receipt, queued []jobs.Job, room int) {
	results := p.Client.Publish(ctx, receipts, p.Settings.Options())
	wrote := slices.ContainsFunc(results, func(r datahub.Result) bool { return r.State == datahub.Published })
	for _, result := range results {
		if result.State != datahub.FailedForNow {
			continue
		}
		room--
		if datahub.IsOutage(result.Err) || room < 0 && !wrote {
			s.outage = cmp.Or(s.outage, result.Err)
		}
	}
	for i, result := range results {
		if result.State != datahub.FailedForNow || s.outage == nil {
			s.settle(queued[i], result.State, result.Err)
		}
		if result.Err == nil {
			s.published = append(s.published, receipts[i])
		}
	}
	p.registerNew(ctx, s, s.published)
}

func (p *Publisher) publishJobs(ctx context.Context, queued []jobs.Job) error {
	s := new(step)
	receipts, queued, err := p.load(ctx, s, queued)
	if err != nil {
		return err
	}
	p.publish(ctx, s, receipts, queued, len(queued))
	return p.commit(ctx, s)
}

// load returns the whole receipts that jobs name, with the job of each, and
// settles the other jobs.
func (p *Publisher) load(ctx context.Context, s *step, queued []jobs.Job) (receipts []*receipt.Receipt, open []jobs.Job, err error) {
	records, err := p.Ledger.Get(ctx, names(queued)...)
	if err != nil {
		return nil, nil, err
	}
	for _, job := range queued {
		if records[job.Name] == nil {
			s.settle(job, datahub.FailedForGood, errors.New("the ledger has no such receipt"))
			continue
		}
		switch r, err := records[job.Name].Parse(); {
		case err != nil:
			s.settle(job, datahub.FailedForGood, err)
		case whole(r):
			receipts = append(receipts, r)
			open = append(open, job)
		default:
			s.work.Done = append(s.work.Done, job)
		}
	}
	return receipts, open, nil
}

func names(queued []jobs.Job) []string {
	ids := make([]string, len(queued))
	for i, job := range queued {
		ids[i] = job.Name
	}
	return ids
}

// maxHalvings bounds the search for the Document that DataHub will not delete.
const maxHalvings = 12

func (p *Publisher) unpublishJobs(ctx context.Context, queued []jobs.Job) error {
	if err := p.summary().Forget(ctx, names(queued)); err != nil {
		return err
	}
	s, halvings := new(step), 0
	var remove func([]jobs.Job)
	remove = func(queued []jobs.Job) {
		if s.outage != nil {
			return
		}
		err := p.Client.Unpublish(ctx, names(queued)...)
		state := Removed
		switch {
		case err == nil:
		case datahub.IsOutage(err):
			s.outage = err
			return
		case len(queued) > 1 && halvings < maxHalvings:
			halvings++
			remove(queued[:len(queued)/2])
			remove(queued[len(queued)/2:])
			return
		case len(queued) > 1 || datahub.Retryable(err):
			state = datahub.FailedForNow
		default:
			state = datahub.FailedForGood
		}
		for _, job := range queued {
			s.settle(job, state, err)
		}
	}
	remove(queued)
	return p.commit(ctx, s)
}
