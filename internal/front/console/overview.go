package console

import (
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

// shown is the most rows in a list of the overview.
const shown = 5

func (c *Console) overview(_ http.ResponseWriter, r *http.Request) (*page, error) {
	overview, err := c.read.Overview(r.Context())
	if err != nil {
		return nil, err
	}
	overview.Attention, overview.Campaigns = overview.Attention[:min(len(overview.Attention), shown)], overview.Campaigns[:min(len(overview.Campaigns), shown)]
	plans, waiting, err := c.waitingFor(r, shown)
	return &page{template: "overview", Title: "Overview", Section: "/", Data: struct {
		*query.Overview
		Queue   []review.Entry
		Waiting int
	}{overview, plans, waiting}}, err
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
