package impact

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/linkage"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// This file compares a share of the tables with the log. No index leads from a campaign to
// its parts, so it works from both sides: each part in the share must show in the rows, and
// each row in the share must be what the parts that it leads to say. Only for a campaign that
// fails either test are all the parts in the log searched.

// A probe is a quick test of one campaign. It can fail for one that is right.
type probe struct {
	campaign string
	passes   func(context.Context) (bool, error)
}

type shareCheck struct {
	*Rebuilder
	audit.Share
	authority Authority
	failed    []probe
	// last is the row that was last read for a part, since the next is often of the same campaign.
	last *campaign
}

// CheckShare is [Rebuilder.Check] for a share of the log.
func (r *Rebuilder) CheckShare(ctx context.Context, share audit.Share, differs func(detail string)) error {
	authority, err := r.Authority()
	if err != nil {
		return err
	}
	s := &shareCheck{Rebuilder: r, Share: share, authority: authority}
	suspect := false
	probeRows := s.probeOldRows
	if s.IsNew() {
		probeRows = s.probeNewRuns
	}
	for _, step := range []func(context.Context) error{s.probeParts, probeRows} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := s.compareTheRest(ctx, func(string) { suspect = true }); err != nil || !suspect && len(s.failed) == 0 {
		return err
	}
	// An engine may have been at work. Only now is it worth making it wait.
	unlock, err := r.Ledger.Lock(ctx, assessLock)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.compareFailed(ctx, differs); err != nil || !suspect {
		return err
	}
	return s.compareTheRest(ctx, differs)
}

func (s *shareCheck) try(ctx context.Context, campaign string, passes func(context.Context) (bool, error)) error {
	passed, err := passes(ctx)
	if !passed {
		s.failed = append(s.failed, probe{campaign, passes})
	}
	return err
}

// compareFailed gives the probes a second try, and compares exactly the campaigns of those that still fail.
func (s *shareCheck) compareFailed(ctx context.Context, differs func(string)) error {
	s.last = nil
	doubted := map[string]bool{}
	for _, p := range s.failed {
		if doubted[p.campaign] {
			continue
		}
		passed, err := p.passes(ctx)
		if err != nil {
			return err
		}
		if !passed {
			doubted[p.campaign] = true
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	return s.newComparison(s.authority, differs).campaignsAmong(ctx, func(id string) bool { return doubted[id] })
}

// compareTheRest does the share's links. With what is new, it does all that does not grow
// with the number of runs.
func (s *shareCheck) compareTheRest(ctx context.Context, differs func(string)) error {
	x := s.newComparison(s.authority, differs)
	if err := x.linksIn(ctx, s.From, s.Before); err != nil || !s.IsNew() {
		return err
	}
	size, err := s.Ledger.Size(ctx)
	if err != nil {
		return err
	}
	for _, outside := range [][2]int64{{math.MinInt64, 0}, {size, math.MaxInt64}} {
		if err := x.linksIn(ctx, outside[0], outside[1]); err != nil {
			return err
		}
	}
	// The rows stand in for the log here. Each is compared with it in its turn.
	err = s.eachRow(ctx, func(_ string, c *campaign) error {
		if c != nil {
			x.accountFor(c)
		}
		return nil
	}, `1 = 1`)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{x.logCursors, x.strayFindings, x.changes} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// eachRow visits the rows that meet a condition, with nil for one that is damaged.
func (s *shareCheck) eachRow(ctx context.Context, visit func(id string, c *campaign) error, where string, args ...any) error {
	rows, err := listRows(ctx, s.Ledger, where, args...)
	if err != nil {
		return err
	}
	for id, key := range rows {
		var row campaignRow
		if err := row.read(ctx, s.Ledger, key.seq); err != nil {
			return err
		}
		c := row.campaign
		if c == nil || len(c.Changes) == 0 {
			c = nil
		} else {
			c.seq, c.revision = key.seq, key.revision
		}
		if err := visit(id, c); err != nil {
			return err
		}
	}
	return nil
}

// row returns nil if a campaign's row is missing or damaged.
func (s *shareCheck) row(ctx context.Context, id string) (found *campaign, err error) {
	err = s.eachRow(ctx, func(_ string, c *campaign) error { found = c; return nil }, `id = ?`, db.Unhex(hashid.Digits(id)))
	return found, err
}

func (s *shareCheck) probeParts(ctx context.Context) error {
	for record, err := range s.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindCampaign, FromSeq: s.From, BeforeSeq: &s.Before}) {
		if err != nil {
			return err
		}
		part, err := record.Parse()
		if err != nil {
			return err
		}
		stated, id := readPart(part), record.ID
		if err := s.try(ctx, stated.ID, func(ctx context.Context) (bool, error) { return s.partShows(ctx, id) }); err != nil {
			return err
		}
		if s.IsNew() && stated.Part == 0 {
			if err := s.probeRow(ctx, stated.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// partShows reports whether a campaign's row counts a part, and each finding of the part is
// stored, or has given way to one of a later receipt.
func (s *shareCheck) partShows(ctx context.Context, id string) (bool, error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return false, err
	}
	part, err := record.Parse()
	if err != nil {
		return false, err
	}
	stated := readPart(part)
	if s.last == nil || s.last.ID != stated.ID {
		if s.last, err = s.row(ctx, stated.ID); err != nil {
			return false, err
		}
	}
	if s.last == nil || s.last.Parts <= stated.Part {
		return false, nil
	}
	sealed := newReplay(s.Ledger, s.authority)
	sealed.takeTerms(record.Seq, part, stated)
	if err := sealed.takeFindings(ctx, part, stated, true); err != nil {
		return false, err
	}
	stored, err := s.findingsOf(ctx, s.last, slices.Collect(maps.Keys(sealed.findings)))
	if err != nil {
		return false, err
	}
	others := map[string]bool{}
	for run, want := range sealed.findings {
		switch have, found := stored[run]; {
		case !found:
			return false, nil
		case have.SealedIn != id:
			others[have.SealedIn] = true
		case have.State != want.State || have.Quarantined != want.Quarantined:
			return false, nil
		}
	}
	positions, err := s.Ledger.PositionsOf(ctx, math.MaxInt64, slices.Collect(maps.Keys(others))...)
	for other := range others {
		if positions[other] <= record.Seq {
			return false, err
		}
	}
	return true, err
}

// findingsOf returns a campaign's stored findings about some runs, without any that is damaged.
func (s *shareCheck) findingsOf(ctx context.Context, c *campaign, runs []int64) (map[int64]Finding, error) {
	found := map[int64]Finding{}
	var run int64
	var state string
	var body []byte
	return found, db.In(`SELECT run, state, body FROM findings WHERE campaign = ? AND run IN (*)`, ledger.PositionKeys(runs), func(query string, keys []any) error {
		return s.Ledger.Read(ctx).Each(query, slices.Concat([]any{c.seq}, keys), func() error {
			var f findingBody
			if json.Unmarshal(body, &f) == nil && string(f.State) == state {
				found[run] = f.Finding
			}
			return nil
		}, &run, &state, &body)
	})
}

func (s *shareCheck) probeOldRows(ctx context.Context) error {
	where, args := s.Hashes(`id`)
	return s.eachRow(ctx, func(id string, _ *campaign) error { return s.probeRow(ctx, id) }, where, args...)
}

// probeRow compares a campaign's rows with the parts that its latest builds on.
func (s *shareCheck) probeRow(ctx context.Context, id string) error {
	return s.try(ctx, id, func(ctx context.Context) (bool, error) {
		c, err := s.row(ctx, id)
		if c == nil {
			return false, err
		}
		parts, err := s.partsUpTo(ctx, id, c.LatestReceipt)
		if err != nil {
			return false, err
		}
		// Whether another home's parts count depends on all the others.
		if slices.ContainsFunc(parts, func(p loggedPart) bool { return p.holder.Name != s.authority.Own }) {
			return false, nil
		}
		want, err := replayParts(ctx, s.Ledger, s.authority, parts)
		if want == nil {
			return false, err
		}
		want.seq, want.revision = c.seq, c.revision
		same := true
		err = s.newComparison(s.authority, func(string) { same = false }).campaign(ctx, want, true)
		return same, err
	})
}

// partsUpTo returns, the oldest first, a part of a campaign and those that it builds on.
func (s *shareCheck) partsUpTo(ctx context.Context, campaign, latest string) (parts []loggedPart, err error) {
	for id := latest; id != ""; {
		records, err := s.Ledger.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if records[id] == nil {
			break
		}
		part, err := records[id].Parse()
		if err != nil {
			return nil, err
		}
		stated := readPart(part)
		if stated.ID != campaign {
			break
		}
		parts = append(parts, loggedPart{records[id].Seq, id, stated.Previous, linkage.HolderOf(s.authority.Policy, part)})
		id = stated.Previous
	}
	slices.Reverse(parts)
	return parts, nil
}

// probeNewRuns looks, for each campaign that reaches them, for new runs that it passed over.
func (s *shareCheck) probeNewRuns(ctx context.Context) error {
	earliest, err := s.Ledger.EarliestStart(ctx, s.From, s.Before)
	if err != nil || earliest.IsZero() {
		return err
	}
	return s.eachRow(ctx, func(id string, _ *campaign) error {
		return s.try(ctx, id, func(ctx context.Context) (bool, error) { return s.coversNewRuns(ctx, id) })
	}, `horizon >= ?`, earliest.UnixMicro()-1) // Horizons are stored rounded down.
}

func (s *shareCheck) coversNewRuns(ctx context.Context, id string) (bool, error) {
	// The cursor is read first, so that the row has all that was done below it.
	followed, err := jobs.Cursor(ctx, s.Ledger, logCursor)
	if err != nil {
		return false, err
	}
	c, err := s.row(ctx, id)
	if c == nil {
		return false, err
	}
	records, err := s.Ledger.Get(ctx, c.LatestReceipt)
	if records[c.LatestReceipt] == nil {
		return false, err
	}
	latest, err := records[c.LatestReceipt].Parse()
	if err != nil {
		return false, err
	}
	from, before := max(s.From, readPart(latest).LogSize), min(s.Before, c.assessedBelow(c.Assessed, followed))
	if from >= before {
		return true, nil
	}
	r := newReplay(s.Ledger, s.authority)
	r.campaign = *c
	useKey(s.Ledger, &r.campaign)
	seqs, err := r.candidates(ctx, s.Ledger, r.window(from, before))
	if err != nil {
		return false, err
	}
	skipped, err := r.firstAffected(ctx, seqs)
	return skipped == "", err
}
