package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/dossier"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

type dossierOptions struct {
	ref, out        string
	items, openings []string
}

func dossierCommand(e *env) *cobra.Command {
	var o dossierOptions
	cmd := &cobra.Command{
		Use:   "dossier ID|--ref KEY [TRACES...] --out FILE.html",
		Short: "Write one page about a decision, for a customer or a lawyer",
		Long: `Writes a page to read and print: what the agent used and did, the earlier decisions
that it rests on, who approved what, and whether it still stands. The page holds
its own proof and checks it offline, and counterfoil-verify accepts the file.

With the original trace files or folders, it shows every value of the decision,
system prompts and tools' results included. --item chooses fewer.

Exit status: 1 if the traces lack the values, or the home's own policy would
refuse the page.`,
		Example: `  counterfoil dossier 4f1c09 --out decision.html
  counterfoil dossier --ref order-1003 traces/ --item answer --out order-1003.html`,
		RunE: e.action(func(ctx context.Context, args []string) error { return writeDossier(ctx, e, &o, args) }),
	}
	cmd.Flags().StringVar(&o.ref, "ref", "", "the `key` that the application set as dbom.ref")
	cmd.Flags().StringSliceVar(&o.items, "item", nil, "show only the values of this `item`: answer, a number from counterfoil show, or N.input, or ID:N; can be repeated")
	cmd.Flags().StringArrayVar(&o.openings, "opening", nil, "also show the value in this `file` from counterfoil open; can be repeated")
	cmd.Flags().StringVarP(&o.out, "out", "o", "", "the `file` to write, or - for standard output")
	return cmd
}

func writeDossier(ctx context.Context, e *env, o *dossierOptions, args []string) error {
	asked, traces := status.Query{Ref: o.ref}, args
	if o.ref == "" && len(args) > 0 {
		asked.ID, traces = args[0], args[1:]
	}
	if err := o.check(asked, traces); err != nil {
		return err
	}
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return err
	}
	// A restored ledger lacks the campaigns that came after its backup.
	if err := e.app.Head().Check(ctx, l); errors.Is(err, keyring.ErrBehind) {
		return fmt.Errorf("cannot tell whether the run stands: %w", err)
	}
	keys, err := e.app.Config.ReadKeys()
	if err != nil {
		return err
	}
	d, err := dossier.Gather(ctx, l, keys.Commitment, asked)
	if err != nil {
		return err
	}
	if err := showFromTraces(ctx, e, d, traces, o.items); err != nil {
		return err
	}
	for _, path := range o.openings {
		if err := showOpening(e, d, path); err != nil {
			return fmt.Errorf("--opening %s: %w", safe(path), err)
		}
	}
	if e.app.Config.Witness.Enabled() {
		noteRound(ctx, e)
	}
	page, err := d.Write(ctx, keys)
	if errors.Is(err, dossier.ErrNotValid) {
		return e.refuse(err)
	} else if err != nil {
		return err
	}
	if err := e.writeOutputBytes(o.out, 0o600, page); err != nil {
		return err
	}
	return reportDossier(e, o, d)
}

func (o *dossierOptions) check(asked status.Query, traces []string) error {
	switch {
	case asked == status.Query{}:
		return errors.New("name a run by its id, or with --ref KEY; see counterfoil list")
	case o.out == "":
		return errors.New("name the file to write with --out, as in --out decision.html")
	case len(o.items) > 0 && len(traces) == 0:
		return errors.New("--item chooses values from the original traces; name their files or folders too")
	}
	for _, path := range traces {
		if _, err := os.Stat(path); err != nil && path != "-" {
			return fmt.Errorf("%w; a dossier takes one id or --ref, and then the original traces", err)
		}
	}
	return notOverwriting(o.out, slices.Concat(traces, o.openings)...)
}

func showFromTraces(ctx context.Context, e *env, d *dossier.Dossier, traces, items []string) error {
	if len(traces) == 0 {
		return nil
	}
	targets, err := d.Targets(items)
	if err != nil {
		return err
	}
	openings, missing, err := e.searchTraces(ctx, traces, targets...)
	switch {
	case err != nil:
		return err
	case len(missing) > 0 && (len(items) > 0 || len(openings) == 0):
		return e.refuse(fmt.Errorf("%w to counterfoil open, and its opening to this command with --opening", missing[0].NotInTraces()))
	case len(missing) > 0:
		e.notef("The traces lack %s, which the page marks as not shown.", count(len(missing), "value"))
	}
	return d.Show(openings...)
}

func showOpening(e *env, d *dossier.Dossier, path string) error {
	data, err := e.readSmallInput(path, 2*receipt.MaxBytes, "an opening")
	if err != nil {
		return err
	}
	opening, err := receipt.ParseOpening(data)
	if err != nil {
		return err
	}
	return d.Show(opening)
}

func reportDossier(e *env, o *dossierOptions, d *dossier.Dossier) error {
	values := len(d.Contents.Values)
	if e.json && o.out != "-" {
		return e.printJSON(map[string]any{"file": o.out, "decisions": d.Contents.Decisions, "values": values})
	}
	e.notef("Wrote a dossier of %s, with %s.", count(len(d.Contents.Decisions), "decision"), count(values, "value"))
	if values > 0 {
		e.notef("Read it before you hand it over: a value can hold your prompts, or what a tool returned about others.")
	}
	e.notef("Its reader needs your trust policy, from counterfoil trust export, by a route that they trust.")
	return nil
}
