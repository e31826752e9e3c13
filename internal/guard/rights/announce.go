package rights

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

const (
	maxAnnounced = 500
	ownerTimeout = time.Minute
)

type announcement struct {
	Type string `json:"type"`
	// Text is what Slack shows.
	Text string `json:"text"`
	summary
	Source     string           `json:"source_urn"`
	Plan       string           `json:"plan"`
	Receipt    string           `json:"receipt"`
	Status     string           `json:"status"`
	Owners     []string         `json:"owners"`
	Assets     []announcedAsset `json:"assets"`
	MoreAssets int              `json:"more_assets,omitzero"`
}

type announcedAsset struct {
	URN     string   `json:"urn"`
	Status  string   `json:"status"`
	Reasons []string `json:"residual_reasons"`
	Owners  []string `json:"owners"`
}

// announce tells the webhook who owns what. If the catalog cannot say, the news
// goes without the owners.
func (c *Dispatcher) announce(ctx context.Context, o *Outcome) error {
	assets, urns := o.Concerned()
	var described map[string]*catalog.Asset
	if c.Catalog != nil {
		limited, cancel := context.WithTimeout(ctx, ownerTimeout)
		defer cancel()
		described, _ = c.Catalog.Assets(limited, urns...)
	}
	message := announcement{
		Type: "rights.finished", summary: o.summary, Source: o.Assets[0].URN, Plan: o.Plan, Receipt: o.ID, Status: o.Status,
		MoreAssets: max(len(assets)-maxAnnounced, 0),
	}
	// If the list is cut, what needs a person stays in it.
	slices.SortStableFunc(assets, func(a, b *AssetOutcome) int { return min(len(b.Reasons), 1) - min(len(a.Reasons), 1) })
	for i, a := range assets {
		listed := announcedAsset{URN: a.URN, Status: a.Status, Reasons: a.Reasons}
		if asset := described[a.URN]; asset != nil {
			for _, owner := range asset.Owners {
				listed.Owners = append(listed.Owners, owner.URN)
			}
		}
		message.Owners = append(message.Owners, listed.Owners...)
		if i < maxAnnounced {
			message.Assets = append(message.Assets, listed)
		}
	}
	slices.Sort(message.Owners)
	message.Owners = slices.Compact(message.Owners)
	text := fmt.Sprintf("Rights event %s on %s: %s (%s).\n", markup.CodeSpan(o.EventID), markup.CodeSpan(message.Source), o.Status, o.Tally())
	if len(message.Owners) > 0 {
		text += "Owners: " + markup.CodeSpan(strings.Join(message.Owners, ", ")) + "\n"
	}
	message.Text = markup.EscapeSlack(fmt.Sprintf("%sSee `counterfoil rights report %s`. %s", text, hashid.Short(o.Plan), Disclaimer))
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return c.Notifier.Send(ctx, o.ID, body)
}

// Tally counts the assets other than the source by status.
func (o *Outcome) Tally() string {
	counts := map[string]int{}
	for _, a := range o.Assets[1:] {
		counts[a.Status]++
	}
	parts := []string{}
	for _, status := range []string{Contained, Undone, Held, Irreversible, Escalated, Residual, Allowed} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[status], status))
		}
	}
	if len(parts) == 0 {
		return "no descendants"
	}
	return strings.Join(parts, ", ")
}
