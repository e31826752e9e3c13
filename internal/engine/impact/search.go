package impact

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	pageSize = 256
	// maxCounted bounds the count of opaque runs, which grows with the ledger.
	maxCounted    = 1000
	maxDownstream = 20_000
	// lineageTimeout bounds how long lineage can hold up the direct findings.
	lineageTimeout = time.Minute
)

func newCampaign(settings Settings, changes []materiality.Cause, at time.Time) *campaign {
	c := new(campaign)
	c.Asset = changes[0].Asset
	c.Changes = changes
	c.Quarantine = []materiality.State{}
	if !settings.Shadow {
		c.Quarantine = append(c.Quarantine, settings.Quarantine...)
	}
	if settings.LookBack > 0 {
		c.Since = at.Add(-settings.LookBack).UTC()
	}
	return c
}

// walkLineage finds what is downstream of the asset, by the shortest paths. If
// the catalog fails, the campaign keeps what was found and has a gap.
func (c *campaign) walkLineage(ctx context.Context, source *catalog.Catalog, hops int) error {
	c.Sources, c.Gaps, c.subject, c.LineageSealed = map[string]string{}, nil, nil, false
	defer func() { c.Downstream = len(c.Sources) }()
	if source == nil || hops == 0 || !c.travels() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lineageTimeout)
	defer cancel()
	source.Forget(c.Asset)
	reach := source.Descendants(ctx, c.Asset, hops, maxDownstream)
	for entity, parents := range reach.Parents {
		c.Sources[entity] = parents[0]
	}
	if reach.Err != nil {
		c.Gaps = []string{GapLineageUnavailable}
		return reach.Err
	}
	if !reach.Complete() {
		c.Gaps = []string{GapLineageIncomplete}
		return nil
	}
	// Deleting an asset for good can take its lineage with it.
	if len(c.Sources) == 0 && slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Kind == change.AssetRemoved }) {
		exists, err := source.Exists(ctx, c.Asset)
		if err != nil || !exists[c.Asset] {
			c.Gaps = []string{GapLineageIncomplete}
		}
	}
	return nil
}

// travels reports whether the changes bear on what is downstream of the asset.
func (c *campaign) travels() bool {
	return slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool {
		return materiality.Travels(each.Kind) && !strings.HasPrefix(each.Cause, change.CauseRights)
	})
}

// addSources adds the entities that the campaign's lineage lacks.
func (c *campaign) addSources(sources map[string]string) {
	for entity, source := range sources {
		if c.Sources[entity] == "" && entity != c.Asset {
			c.Sources[entity] = source
		}
	}
	c.Downstream, c.subject = len(c.Sources), nil
}

func (c *campaign) window(fromSeq, beforeSeq int64) ledger.Window {
	return ledger.Window{Since: c.Since, Horizon: c.rules().Horizon(), FromSeq: fromSeq, BeforeSeq: beforeSeq}
}

// candidates returns the sorted positions of the runs that can get a finding.
// Opaque runs are among them only if that would quarantine them.
func (c *campaign) candidates(ctx context.Context, l *ledger.Ledger, w ledger.Window) ([]int64, error) {
	seqs, err := l.Candidates(ctx, w, c.rules().Assets(), c.rules().Names())
	if err != nil || !slices.Contains(c.Quarantine, materiality.Unknown) {
		return seqs, err
	}
	for page, err := range l.OpaqueRuns(ctx, w) {
		if err != nil {
			return nil, err
		}
		seqs = append(seqs, positions(page)...)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), nil
}

func positions(records []*ledger.Record) []int64 {
	seqs := make([]int64, len(records))
	for i, record := range records {
		seqs[i] = record.Seq
	}
	return seqs
}

func replacedAmong(ctx context.Context, l *ledger.Ledger, records []*ledger.Record) (map[string][]string, error) {
	ids := make([]string, len(records))
	for i, record := range records {
		ids[i] = record.ID
	}
	return l.ReplacedBy(ctx, ids...)
}

func (c *campaign) assess(record *ledger.Record, run *receipt.Receipt, replaced bool) Finding {
	header := run.Header()
	started := record.StartedBy(header.Started)
	f := Finding{Receipt: run.ID(), Finding: c.rules().Assess(run, started, replaced), Asset: c.Asset, Agent: header.Agent, Started: started, Campaign: c.ID}
	f.Quarantined = f.Quarantines(c.Quarantine)
	return f
}

// A visitor hears of the finding about the run at a position.
type visitor func(seq int64, run *receipt.Receipt, f Finding) error

func (c *campaign) assessRecords(ctx context.Context, l *ledger.Ledger, records []*ledger.Record, visit visitor) error {
	replaced, err := replacedAmong(ctx, l, records)
	if err != nil {
		return err
	}
	for _, record := range records {
		run, err := record.Parse()
		if err != nil {
			return err
		}
		if err := visit(record.Seq, run, c.assess(record, run, replaced[record.ID] != nil)); err != nil {
			return err
		}
	}
	return nil
}

func (c *campaign) assessAt(ctx context.Context, l *ledger.Ledger, seqs []int64, visit visitor) error {
	for page := range slices.Chunk(seqs, pageSize) {
		records, err := l.RunsAt(ctx, page)
		if err != nil {
			return err
		}
		if err := c.assessRecords(ctx, l, records, visit); err != nil {
			return err
		}
	}
	return nil
}

// eachOpaque visits, in pages and the latest first, the positions of the opaque
// runs that stand, have no finding and are not among the sorted positions seen.
// It stops when visit returns false.
func (c *campaign) eachOpaque(ctx context.Context, l *ledger.Ledger, beforeSeq int64, seen []int64, visit func([]int64) (bool, error)) error {
	w := c.window(0, beforeSeq)
	if allEnded := !slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return each.Until.IsZero() }); allEnded {
		w.Since = c.OccurredAt()
	}
	for page, err := range l.OpaqueRuns(ctx, w) {
		if err != nil {
			return err
		}
		replaced, err := replacedAmong(ctx, l, page)
		if err != nil {
			return err
		}
		var stored map[int64][]storedFinding
		if c.Parts > 0 {
			stored, err = findingsAbout(ctx, l, &c.seq, positions(page))
		}
		if err != nil {
			return err
		}
		page = slices.DeleteFunc(page, func(r *ledger.Record) bool {
			_, known := slices.BinarySearch(seen, r.Seq)
			return known || replaced[r.ID] != nil || stored[r.Seq] != nil
		})
		if more, err := visit(positions(page)); !more || err != nil {
			return err
		}
	}
	return nil
}

// countOpaque puts into the counts up to maxCounted of the runs that
// [campaign.eachOpaque] visits, and returns their positions.
func (c *campaign) countOpaque(ctx context.Context, l *ledger.Ledger, beforeSeq int64, seen []int64) (seqs []int64, err error) {
	if slices.ContainsFunc(c.Changes, func(each materiality.Cause) bool { return materiality.Material(each.Kind) }) {
		err = c.eachOpaque(ctx, l, beforeSeq, seen, func(page []int64) (bool, error) {
			seqs = append(seqs, page...)
			return len(seqs) <= maxCounted, nil
		})
	}
	c.Counts.MoreUnknown, seqs = len(seqs) > maxCounted, seqs[:min(len(seqs), maxCounted)]
	c.Counts.Unknown += len(seqs) - c.Opaque
	c.Opaque = len(seqs)
	return seqs, err
}
