// Package transfer takes receipts out of a ledger as bundles, and into another.
package transfer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Selection chooses the receipts with these ids and those that match the
// filter. With neither it chooses all, or all that came after Since.
type Selection struct {
	// IDs may be shortened.
	IDs    []string
	Filter ledger.Filter
	// AllFindings keeps whole the parts of campaigns that come along, as an import needs them.
	// Otherwise they show only their findings about the receipts in the bundle.
	AllFindings bool
	// Since is a checkpoint that the reader has kept.
	Since *receipt.Checkpoint
	// Checkpoint is the signed one to export at. By default it is the last that meets the policy.
	Checkpoint []byte
}

// ErrNoMatch means that a selection is empty.
var ErrNoMatch = errors.New("no receipt matches; see counterfoil list")

// An Export is a choice of receipts at one checkpoint.
type Export struct {
	Checkpoint receipt.Checkpoint
	// Receipts is how many will be written. Related are those of them that were
	// not selected, but bear on one that was.
	Receipts, Related int64
	// Pruned counts those written so far that lack items.
	Pruned int64
	// Trimmed counts the parts of campaigns written so far that show only some of their items.
	Trimmed int64

	ledger *ledger.Ledger
	signed []byte
	splits []int64
	// chosen is nil if every position from first on is.
	chosen *ledger.PositionSet
	first  int64
	// whole, unless it is nil, has the only positions at which a campaign's part is written whole.
	whole *ledger.PositionSet
}

// NewExport makes the choice. With related, it adds the receipts that amend, flag
// or supersede those chosen, the approvals and outcomes of their held calls, what outcomes
// cite, and so on.
func NewExport(ctx context.Context, l *ledger.Ledger, s Selection, related bool) (e *Export, err error) {
	e = &Export{ledger: l, signed: s.Checkpoint}
	if e.signed == nil {
		if e.signed, err = evidence.Checkpoint(ctx, l, math.MaxInt64); err != nil {
			return nil, err
		}
	}
	if e.Checkpoint, err = receipt.ParseCheckpoint(e.signed); err != nil {
		return nil, fmt.Errorf("the head of the log is damaged: %w; run counterfoil doctor", err)
	}
	if s.Since != nil {
		if err := l.Extends(ctx, s.Since.Size, s.Since.Root); err != nil {
			return nil, err
		}
		// A bundle must show a receipt, even if nothing is new.
		e.splits, e.first = []int64{s.Since.Size}, max(0, min(s.Since.Size, e.Checkpoint.Size-1))
	}
	c := &chooser{ctx: ctx, ledger: l, size: e.Checkpoint.Size, related: related}
	switch {
	case len(s.IDs) > 0 || s.Filter != (ledger.Filter{}):
		if err := c.choose(s); err != nil {
			return nil, err
		}
	case e.first == 0:
		e.Receipts = e.Checkpoint.Size
		return e, nil
	default:
		for seq := e.first; seq < c.size; seq++ {
			c.selected.Add(seq)
			c.all.Add(seq)
		}
	}
	if related {
		if err := c.addCited(); err != nil {
			return nil, err
		}
	}
	e.chosen = &c.all
	if !s.AllFindings {
		e.whole = &c.selected
	}
	e.Receipts = c.all.Len()
	e.Related = c.all.Len() - c.selected.Len()
	if e.Receipts == 0 {
		return nil, ErrNoMatch
	}
	return e, nil
}

type chooser struct {
	ctx           context.Context
	ledger        *ledger.Ledger
	size          int64
	related       bool
	selected, all ledger.PositionSet
	// pending are chosen, and have not been asked what bears on them.
	pending []string
	// plans hold the calls that chosen verdicts are on.
	plans []string
}

const lookupBatch = 512

func (c *chooser) choose(s Selection) error {
	for _, id := range s.IDs {
		record, err := c.ledger.Find(c.ctx, id)
		if err != nil {
			return err
		}
		if err := c.add(record); err != nil {
			return err
		}
	}
	if s.Filter != (ledger.Filter{}) {
		s.Filter.BeforeSeq = &c.size
		for record, err := range c.ledger.Records(c.ctx, s.Filter) {
			if err != nil {
				return err
			}
			if err := c.add(record); err != nil {
				return err
			}
		}
	}
	decided, err := c.ledger.OfPlans(c.ctx, c.plans...)
	if err != nil {
		return err
	}
	if err := c.addRelated(slices.Concat(slices.Collect(maps.Values(decided))...)); err != nil {
		return err
	}
	return c.follow()
}

func (c *chooser) add(record *ledger.Record) error {
	if record.Seq < 0 || record.Seq >= c.size {
		return fmt.Errorf("%s is not in the log as of its checkpoint; try again, or run counterfoil doctor", record.ID)
	}
	c.selected.Add(record.Seq)
	if c.all.Add(record.Seq) && c.related {
		c.pending = append(c.pending, record.ID)
		if err := c.notePlan(record); err != nil {
			return err
		}
	}
	if len(c.pending) < lookupBatch {
		return nil
	}
	return c.follow()
}

func (c *chooser) notePlan(record *ledger.Record) error {
	// Most receipts are runs, which are spared the parsing.
	if !bytes.Contains(record.Body, []byte(dbom.KindVerdict)) {
		return nil
	}
	r, err := record.Parse()
	if err != nil {
		return err
	}
	if verdict := statement.ReadVerdict(r.Header()); verdict.HoldsCall() {
		c.plans = append(c.plans, verdict.Plan)
	}
	return nil
}

func (c *chooser) follow() error {
	for len(c.pending) > 0 {
		bearing, err := c.ledger.BearingOn(c.ctx, c.pending...)
		if err != nil {
			return err
		}
		c.pending = c.pending[:0]
		if err := c.addRelated(slices.Concat(slices.Collect(maps.Values(bearing))...)); err != nil {
			return err
		}
	}
	return nil
}

func (c *chooser) addRelated(ids []string) error {
	positions, err := c.ledger.PositionsOf(c.ctx, c.size, slices.Compact(slices.Sorted(slices.Values(ids)))...)
	for id, seq := range positions {
		if c.all.Add(seq) {
			c.pending = append(c.pending, id)
		}
	}
	return err
}

// addCited adds the approvals without which a chosen outcome would not verify,
// and its successor with whatever bears on that.
func (c *chooser) addCited() error {
	for before := int64(-1); before != c.all.Len(); {
		before = c.all.Len()
		for record, err := range c.ledger.Records(c.ctx, ledger.Filter{Kind: dbom.KindOutcome, BeforeSeq: &c.size}) {
			if err != nil {
				return err
			}
			if !c.all.Has(record.Seq) {
				continue
			}
			outcome, err := record.Parse()
			if err != nil {
				return err
			}
			stated := statement.ReadOutcome(outcome.Header())
			if err := c.addRelated(append(stated.Approvals, stated.Successor)); err != nil {
				return err
			}
		}
		if err := c.follow(); err != nil {
			return err
		}
	}
	return nil
}

// each visits every chosen receipt, and fails rather than leave one out.
func (e *Export) each(ctx context.Context, progress func(int), visit func(int64, *receipt.Receipt) error) error {
	var records iter.Seq2[*ledger.Record, error]
	if e.chosen != nil {
		records = e.ledger.RecordsAt(ctx, e.chosen)
	} else {
		records = e.ledger.Records(ctx, ledger.Filter{FromSeq: e.first, BeforeSeq: &e.Checkpoint.Size})
	}
	var written int64
	missing := func() error {
		if e.chosen != nil {
			return errors.New("a receipt has been deleted from the ledger; run counterfoil doctor")
		}
		return fmt.Errorf("the receipt at position %d has been deleted from the ledger; run counterfoil doctor", e.first+written)
	}
	err := ledger.EachParsed(records, func(seq int64, r *receipt.Receipt) error {
		if e.chosen == nil && seq != e.first+written {
			return missing()
		}
		written++
		if r.Shown() < r.Header().Size {
			e.Pruned++
		}
		progress(1)
		r, err := e.withholdOthers(ctx, seq, r)
		if err != nil {
			return err
		}
		return visit(seq, r)
	})
	if err != nil || written == e.Receipts {
		return err
	}
	return missing()
}

// WriteBundle writes the receipts with the log that proves their place, in a way
// that can be checked against the policy's pins.
func (e *Export) WriteBundle(ctx context.Context, w io.Writer, policy *trust.Policy, progress func(int)) error {
	bundle, err := receipt.NewBundleWriter(w, e.signed, slices.Concat(e.splits, policy.PinnedSizes()),
		func(start, n int64) ([32]byte, error) { return e.ledger.RangeHash(ctx, start, n) })
	if err != nil {
		return err
	}
	if err := e.each(ctx, progress, evidence.NewWriter(ctx, e.ledger, policy, bundle, e.Checkpoint.Size).Add); err != nil {
		return err
	}
	err = bundle.Close()
	if broken := (*receipt.Error)(nil); errors.As(err, &broken) {
		return fmt.Errorf("%w; run counterfoil doctor", err)
	}
	return err
}

// WriteDSSE writes one envelope a line.
func (e *Export) WriteDSSE(ctx context.Context, w io.Writer, progress func(int)) error {
	out := bufio.NewWriterSize(w, 64<<10)
	err := e.each(ctx, progress, func(_ int64, r *receipt.Receipt) error {
		_, err := out.Write(append(r.DSSE(), '\n'))
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
