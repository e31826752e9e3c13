package query

import (
	"cmp"
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// ResolveRecall checks a request, and returns it with the URN of the asset that it names.
func (s *Service) ResolveRecall(ctx context.Context, r impact.RecallRequest) (_ impact.RecallRequest, err error) {
	if err := r.Check(); err != nil || r.Asset == "" {
		return r, err
	}
	name, field := splitField(r.Asset)
	if field != "" {
		r.Fields = append([]string{field}, r.Fields...)
	}
	if r.Asset, err = s.ResolveAsset(ctx, name); err != nil {
		return r, err
	}
	return r, s.CheckFields(ctx, r.Asset, r.Fields...)
}

// DryRun assesses the runs that a recall would flag, a page at a time.
func (s *Service) DryRun(ctx context.Context, r impact.RecallRequest, paging Paging) (*WhatIf, error) {
	r, err := s.ResolveRecall(ctx, r)
	if err != nil {
		return nil, err
	}
	w, err := s.pageOf(ctx, paging, func(all bool, yield func(impact.Finding) error) (*impact.Summary, error) {
		return impact.DryRun(impact.Bounded(ctx), s.Ledger, s.Catalog, s.Settings, r, all, yield)
	})
	if err != nil {
		return nil, err
	}
	w.Warnings, err = s.unseenFields(ctx, r.Asset, r.Fields)
	return w, err
}

// Narrate puts a finding's chain in words, or returns "" if it has none. Quote makes a
// name safe to show.
func (s *Service) Narrate(ctx context.Context, f impact.Finding, quote func(string) string) (string, error) {
	return impact.Narrate(ctx, s.Ledger, f, quote)
}

// CauseName names in short what changed or was recalled.
func CauseName(c *impact.Summary) string {
	r := c.Recall
	switch {
	case c.Asset != "" || r == nil:
		return ShortName(c.Asset)
	case r.Instructions != nil:
		return "the instructions of " + hashid.Short(r.Receipt)
	case r.Run != "":
		return "the decision " + hashid.Short(r.Receipt)
	case r.Document != "":
		return "a document"
	}
	return cmp.Or(r.Model, r.Prompt, r.Tool, r.Agent, "a ref")
}
