package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// selected returns the runs that a campaign holds in quarantine and that match a list's filters.
func (c *Console) selected(ctx context.Context, campaign string, form url.Values) (ids []string, err error) {
	findings, err := c.wholeFindings(ctx, campaign, form, browse.Terms{Sealed: true, Wait: wholeAnswer})
	if err != nil {
		return nil, err
	}
	for f := range findings {
		if f.Quarantined {
			ids = append(ids, f.Receipt)
		}
	}
	return ids, nil
}

// propose plans a way out of quarantine, with the person as its requester.
func (c *Console) propose(_ http.ResponseWriter, r *http.Request) (*page, error) {
	request, err := c.recoveryRequest(r)
	if err != nil {
		return nil, err
	}
	person := signin.From(r.Context())
	file := &plan.File{Plan: plan.Plan{Requester: person.Name, Authenticated: person.Subject}}
	_, err = c.recovery.Plan(r.Context(), file, request)
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
		return nil, &problem{http.StatusConflict, "Nothing was proposed: " + strings.TrimSuffix(refusal.Detail, "; see counterfoil status") + "."}
	}
	if err != nil {
		return nil, err
	}
	if len(file.Plan.Steps) < len(request.Runs) {
		return nil, &problem{http.StatusConflict, "Nothing was proposed, because some of the decisions have just left quarantine. Send the form again."}
	}
	record, err := c.planner.Propose(r.Context(), file, false)
	if err != nil {
		return nil, err
	}
	return seeOther(href(record.ID)), nil
}

func (c *Console) recoveryRequest(r *http.Request) (request recovery.Request, err error) {
	request = recovery.Request{Target: r.PostForm.Get("target"), Accept: typed(r, "accept"), Link: typed(r, "link")}
	if (request.Accept == "") == (request.Link == "") {
		return request, badRequest("Choose one way out: give a reason for accepting, or the id of a successor.")
	}
	if strings.HasPrefix(request.Target, "campaign:") && request.Link == "" {
		request.Runs, err = c.chosenRuns(r, request.Target)
		return request, err
	}
	if request.Target, err = c.findRun(r, request.Target); err != nil || request.Link == "" {
		return request, err
	}
	request.Link, err = c.findRun(r, request.Link)
	return request, err
}

// chosenRuns returns the ticked runs, or else those that the form's filters select, if they
// are as many as its page said. It never returns none.
func (c *Console) chosenRuns(r *http.Request, campaign string) ([]string, error) {
	form := r.PostForm
	if _, err := c.read.Campaign(r.Context(), campaign); err != nil {
		return nil, err
	}
	for field := range form {
		// A filter that was passed over would widen the plan.
		if form.Get(field) != "" && !slices.Contains(findingFilters, field) && !slices.Contains([]string{"once", "target", "accept", "count", "id"}, field) {
			return nil, badRequest(fmt.Sprintf("Decisions cannot be selected by %.40q. Open the campaign, and select them again.", field))
		}
	}
	if form.Has("id") {
		return slices.Compact(slices.Sorted(slices.Values(form["id"]))), nil
	}
	runs, err := c.selected(r.Context(), campaign, form)
	switch promised, now := form.Get("count"), strconv.Itoa(len(runs)); {
	case err != nil:
		return nil, err
	case len(runs) == 0:
		return nil, &problem{http.StatusConflict, "Nothing was proposed, because none of these decisions is in quarantine. Open the campaign to see where they stand."}
	case promised != "" && promised != now:
		form.Set("count", now) // The form comes back with this, to be sent again.
		return nil, &problem{http.StatusConflict, fmt.Sprintf("Nothing was proposed, because the selection is now %s and your page said %.20s. Send the form again to propose those.", count(len(runs), "decision"), promised)}
	}
	return runs, nil
}

func (c *Console) findRun(r *http.Request, id string) (wholeID string, err error) {
	found, err := c.read.Receipt(r.Context(), id)
	if err != nil {
		return "", err
	}
	if found.Kind != dbom.KindRun {
		return "", badRequest(hashid.Short(found.ID) + " is not the receipt of a run.")
	}
	return found.ID, nil
}
