package schemagate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// A Marker shows reviews in a catalog.
type Marker interface {
	Exists(ctx context.Context, urns ...string) (map[string]bool, error)
	SetTag(ctx context.Context, asset, tag string, on bool) error
	SetIncident(context.Context, Incident) error
	WriteDecision(context.Context, Decision) error
}

// An Incident is a proposal that is contained. With no assets it is over, as Ending says.
type Incident struct {
	Proposal, Text, Ending string
	Assets                 []string
	Created                time.Time
	Upheld                 bool
}

// A Decision is how the review of a proposal ended.
type Decision struct {
	Proposal, Plan, Verdict, State, Text string
	Reviewers, Assets                    []string
	At                                   time.Time
}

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
	exists, err := g.Marker.Exists(ctx, assets...)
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
	// A tag that cannot be written must not hold up the incident.
	untagged := g.mirrorTags(ctx, proposal, wanted)
	incident := Incident{
		Proposal: proposal, Assets: contained, Created: by.Created, Upheld: state == Upheld, Ending: endings[state],
		Text: by.markdown() + fmt.Sprintf("\n`counterfoil plans %s` shows it.\n", hashid.Short(by.ID)),
	}
	if err := g.Marker.SetIncident(ctx, incident); err != nil || state == Pending || state == "" {
		return cmp.Or(err, untagged)
	}
	return cmp.Or(g.writeDecision(ctx, by, state, slices.DeleteFunc(assets, missing)), untagged)
}

// mirrorTags takes a tag off only with the last review that wants it there.
func (g *Gate) mirrorTags(ctx context.Context, proposal string, wanted map[string][]string) error {
	before, err := reviewTags(ctx, g.Ledger, proposal)
	if err != nil {
		return err
	}
	for _, held := range before {
		if slices.Contains(wanted[held.Asset], held.Tag) {
			continue
		}
		if !held.Shared {
			if err := g.Marker.SetTag(ctx, held.Asset, held.Tag, false); err != nil {
				return err
			}
		}
		if err := setReviewTag(ctx, g.Ledger, proposal, held.Asset, held.Tag, false); err != nil {
			return err
		}
	}
	for asset, tags := range wanted {
		for _, tag := range tags {
			if err := setReviewTag(ctx, g.Ledger, proposal, asset, tag, true); err != nil {
				return err
			}
			if err := g.Marker.SetTag(ctx, asset, tag, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *option) markdown() string {
	var b strings.Builder
	for _, change := range o.Changes[:min(len(o.Changes), maxRows)] {
		fmt.Fprintf(&b, "- %s\n", atLine("Line", change.Line, markup.CodeSpan(change.Does)))
	}
	if len(o.Changes) > maxRows {
		fmt.Fprintf(&b, "- and %d more\n", len(o.Changes)-maxRows)
	}
	fmt.Fprintf(&b, "\nRequested by %s. Rules: %s.\n", markup.CodeSpan(o.Plan.Requester), markup.CodeSpan(strings.Join(o.Rules, ", ")))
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
			text += fmt.Sprintf("- Decided by %s at %s: `%s`\n", markup.CodeSpan(name), decision.Recorded.UTC().Format(time.RFC3339), decision.ID)
			if decision.Recorded.After(at) {
				at = decision.Recorded
			}
		}
	}
	text += fmt.Sprintf("- Plan: `%s`\n- Verdict: `%s`\n\n`counterfoil export ID` hands over each signed receipt.\n", o.ID, o.verdict)
	return g.Marker.WriteDecision(ctx, Decision{
		Proposal: o.proposal(), Plan: o.ID, Verdict: o.verdict, State: state, Text: text, Reviewers: names, Assets: assets, At: at,
	})
}
