package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// usePage returns the page of an agent, a model, a prompt, a tool or an asset.
func usePage(kind, name string) string { return to("/inventory/"+kind, "name", name) }

type inventoryView struct {
	Kind string
	Uses []browse.Use
	browse.Window
	// InKind counts the names of each kind.
	InKind map[string]int
}

func (c *Console) inventoryOf(r *http.Request, paging browse.Paging) (*inventoryView, error) {
	view := &inventoryView{Kind: cmp.Or(r.Form.Get("kind"), browse.Agent), InKind: map[string]int{}}
	if !slices.Contains(browse.Kinds, view.Kind) {
		view.Kind = browse.Agent
		return view, badRequest("The inventory lists agents, models, prompts, tools and assets. Choose one of those.")
	}
	period, err := periodOf(r.Form)
	if err != nil {
		return view, err
	}
	totals, err := c.browse.Totals(r.Context(), browse.Filter{Kind: browse.Decision, Period: period})
	if err != nil {
		return view, err
	}
	for _, use := range totals.Uses {
		view.InKind[use.Kind]++
	}
	view.Uses, view.Window, err = totals.Page(view.Kind, strings.TrimSpace(r.Form.Get("q")), paging)
	return view, err
}

func (c *Console) inventory(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	p := &page{template: "inventory", Title: "Inventory", Section: "/inventory"}
	if err := c.count(r.Context(), p); err != nil {
		return nil, err
	}
	p.Data, err = c.inventoryOf(r, pagingOf(r, 0))
	return keepForm(p, err)
}

type useView struct {
	browse.Name
	*browse.Totals
	// Own is the thing's own use, and With what its runs also used, by kind.
	Own       browse.Use
	With      map[string][]browse.Use
	Columns   []browse.Use
	Trend     *trend
	Latest    *browse.Receipts
	Campaigns *browse.Campaigns
}

func (c *Console) use(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	ctx := r.Context()
	view := &useView{Name: browse.Name{Kind: r.PathValue("kind"), Name: r.Form.Get("name")}}
	if !slices.Contains(browse.Kinds, view.Kind) || view.Name.Name == "" {
		return nil, &problem{http.StatusNotFound, "Choose an agent, a model, a prompt, a tool or an asset from the Inventory."}
	}
	p := &page{template: "use", Title: view.Short(), Section: "/inventory", Data: view}
	if err := c.count(ctx, p); err != nil {
		return nil, err
	}
	filter := browse.Filter{Kind: browse.Decision, Names: []browse.Name{view.Name}}
	if view.Totals, err = c.browse.Totals(ctx, filter); err != nil {
		return nil, err
	}
	view.sortUses()
	if view.Latest, err = c.browse.Receipts(ctx, filter, browse.Paging{Limit: 2 * shown}); err != nil {
		return nil, err
	}
	if view.Campaigns, err = c.browse.Campaigns(ctx, browse.CampaignFilter{Cause: view.Name}, browse.Paging{Limit: shown}, browse.Patience/2); err != nil {
		return nil, err
	}
	p.Pending = view.Campaigns.Counting
	view.Trend, err = c.trendOf(ctx, p, r.Form, filter, view.Totals, url.Values{view.Kind: {view.Name.Name}})
	return keepForm(p, err)
}

func (v *useView) sortUses() {
	const mostOfAKind = 8
	v.With = map[string][]browse.Use{}
	for _, use := range v.Uses {
		switch {
		case use.Name == v.Name:
			v.Own = use
		case use.Kind == browse.Column && use.Asset == v.Name.Name:
			v.Columns = append(v.Columns, use)
		case slices.Contains(browse.Kinds, use.Kind) && len(v.With[use.Kind]) < mostOfAKind:
			v.With[use.Kind] = append(v.With[use.Kind], use)
		}
	}
}
