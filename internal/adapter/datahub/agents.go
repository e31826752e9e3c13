package datahub

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

type agent struct {
	name      string
	firstSeen stamp
	datasets  map[string]bool
}

type aiAgentInfo struct {
	Name   string `json:"name"`
	Source struct {
		Type   string `json:"type"`
		Others others `json:",embed"`
	} `json:"source"`
	Created      stamp  `json:"created"`
	LastModified stamp  `json:"lastModified"`
	Others       others `json:",embed"`
}

type upstreamLineage struct {
	Upstreams []upstream `json:"upstreams"`
	Others    others     `json:",embed"`
}

type upstream struct {
	Dataset string `json:"dataset"`
	Type    string `json:"type"`
	Others  others `json:",embed"`
}

// RegisterAgents makes DataHub hold an aiAgent for each agent that the receipts
// of runs name, with the existing datasets that it read as its upstreams. It
// only ever adds. It returns one result for each agent, and none where the
// server has no aiAgent.
func (c *Client) RegisterAgents(ctx context.Context, receipts []*receipt.Receipt) []Result {
	return c.register(ctx, agentsOf(receipts))
}

// RegisterAgent is [Client.RegisterAgents] for one agent that no run describes.
func (c *Client) RegisterAgent(ctx context.Context, name string, datasets []string) []Result {
	a := &agent{plain(name, maxNameRunes), stampAt(time.Now()), map[string]bool{}}
	for _, dataset := range datasets {
		a.datasets[dataset] = true
	}
	return c.register(ctx, map[string]*agent{name: a})
}

func (c *Client) register(ctx context.Context, agents map[string]*agent) []Result {
	if len(agents) == 0 {
		return nil
	}
	supported, err := c.hasType(ctx, "aiAgent")
	if err == nil && !supported {
		return nil
	}
	var exists map[string]bool
	var goals []*goal
	var datasets []string
	for _, name := range sortedKeys(agents) {
		a := agents[name]
		datasets = slices.AppendSeq(datasets, maps.Keys(a.datasets))
		goals = append(goals, &goal{urn: agentURN(name), missing: func(e Entity) (map[string]Aspect, error) { return a.missing(e, exists) }})
	}
	if err == nil {
		exists, err = c.Exists(ctx, datasets...)
	}
	if err != nil {
		postpone(goals, err)
	} else {
		c.reconcile(ctx, goals, "aiAgentInfo", "upstreamLineage")
	}
	results := make([]Result, len(goals))
	for i, g := range goals {
		results[i] = g.result
	}
	return results
}

func agentsOf(receipts []*receipt.Receipt) map[string]*agent {
	agents := map[string]*agent{}
	for _, r := range receipts {
		header := r.Header()
		if header.Kind != dbom.KindRun || header.Agent == "" {
			continue
		}
		if agents[header.Agent] == nil {
			agents[header.Agent] = &agent{plain(header.Agent, maxNameRunes), stampAt(header.Started), map[string]bool{}}
		}
		for _, item := range r.Items() {
			if item.Type == dbom.TypeDependency && urn.Type(item.URN) == "dataset" && wasRead(item) {
				agents[header.Agent].datasets[item.URN] = true
			}
		}
	}
	return agents
}

// wasRead leaves out what a run wrote to, and what it was only shown the name of.
func wasRead(dependency dbom.Item) bool {
	return dependency.Role != "output-target" && dependency.Via != "tool-result"
}

func agentURN(name string) string {
	if readable := urn.New("aiAgent", "counterfoil."+name); urn.Valid(readable) {
		return readable
	}
	return urn.New("aiAgent", fmt.Sprintf("counterfoil.%x", sha256.Sum256([]byte(name))))
}

func (a *agent) missing(current Entity, exists map[string]bool) (map[string]Aspect, error) {
	e := newEditor(current)
	edit(e, "aiAgentInfo", func(info *aiAgentInfo) bool {
		// Once the agent is there, its page belongs to the people who edit it.
		if info.Name != "" {
			return false
		}
		info.Name, info.Source.Type, info.Created, info.LastModified = a.name, "EXTERNAL", a.firstSeen, a.firstSeen
		return true
	})
	edit(e, "upstreamLineage", func(lineage *upstreamLineage) bool {
		known := len(lineage.Upstreams)
		for _, dataset := range sortedKeys(a.datasets) {
			if exists[dataset] && !slices.ContainsFunc(lineage.Upstreams, func(u upstream) bool { return u.Dataset == dataset }) {
				lineage.Upstreams = append(lineage.Upstreams, upstream{Dataset: dataset, Type: "TRANSFORMED"})
			}
		}
		return len(lineage.Upstreams) > known
	})
	return e.changes, e.err
}
