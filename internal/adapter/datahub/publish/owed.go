package publish

import (
	"context"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Owed is what DataHub does not have yet.
type Owed struct {
	// Unread receipts lie beyond the cursor. The settings may not select them all.
	Unread int64
	// Waiting jobs will be tried again, and Failed ones only on a recheck.
	Waiting, Failed int64
	// Troubled are some of the jobs that have a cause.
	Troubled []ledger.Job
	// Outages are the causes for which background work is paused.
	Outages []string
}

// Owed reads the ledger, and lists up to limit troubled jobs of each kind.
func (p *Publisher) Owed(ctx context.Context, limit int) (owed Owed, err error) {
	if p.follows() {
		cursor, _, err := p.cursorName(ctx)
		if err != nil {
			return owed, err
		}
		owed.Unread, err = p.unread(ctx, cursor)
		if err != nil {
			return owed, err
		}
	}
	for _, kind := range kinds {
		waiting, failed, err := p.Ledger.TallyJobs(ctx, kind)
		if err != nil {
			return owed, err
		}
		troubled, err := p.Ledger.TroubledJobs(ctx, kind, limit)
		if err != nil {
			return owed, err
		}
		pause, err := p.Ledger.Job(ctx, kindPause, p.pauseName(kind))
		if err != nil {
			return owed, err
		}
		owed.Waiting = owed.Waiting + waiting
		owed.Failed = owed.Failed + failed
		owed.Troubled = append(owed.Troubled, troubled...)
		if pause != nil {
			owed.Outages = append(owed.Outages, pause.Cause)
		}
	}
	return owed, nil
}

func (p *Publisher) unread(ctx context.Context, cursor string) (int64, error) {
	position, err := p.Ledger.Cursor(ctx, cursor)
	if err != nil {
		return 0, err
	}
	size, err := p.Ledger.Size(ctx)
	return max(size-position, 0), err
}

// DryRun hands emit the payload of each Document that is owed, or with recheck of
// each that the settings select. It changes neither DataHub nor the ledger.
func (p *Publisher) DryRun(ctx context.Context, recheck bool, emit func(payload []byte) error) error {
	inJobs := map[string]bool{}
	for after := ""; ; {
		jobs, err := p.Ledger.Jobs(ctx, KindPublish, after, datahub.BatchSize)
		if err != nil {
			return err
		}
		if len(jobs) == 0 {
			break
		}
		after = jobs[len(jobs)-1].Name
		receipts, jobs, err := p.load(ctx, new(step), slices.DeleteFunc(jobs, func(job ledger.Job) bool { return job.Failed && !recheck }))
		if err != nil {
			return err
		}
		err = p.render(ctx, receipts, emit)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			inJobs[job.Name] = true
		}
	}
	return p.dryRunLog(ctx, recheck, func(r *receipt.Receipt) bool { return !inJobs[r.ID()] && p.eligible(r) }, emit)
}

func (p *Publisher) dryRunLog(ctx context.Context, fromStart bool, keep func(*receipt.Receipt) bool, emit func([]byte) error) error {
	b := &batch{full: p.follows()}
	cursor, _, err := p.cursorName(ctx)
	if err == nil && !fromStart {
		b.next, err = p.Ledger.Cursor(ctx, cursor)
	}
	if err != nil {
		return err
	}
	size, err := p.Ledger.Size(ctx)
	for err == nil && b.full {
		if b, err = p.scan(ctx, b.next, size, keep); err != nil {
			break
		}
		var selected []*receipt.Receipt
		if selected, _, err = p.split(ctx, b.receipts); err == nil {
			err = p.render(ctx, selected, emit)
		}
	}
	return err
}

func (p *Publisher) render(ctx context.Context, receipts []*receipt.Receipt, emit func([]byte) error) error {
	var exists datahub.ExistsFunc = func(context.Context, ...string) (map[string]bool, error) { return nil, nil }
	if p.Client != nil {
		exists = p.Client.Exists
	} else if p.Files != nil {
		exists = p.Files.Exists
	}
	payloads, err := datahub.Payloads(ctx, receipts, p.options(), exists)
	for i := 0; err == nil && i < len(payloads); i++ {
		err = emit(payloads[i])
	}
	return err
}
