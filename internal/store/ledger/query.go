package ledger

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Record is a receipt with its place in the ledger.
type Record struct {
	Seq      int64
	ID       string
	Recorded time.Time
	// Token names the ingestion tokens that sent the run's trace.
	Token string
	// Body is the receipt's JSON, exactly as it was signed.
	Body []byte
}

// Parse reads the record's receipt. Its signatures were checked on the way in.
func (r *Record) Parse() (*receipt.Receipt, error) {
	parsed, err := receipt.Parse(r.Body)
	if err == nil && parsed.ID() != r.ID {
		err = errors.New("it holds another receipt")
	}
	if err != nil {
		return nil, errDamaged(r.ID, r.Seq, err)
	}
	return parsed, nil
}

func errDamaged(id string, seq int64, cause error) error {
	return fmt.Errorf("the row of %s at position %d is damaged: %w; run counterfoil doctor", id, seq, cause)
}

// StartedBy returns the latest time at which the receipt's run can have started.
// Its sender's clock may be fast, but no run starts after it was recorded.
func (r *Record) StartedBy(claimed time.Time) time.Time {
	if r.Recorded.Before(claimed) {
		return r.Recorded
	}
	return claimed
}

const recordColumns = `r.seq, r.id, r.recorded, r.token, r.body`

// A page is held in memory, so that no query is open while a caller works.
const pageRows, pageBytes = 256, 8 << 20

var errPageFull = errors.New("page full")

// Records yields the receipts that match, in the order of the log.
func (l *Ledger) Records(ctx context.Context, f Filter) iter.Seq2[*Record, error] {
	return records(l.Read(ctx), f)
}

func records(s db.Session, f Filter) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		from, before, err := f.positions(s)
		if err != nil {
			yield(nil, err)
			return
		}
		query, args := f.recordsQuery()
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
			for i, record := range page {
				if i > 0 && record.Seq == page[i-1].Seq {
					continue // A list can name a receipt twice.
				}
				if !yield(record, nil) {
					return
				}
				left--
			}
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

// A recordRow is what [recordColumns] are scanned into.
type recordRow struct {
	seq, recorded int64
	id, body      []byte
	token         string
}

func (row *recordRow) columns() []any {
	return []any{&row.seq, &row.id, &row.recorded, &row.token, &row.body}
}

func (row *recordRow) record() (*Record, error) {
	json, err := packed.Unpack(row.body)
	if err != nil {
		return nil, errDamaged(hashid.OfReceipt(row.id), row.seq, err)
	}
	return row.with(json), nil
}

func (row *recordRow) with(json []byte) *Record {
	return &Record{Seq: row.seq, ID: hashid.OfReceipt(row.id), Recorded: time.UnixMicro(row.recorded).UTC(), Token: row.token, Body: json}
}

func readRecords(s db.Session, query string, args []any, maxBytes int) ([]*Record, error) {
	var page []*Record
	var row recordRow
	err := s.Each(query, args, func() error {
		record, err := row.record()
		if err != nil {
			return err
		}
		page = append(page, record)
		maxBytes -= len(record.Body)
		if maxBytes < 0 {
			return errPageFull
		}
		return nil
	}, row.columns()...)
	return page, err
}

// ErrNotFound means that no receipt has an id.
var ErrNotFound = errors.New("no such receipt in the ledger")

// Find returns the receipt with an id, which may be shortened like a git hash.
func (l *Ledger) Find(ctx context.Context, id string) (*Record, error) {
	digits, err := hashid.Parse(id, "receipt")
	if err != nil {
		return nil, err
	}
	if len(digits) == 2*sha256.Size && l.Read(ctx).Partitioned() {
		found, err := l.Get(ctx, digits)
		if err != nil || len(found) > 0 {
			return found[hashid.Receipt+digits], err
		}
	}
	low, high := db.HexRange(digits)
	found, err := readRecords(l.Read(ctx), `SELECT `+recordColumns+` FROM receipts r WHERE r.id >= ? AND r.id <= ? ORDER BY r.id LIMIT 2`,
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
	return lookUp(l.Read(ctx), recordColumns, ids, func(query string, keys []any, found map[string]*Record) error {
		records, err := readRecords(l.Read(ctx), query, keys, math.MaxInt)
		for _, record := range records {
			found[record.ID] = record
		}
		return err
	})
}

// AmendedBy returns, for each of ids that has any, the receipts that amend it.
func (l *Ledger) AmendedBy(ctx context.Context, ids ...string) (map[string][]string, error) {
	return citing(l.Read(ctx), ids, termAmends)
}

// Skim returns the receipts at the first of some positions, in that order, and
// stops once it holds maxBytes. Of any but a run it reads the first head bytes.
func (l *Ledger) Skim(ctx context.Context, seqs []int64, head, maxBytes int) (records []*Record, err error) {
	// Few rows at a time keep the bound close, however large they are.
	for batch := range slices.Chunk(seqs, 16) {
		page, err := l.skimPage(ctx, batch, head)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(page, func(a, b *Record) int { return slices.Index(batch, a.Seq) - slices.Index(batch, b.Seq) })
		for _, record := range page {
			if maxBytes > 0 {
				records = append(records, record)
				maxBytes -= len(record.Body)
			}
		}
		if maxBytes <= 0 {
			break
		}
	}
	return records, nil
}

func (l *Ledger) skimPage(ctx context.Context, seqs []int64, head int) (page []*Record, err error) {
	var row recordRow
	var kind string
	visit := func() error {
		// A body that is shorter than was asked for is whole, and so can be checked.
		if kind != dbom.KindRun && len(row.body) == head {
			page = append(page, row.with(packed.Head(row.body, head)))
			return nil
		}
		record, err := row.record()
		if err != nil {
			return err
		}
		if kind != dbom.KindRun {
			record.Body = record.Body[:min(head, len(record.Body))]
		}
		page = append(page, record)
		return nil
	}
	err = db.In(`SELECT seq, id, recorded, token, CASE WHEN kind = 'run' THEN body ELSE substr(body, 1, ?) END, kind FROM receipts WHERE seq IN (*)`,
		PositionKeys(seqs), func(query string, keys []any) error {
			return l.Read(ctx).Each(query, append([]any{head}, keys...), visit, append(row.columns(), &kind)...)
		})
	return page, err
}

// EachParsed parses records on every core, and visits them in order.
func EachParsed(records iter.Seq2[*Record, error], visit func(seq int64, r *receipt.Receipt) error) error {
	type parsed struct {
		seq     int64
		receipt *receipt.Receipt
		err     error
	}
	queue := ordered.New(func(record *Record) parsed {
		r, err := record.Parse()
		return parsed{record.Seq, r, err}
	}, func(p parsed) error {
		if p.err != nil {
			return p.err
		}
		return visit(p.seq, p.receipt)
	})
	for record, err := range records {
		if err != nil {
			return err
		}
		if err := queue.Add(record, len(record.Body)); err != nil {
			return err
		}
	}
	return queue.Flush()
}
