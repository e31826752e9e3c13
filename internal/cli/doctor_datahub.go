package cli

import (
	"context"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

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
	if err != nil {
		c.fail("catalog", "%v", err)
		return
	}
	if _, err := catalog.NewResolver(source, config.Catalog.Settings); err != nil {
		c.fail("catalog", "%v", err)
		return
	}
	if len(config.Catalog.Files) == 0 {
		c.ok("catalog", "DataHub's own")
		return
	}
	names := safe(sources.Names(config.Catalog.Files))
	switch datasets, err := source.Datasets(ctx); {
	case err != nil:
		c.unreachable("catalog", err)
	case len(datasets) == 0:
		c.warn("catalog", "there is no dataset in %s, so no table can be resolved", names)
	default:
		c.ok("catalog", "%s in %s", count(len(datasets), "dataset"), names)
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
