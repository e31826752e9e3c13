package impact

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// ErrNotFound means that no campaign has an id.
var ErrNotFound = errors.New("no such campaign in the ledger; see counterfoil campaigns")

// A Selection chooses campaigns. The zero value chooses all.
type Selection struct {
	Asset string
	// Open keeps those that hold a run in quarantine.
	Open bool
	// Before continues after the campaign with this id.
	Before string
	Limit  int
}

// Campaigns returns campaigns, the newest first.
func Campaigns(ctx context.Context, l *ledger.Ledger, s Selection) ([]Campaign, error) {
	filter := campaignFilter{Asset: s.Asset, Quarantining: s.Open, Limit: s.Limit}
	if s.Before != "" {
		c, err := find(ctx, l, s.Before)
		if err != nil {
			return nil, err
		}
		filter.BeforeSeq = &c.seq
	}
	campaigns, err := load(ctx, l, filter)
	if err != nil {
		return nil, err
	}
	return withPendingJobs(ctx, l, campaigns)
}

func withPendingJobs(ctx context.Context, l *ledger.Ledger, campaigns []*campaign) (described []Campaign, err error) {
	for _, c := range campaigns {
		if c.Pending, err = c.pendingJobs(ctx, l); err != nil {
			return nil, err
		}
		described = append(described, c.Campaign)
	}
	return described, nil
}

// Find returns a campaign by its id or that of one of its receipts. Either may
// be shortened.
func Find(ctx context.Context, l *ledger.Ledger, id string) (*Campaign, error) {
	c, err := find(ctx, l, id)
	if err != nil {
		return nil, err
	}
	c.Pending, err = c.pendingJobs(ctx, l)
	return &c.Campaign, err
}

func find(ctx context.Context, l *ledger.Ledger, id string) (*campaign, error) {
	digits, err := hashid.Parse(id, "campaign")
	if err != nil {
		return nil, err
	}
	found, err := load(ctx, l, campaignFilter{Digest: digits, Limit: 2})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		found, err = findByPart(ctx, l, digits)
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%s: %w", digits, ErrNotFound)
	case len(found) > 1:
		return nil, hashid.Error(digits + " starts the ids of several campaigns; give more digits")
	}
	return found[0], nil
}

func findByPart(ctx context.Context, l *ledger.Ledger, digits string) ([]*campaign, error) {
	record, err := l.Find(ctx, digits)
	if errors.Is(err, ledger.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	part, err := record.Parse()
	if err != nil {
		return nil, err
	}
	digest, ok := strings.CutPrefix(statement.ReadCampaign(part.Header()).ID, idPrefix)
	if !ok || len(digest) != 64 {
		return nil, nil
	}
	return load(ctx, l, campaignFilter{Digest: digest})
}

// Findings yields a campaign's sealed findings in the order of the log, those about runs
// with irreversible effects first. With all, the unknown runs that it only counts follow,
// however many they are.
func Findings(ctx context.Context, l *ledger.Ledger, id string, all bool, yield func(Finding) error) error {
	c, err := find(ctx, l, id)
	if err != nil {
		return err
	}
	var sealed FindingList
	if err := c.eachStored(ctx, l, func(f storedFinding) error { sealed.Add(f.Finding); return nil }); err != nil {
		return err
	}
	if err := sealed.yieldUrgentFirst(sealed.Len(), func(i int) int { return i }, yield); err != nil || !all {
		return err
	}
	s := c.unsealedSurvey(l)
	if err := s.runAll(ctx); err != nil {
		return err
	}
	return s.yieldUrgentFirst(yield)
}

// urgent reports whether the run may be wrong and did something that cannot be undone.
func (f *Finding) urgent() bool {
	return f.Irreversible != nil && (f.State.Affected() || f.State == materiality.Unknown)
}

func yieldUrgentFirst(findings []Finding, yield func(Finding) error) error {
	for _, urgent := range []bool{true, false} {
		for i := range findings {
			if findings[i].urgent() != urgent {
				continue
			}
			if err := yield(findings[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *campaign) eachStored(ctx context.Context, l *ledger.Ledger, visit func(storedFinding) error) error {
	for from := int64(0); ; {
		rows, err := readFindings(ctx, l, `campaign = ? AND run >= ? ORDER BY run LIMIT ?`, c.seq, from, pageSize)
		if len(rows) == 0 || err != nil {
			return err
		}
		for _, row := range rows {
			if err := visit(row); err != nil {
				return err
			}
		}
		from = rows[len(rows)-1].run + 1
	}
}

// Pending returns how many sets of changes are stored and not yet assessed, and
// the first of them.
func Pending(ctx context.Context, l *ledger.Ledger) (n int64, first *feed.StoredSet, err error) {
	from, err := jobs.Cursor(ctx, l, changeCursor)
	if err != nil {
		return 0, nil, err
	}
	sets, err := feed.Sets(ctx, l, from, 1)
	if len(sets) == 0 {
		return 0, nil, err
	}
	size, err := feed.SetCount(ctx, l)
	return size - from, &sets[0], err
}

// RunsFound lists, for a search, the runs that some campaign has found in a state.
func RunsFound(state materiality.State) *ledger.List {
	return &ledger.List{Table: `findings`, Seq: `run`, Where: `d.state = ?`, Args: []any{string(state)}}
}

// FindingsInState returns up to limit of a campaign's findings that have a state and
// are about runs before a position, the newest first, with those runs' positions.
func FindingsInState(ctx context.Context, l *ledger.Ledger, c *Campaign, state materiality.State, before int64, limit int) (runs []int64, findings []Finding, err error) {
	stored, err := readFindings(ctx, l, `campaign = ? AND state = ? AND run < ? ORDER BY run DESC LIMIT ?`, c.seq, string(state), before, limit)
	for _, f := range stored {
		runs = append(runs, f.run)
		findings = append(findings, f.Finding)
	}
	return runs, findings, err
}

// Conditions returns the latest that the campaigns know of each cause that can end.
// It leaves out campaigns that are laxer than the settings.
func Conditions(ctx context.Context, l *ledger.Ledger, settings Settings) ([]change.Condition, error) {
	latest := map[[sha256.Size]byte]change.Condition{}
	for filter := (campaignFilter{Limit: pageSize}); ; {
		campaigns, err := load(ctx, l, filter)
		if len(campaigns) == 0 || err != nil {
			return slices.Collect(maps.Values(latest)), err
		}
		for _, c := range campaigns {
			if c.laxerThan(settings) {
				continue
			}
			for i, each := range c.Changes {
				condition := change.Condition{Change: each.Change, Until: each.Until}
				condition.OccurredAt = c.lastReported(i)
				if each.Cause != "" && !change.InFuture(condition.OccurredAt) && condition.OccurredAt.After(latest[each.CauseKey()].OccurredAt) {
					latest[each.CauseKey()] = condition
				}
			}
		}
		filter.BeforeSeq = &campaigns[len(campaigns)-1].seq
	}
}
