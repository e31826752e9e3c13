package console

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
)

func campaignFilterOf(form url.Values) (f browse.CampaignFilter, err error) {
	f = browse.CampaignFilter{Text: strings.TrimSpace(form.Get("q")), Open: form.Get("open") != ""}
	for _, kind := range browse.Kinds {
		if name := form.Get(kind); name != "" {
			f.Cause = browse.Name{Kind: kind, Name: name}
		}
	}
	f.Period, err = periodOf(form)
	return f, err
}

func (c *Console) campaigns(_ http.ResponseWriter, r *http.Request) (*page, error) {
	p := &page{template: "campaigns", Title: "Campaigns", Section: "/campaigns"}
	filter, err := campaignFilterOf(r.Form)
	if err != nil {
		return keepForm(p, err)
	}
	found, err := c.browse.Campaigns(r.Context(), filter, pagingOf(r, 0), browse.Patience)
	if err != nil {
		return keepForm(p, err)
	}
	p.Data, p.Pending = found, found.Counting
	return p, nil
}

const findingsPerPage = 25

// findingFilters are the parameters that narrow a list of findings.
var findingFilters = []string{"state", "agent", "used", "q", "progress", "step", "effect"}

func findingFilterOf(form url.Values) browse.FindingFilter {
	return browse.FindingFilter{
		State: form.Get("state"), Agent: form.Get("agent"), Used: form.Get("used"), Text: strings.TrimSpace(form.Get("q")),
		Progress: form.Get("progress"), Step: form.Get("step"), Irreversible: form.Get("effect") != "",
	}
}

func termsOf(form url.Values, wait time.Duration) browse.Terms {
	return browse.Terms{All: form.Get("all") != "", Wait: wait}
}

// An assessmentView is what a campaign, a what-if and the preview of a recall all show.
type assessmentView struct {
	*browse.Assessment
	Radius *radius
	Found  *browse.Findings
	// Export is the address of the work list, and Selectable says that rows can be ticked.
	Export     string
	Selectable bool
}

// viewOf returns nil while there is nothing to show yet.
func viewOf(r *http.Request, p *page, a *browse.Assessment, export string) (*assessmentView, error) {
	if a == nil {
		return nil, nil
	}
	found, err := a.Findings(findingFilterOf(r.Form), pagingOf(r, findingsPerPage))
	if err != nil {
		return nil, err
	}
	p.Query, p.path = r.URL.Query(), r.URL.Path
	view := &assessmentView{Assessment: a, Radius: layOut(a.Graph, &a.Summary), Found: found, Export: p.At(export)}
	view.Radius.linkGroups(p)
	return view, nil
}

type campaignView struct {
	*impact.Campaign
	Shown   *assessmentView
	Waiting []review.Entry
}

func (c *Console) campaign(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	view := new(campaignView)
	if view.Campaign, err = c.read.Campaign(r.Context(), r.PathValue("id")); err != nil {
		return nil, err
	}
	p := &page{template: "campaign", Title: campaignTitle(view.Summary), Section: "/campaigns", Data: view}
	if view.Waiting, err = c.plansAbout(r.Context(), p, view.ID); err != nil {
		return nil, err
	}
	a, counting, err := c.browse.Campaign(r.Context(), view.Campaign, termsOf(r.Form, browse.Patience))
	if err != nil {
		return nil, err
	}
	p.Pending = p.Pending || counting
	if view.Shown, err = viewOf(r, p, a, href(view.ID)+"/work-list.csv"); view.Shown != nil {
		view.Shown.Selectable = view.Shown.Found.Quarantined > 0
	}
	return p, err
}

// wholeFindings returns all of a campaign's findings that a form's filters select.
func (c *Console) wholeFindings(ctx context.Context, id string, form url.Values, terms browse.Terms) (iter.Seq[impact.Finding], error) {
	campaign, err := c.read.Campaign(ctx, id)
	if err != nil {
		return nil, err
	}
	a, counting, err := c.browse.Campaign(ctx, campaign, terms)
	if err != nil {
		return nil, err
	}
	return allOf(a, counting, form)
}

func allOf(a *browse.Assessment, counting bool, form url.Values) (iter.Seq[impact.Finding], error) {
	if counting {
		return nil, errStillCounting
	}
	return a.Each(findingFilterOf(form), form.Get("sort"))
}
