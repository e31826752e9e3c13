package schemagate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

var endings = map[string]string{
	"":         "The change no longer needs a review.",
	Upheld:     "The block was upheld.",
	Overridden: "The block was overridden, with a reason.",
	Expanded:   "The expand phase of a migration was run in place of the change.",
	Migrated:   "Both phases of a migration were run in place of the change.",
}

// mirror makes DataHub say where a review is: tags and an incident while it is
// open, and a Document for the decision that ends it.
func (g *Gate) mirror(ctx context.Context, proposal string) error {
	r, err := g.review(ctx, proposal)
	if err != nil {
		return err
	}
	state, by := r.settled()
	if by == nil {
		return nil
	}
	var assets []string
	for _, change := range by.Changes {
		assets = including(assets, change.Dataset)
	}
	// DataHub would create an asset that an incident names.
	exists, err := g.DataHub.Exists(ctx, assets...)
	if err != nil {
		return err
	}
	missing := func(asset string) bool { return !exists[asset] }
	var wanted map[string][]string
	var contained []string
	if state == Pending {
		wanted = by.Tags
		contained = slices.DeleteFunc(slices.Clone(by.Contained), missing)
	}
	if err := g.mirrorTags(ctx, proposal, wanted); err != nil {
		return err
	}
	if err := g.mirrorIncident(ctx, by, state, contained); err != nil || state == Pending || state == "" {
		return err
	}
	return g.writeDecision(ctx, by, state, slices.DeleteFunc(assets, missing))
}

// mirrorTags takes a tag off only with the last review that wants it there.
func (g *Gate) mirrorTags(ctx context.Context, proposal string, wanted map[string][]string) error {
	before, err := g.Ledger.HeldTags(ctx, proposal)
	if err != nil {
		return err
	}
	for _, held := range before {
		if slices.Contains(wanted[held.Asset], held.Tag) {
			continue
		}
		if !held.Shared {
			if err := writeback.SetTag(ctx, g.DataHub, held.Asset, held.Tag, false); err != nil {
				return err
			}
		}
		if err := g.Ledger.HoldTag(ctx, proposal, held.Asset, held.Tag, false); err != nil {
			return err
		}
	}
	for asset, tags := range wanted {
		for _, tag := range tags {
			if err := g.Ledger.HoldTag(ctx, proposal, asset, tag, true); err != nil {
				return err
			}
			if err := writeback.SetTag(ctx, g.DataHub, asset, tag, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g *Gate) mirrorIncident(ctx context.Context, o *option, state string, assets []string) error {
	incident := urn.New("incident", "counterfoil.proposal."+o.proposal()[:32])
	return writeback.Converge(ctx, g.DataHub, "incidentInfo", []string{incident}, func(_ string, info writeback.Object) (changed bool) {
		status := writeback.Object{}
		info.Get("status", &status)
		active := status.Text("state") == "ACTIVE"
		if len(assets) == 0 {
			stage := "FIXED"
			if state == Upheld {
				stage = "NO_ACTION_REQUIRED"
			}
			return active && writeback.SetIncidentStatus(info, "RESOLVED", stage, endings[state])
		}
		changed = setAll(info, map[string]any{
			"type": "CUSTOM", "customType": "COUNTERFOIL_CHANGE", "entities": assets, "title": "A schema change is contained, and waits for a review",
			"description": o.markdown() + fmt.Sprintf("\n`counterfoil plans %s` shows it.\n", hashid.Short(o.ID)),
			"created":     writeback.Stamp{Time: o.Created.UnixMilli(), Actor: writeback.Actor},
		})
		return !active && writeback.SetIncidentStatus(info, "ACTIVE", "TRIAGE", "") || changed
	})
}

func setAll(aspect writeback.Object, members map[string]any) (changed bool) {
	for name, value := range members {
		changed = aspect.Set(name, value) || changed
	}
	return changed
}

func (o *option) markdown() string {
	var b strings.Builder
	for _, change := range o.Changes[:min(len(o.Changes), maxRows)] {
		fmt.Fprintf(&b, "- Line %d: %s\n", change.Line, writeback.CodeSpan(change.Does))
	}
	if len(o.Changes) > maxRows {
		fmt.Fprintf(&b, "- and %d more\n", len(o.Changes)-maxRows)
	}
	fmt.Fprintf(&b, "\nRequested by %s. Rules: %s.\n", writeback.CodeSpan(o.Plan.Requester), writeback.CodeSpan(strings.Join(o.Rules, ", ")))
	if o.Score != nil {
		fmt.Fprintf(&b, "\nRisk: %s.\n", o.risk())
	}
	return b.String()
}

// writeDecision names the signed receipts, since a Document proves nothing itself.
func (g *Gate) writeDecision(ctx context.Context, o *option, state string, assets []string) error {
	reviewers := o.reviewers()
	decisions, err := g.Ledger.Get(ctx, slices.Collect(maps.Values(reviewers))...)
	if err != nil {
		return err
	}
	text := endings[state] + "\n\n" + o.markdown() + "\n"
	at := o.Created
	names := slices.Sorted(maps.Keys(reviewers))
	for _, name := range names {
		if decision := decisions[reviewers[name]]; decision != nil {
			text += fmt.Sprintf("- Decided by %s at %s: `%s`\n", writeback.CodeSpan(name), decision.Recorded.UTC().Format(time.RFC3339), decision.ID)
			if decision.Recorded.After(at) {
				at = decision.Recorded
			}
		}
	}
	text += fmt.Sprintf("- Plan: `%s`\n- Verdict: `%s`\n\n`counterfoil export ID` hands over each signed receipt.\n", o.ID, o.verdict)
	stamp := writeback.Stamp{Time: at.UnixMilli(), Actor: writeback.Actor}
	related := []map[string]string{}
	for _, asset := range assets {
		related = append(related, map[string]string{"asset": asset})
	}
	document := []string{urn.New("document", "counterfoil.decision."+hashid.Digits(o.ID))}
	err = writeback.Converge(ctx, g.DataHub, "documentInfo", document, func(_ string, info writeback.Object) bool {
		properties := map[string]string{}
		info.Get("customProperties", &properties)
		maps.Copy(properties, map[string]string{
			"counterfoil.state": state, "counterfoil.plan": o.ID, "counterfoil.verdict": o.verdict, "counterfoil.reviewers": strings.Join(names, ", "),
		})
		return setAll(info, map[string]any{
			"title": fmt.Sprintf("Schema change %s: %s", hashid.Short(o.proposal()), state), "contents": map[string]string{"text": text},
			"status": map[string]string{"state": "PUBLISHED"}, "created": stamp, "lastModified": stamp, "relatedAssets": related, "customProperties": properties,
		})
	})
	if err != nil {
		return err
	}
	return writeback.Converge(ctx, g.DataHub, "subTypes", document, func(_ string, types writeback.Object) bool {
		var names []string
		types.Get("typeNames", &names)
		return !slices.Contains(names, "Decision") && types.Set("typeNames", append(names, "Decision"))
	})
}
