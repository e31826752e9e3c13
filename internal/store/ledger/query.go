package ledger

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Record is a receipt with its place in the ledger.
type Record struct {
	Seq      int64
	ID       string
	Recorded time.Time
	// Token names the ingestion tokens that sent the run's trace.
	Token string
	Body  []byte
}

// Parse reads the record's receipt. Its signatures were checked on the way in.
func (r *Record) Parse() (*receipt.Receipt, error) {
	parsed, err := receipt.Parse(r.Body)
	if err == nil && parsed.ID() != r.ID {
		err = errors.New("it holds another receipt")
	}
	if err != nil {
		return nil, fmt.Errorf("the row of %s at position %d is damaged: %w; run counterfoil doctor", r.ID, r.Seq, err)
	}
	return parsed, nil
}

// A Filter selects receipts. Those of its fields that are set must all match.
type Filter struct {
	Kind, Agent, Asset, Gap string
	// Table matches a name or its ending, in any letter case.
	Table string
	// Ref is a digest, as in a header.
	Ref   string
	Trace *TraceID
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

const recordColumns = `r.seq, r.id, r.recorded, r.token, r.body`

// A page is held in memory, so that no query is open while a caller works.
const pageRows, pageBytes = 256, 8 << 20

var errPageFull = errors.New("page full")

// Records yields the receipts that match, in the order of the log.
func (l *Ledger) Records(ctx context.Context, f Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		s := l.read(ctx)
		from, before, err := f.positions(s)
		if err != nil {
			yield(nil, err)
			return
		}
		query, args := f.query()
		for left := max(f.Limit, 0); from < before; {
			rows := pageRows
			if f.Limit > 0 {
				rows = min(rows, left)
			}
			page, err := readRecords(s, query, append(args[:len(args):len(args)], from, before, rows), pageBytes)
			full := errors.Is(err, errPageFull)
			if err != nil && !full {
				yield(nil, err)
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
			left -= len(page)
			if len(page) < rows && !full || f.Limit > 0 && left == 0 {
				return
			}
			last := page[len(page)-1].Seq
			if f.Newest {
				before = last
			} else {
				from = last + 1
			}
		}
	}
}

func readRecords(s session, query string, args []any, maxBytes int) ([]*Record, error) {
	var page []*Record
	var next Record
	var id []byte
	var recorded int64
	err := s.each(query, args, func() error {
		record := next
		record.ID = formatID(id)
		record.Recorded = time.UnixMicro(recorded).UTC()
		page = append(page, &record)
		maxBytes -= len(record.Body)
		if maxBytes < 0 {
			return errPageFull
		}
		return nil
	}, &next.Seq, &id, &recorded, &next.Token, &next.Body)
	return page, err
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
func (f *Filter) positions(s session) (from, before int64, err error) {
	from, before = f.FromSeq, math.MaxInt64
	if f.BeforeSeq != nil {
		before = *f.BeforeSeq
	}
	if f.timed() {
		var first, last int64
		since, until := f.times()
		_, err = s.row(`SELECT coalesce(min(seq + 0), 0), coalesce(max(seq + 0), -1) FROM receipts WHERE started >= ? AND started < ?`,
			[]any{since, until}, &first, &last)
		from, before = max(from, first), min(before, last+1)
	}
	return from, before, err
}

// query ends with placeholders for two positions and a limit.
func (f *Filter) query() (string, []any) {
	from, seq := `receipts r`, `r.seq`
	var where []string
	var args []any
	and := func(condition string, values ...any) {
		where = append(where, condition)
		args = append(args, values...)
	}
	kind := f.Kind
	if kind == dbom.KindRun {
		kind = ""
		and(`r.kind = ?`, f.Kind)
	}
	if f.Trace != nil {
		and(`r.trace_id = ?`, f.Trace[:])
	}
	// The likeliest to be rare comes first, and leads the search.
	for _, wanted := range []term{{termRef, f.Ref}, {termKindOf, kind}, {termAsset, f.Asset}, {termTable, f.Table}, {termGap, f.Gap}, {termAgent, f.Agent}} {
		if wanted.text == "" {
			continue
		}
		wanted = newTerm(wanted.kind, wanted.text)
		if seq == `r.seq` && f.Trace == nil {
			from, seq = `terms t CROSS JOIN receipts r`, `t.seq`
			and(`r.seq = t.seq AND t.kind = ? AND t.term = ?`, int(wanted.kind), wanted.text)
		} else {
			and(`EXISTS (SELECT 1 FROM terms u WHERE u.kind = ? AND u.term = ? AND u.seq = r.seq)`, int(wanted.kind), wanted.text)
		}
	}
	if f.timed() {
		since, until := f.times()
		and(`r.started + 0 >= ? AND r.started + 0 < ?`, since, until)
	}
	and(seq + ` >= ? AND ` + seq + ` < ?`)
	if f.Newest {
		seq += ` DESC`
	}
	return `SELECT ` + recordColumns + ` FROM ` + from + ` WHERE ` + strings.Join(where, ` AND `) + ` ORDER BY ` + seq + ` LIMIT ?`, args
}

// ErrNotFound means that no receipt has an id.
var ErrNotFound = errors.New("no such receipt in the ledger")

// Find returns the receipt with an id, which may be shortened like a git hash.
func (l *Ledger) Find(ctx context.Context, id string) (*Record, error) {
	digits, err := hashid.Parse(id, "receipt")
	if err != nil {
		return nil, err
	}
	low, high := hexRange(digits)
	found, err := readRecords(l.read(ctx), `SELECT `+recordColumns+` FROM receipts r WHERE r.id >= ? AND r.id <= ? ORDER BY r.id LIMIT 2`,
		[]any{low, high}, math.MaxInt)
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("%s: %w; see counterfoil list", digits, ErrNotFound)
	case len(found) > 1:
		return nil, hashid.Error(fmt.Sprintf("%s starts several ids, such as %s and %s; give more digits", digits, found[0].ID, found[1].ID))
	}
	return found[0], nil
}

// Get returns those of the receipts with whole ids that the ledger has.
func (l *Ledger) Get(ctx context.Context, ids ...string) (map[string]*Record, error) {
	found := make(map[string]*Record, len(ids))
	err := in(`SELECT `+recordColumns+` FROM receipts r WHERE r.id IN (*)`, keysOf(ids, func(id string) any { return rawID(id) }),
		func(query string, keys []any) error {
			records, err := readRecords(l.read(ctx), query, keys, math.MaxInt)
			for _, record := range records {
				found[record.ID] = record
			}
			return err
		})
	return found, err
}

// AmendedBy returns, for each of ids that has any, the receipts that amend it.
func (l *Ledger) AmendedBy(ctx context.Context, ids ...string) (map[string][]string, error) {
	return amendments(l.read(ctx), ids)
}
