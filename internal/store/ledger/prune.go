package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// keptAfterPruning takes the terms of a receipt whose items are withheld, and
// leaves those that relate it to other receipts or give its kind.
func keptAfterPruning(terms []term) []term {
	return slices.DeleteFunc(terms, func(t term) bool { return t.kind == termAgent || t.kind == termRef || t.kind == termGap })
}

// indexedTerms returns the terms that a receipt has in the index.
func indexedTerms(r *receipt.Receipt) []term {
	if r.Shown() < r.Header().Size {
		return keptAfterPruning(termsOf(r))
	}
	return termsOf(r)
}

// A Pruning is a receipt as it is stored, and the same with no item shown.
type Pruning struct {
	Seq           int64
	Whole, Pruned *receipt.Receipt
}

// Prune withholds the items of receipts and forgets their index rows. In the same
// transaction it appends the receipt that says so, and calls also.
func (l *Ledger) Prune(ctx context.Context, signer HeadSigner, prunings []Pruning, record *Entry, also func(db.Session) error) error {
	bodies := make([][]byte, len(prunings))
	for i, p := range prunings {
		bodies[i] = packed.Pack(p.Pruned.Bytes())
	}
	return l.Update(ctx, signer, func(tx *Tx) error {
		return tx.Erasing(func() error {
			for i, p := range prunings {
				if err := withholdItems(tx.Session, p, bodies[i]); err != nil {
					return err
				}
			}
			if _, err := tx.Append(record); err != nil {
				return err
			}
			return also(tx.Session)
		})
	})
}

func withholdItems(tx db.Session, p Pruning, body []byte) error {
	changed, err := tx.Count(`UPDATE receipts SET body = ? WHERE seq = ? AND id = ?`, body, p.Seq, rawID(p.Pruned.ID()))
	if err != nil {
		return err
	}
	if changed != 1 {
		return fmt.Errorf("%s is not at position %d; run counterfoil doctor", p.Pruned.ID(), p.Seq)
	}
	kept := indexedTerms(p.Pruned)
	// A run with no items has become opaque, which is a term that it may lack.
	for _, t := range kept {
		if err := tx.Exec(`INSERT INTO terms (kind, term, seq) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, int(t.kind), t.text, p.Seq); err != nil {
			return err
		}
	}
	for _, t := range termsOf(p.Whole) {
		if slices.Contains(kept, t) {
			continue
		}
		if err := tx.Exec(`DELETE FROM terms WHERE kind = ? AND term = ? AND seq = ?`, int(t.kind), t.text, p.Seq); err != nil {
			return err
		}
	}
	return nil
}
