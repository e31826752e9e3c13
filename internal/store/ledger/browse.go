package ledger

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A Place orders receipts: by start where times were asked for, then by position.
type Place struct{ Started, Seq int64 }

// End is the place after every receipt.
var End = Place{math.MaxInt64, math.MaxInt64}

// A Browse is a search whose cost is bounded, whatever it finds.
type Browse struct {
	// Filter's positions and order do not apply. Its Limit must be set.
	Filter
	// Digits, if set, are the first of the id, in hex.
	Digits string
	// Finding, if set, is a state that some campaign must have found.
	Finding string
	// Before is where the last search stopped, or [End].
	Before Place
	// Budget is the most index entries to look at.
	Budget int
}

// unsorted keeps a database from choosing an index for its order alone.
const unsorted = ` + 0`

// A lead is an index that lists some receipts. Its table goes by the name d.
type lead struct {
	table, seq, where string
	args              []any
}

func (b *Browse) leads() (leads []lead) {
	if b.Digits != "" {
		low, high := hexRange(b.Digits)
		leads = append(leads, lead{`receipts`, `seq` + unsorted, `d.id >= ? AND d.id <= ?`, []any{low, high}})
	}
	if b.Trace != nil {
		leads = append(leads, lead{`receipts`, `seq` + unsorted, `d.trace_id = ?`, []any{b.Trace[:]}})
	}
	kind := b.Kind
	if kind == dbom.KindRun {
		kind = ""
	}
	for _, t := range []term{{termRef, b.Ref}, {termKindOf, kind}, {termAsset, b.Asset}, {termTable, b.Table}, {termGap, b.Gap}, {termAgent, b.Agent}} {
		if t.text != "" {
			leads = append(leads, lead{`terms`, `seq`, `d.kind = ? AND d.term = ?`, []any{int(t.kind), newTerm(t.kind, t.text).text}})
		}
	}
	if b.Finding != "" {
		leads = append(leads, lead{`findings`, `run`, `d.state = ?`, []any{b.Finding}})
	}
	return leads
}

// Browse returns the places of matching receipts, the newest first. Unless there
// are Limit of them, it has looked at everything from floor on, which is nil if
// nothing lies below.
func (l *Ledger) Browse(ctx context.Context, b Browse) (places []Place, floor *Place, err error) {
	s := l.read(ctx)
	leads := b.leads()
	best, reach, err := b.choose(s, leads)
	if err != nil {
		return nil, nil, err
	}
	var where []string
	var args []any
	and := func(condition string, values ...any) {
		where = append(where, condition)
		args = append(args, values...)
	}
	// d is the index that leads, and r the receipt's row, which is read last or never.
	source, seq, row, started := `receipts d`, `d.seq`, `d`, `0`
	if best >= 0 {
		d := leads[best]
		source = d.table + ` d`
		seq = `d.` + d.seq
		leads = slices.Delete(leads, best, best+1)
		and(d.where, d.args...)
		if b.timed() || b.Kind == dbom.KindRun {
			source, row = source+` CROSS JOIN receipts r`, `r`
			and(`r.seq = ` + seq)
		}
	}
	for _, d := range leads {
		// PostgreSQL would turn EXISTS into a join that reads all of the other index.
		and(`(SELECT 1 FROM `+d.table+` d2 WHERE `+strings.ReplaceAll(d.where, `d.`, `d2.`)+` AND d2.`+strings.TrimSuffix(d.seq, unsorted)+` = `+seq+` LIMIT 1) IS NOT NULL`, d.args...)
	}
	if b.Kind == dbom.KindRun {
		and(row+`.kind = ?`, b.Kind)
	}
	order := seq + ` DESC`
	if b.timed() {
		low, high := b.startRange()
		started = `d.started`
		if best >= 0 {
			started = `r.started` + unsorted
		} else if floor, err = startFloor(s, low, high, b.Budget); err != nil {
			return nil, nil, err
		}
		low = *cmp.Or(floor, &low)
		order = started + ` DESC, ` + order
		and(`(`+started+`, `+seq+`) >= (?, ?) AND (`+started+`, `+seq+`) < (?, ?)`, low.Started, low.Seq, high.Started, high.Seq)
	} else {
		and(seq+` >= ? AND `+seq+` < ?`, reach, b.Before.Seq)
		if reach >= 0 {
			floor = &Place{Seq: reach}
		}
	}
	distinct := ``
	if b.Finding != "" {
		distinct = `DISTINCT ` // A run can have such a finding in several campaigns.
	}
	var place Place
	err = s.each(`SELECT `+distinct+started+`, `+seq+` FROM `+source+` WHERE `+strings.Join(where, ` AND `)+` ORDER BY `+order+` LIMIT ?`,
		append(args, b.Limit), func() error { places = append(places, place); return nil }, &place.Started, &place.Seq)
	return places, floor, err
}

// choose returns the lead that reaches furthest back within the budget, or -1 for
// the receipts themselves, and the position it reaches, or -1 for the first.
func (b *Browse) choose(s session, leads []lead) (best int, reach int64, err error) {
	before, budget := b.Before.Seq, b.Budget
	if b.timed() {
		// An index in another order helps only if all its receipts can be read and sorted.
		before, budget = math.MaxInt64, budget/4
	} else if leads == nil {
		_, err = s.row(`SELECT size FROM log_head`, nil, &reach)
		return -1, max(min(reach, before)-int64(budget/4), -1), err
	}
	best, reach = -1, math.MaxInt64
	for i, d := range leads {
		own := int64(-1)
		_, err := s.row(`SELECT d.`+d.seq+` FROM `+d.table+` d WHERE `+d.where+` AND d.`+d.seq+` < ? ORDER BY d.`+d.seq+` DESC LIMIT 1 OFFSET ?`,
			slices.Concat(d.args, []any{before, budget}), &own)
		if err != nil || own < 0 {
			return i, -1, err
		}
		if own < reach && !b.timed() {
			best, reach = i, own
		}
	}
	return best, reach, nil
}

func (b *Browse) startRange() (low, high Place) {
	since, until := b.times()
	if until <= b.Before.Started {
		return Place{since, 0}, Place{until, 0}
	}
	return Place{since, 0}, b.Before
}

// startFloor returns how far back a budget reaches in order of start.
func startFloor(s session, low, high Place, budget int) (*Place, error) {
	floor := new(Place)
	found, err := s.row(`SELECT started, seq FROM receipts WHERE started >= ? AND (started, seq) < (?, ?) ORDER BY started DESC, seq DESC LIMIT 1 OFFSET ?`,
		[]any{low.Started, high.Started, high.Seq, budget}, &floor.Started, &floor.Seq)
	if !found {
		return nil, err
	}
	return floor, err
}

// Skim returns the receipts at the first of some positions, in that order, and
// stops once it holds maxBytes. Of any but a run it reads the first head bytes.
func (l *Ledger) Skim(ctx context.Context, seqs []int64, head, maxBytes int) (records []*Record, err error) {
	// Few rows at a time keep the bound close, however large they are.
	for batch := range slices.Chunk(seqs, 16) {
		err := in(`SELECT seq, id, recorded, token, CASE WHEN kind = 'run' THEN body ELSE substr(body, 1, ?) END FROM receipts WHERE seq IN (*)`,
			positionKeys(batch), func(query string, keys []any) error {
				page, err := readRecords(l.read(ctx), query, append([]any{head}, keys...), math.MaxInt)
				slices.SortFunc(page, func(a, b *Record) int { return slices.Index(batch, a.Seq) - slices.Index(batch, b.Seq) })
				for _, record := range page {
					if maxBytes > 0 {
						records = append(records, record)
						maxBytes = maxBytes - len(record.Body)
					}
				}
				return err
			})
		if err != nil || maxBytes <= 0 {
			return records, err
		}
	}
	return records, nil
}

// LatestUsers is [Ledger.Candidates] for the last limit positions before one,
// the newest first. Its cost does not grow with the runs that use an asset.
func (l *Ledger) LatestUsers(ctx context.Context, assets, names []string, before int64, limit int) (seqs []int64, err error) {
	const users = `SELECT seq FROM terms WHERE kind = ? AND seq >= ? AND seq < ? AND term `
	var floor, seq int64
	read := func(query string, args ...any) (n int, err error) {
		err = l.read(ctx).each(query, args, func() error {
			seqs = append(seqs, seq)
			n = n + 1
			return nil
		}, &seq)
		slices.SortFunc(seqs, func(a, b int64) int { return cmp.Compare(b, a) })
		seqs = slices.Compact(seqs)
		if len(seqs) >= limit {
			seqs, floor = seqs[:limit], seqs[limit-1]
		}
		return n, err
	}
	for kind, texts := range map[termKind][]string{termAsset: assets, termUnresolved: names} {
		err := in(users+`IN (*)`, keysOf(texts, func(text string) any { return newTerm(kind, text).text }), func(query string, keys []any) error {
			// Most assets have few users, so one query does for the whole batch.
			n, err := read(query+` LIMIT ?`, slices.Concat([]any{int(kind), floor, before}, keys, []any{limit + 1})...)
			for i := 0; err == nil && n > limit && i < len(keys); i++ {
				_, err = read(users+`= ? ORDER BY seq DESC LIMIT ?`, int(kind), floor, before, keys[i], limit)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return seqs, nil
}

// LatestOpaque is [Ledger.OpaqueRuns] for up to limit runs that come before a place.
func (l *Ledger) LatestOpaque(ctx context.Context, w Window, before Place, limit int) (places []Place, err error) {
	last, seq := timeTerm(w.Horizon), int64(math.MaxInt64)
	if before.Started <= w.Horizon.UnixMicro() {
		last = timeTerm(time.UnixMicro(before.Started))
		seq = before.Seq
	}
	var place Place
	err = l.read(ctx).each(`SELECT CAST(term AS BIGINT) AS started, seq FROM terms WHERE kind = ? AND term >= ? AND (term, seq) < (?, ?) ORDER BY term DESC, seq DESC LIMIT ?`,
		[]any{int(termOpaque), timeTerm(w.Since), last, seq, limit}, func() error { places = append(places, place); return nil }, &place.Started, &place.Seq)
	return places, err
}

// FindingsInState returns up to limit of a campaign's findings that have a state
// and are about runs before a position, the newest first.
func (l *Ledger) FindingsInState(ctx context.Context, campaign int64, state string, beforeRun int64, limit int) ([]Finding, error) {
	return l.findings(ctx, nil, selectFindings+`campaign = ? AND state = ? AND run < ? ORDER BY run DESC LIMIT ?`, campaign, state, beforeRun, limit)
}

// TallyCampaigns counts up to limit of the latest campaigns that hold a run in
// quarantine, and their findings that do.
func (l *Ledger) TallyCampaigns(ctx context.Context, limit int) (open, quarantined int64, err error) {
	_, err = l.read(ctx).row(`SELECT count(*), CAST(coalesce(sum(quarantined), 0) AS BIGINT)
		FROM (SELECT quarantined FROM campaigns WHERE quarantined > 0 ORDER BY seq DESC LIMIT ?) AS latest`, []any{limit}, &open, &quarantined)
	return open, quarantined, err
}
