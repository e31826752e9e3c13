package schemagate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The kinds of job. A review's is named by its proposal and the receipt that
// moved it, and reads what to write from the ledger when its turn comes. A tag's
// is named by the tag and the asset.
const (
	jobReview = "schema-review"
	jobTag    = "schema-tag"
)

// JobKinds are the kinds of job that [Gate.Queues] does.
var JobKinds = []string{jobReview, jobTag}

func reviewJob(proposal, cause string) jobs.Job {
	return jobs.Job{Kind: jobReview, Name: proposal + " " + hashid.Short(cause), Due: time.Now()}
}

// pending returns what DataHub is to hear of a verdict. Tags that are not a review's stay.
func (g *Gate) pending(a *assessment, r *review, proposal, verdict string) (work jobs.Work) {
	if g.Marker == nil {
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
		work.Pending = append(work.Pending, jobs.Job{Kind: jobTag, Name: name, Due: time.Now()})
	}
	if len(r.options()) > 0 {
		work.Pending = append(work.Pending, reviewJob(proposal, verdict))
	}
	return work
}

// Queues returns the jobs that tell the catalog of reviews. They need no policy.
func (g *Gate) Queues() []*jobs.Queue {
	backoff := retry.Backoff{First: time.Second, Longest: time.Minute}
	return []*jobs.Queue{
		{Ledger: g.Ledger, Kind: jobReview, Backoff: backoff, Do: g.attempt, Behind: g.behind, Follow: g.followDecisions},
		{Ledger: g.Ledger, Kind: jobTag, Lock: jobReview, Backoff: backoff, Do: g.attempt},
	}
}

func (g *Gate) attempt(ctx context.Context, job jobs.Job) error {
	first, second, _ := strings.Cut(job.Name, " ")
	if job.Kind == jobTag {
		return g.Marker.SetTag(ctx, second, first, true)
	}
	return g.mirror(ctx, first)
}

func (g *Gate) behind(ctx context.Context) (bool, error) {
	from, err := jobs.Cursor(ctx, g.Ledger, jobReview)
	if err != nil {
		return false, err
	}
	size, err := g.Ledger.Size(ctx)
	return size > from, err
}

// followDecisions turns the approvals and outcomes that are new in the log into
// jobs, so that it does not matter which process entered them.
func (g *Gate) followDecisions(ctx context.Context) (more bool, err error) {
	from, err := jobs.Cursor(ctx, g.Ledger, jobReview)
	if err != nil {
		return false, err
	}
	size, err := g.Ledger.Size(ctx)
	if err != nil || size <= from {
		return false, err
	}
	work := jobs.Work{Cursor: jobReview, Seq: size}
	for _, kind := range []string{dbom.KindApproval, dbom.KindOutcome} {
		records := g.Ledger.Records(ctx, ledger.Filter{Kind: kind, FromSeq: from, BeforeSeq: &size})
		err := ledger.EachParsed(records, func(_ int64, r *receipt.Receipt) error {
			proposal, err := g.proposalOf(ctx, r)
			if proposal != "" {
				work.Pending = append(work.Pending, reviewJob(proposal, r.ID()))
			}
			return err
		})
		if err != nil {
			return false, err
		}
	}
	return false, jobs.Record(ctx, g.Ledger, work)
}

// proposalOf returns "" for a receipt about any other plan.
func (g *Gate) proposalOf(ctx context.Context, parsed *receipt.Receipt) (string, error) {
	id := hashid.Digits(cmp.Or(statement.ReadApproval(parsed.Header()).Plan, statement.ReadOutcome(parsed.Header()).Plan))
	if !hashid.Whole(id) {
		return "", nil
	}
	plans, err := g.Plans.List(ctx, id, 1)
	if err != nil {
		return "", fmt.Errorf("cannot read the plan of %s: %w", parsed.ID(), err)
	}
	if len(plans) == 0 || plans[0].Plan.Kind != Kind {
		return "", nil
	}
	return hashid.Digits(plans[0].Plan.Steps[0].Subject), nil
}
