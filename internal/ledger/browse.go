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

// A lead is an index that lists some receipts. Where they are few and not in order
// of position, "+ 0" keeps the database from reading the log in order instead.
type lead struct {
	table, seq, where string
	args              []any
}

func (b *Browse) leads() (leads []lead) {
	if b.Digits != "" {
		low, high := hexRange(b.Digits)
		leads = append(leads, lead{`receipts`, `seq + 0`, `id >= ? AND id <= ?`, []any{low, high}})
	}
	if b.Trace != nil {
		leads = append(leads, lead{`receipts`, `seq + 0`, `trace_id = ?`, []any{b.Trace[:]}})
	}
	kind := b.Kind
	if kind == dbom.KindRun {
		kind = ""
	}
	for _, t := range []term{{termRef, b.Ref}, {termKindOf, kind}, {termAsset, b.Asset}, {termTable, b.Table}, {termGap, b.Gap}, {termAgent, b.Agent}} {
		if t.text != "" {
			leads = append(leads, lead{`terms`, `seq`, `kind = ? AND term = ?`, []any{int(t.kind), newTerm(t.kind, t.text).text}})
		}
	}
	if b.Finding != "" {
		leads = append(leads, lead{`findings`, `run`, findingState + ` = ?`, []any{stateKey(b.Finding)}})
	}
	return leads
}

// Browse returns the places of matching receipts, the newest first. Unless there
// are Limit of them, it has looked at everything from floor on, which is nil if
// nothing lies below.
func (l *Ledger) Browse(ctx context.Context, b Browse) (places []Place, floor *Place, err error) {
	s, leads, before := l.read(ctx), b.leads(), b.Before.Seq
	if b.timed() {
		before = math.MaxInt64
	}
	// The index that reaches furthest within the budget leads.
	best, lowest := lead{`receipts`, `seq`, `1 = 1`, nil}, int64(math.MaxInt64)
	if leads == nil && !b.timed() {
		leads = []lead{best}
	}
	for _, d := range leads {
		reach := int64(-1)
		_, err := s.row(`SELECT `+d.seq+` FROM `+d.table+` WHERE `+d.where+` AND `+d.seq+` < ? ORDER BY `+d.seq+` DESC LIMIT 1 OFFSET ?`,
			slices.Concat(d.args, []any{before, b.Budget}), &reach)
		if err != nil {
			return nil, nil, err
		}
		if reach < lowest {
			best, lowest = d, reach
		}
	}
	var where []string
	var args []any
	and := func(condition string, values ...any) {
		where, args = append(where, condition), append(args, values...)
	}
	source, started, order := `receipts d`, `d.started`, `d.started DESC, d.seq DESC`
	if byStart := b.timed() && lowest >= 0; byStart {
		best = lead{}
		if floor, err = b.startFloor(s); err != nil {
			return nil, nil, err
		}
	} else {
		source = `(SELECT DISTINCT ` + best.seq + ` AS seq FROM ` + best.table + ` WHERE ` + best.where + ` AND ` +
			best.seq + ` >= ? AND ` + best.seq + ` < ? ORDER BY ` + best.seq + ` DESC) d`
		args, started, order = slices.Concat(best.args, []any{lowest, before}), `0`, `d.seq DESC`
		if lowest >= 0 {
			floor = &Place{Seq: lowest}
		}
		if b.timed() {
			started, order = `(SELECT started FROM receipts WHERE seq = d.seq)`, `1 DESC, d.seq DESC`
		}
	}
	and(`1 = 1`)
	if b.timed() {
		since, until := b.times()
		low := cmp.Or(floor, &Place{since, 0})
		high := b.Before
		if until <= high.Started {
			high = Place{until, 0}
		}
		and(`(`+started+`, d.seq) >= (?, ?) AND (`+started+`, d.seq) < (?, ?)`, low.Started, low.Seq, high.Started, high.Seq)
	}
	for _, d := range leads {
		if d.where != best.where || d.table == `terms` && d.args[0] != best.args[0] {
			and(`EXISTS (SELECT 1 FROM `+d.table+` e WHERE `+d.where+` AND e.`+strings.TrimSuffix(d.seq, ` + 0`)+` = d.seq)`, d.args...)
		}
	}
	if b.Kind == dbom.KindRun {
		and(`(SELECT kind FROM receipts WHERE seq = d.seq) = ?`, b.Kind)
	}
	var place Place
	err = s.each(`SELECT `+started+`, d.seq FROM `+source+` WHERE `+strings.Join(where, ` AND `)+` ORDER BY `+order+` LIMIT ?`,
		append(args, b.Limit), func() error { places = append(places, place); return nil }, &place.Started, &place.Seq)
	return places, floor, err
}

// startFloor returns how far back the budget reaches in order of start.
func (b *Browse) startFloor(s session) (*Place, error) {
	since, until := b.times()
	high, floor := b.Before, new(Place)
	if until <= high.Started {
		high = Place{until, 0}
	}
	found, err := s.row(`SELECT started, seq FROM receipts WHERE started >= ? AND (started, seq) < (?, ?) ORDER BY started DESC, seq DESC LIMIT 1 OFFSET ?`,
		[]any{since, high.Started, high.Seq, b.Budget}, &floor.Started, &floor.Seq)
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
						records, maxBytes = append(records, record), maxBytes-len(record.Body)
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
		err = l.read(ctx).each(query, args, func() error { seqs, n = append(seqs, seq), n+1; return nil }, &seq)
		slices.SortFunc(seqs, func(a, b int64) int { return cmp.Compare(b, a) })
		if seqs = slices.Compact(seqs); len(seqs) >= limit {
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
		last, seq = timeTerm(time.UnixMicro(before.Started)), before.Seq
	}
	var place Place
	err = l.read(ctx).each(`SELECT CAST(term AS BIGINT), seq FROM terms WHERE kind = ? AND term >= ? AND (term, seq) < (?, ?) ORDER BY term DESC, seq DESC LIMIT ?`,
		[]any{int(termOpaque), timeTerm(w.Since), last, seq, limit}, func() error { places = append(places, place); return nil }, &place.Started, &place.Seq)
	return places, err
}

// findingState is what the indexes on findings hold: the first letters of the
// state, which follows the receipt's id. Neither database's JSON functions
// work in the other.
const findingState = `substr(body, 100, 3)`

func stateKey(state string) []byte { return []byte(state[:min(len(state), 3)]) }

// FindingsInState returns up to limit of a campaign's findings that have a state
// and are about runs before a position, the newest first.
func (l *Ledger) FindingsInState(ctx context.Context, campaign int64, state string, beforeRun int64, limit int) ([]Finding, error) {
	return l.findings(ctx, nil, selectFindings+`campaign = ? AND `+findingState+` = ? AND run < ? ORDER BY run DESC LIMIT ?`,
		campaign, stateKey(state), beforeRun, limit)
}

// TallyCampaigns counts up to limit of the latest campaigns that hold a run in
// quarantine, and their findings that do.
func (l *Ledger) TallyCampaigns(ctx context.Context, limit int) (open, quarantined int64, err error) {
	_, err = l.read(ctx).row(`SELECT count(*), CAST(coalesce(sum(quarantined), 0) AS BIGINT)
		FROM (SELECT quarantined FROM campaigns WHERE quarantined > 0 ORDER BY seq DESC LIMIT ?) AS latest`, []any{limit}, &open, &quarantined)
	return open, quarantined, err
}
