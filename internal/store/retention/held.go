package retention

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// heldPlans returns the plans under which a gate may keep the arguments and replies of
// calls: those of the verdicts in a batch, and of the verdicts that its runs asked for.
func heldPlans(ctx context.Context, l *ledger.Ledger, batch []ledger.Pruning) (plans []string, err error) {
	add := func(verdict *receipt.Receipt) {
		if stated := statement.ReadVerdict(verdict.Header()); stated.HoldsCall() {
			plans = append(plans, stated.Plan)
		}
	}
	runs := map[string][]string{}
	var traces []any
	for _, p := range batch {
		add(p.Whole)
		if h := p.Whole.Header(); h.Kind == dbom.KindRun {
			runs[h.TraceID] = append(runs[h.TraceID], h.SpanID)
			traces = append(traces, db.Unhex(h.TraceID))
		}
	}
	var gated []string
	var id []byte
	err = l.Read(ctx).EachIn(`SELECT DISTINCT trace_id FROM receipts WHERE kind = 'verdict' AND trace_id IN (*)`, traces,
		func() error { gated = append(gated, hex.EncodeToString(id)); return nil }, &id)
	if err != nil {
		return nil, err
	}
	for _, id := range gated {
		trace, err := l.ReadTrace(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, verdict := range trace.Verdicts {
			if slices.ContainsFunc(trace.Askers(verdict.Receipt), func(span string) bool { return slices.Contains(runs[id], span) }) {
				add(verdict.Receipt)
			}
		}
	}
	return plans, nil
}

// EraseHeldCalls deletes the arguments and replies under some plans, and what reviewers wrote
// about them, which can quote either.
func EraseHeldCalls(tx db.Session, plans []string) error {
	digests := db.Keys(plans, func(plan string) any { return db.Unhex(hashid.Digits(plan)) })
	if err := tx.ExecIn(`DELETE FROM held_calls WHERE plan IN (*)`, digests); err != nil {
		return err
	}
	// The rows stay, to say that there was a note.
	return db.In(`UPDATE plan_notes SET sealed = ? WHERE plan IN (*)`, digests, func(statement string, keys []any) error {
		return tx.Exec(statement, append([]any{[]byte{}}, keys...)...)
	})
}
