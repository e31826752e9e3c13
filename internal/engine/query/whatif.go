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
)

// CatalogTimeout is for a server. What it has given by then stays cached.
const CatalogTimeout = 10 * time.Second

// A WhatIfRequest is a change that has not happened.
type WhatIfRequest struct {
	// Asset is what [Service.ResolveAsset] takes. The URN of a schemaField stands for
	// its dataset and one more field.
	Asset, Kind string
	Fields      []string
	// At is after every run if it is zero.
	At time.Time

	// Planned, if set, are the changes that a plan would make, and stand for all of the above.
	// Downstream is then as in [impact.Question].
	Planned    []change.Change `json:"-"`
	Downstream []string        `json:"-"`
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
	if q.Planned != nil {
		return q.Planned, nil
	}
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

// A WhatIf is the assessment of a supposed change, or the dry run of a recall. Nothing
// of it is stored. Its counts are of all runs, and the same on every page.
type WhatIf struct {
	impact.Summary
	// Findings leave out the unaffected. Runs that called an irreversible tool come
	// first, then the worst, and then the newest.
	Findings []impact.Finding `json:"findings"`
	// Warnings name what the question refers to and may be a slip.
	Warnings []string `json:"doubts,omitempty"`
	Page
}

// warnings names what the changes refer to and the catalog or the ledger lacks.
func (s *Service) warnings(ctx context.Context, changes []change.Change) ([]string, error) {
	var warnings, fields []string
	if s.Catalog != nil {
		asking, cancel := context.WithTimeout(ctx, CatalogTimeout)
		defer cancel()
		warnings = impact.Warnings(asking, s.Catalog, changes)
	}
	for _, each := range changes {
		if each.Field != "" && each.Kind != change.FieldAdded {
			fields = append(fields, each.Field)
		}
	}
	unseen, err := s.unseenFields(ctx, changes[0].Asset, fields)
	return append(warnings, unseen...), err
}

// WhatIfFor assesses one run, with all that it rests on. The answer has its one finding,
// even if it is unaffected.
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
	changes, err := s.Changes(ctx, q)
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Page: Page{ScanComplete: true}}
	question := impact.Question{Changes: changes, Run: record, CatalogTimeout: CatalogTimeout}
	summary, err := impact.WhatIf(ctx, s.Ledger, s.Catalog, s.Settings, question, func(f impact.Finding) error {
		w.Findings = append(w.Findings, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	w.Summary = *summary
	if w.Warnings, err = s.warnings(ctx, changes); err != nil {
		return nil, err
	}
	return w, s.labelFindings(ctx, w.Findings)
}

// WhatIf assesses the runs that a supposed change may affect, a page at a time.
func (s *Service) WhatIf(ctx context.Context, q WhatIfRequest, paging Paging) (*WhatIf, error) {
	changes, err := s.Changes(ctx, q)
	if err != nil {
		return nil, err
	}
	w, err := s.pageOf(ctx, paging, func(all bool, yield func(impact.Finding) error) (*impact.Summary, error) {
		// What the catalog cannot give in time is a gap, since a question can be asked again.
		return impact.WhatIf(impact.Bounded(ctx), s.Ledger, s.Catalog, s.Settings, impact.Question{Changes: changes, All: all, ListCounted: true, CatalogTimeout: CatalogTimeout}, yield)
	})
	if err != nil {
		return nil, err
	}
	w.Warnings, err = s.warnings(ctx, changes)
	return w, err
}

// An assessor answers a question as [impact.WhatIf] does.
type assessor func(all bool, yield func(impact.Finding) error) (*impact.Summary, error)

// A findingPlace orders findings by something that later receipts do not shift: whether
// it takes a reading of every run to list them, their effects, state, start and id.
type findingPlace [5]int64

type placedFinding struct {
	place findingPlace
	impact.Finding
}

func placed(part int64, f impact.Finding) placedFinding {
	id, _ := strconv.ParseInt(hashid.Digits(f.Receipt)[:15], 16, 64) // An id is hex.
	urgency := int64(1)
	if f.Irreversible != nil && f.State != materiality.Superseded {
		urgency = 0
	}
	return placedFinding{findingPlace{part, urgency, int64(slices.Index(worstFirst, f.State)), -f.Started.UnixMicro(), id}, f}
}

// pageOf assesses all runs for each page, since any of them can be what another rests on.
func (s *Service) pageOf(ctx context.Context, paging Paging, assess assessor) (*WhatIf, error) {
	const tied, counted = 1, 2
	var after findingPlace
	limit, err := paging.open(&after[0], &after[1], &after[2], &after[3], &after[4])
	if err != nil {
		return nil, err
	}
	// rest has the first few that come after the cursor.
	var rest []placedFinding
	keepFirst := func() {
		slices.SortFunc(rest, func(a, b placedFinding) int { return slices.Compare(a.place[:], b.place[:]) })
		rest = rest[:min(len(rest), limit+1)]
	}
	listed, unknown := map[impact.Digest]bool{}, 0
	collect := func(part int64) func(impact.Finding) error {
		return func(f impact.Finding) error {
			digest, _ := impact.DigestOf(f.Receipt) // It is the ledger's own id.
			if f.State == materiality.Unaffected || listed[digest] {
				return nil
			}
			if part == tied && after[0] == counted {
				listed[digest] = true
			}
			if f.State == materiality.Unknown {
				unknown++
			}
			if each := placed(part, f); slices.Compare(each.place[:], after[:]) > 0 {
				rest = append(rest, each)
			}
			if len(rest) > 8*limit {
				keepFirst()
			}
			return nil
		}
	}
	summary, err := assess(false, collect(tied))
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Summary: *summary, Findings: []impact.Finding{}, Page: Page{ScanComplete: !summary.Counts.MoreUnknown}}
	unlisted := unknown < summary.Counts.Unknown || summary.Counts.MoreUnknown
	if after[0] == counted {
		if _, err := assess(true, collect(counted)); err != nil {
			return nil, err
		}
		w.ScanComplete = true
	}
	keepFirst()
	for _, each := range rest[:min(len(rest), limit)] {
		w.Findings = append(w.Findings, each.Finding)
	}
	if len(rest) > limit {
		w.continueAt(rest[limit-1].place[:]...)
	} else if unlisted && after[0] != counted {
		w.continueAt(counted, -1, 0, 0, 0)
	}
	return w, s.labelFindings(ctx, w.Findings)
}
