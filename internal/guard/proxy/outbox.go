package proxy

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/wait"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/queue"
	"github.com/counterfoil-dev/counterfoil/receipt"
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

// An Outbox tells DataHub what agents did and were kept from doing, from jobs in
// the ledger. With no client it does nothing.
type Outbox struct {
	Ledger *ledger.Ledger
	Client *datahub.Client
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

func (m mark) job() ledger.Job {
	return ledger.Job{Kind: JobKind, Name: string(wire.Marshal(m)), Due: time.Now()}
}

func agentJobs(agent string, touched []string) []ledger.Job {
	jobs := []ledger.Job{mark{Agent: agent}.job()}
	for _, asset := range touched {
		if urn.Type(asset) == "dataset" {
			jobs = append(jobs, mark{Agent: agent, Asset: asset}.job())
		}
	}
	return jobs
}

// owe queues what follows from a verdict. Most calls add nothing new, and cost no write.
func (o *Outbox) owe(ctx context.Context, j *gate.Judgement, planID string) error {
	if o.Client == nil {
		return nil
	}
	var touched []string
	exists := map[string]bool{}
	for _, target := range j.Request.Targets {
		if exists[target.URN], _ = gate.Get[bool](target.Facts, "asset.exists"); exists[target.URN] && !j.Decision.Verdict.Blocks() {
			touched = append(touched, target.URN)
		}
	}
	jobs := agentJobs(j.Request.Actor, touched)
	for _, hit := range j.Decision.Hits {
		if !exists[hit.Target] || hit.Undecided {
			continue
		}
		for _, tag := range hit.Tags {
			jobs = append(jobs, mark{Tag: tag, Asset: hit.Target}.job())
		}
		if hit.Verdict.Blocks() && hit.Verdict == j.Decision.Verdict && !slices.Contains(untaggedRules, hit.Rule) {
			jobs = append(jobs, mark{Tag: verdictTags[hit.Verdict], Asset: hit.Target, Plan: planID}.job())
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.since) > remembered {
		o.queued = map[string]bool{}
		o.since = time.Now()
	}
	jobs = slices.DeleteFunc(jobs, func(job ledger.Job) bool {
		known := o.queued[job.Name]
		o.queued[job.Name] = true
		return known
	})
	if len(jobs) == 0 {
		return nil
	}
	err := o.Ledger.Record(ctx, ledger.Work{Owed: jobs})
	if err != nil {
		clear(o.queued)
	}
	return err
}

// Run drains the queue until ctx ends.
func (o *Outbox) Run(ctx context.Context, log *slog.Logger) {
	for delay := time.Second; o.Client != nil && wait.For(ctx, delay); {
		if err := o.Drain(ctx); err == nil || ctx.Err() != nil {
			delay = time.Second
		} else {
			log.Warn("cannot write tags and agents to DataHub; they wait in the ledger", "error", err)
			delay = min(2*delay, time.Minute)
		}
	}
}

// Drain makes the jobs that are due, unless another process is at it, and returns
// the first failure. A job that failed is due again later.
func (o *Outbox) Drain(ctx context.Context) error {
	if o.Client == nil {
		return nil
	}
	if jobs, err := o.Ledger.DueJobs(ctx, JobKind, time.Now(), 1); len(jobs) == 0 {
		return err
	}
	unlock, err := o.Ledger.TryLock(ctx, JobKind)
	if unlock == nil {
		return err
	}
	defer unlock()
	left, err := queue.Queue{
		Ledger: o.Ledger, Kind: JobKind, LongestWait: 10 * time.Minute,
		Do:      func(ctx context.Context, job ledger.Job) (failure, err error) { return o.write(ctx, job), nil },
		ForGood: func(failure error) bool { return !datahub.Retryable(failure) },
	}.Drain(ctx, false)
	return cmp.Or(append(left.Failures, err)...)
}

func (o *Outbox) write(ctx context.Context, job ledger.Job) error {
	var m mark
	if err := json.Unmarshal([]byte(job.Name), &m); err != nil {
		return err
	}
	if m.Tag == "" {
		return o.register(ctx, m)
	}
	tag := m.Tag
	if urn.Type(tag) != "tag" {
		tag = urn.New("tag", tag)
	}
	tags := writeback.NewTagPatch()
	tags.Put(tag, m.Plan)
	return o.add(ctx, m.Asset, "globalTags", tag, tags.Patch)
}

// add patches an entity that exists, and reads back that its aspect names another.
func (o *Outbox) add(ctx context.Context, entity, aspect, added string, patch datahub.Patch) error {
	err := o.Client.Patch(ctx, entity, aspect, patch)
	if errors.Is(err, datahub.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	stored, err := o.Client.Get(ctx, []string{entity}, aspect)
	if err == nil && !strings.Contains(canonical(stored[entity].Aspects[aspect].Value), string(wire.Marshal(added))) {
		err = fmt.Errorf("DataHub accepted a patch, but %s of %s did not read back as written", aspect, entity)
	}
	return err
}

// register puts the agent where publication would, and so describes it as a run.
// That receipt is signed by no key of ours, and goes nowhere.
func (o *Outbox) register(ctx context.Context, m mark) error {
	now := time.Now()
	doc := &dbom.Document{Header: dbom.Header{
		Kind: dbom.KindRun, Agent: m.Agent, Started: now, Ended: now, Status: dbom.StatusOK, Profile: 1,
		TraceID: strings.Repeat("1", 32), SpanID: strings.Repeat("1", 16),
	}}
	if m.Asset != "" {
		doc.Items = []dbom.Item{{Type: dbom.TypeDependency, URN: m.Asset, State: "observed", Role: "input"}}
	}
	run, err := receipt.Seal(doc, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return err
	}
	for _, result := range o.Client.RegisterAgents(ctx, []*receipt.Receipt{run}) {
		err = result.Err
		if m.Asset != "" {
			break
		}
		for i := 0; i < len(o.Owners) && err == nil; i++ {
			const role = "TECHNICAL_OWNER"
			err = o.add(ctx, result.URN, "ownership", o.Owners[i], datahub.Patch{
				Keys: map[string][]string{"owners": {"owner", "type"}},
				Add:  map[string][]byte{writeback.Pointer("owners", o.Owners[i], role): wire.Marshal(map[string]string{"owner": o.Owners[i], "type": role})},
			})
		}
	}
	return err
}
