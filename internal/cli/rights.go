package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

func rightsCommand(e *env) *cobra.Command {
	return parent("rights", "Contain what was built from a source whose rights have changed",
		rightsPlanCommand(e), rightsReportCommand(e), rightsUndoCommand(e))
}

func rightsPlanCommand(e *env) *cobra.Command {
	var options rights.ProposeOptions
	var preview bool
	cmd := &cobra.Command{
		Use:   "plan EVENT",
		Short: "Decide what to do with each descendant of the source",
		Long: `Reads a rights event in JSON or YAML ("-" for standard input), walks the source's
lineage, and decides on each descendant. The plan does nothing until it is approved
and applied. ` + rights.Disclaimer + `

Exit status: 0 if there is a plan, 1 if the event is superseded, 2 if the event or
the catalog cannot be read.`,
		Example: "  counterfoil rights plan event.yaml --catalog catalog.json",
		Args:    takes(1, 1, "the file of one event"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			event, err := readEvent(e, args[0])
			if err != nil {
				return fmt.Errorf("%s: %s", args[0], safe(err.Error()))
			}
			return e.refused(planRights(ctx, e, event, options, preview))
		}),
	}
	cmd.Flags().IntVar(&options.Approvers, "approvers", 1, "how many different people must approve")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the decisions, and store nothing")
	cmd.Flags().BoolVar(&preview, "preview", false, "also read each bound artifact, and say what its connector would find")
	packFlag(cmd.Flags())
	return cmd
}

func readEvent(e *env, path string) (*rights.Event, error) {
	file, err := e.openOrStdin(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return rights.ReadEvent(file)
}

// openOrStdin takes - for standard input. Its error leaves the path to the caller.
func (e *env) openOrStdin(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(e.stdin), nil
	}
	file, err := os.Open(path)
	return file, errors.Unwrap(err)
}

type rightsDecisionJSON struct {
	*rights.Decision
	Reason string     `json:"reason"`
	Paths  [][]string `json:"paths"`
	// Manual and Irreversible are among the actions.
	Manual       []string  `json:"manual,omitempty"`
	Irreversible []string  `json:"irreversible,omitempty"`
	Preview      []string  `json:"preview,omitempty"`
	EffectiveAt  time.Time `json:"effective_at"`
	Plan         string    `json:"plan"`
	Receipt      string    `json:"receipt,omitempty"`
}

func planRights(ctx context.Context, e *env, event *rights.Event, options rights.ProposeOptions, preview bool) error {
	x, err := e.app.Rights(ctx, nil)
	if err != nil {
		return err
	}
	a, err := x.Assess(ctx, event)
	if err != nil {
		return err
	}
	past, err := a.PastDecisions(ctx, x.Gate.Ledger, e.app.Config.Impact)
	if err != nil {
		return err
	}
	service, err := e.app.Plans(ctx, nil)
	if err != nil {
		return err
	}
	options.Authenticated = account()
	r, verdict, err := x.Propose(ctx, service, a, options)
	if err != nil {
		return err
	}
	var escalated, manual, irreversible int
	for _, d := range a.Decisions {
		line := rightsDecisionJSON{Decision: d, Reason: a.Reason(d), Paths: a.Paths(d), EffectiveAt: event.EffectiveAt, Plan: r.ID, Receipt: verdict}
		line.Manual, line.Irreversible = x.Limits(d)
		if preview {
			line.Preview = x.Preview(ctx, d)
		}
		manual, irreversible = manual+len(line.Manual), irreversible+len(line.Irreversible)
		if d.Actions[0] == rights.Escalate {
			escalated++
		}
		if err := e.printRightsDecision(&line); err != nil {
			return err
		}
	}
	if !e.json {
		e.printf("%s", r.ID)
	}
	e.notef("%s: %d escalated; %s, of which %d manual and %d irreversible.",
		count(len(a.Decisions), "descendant"), escalated, count(len(r.Plan.Steps)-1, "action"), manual, irreversible)
	if len(a.Decisions) == 0 {
		e.notef("Nothing downstream is weak evidence: check that lineage is ingested for this source.")
	}
	if a.Outage != nil {
		e.notef("Some lineage could not be read, so there may be more descendants: %s", safe(a.Outage.Error()))
	}
	e.notef("Applying the plan would flag %s by agents.", count(len(past), "past decision"))
	for _, f := range past[:min(len(past), defaultPage)] {
		e.notef("  %s %s used %s", shortID(f.Receipt), safe(f.Agent), safe(f.Used))
	}
	if time.Now().Before(event.EffectiveAt) {
		e.notef("The event takes effect at %s, and the plan cannot be applied before then.", formatTime(event.EffectiveAt))
	}
	e.notef("%s", rights.Disclaimer)
	e.noteNext(r, options.DryRun)
	return nil
}

func (e *env) printRightsDecision(d *rightsDecisionJSON) error {
	if e.json {
		return e.printJSON(d)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s (%s, priority %d): %s\n    %s", strings.Join(d.Actions, ", "), d.Rule, d.Priority, safe(d.URN), safe(d.Reason))
	detail := func(name string, values []string, separator string) {
		if len(values) > 0 {
			fmt.Fprintf(&b, "\n    %s: %s", name, safe(strings.Join(values, separator)))
		}
	}
	for _, path := range d.Paths {
		detail("path", rights.Names(path), " > ")
	}
	detail("missing", d.Missing, ", ")
	detail("manual, with no connector", d.Manual, ", ")
	detail("cannot be undone", d.Irreversible, ", ")
	detail("preview", d.Preview, "; ")
	e.printf("%s", b.String())
	return nil
}

func rightsUndoCommand(e *env) *cobra.Command {
	var requester string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "undo PLAN",
		Short: "Plan to restore what a containment did, where that can be done",
		Args:  takes(1, 1, "the id of one finished plan"),
		RunE: e.action(func(ctx context.Context, args []string) (err error) {
			if requester, err = requesterName(requester); err != nil {
				return err
			}
			return e.refused(planUndo(ctx, e, args[0], requester, dryRun))
		}),
	}
	cmd.Flags().StringVar(&requester, "requester", "", "your `name` as the trust policy would have it (default: your user name)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the plan, and do not store it")
	return cmd
}

func planUndo(ctx context.Context, e *env, id, requester string, dryRun bool) error {
	service, r, err := findPlan(ctx, e, id)
	if err != nil {
		return err
	}
	x, err := e.app.Rights(ctx, nil)
	if err != nil {
		return err
	}
	file, err := x.PlanUndo(ctx, r, requester)
	if err != nil {
		return err
	}
	file.Plan.Authenticated = account()
	return e.propose(ctx, service, file, dryRun)
}

func findPlan(ctx context.Context, e *env, id string) (*plan.Service, *plan.Record, error) {
	service, err := e.app.Plans(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	r, err := service.Find(ctx, id)
	return service, r, err
}

func rightsReportCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "report PLAN",
		Short: "Print the evidence about a containment, as Markdown or JSON",
		Long:  "Prints the decisions, steps and probes of a plan as they were stored. It probes nothing.",
		Args:  takes(1, 1, "the id of one plan"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			service, r, err := findPlan(ctx, e, args[0])
			if err != nil {
				return err
			}
			report, err := rights.NewReport(ctx, service, r)
			if err != nil {
				return err
			}
			if !e.json {
				return writeLine(e.stdout, []byte(strings.TrimSuffix(report.Markdown(), "\n")))
			}
			// Unlike printJSON, this gives an empty list as [].
			data, err := json.Marshal(report)
			if err != nil {
				return err
			}
			return writeLine(e.stdout, data)
		}),
	}
}

// concludeRights says what a run came to, and is "no" unless nothing is left.
func concludeRights(ctx context.Context, e *env, service *plan.Service, r *plan.Record) error {
	o, err := rights.OutcomeOf(ctx, service, r)
	if o == nil {
		return err
	}
	say := e.printf
	if e.json {
		say = e.notef
	}
	for _, a := range o.Assets[1:] {
		if len(a.Reasons) > 0 {
			say("left: %s (%s)", safe(a.URN), strings.Join(a.Reasons, ", "))
		}
	}
	say("%s: %s; outcome %s", o.Status, o.Tally(), shortID(o.ID))
	e.notef("The evidence: counterfoil rights report %s", shortID(r.ID))
	if !o.Complete() {
		return answerNo
	}
	return nil
}
