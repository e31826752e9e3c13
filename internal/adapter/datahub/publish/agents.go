package publish

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// knownAgents spares DataHub the agents, upstreams, tools and models that it has been told of
// lately, or that a job will tell it of.
type knownAgents struct {
	uses map[agentUse]bool
	// unsupported is set where the server has no aiAgent.
	unsupported bool
	expires     time.Time
}

type agentUse struct{ agent, asset, role, via string }

const (
	agentMemory  = 10 * time.Minute
	maxKnownUses = 100_000
)

// agentOf returns the agent that a receipt registers, if any.
func agentOf(r *receipt.Receipt) string {
	if header := r.Header(); header.Kind == dbom.KindRun {
		return header.Agent
	}
	return ""
}

// news returns the receipts that add to what is known, and takes them as known.
func (k *knownAgents) news(receipts []*receipt.Receipt) (fresh []*receipt.Receipt) {
	if time.Now().After(k.expires) || len(k.uses) > maxKnownUses {
		*k = knownAgents{uses: map[agentUse]bool{}, expires: time.Now().Add(agentMemory)}
	}
	for _, r := range receipts {
		agent, known := agentOf(r), len(k.uses)
		if agent == "" || k.unsupported {
			continue
		}
		k.uses[agentUse{agent: agent}] = true
		for _, item := range r.Items() {
			if item.URN != "" {
				k.uses[agentUse{agent, item.URN, item.Role, item.Via}] = true
			}
			if dependency, _ := datahub.Dependency(item); dependency != "" {
				k.uses[agentUse{agent: agent, asset: dependency}] = true
			}
		}
		if len(k.uses) > known {
			fresh = append(fresh, r)
		}
	}
	return fresh
}

// register returns a result for each of receipts, which all have an agent.
func (p *Publisher) register(ctx context.Context, receipts []*receipt.Receipt) []datahub.Result {
	var agents []string
	for _, r := range receipts {
		agents = append(agents, agentOf(r))
	}
	slices.Sort(agents)
	agents = slices.Compact(agents)
	byAgent := p.Client.RegisterAgents(ctx, receipts)
	if len(receipts) > 0 {
		p.agents.unsupported = len(byAgent) == 0
	}
	results := make([]datahub.Result, len(receipts))
	for i, r := range receipts {
		results[i].State = datahub.Unchanged
		if at, _ := slices.BinarySearch(agents, agentOf(r)); at < len(byAgent) {
			results[i] = byAgent[at]
		}
	}
	return results
}

// registerNew makes any failure a job, an outage too, since a token that may not write agents must
// not hold up Documents. The jobs are few, since most receipts name nothing new.
func (p *Publisher) registerNew(ctx context.Context, s *step, published []*receipt.Receipt) {
	fresh := p.agents.news(published)
	for i, result := range p.register(ctx, fresh) {
		if result.Err != nil {
			s.settle(jobs.Job{Kind: KindAgent, Name: fresh[i].ID()}, result.State, result.Err)
		}
	}
}

func (p *Publisher) agentJobs(ctx context.Context, queued []jobs.Job) error {
	s := new(step)
	receipts, queued, err := p.load(ctx, s, queued)
	if err != nil {
		return err
	}
	for i, result := range p.register(ctx, receipts) {
		if datahub.IsOutage(result.Err) {
			s.outage = result.Err
		} else {
			s.settle(queued[i], result.State, result.Err)
		}
	}
	return p.commit(ctx, s)
}
