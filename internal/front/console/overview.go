package console

import (
	"net/http"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

// shown is the most rows in a list of the overview.
const shown = 5

type overviewView struct {
	*query.Health
	// Start is set while the log is empty, and nothing else is.
	Start *firstSteps
	*browse.Totals
	Trend           *trend
	Latest, Held    *browse.Receipts
	Open, Campaigns *browse.Campaigns
	Waiting         []review.Entry
	WaitingCount    int
	// ReadingPlans is set in place of those two while a large plan is being read.
	ReadingPlans bool
	OpaqueTools  []browse.Use
}

// Seen counts the decisions that are not opaque.
func (v *overviewView) Seen() int { return v.Count - v.Opaque }

// SeenPercent is rounded down, so that it is 100 only if all are.
func (v *overviewView) SeenPercent() int { return 100 * v.Seen() / max(v.Count, 1) }

func (c *Console) overview(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	ctx, view := r.Context(), new(overviewView)
	p := &page{template: "overview", Title: "Overview", Section: "/", Data: view}
	if view.Health, err = c.read.Health(ctx, false); err != nil {
		return nil, err
	}
	if view.ReadingPlans, err = c.readingPlans(ctx); err != nil {
		return nil, err
	}
	if !view.ReadingPlans {
		if view.Waiting, view.WaitingCount, err = c.waitingFor(r, shown); err != nil {
			return nil, err
		}
	}
	size, err := c.read.Ledger.Size(ctx)
	if err != nil {
		return nil, err
	}
	if size == 0 {
		view.Start, p.Watching = c.firstSteps(r), true
		return p, nil
	}
	if err := c.count(ctx, p); err != nil {
		return nil, err
	}
	if err := c.addTotals(r, view); err != nil {
		return nil, err
	}
	if view.Campaigns, err = c.browse.Campaigns(ctx, browse.CampaignFilter{}, browse.Paging{Limit: shown}, browse.Patience/2); err != nil {
		return nil, err
	}
	if view.Open, err = c.browse.Campaigns(ctx, browse.CampaignFilter{Open: true}, browse.Paging{Limit: 1}, 0); err != nil {
		return nil, err
	}
	p.Pending = view.Campaigns.Counting || view.ReadingPlans
	view.Trend, err = c.trendOf(ctx, p, r.Form, browse.Filter{}, view.Totals, nil)
	return keepForm(p, err)
}

func (c *Console) addTotals(r *http.Request, view *overviewView) (err error) {
	all := browse.Filter{Kind: browse.Decision}
	if view.Totals, err = c.browse.Totals(r.Context(), all); err != nil {
		return err
	}
	if view.OpaqueTools, _, err = view.Page(browse.Tool, "", browse.Paging{Sort: "opaque", Limit: shown}); err != nil {
		return err
	}
	view.OpaqueTools = slices.DeleteFunc(view.OpaqueTools, func(tool browse.Use) bool { return tool.Opaque == 0 })
	if view.Latest, err = c.browse.Receipts(r.Context(), all, browse.Paging{Limit: shown}); err != nil {
		return err
	}
	view.Held, err = c.browse.Receipts(r.Context(), browse.Filter{Standing: browse.Quarantined}, browse.Paging{Sort: "standing", Limit: shown})
	return err
}

func (c *Console) trust(_ http.ResponseWriter, r *http.Request) (*page, error) {
	trust, err := c.read.Trust(r.Context())
	return &page{template: "trust", Title: "Trust", Section: "/trust", Data: trust}, err
}

func (c *Console) downloadTrust(w http.ResponseWriter, r *http.Request) (*page, error) {
	trust, err := c.read.Trust(r.Context())
	switch name := r.PathValue("file"); {
	case err != nil:
	case name == "trust.json":
		download(w, name, "application/json", []byte(trust.Policy))
	case name == "checkpoint.txt" && trust.Checkpoint != nil:
		download(w, name, "text/plain; charset=utf-8", []byte(trust.Checkpoint.Note))
	default:
		err = &problem{http.StatusNotFound, "There is no such file. The log has a checkpoint once it holds a receipt."}
	}
	return nil, err
}
