package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
)

type pruneOptions struct {
	before, olderThan moment
	dryRun, vacuum    bool
}

func pruneCommand(e *env) *cobra.Command {
	var o pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [ID...]",
		Short: "Expire the items of receipts, for good",
		Long: `Withholds every item of the runs and verdicts that are named, or that started
before a time, and removes their labels, their index rows and their Documents in
DataHub. Each keeps its header, its signatures and its place in the log, and a
signed receipt records the pruning. It cannot be undone.`,
		Example: "  counterfoil prune --older-than 400d --dry-run",
		RunE:    e.action(func(ctx context.Context, ids []string) error { return pruneReceipts(ctx, e, &o, ids) }),
	}
	cmd.Flags().Var(&o.before, "before", "prune what started before a date or a time")
	cmd.Flags().Var(&o.olderThan, "older-than", "prune what is older than an age such as 400d")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would be pruned")
	cmd.Flags().BoolVar(&o.vacuum, "vacuum", false, "rewrite even a large SQLite file, which holds up its writers meanwhile")
	cmd.MarkFlagsMutuallyExclusive("before", "older-than")
	return cmd
}

func pruneReceipts(ctx context.Context, e *env, o *pruneOptions, ids []string) error {
	until := cmp.Or(o.before.Time, o.olderThan.Time)
	onlyVacuum := o.vacuum && len(ids) == 0 && until.IsZero()
	if !onlyVacuum && (len(ids) == 0) == until.IsZero() {
		return errors.New("say what to prune, either by ids or with --before or --older-than")
	}
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return err
	}
	p := &retention.Pruner{Ledger: l, Reason: retention.ByAge, Erase: ingest.ForgetFacts}
	if !o.dryRun {
		if _, _, err := e.app.Writer(ctx); err != nil {
			return err
		}
		p.Keyring, _ = e.app.Keyring() // Writer has read it.
		if p.Unpublish, err = jobs.HasCursor(ctx, l, "publish "); err != nil {
			return err
		}
		p.Unpublish = p.Unpublish || e.app.Config.DataHub.URL != ""
	}
	records := l.Records(ctx, ledger.Filter{Until: until})
	if until.IsZero() {
		p.Reason = retention.ByRequest
		if records, err = namedForPruning(ctx, e, l, ids); err != nil {
			return err
		}
	}
	progress, total := e.startMeter("Pruning", -1), 0
	p.Done = func(batch []ledger.Pruning, record string) error {
		progress.clear()
		total += len(batch)
		defer progress.add(len(batch))
		return printPruned(e, batch, record)
	}
	err = p.Prune(ctx, records)
	progress.clear()
	if o.dryRun {
		e.notef("Would prune %s.", count(total, "receipt"))
		return err
	}
	if !onlyVacuum {
		e.notef("Pruned %s.", count(total, "receipt"))
	}
	if total > 0 && p.Unpublish {
		e.notef("Their Documents are removed from DataHub by counterfoil serve or counterfoil publish.")
	}
	if err != nil || total == 0 && !o.vacuum {
		return err
	}
	return l.Scrub(ctx, o.vacuum)
}

// namedForPruning finds every receipt before any is pruned, and points out the
// other receipts of their runs, which hold much the same items.
func namedForPruning(ctx context.Context, e *env, l *ledger.Ledger, ids []string) (iter.Seq2[*ledger.Record, error], error) {
	var positions ledger.PositionSet
	named := map[string]bool{}
	var related []string
	for _, id := range ids {
		_, record, r, err := e.findReceipt(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := retention.Check(r); err != nil {
			return nil, err
		}
		amendedBy, err := l.AmendedBy(ctx, r.ID())
		if err != nil {
			return nil, err
		}
		named[r.ID()] = true
		if r.Shown() == 0 {
			e.notef("%s has no item left to prune.", shortID(r.ID()))
		} else if record.Seq >= 0 {
			positions.Add(record.Seq)
		}
		related = append(append(related, amendedBy[r.ID()]...), r.Header().Amends...)
	}
	others, err := l.Get(ctx, related...)
	for id, record := range others {
		if r, err := record.Parse(); err == nil && r.Shown() > 0 && !named[id] {
			e.notef("%s states the same run and is not named, so it keeps its items.", shortID(id))
		}
	}
	return l.RecordsAt(ctx, &positions), err
}

func printPruned(e *env, batch []ledger.Pruning, record string) error {
	if !e.json && record != "" {
		e.printf("%s records the pruning of %s", record, count(len(batch), "receipt"))
		return nil
	}
	for _, p := range batch {
		h := p.Whole.Header()
		if !e.json {
			e.printf("%s  %s", shortID(p.Whole.ID()), headline(h))
		} else if err := e.printJSON(struct {
			ID     string `json:"id"`
			Pruned bool   `json:"pruned"`
			Record string `json:"record,omitempty"`
		}{p.Whole.ID(), record != "", record}); err != nil {
			return err
		}
	}
	return nil
}
