// Package label keeps dbom.label, the application's own display text for a run. It is
// content: the ledger holds it encrypted, and no receipt or log may hold it at all.
package label

import (
	"encoding/hex"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
)

// A Sealed label is ready to be stored.
type Sealed struct {
	trace, span, text []byte
}

func box(key *dbom.CommitmentKey, trace, span []byte) vault.Box {
	return vault.New(key, "label", hex.EncodeToString(trace)+"-"+hex.EncodeToString(span))
}

// Seal encrypts the label of the run with a header.
func Seal(key *dbom.CommitmentKey, run *dbom.Header, text string) Sealed {
	trace, span := db.Unhex(run.TraceID), db.Unhex(run.SpanID)
	return Sealed{trace, span, box(key, trace, span).Seal([]byte(text))}
}

// Store adds labels, in place of those that their runs had.
func Store(tx db.Session, labels []Sealed) error {
	values := make([]any, 0, 3*len(labels))
	// PostgreSQL refuses a statement that would update one row twice.
	seen := map[[2]string]bool{}
	for _, l := range labels {
		run := [2]string{string(l.trace), string(l.span)}
		if !seen[run] {
			values = append(values, l.trace, l.span, l.text)
		}
		seen[run] = true
	}
	return tx.Insert(`INSERT INTO labels (trace_id, span_id, sealed) VALUES (*)
		ON CONFLICT (trace_id, span_id) DO UPDATE SET sealed = excluded.sealed`, values)
}

// Read returns, by the whole ids of receipts, the labels of those that have one. It
// leaves out any that the key does not open.
func Read(s db.Session, key *dbom.CommitmentKey, ids []string) (map[string]string, error) {
	labels := map[string]string{}
	var id, trace, span, sealed []byte
	err := s.EachIn(`SELECT r.id, l.trace_id, l.span_id, l.sealed FROM receipts r CROSS JOIN labels l
		WHERE l.trace_id = r.trace_id AND l.span_id = r.span_id AND r.kind = 'run' AND r.id IN (*)`,
		db.Keys(ids, func(id string) any { return db.Unhex(strings.TrimPrefix(id, hashid.Receipt)) }), func() error {
			if text, err := box(key, trace, span).Open(sealed); err == nil {
				labels[hashid.OfReceipt(id)] = string(text)
			}
			return nil
		}, &id, &trace, &span, &sealed)
	return labels, err
}

// Erase deletes the labels of the runs whose receipts are being pruned.
func Erase(tx db.Session, prunings []ledger.Pruning) error {
	for _, p := range prunings {
		h := p.Whole.Header()
		if h.Kind != dbom.KindRun {
			continue
		}
		if err := tx.Exec(`DELETE FROM labels WHERE trace_id = ? AND span_id = ?`, db.Unhex(h.TraceID), db.Unhex(h.SpanID)); err != nil {
			return err
		}
	}
	return nil
}
