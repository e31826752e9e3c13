package console

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
)

// Package browse keeps only a few answers. Those of a plan with more questions are kept here
// for a time, or they would push each other out and the page would never be whole.
const (
	fewQuestions = 2
	keptDrawings = 256
	keepDrawing  = 5 * time.Minute
)

// An impactView is the past decisions that a plan would affect through one asset.
type impactView struct {
	impact.Summary
	Radius *radius
	// Findings are the first few.
	Findings []impact.Finding
	Affected int
	Schema   bool

	made time.Time
}

// WhatIf returns the page that lists all those decisions, or "" if it cannot ask the same.
func (v impactView) WhatIf() string {
	var fields []string
	for _, c := range v.Changes {
		if !v.Schema || c.Kind != v.Changes[0].Kind || strings.Contains(c.Field, ",") {
			return ""
		}
		fields = append(fields, c.Field)
	}
	return to("/what-if", "asset", v.Asset, "change", string(v.Changes[0].Kind), "field", strings.Join(fields, ","))
}

// addDrawings goes through the plan's questions until one is still being counted.
func (c *Console) addDrawings(ctx context.Context, view *planView) error {
	for i := 0; i < len(view.Questions) && !view.Counting; i++ {
		drawing, err := c.drawing(ctx, view, i)
		if drawing == nil {
			return err
		}
		// A label may have been erased since the count.
		shown := *drawing
		shown.Findings = nil
		for _, f := range drawing.Findings {
			if f.Label, err = c.read.Label(ctx, f.Receipt); err != nil {
				return err
			}
			shown.Findings = append(shown.Findings, f)
		}
		view.Drawings = append(view.Drawings, shown)
	}
	return nil
}

// drawing returns nil while a question has no answer at all.
func (c *Console) drawing(ctx context.Context, view *planView, question int) (*impactView, error) {
	const listed = 5
	key := fmt.Sprint(view.Record.ID, " ", question)
	if kept, found := c.drawings.Get(key); found && time.Since(kept.made) < keepDrawing {
		return kept, nil
	}
	a, counting, err := c.browse.WhatIf(ctx, view.Questions[question], browse.Terms{Sealed: true, Wait: browse.Patience})
	view.Counting = counting
	if a == nil || err != nil {
		return nil, err
	}
	v := &impactView{Summary: a.Summary, Radius: layOut(a.Graph, &a.Summary), Schema: view.Schema != nil, made: time.Now()}
	for _, state := range []materiality.State{materiality.Stale, materiality.AtRisk} {
		found, err := a.Findings(browse.FindingFilter{State: string(state)}, browse.Paging{Limit: listed})
		if err != nil {
			return nil, err
		}
		v.Findings = append(v.Findings, found.Findings...)
		v.Affected += found.Total
	}
	v.Findings = v.Findings[:min(len(v.Findings), listed)]
	if !counting && len(view.Questions) > fewQuestions {
		c.drawings.Add(key, v)
	}
	return v, nil
}
