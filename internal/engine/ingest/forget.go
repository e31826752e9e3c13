package ingest

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// TracesWithKey returns the traces whose stored spans carry the digest of a ref or of a
// subject, by whether some of their spans still wait to be sealed.
func TracesWithKey(ctx context.Context, l *ledger.Ledger, digest string) (settled, waiting []ledger.TraceID, err error) {
	var trace []byte
	var queued bool
	err = l.Read(ctx).Each(`SELECT trace_id, EXISTS (SELECT 1 FROM queue q WHERE q.trace_id = r.trace_id) FROM fact_refs r WHERE ref = ?`, []any{digest}, func() error {
		if queued {
			waiting = append(waiting, ledger.TraceID(trace))
		} else {
			settled = append(settled, ledger.TraceID(trace))
		}
		return nil
	}, &trace, &queued)
	return settled, waiting, err
}

// ForgetTraces deletes the stored spans of traces, unless some wait to be sealed. Any
// run that the traces have later gets a gap.
func ForgetTraces(ctx context.Context, l *ledger.Ledger, traces []ledger.TraceID) error {
	keys := db.Keys(traces, func(trace ledger.TraceID) any { return trace[:] })
	return l.Write(ctx, func(tx db.Session) error {
		return tx.Erasing(func() error {
			if err := noteForgotten(tx, keys, time.Now()); err != nil {
				return err
			}
			return deleteSettledFacts(tx, keys)
		})
	})
}
