package recompute

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A campaign is what its parts state.
type campaign struct {
	// latest is the last part that revised it. Position is that part's, and issuer its signer's name.
	latest   statement.Campaign
	position int64
	issuer   string
	// assessed is the position below which some part claims to have assessed every run.
	assessed int64
	terms    materiality.Terms
	changes  []statement.Change
	parts    int64
	// openings has its first part from each ledger that sealed any.
	openings []statement.Campaign
	// merged says that its parts are not one chain, as when two ledgers saw one change.
	merged, withheld, statesLineage bool
	// altered is the first part that changes what is fixed.
	altered string

	// findings are the ones in force, by their runs' ids.
	findings map[string]*linkage.Result
	// recorded has the runs that are judged by when the ledger recorded them.
	recorded statement.Recorded
	// acceptances are by the ids of their outcomes.
	acceptances map[string]*linkage.Release
}

func newCampaign() *campaign {
	return &campaign{
		findings: map[string]*linkage.Result{}, recorded: statement.Recorded{}, acceptances: map[string]*linkage.Release{},
	}
}

func (c *campaign) add(position int64, part *receipt.Receipt, stated statement.Campaign, issuer string) {
	if !c.keepsTerms(stated) {
		c.altered = cmp.Or(c.altered, part.ID())
	}
	if c.parts == 0 || stated.Part == 0 {
		c.openings = append(c.openings, stated)
	}
	c.merged = c.merged || stated.Part != c.parts
	c.withheld = c.withheld || part.Shown() < part.Header().Size
	revises := c.parts == 0 || stated.Part > c.latest.Part
	c.parts++
	if revises {
		c.latest, c.position, c.issuer = stated, position, issuer
		c.assessed = max(c.assessed, min(stated.LogSize, position))
		c.takeTerms(part, stated)
	}
	quarantine := materiality.StatesOf(stated.Quarantine)
	for _, item := range part.Items() {
		for id, at := range statement.ReadRecorded(item) {
			c.record(id, at)
		}
		sealed, ok := statement.ReadFinding(item)
		if !ok {
			continue
		}
		c.record(sealed.Receipt, sealed.StartedBy)
		f := &linkage.Result{Finding: materiality.FindingOf(sealed), AcceptedIn: sealed.AcceptedIn, ReleasedBy: sealed.ReleasedBy, Irreversible: sealed.Irreversible}
		f.Quarantined = f.AcceptedIn == "" && f.Quarantines(quarantine)
		if before := c.findings[sealed.Receipt]; revises || before == nil || f.Worsens(before) {
			c.findings[sealed.Receipt] = f
		}
	}
}

func (c *campaign) record(id string, at time.Time) {
	if before, known := c.recorded[id]; !at.IsZero() && (!known || at.Before(before)) {
		c.recorded[id] = at
	}
}

func (c *campaign) takeTerms(part *receipt.Receipt, stated statement.Campaign) {
	t := &c.terms
	t.Rules, t.Asset, t.Recall, t.RebuiltAt = stated.Rules, stated.Asset, stated.Recall, stated.RebuiltAt
	t.Outage = slices.Contains(part.Header().Gaps, statement.GapLineageUnavailable)
	if len(stated.Changes) > 0 {
		c.changes, t.Changes = stated.Changes, materiality.CausesOf(stated.Changes)
	}
	if stated.Downstream == nil {
		return
	}
	c.statesLineage = true
	t.Sources, t.Reach, t.ColumnKeys = map[string]string{}, nil, map[string]string{}
	for _, item := range part.Items() {
		maps.Copy(t.Sources, statement.ReadLineage(item))
		maps.Copy(t.ColumnKeys, statement.ReadColumnKeys(item))
		t.Reach = cmp.Or(statement.ReadReach(item), t.Reach)
	}
}

// rules returns the campaign's own, under which every run was made with its commitment key,
// and those for a run that was not.
func (c *campaign) rules() (keyed, unkeyed linkage.Rules) {
	keyed = linkage.Rules{Subject: materiality.NewSubject(c.terms), Since: c.latest.Since, Quarantine: materiality.StatesOf(c.latest.Quarantine)}
	terms := c.terms
	terms.ColumnKeys = nil
	unkeyed = keyed
	unkeyed.Subject = materiality.NewSubject(terms)
	return keyed, unkeyed
}
