package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The bounds on one answer.
const (
	assessBudget = 500

	// catalogTimeout is for a server. What it has given by then stays cached.
	catalogTimeout = 10 * time.Second
)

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
// Its counts are of all the runs from the start of the page to where the scan
// stopped, which can be far more than it lists, so those of pages do not add up.
// They are final if the first page has ScanComplete. If it has MoreUnknown, only
// that count is not.
type WhatIf struct {
	impact.Summary
	// Findings leave out the unaffected. Runs that used the asset come first, the
	// newest first, and then those that are unknown for being opaque.
	Findings []impact.Finding `json:"findings"`
	// Warnings name what the question refers to and the catalog lacks.
	Warnings []string `json:"doubts,omitempty"`
	Page
}

type assessment struct {
	*WhatIf
	rules *impact.Assessment
}

func (a *assessment) count(f *impact.Finding) {
	a.rules.Count(f)
	a.Counts, a.Quarantined = a.rules.Counts, a.rules.Quarantined
}

func (s *Service) suppose(ctx context.Context, q WhatIfRequest) (*assessment, error) {
	changes, err := s.Changes(ctx, q)
	if err != nil {
		return nil, err
	}
	asking, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	// What the catalog cannot give in time is a gap, since a question can be asked again.
	rules, _, err := impact.Suppose(asking, s.Catalog, s.Settings, impact.Question{Changes: changes})
	if err != nil {
		return nil, err
	}
	w := &WhatIf{Summary: *rules.Summary, Findings: []impact.Finding{}, Page: Page{ScanComplete: true}}
	if s.Catalog != nil {
		w.Warnings = impact.Warnings(asking, s.Catalog, changes)
	}
	return &assessment{w, rules}, ctx.Err()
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
	a, err := s.suppose(ctx, q)
	if err != nil {
		return nil, err
	}
	replaced, err := s.Ledger.ReplacedBy(ctx, record.ID)
	if err != nil {
		return nil, err
	}
	a.Since, a.Findings = time.Time{}, []impact.Finding{a.rules.Assess(record, run, len(replaced) > 0)}
	a.count(&a.Findings[0])
	return a.WhatIf, nil
}

// The two parts of a scan.
const (
	scanUsers = iota
	scanOpaque
)

// WhatIf assesses the runs that a supposed change may affect, a page at a time.
func (s *Service) WhatIf(ctx context.Context, q WhatIfRequest, paging Paging) (*WhatIf, error) {
	part, at := int64(scanUsers), ledger.End
	limit, err := paging.open(&part, &at.Started, &at.Seq)
	if err != nil || part != scanUsers && part != scanOpaque {
		return nil, cmp.Or(err, errCursor)
	}
	a, err := s.suppose(ctx, q)
	if err != nil {
		return nil, err
	}
	if !materiality.Material(a.Changes[0].Kind) {
		return a.WhatIf, nil
	}
	w := ledger.Window{Since: a.Since, Horizon: a.rules.Subject().Horizon()}
	runs := s.bound(assessBudget)
	bytes := s.bound(2 * byteBudget)
	for ; part <= scanOpaque; part, at = part+1, ledger.End {
		places, err := s.candidates(ctx, a, w, part, at, runs+1)
		if err != nil {
			return nil, err
		}
		for len(places) > 0 {
			if runs == 0 || bytes <= 0 {
				a.ScanComplete, a.Counts.MoreUnknown = false, part == scanOpaque
				if !a.Truncated {
					a.continueAt(part, at.Started, at.Seq)
				}
				return a.WhatIf, nil
			}
			batch := places[:min(len(places), runs, 128)]
			findings, size, err := s.assessAt(ctx, a, batch, bytes)
			if err != nil {
				return nil, err
			}
			for i, f := range findings {
				// An opaque run that used the asset is met twice, and counts once.
				blind := f.Reason == materiality.HiddenDependency || f.Reason == materiality.ItemsWithheld
				if f.Receipt != "" && blind == (part == scanOpaque) && !f.Started.Before(w.Since) && !f.Started.After(w.Horizon) {
					a.count(&f)
					switch {
					case f.State == materiality.Unaffected:
					case len(a.Findings) < limit:
						a.Findings = append(a.Findings, f)
					case !a.Truncated:
						a.continueAt(part, at.Started, at.Seq)
					}
				}
				at = batch[i]
			}
			places, runs, bytes = places[len(findings):], runs-len(findings), bytes-size
		}
	}
	return a.WhatIf, nil
}

func (s *Service) candidates(ctx context.Context, a *assessment, w ledger.Window, part int64, before ledger.Place, limit int) (places []ledger.Place, err error) {
	if part == scanOpaque {
		return s.Ledger.LatestOpaque(ctx, w, before, limit)
	}
	seqs, err := s.Ledger.LatestUsers(ctx, a.rules.Subject().Assets(), a.rules.Subject().Names(), before.Seq, limit)
	for _, seq := range seqs {
		places = append(places, ledger.Place{Seq: seq})
	}
	return places, err
}

// assessAt assesses the receipts at the first of places, up to a size, and says
// how much it read. The finding about any but a run is empty.
func (s *Service) assessAt(ctx context.Context, a *assessment, places []ledger.Place, maxBytes int) (findings []impact.Finding, size int, err error) {
	records, err := s.Ledger.Skim(ctx, positionsOf(places), 0, maxBytes)
	if err != nil || len(records) == 0 {
		return nil, 0, cmp.Or(err, errRowsMissing)
	}
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
		if record.Seq != places[i].Seq {
			return nil, 0, errRowsMissing
		}
	}
	replaced, err := s.Ledger.ReplacedBy(ctx, ids...)
	if err != nil {
		return nil, 0, err
	}
	findings = make([]impact.Finding, len(records))
	for i, record := range records {
		size += len(record.Body)
		if len(record.Body) > 0 {
			run, err := record.Parse()
			if err != nil {
				return nil, 0, err
			}
			findings[i] = a.rules.Assess(record, run, replaced[record.ID] != nil)
		}
	}
	return findings, size, nil
}
