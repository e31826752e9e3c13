package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

func proposalFlags(flags *pflag.FlagSet, p *schemagate.Proposal) {
	flags.StringVar(&p.Platform, "platform", "", "DataHub's `name` for the database system, such as postgres (default: catalog.platform)")
	reviewFlags(flags, p)
}

func reviewFlags(flags *pflag.FlagSet, p *schemagate.Proposal) {
	flags.StringVar(&p.Requester, "requester", "", "`name` of who asks, and so cannot approve (default: your user name)")
	packFlag(flags)
	shadowFlag(flags)
}

var errTwoFormats = errors.New("choose one of --markdown and --json")

// identifyRequester says who asks.
func identifyRequester(p *schemagate.Proposal) (err error) {
	p.Authenticated = account()
	p.Requester, err = requesterName(p.Requester)
	return err
}

// schemaGate fills in what the flags left open.
func (e *env) schemaGate(ctx context.Context, p *schemagate.Proposal) (g *schemagate.Gate, err error) {
	p.Platform = cmp.Or(p.Platform, e.app.Config.Catalog.Platform)
	if err := identifyRequester(p); err != nil {
		return nil, err
	}
	if g, err = e.app.SchemaGate(ctx); err != nil || g.Resolver != nil {
		return g, err
	}
	return nil, schemagate.ErrNoCatalog
}

func gateSQLCommand(e *env) *cobra.Command {
	var proposal schemagate.Proposal
	var markdown bool
	var explain *bool
	cmd := &cobra.Command{
		Use:   "sql FILE... [--platform NAME]",
		Short: "Judge migration files before they run",
		Long: `Gives each file a verdict and a receipt, and runs none of it. - is standard input.
Name the files in the order in which they run: a table that one creates is new to the later ones.

Exit status: 0 allow, warn, or a review that was overridden; 1 review or deny;
2 if a file could not be judged.`,
		Example: "  counterfoil gate sql migrations/0042_drop_insurer.sql --platform postgres --catalog catalog.json",
		Args:    takes(1, -1, "one or more SQL files, or - for standard input"),
		RunE: e.action(func(ctx context.Context, paths []string) error {
			if markdown && e.json {
				return errTwoFormats
			}
			proposal.Batch = new(schemagate.Batch)
			g, err := e.schemaGate(ctx, &proposal)
			if err != nil {
				return err
			}
			var status exitStatus
			failed := func(path string, err error) {
				e.notef("counterfoil: %s: %s", safe(path), safe(err.Error()))
				status = couldNotTell
			}
			reachable := !g.Shadow
			for _, path := range paths {
				report, err := e.judgeFile(ctx, g, proposal, path)
				if err != nil {
					failed(path, err)
					continue
				}
				reachable = reachable && report.Outage == ""
				if err := e.printChange(ctx, report, markdown, *explain); err != nil {
					failed(path, err)
				} else if !report.Passes {
					status = max(status, answerNo)
				}
			}
			if reachable {
				e.mirrorReviews(ctx)
			}
			return status
		}),
	}
	proposalFlags(cmd.Flags(), &proposal)
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print a comment for a pull request")
	explain = explainFlag(cmd.Flags())
	return cmd
}

func (e *env) judgeFile(ctx context.Context, g *schemagate.Gate, p schemagate.Proposal, path string) (*schemagate.Report, error) {
	in, err := e.openOrStdin(path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, schemagate.MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%w; name the SQL files themselves", err)
	}
	if len(data) > schemagate.MaxBytes {
		return nil, schemagate.ErrTooLarge
	}
	text, err := ddl.Text(data, p.Platform)
	if err != nil {
		return nil, err
	}
	var down bool
	p.SQL, down = ddl.WithoutDown(text)
	if down {
		e.notef("%s: the down section is left out, since only a rollback runs it.", safe(path))
	}
	report, err := g.Judge(ctx, p)
	if err != nil || path == "-" {
		return report, err
	}
	report.File = path
	return report, nil
}

func (e *env) printChange(ctx context.Context, report *schemagate.Report, markdown, explain bool) error {
	shared := &verdictReport{Decision: report.Decision, Receipt: report.Receipt, Plan: report.Plan, Shadow: report.Shadow}
	findings := report.Findings()
	if explain {
		if err := e.explain(ctx, shared, findings); err != nil {
			return err
		}
		report.Explanation = shared.Explanation
	}
	switch {
	case e.json:
		return e.printJSON(report)
	case markdown:
		e.printf("%s", report.Markdown())
	default:
		if report.File != "" {
			findings = append([]string{report.File}, findings...)
		}
		e.printVerdict(shared, findings)
	}
	return nil
}

// mirrorReviews changes no exit status, since the work stays pending.
func (e *env) mirrorReviews(ctx context.Context) {
	pending, err := e.app.MirrorReviews(ctx)
	if err != nil {
		pending = append(pending, err.Error())
	}
	for _, cause := range pending {
		e.notef("DataHub has not been told yet, which is left to counterfoil serve or the next run: %s", safe(cause))
	}
}

func gateMCPCommand(e *env) *cobra.Command {
	var defaults schemagate.Proposal
	cmd := &cobra.Command{
		Use:   "mcp [--requester NAME]",
		Short: "Let a worker agent propose schema changes, over MCP on stdio",
		Long:  "Serves the tools propose_change and proposal_status. No tool approves or runs anything.",
		Args:  noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			g, err := e.schemaGate(ctx, &defaults)
			if err != nil {
				return err
			}
			out := struct {
				io.Writer
				io.Closer
			}{e.stdout, io.NopCloser(nil)}
			err = g.Server(defaults, version(), e.mirrorReviews).Run(ctx, &mcp.IOTransport{Reader: io.NopCloser(e.stdin), Writer: out})
			if ctx.Err() != nil || errors.Is(err, io.EOF) {
				return nil //nolint:nilerr // A signal or the client's leaving is how it ends.
			}
			return err
		}),
	}
	proposalFlags(cmd.Flags(), &defaults)
	return cmd
}
