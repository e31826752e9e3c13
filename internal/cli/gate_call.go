package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

func gateCallCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL",
		Short: "Ask whether a tool call may be made, without making it",
		Long: `Judges a call as POST /v1/gate does, and records the verdict. A call that needs review
is held as a plan. Once that is approved, the same command lets it through, once.

With --effect, or any flag about the run, the tool is an agent's own. With none, the
call is judged as the proxy would judge it.

Exit status: 0 if the call may go ahead, 1 if it may not.`,
		Example: `  counterfoil gate call refund --args '{"amount": 40}' --effect irreversible --conversation chat-7
  counterfoil gate call get_entities --args '{"urns": ["urn:li:dataset:(...)"]}' --catalog catalog.json`,
		Args: takes(1, 1, "the name of one tool, with its arguments in --args"),
	}
	r, flags := new(action.Request), cmd.Flags()
	arguments := flags.String("args", "{}", "the call's arguments, as a `JSON` object, or - for standard input")
	flags.StringVar(&r.Effect, "effect", "", "the tool's `effect`: read, reversible, irreversible or unknown")
	flags.StringVar(&r.Plan, "plan", "", "the whole `id` of the plan that this call was held as")
	flags.StringVar(&r.CallID, "call-id", "", "the model's `id` for the call")
	aboutRun := runFlags(r)
	flags.AddFlagSet(aboutRun)
	explain := explainFlag(flags)
	agentFlag(flags)
	packFlag(flags)
	shadowFlag(flags)
	cmd.RunE = e.action(func(ctx context.Context, args []string) (err error) {
		r.Tool = args[0]
		if r.Arguments, err = e.readArguments(*arguments); err != nil {
			return err
		}
		aboutRun.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				r.Effect = cmp.Or(r.Effect, "unknown")
			}
		})
		if parts := strings.Split(r.TraceID, "-"); len(parts) == 4 {
			r.TraceID, r.SpanID = parts[1], cmp.Or(r.SpanID, parts[2])
		}
		return judgeCall(ctx, e, r, *explain)
	})
	return cmd
}

func runFlags(r *action.Request) *pflag.FlagSet {
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.StringVar(&r.Agent, "agent", "", "the `name` of the agent, as its runs give it")
	flags.StringVar(&r.AgentVersion, "agent-version", "", "the `version` of the agent")
	flags.StringVar(&r.TraceID, "trace", "", "the run's trace `id`, or a traceparent header")
	flags.StringVar(&r.SpanID, "span", "", "the `id` of the call's span")
	list := func(into *action.List, name, usage string) {
		flags.StringArrayVar((*[]string)(into), name, nil, usage+"; can be repeated")
	}
	list(&r.Conversations, "conversation", "the `id` of the run's conversation")
	list(&r.Refs, "ref", "the application's `key` for the run")
	list(&r.Follows, "follows", "the trace `id` of an earlier run that it rests on")
	list(&r.FollowsRefs, "follows-ref", "the `key` of an earlier run that it rests on")
	list(&r.Models, "model", "the `name` of a model that it called")
	list(&r.Prompts, "prompt", "`NAME@VERSION` of a prompt that it used")
	list(&r.Documents, "document", "the `id` or source of a document that it retrieved")
	list(&r.Reads, "reads", "a `table` or URN that the run or the tool reads")
	return flags
}

func (e *env) readArguments(given string) ([]byte, error) {
	if info, err := os.Stat(given); err == nil && !info.IsDir() {
		return nil, errors.New("--args takes JSON, and not a file's name; for a file, use --args - < FILE")
	}
	if given != "-" {
		return []byte(given), nil
	}
	data, err := io.ReadAll(io.LimitReader(e.stdin, wire.MaxFrame))
	if err != nil {
		return nil, fmt.Errorf("cannot read the arguments: %w", err)
	}
	if data, err = textfile.Text(data); err != nil {
		return nil, fmt.Errorf("cannot read the arguments: %w", err)
	}
	return data, nil
}

// A callReport adds to a verdict the other members of an [action.Answer].
type callReport struct {
	verdictReport
	Proceed bool             `json:"proceed"`
	State   string           `json:"state"`
	Message string           `json:"message"`
	Outcome string           `json:"outcome,omitempty"`
	Expires time.Time        `json:"expires,omitzero"`
	Recalls []impact.Concern `json:"recalls"`
}

func judgeCall(ctx context.Context, e *env, r *action.Request, explain bool) error {
	actions, err := e.app.Actions(ctx)
	if err != nil {
		return err
	}
	answer, err := actions.Ask(ctx, action.Caller{Name: e.app.Config.Proxy.Actor, Authenticated: account()}, r)
	if err != nil {
		return err
	}
	j := answer.Judgement
	if j.Trouble != nil {
		e.notef("Judged without some facts: %s", safe(j.Trouble.Error()))
	}
	decision := *j.Decision
	decision.Approvers = max(decision.Approvers, answer.Approvers)
	report := &callReport{
		verdictReport: verdictReport{Decision: &decision, Receipt: answer.Receipt, Plan: answer.Plan, Shadow: answer.Shadow},
		Proceed:       answer.Proceed, State: answer.State, Message: answer.Message, Outcome: answer.Outcome, Expires: answer.Expires,
		Recalls: append([]impact.Concern{}, answer.Recalls...),
	}
	findings := j.Decision.Reasons(j.Request)
	if explain {
		if err := e.explain(ctx, &report.verdictReport, findings); err != nil {
			return err
		}
	}
	var status error
	if !answer.Proceed {
		status = answerNo
	}
	switch {
	case e.json:
		return cmp.Or(e.printJSON(report), status)
	case answer.State == action.Held:
		e.printVerdict(&report.verdictReport, findings)
		e.notef("%s", answer.Headline())
	case answer.Plan != "":
		e.printf("%s\n  %s\nreceipt  %s", strings.ToUpper(answer.State), answer.Headline(), shortID(answer.Receipt))
	default:
		e.printVerdict(&report.verdictReport, findings)
	}
	return status
}
