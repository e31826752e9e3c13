package cli

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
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
	bar *progressbar.ProgressBar
	// states leaves out agents that went well, and shown holds the failures.
	states   map[datahub.State]int
	shown    map[[2]string]bool
	printErr error
}

func (r *publishReport) progress(position, size int64) {
	if r.bar == nil && position < size && isTerminal(r.stderr) && (!r.json || !isTerminal(r.stdout)) {
		r.bar = progressbar.NewOptions64(size, progressbar.OptionSetWriter(r.stderr), progressbar.OptionSetDescription("Publishing"),
			progressbar.OptionShowCount(), progressbar.OptionSetWidth(20), progressbar.OptionClearOnFinish())
	}
	if r.bar != nil {
		_ = r.bar.Set64(position) // Progress is a courtesy.
	}
}

func (r *publishReport) clearProgress() {
	if r.bar != nil {
		_ = r.bar.Clear() // Progress is a courtesy.
	}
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
		r.clearProgress()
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
	r.clearProgress()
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

func checkCatalog(ctx context.Context, c *checkup) {
	config := c.app.Config
	if len(config.Catalog.Files) == 0 && config.DataHub.URL == "" {
		c.ok("catalog", "none, so tables stay names; --catalog FILE or --datahub URL binds them to datasets")
		return
	}
	if _, err := c.app.DataHub(); err != nil && len(config.Catalog.Files) == 0 {
		return // checkDataHub says why.
	}
	source, err := c.app.Catalog()
	if err == nil {
		_, err = catalog.NewResolver(source, config.Catalog.Settings)
	}
	if err != nil {
		c.fail("catalog", "%v", err)
	} else if len(config.Catalog.Files) == 0 {
		c.ok("catalog", "DataHub's own")
	} else if datasets, err := source.Datasets(ctx); err != nil {
		c.unreachable("catalog", err)
	} else if len(datasets) == 0 {
		c.warn("catalog", "there is no dataset in %s, so no table can be resolved", safe(sources.Names(config.Catalog.Files)))
	} else {
		c.ok("catalog", "%s in %s", count(len(datasets), "dataset"), safe(sources.Names(config.Catalog.Files)))
	}
}

func checkDataHub(ctx context.Context, c *checkup) {
	client, err := c.app.DataHub()
	if err != nil {
		c.fail("datahub", "%v", err)
	}
	if client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, max(c.app.Config.DataHub.Timeout, 20*time.Second))
	defer cancel()
	needs, err := privilegesNeeded(ctx, c.env, c.ledger)
	if err != nil {
		c.unreachable("datahub", err)
		return
	}
	server, err := client.Check(ctx, needs...)
	// A server that is only a catalog needs neither Documents nor the right to write.
	cannotPublish := c.fail
	if c.app.Config.Publish.Receipts == publish.None {
		cannotPublish = c.warn
	}
	switch {
	case err != nil && datahub.Unavailable(err):
		c.unreachable("datahub", err)
	case err != nil:
		c.fail("datahub", "%v", err)
	case !server.Documents:
		cannotPublish("datahub", "%s has no Documents, so receipts cannot be published; upgrade it to 1.4 or later", c.app.Config.DataHub.URL)
	case len(server.Lacking) > 0:
		for _, lack := range describeLacking(server.Lacking) {
			cannotPublish("datahub", "%s; counterfoil publish --policy USER prints the policies that it needs", lack)
		}
	default:
		c.ok("datahub", "%s lets us read, and write all that the settings need", strings.TrimSpace(c.app.Config.DataHub.URL+" "+server.Version))
		if server.Agents {
			c.ok("agents", "registered as aiAgent, with their datasets, tools and models")
		} else {
			c.ok("agents", "left out: this DataHub has no aiAgent, which came in 1.7")
		}
	}
}

// describeLacking gives one line to each piece of work that cannot be done.
func describeLacking(lacking []datahub.Need) (lines []string) {
	for i, need := range lacking {
		privilege := need.Privilege
		if need.EntityType != "" {
			privilege += " on " + need.EntityType
		}
		if i > 0 && lacking[i-1].Purpose == need.Purpose {
			lines[len(lines)-1] += ", " + privilege
		} else {
			lines = append(lines, "the token cannot "+need.Purpose+": it lacks "+privilege)
		}
	}
	return lines
}

func checkPublication(ctx context.Context, c *checkup) {
	config := c.app.Config
	if c.ledger == nil || config.DataHub.URL == "" {
		return
	}
	pending, err := (&publish.Publisher{Ledger: c.ledger, URL: config.DataHub.URL, Settings: config.Publish}).Backlog(ctx, 5)
	switch {
	case err != nil:
		c.unreachable("publish", err)
	case pending.Unread+pending.Waiting > 0:
		c.warn("publish", "pending: %s; serve or counterfoil publish does that", describeBacklog(pending))
	default:
		c.ok("publish", "nothing is waiting (%s)", describePublishing(config.Publish))
	}
	for _, cause := range pending.Outages {
		c.warn("publish", "the last attempt failed: %s", safe(cause))
	}
	if pending.Failed > 0 {
		c.fail("publish", "%s failed for good; remove the cause, then run counterfoil publish --recheck", count(pending.Failed, "job"))
	}
	for _, job := range pending.Troubled {
		c.troubledJob(job)
	}
}

func (c *checkup) troubledJob(job jobs.Job) {
	say := c.warn
	if job.Failed {
		say = c.fail
	}
	_, name := subjectOf(job.Kind, job.Name)
	say("publish", "could not %s %s: %s", jobVerbs[job.Kind], name, safe(job.Cause))
}
