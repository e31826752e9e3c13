package impact

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/urn"
)

const (
	actor = "urn:li:corpuser:counterfoil"
	// maxDescribed bounds the campaigns that an incident's description lists.
	maxDescribed = 20
)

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

type stamp struct {
	Time  int64  `json:"time"`
	Actor string `json:"actor"`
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
	return converge(ctx, e.DataHub, "incidentInfo", []string{incident}, func(_ string, info object) bool {
		status := object{}
		info.get("status", &status)
		active := status.text("state") == "ACTIVE"
		if len(open) == 0 {
			return active && setStatus(info, "RESOLVED", "FIXED", "No decision is in quarantine for this asset any more.")
		}
		// Whoever resolved it has seen these campaigns, and only a new one reopens it.
		dismissed := !active && strings.Contains(info.text("description"), open[0].ID) && !resolvedByUs(status)
		if dismissed {
			return false
		}
		changed := describeIncident(info, open)
		if !active {
			at := open[len(open)-1].OccurredAt().UnixMilli()
			info.set("created", stamp{at, actor})
			info.set("startedAt", at)
			info.set("priority", priority(open))
			return setStatus(info, "ACTIVE", "TRIAGE", "")
		}
		return changed
	})
}

func resolvedByUs(status object) bool {
	var updated stamp
	status.get("lastUpdated", &updated)
	return updated.Actor == actor
}

func setStatus(info object, state, stage, message string) bool {
	status := map[string]any{"state": state, "stage": stage, "lastUpdated": stamp{time.Now().UnixMilli(), actor}}
	if message != "" {
		status["message"] = message
	}
	return info.set("status", status)
}

// priority is DataHub's high if any run is stale, and otherwise its medium.
func priority(open []*campaign) int {
	if slices.ContainsFunc(open, func(c *campaign) bool { return c.Counts.Stale > 0 }) {
		return 1
	}
	return 2
}

// describeIncident leaves the stage, priority and assignees to people.
func describeIncident(info object, open []*campaign) (changed bool) {
	var text strings.Builder
	text.WriteString("Decisions of AI agents rest on this asset as it was before these changes, and are in quarantine.\n\n")
	for _, c := range open[:min(len(open), maxDescribed)] {
		fmt.Fprintf(&text, "- %s, %s: %s. `%s`\n", c.OccurredAt().Format(time.RFC3339), c.Describe(codeSpan), c.Counts, c.ID)
	}
	if len(open) > maxDescribed {
		fmt.Fprintf(&text, "- and %d earlier campaigns\n", len(open)-maxDescribed)
	}
	text.WriteString("\n`counterfoil campaigns ID` lists the decisions, each with its reason.\n")
	for name, value := range map[string]any{
		"type": "CUSTOM", "customType": "COUNTERFOIL", "entities": []string{open[0].Asset},
		"title": "Agent decisions are in quarantine after a change", "description": text.String(),
	} {
		changed = info.set(name, value) || changed
	}
	return changed
}
