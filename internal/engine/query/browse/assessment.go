package browse

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// maxUnasked is the size of a log beyond which all of it is read for unknown runs only on
// request, since that takes long.
const maxUnasked = 100_000

// An Assessment is every finding of a campaign, or of a change or a recall that is only
// supposed. It never changes.
type Assessment struct {
	impact.Summary
	Warnings []string
	At       time.Time
	Graph    *query.Graph
	// Accepted counts the findings that someone has accepted.
	Accepted int
	// Unlisted is set if unknown runs are missing from the findings.
	Unlisted bool
	// Agents and Assets are those that the findings name.
	Agents, Assets []string

	list impact.FindingList
	// entries are in order of urgency. labels are folded, by index in the list, and nil if there is none.
	entries []entry
	labels  []string
}

// Terms say how an assessment is asked for.
type Terms struct {
	// All lists every unknown run, however large the log. Sealed does not look for them,
	// which is enough for the runs in quarantine.
	All, Sealed bool
	Wait        time.Duration
}

// An assessor yields findings as [query.Service.EachWhatIf] does.
type assessor func(ctx context.Context, all bool, yield func(impact.Finding) error) (*query.WhatIf, error)

// Campaign returns a campaign's findings. While it is still counting, they are incomplete,
// out of date or nil.
func (s *Service) Campaign(ctx context.Context, c *impact.Campaign, t Terms) (a *Assessment, counting bool, err error) {
	// Pruning is an outcome, and erases labels that the findings hold.
	outcome, err := s.latest(ctx, dbom.KindOutcome)
	if err != nil {
		return nil, false, err
	}
	return s.findings.get(ctx, fmt.Sprint(c.ID, t.All, t.Sealed), c.Parts+outcome, t.Wait, s.assess(t, func(ctx context.Context, all bool, yield func(impact.Finding) error) (*query.WhatIf, error) {
		late, err := s.hasLateRuns(ctx, c)
		if err != nil {
			return nil, err
		}
		answer := &query.WhatIf{Summary: c.Summary}
		answer.Counts.MoreUnknown = c.Counts.MoreUnknown || late
		return answer, s.query.EachFinding(ctx, c, all, yield)
	}))
}

// hasLateRuns reports whether runs have come since a campaign was opened. It does not count
// its unknown runs again for each of those.
func (s *Service) hasLateRuns(ctx context.Context, c *impact.Campaign) (bool, error) {
	positions, err := s.query.Ledger.PositionsOf(ctx, math.MaxInt64, c.Receipt)
	if err != nil {
		return false, err
	}
	for _, err := range s.query.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindRun, FromSeq: positions[c.Receipt], Limit: 1}) {
		return true, err
	}
	return false, nil
}

// WhatIf is [Service.Campaign] for a change that has not happened.
func (s *Service) WhatIf(ctx context.Context, q query.WhatIfRequest, t Terms) (a *Assessment, counting bool, err error) {
	// A slip is told at once, however busy the background is.
	if _, err := s.query.Changes(ctx, q); err != nil {
		return nil, false, err
	}
	return s.suppose(ctx, q, t, func(ctx context.Context, all bool, yield func(impact.Finding) error) (*query.WhatIf, error) {
		return s.query.EachSupposed(ctx, q, impact.Question{All: all, ListCounted: true, CatalogTimeout: query.CatalogTimeout}, yield)
	})
}

// DryRun is [Service.Campaign] for a recall that [query.Service.ResolveRecall] has returned.
func (s *Service) DryRun(ctx context.Context, r impact.RecallRequest, t Terms) (a *Assessment, counting bool, err error) {
	return s.suppose(ctx, r, t, func(ctx context.Context, all bool, yield func(impact.Finding) error) (*query.WhatIf, error) {
		return s.query.EachDryRun(ctx, r, all, yield)
	})
}

func (s *Service) suppose(ctx context.Context, question any, t Terms, each assessor) (*Assessment, bool, error) {
	size, err := s.query.Ledger.Size(ctx)
	if err != nil {
		return nil, false, err
	}
	return s.supposed.get(ctx, fmt.Sprintf("%#v %t", question, t.All), size, t.Wait, s.assess(t, each))
}

// assess publishes the findings that the index leads to, and then those of the runs that
// are unknown with no sign of the cause, for which it reads the whole log.
func (s *Service) assess(t Terms, each assessor) job[*Assessment] {
	return func(ctx context.Context, publish func(*Assessment)) error {
		ctx = impact.Bounded(ctx)
		var findings impact.FindingList
		started := time.Now()
		answer, err := each(ctx, false, func(f impact.Finding) error {
			if f.State != materiality.Unaffected {
				findings.Add(f)
			}
			return nil
		})
		if err != nil {
			return err
		}
		first := newAssessment(answer, findings, started)
		publish(first)
		size, err := s.query.Ledger.Size(ctx)
		if err != nil || !first.Unlisted || t.Sealed || size > maxUnasked && !t.All {
			return err
		}
		listed := make(map[impact.Digest]bool, findings.Len())
		for i := range findings.Len() {
			listed[*findings.Digest(i)] = true
		}
		_, err = each(ctx, true, func(f impact.Finding) error {
			if digest, _ := impact.DigestOf(f.Receipt); f.State == materiality.Unknown && !listed[digest] {
				findings.Add(f)
			}
			return nil
		})
		if err != nil {
			return err
		}
		answer.Counts.Unknown, answer.Counts.MoreUnknown = 0, false
		publish(newAssessment(answer, findings, started))
		return nil
	}
}

// newAssessment takes its counts from the findings, so that a page cannot disagree with itself.
// What is added to them later does not show in its copy.
func newAssessment(answer *query.WhatIf, findings impact.FindingList, at time.Time) *Assessment {
	a := &Assessment{Summary: answer.Summary, Warnings: answer.Warnings, At: at, list: findings, entries: make([]entry, findings.Len())}
	counts := make([]int, len(findings.Patterns()))
	for i := range a.entries {
		a.entries[i] = entry{int32(i), int32(findings.PatternNumber(i))}
		counts[findings.PatternNumber(i)]++
		if findings.Label(i) == "" {
			continue
		}
		if a.labels == nil {
			a.labels = make([]string, findings.Len())
		}
		a.labels[i] = fold(findings.Label(i))
	}
	a.Quarantined = 0
	inState, agents, assets := map[materiality.State]int{}, map[string]bool{}, map[string]bool{}
	for i, f := range findings.Patterns() {
		inState[f.State] += counts[i]
		a.Quarantined += counts[i] * int(flag(f.Quarantined))
		a.Accepted += counts[i] * int(flag(f.AcceptedIn != ""))
		agents[f.Agent], assets[query.UsedAsset(f)] = true, true
	}
	c := &a.Counts
	a.Unlisted = c.MoreUnknown || inState[materiality.Unknown] < c.Unknown
	c.Stale, c.AtRisk, c.Superseded = inState[materiality.Stale], inState[materiality.AtRisk], inState[materiality.Superseded]
	c.Unknown = max(c.Unknown, inState[materiality.Unknown])
	delete(agents, "")
	delete(assets, "")
	a.Agents, a.Assets = slices.Sorted(maps.Keys(agents)), slices.Sorted(maps.Keys(assets))
	a.sortByUrgency()
	a.Graph = query.Outline(&a.Summary, &a.list)
	return a
}
