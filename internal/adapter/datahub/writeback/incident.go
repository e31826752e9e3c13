package writeback

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// maxDescribed bounds the campaigns that an incident's description lists.
const maxDescribed = 20

// A Marker shows quarantine in DataHub. It implements [impact.Marker].
type Marker struct {
	Client *datahub.Client
	// Publish, unless it is nil, lets a quarantine create its run's Document.
	Publish *datahub.PublishOptions
	// Summaries, unless it is nil, keeps rolling Documents and agents' incidents in step.
	Summaries *Summaries
}

// MarkAsset makes the asset's incident say what all its campaigns hold in
// quarantine, and resolves it when that is nothing.
func (m *Marker) MarkAsset(ctx context.Context, asset string, open []impact.Campaign) error {
	incident := impact.IncidentURN(asset)
	if incident == "" {
		return nil
	}
	if len(open) == 0 {
		return ResolveIncident(ctx, m.Client, incident, "FIXED", "No decision is in quarantine for this asset any more.")
	}
	receipts, err := m.someQuarantined(ctx, &open[0])
	if err != nil {
		return err
	}
	return raise(ctx, m.Client, &alarm{
		incident: incident, entity: asset, title: "Agent decisions are in quarantine after a change",
		text: describeCampaigns(open, receipts), campaigns: []string{open[0].ID}, since: open[len(open)-1].OccurredAt(), priority: priority(open),
	})
}

// someQuarantined returns the latest runs that a campaign holds, if they get Documents.
func (m *Marker) someQuarantined(ctx context.Context, c *impact.Campaign) (receipts []string, err error) {
	if m.Publish == nil || m.Summaries == nil {
		return nil, nil
	}
	for _, state := range c.Quarantine {
		_, findings, err := impact.FindingsInState(ctx, m.Summaries.Ledger, c, state, math.MaxInt64, maxMentions)
		if err != nil {
			return nil, err
		}
		for _, f := range findings {
			if f.Quarantined && len(receipts) < maxMentions {
				receipts = append(receipts, f.Receipt)
			}
		}
	}
	return receipts, nil
}

// An alarm is what an active incident says.
type alarm struct {
	incident, entity, title, text string
	// campaigns are those in the text that reopen the incident, unless a person who resolved it saw them.
	campaigns []string
	since     time.Time
	priority  int
}

// raise leaves the stage, priority and assignees of an active incident to people.
func raise(ctx context.Context, client *datahub.Client, a *alarm) error {
	// DataHub would create an entity that an incident names.
	if found, err := client.Get(ctx, []string{a.entity}); len(found) == 0 {
		return err
	}
	if urn.IsOfAI(a.entity) {
		if supported, err := client.HasAgents(ctx); !supported {
			return err
		}
	}
	return Converge(ctx, client, "incidentInfo", []string{a.incident}, func(_ string, info Object) bool {
		var status Object
		info.Get("status", &status)
		unseen := slices.ContainsFunc(a.campaigns, func(id string) bool { return !strings.Contains(info.Text("description"), id) })
		if !isActive(info) && !unseen && !resolvedByUs(status) {
			return false
		}
		changed := info.SetAll(map[string]any{
			"type": "CUSTOM", "customType": "COUNTERFOIL", "entities": []string{a.entity}, "title": a.title, "description": a.text,
		})
		if isActive(info) {
			return changed
		}
		at := max(a.since.UnixMilli(), 0)
		info.SetAll(map[string]any{"created": Stamp{Time: at, Actor: Actor}, "startedAt": at, "priority": a.priority})
		return SetIncidentStatus(info, "ACTIVE", "TRIAGE", "")
	})
}

func resolvedByUs(status Object) bool {
	var updated Stamp
	status.Get("lastUpdated", &updated)
	return updated.Actor == Actor
}

// These are DataHub's priorities.
const (
	high   = 1
	medium = 2
)

// priority is high if any run is stale.
func priority(open []impact.Campaign) int {
	if slices.ContainsFunc(open, func(c impact.Campaign) bool { return c.Counts.Stale > 0 }) {
		return high
	}
	return medium
}

func describeCampaigns(open []impact.Campaign, receipts []string) string {
	var text strings.Builder
	text.WriteString("Decisions of AI agents rest on this asset as it was before these changes, and are in quarantine.\n\n")
	for _, c := range open[:min(len(open), maxDescribed)] {
		fmt.Fprintf(&text, "- %s, %s: %s. `%s`\n", c.OccurredAt().Format(time.RFC3339), c.Describe(markup.CodeSpan), c.Counts, c.ID)
	}
	if len(open) > maxDescribed {
		fmt.Fprintf(&text, "- and %d earlier campaigns\n", len(open)-maxDescribed)
	}
	return text.String() + pointTo(receipts)
}

// pointTo ends an incident's description.
func pointTo(receipts []string) (text string) {
	links := make([]string, len(receipts))
	for i, id := range receipts {
		links[i] = datahub.Link(id)
	}
	if len(links) > 0 {
		text = "\nThe latest of them: " + strings.Join(links, ", ") + ".\n"
	}
	return text + "\n`counterfoil campaigns ID` lists the decisions, each with its reason.\n"
}
