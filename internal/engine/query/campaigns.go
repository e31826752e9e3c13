package query

import (
	"cmp"
	"context"
	"math"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// findingBudget bounds the findings that one answer reads.
const findingBudget = 4000

var worstFirst = []materiality.State{materiality.Stale, materiality.AtRisk, materiality.Unknown, materiality.Superseded, materiality.Unaffected}

// A CampaignSearch selects campaigns. The zero value chooses all.
type CampaignSearch struct {
	// Asset is what [Service.ResolveAsset] takes.
	Asset string
	// Open keeps those that hold a run in quarantine.
	Open bool
	Paging
}

// Campaigns is a page of them, the newest first.
type Campaigns struct {
	Campaigns []impact.Campaign `json:"campaigns"`
	Page
}

// Campaigns returns one page. Its cursor is the id of the last campaign.
func (s *Service) Campaigns(ctx context.Context, q CampaignSearch) (*Campaigns, error) {
	limit, err := q.open()
	if err != nil {
		return nil, err
	}
	if q.Asset, err = s.optionalAsset(ctx, q.Asset); err != nil {
		return nil, err
	}
	if q.Cursor != "" {
		if _, err := s.Campaign(ctx, q.Cursor); err != nil {
			return nil, err
		}
	}
	list, err := impact.Campaigns(ctx, s.Ledger, impact.Selection{Asset: q.Asset, Open: q.Open, Before: q.Cursor, Limit: limit + 1})
	if err != nil {
		return nil, err
	}
	found := &Campaigns{append([]impact.Campaign{}, list[:min(len(list), limit)]...), Page{ScanComplete: true}}
	if len(list) > limit {
		found.Truncated = true
		found.Next = hashid.Digits(list[limit-1].ID)
	}
	return found, nil
}

// Campaign returns a campaign by its id or that of one of its receipts.
func (s *Service) Campaign(ctx context.Context, id string) (*impact.Campaign, error) {
	return impact.Find(ctx, s.Ledger, id)
}

// A FindingSearch selects among a campaign's findings. A [Node] has these values.
type FindingSearch struct {
	State materiality.State
	// Used is the asset that the run read.
	Agent, Used string
	Quarantined bool
	Paging
}

func (q *FindingSearch) matches(f *impact.Finding) bool {
	return (q.Agent == "" || f.Agent == q.Agent) && (q.Used == "" || UsedAsset(f) == q.Used) && (f.Quarantined || !q.Quarantined)
}

// UsedAsset is the changed asset or the one downstream that a run used, if any.
func UsedAsset(f *impact.Finding) string {
	switch {
	case len(f.Path) > 0:
		return f.Path[len(f.Path)-1]
	case f.Used != "":
		return f.Asset
	}
	return ""
}

// Findings is a page of a campaign's sealed findings: the worst state first, and
// within it the newest run. The runs that are unknown only for being opaque are
// counted in the campaign, and have no finding.
type Findings struct {
	Campaign string           `json:"campaign"`
	Findings []impact.Finding `json:"findings"`
	Page
}

// Findings returns a page of the findings of the campaign with an id.
func (s *Service) Findings(ctx context.Context, id string, q FindingSearch) (*Findings, error) {
	c, err := s.Campaign(ctx, id)
	if err != nil {
		return nil, err
	}
	if q.Used, err = s.optionalAsset(ctx, q.Used); err != nil {
		return nil, err
	}
	found, err := s.findings(ctx, c, q, s.bound(findingBudget))
	if err != nil {
		return nil, err
	}
	return found, s.labelFindings(ctx, found.Findings)
}

func (s *Service) findings(ctx context.Context, c *impact.Campaign, q FindingSearch, budget int) (*Findings, error) {
	rank, before := int64(0), int64(math.MaxInt64)
	limit, err := q.open(&rank, &before)
	if err = cmp.Or(err, checkState(q.State)); err != nil || rank < 0 {
		return nil, cmp.Or(err, errCursor)
	}
	found := &Findings{c.ID, []impact.Finding{}, Page{ScanComplete: true}}
	for ; rank < int64(len(worstFirst)); rank, before = rank+1, math.MaxInt64 {
		for more := q.State == "" || q.State == worstFirst[rank]; more; {
			if budget <= 0 {
				found.continueAt(rank, before)
				found.ScanComplete = len(found.Findings) == limit
				return found, nil
			}
			batch := min(budget, max(limit+1, DefaultLimit))
			runs, findings, err := impact.FindingsInState(ctx, s.Ledger, c, worstFirst[rank], before, batch)
			if err != nil {
				return nil, err
			}
			for i := range findings {
				if q.matches(&findings[i]) {
					if len(found.Findings) == limit {
						found.continueAt(rank, before)
						return found, nil
					}
					found.Findings = append(found.Findings, findings[i])
				}
				before = runs[i]
			}
			more, budget = len(runs) == batch, budget-len(runs)
		}
	}
	return found, nil
}
