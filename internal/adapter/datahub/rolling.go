package datahub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Usage is what the published receipts say of one asset. Its Document is the only one of
// ours that the asset needs to be related to, however many there are.
type Usage struct {
	Asset  string
	Agents map[string]*AgentUsage
	// Latest are the newest receipts, and Quarantined the newest of those in quarantine.
	Latest, Quarantined []Mention
}

// An AgentUsage is one agent's part of a [Usage].
type AgentUsage struct {
	Decisions, Quarantined int
	Columns                []string
}

// A Mention is a receipt in a list.
type Mention struct {
	Receipt, Kind, Agent string
	Started              time.Time
}

// UsageURN returns the URN of an asset's rolling Document.
func UsageURN(asset string) string {
	sum := sha256.Sum256([]byte(asset))
	return urn.New("document", fmt.Sprintf("counterfoil.asset.%x", sum[:16]))
}

// ColumnsUsed returns the columns of each asset whose rolling Document a receipt belongs in.
// An asset that a run was only shown the name of is not among them.
func ColumnsUsed(r *receipt.Receipt) map[string][]string {
	used := map[string][]string{}
	for _, item := range r.Items() {
		if item.Type == dbom.TypeDependency && Relatable(item.URN) && urn.Valid(item.URN) && item.Via != "tool-result" {
			columns := slices.Concat(used[item.URN], item.Columns)
			slices.Sort(columns)
			used[item.URN] = slices.Compact(columns)
		}
	}
	return used
}

// Link returns Markdown that leads to a receipt's Document in DataHub's web application.
func Link(receiptID string) string {
	return fmt.Sprintf("[%s](/document/%s)", hashid.Short(receiptID), DocumentURN(receiptID))
}

// PublishUsage makes DataHub hold the rolling Document of each asset, and returns one result
// for each, in order. An asset that DataHub lacks, or that no receipt is left for, has none.
func (c *Client) PublishUsage(ctx context.Context, usages []Usage, options PublishOptions) []Result {
	assets := make([]string, len(usages))
	for i, u := range usages {
		assets[i] = u.Asset
	}
	exists, err := c.Exists(ctx, assets...)
	var documents []*document
	var unwanted []string
	for _, u := range usages {
		if len(u.Latest) > 0 && (exists[u.Asset] || err != nil) {
			documents = append(documents, u.document(options))
		} else {
			unwanted = append(unwanted, UsageURN(u.Asset))
		}
	}
	held := map[string]Result{}
	for _, result := range c.hold(ctx, documents, exists, err) {
		held[result.URN] = result
	}
	removal := Result{State: Unchanged}
	if removal.Err = c.Delete(ctx, unwanted...); removal.Err != nil {
		removal.State = FailedForNow
	}
	results := make([]Result, len(usages))
	for i, asset := range assets {
		removal.URN = UsageURN(asset)
		var wanted bool
		if results[i], wanted = held[removal.URN]; !wanted {
			results[i] = removal
		}
	}
	return results
}

func (u *Usage) document(options PublishOptions) *document {
	var total AgentUsage
	for _, agent := range u.Agents {
		total.Decisions += agent.Decisions
		total.Quarantined += agent.Quarantined
	}
	name := u.Asset
	if dataset, ok := urn.ParseDataset(u.Asset); ok {
		name = dataset.Name
	}
	d := &document{
		urn: UsageURN(u.Asset), title: "Agents that use " + plain(name, maxNameRunes), subtype: "Agent Usage",
		assets: []string{u.Asset}, stamp: stampAt(u.Latest[0].Started), searchable: options.Searchable, rolling: true,
		properties: map[string]string{
			"counterfoil.agents": strconv.Itoa(len(u.Agents)), "counterfoil.decisions": strconv.Itoa(total.Decisions),
			"counterfoil.in_quarantine": strconv.Itoa(total.Quarantined),
		},
	}
	var b strings.Builder
	fmt.Fprintf(&b, "What signed receipts say of %s. Counterfoil rewrites this page.\n\n", code(u.Asset, maxAssetRunes))
	fmt.Fprintf(&b, "- **Decisions:** %d\n- **In quarantine:** %d\n", total.Decisions, total.Quarantined)
	agents := sortedKeys(u.Agents)
	slices.SortStableFunc(agents, func(a, b string) int { return cmp.Compare(u.Agents[b].Decisions, u.Agents[a].Decisions) })
	section(&b, "Agents", agents, func(name string) string { return u.Agents[name].describe(name) })
	for _, list := range []struct {
		title    string
		mentions []Mention
	}{{"Latest in quarantine", u.Quarantined}, {"Latest receipts", u.Latest}} {
		var lines []string
		for _, m := range list.mentions {
			lines = append(lines, m.describe())
			d.documents = append(d.documents, DocumentURN(m.Receipt))
		}
		section(&b, list.title, lines, func(line string) string { return line })
	}
	d.text = b.String()
	return d
}

func (a *AgentUsage) describe(name string) string {
	text := fmt.Sprintf("%s\n  - Decisions: %d, in quarantine: %d", code(name, maxNameRunes), a.Decisions, a.Quarantined)
	if columns := codeList(a.Columns); columns != "" {
		text += "\n  - Columns: " + columns
	}
	return text
}

func (m Mention) describe() string {
	text := fmt.Sprintf("%s, %s: %s", Link(m.Receipt), m.Started.UTC().Format(time.RFC3339), cmp.Or(subtypes[m.Kind], "Receipt"))
	if m.Agent != "" {
		text += " of " + code(m.Agent, maxNameRunes)
	}
	return text
}

// roll fills in what only a rolling Document has. Links to other Documents than receipts stay.
func (d *document) roll(info *documentInfo) (changed bool) {
	changed = set(&info.Created, cmp.Or(info.Created, d.stamp))
	changed = set(&info.LastModified, d.stamp) || changed
	related := slices.DeleteFunc(slices.Clone(info.RelatedDocuments), func(r relatedDocument) bool {
		return strings.HasPrefix(r.Document, urn.ReceiptDocument)
	})
	for _, document := range slices.Compact(slices.Sorted(slices.Values(d.documents))) {
		related = append(related, relatedDocument{document})
	}
	changed = changed || !slices.Equal(related, info.RelatedDocuments)
	info.RelatedDocuments = related
	return changed
}
