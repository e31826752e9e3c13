package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

type recallOptions struct {
	request                   impact.RecallRequest
	from, until               moment
	closing, requester        string
	dryRun, all, allowUnknown bool
}

func recallCommand(e *env) *cobra.Command {
	var o recallOptions
	cmd := &cobra.Command{
		Use:   "recall CAUSE [--from TIME] [--until TIME] [--dry-run]",
		Short: "Find and quarantine the decisions that rest on something that was wrong",
		Long: `States that an asset, a model, a prompt, a tool, an agent, a document or a decision
was wrong. The runs that used it within the window, and all that rest on them, are
sealed as a campaign and put in quarantine. With no --until, new runs are flagged
until the recall is closed.

--close ends a campaign's window. Once that has ended, --close with a later --until
says when the tables downstream were rebuilt, if no pipeline reports their builds.

Exit status: 1 a run is stale or at risk, else 2 one is unknown, else 0.`,
		Example: `  counterfoil recall --asset prices --field price --from 2026-12-21 --until 2026-12-23 --dry-run
  counterfoil recall --prompt refunds@v7 --reason "It waives the limit"
  counterfoil recall --close 3f2a9c1e`,
		Args: noArguments,
	}
	cmd.RunE = e.action(func(ctx context.Context, _ []string) error {
		o.request.From, o.request.Until = o.from.Time, o.until.Time
		if cmd.Flags().Changed("close") {
			return o.close(ctx, e, cmd.Flags())
		}
		if err := o.request.Check(); err != nil {
			return usageError(cmd, err)
		}
		return o.recall(ctx, e)
	})
	flags, r := cmd.Flags(), &o.request
	for _, cause := range []struct {
		value       *string
		name, usage string
	}{
		{&r.Asset, "asset", "recall the table or other asset with this `name` or URN"},
		{&r.Model, "model", "recall the model with this `name`; a last * matches any ending"},
		{&r.Prompt, "prompt", "recall the prompt `NAME@VERSION`, of which either side can be left out"},
		{&r.PromptOf, "prompt-of", "recall the system instructions of the run with this `receipt`"},
		{&r.Tool, "tool", "recall the tool with this `name`"},
		{&r.Agent, "agent", "recall the agent `NAME`, or NAME@VERSION"},
		{&r.Document, "document", "recall the retrieved document with this `id` or source"},
		{&r.Decision, "decision", "recall the run with this `receipt`"},
		{&r.Ref, "ref", "recall the runs that the application gave this `key` as dbom.ref"},
	} {
		flags.Var(onlyOnce{cause.value}, cause.name, cause.usage)
	}
	flags.StringArrayVar(&r.Fields, "field", nil, "with --asset, only the column with this `name`; can be repeated")
	flags.Var(&o.from, "from", "the start of the window: a date, a time or an age such as 7d")
	flags.Var(&o.until, "until", "the end of the window, which is left out of it")
	flags.StringVar(&r.Reason, "reason", "", "why; the receipt holds a commitment to this `text`")
	flags.StringVar(&o.requester, "requester", "", "the `name` of who opens or closes it (default $COUNTERFOIL_REQUESTER, or your login)")
	flags.BoolVar(&r.FollowWrites, "follow-writes", false, "take runs that read what an affected run wrote to be at risk")
	flags.BoolVar(&o.dryRun, "dry-run", false, "list the findings, and store nothing")
	flags.BoolVar(&o.all, "all", false, "list every unknown run, and in a dry run the unaffected too")
	flags.BoolVar(&o.allowUnknown, "allow-unknown", false, "exit with 0 if the worst is unknown")
	flags.StringVar(&o.closing, "close", "", "end the window of the `campaign` with this id, now or at --until")
	return cmd
}

// onlyOnce is a flag whose second value would otherwise replace the first in silence.
type onlyOnce struct{ value *string }

func (o onlyOnce) Type() string   { return "string" }
func (o onlyOnce) String() string { return *o.value }

func (o onlyOnce) Set(text string) error {
	if *o.value != "" {
		return errors.New("a recall has one cause; state each in a recall of its own")
	}
	if text == "" {
		return errors.New("it is empty")
	}
	*o.value = text
	return nil
}

func (o *recallOptions) recall(ctx context.Context, e *env) error {
	service, err := e.app.Query(ctx)
	if err != nil {
		return err
	}
	r := &o.request
	if *r, err = service.ResolveRecall(ctx, *r); err != nil {
		return err
	}
	if *r, err = service.ResolveRecall(ctx, *r); err != nil {
		return err
	}
	if r.Asset != "" {
		e.notef("Asset: %s", safe(r.Asset))
	}
	e.notef("Window in UTC: %s.", impact.DescribeWindow(r.From, r.Until))
	if o.dryRun {
		list := newFindingList(ctx, e, service)
		summary, err := service.EachDryRun(ctx, *r, o.all, list.print)
		if err != nil {
			return err
		}
		list.noteSupposed(summary)
		return verdictOf(&summary.Summary, o.allowUnknown)
	}
	if r.OpenedBy, err = requesterName(o.requester); err != nil {
		return err
	}
	engine, err := e.app.Campaigns(ctx)
	if err != nil {
		return err
	}
	c, opened, err := engine.Recall(ctx, *r)
	if err != nil {
		return err
	}
	if !opened {
		e.notef("This recall was stated before, and nothing was added.")
	}
	if !opened && r.Until.IsZero() && !c.Lasts() {
		e.notef("It has been closed. To flag later runs, state it with --from.")
	}
	return o.report(ctx, e, engine, c.ID)
}

func (o *recallOptions) close(ctx context.Context, e *env, flags *pflag.FlagSet) error {
	stray := ""
	flags.Visit(func(f *pflag.Flag) {
		if _, isCause := f.Value.(onlyOnce); isCause || slices.Contains([]string{"field", "from", "reason", "follow-writes", "dry-run"}, f.Name) {
			stray = f.Name
		}
	})
	if stray != "" {
		return fmt.Errorf("--close does not go with --%s; it takes a campaign and --until", stray)
	}
	by, err := requesterName(o.requester)
	if err != nil {
		return err
	}
	engine, err := e.app.Campaigns(ctx)
	if err != nil {
		return err
	}
	if !o.until.IsZero() {
		e.notef("Closing at %s.", formatTime(o.until.UTC()))
	}
	c, err := engine.Close(ctx, o.closing, o.until.Time, by)
	if err != nil {
		return err
	}
	return o.report(ctx, e, engine, c.ID)
}

// report delivers what a campaign has pending, and lists its findings.
func (o *recallOptions) report(ctx context.Context, e *env, engine *impact.Engine, id string) error {
	if _, err := engine.Drain(ctx); err != nil {
		return err
	}
	service, err := e.app.LedgerQuery(ctx)
	if err != nil {
		return err
	}
	c, err := service.Campaign(ctx, id)
	if err != nil {
		return err
	}
	list := newFindingList(ctx, e, service)
	err = service.EachFinding(ctx, c, o.all, func(f impact.Finding) error {
		if f.State == materiality.Unaffected && !o.all {
			return nil
		}
		return list.print(f)
	})
	if err != nil {
		return err
	}
	e.notef("Sealed as %s.", c.ID)
	e.notef("%s; %d in quarantine.", c.Counts, c.Quarantined)
	list.noteLimits(&c.Summary)
	if c.Quarantined > 0 {
		e.notef("Settle them with counterfoil recover %s.", shortID(c.ID))
	}
	if c.Lasts() {
		e.notef("New runs are flagged until counterfoil recall --close %s.", shortID(c.ID))
	}
	for _, job := range c.Pending {
		e.notef("Its %s is pending. counterfoil serve or counterfoil campaigns --drain tries again.", job.Kind)
	}
	return verdictOf(&c.Summary, o.allowUnknown)
}
