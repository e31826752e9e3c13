package cli

import (
	"context"
	"flag"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/cli/verifycmd"
)

func verifyCommand(e *env) *cobra.Command {
	var options verifycmd.Options
	run := func(ctx context.Context, paths []string) error {
		options.Paths, options.JSON = paths, e.json
		if status := verifycmd.Run(ctx, options, e.stdin, e.stdout, e.stderr); status != 0 {
			return exitStatus(status)
		}
		return nil
	}
	cmd := &cobra.Command{
		Use:   "verify [--trust FILE] PATH...",
		Short: "Check receipts and bundles offline",
		Long:  verifycmd.Help + "\n\nWithout --trust, the policy is the home's.",
		Args:  takes(1, -1, "receipt files, bundles, folders, or - for standard input"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if options.Trust != "" {
				return run(cmd.Context(), paths)
			}
			return e.action(func(ctx context.Context, paths []string) error {
				options.Trust = e.app.Config.Trust
				if !e.app.Config.Exists() {
					return fmt.Errorf("there is no trust policy at %s; get the issuer's trust.json and name it with --trust", options.Trust)
				}
				return run(ctx, paths)
			})(cmd, paths)
		},
	}
	shared := flag.NewFlagSet("verify", flag.ContinueOnError)
	options.Register(shared)
	shared.VisitAll(func(f *flag.Flag) {
		if f.Name != "json" {
			cmd.Flags().AddGoFlag(f)
		}
	})
	return cmd
}
