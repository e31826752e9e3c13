package browse

import (
	"context"
	"iter"
	"runtime"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/label"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// batchSize is that of the command line, so that both meet the same bounds on links.
const batchSize = 256

// A reading is a row as it was read, before its names are numbered.
type reading struct {
	seq int64
	row
	description
	doubter string
	// bearsOn are the receipts that it amends, supersedes, flags or prunes. Restates is the
	// campaign whose terms it states, which can make any run unknown with no finding to name it.
	bearsOn  []string
	restates string
}

func (c *census) readStretch(ctx context.Context, from, before int64) ([]*reading, error) {
	return c.read(ctx, c.query.Ledger.Records(ctx, ledger.Filter{FromSeq: from, BeforeSeq: &before}))
}

func (c *census) readAt(ctx context.Context, seqs []int64) ([]*reading, error) {
	var positions ledger.PositionSet
	for _, seq := range seqs {
		positions.Add(seq)
	}
	return c.read(ctx, c.query.Ledger.RecordsAt(ctx, &positions))
}

// read passes over a damaged receipt, which the audit reports.
func (c *census) read(ctx context.Context, records iter.Seq2[*ledger.Record, error]) (readings []*reading, _ error) {
	var judging errgroup.Group
	// Each batch is parsed on several cores, and pages and spans need some too.
	judging.SetLimit(min(max(runtime.GOMAXPROCS(0)/2, 1), 2))
	var judged sync.Mutex
	keep := func(some ...*reading) {
		judged.Lock()
		defer judged.Unlock()
		readings = append(readings, some...)
	}
	var runs []*ledger.Record
	flush := func() {
		batch := runs
		runs = nil
		judging.Go(func() error {
			some, err := c.readRuns(ctx, batch)
			keep(some...)
			return err
		})
	}
	for record, err := range records {
		if err != nil {
			_ = judging.Wait() // The first error is enough.
			return nil, err
		}
		// A run is parsed once, by what judges it.
		if gjson.GetBytes(record.Body, "header.kind").Str == dbom.KindRun {
			runs = append(runs, record)
		} else if r, err := record.Parse(); err == nil {
			keep(readOther(record.Seq, r))
		}
		if len(runs) == batchSize {
			flush()
		}
	}
	if len(runs) > 0 {
		flush()
	}
	if err := judging.Wait(); err != nil {
		return nil, err
	}
	return readings, nil
}

// readOther is for a receipt that is not a run.
func readOther(seq int64, r *receipt.Receipt) *reading {
	header := r.Header()
	read := &reading{seq: seq, row: row{started: header.Started.UnixMicro()}, description: describe(r), bearsOn: replaces(header)}
	for _, item := range r.Items() {
		if f, ok := statement.ReadFinding(item); ok {
			read.bearsOn = append(read.bearsOn, f.Receipt)
		}
	}
	if stated := statement.ReadCampaign(header); header.Kind == dbom.KindCampaign && len(stated.Changes) > 0 {
		read.restates = stated.ID
	}
	return read
}

func replaces(header dbom.Header) []string {
	return slices.Concat(header.Amends, statement.ReadOutcome(header).Supersedes)
}

func (c *census) readRuns(ctx context.Context, runs []*ledger.Record) (readings []*reading, err error) {
	standings, err := impact.Standings(ctx, c.query.Ledger, runs)
	if err != nil {
		runs = slices.DeleteFunc(runs, isDamaged)
		standings, err = impact.Standings(ctx, c.query.Ledger, runs)
	}
	if err != nil {
		return nil, err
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
		return nil, err
	}
	labels, err := c.labels(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, record := range runs {
		s := standings[record.ID]
		if s == nil {
			continue
		}
		r := &reading{seq: record.Seq, description: describeRun(s.Run), bearsOn: replaces(s.Run.Header)}
		// Lists go by the start that a run claims, where the rules allow for a fast clock.
		r.started = gjson.GetBytes(record.Body, "header.started").Time().UnixMicro()
		r.label, r.amended = fold(labels[record.ID]), amendedBy[record.ID] != nil
		r.setStanding(s)
		readings = append(readings, r)
	}
	return readings, nil
}

func isDamaged(record *ledger.Record) bool {
	_, err := record.Parse()
	return err != nil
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
