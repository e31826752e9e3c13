package datahub

import (
	"cmp"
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
	// mapped is set if the aiAgent is somebody else's.
	mapped bool
	// tools and models hold names by URN.
	tools, models map[string]string
}

// maxDependencies bounds the tools, and the models, of one agent, which chooses their names.
const maxDependencies = 200

func newAgent(name string, firstSeen time.Time) *agent {
	return &agent{
		name: plain(name, maxNameRunes), firstSeen: stampAt(firstSeen),
		datasets: map[string]bool{}, tools: map[string]string{}, models: map[string]string{},
	}
}

type aiAgentDependencies struct {
	Tools  []string `json:"tools,omitempty"`
	Models []string `json:"models,omitempty"`
	Others others   `json:",embed"`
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
// of runs name, with the existing datasets that it read as its upstreams, and with
// its tools and models. It only ever adds. It returns one result for each agent, and
// none where the server has no aiAgent.
func (c *Client) RegisterAgents(ctx context.Context, receipts []*receipt.Receipt) []Result {
	return c.register(ctx, agentsOf(receipts))
}

// RegisterAgent is [Client.RegisterAgents] for one agent that no run describes.
func (c *Client) RegisterAgent(ctx context.Context, name string, datasets []string) []Result {
	a := newAgent(name, time.Now())
	for _, dataset := range datasets {
		a.datasets[dataset] = true
	}
	return c.register(ctx, map[string]*agent{name: a})
}

func (c *Client) register(ctx context.Context, agents map[string]*agent) []Result {
	if len(agents) == 0 {
		return nil
	}
	var exists map[string]bool
	var goals []*goal
	var datasets []string
	tools, models := map[string]string{}, map[string]string{}
	for _, name := range sortedKeys(agents) {
		a := agents[name]
		datasets = slices.AppendSeq(datasets, maps.Keys(a.datasets))
		a.mapped = c.config.Agents[name] != ""
		maps.Copy(tools, a.tools)
		maps.Copy(models, a.models)
		goals = append(goals, &goal{urn: c.AgentURN(name), missing: func(e Entity) (map[string]Aspect, error) { return a.missing(e, exists) }})
	}
	supported, err := c.HasAgents(ctx)
	if err != nil {
		postpone(goals, err)
		return resultsOf(goals)
	}
	if !supported {
		return nil
	}
	exists, err = c.Exists(ctx, datasets...)
	if err != nil {
		postpone(goals, err)
		return resultsOf(goals)
	}
	// A token that may not create these still gets the agents their lineage.
	failed := slices.Concat(c.create(ctx, "apiProperties", tools), c.create(ctx, "mlModelProperties", models))
	for i, name := range sortedKeys(agents) {
		agents[name].leaveOut(failed, goals[i])
	}
	c.reconcile(ctx, goals, "aiAgentInfo", "upstreamLineage", "aiAgentDependencies")
	for _, g := range goals {
		if g.result.Err == nil && g.partial != nil {
			g.settle(g.partial.State, g.partial.Err)
		}
	}
	return resultsOf(goals)
}

// create makes the entities that DataHub lacks, each with its name in an aspect, and returns the failures.
func (c *Client) create(ctx context.Context, aspect string, names map[string]string) []Result {
	var goals []*goal
	for _, entity := range sortedKeys(names) {
		goals = append(goals, &goal{urn: entity, missing: func(current Entity) (map[string]Aspect, error) {
			e := newEditor(current)
			edit(e, aspect, func(properties *map[string]any) bool {
				*properties = map[string]any{"name": names[entity]}
				return len(current.Aspects) == 0
			})
			return e.changes, e.err
		}})
	}
	c.reconcile(ctx, goals)
	return slices.DeleteFunc(resultsOf(goals), func(r Result) bool { return r.Err == nil })
}

// leaveOut drops the tools and models that could not be created, and notes in g why.
func (a *agent) leaveOut(failed []Result, g *goal) {
	for _, result := range failed {
		if a.tools[result.URN] != "" || a.models[result.URN] != "" {
			g.partial = &result
		}
		delete(a.tools, result.URN)
		delete(a.models, result.URN)
	}
}

func extend(list []string, entities map[string]string) []string {
	for _, entity := range sortedKeys(entities) {
		if len(list) < maxDependencies && !slices.Contains(list, entity) {
			list = append(list, entity)
		}
	}
	return list
}

func agentsOf(receipts []*receipt.Receipt) map[string]*agent {
	agents := map[string]*agent{}
	for _, r := range receipts {
		header := r.Header()
		if header.Kind != dbom.KindRun || header.Agent == "" {
			continue
		}
		if agents[header.Agent] == nil {
			agents[header.Agent] = newAgent(header.Agent, header.Started)
		}
		for _, item := range r.Items() {
			agents[header.Agent].add(item)
		}
	}
	return agents
}

func (a *agent) add(item dbom.Item) {
	switch entity, name := Dependency(item); {
	case item.Type == dbom.TypeDependency && urn.Type(item.URN) == "dataset" && wasRead(item):
		a.datasets[item.URN] = true
	case urn.Type(entity) == "api" && len(a.tools) < maxDependencies:
		a.tools[entity] = name
	case urn.Type(entity) == "mlModel" && len(a.models) < maxDependencies:
		a.models[entity] = name
	}
}

// wasRead leaves out what a run wrote to, and what it was only shown the name of.
func wasRead(dependency dbom.Item) bool {
	return dependency.Role != "output-target" && dependency.Via != "tool-result"
}

// AgentURN returns the aiAgent that stands for the agent of a name.
func (c *Client) AgentURN(name string) string {
	return cmp.Or(c.config.Agents[name], ownURN("aiAgent", name))
}

// Dependency returns the api or the mlModel that an item shows its agent to use, if any.
func Dependency(item dbom.Item) (entity, name string) {
	name = cmp.Or(item.Name, item.ResponseModel)
	switch {
	// A model can ask for a tool that does not exist.
	case name == "" || item.Status == dbom.StatusError:
	case item.Type == dbom.TypeTool:
		entity = ownURN("api", name)
	case item.Type == dbom.TypeModel:
		entity = fmt.Sprintf("urn:li:mlModel:(%s,%s,PROD)", urn.New("dataPlatform", cmp.Or(item.Provider, "llm")), urn.Encode(name))
	}
	if entity == "" || !urn.Valid(entity) {
		return "", ""
	}
	return entity, plain(name, maxNameRunes)
}

func ownURN(entityType, name string) string {
	if readable := urn.New(entityType, "counterfoil."+name); urn.Valid(readable) {
		return readable
	}
	return urn.New(entityType, fmt.Sprintf("counterfoil.%x", sha256.Sum256([]byte(name))))
}

func (a *agent) missing(current Entity, exists map[string]bool) (map[string]Aspect, error) {
	if a.mapped && len(current.Aspects) == 0 {
		return nil, fmt.Errorf("DataHub lacks the aiAgent that %s is mapped to; correct datahub.agents", a.name)
	}
	e := newEditor(current)
	edit(e, "aiAgentDependencies", func(d *aiAgentDependencies) bool {
		known := len(d.Tools) + len(d.Models)
		d.Tools = extend(d.Tools, a.tools)
		d.Models = extend(d.Models, a.models)
		return len(d.Tools)+len(d.Models) > known
	})
	edit(e, "aiAgentInfo", func(info *aiAgentInfo) bool {
		// Once the agent is there, its page belongs to the people who edit it.
		if info.Name != "" || a.mapped {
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
