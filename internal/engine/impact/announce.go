package impact

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/markup"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

const (
	maxAnnounced = 100
	// ownerTimeout bounds how long the catalog can hold up a notification.
	ownerTimeout = 5 * time.Second
)

// What the webhook hears of after a campaign has opened.
const (
	eventGrew   = "grew"
	eventClosed = "closed"
)

// isNews reports whether the campaign's growth is worth a message. One that is large
// would otherwise send one for each late run.
func (c *campaign) isNews() bool {
	const few = 100
	return c.Quarantined <= few || c.Quarantined-c.Told >= c.Told/10
}

type announcement struct {
	Type string `json:"type"`
	// Text is what Slack shows.
	Text        string              `json:"text"`
	Campaign    string              `json:"campaign"`
	Receipt     string              `json:"receipt"`
	Asset       string              `json:"asset"`
	Changes     []materiality.Cause `json:"changes"`
	Recall      *statement.Recall   `json:"recall,omitzero"`
	Link        string              `json:"link,omitempty"`
	MoreChanges int                 `json:"more_changes,omitzero"`
	Counts      statement.Counts    `json:"counts"`
	Quarantined int                 `json:"quarantined"`
	Incident    string              `json:"incident,omitempty"`
	Owners      []string            `json:"owners"`
}

// announce tells the webhook of a campaign. Its id keeps a repeat recognisable.
func (e *Engine) announce(ctx context.Context, c *campaign, t target) error {
	listed := min(len(c.Changes), maxAnnounced)
	a := announcement{
		Type: "campaign." + cmp.Or(t.event, "opened"), Recall: c.Recall, Campaign: c.ID, Receipt: c.Receipt, Asset: c.Asset, Changes: c.Changes[:listed],
		MoreChanges: len(c.Changes) - listed, Counts: c.Counts, Quarantined: c.Quarantined, Owners: e.owners(ctx, c.Asset),
	}
	if e.Marker != nil {
		a.Incident = IncidentURN(c.Asset)
	}
	if e.Settings.ConsoleURL != "" {
		a.Link = strings.TrimRight(e.Settings.ConsoleURL, "/") + "/campaigns/" + hashid.Digits(c.ID)
	}
	text := map[string]string{eventGrew: "A campaign has grown. ", eventClosed: "A campaign has closed. "}[t.event]
	text += fmt.Sprintf("Agent decisions in quarantine: %d (%s).\n", c.Quarantined, c.Counts)
	if c.Asset != "" {
		text += markup.CodeSpan(c.Asset) + ": "
	}
	text += c.Describe(markup.CodeSpan) + "\n"
	if len(a.Owners) > 0 {
		text += "Owners: " + markup.CodeSpan(strings.Join(a.Owners, ", ")) + "\n"
	}
	a.Text = markup.EscapeSlack(text + "See " + cmp.Or(a.Link, "`counterfoil campaigns "+hashid.Short(c.ID)+"`"))
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	id := c.ID
	if t.event != "" {
		id = fmt.Sprintf("%s:%d:%s", c.ID, t.part, t.event)
	}
	return e.Notifier.Send(ctx, id, body)
}

// owners returns none if the catalog cannot be read, so that the notification still goes out.
func (e *Engine) owners(ctx context.Context, asset string) (owners []string) {
	if e.Catalog == nil || asset == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, ownerTimeout)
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
	if s.Recall != nil {
		return s.describeRecall(quote)
	}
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

// IncidentURN returns the one incident that an asset can have of ours, or "" if
// DataHub has no incidents for its type.
func IncidentURN(asset string) string {
	if !urn.TakesIncidents(asset) {
		return ""
	}
	sum := sha256.Sum256([]byte(asset))
	return urn.New("incident", fmt.Sprintf("counterfoil.%x", sum[:16]))
}
