package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/counterfoil-dev/counterfoil/receipt"
)

// keptAfterPruning takes the terms of a receipt whose items are withheld, and
// leaves those that relate it to other receipts or give its kind.
func keptAfterPruning(terms []term) []term {
	return slices.DeleteFunc(terms, func(t term) bool { return t.kind == termAgent || t.kind == termRef || t.kind == termGap })
}

// A Pruning is a receipt as it is stored, and the same with no item shown.
type Pruning struct {
	Seq           int64
	Whole, Pruned *receipt.Receipt
}

// Prune withholds the items of receipts and forgets their index rows and the
// facts of their sealed traces. In the same transaction it appends the receipt that
// says so, and records the work that follows from it.
func (l *Ledger) Prune(ctx context.Context, notary Notary, prunings []Pruning, record *Entry, work Work) error {
	tx, err := l.begin(ctx)
	if err != nil {
		return err
	}
	defer tx.rollback()
	if l.path != "" {
		if err := tx.exec(`PRAGMA secure_delete = ON`); err != nil {
			return err
		}
	}
	var traces []any
	for _, p := range prunings {
		if trace := unhex(p.Whole.Header().TraceID); trace != nil {
			traces = append(traces, trace)
		}
	}
	// Spans that wait to be sealed were acknowledged, so their trace keeps its facts.
	for _, table := range []string{"facts", "fact_refs"} {
		sealed := `NOT EXISTS (SELECT 1 FROM queue WHERE queue.trace_id = ` + table + `.trace_id)`
		if err := tx.execIn(`DELETE FROM `+table+` WHERE `+sealed+` AND trace_id IN (*)`, traces); err != nil {
			return err
		}
	}
	return l.commitSequenced(tx, notary, func(s *sequencer) error {
		for _, p := range prunings {
			if err := withholdItems(s.tx, p); err != nil {
				return err
			}
		}
		if _, err := s.append([]*Entry{record}); err != nil {
			return err
		}
		return recordWork(s.tx, work)
	})
}

func withholdItems(tx session, p Pruning) error {
	changed, err := tx.count(`UPDATE receipts SET body = ? WHERE seq = ? AND id = ?`, p.Pruned.Bytes(), p.Seq, rawID(p.Pruned.ID()))
	if err != nil {
		return err
	}
	if changed != 1 {
		return fmt.Errorf("%s is not at position %d; run counterfoil doctor", p.Pruned.ID(), p.Seq)
	}
	kept := keptAfterPruning(termsOf(p.Pruned))
	// A run with no items has become opaque, which is a term that it may lack.
	for _, t := range kept {
		if err := tx.exec(`INSERT INTO terms (kind, term, seq) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, int(t.kind), t.text, p.Seq); err != nil {
			return err
		}
	}
	for _, t := range termsOf(p.Whole) {
		if slices.Contains(kept, t) {
			continue
		}
		if err := tx.exec(`DELETE FROM terms WHERE kind = ? AND term = ? AND seq = ?`, int(t.kind), t.text, p.Seq); err != nil {
			return err
		}
	}
	return nil
}

// quickRewrite is the size up to which rewriting a SQLite file holds up its
// writers for seconds at most.
const quickRewrite = 256 << 20

// ErrStillInJournal means that a reader kept [Ledger.Scrub] from finishing.
var ErrStillInJournal = errors.New("another process is reading the ledger, so the pruned bytes are still on disk; run counterfoil prune --vacuum when it is done")

// Scrub removes from SQLite's files the old copies of what was pruned. It
// rewrites the whole file if that is quick or asked for, which also clears what
// earlier writes left in unused space. PostgreSQL is left to its own vacuum.
func (l *Ledger) Scrub(ctx context.Context, rewrite bool) error {
	if l.path == "" {
		return nil
	}
	conn, err := l.writer.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := session{ctx, conn, l.dialect}
	if info, err := os.Stat(l.path); rewrite || err == nil && info.Size() <= quickRewrite {
		// The copy that VACUUM makes must not be held in memory.
		if err := s.exec(`PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY`); err != nil {
			return err
		}
	}
	var busy, pages, moved int
	if _, err := s.row(`PRAGMA wal_checkpoint(TRUNCATE)`, nil, &busy, &pages, &moved); err != nil || busy == 0 {
		return err
	}
	return ErrStillInJournal
}

// HasCursor reports whether the log has had a follower whose name starts so.
func (l *Ledger) HasCursor(ctx context.Context, prefix string) (found bool, err error) {
	_, err = l.read(ctx).row(`SELECT EXISTS (SELECT 1 FROM cursors WHERE name LIKE ?)`, []any{prefix + "%"}, &found)
	return found, err
}
