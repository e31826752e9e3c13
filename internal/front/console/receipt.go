package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// shownItems bounds the items that are listed of a receipt that is not a run.
const shownItems = 8

type receiptView struct {
	*query.Receipt
	Verdict  *standingLine
	Timeline []bar
	// Callers names the call that used a dependency, by its span.
	Callers map[string]string
	// Chains has the chain of each finding in words, and Causes the title of its campaign.
	Chains, Causes []string
	Relatives      []browse.Relative
	MoreRelatives  bool
	// Campaign is the one that the receipt is a part of.
	Campaign *impact.Campaign
}

// A bar is a call on the timeline, placed in per cent of the run.
type bar struct {
	query.Call
	X, Width string
	Used     []query.Dependency
}

func timeline(d *query.Receipt) (bars []bar) {
	share := func(t time.Time) float64 {
		return min(max(100*float64(t.Sub(d.Started))/float64(max(d.Ended.Sub(d.Started), 1)), 0), 100)
	}
	const thinnest = 0.6
	for _, call := range d.Calls {
		b := bar{Call: call}
		from := min(share(call.Started), 100-thinnest)
		if !call.Started.IsZero() {
			b.X, b.Width = fmt.Sprintf("%.2f%%", from), fmt.Sprintf("%.2f%%", max(share(call.Ended)-from, thinnest))
		}
		for _, used := range d.Dependencies {
			if used.By != "" && used.By == call.SpanID {
				b.Used = append(b.Used, used)
			}
		}
		bars = append(bars, b)
	}
	return bars
}

func (c *Console) receipt(_ http.ResponseWriter, r *http.Request) (*page, error) {
	found, err := c.read.Receipt(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	view := &receiptView{Receipt: found, Timeline: timeline(found), Callers: map[string]string{}}
	p := &page{template: "receipt", Title: "Receipt " + hashid.Short(found.ID), Section: "/receipts", Data: view, watched: found.Changes.SeenUntil != nil}
	switch found.Kind {
	case dbom.KindRun:
		err = c.describeRun(r.Context(), p, view)
	case dbom.KindCampaign:
		view.Campaign, err = c.campaignOrNil(r.Context(), found.ID)
	}
	if found.Kind != dbom.KindRun && len(found.Others) > shownItems {
		found.Omitted += len(found.Others) - shownItems
		found.Others = found.Others[:shownItems]
	}
	return p, err
}

// campaignOrNil allows for a receipt that was imported without the rest of its campaign.
func (c *Console) campaignOrNil(ctx context.Context, id string) (*impact.Campaign, error) {
	campaign, err := c.read.Campaign(ctx, id)
	if query.IsNotFound(err) || query.IsBadInput(err) {
		return nil, nil
	}
	return campaign, err
}

func (c *Console) describeRun(ctx context.Context, p *page, view *receiptView) (err error) {
	// Links are shown as the runs that they lead to.
	view.Others = slices.DeleteFunc(view.Others, func(item query.Item) bool { return item.Type == dbom.TypeLink })
	for _, call := range slices.Backward(view.Calls) {
		if call.SpanID != "" {
			view.Callers[call.SpanID] = call.Name
		}
	}
	for _, f := range view.Findings {
		chain, err := c.read.Narrate(ctx, f, func(name string) string { return name })
		if err != nil {
			return err
		}
		campaign, err := c.campaignOrNil(ctx, f.Campaign)
		if err != nil {
			return err
		}
		cause := "Campaign"
		if campaign != nil {
			cause = campaignTitle(campaign.Summary)
		}
		view.Chains, view.Causes = append(view.Chains, chain), append(view.Causes, cause)
	}
	if view.Relatives, view.MoreRelatives, err = c.browse.Relatives(ctx, view.ID); err != nil {
		return err
	}
	view.Verdict, err = c.standingOf(ctx, p, view)
	return err
}
