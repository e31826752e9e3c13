package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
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
type Forecaster struct{ engine *Engine }

// NewForecaster returns one for the engine's ledger.
func (e *Engine) NewForecaster() *Forecaster { return &Forecaster{engine: e} }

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
	if waiting, err := Waiting(ctx, l); len(waiting) > 0 || err != nil {
		return err == nil, err
	}
	horizon, err := latestHorizon(ctx, l)
	return !horizon.IsZero(), err
}

// Forecast returns the concerns about a run, the worst first. Stated are drafts of what the
// run says of itself, and arrived those of its spans. Every run in their traces counts as a
// part of it, since the span that would tell them apart has not ended.
func (f *Forecaster) Forecast(ctx context.Context, stated, arrived []*usage.Run, unsealed Unsealed) ([]Concern, error) {
	waiting, err := waitingTerms(ctx, f.engine.Ledger)
	if err != nil {
		return nil, err
	}
	p, err := readPast(ctx, f.engine.Ledger, stated, arrived, unsealed)
	if err != nil {
		return nil, err
	}
	followed, err := p.writesAreFollowed(ctx)
	if err != nil {
		return nil, err
	}
	if followed || slices.ContainsFunc(waiting, (*campaign).followsWrites) {
		if err := p.addAllWriters(ctx); err != nil {
			return nil, err
		}
	}
	return p.concerns(ctx, waiting)
}

// concerns returns those about the run's own parts, the worst first.
func (p *past) concerns(ctx context.Context, waiting []*campaign) ([]Concern, error) {
	concerns := p.waitingConcerns(waiting)
	g := &graph{order: p.reached}
	reaching := g.earliestUse()
	x, err := indexOf(ctx, p.ledger, reaching)
	if err != nil {
		return nil, err
	}
	shortlist := x.shortlist(g, p.own, reaching, true)
	for s := range shortlist.all {
		c, err := x.campaign(ctx, s.seq)
		if err != nil {
			return nil, err
		}
		if c == nil {
			continue
		}
		g.assess(c)
		found := c.concerns(p.own)
		concerns = append(concerns, found...)
		shortlist.dropDoubted(func(*node) bool { return slices.ContainsFunc(found, Concern.onlyDoubts) })
	}
	slices.SortStableFunc(concerns, compareConcerns)
	// A run that hides what it used is unknown in every campaign, and one says as much.
	doubt := slices.IndexFunc(concerns, Concern.onlyDoubts)
	if doubt >= 0 {
		concerns = concerns[:doubt+1]
	}
	return concerns, nil
}

func (c Concern) onlyDoubts() bool { return !c.Quarantined && c.State == materiality.Unknown }

// writesAreFollowed reports whether a recall that follows writes can bear on the run.
func (p *past) writesAreFollowed(ctx context.Context) (bool, error) {
	x, err := indexOf(ctx, p.ledger, (&graph{order: p.reached}).earliestUse())
	if err != nil {
		return false, err
	}
	earliest := slices.MinFunc(p.reached, func(a, b *node) int { return a.Started.Compare(b.Started) }).Started
	for place := range places(&x.writeFollowers) {
		c, err := x.campaign(ctx, x.scopes[place].seq)
		if err != nil {
			return false, err
		}
		if c != nil && c.followsWrites() && (!c.horizon().Before(earliest) || p.lacksWriters && c.Quarantined > 0) {
			return true, nil
		}
	}
	return false, nil
}

// concerns returns the worst that some solved nodes used themselves, and the worst that
// they inherit from other runs.
func (c *campaign) concerns(own []*node) (concerns []Concern) {
	var used, inherited []Concern
	for _, n := range own {
		alone := *n
		alone.Verdict = linkage.Verdict{Direct: n.Direct, Accepted: n.Accepted}
		used = c.appendConcern(used, &alone)
		if n.Origin() == nil || slices.Contains(linked(own), n.Origin()) {
			continue
		}
		heir := *n
		heir.Direct = materiality.Because(materiality.NotUsed)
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
	if origin := n.Origin(); origin != nil {
		concern.Earlier = origin.Direct.State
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
