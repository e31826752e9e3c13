package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func rawID(id string) []byte { return db.Unhex(strings.TrimPrefix(id, hashid.Receipt)) }

// A TraceID is an OpenTelemetry trace id.
type TraceID = [16]byte

func traceKey(id TraceID) any { return id[:] }

// An Entry is a verified receipt, ready to be appended.
type Entry struct {
	receipt *receipt.Receipt
	terms   []term
	// stored is the body of its row, packed here so that no lock is held meanwhile.
	stored []byte
	// Fingerprint identifies a run by its spans, and Token says who sent them.
	Fingerprint []byte
	Token       string
	// Imported receipts replace no other until [SetVoid] lets them.
	Imported bool
}

// NewEntry admits a receipt that was found valid. This is the only way in, so
// that readers need not verify what they read.
func NewEntry(result verify.Result) (*Entry, error) {
	if err := result.Err(); err != nil {
		return nil, err
	}
	if result.Receipt == nil {
		return nil, errors.New("the verdict carries no receipt")
	}
	return &Entry{receipt: result.Receipt, terms: indexedTerms(result.Receipt), stored: packed.Pack(result.Receipt.Bytes())}, nil
}

// Receipt returns the entry's receipt.
func (e *Entry) Receipt() *receipt.Receipt { return e.receipt }

// Append adds the entries that the log lacks, all or none, and returns how many.
func (l *Ledger) Append(ctx context.Context, signer HeadSigner, entries ...*Entry) (added int, err error) {
	err = l.Update(ctx, signer, func(tx *Tx) error {
		added, err = tx.Append(entries...)
		return err
	})
	return added, err
}

// Update commits receipts together with the rows that follow from them, if do
// returns nil. Other writers of the log wait until then.
func (l *Ledger) Update(ctx context.Context, signer HeadSigner, do func(*Tx) error) error {
	tx, err := l.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	return l.Commit(tx, signer, do)
}

// Commit is [Ledger.Update] at the end of a transaction that has begun already.
func (l *Ledger) Commit(tx *db.Tx, signer HeadSigner, do func(*Tx) error) error {
	s, err := l.sequence(tx.Session, signer)
	if err != nil {
		return err
	}
	if err := do(s); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	l.LogLockHeld.Add(int64(time.Since(s.locked)))
	s.committed()
	s.signCommitted()
	_ = l.TendPartitions(s.head.size) // The next commit tries again, and one that needs a partition says why it has none.
	return nil
}

// Append adds the entries that the log lacks, and returns how many.
func (s *Tx) Append(entries ...*Entry) (added int, err error) {
	known := make(map[string]bool, len(entries))
	var id []byte
	err = s.EachIn(`SELECT id FROM `+s.ReceiptKeys()+` WHERE id IN (*)`, db.Keys(entries, func(e *Entry) any { return rawID(e.receipt.ID()) }),
		func() error { known[hashid.OfReceipt(id)] = true; return nil }, &id)
	if err != nil {
		return 0, err
	}
	var ids []string
	var rows, void []any
	index := postings{}
	now := time.Now().UnixMicro()
	for _, e := range entries {
		if known[e.receipt.ID()] {
			continue
		}
		known[e.receipt.ID()] = true
		seq := s.head.size + int64(len(ids))
		header := e.receipt.Header()
		ids = append(ids, e.receipt.ID())
		rows = append(rows, seq, rawID(e.receipt.ID()), db.Unhex(header.TraceID), db.Unhex(header.SpanID), header.Kind,
			header.Started.UnixMicro(), now, e.Token, e.Fingerprint, e.stored)
		index.add(e.terms, seq)
		if e.Imported && slices.Contains(e.terms, term{termReplaces, anyTerm}) {
			void = append(void, seq)
		}
	}
	if len(ids) == 0 {
		return 0, nil
	}
	if err := s.ledger.MakeRoom(s.Session, s.head.size+int64(len(ids))); err != nil {
		return 0, err
	}
	err = s.Insert(`INSERT INTO receipts (seq, id, trace_id, span_id, kind, started, recorded, token, fingerprint, body) VALUES (*)`, rows)
	if err != nil {
		return len(ids), err
	}
	if err := index.store(s.Session); err != nil {
		return len(ids), err
	}
	if err := s.Insert(`INSERT INTO void_links (seq) VALUES (*) ON CONFLICT DO NOTHING`, void); err != nil {
		return len(ids), err
	}
	return len(ids), s.extend(ids)
}

// A SealedRun is a run's receipt that no later one amends.
type SealedRun struct {
	ID     string
	SpanID [8]byte
	// Fingerprint is nil for a receipt that was imported.
	Fingerprint []byte
}

// A History is what the ledger held for some traces at one moment. Receipts
// that build on it are appended only where it has not changed since, so no run
// is sealed twice however many processes try.
type History struct {
	size int64
	Runs map[TraceID][]SealedRun
}

// ReadHistory reads the standing runs of traces.
func ReadHistory(s db.Session, traces []TraceID) (*History, error) {
	current, err := readHead(s, "")
	if err != nil {
		return nil, err
	}
	h := &History{size: current.size, Runs: map[TraceID][]SealedRun{}}
	// Most traces are new, and this finds that out without a visit to each partition.
	seqs, err := locate(s, "trace_id", db.Keys(traces, traceKey))
	if err != nil {
		return nil, err
	}
	var ids []string
	var trace, span, id, fingerprint []byte
	err = s.EachIn(`SELECT trace_id, span_id, id, fingerprint FROM receipts WHERE kind = 'run' AND seq IN (*) ORDER BY seq`,
		seqs, func() error {
			run := SealedRun{ID: hashid.OfReceipt(id), Fingerprint: fingerprint}
			copy(run.SpanID[:], span)
			h.Runs[TraceID(trace)] = append(h.Runs[TraceID(trace)], run)
			ids = append(ids, run.ID)
			return nil
		}, &trace, &span, &id, &fingerprint)
	if err != nil {
		return nil, err
	}
	amended, err := citing(s, ids, termAmends)
	for trace, runs := range h.Runs {
		h.Runs[trace] = slices.DeleteFunc(runs, func(run SealedRun) bool { return amended[run.ID] != nil })
	}
	return h, err
}

// AppendRuns adds the entries of each trace whose history still holds, and
// returns the other traces, which must be compiled again.
func (s *Tx) AppendRuns(h *History, entries map[TraceID][]*Entry, order []TraceID) (map[TraceID]bool, error) {
	overtaken := map[TraceID]bool{}
	if s.head.size != h.size {
		var trace []byte
		var seq int64
		err := s.EachIn(`SELECT trace_id, seq FROM `+s.ReceiptKeys()+` WHERE trace_id IN (*)`, db.Keys(order, traceKey), func() error {
			if seq >= h.size {
				overtaken[TraceID(trace)] = true
			}
			return nil
		}, &trace, &seq)
		if err != nil {
			return nil, err
		}
	}
	var fresh []*Entry
	for _, trace := range order {
		if !overtaken[trace] {
			fresh = append(fresh, entries[trace]...)
		}
	}
	_, err := s.Append(fresh...)
	return overtaken, err
}
