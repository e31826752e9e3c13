package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/engine/sandbox"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

type recoverOptions struct {
	request           recovery.Request
	replay            recovery.Replay
	plan              plan.Plan
	endpoints, traces []string
	memory, output    int64
	linkBy            string
	chosen            selection
	// filters are the flags of chosen that were given.
	filters []*pflag.Flag
	dryRun  bool
}

func recoverCommand(e *env) *cobra.Command {
	o := recoverOptions{replay: recovery.Replay{Limits: sandbox.DefaultLimits()}}
	filters := pflag.NewFlagSet("filters", pflag.ContinueOnError)
	o.chosen.register(filters)
	cmd := &cobra.Command{
		Use:   "recover ID --image REF --inputs DIR | --link ID | --link-by ref | --accept REASON",
		Short: "Plan a way out of quarantine for a receipt or a campaign",
		Long: `Makes a plan, which does nothing until it is approved and applied. ID is a
receipt that is in quarantine, or a campaign for all the runs that it holds there.
The filters of counterfoil list choose some of a campaign's runs.

  --image    replay the agent in a sandbox, with the files of --inputs at /inputs.
             A file below unchanged/ must be a value that the old run committed to.
             For a campaign, --inputs has a folder for each run, named by its id.
  --link     supersede the run with one that was made elsewhere.
  --link-by  supersede each run with the same agent's latest good run that has its refs.
  --accept   let the decision stand.`,
		Example: `  counterfoil recover 9c1e --accept "The column was renamed; its values are the same."
  counterfoil recover 4b07 --agent faq_agent --until 2026-03-03 --accept "These answers quoted no price."
  counterfoil recover 4b07 --link-by ref --traces reruns.json
  counterfoil recover 9c1e --image oci:./agent --inputs ./corrected --endpoint 5432=db.internal:5432`,
		Args: takes(1, 1, "the id of one receipt or campaign"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			o.request.Target = args[0]
			filters.VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					o.filters = append(o.filters, flag)
				}
			})
			if err := o.complete(); err != nil {
				return err
			}
			return e.refused(planRecovery(ctx, e, &o))
		}),
	}
	flags, limits := cmd.Flags(), &o.replay.Limits
	flags.StringVar(&o.request.Accept, "accept", "", "accept the decision, for this `reason`")
	flags.StringVar(&o.request.Link, "link", "", "`id` of the successor's receipt")
	flags.StringVar(&o.linkBy, "link-by", "", "find each run's successor by this `key`, which must be ref")
	flags.StringArrayVar(&o.traces, "traces", nil, "trace `file` of the linked successors, so that the runs can be compared")
	flags.StringVar(&o.replay.Image, "image", "", "the agent's OCI image: oci:DIR[:TAG], or a registry `reference`")
	flags.StringVar(&o.replay.Inputs, "inputs", "", "`folder` with the replay's inputs")
	flags.StringArrayVar(&o.endpoints, "endpoint", nil, "let the replay reach `PORT=HOST:PORT`, through a relay on its own loopback")
	flags.StringArrayVar(&o.replay.Env, "env", nil, "set `NAME=VALUE` in the replay; a bare NAME takes a secret from whoever applies")
	flags.BoolVar(&o.replay.AllowEffects, "allow-effects", false, "plan to replay a run that has irreversible or unknown effects")
	flags.Int64Var(&o.memory, "memory", limits.Memory>>20, "the replay's memory, in `MiB`")
	flags.Int64Var(&o.output, "max-output", limits.Output>>20, "the most that it may print and export, in `MiB`")
	flags.IntVar(&limits.Processes, "processes", limits.Processes, "its processes and threads")
	flags.Float64Var(&limits.CPU, "cpus", limits.CPU, "its share of the processor, in `cores`")
	flags.DurationVar(&limits.Time, "timeout", limits.Time, "its time")
	flags.StringVar(&o.plan.Requester, "requester", "", "your `name` as the trust policy would have it (default: your user name)")
	flags.IntVar(&o.plan.Approvers, "approvers", 1, "how many different people must approve")
	flags.BoolVar(&o.dryRun, "dry-run", false, "show the plan, and do not store it")
	flags.AddFlagSet(filters)
	return cmd
}

// complete checks the flags against each other and reads what they name.
func (o *recoverOptions) complete() error {
	ways := 0
	for _, given := range []string{o.replay.Image, o.request.Link, o.linkBy, strings.TrimSpace(o.request.Accept)} {
		if given != "" {
			ways++
		}
	}
	if ways != 1 || (o.replay.Image == "") != (o.replay.Inputs == "") {
		return errors.New("choose one way out: --image REF with --inputs DIR, --link ID, --link-by ref, or --accept REASON")
	}
	o.request.LinkByRef = o.linkBy != ""
	if o.request.LinkByRef && o.linkBy != "ref" {
		return fmt.Errorf("--link-by %.40q: runs can be paired only by ref", o.linkBy)
	}
	for _, filter := range o.filters {
		// An unset variable in a script must not widen a plan to the whole campaign.
		if strings.TrimSpace(filter.Value.String()) == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", filter.Name)
		}
	}
	var err error
	if o.plan.Requester, err = requesterName(o.plan.Requester); err != nil {
		return err
	}
	o.plan.Authenticated = account()
	if o.replay.Image != "" {
		o.request.Replay = &o.replay
		o.replay.Limits.Memory, o.replay.Limits.Output = min(o.memory, 1<<32)<<20, min(o.output, 1<<32)<<20
	}
	for _, text := range o.endpoints {
		endpoint, err := sandbox.ParseEndpoint(text)
		if err != nil {
			return err
		}
		o.replay.Endpoints = append(o.replay.Endpoints, endpoint)
	}
	for _, path := range o.traces {
		if err := o.readSpans(path); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (o *recoverOptions) readSpans(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer file.Close()
	for traces, err := range tracefile.Read(file) {
		if err != nil {
			return err
		}
		o.request.Spans = append(o.request.Spans, traces)
	}
	return nil
}

func planRecovery(ctx context.Context, e *env, o *recoverOptions) error {
	executor, err := e.app.Recovery(ctx, nil)
	if err != nil {
		return err
	}
	service, err := e.app.Plans(ctx, nil)
	if err != nil {
		return err
	}
	if len(o.filters) > 0 {
		filter, err := o.chosen.resolve(ctx, e)
		if err != nil {
			return err
		}
		o.request.Only, o.request.State = &filter, o.chosen.search.State
	}
	file := &plan.File{Plan: o.plan}
	notes, err := executor.Plan(ctx, file, o.request)
	if err != nil {
		return err
	}
	for _, note := range notes {
		e.notef("%s", safe(note))
	}
	return e.propose(ctx, service, file, o.dryRun)
}

// propose stores a plan and shows it.
func (e *env) propose(ctx context.Context, service *plan.Service, file *plan.File, dryRun bool) error {
	r, err := service.Propose(ctx, file, dryRun)
	if err != nil {
		return err
	}
	if err := e.printPlan(r, nil); err != nil {
		return err
	}
	e.noteNext(r, dryRun)
	return nil
}

// noteNext says what to do with a plan that has just been made.
func (e *env) noteNext(r *plan.Record, dryRun bool) {
	switch {
	case dryRun:
		e.notef("Dry run: the plan was not stored.")
	case r.State == plan.Approved || r.State == plan.Running:
		e.notef("Next: counterfoil apply %s", shortID(r.ID))
	default:
		e.notef("Next, for an approver: counterfoil approve %s --key KEY", shortID(r.ID))
	}
}

// requesterName falls back on the environment, and then on the user's name.
func requesterName(given string) (string, error) {
	if name := cmp.Or(given, os.Getenv("COUNTERFOIL_REQUESTER")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", errors.New("say who you are with --requester")
	}
	return current.Username, nil
}

// account names the login that runs this command, to be recorded beside a requester's name,
// which is only a claim. Its prefix keeps it from counting as an approver's name: one
// account can ask on behalf of many agents.
func account() string {
	current, err := user.Current()
	if err != nil {
		return ""
	}
	return "account:" + current.Username
}
