package cli

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

func publishCommand(e *env) *cobra.Command {
	var dryRun, recheck bool
	var policyUser string
	cmd := &cobra.Command{
		Use:   "publish",
		Short: "Write the receipts that are pending for DataHub, and read them back",
		Long: `Writes a Document to DataHub for each receipt that is pending, and removes those of
pruned receipts. A receipt counts as published once its values have been read
back. Each asset gets one Document that sums up its receipts. serve does the same
in the background.

Exit status: 0 if nothing is left, 1 if something has failed for good, 2 if
something is still pending and can be tried again.`,
		Example: `  counterfoil publish --datahub http://localhost:8080
  counterfoil publish --dry-run --catalog catalog.json
  counterfoil publish --policy counterfoil > policies.json`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			if policyUser != "" {
				return printPolicies(ctx, e, policyUser)
			}
			if e.app.Config.DataHub.URL == "" && !dryRun {
				return errors.New("no DataHub is set; give --datahub URL or DATAHUB_GMS_URL, or see the payloads with --dry-run --catalog FILE")
			}
			p, err := e.app.Publisher(ctx)
			if err != nil {
				return err
			}
			if dryRun {
				return printPayloads(ctx, e, p, recheck)
			}
			r := &publishReport{env: e, states: map[datahub.State]int{}, shown: map[[2]string]bool{}}
			p.Report = r.outcome
			return r.finish(ctx, p, p.Drain(ctx, recheck, r.progress))
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the payloads, one a line, and change nothing")
	cmd.Flags().BoolVar(&recheck, "recheck", false, "reread all that was published, repair it, and retry what failed for good")
	cmd.Flags().StringVar(&policyUser, "policy", "", "print DataHub policies that give a `user` the privileges that the settings need, and publish nothing")
	settingFlags(cmd.Flags(), "publish")
	return cmd
}

func printPolicies(ctx context.Context, e *env, user string) error {
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return err
	}
	needs, err := privilegesNeeded(ctx, e, l)
	if err != nil {
		return err
	}
	file, err := datahub.Policies(user, needs)
	if err != nil {
		return err
	}
	return writeLine(e.stdout, file)
}

// privilegesNeeded counts the gates in if one is set up, or has given a verdict. The ledger may be nil.
func privilegesNeeded(ctx context.Context, e *env, l *ledger.Ledger) ([]datahub.Need, error) {
	config := e.app.Config
	gates := len(config.Migrations.Databases) > 0 || len(config.Proxy.Owners) > 0 || !reflect.ValueOf(config.Rights).IsZero()
	if l != nil {
		for _, err := range l.Records(ctx, ledger.Filter{Kind: dbom.KindVerdict}) {
			if err != nil {
				return nil, err
			}
			gates = true
			break
		}
	}
	return config.Publish.Needs(config.Changes.Poll, gates), nil
}

func printPayloads(ctx context.Context, e *env, p *publish.Publisher, recheck bool) error {
	n := 0
	err := p.DryRun(ctx, recheck, func(payload []byte) error {
		n++
		return writeLine(e.stdout, payload)
	})
	if err != nil {
		return err
	}
	e.notef("Would publish %s (%s). Nothing was changed.", count(n, "receipt"), describePublishing(p.Settings))
	return nil
}

func describePublishing(settings publish.Settings) string {
	text := map[string]string{
		publish.Confirmed: "those with an asset that the catalog confirms", publish.All: "all",
		publish.Quarantined: "quarantined ones only", publish.None: "none",
	}[settings.Receipts]
	if len(settings.Agents) > 0 {
		text += ", by " + safe(strings.Join(settings.Agents, " or "))
	}
	return "selected: " + text
}

var jobVerbs = map[string]string{
	jobs.Publish: "publish", jobs.Unpublish: "remove the Document of", publish.KindAgent: "register the agent of",
	writeback.KindUsage: "write the rolling Document of", writeback.KindIncident: "write the incident of",
}

// A publishReport tells the user how a drain goes.
type publishReport struct {
	*env
	meter meter
	// states leaves out agents that went well, and shown holds the failures.
	states   map[datahub.State]int
	shown    map[[2]string]bool
	printErr error
}

func (r *publishReport) progress(position, size int64) {
	if r.meter == (meter{}) && position < size && (!r.json || !isTerminal(r.stdout)) {
		r.meter = r.startMeter("Publishing", size)
	}
	r.meter.set(position)
}

func (r *publishReport) outcome(o publish.Outcome) {
	if o.Kind == publish.KindAgent && o.Err == nil {
		return
	}
	r.states[o.State]++
	entity, name := subjectOf(o.Kind, o.ID)
	line := struct {
		ID    string        `json:"id"`
		Job   string        `json:"job"`
		State datahub.State `json:"state"`
		URN   string        `json:"urn"`
		Error string        `json:"error,omitempty"`
	}{ID: o.ID, Job: o.Kind, State: o.State, URN: entity}
	if o.Err != nil {
		line.Error = o.Err.Error()
		r.shown[[2]string{o.Kind, o.ID}] = true
	}
	if r.json {
		if err := r.printJSON(line); err != nil {
			r.printErr = err
		}
	} else if o.Err != nil && len(r.shown) <= notesListed {
		r.meter.clear()
		r.notef("Could not %s %s: %s", jobVerbs[o.Kind], name, safe(line.Error))
	}
}

// subjectOf returns what a job writes in DataHub, and how to show the job's name.
func subjectOf(kind, name string) (entity, shown string) {
	switch kind {
	case writeback.KindUsage:
		return datahub.UsageURN(name), safe(name)
	case writeback.KindIncident:
		return writeback.DecisionsIncidentURN(name), safe(name)
	}
	return datahub.DocumentURN(name), safe(shortID(name))
}

// finish sums up, with the failures of earlier runs, and returns the exit status.
func (r *publishReport) finish(ctx context.Context, p *publish.Publisher, outage error) error {
	r.meter.clear()
	pending, err := p.Backlog(ctx, datahub.BatchSize)
	if err != nil {
		return errors.Join(outage, err)
	}
	for _, job := range pending.Troubled {
		if job.Failed && !r.shown[[2]string{job.Kind, job.Name}] {
			r.outcome(publish.Outcome{Kind: job.Kind, ID: job.Name, State: datahub.FailedForGood, Err: errors.New(job.Cause)})
		}
	}
	sumUp := r.printf
	if r.json {
		sumUp = r.notef
	}
	sumUp("Published %s (%s).", count(r.states[datahub.Published], "receipt"), describePublishing(p.Settings))
	if n := r.states[datahub.Unchanged]; n > 0 {
		sumUp("DataHub already had %s.", count(n, "receipt"))
	}
	if n := r.states[publish.Removed]; n > 0 {
		sumUp("DataHub no longer has a Document for %s.", count(n, "pruned receipt"))
	}
	if pending.Failed > 0 {
		r.notef("Failed for good: %s. Remove the cause, then run counterfoil publish --recheck.", count(pending.Failed, "job"))
	}
	switch {
	case outage != nil || r.states[datahub.FailedForNow] > 0:
		r.notef("Still pending: %s. Nothing is lost; run counterfoil publish again.", describeBacklog(pending))
		return cmp.Or[error](outage, couldNotTell)
	case r.printErr != nil:
		return r.printErr
	case pending.Failed > 0:
		return answerNo
	}
	return nil
}

func describeBacklog(pending jobs.Backlog) string {
	return count(pending.Unread, "receipt") + " to look at and " + count(pending.Waiting, "waiting job")
}
