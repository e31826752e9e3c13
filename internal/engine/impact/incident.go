package impact

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// maxDescribed bounds the campaigns that an incident's description lists.
const maxDescribed = 20

// incidentTypes are the types of entity that DataHub lets an incident be about.
var incidentTypes = []string{"dataset", "chart", "dashboard", "dataFlow", "dataJob"}

// IncidentURN returns the one incident that an asset can have of ours, or "" if
// DataHub has no incidents for its type.
func IncidentURN(asset string) string {
	if !slices.Contains(incidentTypes, urn.Type(asset)) {
		return ""
	}
	sum := sha256.Sum256([]byte(asset))
	return urn.New("incident", fmt.Sprintf("counterfoil.%x", sum[:16]))
}

// writeIncident makes the asset's incident say what all its campaigns hold in
// quarantine, and resolves it when that is nothing.
func (e *Engine) writeIncident(ctx context.Context, c *campaign, _ int64) error {
	incident := IncidentURN(c.Asset)
	if incident == "" {
		return nil
	}
	open, err := load(ctx, e.Ledger, ledger.CampaignFilter{Asset: c.Asset, Quarantining: true})
	if err != nil {
		return err
	}
	// DataHub would create an asset that an incident names.
	if found, err := e.DataHub.Get(ctx, []string{c.Asset}); err != nil || len(found) == 0 && len(open) > 0 {
		return err
	}
	return writeback.Converge(ctx, e.DataHub, "incidentInfo", []string{incident}, func(_ string, info writeback.Object) bool {
		status := writeback.Object{}
		info.Get("status", &status)
		active := status.Text("state") == "ACTIVE"
		if len(open) == 0 {
			return active && writeback.SetIncidentStatus(info, "RESOLVED", "FIXED", "No decision is in quarantine for this asset any more.")
		}
		// Whoever resolved it has seen these campaigns, and only a new one reopens it.
		dismissed := !active && strings.Contains(info.Text("description"), open[0].ID) && !resolvedByUs(status)
		if dismissed {
			return false
		}
		changed := describeIncident(info, open)
		if !active {
			at := open[len(open)-1].OccurredAt().UnixMilli()
			info.Set("created", writeback.Stamp{Time: at, Actor: writeback.Actor})
			info.Set("startedAt", at)
			info.Set("priority", priority(open))
			return writeback.SetIncidentStatus(info, "ACTIVE", "TRIAGE", "")
		}
		return changed
	})
}

func resolvedByUs(status writeback.Object) bool {
	var updated writeback.Stamp
	status.Get("lastUpdated", &updated)
	return updated.Actor == writeback.Actor
}

// priority is DataHub's high if any run is stale, and otherwise its medium.
func priority(open []*campaign) int {
	if slices.ContainsFunc(open, func(c *campaign) bool { return c.Counts.Stale > 0 }) {
		return 1
	}
	return 2
}

// describeIncident leaves the stage, priority and assignees to people.
func describeIncident(info writeback.Object, open []*campaign) (changed bool) {
	var text strings.Builder
	text.WriteString("Decisions of AI agents rest on this asset as it was before these changes, and are in quarantine.\n\n")
	for _, c := range open[:min(len(open), maxDescribed)] {
		fmt.Fprintf(&text, "- %s, %s: %s. `%s`\n", c.OccurredAt().Format(time.RFC3339), c.Describe(writeback.CodeSpan), c.Counts, c.ID)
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
