package impact

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// document is the campaign's next part. It depends on no clock.
func (c *campaign) document(findings []storedFinding, recorded statement.Recorded, withChanges bool, key *dbom.CommitmentKey) *dbom.Document {
	doc := &dbom.Document{Header: dbom.Header{Kind: dbom.KindCampaign, Started: c.OccurredAt(), Ended: c.OccurredAt(), Gaps: slices.Clone(c.Gaps)}}
	stated := statement.Campaign{
		ID: c.ID, ChangeSet: c.ChangeSet, Rules: c.Rules, Asset: c.Asset, Since: c.Since,
		Part: c.Parts, Previous: c.LatestReceipt, LogSize: c.Assessed, Counts: c.Counts, Unfinished: c.Unfinished,
		Recall: c.Recall, ClosedBy: c.ClosedBy, RebuiltAt: c.RebuiltAt, Quarantine: statement.Convert[string](c.Quarantine),
	}
	if !c.LineageSealed {
		stated.Downstream = new(len(c.Sources))
	}
	for i, each := range c.Changes {
		doc.Header.Ended = slices.MaxFunc([]time.Time{doc.Header.Ended, each.OccurredAt, each.Until}, time.Time.Compare)
		if withChanges || !c.LineageSealed {
			stated.Changes = append(stated.Changes, statement.Change{
				Asset: each.Asset, Kind: string(each.Kind), Field: each.Field, RenamedTo: each.RenamedTo, OccurredAt: each.OccurredAt,
				Before: each.Before, After: each.After, Cause: each.Cause, Until: each.Until, Renewed: c.Renewed[i],
				Since: each.Since, OldType: each.OldType, NewType: each.NewType,
			})
		}
	}
	doc.Header.Extra = statement.Members(stated)
	doc.Items, _ = inPages(findings, findingItems) // It cannot fail.
	if !c.LineageSealed {
		columnKeys := c.rules().ColumnKeysUnder(key)
		if len(c.Sources) > 0 || c.Reach != nil || len(columnKeys) > 0 {
			doc.Items = append(doc.Items, statement.Lineage(c.Sources).Item(c.Reach, columnKeys))
		}
	}
	if len(recorded) > 0 {
		doc.Items = append(doc.Items, recorded.Item())
	}
	if c.Parts == 0 && !c.reason.IsZero() {
		doc.Items = append(doc.Items, dbom.Item{Type: "reason", Text: c.reason})
	}
	return doc
}

func findingItems(findings []storedFinding) ([]dbom.Item, error) {
	items := make([]dbom.Item, len(findings))
	for i, f := range findings {
		items[i] = statement.Finding{
			Receipt: f.Receipt, State: string(f.State), Reason: string(f.Reason), Change: string(f.Change), Field: f.Field,
			Dependency: f.Item, Used: f.Used, Path: f.Path, Gaps: f.Gaps, AcceptedIn: f.AcceptedIn, StartedBy: f.startedBy,
			Chain: f.Chain, Links: statement.Convert[string](f.Links), Origin: string(f.Origin), Skipped: f.Skipped,
			Irreversible: f.Irreversible, ReleasedBy: f.ReleasedBy,
		}.Item()
	}
	return items, nil
}
