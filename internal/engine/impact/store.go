package impact

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A campaignRow is the stored state of one.
type campaignRow struct {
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

// A findingRow is a campaign's latest word on the receipt at position Run.
type findingRow struct {
	Campaign, Run, Part int64
	// State is written to be searched by, and is not read back.
	State string
	Body  []byte
}

// A campaignStep is committed whole or not at all.
type campaignStep struct {
	// Row has the revision that the step builds on.
	Row campaignRow
	// Part, if there is one, is the receipt that seals the findings.
	Part     *ledger.Entry
	Findings []findingRow
	Work     jobs.Work
}

// errOvertaken means that another process has made the step.
var errOvertaken = errors.New("another process advanced the campaign first")

// advance commits a step, unless another has been made since its revision.
func advance(ctx context.Context, l *ledger.Ledger, signer ledger.HeadSigner, step *campaignStep) error {
	return l.Update(ctx, signer, func(s *ledger.Tx) error {
		c := step.Row
		changed, err := s.Count(`INSERT INTO campaigns (seq, id, asset, horizon, quarantined, revision, body) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (seq) DO UPDATE SET horizon = excluded.horizon, quarantined = excluded.quarantined,
			revision = excluded.revision, body = excluded.body WHERE campaigns.revision = excluded.revision - 1`,
			c.Seq, db.Unhex(c.Digest), c.Asset, c.Horizon.UnixMicro(), c.Quarantined, c.Revision+1, c.Body)
		if err != nil {
			return err
		}
		if changed == 0 {
			return errOvertaken
		}
		if step.Part != nil {
			if _, err := s.Append(step.Part); err != nil {
				return err
			}
		}
		rows := make([]any, 0, 5*len(step.Findings))
		for _, f := range step.Findings {
			rows = append(rows, f.Campaign, f.Run, f.Part, f.State, f.Body)
		}
		err = s.Insert(`INSERT INTO findings (campaign, run, part, state, body) VALUES (*)
			ON CONFLICT (campaign, run) DO UPDATE SET part = excluded.part, state = excluded.state, body = excluded.body`, rows)
		if err != nil {
			return err
		}
		return jobs.Commit(s.Session, step.Work)
	})
}

// A campaignFilter selects campaigns. Those of its fields that are set must all match.
type campaignFilter struct {
	Seq, BeforeSeq *int64
	Asset          string
	// Digest is the start of an id, in hex.
	Digest string
	// Reaching is the start of a run that must be within the horizon.
	Reaching     time.Time
	Quarantining bool
	Limit        int
}

// readCampaigns returns the campaigns that match, the newest first.
func readCampaigns(ctx context.Context, l *ledger.Ledger, f campaignFilter) (found []campaignRow, err error) {
	where, order := []string{`1 = 1`}, `seq`
	var args []any
	and := func(applies bool, condition string, values ...any) {
		if applies {
			where = append(where, condition)
			args = append(args, values...)
		}
	}
	low, high := db.HexRange(f.Digest)
	and(f.Seq != nil, `seq = ?`, f.Seq)
	and(f.BeforeSeq != nil, `seq < ?`, f.BeforeSeq)
	and(f.Asset != "", `asset = ?`, f.Asset)
	and(f.Digest != "", `id >= ? AND id <= ?`, low, high)
	and(!f.Reaching.IsZero(), `horizon >= ?`, f.Reaching.UnixMicro())
	and(f.Quarantining, `quarantined > 0`)
	if f.Limit <= 0 {
		// With no limit to stop at, an index that narrows beats one that sorts.
		f.Limit, order = math.MaxInt32, `seq + 0`
	}
	var c campaignRow
	err = l.Read(ctx).Each(`SELECT seq, revision, body FROM campaigns WHERE `+strings.Join(where, ` AND `)+` ORDER BY `+order+` DESC LIMIT ?`,
		append(args, f.Limit), func() error { found = append(found, c); return nil }, &c.Seq, &c.Revision, &c.Body)
	return found, err
}

// latestHorizon returns a time after which no run can have started that a campaign
// affects. It is zero if there is no campaign.
func latestHorizon(ctx context.Context, l *ledger.Ledger) (time.Time, error) {
	var horizon int64
	found, err := l.Read(ctx).Row(`SELECT horizon FROM campaigns ORDER BY horizon DESC LIMIT 1`, nil, &horizon)
	if !found {
		return time.Time{}, err
	}
	return time.UnixMicro(horizon + 1).UTC(), err // Horizons are stored rounded down.
}

const selectFindings = `SELECT campaign, run, part, body FROM findings WHERE `

func readFindings(ctx context.Context, l *ledger.Ledger, found []findingRow, query string, args ...any) ([]findingRow, error) {
	var f findingRow
	err := l.Read(ctx).Each(query, args, func() error { found = append(found, f); return nil }, &f.Campaign, &f.Run, &f.Part, &f.Body)
	return found, err
}

// findingsFrom returns up to limit of a campaign's findings, from a position on.
func findingsFrom(ctx context.Context, l *ledger.Ledger, campaign, fromRun int64, limit int) ([]findingRow, error) {
	return readFindings(ctx, l, nil, selectFindings+`campaign = ? AND run >= ? ORDER BY run LIMIT ?`, campaign, fromRun, limit)
}

// findingsOfPart returns the findings of a part that no later part has replaced.
func findingsOfPart(ctx context.Context, l *ledger.Ledger, campaign, part int64) ([]findingRow, error) {
	return readFindings(ctx, l, nil, selectFindings+`campaign = ? AND part = ? ORDER BY run`, campaign, part)
}

// findingRows returns the findings about the receipts at some positions: those
// of one campaign, or of all if it is nil.
func findingRows(ctx context.Context, l *ledger.Ledger, campaign *int64, runs []int64) (found []findingRow, err error) {
	where, args := `run IN (*)`, []any(nil)
	if campaign != nil {
		where, args = `campaign = ? AND run IN (*)`, []any{*campaign}
	}
	err = db.In(selectFindings+where, ledger.PositionKeys(runs), func(query string, keys []any) error {
		found, err = readFindings(ctx, l, found, query, append(args[:len(args):len(args)], keys...)...)
		return err
	})
	return found, err
}

// addCauseEnd notes that the cause with some key ended at a time.
func addCauseEnd(ctx context.Context, l *ledger.Ledger, cause []byte, at time.Time) error {
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Exec(`INSERT INTO cause_ends (cause, at) VALUES (?, ?) ON CONFLICT DO NOTHING`, cause, at.UnixMicro())
	})
}

// causeEnd returns the first end of a cause at or after a time, or zero.
func causeEnd(ctx context.Context, l *ledger.Ledger, cause []byte, from time.Time) (time.Time, error) {
	var at int64
	found, err := l.Read(ctx).Row(`SELECT at FROM cause_ends WHERE cause = ? AND at >= ? ORDER BY at LIMIT 1`, []any{cause, from.UnixMicro()}, &at)
	if !found {
		return time.Time{}, err
	}
	return time.UnixMicro(at).UTC(), err
}

// Tally counts up to limit of the latest campaigns that hold a run in
// quarantine, and their findings that do.
func Tally(ctx context.Context, l *ledger.Ledger, limit int) (open, quarantined int64, err error) {
	_, err = l.Read(ctx).Row(`SELECT count(*), CAST(coalesce(sum(quarantined), 0) AS BIGINT)
		FROM (SELECT quarantined FROM campaigns WHERE quarantined > 0 ORDER BY seq DESC LIMIT ?) AS latest`, []any{limit}, &open, &quarantined)
	return open, quarantined, err
}
