package writeback

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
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
}

// MarkAsset makes the asset's incident say what all its campaigns hold in
// quarantine, and resolves it when that is nothing.
func (m *Marker) MarkAsset(ctx context.Context, asset string, open []impact.Campaign) error {
	incident := impact.IncidentURN(asset)
	if incident == "" {
		return nil
	}

	// DataHub would create an asset that an incident names.
	if found, err := m.Client.Get(ctx, []string{asset}); err != nil || len(found) == 0 && len(open) > 0 {
		return err
	}
	return Converge(ctx, m.Client, "incidentInfo", []string{incident}, func(_ string, info Object) bool {
		status := Object{}
		info.Get("status", &status)
		active := status.Text("state") == "ACTIVE"
		if len(open) == 0 {
			return active && SetIncidentStatus(info, "RESOLVED", "FIXED", "No decision is in quarantine for this asset any more.")
		}
		// Whoever resolved it has seen these campaigns, and only a new one reopens it.
		dismissed := !active && strings.Contains(info.Text("description"), open[0].ID) && !resolvedByUs(status)
		if dismissed {
			return false
		}
		changed := describeIncident(info, open)
		if !active {
			at := open[len(open)-1].OccurredAt().UnixMilli()
			info.Set("created", Stamp{Time: at, Actor: Actor})
			info.Set("startedAt", at)
			info.Set("priority", priority(open))
			return SetIncidentStatus(info, "ACTIVE", "TRIAGE", "")
		}
		return changed
	})
}

func resolvedByUs(status Object) bool {
	var updated Stamp
	status.Get("lastUpdated", &updated)
	return updated.Actor == Actor
}

// priority is DataHub's high if any run is stale, and otherwise its medium.
func priority(open []impact.Campaign) int {
	if slices.ContainsFunc(open, func(c impact.Campaign) bool { return c.Counts.Stale > 0 }) {
		return 1
	}
	return 2
}

// describeIncident leaves the stage, priority and assignees to people.
func describeIncident(info Object, open []impact.Campaign) (changed bool) {
	var text strings.Builder
	text.WriteString("Decisions of AI agents rest on this asset as it was before these changes, and are in quarantine.\n\n")
	for _, c := range open[:min(len(open), maxDescribed)] {
		fmt.Fprintf(&text, "- %s, %s: %s. `%s`\n", c.OccurredAt().Format(time.RFC3339), c.Describe(markup.CodeSpan), c.Counts, c.ID)
	}
	if len(open) > maxDescribed {
		fmt.Fprintf(&text, "- and %d earlier campaigns\n", len(open)-maxDescribed)
	}
	text.WriteString("\n`counterfoil campaigns ID` lists the decisions, each with its reason.\n")
	for name, value := range map[string]any{
		"type": "CUSTOM", "customType": "COUNTERFOIL", "entities": []string{open[0].Asset},
		"title": "Agent decisions are in quarantine after a change", "description": text.String(),
	} {
		changed = info.Set(name, value) || changed
	}
	return changed
}
