package impact

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A storedFinding is a campaign's latest finding about the receipt at position run.
type storedFinding struct {
	Finding
	campaign, run, part int64
	// startedBy is sealed with a new finding about a run whose clock was fast.
	startedBy time.Time
	// accepted is the acceptance that the run had when it was superseded. It still releases
	// the runs that rest on this one.
	accepted *linkage.Release
}

// A findingBody is what a finding's row holds.
type findingBody struct {
	Finding
	Accepted *linkage.Release `json:"accepted_before,omitzero"`
}

func (f *storedFinding) body() ([]byte, error) {
	return json.Marshal(&findingBody{f.Finding, f.accepted})
}

// A campaignStep is committed whole or not at all.
type campaignStep struct {
	// Part, if there is one, is the receipt that seals the findings.
	Part     *ledger.Entry
	Findings []storedFinding
	Work     jobs.Work
}

// errOvertaken means that another process has made the step.
var errOvertaken = errors.New("another process advanced the campaign first")

// advance commits a step, unless another has been made since the campaign was read.
func (c *campaign) advance(ctx context.Context, l *ledger.Ledger, signer ledger.HeadSigner, step *campaignStep) error {
	return l.Update(ctx, signer, func(s *ledger.Tx) error {
		if err := c.writeRows(s.Session, step.Findings); err != nil {
			return err
		}
		if err := c.writeScope(s.Session, c.revision == 0); err != nil {
			return err
		}
		if step.Part != nil {
			if _, err := s.Append(step.Part); err != nil {
				return err
			}
		}
		return jobs.Commit(s.Session, step.Work)
	})
}

// write stores a campaign in place of rows that may have held anything.
func (c *campaign) write(tx db.Session, findings []storedFinding) error {
	if err := c.writeRows(tx, findings); err != nil {
		return err
	}
	return c.writeScope(tx, true)
}

// writeRows stores the campaign's next revision, and adds or replaces findings.
func (c *campaign) writeRows(tx db.Session, findings []storedFinding) error {
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	query := `INSERT INTO campaigns (id, asset, horizon, quarantined, body, revision, seq) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`
	args := []any{db.Unhex(hashid.Digits(c.ID)), db.Text(c.Asset), c.horizon().UnixMicro(), c.Quarantined, body, c.revision + 1, c.seq}
	if c.revision != 0 {
		query = `UPDATE campaigns SET id = ?, asset = ?, horizon = ?, quarantined = ?, body = ?, revision = ? WHERE seq = ? AND revision = ?`
		args = append(args, c.revision)
	}
	changed, err := tx.Count(query, args...)
	if err != nil {
		return err
	}
	if changed == 0 {
		return errOvertaken
	}
	rows, err := inPages(findings, c.rowsOf)
	if err != nil {
		return err
	}
	return tx.Insert(`INSERT INTO findings (campaign, run, part, state, body) VALUES (*)
		ON CONFLICT (campaign, run) DO UPDATE SET part = excluded.part, state = excluded.state, body = excluded.body`, rows)
}

// rowsOf returns the values of findings' rows, one after another.
func (c *campaign) rowsOf(findings []storedFinding) ([]any, error) {
	rows := make([]any, 0, 5*len(findings))
	for i := range findings {
		f := &findings[i]
		body, err := f.body()
		if err != nil {
			return nil, err
		}
		rows = append(rows, c.seq, f.run, f.part, db.Text(string(f.State)), body)
	}
	return rows, nil
}

// nextSeq returns the number for a new campaign.
func nextSeq(ctx context.Context, l *ledger.Ledger) (int64, error) {
	var campaign, finding int64
	_, err := l.Read(ctx).Row(`SELECT (SELECT coalesce(max(seq), -1) FROM campaigns), (SELECT coalesce(max(campaign), -1) FROM findings)`, nil, &campaign, &finding)
	return max(campaign, finding, -1) + 1, err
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

// load returns the campaigns that match, the newest first.
func load(ctx context.Context, l *ledger.Ledger, f campaignFilter) (found []*campaign, err error) {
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
	var seq, revision int64
	var body []byte
	err = l.Read(ctx).Each(`SELECT seq, revision, body FROM campaigns WHERE `+strings.Join(where, ` AND `)+` ORDER BY `+order+` DESC LIMIT ?`,
		append(args, f.Limit), func() error {
			c := &campaign{Campaign: Campaign{seq: seq}, revision: revision}
			if json.Unmarshal(body, c) != nil || len(c.Changes) == 0 {
				return fmt.Errorf("the row of campaign %d is damaged; run counterfoil doctor --repair", seq)
			}
			found = append(found, c)
			return nil
		}, &seq, &revision, &body)
	useKey(l, found...)
	return found, err
}

// loadOne returns the campaign that matches, or nil.
func loadOne(ctx context.Context, l *ledger.Ledger, f campaignFilter) (*campaign, error) {
	campaigns, err := load(ctx, l, f)
	if len(campaigns) == 0 {
		return nil, err
	}
	return campaigns[0], nil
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

func readFindings(ctx context.Context, l *ledger.Ledger, where string, args ...any) (found []storedFinding, err error) {
	var campaign, run, part int64
	var body []byte
	err = l.Read(ctx).Each(`SELECT campaign, run, part, body FROM findings WHERE `+where, args, func() error {
		var f findingBody
		if json.Unmarshal(body, &f) != nil {
			return fmt.Errorf("a finding of campaign %d is damaged; run counterfoil doctor --repair", campaign)
		}
		found = append(found, storedFinding{Finding: f.Finding, campaign: campaign, run: run, part: part, accepted: f.Accepted})
		return nil
	}, &campaign, &run, &part, &body)
	return found, err
}

// findingsAbout returns the findings about the receipts at some positions, by
// position: those of one campaign, or of all if it is nil.
func findingsAbout(ctx context.Context, l *ledger.Ledger, campaign *int64, runs []int64) (map[int64][]storedFinding, error) {
	where, args := `run IN (*)`, []any(nil)
	if campaign != nil {
		where, args = `campaign = ? AND run IN (*)`, []any{*campaign}
	}
	found := map[int64][]storedFinding{}
	err := db.In(where, ledger.PositionKeys(runs), func(where string, keys []any) error {
		page, err := readFindings(ctx, l, where, slices.Concat(args, keys)...)
		for _, f := range page {
			found[f.run] = append(found[f.run], f)
		}
		return err
	})
	return found, err
}

// A causeEnd says that the cause with a key ended at a time, in microseconds.
type causeEnd struct {
	key string
	at  int64
}

func endOf(c change.Change, at time.Time) causeEnd {
	key := c.CauseKey()
	return causeEnd{string(key[:]), at.UnixMicro()}
}

func (e causeEnd) add(tx db.Session) error {
	return tx.Exec(`INSERT INTO cause_ends (cause, at) VALUES (?, ?) ON CONFLICT DO NOTHING`, []byte(e.key), e.at)
}

// firstEnd returns the first end of a cause at or after a time, or zero.
func firstEnd(ctx context.Context, l *ledger.Ledger, c change.Change, from time.Time) (time.Time, error) {
	key := c.CauseKey()
	var at int64
	found, err := l.Read(ctx).Row(`SELECT at FROM cause_ends WHERE cause = ? AND at >= ? ORDER BY at LIMIT 1`, []any{key[:], from.UnixMicro()}, &at)
	if !found || change.InFuture(time.UnixMicro(at)) {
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

func hasFindings(ctx context.Context, l *ledger.Ledger) (bool, error) {
	var run int64
	return l.Read(ctx).Row(`SELECT run FROM findings LIMIT 1`, nil, &run)
}

// flaggedIn lists the runs with a finding that others can inherit: in a campaign, or in any if it is nil.
func flaggedIn(c *campaign) *ledger.List {
	list := &ledger.List{Table: `findings`, Seq: `run`, Where: `d.state <> ?`, Args: []any{string(materiality.Unaffected)}}
	if c != nil {
		list.Where, list.Args = list.Where+` AND d.campaign = ?`, append(list.Args, c.seq)
	}
	return list
}
