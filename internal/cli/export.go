package cli

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/transfer"
	"github.com/counterfoil-dev/counterfoil/verify"
)

type exportOptions struct {
	allFindings        bool
	chosen             selection
	out, format, since string
	unwitnessed        bool
}

func exportCommand(e *env) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export [ID...] --out FILE",
		Short: "Write a bundle for an auditor",
		Long: `Writes receipts with the log that proves their place in it: all of them, or those
that are named and those that match the flags. A selection comes with the later
receipts that amend, flag or supersede it, and a verdict on a held call with that
call's approvals and outcome.

With --since, the bundle can be checked against a checkpoint that the auditor
kept. If nothing else selects receipts, it holds those that came after it.

If witnesses or timestamp authorities are configured, it first sends them the head of
the log. The bundle ends at the last checkpoint that has the policy's quorum.`,
		Example: `  counterfoil export --out all.jsonl
  counterfoil export --agent renewals --from 30d --since kept.txt --out renewals.jsonl`,
		RunE: e.action(func(ctx context.Context, ids []string) error {
			err := exportReceipts(ctx, e, &o, ids)
			if errors.Is(err, transfer.ErrNoMatch) || errors.Is(err, ledger.ErrEmpty) || errors.Is(err, ledger.ErrForked) {
				return e.refuse(err)
			}
			return err
		}),
	}
	o.chosen.register(cmd.Flags())
	cmd.Flags().BoolVar(&o.allFindings, "all-findings", false, "with a selection, keep the campaigns' findings about other runs, as import needs")
	cmd.Flags().StringVarP(&o.out, "out", "o", "", "the `file` to write, or - for standard output")
	cmd.Flags().StringVar(&o.format, "format", "bundle", "bundle, or dsse for one envelope a line, with no items and no log")
	cmd.Flags().StringVar(&o.since, "since", "", "`file` with a checkpoint that the auditor kept")
	cmd.Flags().BoolVar(&o.unwitnessed, "unwitnessed", false, "export up to the head of the log as it is, and ask no witness")
	settingFlags(cmd.Flags(), "witness", "timestamp-authority")
	return cmd
}

func exportReceipts(ctx context.Context, e *env, o *exportOptions, ids []string) error {
	if o.format != "bundle" && o.format != "dsse" {
		return fmt.Errorf("--format is bundle or dsse, not %.40q", o.format)
	}
	if o.out == "" {
		return errors.New("name the file to write with --out, or - for standard output")
	}
	if err := notOverwriting(o.out, o.since); err != nil {
		return err
	}
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return err
	}
	s := transfer.Selection{IDs: ids}
	if s.Filter, err = o.chosen.resolve(ctx, e); err != nil {
		return err
	}
	if state := o.chosen.search.State; state != "" {
		if s, err = inState(ctx, e, s, state); err != nil {
			return err
		}
	}
	s.AllFindings = o.allFindings
	if s.Since, err = e.keptCheckpoint(o.since); err != nil {
		return err
	}
	var later int64
	if s.Checkpoint, later, err = exportCheckpoint(ctx, e, l, o, s.Since); err != nil {
		return err
	}
	export, err := transfer.NewExport(ctx, l, s, o.format == "bundle")
	if err != nil {
		return err
	}
	progress := e.startMeter("Exporting", export.Receipts)
	err = e.writeOutput(o.out, 0o644, func(w io.Writer) error {
		if o.format == "dsse" {
			return export.WriteDSSE(ctx, w, progress.add)
		}
		policy, err := e.app.Config.ReadPolicy()
		if err != nil {
			return err
		}
		return export.WriteBundle(ctx, w, policy, progress.add)
	})
	progress.clear()
	if err != nil {
		return err
	}
	if e.json && o.out != "-" {
		return e.printJSON(map[string]any{
			"file": o.out, "format": o.format, "receipts": export.Receipts, "related": export.Related, "pruned": export.Pruned,
			"origin": export.Checkpoint.Origin, "size": export.Checkpoint.Size, "after_checkpoint": later,
		})
	}
	e.notef("Exported %d of the log's %s.", export.Receipts, count(export.Checkpoint.Size, "receipt"))
	if export.Related > 0 {
		e.notef("That includes %d that amend, flag or supersede those selected, or decide on their held calls.", export.Related)
	}
	if export.Trimmed > 0 {
		e.notef("The campaigns' other findings are withheld. For a bundle to import, add --all-findings.")
	}
	if export.Pruned > 0 && o.format == "bundle" {
		e.notef("Items were pruned from %d, so verify --complete also needs --allow-withheld-items.", export.Pruned)
	}
	return nil
}

func checkpointCommand(e *env) *cobra.Command {
	var out, stampFile string
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed head of the log",
		Long:  "Prints the signed head of the log, with any cosignatures. Whoever keeps it can later\ntell, with verify --since, that nothing before it was changed.",
		Args:  noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			signed, stamp, err := checkpointToPrint(ctx, e, l, stampFile != "")
			if errors.Is(err, ledger.ErrEmpty) {
				return e.refuse(err)
			} else if err != nil {
				return err
			}
			policy, err := e.app.Config.ReadPolicy()
			if err != nil {
				return err
			}
			head, err := verify.Checkpoint(signed, policy)
			if err != nil {
				return e.refuse(fmt.Errorf("the head of the log cannot be trusted: %w; run counterfoil doctor", err))
			}
			if stampFile != "" {
				if err := e.writeOutputBytes(stampFile, 0o644, stamp); err != nil {
					return err
				}
			}
			if !e.json || out != "-" {
				err = e.writeOutputBytes(out, 0o644, signed)
			}
			if !e.json || err != nil {
				return err
			}
			return e.printJSON(map[string]any{"origin": head.Origin, "size": head.Size, "root": hex.EncodeToString(head.Root[:]), "checkpoint": string(signed)})
		}),
	}
	cmd.Flags().StringVarP(&out, "out", "o", "-", "the `file` to write")
	cmd.Flags().StringVar(&stampFile, "timestamp", "", "take the last checkpoint that was stamped, and write its RFC 3161 response to this `file`")
	return cmd
}

func trustCommand(e *env) *cobra.Command {
	var out string
	export := &cobra.Command{
		Use:   "export",
		Short: "Print the trust policy, which holds only public keys",
		Args:  noArguments,
		RunE: e.action(func(context.Context, []string) error {
			policy, err := e.homePolicy()
			if err != nil {
				return err
			}
			data, err := policy.Marshal()
			if err != nil {
				return err
			}
			if e.json {
				line, _ := strictjson.Canonical(data) // It has just been made.
				data = append(line, '\n')
			}
			return e.writeOutputBytes(out, 0o644, data)
		}),
	}
	export.Flags().StringVarP(&out, "out", "o", "-", "the `file` to write")
	return parent("trust", "Hand over the public trust policy", export)
}

// inState replaces a selection's filter with the runs that match it and are in a state.
func inState(ctx context.Context, e *env, s transfer.Selection, state materiality.State) (transfer.Selection, error) {
	service, err := e.app.LedgerQuery(ctx)
	if err != nil {
		return s, err
	}
	_, err = service.EachReceipt(ctx, s.Filter, state, "", func(run status.Summary) error {
		s.IDs = append(s.IDs, run.ID)
		return nil
	})
	if err == nil && len(s.IDs) == 0 {
		err = transfer.ErrNoMatch
	}
	return transfer.Selection{IDs: s.IDs}, err
}
