package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

func gateDiffCommand(e *env) *cobra.Command {
	var proposal schemagate.Proposal
	var markdown bool
	var explain *bool
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Judge the differences of two catalogs, such as a pull request's dbt manifests",
		Long: `Gives one verdict and one receipt, as gate sql does for a file. OLD and NEW are anything
that --catalog takes. Owners and consumers come from OLD, and from --catalog if it is given.

Exit status: 0 allow, warn, or a review that was overridden; 1 review or deny;
2 if a catalog could not be read.`,
		Example: "  counterfoil gate diff main/target target --markdown",
		Args:    takes(2, 2, "two catalogs, the old one first"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if markdown && e.json {
				return errTwoFormats
			}
			if err := identifyRequester(&proposal); err != nil {
				return err
			}
			diff, err := e.app.CompareCatalogs(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			g, err := e.app.SchemaGate(ctx)
			if err != nil {
				return err
			}
			diff.Requester, diff.Authenticated = proposal.Requester, proposal.Authenticated
			report, err := g.JudgeDiff(ctx, diff)
			if err != nil {
				return err
			}
			report.File = sources.Name(args[1])
			if err := e.printChange(ctx, report, markdown, *explain); err != nil {
				return err
			}
			if !g.Shadow {
				e.mirrorReviews(ctx)
			}
			if !report.Passes {
				return answerNo
			}
			return nil
		}),
	}
	reviewFlags(cmd.Flags(), &proposal)
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print a comment for a pull request")
	explain = explainFlag(cmd.Flags())
	return cmd
}
