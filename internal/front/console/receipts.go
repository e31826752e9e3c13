package console

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// nameFilters are the parameters that narrow a list to the receipts that have a name.
var nameFilters = []string{browse.Agent, browse.Model, browse.Prompt, browse.Tool, browse.Asset, browse.Gap, browse.Effect}

func filterOf(form url.Values) (f browse.Filter, err error) {
	f = browse.Filter{
		Text: strings.TrimSpace(form.Get("q")), Label: form.Get("label"), Kind: form.Get("kind"), State: form.Get("state"), Standing: form.Get("standing"),
		Opaque: form.Get("only") == "opaque", Failed: form.Get("only") == "failed",
	}
	if form.Get("only") == "irreversible" {
		f.Names = append(f.Names, browse.Name{Kind: browse.Effect, Name: "irreversible"})
	}
	for _, kind := range nameFilters {
		if name := form.Get(kind); name != "" {
			f.Names = append(f.Names, browse.Name{Kind: kind, Name: name})
		}
	}
	if column := form.Get("column"); column != "" {
		f.Names = append(f.Names, browse.Name{Kind: browse.Column, Name: column, Asset: form.Get("asset")})
	}
	f.Period, err = periodOf(form)
	return f, err
}

type receiptsView struct {
	*browse.Receipts
	Agents []browse.Use
}

func (c *Console) receipts(_ http.ResponseWriter, r *http.Request) (*page, error) {
	view := new(receiptsView)
	p := &page{template: "receipts", Title: "Receipts", Section: "/receipts", Data: view}
	if r.Form.Get("kind") == browse.Decision {
		p.Title = "Decisions"
	}
	if err := c.count(r.Context(), p); err != nil {
		return nil, err
	}
	totals, err := c.browse.Totals(r.Context(), browse.Filter{Kind: browse.Decision})
	if err != nil {
		return nil, err
	}
	view.Agents = totals.Of(browse.Agent)
	filter, err := filterOf(r.Form)
	if err != nil {
		return keepForm(p, err)
	}
	view.Receipts, err = c.browse.Receipts(r.Context(), filter, pagingOf(r, 0))
	return keepForm(p, err)
}

func (c *Console) search(_ http.ResponseWriter, r *http.Request) (*page, error) {
	p := &page{template: "search", Title: "Search"}
	if err := c.count(r.Context(), p); err != nil {
		return nil, err
	}
	text := strings.TrimSpace(r.Form.Get("q"))
	found, err := c.browse.Find(r.Context(), text)
	if err != nil {
		return nil, err
	}
	p.Pending = found.Counting
	view := searchView{Found: found, Text: text}
	if digits := browse.IDDigits(text); digits != "" {
		plans, err := c.planner.List(r.Context(), digits, shown)
		if err != nil {
			return nil, err
		}
		for _, record := range plans {
			view.Plans = append(view.Plans, record.ID)
		}
	}
	p.Data = view
	return p, nil
}

type searchView struct {
	*browse.Found
	Text string
	// Plans are those whose ids start with the text.
	Plans []string
}

var matchWords = map[string]string{
	browse.ByRef: "Have this ref", browse.ByTrace: "Are in this trace", browse.ByConversation: "Are in this conversation",
	browse.ByDocument: "Retrieved this document", browse.ByColumn: "Name this column in a query", browse.ByLabel: "Have this in their label",
	browse.ByID: "Have an id that starts with this",
}
