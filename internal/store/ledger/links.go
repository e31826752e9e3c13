package ledger

import (
	"context"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Replacing yields the receipts in a stretch of the log that claim to amend or
// supersede others, also those whose links are void.
func (l *Ledger) Replacing(ctx context.Context, fromSeq, beforeSeq int64) iter.Seq2[*Record, error] {
	replacing := &List{Table: `terms`, Seq: `seq`, Where: `d.kind = ? AND d.term = ?`, Args: []any{int(termReplaces), anyTerm}}
	return l.Records(ctx, Filter{Among: replacing, FromSeq: fromSeq, BeforeSeq: &beforeSeq})
}

// Replaced returns the sorted positions of the receipts that those in a stretch of
// the log claim to amend or supersede.
func (l *Ledger) Replaced(ctx context.Context, fromSeq, beforeSeq int64) ([]int64, error) {
	var ids []string
	err := EachParsed(l.Replacing(ctx, fromSeq, beforeSeq), func(_ int64, r *receipt.Receipt) error {
		ids = append(ids, slices.Concat(r.Header().Amends, statement.ReadOutcome(r.Header()).Supersedes)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	positions, err := l.PositionsOf(ctx, math.MaxInt64, ids...)
	return slices.Sorted(maps.Values(positions)), err
}

// VoidLinks returns the positions of the receipts that replace no other, whatever
// they claim.
func (l *Ledger) VoidLinks(ctx context.Context) (map[int64]bool, error) {
	void := map[int64]bool{}
	var seq int64
	return void, l.Read(ctx).Each(`SELECT seq FROM void_links`, nil, func() error { void[seq] = true; return nil }, &seq)
}

// SetVoid says whether the links of the receipt at a position are void.
func SetVoid(tx db.Session, seq int64, void bool) error {
	if void {
		return tx.Exec(`INSERT INTO void_links (seq) VALUES (?) ON CONFLICT DO NOTHING`, seq)
	}
	return tx.Exec(`DELETE FROM void_links WHERE seq = ?`, seq)
}

// AnyReplaced reports whether a receipt amends or supersedes one of those with some ids.
func (s *Tx) AnyReplaced(ids []string) (bool, error) {
	by, err := citing(s.Session, ids, termAmends, termSupersedes)
	return len(by) > 0, err
}
