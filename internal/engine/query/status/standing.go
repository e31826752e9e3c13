package status

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// Changes says how far an answer's state can be relied on.
type Changes struct {
	// SeenUntil is the time up to which changes have been received and assessed.
	// It is null if no feed has ever worked.
	SeenUntil *time.Time `json:"seen_until"`
	// Pending counts the sets of changes that wait to be assessed.
	Pending int64  `json:"pending"`
	Feeds   []Feed `json:"feeds"`
}

// A Feed is one way by which changes come in.
type Feed struct {
	Name string `json:"name"`
	// A Continuous feed moves SeenUntil on also when nothing changes.
	Continuous bool      `json:"continuous"`
	SeenUntil  time.Time `json:"seen_until,omitzero"`
	Failure    string    `json:"failure,omitempty"`
}

func readChanges(ctx context.Context, l *ledger.Ledger) (Changes, error) {
	changes := Changes{Feeds: []Feed{}}
	feeds, err := feed.States(ctx, l)
	if err != nil {
		return changes, err
	}
	// A file that was applied by hand must not cover for a dead feed.
	anyContinuous := slices.ContainsFunc(feeds, func(f feed.State) bool { return f.Continuous })
	var seen time.Time
	for _, f := range feeds {
		changes.Feeds = append(changes.Feeds, Feed{f.Name, f.Continuous, f.SeenUntil, f.Failure})
		if !anyContinuous && f.SeenUntil.After(seen) {
			seen = f.SeenUntil
		}
	}
	// Each continuous feed carries its own kinds of change, so the slowest counts.
	if anyContinuous {
		continuous := slices.DeleteFunc(feeds, func(f feed.State) bool { return !f.Continuous })
		seen = slices.MinFunc(continuous, func(a, b feed.State) int { return a.SeenUntil.Compare(b.SeenUntil) }).SeenUntil
	}
	var first *feed.StoredSet
	if changes.Pending, first, err = impact.Pending(ctx, l); first != nil && first.OccurredAt().Before(seen) {
		seen = first.OccurredAt()
	}
	if !seen.IsZero() {
		changes.SeenUntil = &seen
	}
	return changes, err
}

// judge gives the answer the worst state among the receipts that stand.
func (s *search) judge(records []*ledger.Record) error {
	a := s.answer
	standings, err := impact.Standings(s.ctx, s.ledger, records)
	if err != nil {
		return err
	}
	for i := range a.Receipts {
		standing := standings[a.Receipts[i].ID]
		if standing == nil {
			continue
		}
		a.Receipts[i].State = standing.State
		if standing.State == materiality.Superseded {
			if a.Receipts[i].Successor, err = s.successorOf(a.Receipts[i].ID); err != nil {
				return err
			}
		}
		// A superseded run decides only where its successor is not among them.
		if a.State == "" || a.State == materiality.Superseded || standing.State != materiality.Superseded && standing.State.Outranks(a.State) {
			a.State = standing.State
		}
		a.Quarantined = a.Quarantined || standing.Quarantined
		a.Findings = append(a.Findings, standing.Findings...)
	}
	impact.SortFindings(a.Findings)
	a.Accepted = slices.ContainsFunc(a.Findings, func(f impact.Finding) bool { return f.AcceptedIn != "" }) &&
		!slices.ContainsFunc(a.Findings, func(f impact.Finding) bool { return f.AcceptedIn == "" && (f.Quarantined || f.State.Affected()) })
	return nil
}

func (s *search) successorOf(id string) (string, error) {
	replacedBy, err := s.ledger.ReplacedBy(s.ctx, id)
	if err != nil || len(replacedBy[id]) == 0 {
		return "", err
	}
	record, err := s.ledger.Find(s.ctx, replacedBy[id][0])
	if err != nil {
		return "", err
	}
	outcome, err := record.Parse()
	if err != nil {
		return "", err
	}
	return statement.ReadOutcome(outcome.Header()).Successor, nil
}

// Stands reports whether nothing is known against the answer's receipts.
func (a *Answer) Stands() bool {
	return a.Status == Sealed && !a.Quarantined && (!a.State.Affected() || a.Accepted) && a.State != materiality.Superseded
}

// InDoubt reports whether the answer leaves open what the runs rest on: one is unknown
// and no one has accepted that, or more of their spans are still to be sealed.
func (a *Answer) InDoubt() bool {
	if a.MorePending {
		return true
	}
	for _, r := range a.Receipts {
		about := slices.DeleteFunc(slices.Clone(a.Findings), func(f impact.Finding) bool { return f.Receipt != r.ID })
		open := slices.ContainsFunc(about, func(f impact.Finding) bool { return f.State == materiality.Unknown && f.AcceptedIn == "" })
		if r.State != materiality.Superseded && open || r.State == materiality.Unknown && len(about) == 0 {
			return true
		}
	}
	return false
}
