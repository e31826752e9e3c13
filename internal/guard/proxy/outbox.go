package proxy

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const (
	// JobKind is the kind of an [Outbox]'s jobs, and the name of its lock.
	JobKind = "call-write-back"
	// remembered is how long a job is not queued again.
	remembered = 10 * time.Minute
)

var verdictTags = map[gate.Verdict]string{gate.Review: "counterfoil-held", gate.Deny: "counterfoil-denied"}

// These rules say nothing about the asset that they happen to hit.
var untaggedRules = []string{"rate-limit-deny", "catalog-unavailable-deny"}

// A Marker shows agents and verdicts in a catalog.
type Marker interface {
	// AddTag tags an asset, with the plan that holds a call as the tag's context.
	AddTag(ctx context.Context, asset, tag, plan string) error
	RegisterAgent(ctx context.Context, name string, datasets, owners []string) error
}

// An Outbox tells the catalog what agents did and were kept from doing, from jobs in
// the ledger. With no marker it does nothing.
type Outbox struct {
	Ledger *ledger.Ledger
	Marker Marker
	Owners []string

	mu     sync.Mutex
	queued map[string]bool
	since  time.Time
}

// A mark is a job's name: an agent with an asset that it touched, or a tag for an asset.
type mark struct {
	Agent string `json:"agent,omitempty"`
	Tag   string `json:"tag,omitempty"`
	Asset string `json:"asset,omitempty"`
	Plan  string `json:"plan,omitempty"`
}

func (m mark) job() jobs.Job {
	return jobs.Job{Kind: JobKind, Name: string(wire.Marshal(m)), Due: time.Now()}
}

func agentJobs(agent string, touched []string) []jobs.Job {
	batch := []jobs.Job{mark{Agent: agent}.job()}
	for _, asset := range touched {
		if urn.Type(asset) == "dataset" {
			batch = append(batch, mark{Agent: agent, Asset: asset}.job())
		}
	}
	return batch
}

// enqueue queues what follows from a verdict. Most calls add nothing new, and cost no write.
func (o *Outbox) enqueue(ctx context.Context, j *gate.Judgement, planID string) error {
	if o.Marker == nil {
		return nil
	}
	var touched []string
	exists := map[string]bool{}
	for _, target := range j.Request.Targets {
		if exists[target.URN], _ = gate.Get[bool](target.Facts, "asset.exists"); exists[target.URN] && !j.Decision.Verdict.Blocks() {
			touched = append(touched, target.URN)
		}
	}
	batch := agentJobs(j.Request.Actor, touched)
	for _, hit := range j.Decision.Hits {
		if !exists[hit.Target] || hit.Undecided {
			continue
		}
		for _, tag := range hit.Tags {
			batch = append(batch, mark{Tag: tag, Asset: hit.Target}.job())
		}
		if hit.Verdict.Blocks() && hit.Verdict == j.Decision.Verdict && !slices.Contains(untaggedRules, hit.Rule) {
			batch = append(batch, mark{Tag: verdictTags[hit.Verdict], Asset: hit.Target, Plan: planID}.job())
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.since) > remembered {
		o.queued = map[string]bool{}
		o.since = time.Now()
	}
	batch = slices.DeleteFunc(batch, func(job jobs.Job) bool {
		known := o.queued[job.Name]
		o.queued[job.Name] = true
		return known
	})
	if len(batch) == 0 {
		return nil
	}
	err := jobs.Record(ctx, o.Ledger, jobs.Work{Pending: batch})
	if err != nil {
		clear(o.queued)
	}
	return err
}

// Queue returns the outbox's jobs.
func (o *Outbox) Queue() *jobs.Queue {
	return &jobs.Queue{Ledger: o.Ledger, Kind: JobKind, Do: o.write, Backoff: retry.Backoff{First: time.Second, Longest: 10 * time.Minute}}
}

// Run works on the queue until ctx ends.
func (o *Outbox) Run(ctx context.Context, log *slog.Logger) {
	if o.Marker != nil {
		jobs.Run(ctx, jobs.Pace{Poll: time.Second}, log, o.Queue())
	}
}

// Flush does the jobs that are due, unless another process is at it.
func (o *Outbox) Flush(ctx context.Context) error {
	for more := o.Marker != nil; more; {
		result, err := o.Queue().Turn(ctx)
		if failure := cmp.Or(append(result.Failures, err)...); failure != nil {
			return failure
		}
		more = result.More
	}
	return nil
}

func (o *Outbox) write(ctx context.Context, job jobs.Job) error {
	var m mark
	if err := json.Unmarshal([]byte(job.Name), &m); err != nil {
		return retry.Permanent(err)
	}
	switch {
	case m.Tag != "":
		return o.Marker.AddTag(ctx, m.Asset, m.Tag, m.Plan)
	case m.Asset != "":
		return o.Marker.RegisterAgent(ctx, m.Agent, []string{m.Asset}, nil)
	}
	return o.Marker.RegisterAgent(ctx, m.Agent, nil, o.Owners)
}
