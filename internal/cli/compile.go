package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
)

type compileOptions struct {
	out                       string
	strict, noLedger, restate bool
}

func compileCommand(e *env) *cobra.Command {
	var options compileOptions
	cmd := &cobra.Command{
		Use:   "compile PATH...",
		Short: "Turn trace files into receipts",
		Long: `Turns OpenTelemetry traces into one signed receipt for each agent run, and records
them in the ledger. Compiling a run again changes nothing, unless --restate is
given and an earlier release made its receipt.

Each PATH is a file, a folder, or - for standard input: OTLP protobuf or JSON, or
what the Collector's file exporter writes, plain or compressed.`,
		Example: `  counterfoil compile traces/ --out receipts/
  zcat traces.jsonl.gz | counterfoil compile - --no-ledger --out - > receipts.jsonl`,
		Args: takes(1, -1, "trace files, folders, or - for standard input"),
		RunE: e.creatingAction(func(ctx context.Context, paths []string) error { return compile(ctx, e, options, paths) }),
	}
	cmd.Flags().StringVarP(&options.out, "out", "o", "", "also write the receipts to a `folder`, a .jsonl file, or - for standard output")
	cmd.Flags().BoolVar(&options.strict, "strict", false, "refuse any run that has a gap, and fail if a trace with AI attributes gives no receipt")
	cmd.Flags().BoolVar(&options.noLedger, "no-ledger", false, "do not use the ledger; without --out, receipts go to standard output")
	cmd.Flags().BoolVar(&options.restate, "restate", false, "amend the receipts that earlier mapping rules made of these runs")
	cmd.MarkFlagsMutuallyExclusive("restate", "no-ledger")
	return cmd
}

func compile(ctx context.Context, e *env, options compileOptions, paths []string) error {
	if options.noLedger && options.out == "" {
		options.out = "-"
	}
	report := newCompileReport(e, options)
	inputs := findInputs(paths, options.out, report)
	if len(inputs) == 0 {
		return report.finish(new(ingest.Files))
	}
	sink, err := newSink(options.out, e.stdout, inputs)
	if err != nil {
		return err
	}
	defer sink.discard()
	sealer, err := e.app.Sealer(ctx, !options.noLedger)
	if err != nil {
		return err
	}
	sealer.Restate = options.restate
	if sealer.Catalog != nil {
		sealer.Catalog.Failed = report.catalogFailed
	}
	files := sealer.NewFiles(report.problem)
	defer files.Close()
	report.startReading(inputs)
	defer report.clearProgress()
	for _, in := range inputs {
		if err := readInput(ctx, e, in, files, report); err != nil {
			return err
		}
	}
	report.startSealing()
	err = files.Seal(ctx, options.strict, func(outcome ingest.Outcome) (err error) {
		var file string
		if outcome.Receipt != nil {
			if file, err = sink.write(outcome.Receipt); err != nil {
				return err
			}
		}
		return report.outcome(outcome, file)
	})
	if err != nil {
		return err
	}
	if err := sink.commit(); err != nil {
		return err
	}
	status := report.finish(files)
	for _, skipped := range files.Skipped {
		e.notef("Skipped %s with AI attributes, such as %x: %s.", count(skipped.Traces, "trace"), skipped.Trace, skipped.Reason)
	}
	if status == nil && options.strict && len(files.Skipped) > 0 {
		return answerNo
	}
	return status
}

// An input is a file, or standard input if its path is "-".
type input struct {
	path string
	// size is negative if unknown.
	size int64
}

// findInputs lists the files below paths, apart from hidden ones and from out.
func findInputs(paths []string, out string, report *compileReport) []input {
	var inputs []input
	outInfo, _ := os.Stat(out)
	var visit func(path string, above []fs.FileInfo)
	visit = func(path string, above []fs.FileInfo) {
		named := len(above) == 0
		info, err := os.Stat(path)
		switch {
		case err != nil:
			report.problem(path, err)
		case !named && os.SameFile(info, outInfo) && info.IsDir():
		case info.IsDir():
			for _, ancestor := range above {
				if os.SameFile(ancestor, info) {
					return // a link back up
				}
			}
			entries, err := os.ReadDir(path)
			if err != nil {
				report.problem(path, err)
			}
			for _, entry := range entries {
				if !strings.HasPrefix(entry.Name(), ".") {
					visit(filepath.Join(path, entry.Name()), append(above, info))
				}
			}
		case info.Mode().IsRegular():
			inputs = append(inputs, input{path, info.Size()})
		case named:
			inputs = append(inputs, input{path, -1})
		}
	}
	for _, path := range paths {
		report.named[path] = true
		if path == "-" {
			inputs = append(inputs, input{path, -1})
		} else {
			visit(path, nil)
		}
	}
	return inputs
}

func readInput(ctx context.Context, e *env, in input, files *ingest.Files, report *compileReport) error {
	r := e.stdin
	if in.path != "-" {
		file, err := os.Open(in.path)
		if err != nil {
			report.problem(in.path, err)
			return nil
		}
		defer file.Close()
		r = file
	} else if isTerminal(r) {
		return errors.New("standard input is a terminal; pipe traces into compile, or name a file")
	}
	if err := files.Read(ctx, in.path, report.counting(r)); err != nil {
		return fmt.Errorf("%s: %w", in.path, err)
	}
	return nil
}
