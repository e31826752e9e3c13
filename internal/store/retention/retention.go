// Package retention expires the items of receipts, and logs that it did.
package retention

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// The reasons that a record gives for pruning a receipt.
const (
	ByAge     = "age"
	ByRequest = "request"
)

// pruned is the status of a record, and the state in each of its findings.
const pruned = statement.StatusPruned

// One transaction prunes no more than this, so that other writers get their turn.
const batchReceipts, batchBytes = 512, 16 << 20

// Check says why a receipt may never be pruned, if it may not.
func Check(r *receipt.Receipt) error {
	if kind := r.Header().Kind; kind != dbom.KindRun && kind != dbom.KindVerdict {
		return fmt.Errorf("%s is of the kind %s, which says whether other receipts stand; only runs and verdicts are pruned", r.ID(), kind)
	}
	return nil
}

// Named returns the ids of the receipts that r records the pruning of.
func Named(r *receipt.Receipt) []string { return statement.Pruned(r.Header(), r.Items()) }

// A Pruner prunes receipts in batches, each of which is all or nothing.
type Pruner struct {
	Ledger *ledger.Ledger
	// Keyring is nil for a dry run.
	Keyring *keyring.Keyring
	Reason  string
	// Unpublish owes DataHub the removal of each receipt's Document.
	Unpublish bool
	// Erase deletes, in the same transaction, what other features keep about the receipts.
	Erase func(db.Session, []ledger.Pruning) error
	// Done is told of each batch, and of its record unless this is a dry run.
	Done func(batch []ledger.Pruning, record string) error
}

// Prune prunes those of the records that may be pruned and still show an item.
func (p *Pruner) Prune(ctx context.Context, records iter.Seq2[*ledger.Record, error]) error {
	var batch []ledger.Pruning
	size := 0
	flush := func() (err error) {
		var record string
		if len(batch) == 0 {
			return nil
		}
		if p.Keyring != nil {
			if record, err = p.commit(ctx, batch); err != nil {
				return err
			}
		}
		err = p.Done(batch, record)
		batch = nil
		size = 0
		return err
	}
	err := ledger.EachParsed(records, func(seq int64, r *receipt.Receipt) error {
		if prunable := Check(r) == nil; !prunable || r.Shown() == 0 {
			return nil
		}
		bare, err := r.Disclose()
		if err != nil {
			return err
		}
		batch = append(batch, ledger.Pruning{Seq: seq, Whole: r, Pruned: bare})
		size += len(r.Bytes())
		if len(batch) < batchReceipts && size < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (p *Pruner) commit(ctx context.Context, batch []ledger.Pruning) (record string, err error) {
	keys, err := p.Keyring.Keys()
	if err != nil {
		return "", err
	}
	now := time.Now().UTC()
	doc := &dbom.Document{Header: dbom.Header{Kind: dbom.KindOutcome, Status: pruned, Started: now, Ended: now}}
	var work jobs.Work
	for _, each := range batch {
		doc.Items = append(doc.Items, statement.Finding{Receipt: each.Whole.ID(), State: pruned, Reason: p.Reason}.Item())
		if p.Unpublish {
			work.Pending = append(work.Pending, jobs.Job{Kind: jobs.Unpublish, Name: each.Whole.ID(), Due: now})
		}
	}
	plans, err := heldPlans(ctx, p.Ledger, batch)
	if err != nil {
		return "", err
	}
	entry, err := keys.Seal(ctx, doc)
	if err != nil {
		return "", fmt.Errorf("cannot record the pruning: %w", err)
	}
	return entry.Receipt().ID(), p.Ledger.Prune(ctx, keys, batch, entry, func(tx db.Session) error {
		if err := p.Erase(tx, batch); err != nil {
			return err
		}
		if err := label.Erase(tx, batch); err != nil {
			return err
		}
		if err := EraseHeldCalls(tx, plans); err != nil {
			return err
		}
		return jobs.Commit(tx, work)
	})
}
