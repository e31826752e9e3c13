package console

import (
	"fmt"
	"net/http"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

func paging(r *http.Request) query.Paging { return query.Paging{Cursor: r.Form.Get("cursor")} }

func (c *Console) receipts(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	get := r.Form.Get
	search := query.Search{
		Text: get("q"), Kind: get("kind"), State: materiality.State(get("state")),
		Agent: get("agent"), Asset: get("asset"), Gap: get("gap"), Paging: paging(r),
	}
	for name, bound := range map[string]*time.Time{"from": &search.From, "to": &search.Until} {
		if *bound, err = time.Parse(time.DateOnly, get(name)); err != nil && get(name) != "" {
			return nil, badRequest("Give dates in the form 2026-12-01.")
		}
	}
	if !search.Until.IsZero() {
		search.Until = search.Until.AddDate(0, 0, 1)
	}
	found, err := c.read.Search(r.Context(), search)
	return &page{template: "receipts", Title: "Receipts", Section: "/receipts", Data: found}, err
}

// A bar is a call on the timeline, placed in per cent of the run.
type bar struct {
	query.Call
	X, Width string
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
		bars = append(bars, b)
	}
	return bars
}

func (c *Console) receipt(_ http.ResponseWriter, r *http.Request) (*page, error) {
	found, err := c.read.Receipt(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	chains := make([]string, len(found.Findings))
	for i, f := range found.Findings {
		if chains[i], err = c.read.Narrate(r.Context(), f, func(name string) string { return name }); err != nil {
			return nil, err
		}
	}
	return &page{template: "receipt", Title: "Receipt " + hashid.Short(found.ID), Section: "/receipts", Data: struct {
		*query.Receipt
		Timeline []bar
		// Chains has the chain of each finding in words.
		Chains []string
	}{found, timeline(found), chains}}, nil
}

func (c *Console) downloadReceipt(w http.ResponseWriter, r *http.Request) (*page, error) {
	id, data, err := c.read.Bytes(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	download(w, hashid.Short(id)+".dbom.json", "application/json", data)
	return nil, nil
}
