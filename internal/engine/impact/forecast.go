package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Concern is what one campaign has against a run that is still under way.
type Concern struct {
	Campaign string `json:"campaign"`
	// Cause is asset, model, prompt, tool, agent, document or decision.
	Cause       string             `json:"cause"`
	About       string             `json:"about"`
	State       materiality.State  `json:"state"`
	Reason      materiality.Reason `json:"reason"`
	Quarantined bool               `json:"quarantined"`
	// Used, Chain and Links are as in a finding. A run with no receipt yet is run:TRACE-SPAN.
	Used  string       `json:"used,omitempty"`
	Chain []string     `json:"chain,omitempty"`
	Links []usage.Link `json:"links,omitempty"`
	// Earlier is the state of the first run in the chain.
	Earlier materiality.State `json:"-"`
}

// Lines describes the concern with its chain. They quote names, and so need escaping.
func (c Concern) Lines() []string {
	lines := []string{fmt.Sprintf("%s (%s)", c.About, c.Campaign)}
	for i, run := range c.Chain {
		line := "  the earlier run " + run
		if i == 0 && c.Used != "" {
			line += ", which used " + c.Used
		}
		lines = append(lines, fmt.Sprintf("%s, leads on by %s", line, c.Links[i]))
	}
	last := fmt.Sprintf("  this run is %s: %s", c.State, c.Reason.Meaning())
	if c.Chain == nil && c.Used != "" {
		last += " (" + c.Used + ")"
	}
	return append(lines, last)
}

// A Forecaster says what the campaigns will find about a run once it is sealed. It stores
// nothing, and is safe for concurrent use.
type Forecaster struct {
	engine *Engine
	// parsed spares each question the reading of every open campaign's lineage.
	parsed *lru.Cache[campaignVersion, *campaign]
}

// A campaignVersion has the size too, since a repair can give a revision's number again.
type campaignVersion struct{ seq, revision, size int64 }

// NewForecaster returns one for the engine's ledger.
func (e *Engine) NewForecaster() *Forecaster {
	parsed, _ := lru.New[campaignVersion, *campaign](1024) // The size is positive.
	return &Forecaster{engine: e, parsed: parsed}
}

// CatchUp gives the changes that have been stored their campaigns, and reports whether the
// ledger has any campaign.
func (f *Forecaster) CatchUp(ctx context.Context) (some bool, err error) {
	l := f.engine.Ledger
	if err := audit.Standing.Current(ctx, l); err != nil {
		return false, err
	}
	pending, _, err := Pending(ctx, l)
	if err != nil {
		return false, err
	}
	if pending > 0 {
		if err := f.engine.locked(ctx, func() error { return f.engine.assess(ctx, false) }); err != nil {
			return false, err
		}
	}
	horizon, err := latestHorizon(ctx, l)
	return !horizon.IsZero(), err
}

// Forecast returns the concerns about a run, the worst first. Stated are drafts of what the
// run says of itself, and arrived those of its spans. Every run in their traces counts as a
// part of it, since the span that would tell them apart has not ended.
func (f *Forecaster) Forecast(ctx context.Context, stated, arrived []*usage.Run, unsealed Unsealed) ([]Concern, error) {
	p, err := readPast(ctx, f.engine.Ledger, stated, arrived, unsealed)
	if err != nil {
		return nil, err
	}
	campaigns, err := f.campaignsFor(ctx, p)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(campaigns, func(c *campaign) bool { return c.Recall != nil && c.Recall.FollowWrites }) {
		if err := p.addAllWriters(ctx); err != nil {
			return nil, err
		}
		if campaigns, err = f.campaignsFor(ctx, p); err != nil {
			return nil, err
		}
	}
	g := &graph{order: p.reached}
	var concerns []Concern
	for _, c := range campaigns {
		for _, n := range g.order {
			n.verdict = c.judge(n.run, n.storedIn(c), false)
		}
		g.solve(c, true)
		concerns = append(concerns, c.concerns(p.own)...)
	}
	slices.SortStableFunc(concerns, compareConcerns)
	// A run that hides what it used is unknown in every campaign, and one says as much.
	doubt := slices.IndexFunc(concerns, func(c Concern) bool { return !c.Quarantined && c.State == materiality.Unknown })
	if doubt >= 0 {
		concerns = concerns[:doubt+1]
	}
	return concerns, nil
}

// campaignsFor returns those that can bear on some runs, the newest first.
func (f *Forecaster) campaignsFor(ctx context.Context, p *past) (campaigns []*campaign, err error) {
	const columns = `SELECT seq, revision, length(body) FROM campaigns WHERE `
	earliest := slices.MinFunc(p.reached, func(a, b *node) int { return a.started.Compare(b.started) }).started
	query := columns + `horizon >= ?`
	if p.lacksWriters {
		query += ` UNION ` + columns + `quarantined > 0`
	}
	// Where the past is not known any campaign may lie in it, and the newest shows that.
	if (&graph{order: p.reached}).earliestUse().IsZero() {
		query += ` UNION ` + columns + `seq = (SELECT max(seq) FROM campaigns)`
	}
	var versions []campaignVersion
	var v campaignVersion
	err = p.ledger.Read(ctx).Each(query, []any{earliest.UnixMicro()},
		func() error { versions = append(versions, v); return nil }, &v.seq, &v.revision, &v.size)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(versions, func(a, b campaignVersion) int { return int(b.seq - a.seq) })
	for _, v := range versions {
		c, err := f.campaign(ctx, p.ledger, v)
		if err != nil {
			return nil, err
		}
		campaigns = append(campaigns, c)
	}
	return campaigns, nil
}

func (f *Forecaster) campaign(ctx context.Context, l *ledger.Ledger, v campaignVersion) (*campaign, error) {
	if c, found := f.parsed.Get(v); found {
		return c, nil
	}
	c, err := loadOne(ctx, l, campaignFilter{Seq: &v.seq})
	if err != nil {
		return nil, err
	}
	if c == nil {
		return nil, fmt.Errorf("campaign %d is being rebuilt; try again", v.seq)
	}
	c.rules() // From here on it is only read.
	for _, old := range f.parsed.Keys() {
		if old.seq == v.seq {
			f.parsed.Remove(old)
		}
	}
	f.parsed.Add(v, c)
	return c, nil
}

// concerns returns the worst that some solved nodes used themselves, and the worst that
// they inherit from other runs.
func (c *campaign) concerns(own []*node) (concerns []Concern) {
	var used, inherited []Concern
	for _, n := range own {
		alone := *n
		alone.in = nil
		used = c.appendConcern(used, &alone)
		if n.in == nil || slices.Contains(own, n.in.origin) {
			continue
		}
		heir := *n
		heir.direct = materiality.Because(materiality.NotUsed)
		inherited = c.appendConcern(inherited, &heir)
	}
	for _, some := range [][]Concern{used, inherited} {
		if some != nil {
			concerns = append(concerns, slices.MinFunc(some, compareConcerns))
		}
	}
	return concerns
}

func (c *campaign) appendConcern(concerns []Concern, n *node) []Concern {
	f := c.finding(n)
	if f.State == materiality.Unaffected || f.State == materiality.Superseded || f.AcceptedIn != "" {
		return concerns
	}
	concern := Concern{
		Campaign: c.ID, Cause: c.cause(), About: c.about(), State: f.State, Reason: f.Reason, Quarantined: f.Quarantined,
		Used: f.Used, Chain: f.Chain, Links: f.Links,
	}
	if n.in != nil {
		concern.Earlier = n.in.origin.direct.State
	}
	return append(concerns, concern)
}

func compareConcerns(a, b Concern) int {
	switch {
	case a.Quarantined && !b.Quarantined, a.Quarantined == b.Quarantined && a.State.Outranks(b.State):
		return -1
	case b.Quarantined && !a.Quarantined, b.State.Outranks(a.State):
		return 1
	}
	return len(a.Chain) - len(b.Chain)
}

func (c *campaign) cause() string {
	switch r := c.Recall; {
	case c.Asset != "" || r == nil:
		return "asset"
	case r.Model != "":
		return "model"
	case r.Prompt != "" || r.Instructions != nil:
		return "prompt"
	case r.Tool != "":
		return "tool"
	case r.Agent != "":
		return "agent"
	case r.Document != "":
		return "document"
	}
	return "decision"
}

func (c *campaign) about() string {
	about := c.Describe(strings.Clone)
	if dataset, ok := urn.ParseDataset(c.Asset); ok {
		return urn.Display(dataset.Name) + ": " + about
	}
	if c.Asset != "" {
		return c.Asset + ": " + about
	}
	return about
}
