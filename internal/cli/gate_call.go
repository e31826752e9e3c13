package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

func gateCallCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL",
		Short: "Judge one MCP tool call, without making it",
		Long: `Judges a call as the proxy would, and records the verdict. It makes no call and
holds none, so a review has no plan.

Exit status: 0 if the call may go ahead, 1 if it is held or denied.`,
		Example: `  counterfoil gate call get_entities --args '{"urns": ["urn:li:dataset:(...)"]}' --catalog catalog.json`,
		Args:    takes(1, 1, "the name of one tool, with its arguments in --args"),
	}
	flags := cmd.Flags()
	arguments := flags.String("args", "{}", "the call's arguments, as a `JSON` object, or - for standard input")
	explain := explainFlag(flags)
	agentFlag(flags)
	packFlag(flags)
	shadowFlag(flags)
	cmd.RunE = e.action(func(ctx context.Context, args []string) error {
		call := gate.Call{Actor: e.app.Config.Proxy.Actor, Tool: args[0], Arguments: []byte(*arguments)}
		if *arguments == "-" {
			data, err := io.ReadAll(io.LimitReader(e.stdin, wire.MaxFrame))
			if err != nil {
				return fmt.Errorf("cannot read the arguments: %w", err)
			}
			if call.Arguments, err = textfile.Text(data); err != nil {
				return fmt.Errorf("cannot read the arguments: %w", err)
			}
		} else if info, err := os.Stat(*arguments); err == nil && !info.IsDir() {
			return errors.New("--args takes JSON, and not a file's name; for a file, use --args - < FILE")
		}
		return judgeCall(ctx, e, call, *explain)
	})
	return cmd
}

func judgeCall(ctx context.Context, e *env, call gate.Call, explain bool) error {
	g, err := e.app.Gate(ctx)
	if err != nil {
		return err
	}
	j, err := g.JudgeCall(ctx, call)
	if err != nil {
		return err
	}
	if j.Trouble != nil {
		e.notef("Judged without some facts: %s", safe(j.Trouble.Error()))
	}
	report := &verdictReport{Decision: j.Decision, Shadow: g.Shadow}
	findings := j.Decision.Reasons(j.Request)
	if report.Receipt, err = g.Record(ctx, j.Request, j.Decision, gate.Details{Content: call.Arguments, Authenticated: account()}); err != nil {
		return err
	}
	if explain {
		if err := e.explain(ctx, report, findings); err != nil {
			return err
		}
	}
	if e.json {
		return cmp.Or(e.printJSON(report), report.status())
	}
	e.printVerdict(report, findings)
	if j.Decision.Verdict == gate.Review {
		e.notef("There is no plan to approve: only counterfoil proxy holds calls.")
	}
	return report.status()
}
