package impact

import (
	"cmp"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// This file joins the rules in package linkage with the findings that are stored.

func (c *campaign) linkage() linkage.Rules {
	return linkage.Rules{Subject: c.rules(), Since: c.Since, Quarantine: c.Quarantine}
}

// judge returns what the campaign makes of a run by itself.
func (c *campaign) judge(run *usage.Run, stored *storedFinding, restating bool) linkage.Verdict {
	v := c.linkage().Judge(run)
	if stored == nil {
		return v
	}
	if stored.ReleasedBy == "" {
		v.Accepted = stored.release()
	}
	own := stored.Chain == nil && stored.State != materiality.Unaffected && stored.State != materiality.Superseded && stored.Reason != materiality.EarlierRunMissing
	switch {
	case own && !restating:
		v.Direct = stored.Finding.Finding // The campaign's terms are as they were.
	case own && run.Withheld() && c.rules().Reaches(run):
		v.Direct = stored.Finding.Finding // Pruning does not undo what was proved before it.
	case run.Withheld() && stored.State == materiality.Unaffected && !restating:
		v.Direct = stored.Finding.Finding
	}
	return v
}

func (f *storedFinding) release() *linkage.Release {
	if f.AcceptedIn == "" {
		return f.accepted
	}
	return &linkage.Release{Outcome: f.AcceptedIn, Run: cmp.Or(f.ReleasedBy, f.Receipt), State: f.State}
}

// keepAcceptance carries a run's own acceptance over to the finding that it is superseded.
// Before is the one that this replaces, or nil.
func (c *campaign) keepAcceptance(f, before *storedFinding) {
	if before != nil && before.ReleasedBy == "" && f.State == materiality.Superseded && c.Rules > 1 {
		f.accepted = before.release()
	}
}

// sources returns those of some runs from which findings can have spread, or can now.
func (c *campaign) sources(nodes []*node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool {
		harmless := n.Direct.State == materiality.Unaffected || n.Direct.Blind()
		// A new run can pass on what it inherits, or be the one that another was missing.
		return harmless && c.Parts == 0 && !c.strict()
	})
}

// lists reports whether a run gets a sealed finding, or is counted as unaffected.
func (c *campaign) lists(n *node) bool { return c.linkage().Lists(&n.Node) }

// solve gives each node what it inherits, as [linkage.Rules.Solve] does.
func (g *graph) solve(c *campaign, withBlind bool) { c.linkage().Solve(linked(g.order), withBlind) }

func (g *graph) firstGivers() linkage.FirstGivers { return linkage.FirstGiversAmong(linked(g.order)) }

func linked(nodes []*node) []*linkage.Node {
	inner := make([]*linkage.Node, len(nodes))
	for i, n := range nodes {
		inner[i] = &n.Node
	}
	return inner
}

// finding returns the campaign's finding about a node that has been solved.
func (c *campaign) finding(n *node) Finding {
	r := c.linkage().Result(&n.Node)
	f := Finding{
		Receipt: n.ID, Finding: r.Finding, Asset: c.Asset, Agent: n.agent, Started: n.Started, Campaign: c.ID,
		Quarantined: r.Quarantined, AcceptedIn: r.AcceptedIn, ReleasedBy: r.ReleasedBy, Irreversible: r.Irreversible,
	}
	if stored := n.storedIn(c); stored != nil && n.Withheld && !n.Replaced() && f.State != materiality.Unaffected {
		f.Irreversible = stored.Irreversible
	}
	return f
}

func (f *Finding) result() *linkage.Result {
	return &linkage.Result{Finding: f.Finding, Quarantined: f.Quarantined, AcceptedIn: f.AcceptedIn}
}
