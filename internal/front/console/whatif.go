package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

type whatIfView struct {
	Kinds []change.Kind
	// Suggested are the assets that runs have used most. Choices are what the name can mean, if that is several.
	Suggested []browse.Use
	Choices   []string
	// Asset is a URN, once the name has been understood.
	Asset   string
	Columns []string
	Shown   *assessmentView
}

// assetOf returns the asset that a form names. Its field shows a short name, and the URN
// that this came from counts for as long as the name is left alone.
func assetOf(form url.Values) string {
	name := strings.TrimSpace(form.Get("asset"))
	if query.ShortName(form.Get("urn")) == name {
		return form.Get("urn")
	}
	return name
}

// chooseAsset returns the URN that a name means, or else the several that it can mean.
func (c *Console) chooseAsset(ctx context.Context, name string) (asset string, choices []string, err error) {
	asset, err = c.read.ResolveAsset(ctx, name)
	if !query.IsBadInput(err) || urn.Type(name) != "" {
		return asset, nil, err
	}
	if choices, _ = c.read.AssetsCalled(ctx, name); len(choices) > 1 {
		return "", choices, nil
	}
	return "", nil, err
}

func fieldsOf(form url.Values) (fields []string) {
	for field := range strings.SplitSeq(strings.Join(form["field"], ","), ",") {
		if field = strings.TrimSpace(field); field != "" {
			fields = append(fields, field)
		}
	}
	return fields
}

func questionOf(form url.Values) query.WhatIfRequest {
	return query.WhatIfRequest{Asset: assetOf(form), Kind: form.Get("change"), Fields: fieldsOf(form)}
}

func (c *Console) whatIf(_ http.ResponseWriter, r *http.Request) (*page, error) {
	ctx, question := r.Context(), questionOf(r.Form)
	view := &whatIfView{Kinds: change.Kinds()}
	p := &page{template: "whatif", Title: "What if", Section: "/what-if", Data: view}
	// The suggestions need not be whole once a question has been asked.
	if question.Asset == "" || question.Kind == "" {
		if err := c.count(ctx, p); err != nil {
			return nil, err
		}
	}
	totals, err := c.browse.Totals(ctx, browse.Filter{Kind: browse.Decision})
	if err != nil {
		return nil, err
	}
	used := totals.Of(browse.Asset)
	view.Suggested = used[:min(len(used), query.MaxLimit)]
	if question.Asset == "" {
		return p, nil
	}
	view.Asset, view.Choices, err = c.chooseAsset(ctx, question.Asset)
	if view.Asset == "" {
		return keepForm(p, err)
	}
	view.Columns = c.read.Columns(ctx, view.Asset)
	if question.Kind == "" {
		return p, nil
	}
	a, counting, err := c.browse.WhatIf(ctx, question, termsOf(r.Form, browse.Patience))
	if errors.Is(err, query.ErrNoField) {
		err = badRequest("Say which column changes, or choose a change to the whole asset.")
	}
	if err != nil {
		return keepForm(p, err)
	}
	p.Pending = counting
	view.Shown, err = viewOf(r, p, a, "/what-if/work-list.csv")
	return keepForm(p, err)
}
