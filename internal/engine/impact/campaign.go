// Package impact finds the decisions that a change affects, seals what it found
// as campaigns, and tells DataHub and the asset's owners.
//
// [Engine] does the work. [WhatIf], [Campaigns], [Find], [Findings] and
// [Standings] only read.
package impact

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const idPrefix = "campaign:sha256:"

// campaignID depends on nothing that differs between feeds, workers or ledgers.
func campaignID(changeSet string) string {
	return fmt.Sprintf("%s%x", idPrefix, sha256.Sum256(fmt.Appendf(nil, "dbom.v1 campaign\x00%d\x00%s", materiality.Version, changeSet)))
}

// The gaps of an assessment, each of which can hide runs downstream.
const (
	GapLineageUnavailable = "lineage-unavailable"
	GapLineageIncomplete  = "lineage-incomplete"
)

// A Summary is the outcome of assessing changes to one asset, real or supposed.
type Summary struct {
	Asset   string              `json:"asset"`
	Changes []materiality.Cause `json:"changes"`
	// Since is the start of the look-back window, if there is one.
	Since time.Time `json:"since,omitzero"`
	// Downstream counts the entities that lineage led to.
	Downstream int      `json:"downstream"`
	Gaps       []string `json:"gaps,omitempty"`
	// Quarantine lists the states that quarantine. It is empty in shadow mode.
	Quarantine  []materiality.State `json:"quarantine"`
	Counts      Counts              `json:"counts"`
	Quarantined int                 `json:"quarantined"`
}

// Affected reports whether any run is stale, at risk or quarantined.
func (s *Summary) Affected() bool { return s.Counts.Stale+s.Counts.AtRisk+s.Quarantined > 0 }

// Counts are runs by state. Unaffected and Superseded cover only those that were
// looked at, which are the ones that used the asset or something downstream.
type Counts statement.Counts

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
	// Its findings are sealed in Parts receipts, from Receipt to LatestReceipt.
	Receipt       string `json:"receipt"`
	LatestReceipt string `json:"latest_receipt"`
	Parts         int64  `json:"parts"`
	// Pending is what has yet to be confirmed outside the ledger.
	Pending []PendingJob `json:"owed,omitempty"`

	// seq is the position of its set of changes.
	seq int64
}

// OccurredAt returns the time of the earliest change.
func (c *Campaign) OccurredAt() time.Time { return c.Changes[0].OccurredAt }

// A Finding is what a change means for one run.
type Finding struct {
	Receipt string `json:"receipt"`
	materiality.Finding
	Asset       string    `json:"asset"`
	Agent       string    `json:"agent"`
	Started     time.Time `json:"started"`
	Quarantined bool      `json:"quarantined"`
	// Campaign is empty for a supposed change, and SealedIn until a receipt holds
	// the finding.
	Campaign string `json:"campaign,omitempty"`
	SealedIn string `json:"sealed_in,omitempty"`
	// AcceptedIn is the outcome that released the run from this finding's quarantine.
	AcceptedIn string `json:"accepted_in,omitempty"`
}

// A campaign is a Campaign with what it takes to go on with it.
type campaign struct {
	Campaign
	// Sources is the lineage, as [materiality.NewSubject] takes it.
	Sources map[string]string `json:"sources,omitempty"`
	// Assessed is the position below which every receipt has been looked at.
	Assessed int64 `json:"assessed"`
	// Opaque is the share of Counts.Unknown that has no finding.
	Opaque    int  `json:"opaque"`
	Announced bool `json:"announced"`
	// Unfinished is set between the parts of a pass that ends by restating it.
	Unfinished bool `json:"unfinished,omitzero"`
	// Renewed holds, by the index of a change, when its cause last started again
	// without having ended.
	Renewed map[int]time.Time `json:"renewed,omitempty"`

	revision int64
	subject  *materiality.Subject
}

// rules returns the subject. Whoever changes what it is made of resets it.
func (c *campaign) rules() *materiality.Subject {
	if c.subject == nil {
		c.subject = materiality.NewSubject(c.Asset, c.Changes, c.Sources)
	}
	return c.subject
}

func (c *campaign) row() (campaignRow, error) {
	body, err := json.Marshal(c)
	return campaignRow{
		Seq: c.seq, Digest: strings.TrimPrefix(c.ID, idPrefix), Asset: c.Asset, Horizon: c.rules().Horizon(),
		Quarantined: int64(c.Quarantined), Revision: c.revision, Body: body,
	}, err
}

func load(ctx context.Context, l *ledger.Ledger, filter campaignFilter) ([]*campaign, error) {
	rows, err := readCampaigns(ctx, l, filter)
	if err != nil {
		return nil, err
	}
	campaigns := make([]*campaign, len(rows))
	for i, row := range rows {
		campaigns[i] = &campaign{Campaign: Campaign{seq: row.Seq}, revision: row.Revision}
		if err := json.Unmarshal(row.Body, campaigns[i]); err != nil || len(campaigns[i].Changes) == 0 {
			return nil, fmt.Errorf("the row of campaign %d is damaged; restore the ledger from a backup", row.Seq)
		}
	}
	return campaigns, nil
}

// loadOne returns nil if the set of changes at seq has no campaign.
func loadOne(ctx context.Context, l *ledger.Ledger, seq int64) (*campaign, error) {
	campaigns, err := load(ctx, l, campaignFilter{Seq: &seq})
	if len(campaigns) == 0 {
		return nil, err
	}
	return campaigns[0], nil
}

func decodeFinding(row findingRow) (f Finding, err error) {
	if json.Unmarshal(row.Body, &f) != nil {
		err = fmt.Errorf("a finding of campaign %d is damaged; restore the ledger from a backup", row.Campaign)
	}
	return f, err
}

// findingsAbout returns the findings of one campaign, or of all, by position.
func findingsAbout(ctx context.Context, l *ledger.Ledger, campaign *int64, runs []int64) (map[int64][]Finding, error) {
	rows, err := findingRows(ctx, l, campaign, runs)
	if err != nil {
		return nil, err
	}
	found := map[int64][]Finding{}
	for _, row := range rows {
		f, err := decodeFinding(row)
		if err != nil {
			return nil, err
		}
		found[row.Run] = append(found[row.Run], f)
	}
	return found, nil
}
