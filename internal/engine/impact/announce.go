package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/writeback"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/webhook"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

const (
	maxAnnounced = 100
	// ownerPatience bounds how long the catalog can hold up a notification.
	ownerPatience = 5 * time.Second
)

type announcement struct {
	Type string `json:"type"`
	// Text is what Slack shows.
	Text        string               `json:"text"`
	Campaign    string               `json:"campaign"`
	Receipt     string               `json:"receipt"`
	Asset       string               `json:"asset"`
	Changes     []materiality.Change `json:"changes"`
	MoreChanges int                  `json:"more_changes,omitzero"`
	Counts      Counts               `json:"counts"`
	Quarantined int                  `json:"quarantined"`
	Incident    string               `json:"incident,omitempty"`
	Owners      []string             `json:"owners"`
}

// announce tells the webhook of a campaign. Its id keeps a repeat recognisable.
func (e *Engine) announce(ctx context.Context, c *campaign, _ int64) error {
	listed := min(len(c.Changes), maxAnnounced)
	a := announcement{
		Type: "campaign.opened", Campaign: c.ID, Receipt: c.Receipt, Asset: c.Asset, Changes: c.Changes[:listed],
		MoreChanges: len(c.Changes) - listed, Counts: c.Counts, Quarantined: c.Quarantined, Owners: e.owners(ctx, c.Asset),
	}
	if e.DataHub != nil {
		a.Incident = IncidentURN(c.Asset)
	}
	text := fmt.Sprintf("Agent decisions in quarantine: %d (%s).\n%s: %s\n", c.Quarantined, c.Counts, writeback.CodeSpan(c.Asset), c.Describe(writeback.CodeSpan))
	if len(a.Owners) > 0 {
		text += "Owners: " + writeback.CodeSpan(strings.Join(a.Owners, ", ")) + "\n"
	}
	a.Text = webhook.EscapeText(text + "See `counterfoil campaigns " + hashid.Short(c.ID) + "`")
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return e.Webhook.Send(ctx, c.ID, body)
}

// owners gives none if the catalog cannot be read: the news matters more.
func (e *Engine) owners(ctx context.Context, asset string) (owners []string) {
	if e.Catalog == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	if assets, _ := e.Catalog.Assets(ctx, asset); assets[asset] != nil {
		for _, owner := range assets[asset].Owners {
			owners = append(owners, owner.URN)
		}
	}
	slices.Sort(owners)
	return slices.Compact(owners)
}

// Describe says in a few words what changed. Quote makes a field's name safe to show.
func (s *Summary) Describe(quote func(string) string) string {
	const maxFields = 3
	var clauses []string
	for _, kind := range change.Kinds() {
		var fields []string
		var ended, found bool
		for _, each := range s.Changes {
			if each.Kind != kind {
				continue
			}
			found = true
			ended = !each.Until.IsZero()
			if each.Field != "" {
				fields = append(fields, quote(each.Field))
			}
		}
		clause := strings.TrimSpace(string(kind) + " " + strings.Join(fields[:min(len(fields), maxFields)], ", "))
		if len(fields) > maxFields {
			clause += fmt.Sprintf(" and %d more", len(fields)-maxFields)
		}
		if ended {
			clause += " (ended)"
		}
		if found {
			clauses = append(clauses, clause)
		}
	}
	return strings.Join(clauses, "; ")
}

// String gives the counts that call for attention.
func (c Counts) String() string {
	unknown := fmt.Sprint(c.Unknown)
	if c.MoreUnknown {
		unknown = "over " + unknown
	}
	return fmt.Sprintf("%d stale, %d at-risk, %s unknown", c.Stale, c.AtRisk, unknown)
}
