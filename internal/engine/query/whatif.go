package query

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// catalogTimeout is for a server. What it has given by then stays cached.
const catalogTimeout = 10 * time.Second

// A WhatIfRequest is a change that has not happened.
type WhatIfRequest struct {
	// Asset is what [Service.ResolveAsset] takes. The URN of a schemaField stands for
	// its dataset and one more field.
	Asset, Kind string
	Fields      []string
	// At is after every run if it is zero.
	At time.Time
}

// ErrNoField means that a change to a column names none.
var ErrNoField = BadInput("this kind of change needs the name of a field")

// splitField takes a schemaField's URN apart, and leaves any other as it is.
func splitField(asset string) (parent, field string) {
	if parsed, err := urn.Parse(asset); err == nil && parsed.Type == "schemaField" && len(parsed.Parts) == 2 {
		return parsed.Parts[0], urn.Display(parsed.Parts[1])
	}
	return asset, ""
}

// Changes checks a request, and returns it in the terms of real changes.
func (s *Service) Changes(ctx context.Context, q WhatIfRequest) ([]change.Change, error) {
	kind, err := change.ParseKind(q.Kind)
	if err != nil {
		return nil, InputError{err}
	}
	name, field := splitField(strings.TrimSpace(q.Asset))
	fields := slices.DeleteFunc(append(slices.Clone(q.Fields), field), func(field string) bool { return field == "" })
	if len(fields) == 0 {
		if kind.OfField() {
			return nil, ErrNoField
		}
		fields = []string{""}
	}
	if err := checkNames(fields...); err != nil {
		return nil, err
	}
	asset, err := s.ResolveAsset(ctx, name)
	if err != nil {
		return nil, err
	}
	var changes []change.Change
	for _, field := range fields {
		changes = append(changes, change.Change{Asset: asset, Kind: kind, Field: urn.ParseFieldPath(field).V1, OccurredAt: cmp.Or(q.At, materiality.Forever)})
	}
	set, err := change.NewSet(changes...)
	if err != nil {
		return nil, InputError{err}
	}
	if kind == change.FieldAdded {
		return set.Changes, nil
	}
	return set.Changes, s.CheckFields(ctx, asset, fields...)
}

// A WhatIf is the assessment of a supposed change. Nothing of it is stored.
//
// Its counts are of all the runs, on every page. If they have MoreUnknown, the unknown
// runs were too many to count or list, and the scan is not complete.
type WhatIf struct {
	impact.Summary
	// Findings leave out the unaffected. Runs that are tied to the asset come first, those
	// with irreversible effects and then the newest first, and then those that are only opaque.
	Findings []impact.Finding `json:"findings"`
	// Warnings name what the question refers to and the catalog lacks.
	Warnings []string `json:"doubts,omitempty"`
	Page
}

// suppose returns all the findings of a question about one run, or about all if that is nil.
func (s *Service) suppose(ctx context.Context, q WhatIfRequest, run *ledger.Record) (*WhatIf, error) {
	changes, err := s.Changes(ctx, q)
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Findings: []impact.Finding{}}
	// What the catalog cannot give in time is a gap, since a question can be asked again.
	question := impact.Question{Changes: changes, Run: run, ListCounted: true, CatalogTimeout: catalogTimeout}
	summary, err := impact.WhatIf(ctx, s.Ledger, s.Catalog, s.Settings, question, func(f impact.Finding) error {
		w.Findings = append(w.Findings, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	w.Summary, w.ScanComplete = *summary, !summary.Counts.MoreUnknown
	if s.Catalog != nil {
		asking, cancel := context.WithTimeout(ctx, catalogTimeout)
		defer cancel()
		w.Warnings = impact.Warnings(asking, s.Catalog, changes)
	}
	return w, ctx.Err()
}

// WhatIfFor assesses one run. The answer has its one finding, even if it is unaffected.
func (s *Service) WhatIfFor(ctx context.Context, id string, q WhatIfRequest) (*WhatIf, error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	run, err := record.Parse()
	if err != nil {
		return nil, err
	}
	if kind := run.Header().Kind; kind != dbom.KindRun {
		return nil, BadInput("%s is of the kind %.40q, and only a run can be affected by a change", record.ID, kind)
	}
	return s.suppose(ctx, q, record)
}

// WhatIf assesses the runs that a supposed change may affect, and returns a page of them.
func (s *Service) WhatIf(ctx context.Context, q WhatIfRequest, paging Paging) (*WhatIf, error) {
	var after findingKey
	limit, err := paging.open(&after[0], &after[1], &after[2])
	if err != nil {
		return nil, err
	}
	w, err := s.suppose(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	w.Findings = w.cut(w.Findings, after, limit)
	return w, nil
}

// A findingKey orders findings, and stays the same as runs arrive. None is as low as zero.
type findingKey [3]int64

func keyOf(f *impact.Finding) findingKey {
	group := int64(2)
	if f.Blind() {
		group = 3
	} else if f.Irreversible != nil {
		group = 1
	}
	digits := hashid.Digits(f.Receipt)
	id, _ := strconv.ParseInt(digits[:min(len(digits), 15)], 16, 64)
	return findingKey{group, -f.Started.UnixMicro(), id}
}

func (k findingKey) compare(other findingKey) int { return slices.Compare(k[:], other[:]) }

// cut returns up to limit of findings that come after a key.
func (p *Page) cut(findings []impact.Finding, after findingKey, limit int) []impact.Finding {
	findings = slices.DeleteFunc(findings, func(f impact.Finding) bool { return keyOf(&f).compare(after) <= 0 })
	slices.SortFunc(findings, func(a, b impact.Finding) int { return keyOf(&a).compare(keyOf(&b)) })
	if len(findings) <= limit {
		return findings
	}
	last := keyOf(&findings[limit-1])
	p.continueAt(last[:]...)
	return findings[:limit]
}
