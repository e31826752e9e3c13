package console

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// recallFields state a recall. The form that opens one repeats those of its preview.
var recallFields = []string{"kind", "name", "field", "start", "end", "writes"}

// recallOf reads the recall that a form states, with its asset as it was named.
func recallOf(form url.Values) (r impact.RecallRequest, err error) {
	causes := map[string]*string{
		browse.Asset: &r.Asset, browse.Model: &r.Model, browse.Prompt: &r.Prompt, browse.Tool: &r.Tool, browse.Agent: &r.Agent,
		"decision": &r.Decision, "instructions": &r.PromptOf, "document": &r.Document, "ref": &r.Ref,
	}
	cause := causes[form.Get("kind")]
	if cause == nil {
		return r, badRequest("Choose what was wrong: an asset, a model, a prompt, a tool, an agent, a document or a decision.")
	}
	*cause = strings.TrimSpace(form.Get("name"))
	r.Fields, r.FollowWrites = fieldsOf(form), form.Get("writes") != ""
	if r.From, err = parseMoment(form.Get("start")); err != nil {
		return r, err
	}
	r.Until, err = parseMoment(form.Get("end"))
	return r, err
}

func (c *Console) resolveRecall(ctx context.Context, form url.Values) (impact.RecallRequest, error) {
	request, err := recallOf(form)
	if err != nil {
		return request, err
	}
	return c.read.ResolveRecall(ctx, request)
}

const causesPerPage = 10

type causesView struct {
	Uses []browse.Use
	browse.Window
	// Choices are the assets of the catalog that have the name, and that no run has used itself.
	Choices []string
}

// chooseCause is the first step of a recall.
func (c *Console) chooseCause(r *http.Request) (*page, error) {
	view := new(causesView)
	p := &page{template: "causes", Title: "Open a recall", Section: "/recall", Data: view}
	if err := c.count(r.Context(), p); err != nil {
		return nil, err
	}
	totals, err := c.browse.Totals(r.Context(), browse.Filter{Kind: browse.Decision})
	if err != nil {
		return nil, err
	}
	kind, text := r.Form.Get("kind"), strings.TrimSpace(r.Form.Get("q"))
	if view.Uses, view.Window, err = totals.Page(kind, text, pagingOf(r, causesPerPage)); err != nil {
		return keepForm(p, err)
	}
	if text != "" && (kind == "" || kind == browse.Asset) {
		called, _ := c.read.AssetsCalled(r.Context(), text) // A catalog that is down only offers less.
		view.Choices = slices.DeleteFunc(called, func(asset string) bool {
			return slices.ContainsFunc(totals.Uses, func(use browse.Use) bool { return use.Name.Name == asset || use.Name.Name == query.ShortName(asset) })
		})
	}
	return p, nil
}

type recallView struct {
	Kind, Name string
	// Columns are those that can be ticked, and Ticked those that are.
	Columns []string
	Ticked  map[string]bool
	Trend   *trend
	// Window and Shown are set in a preview.
	Window string
	Shown  *assessmentView
}

func (c *Console) recall(_ http.ResponseWriter, r *http.Request) (*page, error) {
	if strings.TrimSpace(r.Form.Get("name")) == "" {
		return c.chooseCause(r)
	}
	ctx := r.Context()
	view := &recallView{Kind: r.Form.Get("kind"), Name: r.Form.Get("name"), Ticked: map[string]bool{}}
	p := &page{template: "recall", Title: "Recall " + view.Cause(), Section: "/recall", Data: view, Query: r.URL.Query(), path: r.URL.Path}
	request, unsound := recallOf(r.Form)
	if err := c.describeCause(r, p, view, request); err != nil {
		return keepForm(p, err)
	}
	if unsound != nil || !r.Form.Has("preview") {
		return keepForm(p, unsound)
	}
	request, err := c.read.ResolveRecall(ctx, request)
	if err != nil {
		return keepForm(p, err)
	}
	// The chart has had its share of the page's time if it is still counting.
	wait := browse.Patience
	if p.Progress.Counting {
		wait /= 4
	}
	a, counting, err := c.browse.DryRun(ctx, request, termsOf(r.Form, wait))
	if err != nil {
		return keepForm(p, err)
	}
	p.Pending, view.Window = counting, describePeriod(browse.Period{From: request.From, Until: request.Until})
	view.Shown, err = viewOf(r, p, a, "/recall/work-list.csv")
	return keepForm(p, err)
}

// Cause names what is recalled.
func (v *recallView) Cause() string {
	switch v.Kind {
	case "decision":
		return "the decision " + hashid.Short(v.Name)
	case "instructions":
		return "the system instructions of " + hashid.Short(v.Name)
	case browse.Asset:
		return query.ShortName(v.Name)
	}
	return "the " + v.Kind + " " + v.Name
}

// describeCause adds the columns to choose from, and the chart on which the window is set.
func (c *Console) describeCause(r *http.Request, p *page, view *recallView, request impact.RecallRequest) error {
	ctx := r.Context()
	filter := browse.Filter{Kind: browse.Decision, Names: []browse.Name{{Kind: view.Kind, Name: view.Name}}}
	if view.Kind == "document" || view.Kind == "ref" {
		filter = browse.Filter{Kind: browse.Decision, Text: view.Name}
	} else if !slices.Contains(browse.Kinds, view.Kind) {
		return nil
	}
	if err := c.count(ctx, p); err != nil {
		return err
	}
	totals, err := c.browse.Totals(ctx, filter)
	if err != nil {
		return err
	}
	if view.Kind == browse.Asset {
		view.addColumns(c.read.Columns(ctx, view.Name), totals, request.Fields)
	}
	if view.Trend, err = c.trendOf(ctx, p, r.Form, filter, totals, nil); err != nil {
		return err
	}
	chart := view.Trend.Standing
	chart.Picks, chart.Legend = true, nil
	for i := range chart.Bars {
		bar, step := &chart.Bars[i], view.Trend.StepAt(i)
		if step.Until.After(time.Now()) {
			bar.Until = "" // A window cannot end in the future.
		}
		bar.Link = p.With("start", bar.From, "end", bar.Until, "preview", "1")
		bar.Chosen = r.Form.Has("preview") && step.Until.After(request.From) && (request.Until.IsZero() || step.From.Before(request.Until))
	}
	return nil
}

func (v *recallView) addColumns(inCatalog []string, totals *browse.Totals, ticked []string) {
	columns := map[string]bool{}
	for _, column := range slices.Concat(inCatalog, ticked) {
		columns[strings.ToLower(column)] = true
	}
	for _, use := range totals.Of(browse.Column) {
		if use.Asset == v.Name {
			columns[use.Name.Name] = true
		}
	}
	for _, column := range ticked {
		v.Ticked[strings.ToLower(column)] = true
	}
	v.Columns = slices.Sorted(maps.Keys(columns))
}

// openRecall is safe to send twice, since a recall's id follows from what is recalled.
func (c *Console) openRecall(_ http.ResponseWriter, r *http.Request) (*page, error) {
	request, err := c.resolveRecall(r.Context(), r.PostForm)
	if err != nil {
		return nil, err
	}
	request.Reason, request.OpenedBy = typed(r, "reason"), signin.From(r.Context()).Name
	// A second click drops the first request, which must not leave the campaign half made.
	campaign, opened, err := c.parts.Campaigns.Recall(context.WithoutCancel(r.Context()), request)
	if err != nil {
		return nil, err
	}
	if opened {
		c.log.Info("recall opened", "campaign", campaign.ID, "by", request.OpenedBy)
	}
	if !opened && request.Until.IsZero() && !campaign.Lasts() {
		return nil, &problem{http.StatusConflict, "This recall was opened before as " + campaign.ID + ", and its window has been closed. To flag later runs, give it a later start."}
	}
	return seeOther(href(campaign.ID)), nil
}

// closeRecall ends a window. It does nothing to one that has ended, where the engine
// would take a second request for a statement that the tables downstream were rebuilt.
func (c *Console) closeRecall(_ http.ResponseWriter, r *http.Request) (*page, error) {
	until, err := parseMoment(r.PostForm.Get("end"))
	if err != nil {
		return nil, err
	}
	c.closing.Lock()
	defer c.closing.Unlock()
	campaign, err := c.read.Campaign(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	if campaign.Lasts() {
		_, err = c.parts.Campaigns.Close(context.WithoutCancel(r.Context()), campaign.ID, until, signin.From(r.Context()).Name)
	}
	return seeOther(href(campaign.ID)), err
}
