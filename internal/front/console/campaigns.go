package console

import (
	"net/http"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func (c *Console) campaigns(_ http.ResponseWriter, r *http.Request) (*page, error) {
	found, err := c.read.Campaigns(r.Context(), query.CampaignSearch{Asset: r.Form.Get("asset"), Open: r.Form.Get("open") != "", Paging: paging(r)})
	return &page{template: "campaigns", Title: "Campaigns", Section: "/campaigns", Data: found}, err
}

const findingsPerPage = 25

type campaignView struct {
	*impact.Campaign
	Radius *radius
	Found  *query.Findings
}

func (c *Console) campaign(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	var view campaignView
	if view.Campaign, err = c.read.Campaign(r.Context(), r.PathValue("id")); err != nil {
		return nil, err
	}
	view.Found, err = c.read.Findings(r.Context(), view.ID, query.FindingSearch{
		State: materiality.State(r.Form.Get("state")), Agent: r.Form.Get("agent"), Used: r.Form.Get("used"),
		Paging: query.Paging{Cursor: r.Form.Get("cursor"), Limit: findingsPerPage},
	})
	if err != nil {
		return nil, err
	}
	graph, err := c.read.Outline(r.Context(), view.ID)
	if err != nil {
		return nil, err
	}
	view.Radius = layOut(graph, &view.Summary)
	title := "Change to "
	if view.Recall != nil {
		title = "Recall of "
	}
	return &page{template: "campaign", Title: title + query.CauseName(&view.Summary), Section: "/campaigns", Data: view}, nil
}

type whatIfView struct {
	Kinds   []change.Kind
	Assets  []string
	Problem string
	// Answer is nil until a sound question is asked.
	Answer *query.WhatIf
	Radius *radius
}

func (c *Console) whatIf(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	view := &whatIfView{Kinds: change.Kinds()}
	p := &page{template: "whatif", Title: "What if", Section: "/what-if", Data: view}
	if view.Assets, err = c.read.RecentAssets(r.Context()); err != nil || r.Form.Get("asset") == "" || r.Form.Get("change") == "" {
		return p, err
	}
	question := query.WhatIfRequest{Asset: r.Form.Get("asset"), Kind: r.Form.Get("change")}
	for field := range strings.SplitSeq(r.Form.Get("field"), ",") {
		question.Fields = append(question.Fields, strings.TrimSpace(field))
	}
	view.Answer, err = c.read.WhatIf(r.Context(), question, query.Paging{Cursor: r.Form.Get("cursor"), Limit: 100})
	if query.IsBadInput(err) {
		p.status = http.StatusBadRequest
		view.Answer = nil
		view.Problem = sentence(err.Error())
		return p, nil
	}
	if err != nil {
		return nil, err
	}
	view.Radius = layOut(view.Answer.Outline(), &view.Answer.Summary)
	return p, nil
}
