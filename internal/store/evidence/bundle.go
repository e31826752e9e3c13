package evidence

import (
	"context"
	"math"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Writer adds receipts to a bundle, each after the earliest evidence of each kind that covers it.
type Writer struct {
	session db.Session
	policy  *trust.Policy
	bundle  *receipt.BundleWriter
	size    int64
	cursors []cursor
}

// A cursor says below which position the receipts have their evidence of a kind.
type cursor struct {
	kind
	covered int64
}

// NewWriter returns a writer for a bundle whose checkpoint has a size.
func NewWriter(ctx context.Context, l *ledger.Ledger, policy *trust.Policy, bundle *receipt.BundleWriter, size int64) *Writer {
	w := &Writer{session: l.Read(ctx), policy: policy, bundle: bundle, size: size}
	if len(policy.Witnesses) > 0 {
		w.cursors = append(w.cursors, cursor{kind: cosigned})
	}
	if len(policy.TimestampAuthorities) > 0 {
		w.cursors = append(w.cursors, cursor{kind: stamped})
	}
	return w
}

// Add is [receipt.BundleWriter.Add].
func (w *Writer) Add(position int64, r *receipt.Receipt) error {
	for i := range w.cursors {
		if position < w.cursors[i].covered {
			continue
		}
		if err := w.cover(&w.cursors[i], position); err != nil {
			return err
		}
	}
	return w.bundle.Add(position, r)
}

func (w *Writer) cover(c *cursor, position int64) error {
	c.covered = math.MaxInt64
	for record, err := range c.each(w.session, position+1, w.size, "ASC") {
		if err != nil {
			return err
		}
		if !c.counts(record.check(w.policy)) {
			continue
		}
		// The first line has the cosignatures of the bundle's own checkpoint.
		written := w.hasWritten(record.Size) || record.Size == w.size && len(record.Timestamps) == 0
		c.covered = record.Size
		if written {
			return nil
		}
		return w.bundle.AddEvidence(record.Evidence())
	}
	return nil
}

func (w *Writer) hasWritten(size int64) bool {
	for _, c := range w.cursors {
		if c.covered == size {
			return true
		}
	}
	return false
}
