// Package impact finds the decisions that a change or a recall affects, and those that rest
// on them. It seals what it found as campaigns, and tells DataHub and the asset's owners.
//
// [Engine] does the work. [WhatIf], [DryRun], [Campaigns], [Find], [Findings] and
// [Standings] only read.
package impact

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const idPrefix = "campaign:sha256:"

// campaignID depends on nothing that differs between feeds, workers or ledgers.
func campaignID(rules int, changeSet string) string {
	return fmt.Sprintf("%s%x", idPrefix, sha256.Sum256(fmt.Appendf(nil, "dbom.v1 campaign\x00%d\x00%s", rules, changeSet)))
}

// The gaps of an assessment, each of which can hide runs downstream.
const (
	GapLineageUnavailable = statement.GapLineageUnavailable
	GapLineageIncomplete  = statement.GapLineageIncomplete
)

// A Summary is the outcome of assessing changes to one asset, real or supposed, or a recall.
type Summary struct {
	// Asset is empty if something else is recalled.
	Asset   string              `json:"asset"`
	Changes []materiality.Cause `json:"changes"`
	// Recall is set if a person stated the cause. Its window is that of the Changes.
	Recall *statement.Recall `json:"recall,omitzero"`
	// Since is the start of the look-back window, if there is one.
	Since time.Time `json:"since,omitzero"`
	// Downstream counts the entities that lineage led to.
	Downstream int      `json:"downstream"`
	Gaps       []string `json:"gaps,omitempty"`
	// Quarantine lists the states that quarantine. It is empty in shadow mode.
	Quarantine  []materiality.State `json:"quarantine"`
	Counts      statement.Counts    `json:"counts"`
	Quarantined int                 `json:"quarantined"`
}

// Affected reports whether any run is stale, at risk or quarantined.
func (s *Summary) Affected() bool { return s.Counts.Stale+s.Counts.AtRisk+s.Quarantined > 0 }

func (s *Summary) tally(f *Finding, n int) {
	if f.Quarantined {
		s.Quarantined += n
	}
	switch c := &s.Counts; f.State {
	case materiality.Stale:
		c.Stale += n
	case materiality.AtRisk:
		c.AtRisk += n
	case materiality.Unknown:
		c.Unknown += n
	case materiality.Unaffected:
		c.Unaffected += n
	case materiality.Superseded:
		c.Superseded += n
	}
}

// A Campaign is the assessment of one set of changes, as it stands.
type Campaign struct {
	ID        string `json:"id"`
	ChangeSet string `json:"change_set"`
	Rules     int    `json:"rules"`
	Summary
	// ClosedBy is who ended the cause by hand, or said that the tables downstream were
	// rebuilt at RebuiltAt.
	ClosedBy  string    `json:"closed_by,omitempty"`
	RebuiltAt time.Time `json:"rebuilt_at,omitzero"`
	// Its findings are sealed in Parts receipts, from Receipt to LatestReceipt.
	Receipt       string `json:"receipt"`
	LatestReceipt string `json:"latest_receipt"`
	Parts         int64  `json:"parts"`
	// Pending is what has yet to be confirmed outside the ledger.
	Pending []PendingJob `json:"owed,omitempty"`

	// seq numbers the campaigns in the order in which this ledger learnt of them.
	seq int64
}

// OccurredAt returns the time of the earliest change.
func (c *Campaign) OccurredAt() time.Time { return c.Changes[0].OccurredAt }

// A Finding is what a change means for one run.
type Finding struct {
	Receipt string `json:"receipt"`
	materiality.Finding
	Asset string `json:"asset"`
	Agent string `json:"agent"`
	// Started is what the run claims, or when it was recorded if that is earlier.
	Started     time.Time `json:"started"`
	Quarantined bool      `json:"quarantined"`
	// Campaign is empty for a supposed change, and SealedIn until a receipt holds
	// the finding.
	Campaign string `json:"campaign,omitempty"`
	SealedIn string `json:"sealed_in,omitempty"`
	// AcceptedIn is the outcome that released the run from this finding's quarantine.
	// If that is about an earlier run of the chain, ReleasedBy is its receipt.
	AcceptedIn string `json:"accepted_in,omitempty"`
	ReleasedBy string `json:"released_by,omitempty"`
	// Irreversible are the tools of that effect which the run called.
	Irreversible []string `json:"irreversible,omitempty"`
	// Label is the application's text for the run. It is never stored or sealed: whoever
	// shows the finding to someone who may read it fills it in.
	Label string `json:"label,omitempty"`
}

// A campaign is a Campaign with the state that later passes need. All of it that
// bears on a finding is sealed by [campaign.document], and read back by [replay].
type campaign struct {
	Campaign
	// Sources and Reach are the lineage, as in [materiality.Terms].
	Sources map[string]string `json:"sources,omitempty"`
	Reach   *statement.Reach  `json:"reach,omitzero"`
	// LineageSealed says that a part states them as they are.
	LineageSealed bool `json:"lineage_sealed,omitzero"`
	// Assessed is the position below which every receipt has been looked at.
	Assessed int64 `json:"assessed"`
	// Counted is, for a campaign that was rebuilt and so is assessed again from the
	// start, the position below which its counts already cover the runs.
	Counted int64 `json:"counted,omitzero"`
	// Opaque is the share of Counts.Unknown that has no finding.
	Opaque    int  `json:"opaque"`
	Announced bool `json:"announced"`
	// Told is how many runs were in quarantine when the webhook last heard.
	Told int `json:"told,omitzero"`
	// Unfinished is set between the parts of a pass that ends by restating it.
	Unfinished bool `json:"unfinished,omitzero"`
	// Renewed holds, by the index of a change, when its cause last started again
	// without having ended.
	Renewed map[int]time.Time `json:"renewed,omitempty"`

	revision int64
	subject  *materiality.Subject
	// key is that of the ledger's digests, if it can be read.
	key *dbom.CommitmentKey
	// reason is sealed into a recall's first part.
	reason dbom.Commitment
}

// rules returns the subject. Whoever changes what it is made of resets it.
func (c *campaign) rules() *materiality.Subject {
	if c.subject == nil {
		c.subject = materiality.NewSubject(materiality.Terms{
			Rules: c.Rules, Asset: c.Asset, Changes: c.Changes, Recall: c.Recall, Sources: c.Sources, Reach: c.Reach,
			Outage: slices.Contains(c.Gaps, GapLineageUnavailable), RebuiltAt: c.RebuiltAt, Key: c.key,
		})
	}
	return c.subject
}

// useKey gives the rules the ledger's commitment key.
func useKey(l *ledger.Ledger, campaigns ...*campaign) {
	if l.CommitmentKey == nil || len(campaigns) == 0 {
		return
	}
	key := commitmentKey(l)
	for _, c := range campaigns {
		c.key, c.subject = key, nil
	}
}

// commitmentKey returns nil if it cannot be read, as in an audit. That only leaves more runs in doubt.
func commitmentKey(l *ledger.Ledger) (key *dbom.CommitmentKey) {
	if l.CommitmentKey != nil {
		key, _ = l.CommitmentKey()
	}
	return key
}

func (c *campaign) strict() bool { return c.linkage().Strict() }

func (c *campaign) followsWrites() bool { return c.Recall != nil && c.Recall.FollowWrites }

// horizon returns the latest start of a run that can get a finding without resting on one that has.
func (c *campaign) horizon() time.Time {
	if c.strict() && c.rules().FollowsLinks() {
		return materiality.Forever
	}
	return c.rules().Horizon()
}

// lastReported returns when the cause of the change at an index was last known to hold.
func (c *campaign) lastReported(i int) time.Time {
	return slices.MaxFunc([]time.Time{c.Changes[i].OccurredAt, c.Renewed[i]}, time.Time.Compare)
}

// covering returns the index of the change that is the same cause as again, and that
// lasted at its time, or -1.
func (c *campaign) covering(again change.Change) int {
	return slices.IndexFunc(c.Changes, func(each materiality.Cause) bool {
		lasted := !each.OccurredAt.After(again.OccurredAt) && (each.Until.IsZero() || !again.OccurredAt.After(each.Until))
		return lasted && again.Cause != "" && each.CauseKey() == again.CauseKey()
	})
}

// laxerThan reports whether the campaign lets off runs that a new one would quarantine,
// as one from another home may. It then cannot stand in for a new one.
func (c *campaign) laxerThan(s Settings) bool {
	lacksState := slices.ContainsFunc(s.Quarantine, func(state materiality.State) bool { return !slices.Contains(c.Quarantine, state) })
	return !s.Shadow && (lacksState || c.Since.After(c.OccurredAt()))
}
