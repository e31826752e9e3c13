package impact

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A campaignRow is a row as it is stored, which may be anything.
type campaignRow struct {
	// campaign is nil if the body cannot be read.
	campaign                    *campaign
	asset, horizon, quarantined any
}

func (row *campaignRow) read(ctx context.Context, l *ledger.Ledger, seq int64) error {
	var body []byte
	_, err := l.Read(ctx).Row(`SELECT asset, horizon, quarantined, body FROM campaigns WHERE seq = ?`, []any{seq}, &row.asset, &row.horizon, &row.quarantined, &body)
	if c := new(campaign); json.Unmarshal(body, c) == nil {
		row.campaign = c
	}
	return err
}

// terms returns all of a campaign but how far its engine has come.
func (c *campaign) terms() ([]byte, error) {
	terms := *c
	terms.Assessed, terms.Counted, terms.Counts.Unaffected, terms.Announced, terms.Told = 0, 0, 0, false, 0
	terms.Gaps = slices.Sorted(slices.Values(c.Gaps))
	return json.Marshal(&terms, json.Deterministic(true))
}

// differenceFrom says how a stored campaign differs from its receipts, or returns "".
func (r *replay) differenceFrom(ctx context.Context, row *campaignRow) (string, error) {
	have := row.campaign
	if have == nil || r.revision < 1 {
		return "has a damaged row", nil
	}
	if difference, err := r.differentFindings(ctx); difference != "" || err != nil {
		return difference, err
	}
	wantTerms, err := r.terms()
	if err != nil {
		return "", err
	}
	haveTerms, err := have.terms()
	if err != nil {
		return "", err
	}
	sameColumns := row.asset == db.Text(r.Asset) && row.horizon == r.horizon().UnixMicro() && row.quarantined == int64(r.Quarantined)
	if !sameColumns || !bytes.Equal(haveTerms, wantTerms) {
		return "has a row that differs from its receipts", nil
	}
	if differs, err := have.scopeDiffers(ctx, r.ledger, r.seq); differs || err != nil {
		return "has a scope that differs from its receipts", err
	}
	return r.skippedRun(ctx, have.Assessed)
}

func (r *replay) differentFindings(ctx context.Context) (string, error) {
	var run, part int64
	var state string
	var body []byte
	matching, stored := 0, 0
	err := r.ledger.Read(ctx).Each(`SELECT run, part, state, body FROM findings WHERE campaign = ?`, []any{r.seq}, func() error {
		stored++
		f, sealed := r.findings[run]
		want, err := f.body()
		if sealed && f.part == part && db.Text(string(f.State)) == state && bytes.Equal(want, body) {
			matching++
		}
		return err
	}, &run, &part, &state, &body)
	if err != nil || matching == stored && matching == len(r.findings) {
		return "", err
	}
	return fmt.Sprintf("has findings that differ from its receipts: %d are sealed, %d are stored and %d agree", len(r.findings), stored, matching), nil
}

// skippedRun looks for an affected run that the engine counts as assessed, and that no
// part covers. Assessed is what the campaign's row says of its progress.
func (r *replay) skippedRun(ctx context.Context, assessed int64) (string, error) {
	followed, err := jobs.Cursor(ctx, r.ledger, logCursor)
	if err != nil {
		return "", err
	}
	size, err := r.ledger.Size(ctx)
	if err != nil {
		return "", err
	}
	if assessed > size {
		return "counts receipts as assessed that the log does not have", nil
	}
	// The cursor says nothing of a campaign that is still in its first pass.
	if !r.Unfinished {
		assessed = max(assessed, followed)
	}
	seqs, err := r.uncovered(ctx, assessed)
	if err != nil {
		return "", err
	}
	for page := range slices.Chunk(seqs, pageSize) {
		g := r.graph(r.ledger)
		nodes, err := g.load(ctx, page)
		if err != nil {
			return "", err
		}
		for _, n := range nodes {
			if r.affects(n) {
				return "has passed over " + n.ID + ", which it affects", nil
			}
		}
	}
	return "", nil
}

// affects reports whether a run must have a finding by what it used itself.
func (r *replay) affects(n *node) bool {
	// Without the key, an audit cannot see that digests cleared a run.
	if r.key == nil && r.rules().FollowsLinks() && n.hasColumnDigests {
		return n.Direct.State == materiality.Stale && !n.Replaced()
	}
	return !n.Replaced() && (n.Direct.State.Affected() || n.Direct.Quarantines(r.Quarantine) && !n.Withheld)
}

// uncovered returns the positions, below one, of the runs that could have a finding
// and that the campaign's parts say nothing about.
func (r *replay) uncovered(ctx context.Context, before int64) ([]int64, error) {
	w := r.window(r.Counted, before)
	seqs, err := r.candidates(ctx, r.ledger, w)
	if err != nil {
		return nil, err
	}
	latest, err := r.ledger.LatestClaim(ctx, w.Horizon)
	if err != nil {
		return nil, err
	}
	// Parts from earlier releases believed fast clocks, and so do not cover such runs.
	if latest.After(w.Horizon) {
		w.Since, w.FromSeq = w.Horizon.Add(time.Microsecond), 0
		ahead, err := r.candidates(ctx, r.ledger, w)
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, ahead...)
	}
	return slices.DeleteFunc(seqs, func(seq int64) bool { return r.findings[seq].Receipt != "" }), nil
}
