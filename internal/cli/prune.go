package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/erasure"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
)

type pruneOptions struct {
	before, olderThan moment
	erasure           erasure.Request
	dryRun, vacuum    bool
}

func (o *pruneOptions) erases() bool { return len(o.erasure.Subjects)+len(o.erasure.Refs) > 0 }

func pruneCommand(e *env) *cobra.Command {
	var o pruneOptions
	cmd := &cobra.Command{
		Use:   "prune [ID...]",
		Short: "Expire or erase the items of receipts, for good",
		Long: `Withholds every item of the runs and verdicts that are named, or that started
before a time, and removes their labels, the arguments of their held calls and
reviewers' notes on those, their index rows and their Documents in DataHub. Each
keeps its header, its signatures and its place in the log, and a signed receipt
records the pruning. It cannot be undone.

--subject and --ref erase a person's or a key's runs, with their amendments,
verdicts and successors. They then publish what is pending for DataHub, rewrite a
SQLite file of any size, and say what remains.

Exit status: 2 if a part of an erasure is left to do. Run the command again.`,
		Example: `  counterfoil prune --older-than 400d --dry-run
  counterfoil prune --subject customer-4711`,
	}
	cmd.RunE = e.action(func(ctx context.Context, ids []string) error {
		if !cmd.Flags().Changed("vacuum") {
			o.vacuum = o.erases()
		}
		return pruneReceipts(ctx, e, &o, ids)
	})
	cmd.Flags().Var(&o.before, "before", "prune what started before a date or a time")
	cmd.Flags().Var(&o.olderThan, "older-than", "prune what is older than an age such as 400d")
	cmd.Flags().StringArrayVar(&o.erasure.Subjects, "subject", nil, "erase the runs made on behalf of the person with this `id`; can be repeated")
	cmd.Flags().StringArrayVar(&o.erasure.Refs, "ref", nil, "erase the runs that the application gave this `key` as dbom.ref; can be repeated")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only list what would be pruned")
	cmd.Flags().BoolVar(&o.vacuum, "vacuum", false, "rewrite even a large SQLite file, which holds up its writers meanwhile (default with --subject and --ref)")
	cmd.MarkFlagsMutuallyExclusive("before", "older-than")
	return cmd
}

func pruneReceipts(ctx context.Context, e *env, o *pruneOptions, ids []string) error {
	until := cmp.Or(o.before.Time, o.olderThan.Time)
	ways := 0
	for _, given := range []bool{len(ids) > 0, !until.IsZero(), o.erases()} {
		if given {
			ways++
		}
	}
	if ways > 1 || ways == 0 && !o.vacuum {
		return errors.New("say what to prune in one way: by ids, with --before or --older-than, or with --subject and --ref")
	}
	p, err := newPruner(ctx, e, o.dryRun)
	if err != nil {
		return err
	}
	progress, total := e.startMeter("Pruning", -1), 0
	p.Done = func(batch []ledger.Pruning, record string) error {
		progress.clear()
		total += len(batch)
		defer progress.add(len(batch))
		return printPruned(e, batch, record)
	}
	var erased erasure.Result
	switch {
	case o.erases():
		erased, err = erase(ctx, e, p, o.erasure)
	case len(ids) > 0:
		err = pruneNamed(ctx, e, p, ids)
	case !until.IsZero():
		p.Reason = retention.ByAge
		err = p.Prune(ctx, p.Ledger.Records(ctx, ledger.Filter{Until: until}))
	}
	progress.clear()
	if o.dryRun {
		e.notef("Would prune %s.", count(total, "receipt"))
	} else if ways > 0 {
		e.notef("Pruned %s.", count(total, "receipt"))
	}
	switch {
	case err != nil:
		return err
	case o.erases():
		return finishErasure(ctx, e, o, p, erased, total)
	case o.dryRun || total == 0 && !o.vacuum:
		return nil
	case total > 0 && p.Unpublish:
		e.notef("Their Documents are removed from DataHub by counterfoil serve or counterfoil publish.")
	}
	return p.Ledger.Scrub(ctx, o.vacuum)
}

func newPruner(ctx context.Context, e *env, dryRun bool) (*retention.Pruner, error) {
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	p := &retention.Pruner{Ledger: l, Reason: retention.ByRequest, Erase: ingest.ForgetFacts}
	if dryRun {
		return p, nil
	}
	if _, _, err := e.app.Writer(ctx); err != nil {
		return nil, err
	}
	p.Keyring, _ = e.app.Keyring() // Writer has read it.
	published, err := jobs.HasCursor(ctx, l, "publish ")
	p.Unpublish = published || e.app.Config.DataHub.URL != ""
	return p, err
}

func pruneNamed(ctx context.Context, e *env, p *retention.Pruner, ids []string) error {
	records, err := namedForPruning(ctx, e, p.Ledger, ids)
	if err != nil {
		return err
	}
	return p.Prune(ctx, records)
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
