package browse

import (
	"context"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A CampaignFilter selects campaigns. Those of its fields that are set must all match.
type CampaignFilter struct {
	// Text is a part of the cause's name or description, or the start of the id.
	Text string
	// Cause is what was changed or recalled.
	Cause Name
	// Open keeps those that hold a run in quarantine.
	Open bool
	Period
}

func (f *CampaignFilter) matches(c *impact.Campaign) bool {
	if f.Open && c.Quarantined == 0 || !f.has(c.OccurredAt()) || f.Cause.Name != "" && !isCause(f.Cause, c) {
		return false
	}
	if f.Text == "" {
		return true
	}
	digits := IDDigits(f.Text)
	words := query.CauseName(&c.Summary) + " " + c.Describe(func(name string) string { return name })
	if c.Recall != nil {
		words, _, _ = strings.Cut(words, " (") // The digits of its window are no name.
	}
	return holds(fold(words), fold(f.Text)) || digits != "" && strings.HasPrefix(hashid.Digits(c.ID), digits)
}

func isCause(n Name, c *impact.Campaign) bool {
	if n.Kind == Asset {
		return c.Asset == n.Name || strings.HasSuffix("."+strings.ToLower(query.ShortName(c.Asset)), "."+strings.ToLower(n.Name))
	}
	r := c.Recall
	if r == nil {
		return false
	}
	recalled := map[string]string{Agent: r.Agent, Model: r.Model, Prompt: r.Prompt, Tool: r.Tool}[n.Kind]
	if start, open := strings.CutSuffix(recalled, "*"); open {
		return strings.HasPrefix(n.Name, start)
	}
	return recalled == n.Name || strings.HasPrefix(recalled, n.Name+"@") || recalled != "" && strings.HasPrefix(n.Name, recalled+"@")
}

// Campaigns is a page of them.
type Campaigns struct {
	Campaigns []impact.Campaign
	Window
	Counting bool
}

var campaignOrders = map[string]order[*impact.Campaign]{
	"":           func(_, _ *impact.Campaign) int { return 0 },
	"oldest":     func(a, b *impact.Campaign) int { return a.OccurredAt().Compare(b.OccurredAt()) },
	"quarantine": func(a, b *impact.Campaign) int { return b.Quarantined - a.Quarantined },
	"name": func(a, b *impact.Campaign) int {
		return strings.Compare(query.CauseName(&a.Summary), query.CauseName(&b.Summary))
	},
}

// Campaigns returns a page of those that match, the latest to be opened first. The other
// orders are oldest, quarantine and name.
func (s *Service) Campaigns(ctx context.Context, f CampaignFilter, p Paging, wait time.Duration) (*Campaigns, error) {
	// Whatever changes a campaign adds a receipt of its kind.
	version, err := s.latest(ctx, dbom.KindCampaign)
	if err != nil {
		return nil, err
	}
	all, counting, err := s.campaigns.get(ctx, "", version, wait, func(ctx context.Context, publish func([]impact.Campaign)) error {
		all, err := impact.Campaigns(ctx, s.query.Ledger, impact.Selection{})
		if err == nil {
			publish(all)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	page := &Campaigns{Counting: counting}
	page.Campaigns, page.Window, err = pageOf(all, p, campaignOrders, func(c *impact.Campaign) string { return hashid.Short(c.ID) }, f.matches)
	return page, err
}

// latest returns the position of the last receipt of a kind, or -1.
func (s *Service) latest(ctx context.Context, kind string) (int64, error) {
	places, _, err := s.query.Ledger.Page(ctx, ledger.Filter{Kind: kind, Limit: 1}, ledger.End, 1)
	if len(places) == 0 {
		return -1, err
	}
	return places[0].Seq, err
}
