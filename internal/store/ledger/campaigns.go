package ledger

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"
)

// A Campaign is the stored state of one. Only package impact reads its body.
type Campaign struct {
	// Seq is the position of its set of changes, and Digest its id in hex.
	Seq           int64
	Digest, Asset string
	// Horizon is the latest start of a run that it can affect.
	Horizon     time.Time
	Quarantined int64
	// Revision counts the steps that have been committed.
	Revision int64
	Body     []byte
}

// A Finding is a campaign's latest word on the receipt at position Run.
type Finding struct {
	Campaign, Run, Part int64
	// State is written to be searched by, and is not read back.
	State string
	Body  []byte
}

// A CampaignStep is committed whole or not at all.
type CampaignStep struct {
	// Campaign has the revision that the step builds on.
	Campaign Campaign
	// Part, if there is one, is the receipt that seals the findings.
	Part     *Entry
	Findings []Finding
	Work     Work
}

// ErrOvertaken means that another process has made the step.
var ErrOvertaken = errors.New("another process advanced the campaign first")

// AdvanceCampaign commits a step, unless another has been made since its revision.
func (l *Ledger) AdvanceCampaign(ctx context.Context, notary Notary, step *CampaignStep) error {
	return l.sequenced(ctx, notary, func(s *sequencer) error {
		c := step.Campaign
		changed, err := s.tx.count(`INSERT INTO campaigns (seq, id, asset, horizon, quarantined, revision, body) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (seq) DO UPDATE SET horizon = excluded.horizon, quarantined = excluded.quarantined,
			revision = excluded.revision, body = excluded.body WHERE campaigns.revision = excluded.revision - 1`,
			c.Seq, unhex(c.Digest), c.Asset, c.Horizon.UnixMicro(), c.Quarantined, c.Revision+1, c.Body)
		if err != nil {
			return err
		}
		if changed == 0 {
			return ErrOvertaken
		}
		if step.Part != nil {
			if _, err := s.append([]*Entry{step.Part}); err != nil {
				return err
			}
		}
		rows := make([]any, 0, 5*len(step.Findings))
		for _, f := range step.Findings {
			rows = append(rows, f.Campaign, f.Run, f.Part, f.State, f.Body)
		}
		err = s.tx.insert(`INSERT INTO findings (campaign, run, part, state, body) VALUES (*)
			ON CONFLICT (campaign, run) DO UPDATE SET part = excluded.part, state = excluded.state, body = excluded.body`, rows)
		if err != nil {
			return err
		}
		return recordWork(s.tx, step.Work)
	})
}

// A CampaignFilter selects campaigns. Those of its fields that are set must all match.
type CampaignFilter struct {
	Seq, BeforeSeq *int64
	Asset          string
	// Digest is the start of an id, in hex.
	Digest string
	// Reaching is the start of a run that must be within the horizon.
	Reaching     time.Time
	Quarantining bool
	Limit        int
}

// Campaigns returns the campaigns that match, the newest first.
func (l *Ledger) Campaigns(ctx context.Context, f CampaignFilter) (found []Campaign, err error) {
	where, order := []string{`1 = 1`}, `seq`
	var args []any
	and := func(applies bool, condition string, values ...any) {
		if applies {
			where = append(where, condition)
			args = append(args, values...)
		}
	}
	padded := func(digit string) []byte { return unhex((f.Digest + strings.Repeat(digit, 64))[:64]) }
	and(f.Seq != nil, `seq = ?`, f.Seq)
	and(f.BeforeSeq != nil, `seq < ?`, f.BeforeSeq)
	and(f.Asset != "", `asset = ?`, f.Asset)
	and(f.Digest != "", `id >= ? AND id <= ?`, padded("0"), padded("f"))
	and(!f.Reaching.IsZero(), `horizon >= ?`, f.Reaching.UnixMicro())
	and(f.Quarantining, `quarantined > 0`)
	if f.Limit <= 0 {
		// With no limit to stop at, an index that narrows beats one that sorts.
		f.Limit, order = math.MaxInt32, `seq + 0`
	}
	var c Campaign
	err = l.read(ctx).each(`SELECT seq, revision, body FROM campaigns WHERE `+strings.Join(where, ` AND `)+` ORDER BY `+order+` DESC LIMIT ?`,
		append(args, f.Limit), func() error { found = append(found, c); return nil }, &c.Seq, &c.Revision, &c.Body)
	return found, err
}

// LatestHorizon returns a time after which no run can have started that a campaign
// affects. It is zero if there is no campaign.
func (l *Ledger) LatestHorizon(ctx context.Context) (time.Time, error) {
	var horizon int64
	found, err := l.read(ctx).row(`SELECT horizon FROM campaigns ORDER BY horizon DESC LIMIT 1`, nil, &horizon)
	if !found {
		return time.Time{}, err
	}
	return time.UnixMicro(horizon + 1).UTC(), err // Horizons are stored rounded down.
}

const selectFindings = `SELECT campaign, run, part, body FROM findings WHERE `

func (l *Ledger) findings(ctx context.Context, found []Finding, query string, args ...any) ([]Finding, error) {
	var f Finding
	err := l.read(ctx).each(query, args, func() error { found = append(found, f); return nil }, &f.Campaign, &f.Run, &f.Part, &f.Body)
	return found, err
}

// Findings returns up to limit of a campaign's findings, from a position on.
func (l *Ledger) Findings(ctx context.Context, campaign, fromRun int64, limit int) ([]Finding, error) {
	return l.findings(ctx, nil, selectFindings+`campaign = ? AND run >= ? ORDER BY run LIMIT ?`, campaign, fromRun, limit)
}

// FindingsOfPart returns the findings of a part that no later part has replaced.
func (l *Ledger) FindingsOfPart(ctx context.Context, campaign, part int64) ([]Finding, error) {
	return l.findings(ctx, nil, selectFindings+`campaign = ? AND part = ? ORDER BY run`, campaign, part)
}

// FindingsAbout returns the findings about the receipts at some positions: those
// of one campaign, or of all if it is nil.
func (l *Ledger) FindingsAbout(ctx context.Context, campaign *int64, runs []int64) (found []Finding, err error) {
	where, args := `run IN (*)`, []any(nil)
	if campaign != nil {
		where, args = `campaign = ? AND run IN (*)`, []any{*campaign}
	}
	err = in(selectFindings+where, positionKeys(runs), func(query string, keys []any) error {
		found, err = l.findings(ctx, found, query, append(args[:len(args):len(args)], keys...)...)
		return err
	})
	return found, err
}

// AddCauseEnd notes that the cause with some key ended at a time.
func (l *Ledger) AddCauseEnd(ctx context.Context, cause []byte, at time.Time) error {
	return l.write(ctx, func(tx session) error {
		return tx.exec(`INSERT INTO cause_ends (cause, at) VALUES (?, ?) ON CONFLICT DO NOTHING`, cause, at.UnixMicro())
	})
}

// CauseEnd returns the first end of a cause at or after a time, or zero.
func (l *Ledger) CauseEnd(ctx context.Context, cause []byte, from time.Time) (time.Time, error) {
	var at int64
	found, err := l.read(ctx).row(`SELECT at FROM cause_ends WHERE cause = ? AND at >= ? ORDER BY at LIMIT 1`, []any{cause, from.UnixMicro()}, &at)
	if !found {
		return time.Time{}, err
	}
	return time.UnixMicro(at).UTC(), err
}
