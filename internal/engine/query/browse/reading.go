package browse

import (
	"context"
	"iter"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const (
	// batchSize is that of the command line, so that both meet the same bounds on links.
	batchSize = 256
	// judges is how many batches are judged at once, beside the one that is being read.
	judges = 2
)

// A reading is a row as it was read, before its names are numbered.
type reading struct {
	seq int64
	row
	description
	doubter string
}

// readStretch reads the receipts between two positions, and shows each to visit.
func (c *census) readStretch(ctx context.Context, from, before int64, visit func(*receipt.Receipt)) ([]*reading, error) {
	return c.read(ctx, c.query.Ledger.Records(ctx, ledger.Filter{FromSeq: from, BeforeSeq: &before}), visit)
}

func (c *census) readAt(ctx context.Context, seqs []int64) ([]*reading, error) {
	var positions ledger.PositionSet
	for _, seq := range seqs {
		positions.Add(seq)
	}
	return c.read(ctx, c.query.Ledger.RecordsAt(ctx, &positions), func(*receipt.Receipt) {})
}

// read passes over a damaged receipt, which the audit reports.
func (c *census) read(ctx context.Context, records iter.Seq2[*ledger.Record, error], visit func(*receipt.Receipt)) ([]*reading, error) {
	var judging errgroup.Group
	judging.SetLimit(judges)
	var readings, unjudged []*reading
	var runs []*ledger.Record
	flush := func() {
		batch, of := unjudged, runs
		unjudged, runs = nil, nil
		if len(batch) > 0 {
			judging.Go(func() error { return c.judge(ctx, batch, of) })
		}
	}
	for record, err := range records {
		if err != nil {
			_ = judging.Wait() // The first error is enough.
			return nil, err
		}
		r, err := record.Parse()
		if err != nil {
			continue
		}
		visit(r)
		each := &reading{seq: record.Seq, row: row{started: r.Header().Started.UnixMicro()}, description: describe(r)}
		readings = append(readings, each)
		if each.kind == dbom.KindRun {
			unjudged, runs = append(unjudged, each), append(runs, record)
		}
		if len(runs) == batchSize {
			flush()
		}
	}
	flush()
	if err := judging.Wait(); err != nil {
		return nil, err
	}
	return readings, nil
}

// judge gives the readings of some runs their standings and labels.
func (c *census) judge(ctx context.Context, readings []*reading, runs []*ledger.Record) error {
	standings, err := impact.Standings(ctx, c.query.Ledger, runs)
	if err != nil {
		return err
	}
	var ids, replaced []string
	for id, s := range standings {
		ids = append(ids, id)
		if s.State == materiality.Superseded {
			replaced = append(replaced, id)
		}
	}
	amendedBy, err := c.query.Ledger.AmendedBy(ctx, replaced...)
	if err != nil {
		return err
	}
	labels, err := c.labels(ctx, ids)
	if err != nil {
		return err
	}
	for i, r := range readings {
		id := runs[i].ID
		r.label, r.amended = fold(labels[id]), amendedBy[id] != nil
		r.setStanding(standings[id])
	}
	return nil
}

func (r *reading) setStanding(s *impact.Standing) {
	r.state, r.standing, r.quarantined = code(string(s.State)), code(query.StandingOf(s)), s.Quarantined
	open := slices.DeleteFunc(s.Findings, func(f impact.Finding) bool {
		return f.AcceptedIn != "" || f.State != materiality.Unknown && !f.State.Affected()
	})
	r.flagged = len(open) > 0 && s.State != materiality.Superseded
	if i := slices.IndexFunc(open, func(f impact.Finding) bool { return f.SealedIn == "" && f.Blind() }); i >= 0 {
		r.doubter = open[i].Campaign
	}
}

func (c *census) labels(ctx context.Context, ids []string) (map[string]string, error) {
	key := c.query.LabelKey()
	if key == nil {
		return nil, nil
	}
	return label.Read(c.query.Ledger.Read(ctx), key, ids)
}

// store puts readings in their rows.
func (c *census) store(readings []*reading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, each := range readings {
		r := c.at(each.seq)
		c.labelBytes += len(each.label) - len(r.label)
		each.profile, each.row.doubter, each.dirty = c.profiles.add(each.description), c.doubter(each.doubter), r.dirty
		*r = each.row
	}
}
