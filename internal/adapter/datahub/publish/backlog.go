package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Backlog reads the ledger, and lists up to limit troubled jobs of each kind.
func (p *Publisher) Backlog(ctx context.Context, limit int) (backlog jobs.Backlog, err error) {
	if p.Settings.Receipts != None {
		start, err := p.startingPoint(ctx)
		if err != nil {
			return backlog, err
		}
		backlog.Unread, err = p.unread(ctx, start.cursor, start.earlier)
		if err != nil {
			return backlog, err
		}
	}
	for _, q := range p.queues() {
		kind := q.Kind
		waiting, failed, err := jobs.Tally(ctx, p.Ledger, kind)
		if err != nil {
			return backlog, err
		}
		troubled, err := jobs.Troubled(ctx, p.Ledger, kind, limit)
		if err != nil {
			return backlog, err
		}
		pause, err := q.Pause(ctx)
		if err != nil {
			return backlog, err
		}
		backlog.Waiting = backlog.Waiting + waiting
		backlog.Failed = backlog.Failed + failed
		backlog.Troubled = append(backlog.Troubled, troubled...)
		if pause != nil {
			backlog.Outages = append(backlog.Outages, pause.Cause)
		}
	}
	return backlog, nil
}

func (p *Publisher) unread(ctx context.Context, cursor string, earlier int64) (int64, error) {
	position, err := jobs.Cursor(ctx, p.Ledger, cursor)
	if err != nil {
		return 0, err
	}
	if !p.follows() {
		return max(earlier-position, 0), nil
	}
	size, err := p.Ledger.Size(ctx)
	return max(size-position, 0), err
}

// DryRun hands emit the payload of each Document that is pending, or with recheck of
// each that the settings select. It changes neither DataHub nor the ledger.
func (p *Publisher) DryRun(ctx context.Context, recheck bool, emit func(payload []byte) error) error {
	inJobs := map[string]bool{}
	for after := ""; ; {
		queued, err := jobs.List(ctx, p.Ledger, jobs.Publish, after, datahub.BatchSize)
		if err != nil {
			return err
		}
		if len(queued) == 0 {
			break
		}
		after = queued[len(queued)-1].Name
		receipts, queued, err := p.load(ctx, new(step), slices.DeleteFunc(queued, func(job jobs.Job) bool { return job.Failed && !recheck }))
		if err != nil {
			return err
		}
		err = p.render(ctx, receipts, emit)
		if err != nil {
			return err
		}
		for _, job := range queued {
			inJobs[job.Name] = true
		}
	}
	return p.dryRunLog(ctx, recheck, func(r *receipt.Receipt) bool { return !inJobs[r.ID()] && p.eligible(r) }, emit)
}

func (p *Publisher) dryRunLog(ctx context.Context, fromStart bool, keep func(*receipt.Receipt) bool, emit func([]byte) error) error {
	b := &batch{full: p.follows()}
	start, err := p.startingPoint(ctx)
	if err != nil {
		return err
	}
	if !fromStart {
		if b.next, err = jobs.Cursor(ctx, p.Ledger, start.cursor); err != nil {
			return err
		}
	}
	size, err := p.Ledger.Size(ctx)
	if err != nil {
		return err
	}
	for b.full {
		if b, err = p.scan(ctx, b.next, size, keep); err != nil {
			return err
		}
		selected, _, err := p.split(ctx, b.receipts)
		if err != nil {
			return err
		}
		if err := p.render(ctx, selected, emit); err != nil {
			return err
		}
	}
	return nil
}

func (p *Publisher) render(ctx context.Context, receipts []*receipt.Receipt, emit func([]byte) error) error {
	var exists datahub.ExistsFunc = func(context.Context, ...string) (map[string]bool, error) { return nil, nil }
	if p.Client != nil {
		exists = p.Client.Exists
	} else if p.Files != nil {
		exists = p.Files.Exists
	}
	payloads, err := datahub.Payloads(ctx, receipts, p.Settings.Options(), exists)
	for i := 0; err == nil && i < len(payloads); i++ {
		err = emit(payloads[i])
	}
	return err
}

// Document returns the URN of a receipt's Document, and whether the server holds it now.
func (p *Publisher) Document(ctx context.Context, id string) (urn string, exists bool, err error) {
	urn = datahub.DocumentURN(id)
	found, err := p.Client.Exists(ctx, urn)
	return urn, found[urn], err
}

// Check returns the server's version, and whether it has Documents. It fails if the token cannot write those.
func (p *Publisher) Check(ctx context.Context) (version string, documents bool, err error) {
	server, err := p.Client.Check(ctx, datahub.Need{Privilege: datahub.CreateEntity, EntityType: "document"})
	if err == nil && len(server.Lacking) > 0 {
		err = errors.New("the token cannot write Documents; counterfoil doctor lists the privileges that it lacks")
	}
	return server.Version, server.Documents, err
}
