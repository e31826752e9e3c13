package schemagate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/queue"
)

// The kinds of job. A review's is named by its proposal and the receipt that
// moved it, and reads what to write from the ledger when its turn comes. A tag's
// is named by the tag and the asset.
const (
	jobReview = "schema-review"
	jobTag    = "schema-tag"
)

// JobKinds are the kinds of job that [Gate.WriteBack] makes, in its order.
var JobKinds = []string{jobReview, jobTag}

func reviewJob(proposal, cause string) ledger.Job {
	return ledger.Job{Kind: jobReview, Name: proposal + " " + hashid.Short(cause), Due: time.Now()}
}

// owed returns what DataHub is to hear of a verdict. Tags that are not a review's stay.
func (g *Gate) owed(a *assessment, r *review, proposal, verdict string) (work ledger.Work) {
	if g.DataHub == nil {
		return work
	}
	var names []string
	for _, hit := range a.decision.Hits {
		for _, tag := range hit.Tags {
			if hit.Verdict != gate.Review && hit.Target != "" {
				names = including(names, tag+" "+hit.Target)
			}
		}
	}
	for _, name := range names {
		work.Owed = append(work.Owed, ledger.Job{Kind: jobTag, Name: name, Due: time.Now()})
	}
	if len(r.options()) > 0 {
		work.Owed = append(work.Owed, reviewJob(proposal, verdict))
	}
	return work
}

// WriteBack tells DataHub what it is owed, until it meets an outage, and returns
// the causes of what is left. Unless all is set, it leaves out what is not due.
func (g *Gate) WriteBack(ctx context.Context, all bool) (owed []string, err error) {
	if g.DataHub == nil {
		return nil, nil
	}
	unlock, err := g.Ledger.Lock(ctx, jobReview)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := g.followDecisions(ctx); err != nil {
		return nil, err
	}
	for _, kind := range JobKinds {
		left, err := queue.Queue{Ledger: g.Ledger, Kind: kind, Do: g.attempt, ForGood: writeback.IsRefusal, LongestWait: time.Minute}.Drain(ctx, all)
		for _, failure := range left.Failures {
			owed = append(owed, failure.Error())
		}
		if err != nil || left.Outage {
			return owed, err
		}
	}
	return owed, nil
}

func (g *Gate) attempt(ctx context.Context, job ledger.Job) (failure, err error) {
	first, second, _ := strings.Cut(job.Name, " ")
	if job.Kind == jobTag {
		return writeback.SetTag(ctx, g.DataHub, second, first, true), nil
	}
	return g.mirror(ctx, first), nil
}

// followDecisions turns the approvals and outcomes that are new in the log into
// jobs, so that it does not matter which process entered them.
func (g *Gate) followDecisions(ctx context.Context) error {
	from, err := g.Ledger.Cursor(ctx, jobReview)
	if err != nil {
		return err
	}
	size, err := g.Ledger.Size(ctx)
	if err != nil || size <= from {
		return err
	}
	work := ledger.Work{Cursor: jobReview, Seq: size}
	for _, kind := range []string{dbom.KindApproval, dbom.KindOutcome} {
		for record, err := range g.Ledger.Records(ctx, ledger.Filter{Kind: kind, FromSeq: from, BeforeSeq: &size}) {
			if err != nil {
				return err
			}
			proposal, err := g.proposalOf(ctx, record)
			if err != nil {
				return err
			}
			if proposal != "" {
				work.Owed = append(work.Owed, reviewJob(proposal, record.ID))
			}
		}
	}
	return g.Ledger.Record(ctx, work)
}

// proposalOf returns "" for a receipt about any other plan.
func (g *Gate) proposalOf(ctx context.Context, record *ledger.Record) (string, error) {
	parsed, err := record.Parse()
	if err != nil {
		return "", err
	}
	id := hashid.Digits(cmp.Or(statement.ReadApproval(parsed.Header()).Plan, statement.ReadOutcome(parsed.Header()).Plan))
	if !hashid.Whole(id) {
		return "", nil
	}
	plans, err := g.Desk.List(ctx, id, 1)
	if err != nil {
		return "", fmt.Errorf("cannot read the plan of %s: %w", record.ID, err)
	}
	if len(plans) == 0 || plans[0].Plan.Kind != Kind {
		return "", nil
	}
	return hashid.Digits(plans[0].Plan.Steps[0].Subject), nil
}
