package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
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

// JobKinds are the kinds of job that a campaign can have pending.
var JobKinds = []string{jobLineage, jobIncident, jobQuarantine, jobNotification}

// jobName sorts alike in every collation, by campaign and then by part.
func jobName(campaign, part int64) string { return fmt.Sprintf("%012d%012d", campaign, part) }

// A target is what a job is about within its campaign. The event, which ends the job's
// name, is that of a notification.
type target struct {
	part  int64
	event string
}

// A Marker shows quarantine in a catalog. A failure that concerns only what it was given
// is [retry.Permanent].
type Marker interface {
	// MarkAsset is given the campaigns that hold runs in quarantine for an asset, the newest first.
	MarkAsset(ctx context.Context, asset string, open []Campaign) error
	MarkRuns(ctx context.Context, runs []*ledger.Record, standings map[string]*Standing) error
}

// A Notifier delivers a JSON message. Its receiver can tell a repeat by the id.
type Notifier interface {
	Send(ctx context.Context, id string, body []byte) error
}

// queues returns one for each kind of job whose receiver is configured.
func (e *Engine) queues() (queues []*jobs.Queue) {
	add := func(kind, lock string, do func(ctx context.Context, c *campaign, t target) error) {
		queues = append(queues, &jobs.Queue{
			Ledger: e.Ledger, Kind: kind, Lock: lock, Backoff: retry.Backoff{First: time.Second, Longest: time.Minute},
			Do: func(ctx context.Context, job jobs.Job) error {
				return untilSettled(func() error { return e.attempt(ctx, job, do) })
			},
		})
	}
	if e.Catalog != nil {
		add(jobLineage, assessLock, e.retryLineage)
	}
	if e.Marker != nil {
		add(jobIncident, jobIncident, e.markAsset)
		add(jobQuarantine, jobQuarantine, e.markRuns)
	}
	if e.Notifier != nil {
		add(jobNotification, jobNotification, e.announce)
	}
	return queues
}

// attempt counts a job that names no campaign as done.
func (e *Engine) attempt(ctx context.Context, job jobs.Job, do func(context.Context, *campaign, target) error) error {
	var seq, part int64
	if n, _ := fmt.Sscanf(job.Name, "%12d%12d", &seq, &part); n < 2 {
		return nil
	}
	c, err := loadOne(ctx, e.Ledger, campaignFilter{Seq: &seq})
	if c == nil {
		return err
	}
	e.touch(seq)
	return do(ctx, c, target{part, job.Name[min(len(job.Name), len(jobName(0, 0))):]})
}

func (e *Engine) markAsset(ctx context.Context, c *campaign, _ target) error {
	open, err := Campaigns(ctx, e.Ledger, Selection{Asset: c.Asset, Open: true})
	if err != nil {
		return err
	}
	return e.Marker.MarkAsset(ctx, c.Asset, open)
}

// markRuns shows all that any campaign says about the runs of a part.
func (e *Engine) markRuns(ctx context.Context, c *campaign, t target) error {
	rows, err := readFindings(ctx, e.Ledger, `campaign = ? AND part = ? ORDER BY run`, c.seq, t.part)
	if err != nil {
		return err
	}
	var refused error
	for batch := range slices.Chunk(rows, jobs.BatchSize) {
		seqs := make([]int64, len(batch))
		for i, row := range batch {
			seqs[i] = row.run
		}
		records, err := e.Ledger.RunsAt(ctx, seqs)
		if err != nil {
			return err
		}
		standings, err := Standings(ctx, e.Ledger, records)
		if err != nil {
			return err
		}
		err = e.Marker.MarkRuns(ctx, records, standings)
		if err != nil && !retry.IsPermanent(err) {
			return err
		}
		refused = cmp.Or(refused, err)
	}
	return refused
}

// A PendingJob is a kind of work that a campaign has pending.
type PendingJob struct {
	// Kind is lineage, incident, quarantine or notification.
	Kind     string `json:"kind"`
	Attempts int    `json:"attempts"`
	// Refused work is tried again by a drain, and not by a running engine.
	Refused bool   `json:"refused,omitzero"`
	Cause   string `json:"cause,omitempty"`
}

func (c *campaign) pendingJobs(ctx context.Context, l *ledger.Ledger) (pending []PendingJob, err error) {
	prefix := jobName(c.seq, 0)[:12]
	for _, kind := range JobKinds {
		batch, err := jobs.List(ctx, l, kind, prefix, 1)
		if err != nil {
			return nil, err
		}
		if len(batch) > 0 && strings.HasPrefix(batch[0].Name, prefix) {
			pending = append(pending, PendingJob{kind, batch[0].Attempts, batch[0].Failed, batch[0].Cause})
		}
	}
	return pending, nil
}
