package ledger

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// A Window bounds runs by when they started, both ends included, and by their
// position, from FromSeq up to but not including BeforeSeq. A run that was recorded
// by the Horizon is within it, whatever start it claims.
type Window struct {
	Since, Horizon     time.Time
	FromSeq, BeforeSeq int64
	// EndedSince, if set, lets a search leave out the runs that ended before it.
	EndedSince time.Time
}

// PositionKeys returns positions as keys for [db.In].
func PositionKeys(seqs []int64) []any { return db.Keys(seqs, func(seq int64) any { return seq }) }

// Candidates returns the sorted positions of the runs in a window that have one of some
// names. It reads no other receipt.
func (l *Ledger) Candidates(ctx context.Context, w Window, names map[Facet][]string) (seqs []int64, err error) {
	if w.FromSeq, err = l.firstPosition(ctx, w); err != nil {
		return nil, err
	}
	earliest := int64(math.MinInt64)
	if !w.EndedSince.IsZero() {
		earliest = w.EndedSince.Add(-usage.LongRun).UnixMicro()
	}
	var seq int64
	for facet, texts := range names {
		args := []any{int(facet), w.FromSeq, w.BeforeSeq, w.Since.UnixMicro(), w.Horizon.UnixMicro(), w.Horizon.UnixMicro(), earliest}
		err := db.In(`SELECT t.seq FROM terms t CROSS JOIN receipts r WHERE t.kind = ? AND t.seq >= ? AND t.seq < ? AND r.seq = t.seq
			AND r.kind = 'run' AND r.started + 0 >= ? AND (r.started + 0 <= ? OR r.recorded <= ?) AND (r.started + 0 >= ? OR `+isLong+`) AND t.term IN (*)`,
			db.Keys(texts, func(text string) any { return newTerm(termKind(facet), text).text }), func(query string, keys []any) error {
				return l.Read(ctx).Each(query, slices.Concat(args, keys), func() error { seqs = append(seqs, seq); return nil }, &seq)
			})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), nil
}

// isLong holds if the run at t.seq lasts longer than [usage.LongRun].
var isLong = fmt.Sprintf(`(SELECT 1 FROM terms d WHERE d.kind = %d AND d.term = '%s' AND d.seq = t.seq) IS NOT NULL`, termLong, anyTerm)

// firstPosition spares a search of the whole log the stretch before its window.
func (l *Ledger) firstPosition(ctx context.Context, w Window) (int64, error) {
	if w.FromSeq > 0 || w.EndedSince.IsZero() {
		return w.FromSeq, nil
	}
	var recent, long int64
	_, err := l.Read(ctx).Row(`SELECT (SELECT coalesce(min(seq + 0), ?) FROM receipts WHERE started >= ?), (SELECT coalesce(min(seq), ?) FROM terms WHERE kind = ? AND term = ?)`,
		[]any{w.BeforeSeq, w.EndedSince.Add(-usage.LongRun).UnixMicro(), w.BeforeSeq, int(termLong), anyTerm}, &recent, &long)
	return min(recent, long), err
}

// LongRuns returns the sorted positions of the runs in a window that last longer than [usage.LongRun].
func (l *Ledger) LongRuns(ctx context.Context, w Window) ([]int64, error) {
	w.EndedSince = time.Time{}
	return l.Candidates(ctx, w, map[Facet][]string{Facet(termLong): {anyTerm}})
}

// timeTerm sorts as time does, so that a stretch of time is one of the index.
func timeTerm(t time.Time) string { return fmt.Sprintf("%019d", max(t.UnixMicro(), 0)) }

// LatestClaim returns the latest start that a run within a horizon claims, if that
// is after the horizon, and otherwise the horizon.
func (l *Ledger) LatestClaim(ctx context.Context, horizon time.Time) (time.Time, error) {
	var started int64
	found, err := l.Read(ctx).Row(`SELECT started FROM receipts WHERE started > recorded AND started > ? AND recorded <= ? ORDER BY started DESC LIMIT 1`,
		[]any{horizon.UnixMicro(), horizon.UnixMicro()}, &started)
	if !found {
		return horizon, err
	}
	return time.UnixMicro(started).UTC(), err
}

// BlindRuns yields, a page at a time and the latest to start first, the positions of the
// runs in a window that have a blind spot. It may miss those of [Ledger.LongRuns].
func (l *Ledger) BlindRuns(ctx context.Context, w Window, spot usage.BlindSpot) iter.Seq2[[]int64, error] {
	first := max(timeTerm(w.Since), timeTerm(w.EndedSince.Add(-usage.LongRun)))
	return func(yield func([]int64, error) bool) {
		latest, err := l.LatestClaim(ctx, w.Horizon)
		if err != nil {
			yield(nil, err)
			return
		}
		last, seq, horizon := timeTerm(latest), int64(math.MaxInt64), w.Horizon.UnixMicro()
		for {
			var page []int64
			err := l.Read(ctx).Each(`SELECT t.term, t.seq FROM terms t CROSS JOIN receipts r WHERE r.seq = t.seq
				AND t.kind = ? AND t.term >= ? AND t.term <= ? AND (t.term < ? OR t.seq < ?) AND t.seq + 0 >= ? AND t.seq + 0 < ?
				AND (r.started + 0 <= ? OR r.recorded <= ?) ORDER BY t.term DESC, t.seq DESC LIMIT ?`,
				[]any{int(blindTerm(spot)), first, last, last, seq, w.FromSeq, w.BeforeSeq, horizon, horizon, pageRows},
				func() error { page = append(page, seq); return nil }, &last, &seq)
			if len(page) == 0 && err == nil || !yield(page, err) || len(page) < pageRows || err != nil {
				return
			}
		}
	}
}

// RunsAt returns the receipts at some positions, in the order of the log.
func (l *Ledger) RunsAt(ctx context.Context, seqs []int64) (records []*Record, err error) {
	err = db.In(`SELECT `+recordColumns+` FROM receipts r WHERE r.seq IN (*) ORDER BY r.seq`, PositionKeys(slices.Compact(slices.Sorted(slices.Values(seqs)))),
		func(query string, keys []any) error {
			page, err := readRecords(l.Read(ctx), query, keys, math.MaxInt)
			records = append(records, page...)
			return err
		})
	return records, err
}

// Starts returns bounds on when the runs in a stretch of the log started. Both are
// zero if it holds no run.
func (l *Ledger) Starts(ctx context.Context, fromSeq, beforeSeq int64) (first, last time.Time, err error) {
	var least, most sql.NullInt64
	_, err = l.Read(ctx).Row(`SELECT min(CASE WHEN recorded < started THEN recorded ELSE started END), max(started + 0) FROM receipts WHERE seq >= ? AND seq < ? AND kind = 'run'`,
		[]any{fromSeq, beforeSeq}, &least, &most)
	if !least.Valid {
		return first, last, err
	}
	return time.UnixMicro(least.Int64).UTC(), time.UnixMicro(most.Int64).UTC(), err
}

// LatestUsers is [Ledger.Candidates] for the last limit runs before a position,
// the newest first. Its cost does not grow with the runs that use an asset.
func (l *Ledger) LatestUsers(ctx context.Context, assets, names []string, before int64, limit int) (seqs []int64, err error) {
	const users = `SELECT seq FROM terms t WHERE kind = ? AND seq >= ? AND seq < ?
		AND (SELECT r.kind FROM receipts r WHERE r.seq = t.seq) = 'run' AND term `
	var floor, seq int64
	read := func(query string, args ...any) (n int, err error) {
		err = l.Read(ctx).Each(query, args, func() error {
			seqs = append(seqs, seq)
			n++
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
		err := db.In(users+`IN (*)`, db.Keys(texts, func(text string) any { return newTerm(kind, text).text }), func(query string, keys []any) error {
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

// RunsWholeBefore returns, by id, the positions of those among some runs whose traces have no
// run from a position on. It reads no receipt.
func (l *Ledger) RunsWholeBefore(ctx context.Context, before int64, ids []string) (map[string]int64, error) {
	found := make(map[string]int64, len(ids))
	var id []byte
	var seq int64
	err := db.In(`SELECT r.id, r.seq FROM receipts r WHERE r.kind = 'run' AND r.seq + 0 < ?
		AND (SELECT 1 FROM receipts t WHERE t.trace_id = r.trace_id AND t.seq >= ? AND t.kind = 'run' LIMIT 1) IS NULL AND r.id IN (*)`,
		db.Keys(ids, func(id string) any { return rawID(id) }), func(query string, keys []any) error {
			return l.Read(ctx).Each(query, append([]any{before, before}, keys...), func() error { found[hashid.OfReceipt(id)] = seq; return nil }, &id, &seq)
		})
	return found, err
}
