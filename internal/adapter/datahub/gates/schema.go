package gates

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

// Exists implements [schemagate.Marker].
func (w *Writer) Exists(ctx context.Context, urns ...string) (map[string]bool, error) {
	return w.Client.Exists(ctx, urns...)
}

// SetTag implements [schemagate.Marker].
func (w *Writer) SetTag(ctx context.Context, asset, tag string, on bool) error {
	tag = urn.New("tag", tag)
	wanted := ""
	if on {
		wanted = tag
	}
	return finalIfDropped(writeback.SetTags(ctx, w.Client, []string{asset}, func(string) string { return wanted }, "", tag))
}

// SetIncident implements [schemagate.Marker].
func (w *Writer) SetIncident(ctx context.Context, i schemagate.Incident) error {
	incident := urn.New("incident", "counterfoil.proposal."+i.Proposal[:32])
	if len(i.Assets) == 0 {
		stage := "FIXED"
		if i.Upheld {
			stage = "NO_ACTION_REQUIRED"
		}
		return writeback.ResolveIncident(ctx, w.Client, incident, stage, i.Ending)
	}
	return writeback.Converge(ctx, w.Client, "incidentInfo", []string{incident}, func(_ string, info writeback.Object) (changed bool) {
		status := writeback.Object{}
		info.Get("status", &status)
		active := status.Text("state") == "ACTIVE"
		changed = info.SetAll(map[string]any{
			"type": "CUSTOM", "customType": "COUNTERFOIL_CHANGE", "entities": i.Assets, "title": "A schema change is contained, and waits for a review",
			"description": i.Text,
			"created":     writeback.Stamp{Time: i.Created.UnixMilli(), Actor: writeback.Actor},
		})
		return !active && writeback.SetIncidentStatus(info, "ACTIVE", "TRIAGE", "") || changed
	})
}

// WriteDecision implements [schemagate.Marker].
func (w *Writer) WriteDecision(ctx context.Context, d schemagate.Decision) error {
	stamp := writeback.Stamp{Time: d.At.UnixMilli(), Actor: writeback.Actor}
	related := []map[string]string{}
	for _, asset := range d.Assets {
		related = append(related, map[string]string{"asset": asset})
	}
	document := []string{urn.New("document", "counterfoil.decision."+hashid.Digits(d.Plan))}
	err := writeback.Converge(ctx, w.Client, "documentInfo", document, func(_ string, info writeback.Object) bool {
		properties := map[string]string{}
		info.Get("customProperties", &properties)
		maps.Copy(properties, map[string]string{
			"counterfoil.state": d.State, "counterfoil.plan": d.Plan, "counterfoil.verdict": d.Verdict, "counterfoil.reviewers": strings.Join(d.Reviewers, ", "),
		})
		return info.SetAll(map[string]any{
			"title": fmt.Sprintf("Schema change %s: %s", hashid.Short(d.Proposal), d.State), "contents": map[string]string{"text": d.Text},
			"status": map[string]string{"state": "PUBLISHED"}, "created": stamp, "lastModified": stamp, "relatedAssets": related, "customProperties": properties,
		})
	})
	if err != nil {
		return err
	}
	return writeback.Converge(ctx, w.Client, "subTypes", document, func(_ string, types writeback.Object) bool {
		var names []string
		types.Get("typeNames", &names)
		return !slices.Contains(names, "Decision") && types.Set("typeNames", append(names, "Decision"))
	})
}
