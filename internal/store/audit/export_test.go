//go:build integration && nightly

package audit

import (
	"context"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Assume saves the position of a routine that has audited the log up to a size, and is due.
func (r *Routine) Assume(ctx context.Context, size int64) error {
	key, err := commitmentKey(r.Ledger)
	if err != nil {
		return err
	}
	old, err := readProgress(ctx, r.Ledger, key)
	if err != nil {
		return err
	}
	root, err := r.Ledger.RootAt(ctx, size)
	if err != nil {
		return err
	}
	p := old.blank()
	p.Head, p.Checked, p.Noted, p.IndexVersion = pinOf(receipt.Checkpoint{Size: size, Root: root}), size, size, ledger.Index.Version
	p.Due, p.Marks = time.Now(), map[string]mark{}
	for _, d := range r.Derived {
		p.Marks[d.Name] = p.mark()
	}
	return p.save(ctx, r.Ledger, nil)
}
