package ledger

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
)

// A Place orders receipts: by start where times were asked for, then by position.
type Place struct{ Started, Seq int64 }

// End is the place after every receipt.
var End = Place{math.MaxInt64, math.MaxInt64}

// A Filter selects receipts. Those of its fields that are set must all match.
type Filter struct {
	Kind, Agent, Asset, Gap string
	// Table matches a name or its ending, in any letter case.
	Table string
	// Unresolved is the key of a dependency that has no URN.
	Unresolved string
	// Ref is a digest, as in a header, and Subject one as in an item.
	Ref, Subject string
	// Model is in any case, with or without its provider. Prompt is NAME@VERSION, of which
	// either side may be missing. Effect is that of a tool.
	Model, Prompt, Tool, Effect string
	// Document, Conversation and Instructions are digests, as in an item.
	Document, Conversation, Instructions string
	// Column is a name. With its digest as ColumnKey, it also matches queries that no catalog resolved.
	Column, ColumnKey string
	Trace             *TraceID
	// Digits are the first of the id, in hex.
	Digits string
	// Among, if set, is a list that another feature keeps.
	Among *List
	// From (inclusive) and Until (exclusive) bound the time a receipt started.
	From, Until time.Time
	// FromSeq (inclusive) and BeforeSeq (exclusive, unless nil) bound its position.
	FromSeq   int64
	BeforeSeq *int64
	// Newest gives the latest positions first.
	Newest bool
	// Limit is the most receipts to give, unless it is zero.
	Limit int
}

func (f *Filter) times() (from, until int64) {
	from, until = math.MinInt64, math.MaxInt64
	if !f.From.IsZero() {
		from = f.From.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return from, until
}

func (f *Filter) timed() bool { return !f.From.IsZero() || !f.Until.IsZero() }

// positions narrows the stretch of the log to be read. Receipts arrive roughly
// in order of time, so a time range is a range of positions with few strays.
func (f *Filter) positions(s db.Session) (from, before int64, err error) {
	from, before = f.FromSeq, math.MaxInt64
	if f.BeforeSeq != nil {
		before = *f.BeforeSeq
	}
	if f.timed() {
		var first, last int64
		since, until := f.times()
		_, err = s.Row(`SELECT coalesce(min(seq + 0), 0), coalesce(max(seq + 0), -1) FROM receipts WHERE started >= ? AND started < ?`,
			[]any{since, until}, &first, &last)
		from, before = max(from, first), min(before, last+1)
	}
	return from, before, err
}

// unsorted keeps a database from choosing an index for its order alone.
const unsorted = ` + 0`

// A List is a table that names some receipts by position, and is indexed by them.
type List struct {
	// Seq is the column with the position. Where calls the table d.
	Table, Seq, Where string
	Args              []any
}

// terms returns the filter's terms but for its column, the likeliest to be rare first.
func (f *Filter) terms() (terms []term) {
	kind := f.Kind
	if kind == dbom.KindRun {
		kind = ""
	}
	for _, t := range []term{
		{termRef, f.Ref}, {termSubject, f.Subject}, {termConversation, f.Conversation}, {termKindOf, kind}, {termDocument, f.Document}, {termAsset, f.Asset},
		{termTable, f.Table}, {termUnresolved, f.Unresolved}, promptTerm(f.Prompt), {termInstructions, f.Instructions}, {termTool, f.Tool}, {termGap, f.Gap},
		{termAgent, f.Agent}, {termModel, cmp.Or(usage.ModelName(f.Model), f.Model)}, {termEffect, f.Effect},
	} {
		if t.text != "" {
			terms = append(terms, newTerm(t.kind, t.text))
		}
	}
	return terms
}

// lists returns one for each of the filter's terms, the likeliest to be short first.
func (f *Filter) lists() (lists []List) {
	if f.Digits != "" {
		low, high := db.HexRange(f.Digits)
		lists = append(lists, List{`receipts`, `seq` + unsorted, `d.id >= ? AND d.id <= ?`, []any{low, high}})
	}
	if f.Trace != nil {
		lists = append(lists, List{`receipts`, `seq` + unsorted, `d.trace_id = ?`, []any{f.Trace[:]}})
	}
	for _, t := range f.terms() {
		lists = append(lists, List{`terms`, `seq`, `d.kind = ? AND d.term = ?`, []any{int(t.kind), t.text}})
	}
	if f.Column != "" {
		name := newTerm(termColumn, usage.ColumnName(f.Column)).text
		lists = append(lists, List{`terms`, `seq`, `d.kind = ? AND d.term IN (?, ?)`, []any{int(termColumn), name, digestMark + f.ColumnKey}})
	}
	if f.Among != nil {
		lists = append(lists, *f.Among)
	}
	return lists
}

// A search is the part of a query that says which receipts match a filter.
type search struct {
	// from names the receipt's row r, where it is read at all. seq is its position.
	from, seq string
	where     []string
	args      []any
}

func (q *search) and(condition string, args ...any) {
	q.where = append(q.where, condition)
	q.args = append(q.args, args...)
}

func (q *search) text(columns, order string) string {
	return `SELECT ` + columns + ` FROM ` + q.from + ` WHERE ` + strings.Join(q.where, ` AND `) + ` ORDER BY ` + order + ` LIMIT ?`
}

// search walks the list at the index lead, or the receipts themselves for -1, and
// looks each position up in the other lists.
func (f *Filter) search(lead int, needsRow bool) *search {
	q := &search{from: `receipts r`, seq: `r.seq`}
	lists := f.lists()
	if lead >= 0 {
		d := lists[lead]
		lists = slices.Delete(lists, lead, lead+1)
		q.from, q.seq = d.Table+` d`, `d.`+d.Seq
		q.and(d.Where, d.Args...)
		if needsRow || f.Kind == dbom.KindRun {
			q.from += ` CROSS JOIN receipts r`
			q.and(`r.seq = ` + q.seq)
		}
	}
	for _, d := range lists {
		// PostgreSQL would turn EXISTS into a join that reads all of the other index.
		where := strings.ReplaceAll(d.Where, `d.`, `d2.`) + ` AND d2.` + strings.TrimSuffix(d.Seq, unsorted) + ` = ` + q.seq
		q.and(`(SELECT 1 FROM `+d.Table+` d2 WHERE `+where+` LIMIT 1) IS NOT NULL`, d.Args...)
	}
	if f.Kind == dbom.KindRun {
		q.and(`r.kind = ?`, f.Kind)
	}
	return q
}

// recordsQuery ends with placeholders for two positions and a limit.
func (f *Filter) recordsQuery() (string, []any) {
	q := f.search(min(len(f.lists()), 1)-1, true)
	if f.timed() {
		since, until := f.times()
		q.and(`r.started + 0 >= ? AND r.started + 0 < ?`, since, until)
	}
	q.and(q.seq + ` >= ? AND ` + q.seq + ` < ?`)
	if f.Newest {
		return q.text(recordColumns, q.seq+` DESC`), q.args
	}
	return q.text(recordColumns, q.seq), q.args
}

// Page is [Ledger.Records] at a bounded cost. It looks at no more than budget index
// entries, and returns the places of up to f.Limit receipts before a place, the
// newest first. If there are fewer, it has looked at everything from floor on, which
// is nil if nothing lies below. The filter's positions and order do not apply.
func (l *Ledger) Page(ctx context.Context, f Filter, before Place, budget int) (places []Place, floor *Place, err error) {
	s := l.Read(ctx)
	lead, reach, err := f.chooseLead(s, before.Seq, budget)
	if err != nil {
		return nil, nil, err
	}
	q := f.search(lead, f.timed())
	started, order := `0`, q.seq+` DESC`
	if f.timed() {
		low, high := f.startRange(before)
		started = `r.started`
		if lead >= 0 {
			started += unsorted
		} else if floor, err = startFloor(s, low, high, budget); err != nil {
			return nil, nil, err
		}
		low, order = *cmp.Or(floor, &low), started+` DESC, `+order
		place := `(` + started + `, ` + q.seq + `)`
		q.and(place+` >= (?, ?) AND `+place+` < (?, ?)`, low.Started, low.Seq, high.Started, high.Seq)
	} else {
		q.and(q.seq+` >= ? AND `+q.seq+` < ?`, reach, before.Seq)
		if reach >= 0 {
			floor = &Place{Seq: reach}
		}
	}
	columns := started + `, ` + q.seq
	if f.Among != nil || f.Column != "" {
		columns = `DISTINCT ` + columns // These lists can name a receipt twice.
	}
	var place Place
	err = s.Each(q.text(columns, order), append(q.args, f.Limit), func() error { places = append(places, place); return nil }, &place.Started, &place.Seq)
	return places, floor, err
}

// chooseLead returns the list that reaches furthest back within the budget, or -1 for
// the receipts themselves, and the position it reaches, or -1 for the first.
func (f *Filter) chooseLead(s db.Session, before int64, budget int) (best int, reach int64, err error) {
	leads := f.lists()
	if f.timed() {
		// An index in another order helps only if all its receipts can be read and sorted.
		before, budget = math.MaxInt64, budget/4
	} else if leads == nil {
		_, err = s.Row(`SELECT size FROM log_head`, nil, &reach)
		return -1, max(min(reach, before)-int64(budget/4), -1), err
	}
	best, reach = -1, math.MaxInt64
	for i, d := range leads {
		own := int64(-1)
		_, err := s.Row(`SELECT d.`+d.Seq+` FROM `+d.Table+` d WHERE `+d.Where+` AND d.`+d.Seq+` < ? ORDER BY d.`+d.Seq+` DESC LIMIT 1 OFFSET ?`,
			slices.Concat(d.Args, []any{before, budget}), &own)
		if err != nil || own < 0 {
			return i, -1, err
		}
		if own < reach && !f.timed() {
			best, reach = i, own
		}
	}
	return best, reach, nil
}

func (f *Filter) startRange(before Place) (low, high Place) {
	since, until := f.times()
	if until <= before.Started {
		return Place{since, 0}, Place{until, 0}
	}
	return Place{since, 0}, before
}

// startFloor returns how far back a budget reaches in order of start.
func startFloor(s db.Session, low, high Place, budget int) (*Place, error) {
	floor := new(Place)
	found, err := s.Row(`SELECT started, seq FROM receipts WHERE started >= ? AND (started, seq) < (?, ?) ORDER BY started DESC, seq DESC LIMIT 1 OFFSET ?`,
		[]any{low.Started, high.Started, high.Seq, budget}, &floor.Started, &floor.Seq)
	if !found {
		return nil, err
	}
	return floor, err
}
