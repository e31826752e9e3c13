package impact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// maxListed bounds the runs that a question lists unasked though nothing ties them to the cause.
const maxListed = 100

// A Question supposes changes to one asset. Those that have no time come after
// every run.
type Question struct {
	Changes []change.Change
	// All reads and lists every run, in place of those that may be affected.
	All bool
	// Downstream are assets that count as built from the changed one, besides lineage.
	Downstream []string
	// Run, if set, is the only one to assess. Its finding is given even if it is unaffected.
	Run *ledger.Record
	// ListCounted lists each unknown run that is counted, in place of the first few.
	ListCounted bool
	// CatalogTimeout, if set, makes what the catalog has not given by then a gap. Otherwise
	// a catalog that cannot be read is an error.
	CatalogTimeout time.Duration
}

// WhatIf assesses supposed changes, and changes nothing. The catalog may be nil. Findings
// come in the order of the log, those about runs with irreversible effects first.
func WhatIf(ctx context.Context, l *ledger.Ledger, source *catalog.Catalog, settings Settings, q Question, yield func(Finding) error) (*Summary, error) {
	c, err := q.campaign(l, settings)
	if err != nil {
		return nil, err
	}
	return q.answer(ctx, l, newTracer(l, source, settings), c, yield)
}

func (q Question) answer(ctx context.Context, l *ledger.Ledger, t *tracer, c *campaign, yield func(Finding) error) (*Summary, error) {
	asking, cancel := context.WithTimeout(ctx, cmp.Or(q.CatalogTimeout, lineageTimeout))
	defer cancel()
	if err := t.walk(asking, c); err != nil && q.CatalogTimeout == 0 {
		return nil, fmt.Errorf("cannot read lineage: %w; to go without it, add --datahub none", err)
	}
	for _, asset := range q.Downstream {
		c.Sources[asset], c.subject = c.Asset, nil
	}
	if _, err := c.learnRebuilds(ctx, l); err != nil {
		return nil, err
	}
	switch {
	case q.Run != nil:
		c.Since = time.Time{}
		return &c.Summary, c.listOne(ctx, l, q.Run, yield)
	case q.All:
		return &c.Summary, c.listAll(ctx, l, yield)
	}
	return &c.Summary, c.listAffected(ctx, l, q.ListCounted, yield)
}

func (c *campaign) listOne(ctx context.Context, l *ledger.Ledger, record *ledger.Record, yield func(Finding) error) error {
	nodes, err := c.judgeOne(ctx, l, record)
	if len(nodes) == 0 || err != nil {
		return err
	}
	f := c.finding(nodes[0])
	c.tally(&f, 1)
	return yield(f)
}

// listAll yields the finding about every run within the look-back.
func (c *campaign) listAll(ctx context.Context, l *ledger.Ledger, yield func(Finding) error) error {
	s := c.newSurvey(l, func(n *node, _ *Finding) bool { return !n.Started.Before(c.Since) })
	if err := s.runAll(ctx); err != nil {
		return err
	}
	for _, run := range s.runs {
		c.tally(s.pattern(run), 1)
	}
	return s.yieldUrgentFirst(yield)
}

// listAffected yields what a campaign would seal, and then some of what it would only count.
func (c *campaign) listAffected(ctx context.Context, l *ledger.Ledger, listCounted bool, yield func(Finding) error) error {
	size, err := l.Size(ctx)
	if err != nil {
		return err
	}
	seqs, err := c.candidates(ctx, l, c.window(0, size))
	if err != nil {
		return err
	}
	s := c.newSurvey(l, func(n *node, _ *Finding) bool { return c.lists(n) })
	if err := s.runFrom(ctx, seqs); err != nil {
		return err
	}
	for _, run := range s.runs {
		c.tally(s.pattern(run), 1)
	}
	s.runs = slices.DeleteFunc(s.runs, func(run surveyed) bool { return s.pattern(run).State == materiality.Unaffected })
	if err := s.yieldUrgentFirst(yield); err != nil {
		return err
	}
	listed := make(map[int64]*Finding, len(s.runs))
	for _, run := range s.runs {
		listed[run.seq] = s.pattern(run)
	}
	unsealed, more, err := c.unsealed(ctx, l, size, listed, !c.Affected() && c.Counts.Unknown == 0)
	if err != nil {
		return err
	}
	c.Counts.Unknown += len(unsealed)
	c.Counts.MoreUnknown = more
	if !listCounted {
		unsealed = unsealed[:min(len(unsealed), maxListed)]
	}
	return yieldUrgentFirst(unsealed, yield)
}

func (q Question) campaign(l *ledger.Ledger, settings Settings) (*campaign, error) {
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
	return newCampaign(l, settings, changes, at), nil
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
