package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// maxListed bounds the opaque runs that a question lists unasked.
const maxListed = 100

// A Question supposes changes to one asset. Those that have no time come after
// every run.
type Question struct {
	Changes []change.Change
	// All reads and lists every run, in place of those that may be affected.
	All bool
	// Downstream are assets that count as built from the changed one, besides lineage.
	Downstream []string
}

// An Assessment judges runs by supposed changes. Nothing of it is stored.
type Assessment struct {
	*Summary
	c *campaign
}

// Suppose walks the lineage of supposed changes. The catalog may be nil. If it cannot be
// read, the assessment has a gap, and the outage says why.
func Suppose(ctx context.Context, source *catalog.Catalog, settings Settings, q Question) (a *Assessment, outage, err error) {
	c, err := q.campaign(settings)
	if err != nil {
		return nil, nil, err
	}
	outage = c.walkLineage(ctx, source, settings.LineageHops)
	for _, asset := range q.Downstream {
		c.Sources[asset] = c.Asset
	}
	return &Assessment{&c.Summary, c}, outage, nil
}

// Subject returns what the changes can reach.
func (a *Assessment) Subject() *materiality.Subject { return a.c.rules() }

// Assess returns the finding about a run.
func (a *Assessment) Assess(record *ledger.Record, run *receipt.Receipt, replaced bool) Finding {
	return a.c.assess(record, run, replaced)
}

// Count adds a finding to the summary.
func (a *Assessment) Count(f *Finding) { a.tally(f, 1) }

// WhatIf assesses supposed changes, and changes nothing. The catalog may be nil.
func WhatIf(ctx context.Context, l *ledger.Ledger, source *catalog.Catalog, settings Settings, q Question, yield func(Finding) error) (*Summary, error) {
	a, outage, err := Suppose(ctx, source, settings, q)
	if err != nil {
		return nil, err
	}
	if outage != nil {
		return nil, fmt.Errorf("cannot read lineage: %w; to go without it, add --datahub none", outage)
	}
	c := a.c
	size, err := l.Size(ctx)
	if err != nil {
		return nil, err
	}
	count := func(_ int64, _ *receipt.Receipt, f Finding) error {
		c.tally(&f, 1)
		if f.State == materiality.Unaffected && !q.All {
			return nil
		}
		return yield(f)
	}
	if q.All {
		return &c.Summary, c.assessAll(ctx, l, size, count)
	}
	seqs, err := c.candidates(ctx, l, c.window(0, size))
	if err != nil {
		return nil, err
	}
	if err := c.assessAt(ctx, l, seqs, count); err != nil {
		return nil, err
	}
	seqs, err = c.countOpaque(ctx, l, size, seqs)
	if err != nil {
		return nil, err
	}
	return &c.Summary, c.assessAt(ctx, l, seqs[:min(len(seqs), maxListed)], func(_ int64, _ *receipt.Receipt, f Finding) error { return yield(f) })
}

func (q Question) campaign(settings Settings) (*campaign, error) {
	supposed := make([]change.Change, len(q.Changes))
	for i, each := range q.Changes {
		supposed[i] = each
		if each.OccurredAt.IsZero() {
			supposed[i].OccurredAt = materiality.Forever
		}
	}
	set, err := change.NewSet(supposed...)
	if err != nil {
		return nil, err
	}
	changes := make([]materiality.Cause, len(set.Changes))
	for i, each := range set.Changes {
		changes[i].Change = each
	}
	at := set.OccurredAt()
	if at.Equal(materiality.Forever) {
		at = time.Now()
	}
	return newCampaign(settings, changes, at), nil
}

func (c *campaign) assessAll(ctx context.Context, l *ledger.Ledger, size int64, visit visitor) error {
	var page []*ledger.Record
	for record, err := range l.Records(ctx, ledger.Filter{Kind: dbom.KindRun, From: c.Since, BeforeSeq: &size}) {
		if err != nil {
			return err
		}
		page = append(page, record)
		if len(page) == pageSize {
			if err := c.assessRecords(ctx, l, page, visit); err != nil {
				return err
			}
			page = page[:0]
		}
	}
	return c.assessRecords(ctx, l, page, visit)
}

// Warnings names what supposed changes refer to and the catalog does not have.
func Warnings(ctx context.Context, source *catalog.Catalog, changes []change.Change) (warnings []string) {
	asset := changes[0].Asset
	if exists, err := source.Exists(ctx, asset); err == nil && !exists[asset] {
		return []string{"the catalog has no " + asset}
	}
	schema, _ := source.Schema(ctx, asset)
	for _, each := range changes {
		named := func(f catalog.Field) bool { return strings.EqualFold(f.Path, each.Field) }
		if schema != nil && each.Field != "" && each.Kind != change.FieldAdded && !slices.ContainsFunc(schema.Fields, named) {
			warnings = append(warnings, "the catalog's schema has no field "+each.Field)
		}
	}
	return warnings
}
