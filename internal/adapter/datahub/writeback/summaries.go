package writeback

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

const (
	// maxMentions bounds the receipts in one list.
	maxMentions = 20
	// restFactor is how much longer than it took to sum up the next time is put off.
	restFactor = 20
	maxRest    = 10 * time.Minute
)

// Backoff spaces the attempts at a job of publication.
var Backoff = retry.Backoff{First: time.Second, Longest: 15 * time.Minute}

// Do rewrites the summaries that jobs name, and records what became of each job. It returns
// those that failed by themselves. Its error is an outage, or the ledger's.
func (s *Summaries) Do(ctx context.Context, queued []jobs.Job) (failed []jobs.Job, outage error) {
	var work jobs.Work
	settle := func(job jobs.Job, err error, forGood bool) {
		switch {
		case err == nil:
			work.Done = append(work.Done, job)
		case datahub.IsOutage(err):
			outage = err
		default:
			job = job.Failure(err, Backoff)
			job.Failed = forGood
			work.Pending = append(work.Pending, job)
		}
	}
	var usages []datahub.Usage
	var documents []jobs.Job
	var summing time.Duration
	for _, job := range queued {
		if job.Kind == KindUsage {
			began := time.Now()
			usage, err := s.usage(ctx, job.Name)
			if err != nil {
				return nil, err
			}
			summing += time.Since(began)
			usages = append(usages, usage)
			documents = append(documents, job)
		} else if outage == nil {
			err := s.writeIncident(ctx, job.Name)
			settle(job, err, retry.IsPermanent(err))
		}
	}
	if len(usages) > 0 {
		s.rest = min(summing*restFactor, maxRest)
	}
	for i, result := range s.Client.PublishUsage(ctx, usages, s.Options) {
		settle(documents[i], result.Err, result.State == datahub.FailedForGood)
	}
	if err := jobs.Record(ctx, s.Ledger, work); err != nil {
		return nil, err
	}
	return work.Pending, outage
}

const ofSummary = `server = ? AND u.kind = ? AND entity = ?`

func (s *Summaries) usage(ctx context.Context, asset string) (u datahub.Usage, err error) {
	u = datahub.Usage{Asset: asset, Agents: map[string]*datahub.AgentUsage{}}
	var agent, listed string
	var decisions, quarantined int
	err = s.Ledger.Read(ctx).Each(`SELECT agent, detail, sum(decision), sum(quarantined) FROM published_uses u WHERE `+ofSummary+` AND decision = 1 GROUP BY agent, detail`,
		[]any{s.server(), KindUsage, asset}, func() error {
			var columns []string
			if err := json.Unmarshal([]byte(listed), &columns); err != nil {
				return err
			}
			if u.Agents[agent] == nil {
				u.Agents[agent] = new(datahub.AgentUsage)
			}
			u.Agents[agent].Decisions += decisions
			u.Agents[agent].Quarantined += quarantined
			u.Agents[agent].Columns = append(u.Agents[agent].Columns, columns...)
			return nil
		}, &agent, &listed, &decisions, &quarantined)
	if err != nil {
		return u, err
	}
	if u.Latest, err = s.latest(ctx, KindUsage, asset, 0); err != nil {
		return u, err
	}
	u.Quarantined, err = s.latest(ctx, KindUsage, asset, 1)
	return u, err
}

// latest returns the newest receipts in a summary: all, or with quarantined at 1 those in quarantine.
func (s *Summaries) latest(ctx context.Context, kind, entity string, quarantined int) (mentions []datahub.Mention, err error) {
	var m datahub.Mention
	var id []byte
	var started int64
	err = s.Ledger.Read(ctx).Each(`SELECT r.id, r.kind, u.agent, r.started FROM published_uses u JOIN receipts r ON r.seq = u.seq
		WHERE `+ofSummary+` AND quarantined >= ? ORDER BY u.seq DESC LIMIT ?`, []any{s.server(), kind, entity, quarantined, maxMentions}, func() error {
		m.Receipt = hashid.OfReceipt(id)
		m.Started = time.UnixMicro(started)
		mentions = append(mentions, m)
		return nil
	}, &id, &m.Kind, &m.Agent, &started)
	return mentions, err
}

// DecisionsIncidentURN returns the incident that says how many decisions of an agent, or through an ML entity, are in quarantine.
func DecisionsIncidentURN(entity string) string {
	sum := sha256.Sum256([]byte(entity))
	return urn.New("incident", fmt.Sprintf("counterfoil.decisions.%x", sum[:16]))
}

func (s *Summaries) writeIncident(ctx context.Context, entity string) error {
	a := &alarm{incident: DecisionsIncidentURN(entity), entity: entity, title: "Decisions are in quarantine", since: time.Now(), priority: medium}
	var text strings.Builder
	text.WriteString("Decisions that were made with this rest on something that has changed or was recalled, and are in quarantine.\n\n")
	var campaign string
	var n int
	err := s.Ledger.Read(ctx).Each(`SELECT detail, count(*) FROM published_uses u WHERE `+ofSummary+` GROUP BY detail ORDER BY max(seq) DESC, detail LIMIT ?`,
		[]any{s.server(), KindIncident, entity, maxDescribed}, func() error {
			a.campaigns = append(a.campaigns, campaign)
			fmt.Fprintf(&text, "- %d in the campaign `%s`\n", n, campaign)
			return nil
		}, &campaign, &n)
	if err != nil {
		return err
	}
	if len(a.campaigns) == 0 {
		return ResolveIncident(ctx, s.Client, a.incident, "FIXED", "None of its decisions is in quarantine any more.")
	}
	mentions, err := s.latest(ctx, KindIncident, entity, 1)
	if err != nil {
		return err
	}
	receipts := make([]string, len(mentions))
	for i, m := range mentions {
		receipts[i] = m.Receipt
	}
	published, err := s.withDocuments(ctx, receipts)
	if err != nil {
		return err
	}
	a.text = text.String() + pointTo(published)
	return raise(ctx, s.Client, a)
}

func (s *Summaries) withDocuments(ctx context.Context, receipts []string) (published []string, err error) {
	documents := make([]string, len(receipts))
	for i, id := range receipts {
		documents[i] = datahub.DocumentURN(id)
	}
	exists, err := s.Client.Exists(ctx, documents...)
	for i, id := range receipts {
		if exists[documents[i]] {
			published = append(published, id)
		}
	}
	return published, err
}
