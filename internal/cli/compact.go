package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func compactCommand(e *env) *cobra.Command {
	var vacuum bool
	cmd := &cobra.Command{
		Use:   "compact",
		Short: "Pack the receipts that an earlier release stored, and shrink the ledger",
		Long: `Packs the receipts that are stored as plain JSON, as new receipts are packed. Their
signed bytes stay the same. This is safe while serve is running, and if it is
interrupted, it goes on from there when you run it again.

It then rewrites the ledger to give the freed space back. That holds up writers, and
on PostgreSQL readers too. To put it off to a quiet time, give --vacuum=false.`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error { return compactLedger(ctx, e, vacuum) }),
	}
	cmd.Flags().BoolVar(&vacuum, "vacuum", true, "rewrite the ledger afterwards, so that it takes less disk")
	return cmd
}

func compactLedger(ctx context.Context, e *env, vacuum bool) error {
	l, size, err := e.existingLedger(ctx)
	if err != nil {
		return err
	}
	before, err := l.Bytes(ctx)
	if err != nil {
		return err
	}
	progress := e.startMeter("Packing", size)
	packed, err := l.Compact(ctx, progress.add)
	progress.clear()
	if err != nil {
		return fmt.Errorf("stopped after packing %s: %w; nothing is lost, so run counterfoil compact again", count(packed, "receipt"), err)
	}
	if vacuum {
		e.notef("Rewriting the ledger, which holds up its writers.")
		if err := l.Shrink(ctx); err != nil {
			return fmt.Errorf("the receipts are packed, but the ledger was not rewritten: %w; that needs free disk for two copies of what remains", err)
		}
	}
	after, err := l.Bytes(ctx)
	if err != nil {
		return err
	}
	if e.json {
		return e.printJSON(struct {
			Packed int   `json:"packed"`
			Before int64 `json:"bytes_before"`
			After  int64 `json:"bytes_after"`
		}{packed, before, after})
	}
	e.printf("Packed %s. The ledger took %.1f MB, and now takes %.1f MB.", count(packed, "receipt"), float64(before)/1e6, float64(after)/1e6)
	return nil
}
