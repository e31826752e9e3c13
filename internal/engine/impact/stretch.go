package impact

import (
	"context"
	"iter"
	"math/big"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A stretch is the positions of the log that the campaigns have yet to follow.
type stretch struct {
	from, before int64
	// uses is nil until its runs have been read.
	uses materiality.Uses
}

// runsPerPass is about how many runs can be read in the time of a pass that finds none.
const runsPerPass = 40

// note takes what the stretch's runs used, from a reader that goes through them all.
func (t *stretch) note(nodes []*node) {
	if t.uses == nil {
		t.uses = materiality.Uses{}
	}
	for _, n := range nodes {
		t.uses.Add(n.run)
	}
}

// campaigns yields, the oldest first, those for which a pass over the stretch can have
// something to do. First is when its earliest run started.
func (t *stretch) campaigns(ctx context.Context, tracer *tracer, first time.Time) iter.Seq2[*campaign, error] {
	return func(yield func(*campaign, error) bool) {
		seqs, err := t.shortlist(ctx, tracer, first)
		if err != nil {
			yield(nil, err)
			return
		}
		for _, seq := range seqs {
			c, err := loadOne(ctx, tracer.ledger, campaignFilter{Seq: &seq})
			if (c != nil || err != nil) && !yield(c, err) {
				return
			}
		}
	}
}

func (t *stretch) shortlist(ctx context.Context, tracer *tracer, first time.Time) (seqs []int64, err error) {
	x, err := indexOf(ctx, tracer.ledger, first)
	if err != nil {
		return nil, err
	}
	var reaching []int
	for place, s := range x.scopes {
		if s.Horizon >= first.UnixMicro() {
			reaching = append(reaching, place)
		}
	}
	using, err := t.using(ctx, x, len(reaching))
	if err != nil {
		return nil, err
	}
	var tables *tableCheck
	for _, place := range reaching {
		s := x.scopes[place]
		if s.HasReach && tables == nil {
			if tables, err = x.newTableCheck(ctx, tracer); err != nil {
				return nil, err
			}
		}
		if using.Bit(place) == 1 || s.Strict || s.Unfinished || s.Due || s.HasReach && tables.lacksSome(s) {
			seqs = append(seqs, s.seq)
		}
	}
	return seqs, nil
}

// using returns the campaigns whose cause the stretch may have used. If so few passes cost less
// than reading it, that is all of them.
func (t *stretch) using(ctx context.Context, x *campaignIndex, passes int) (*big.Int, error) {
	if t.uses != nil {
		return x.using(t.uses), nil
	}
	if int64(passes)*runsPerPass < t.before-t.from {
		return &x.everyone, nil
	}
	uses := materiality.Uses{}
	runs := x.ledger.Records(ctx, ledger.Filter{Kind: dbom.KindRun, FromSeq: t.from, BeforeSeq: &t.before})
	err := ledger.EachParsed(runs, func(_ int64, r *receipt.Receipt) error {
		uses.Add(usage.Read(r))
		return nil
	})
	return x.using(uses), err
}

// A tableCheck tells which campaigns have not looked up every table that runs have used.
type tableCheck struct {
	used *usedTables
	// datasets and names are the numbers of those that have one.
	datasets, names big.Int
}

func (x *campaignIndex) newTableCheck(ctx context.Context, tracer *tracer) (*tableCheck, error) {
	used, err := tracer.usedTables(ctx)
	if err != nil {
		return nil, err
	}
	check := &tableCheck{used: used}
	includeNumbered(&check.datasets, x.datasets, used.datasets)
	includeNumbered(&check.names, x.numbering.Names.numbers(), used.names)
	return check, nil
}

func includeNumbered(set *big.Int, numbers map[string]int, texts []string) {
	for _, text := range texts {
		if number, known := numbers[text]; known {
			include(set, number)
		}
	}
}

func (t *tableCheck) lacksSome(s *scope) bool {
	datasets := s.Traced.countAmong(&t.datasets) + s.Untraced.countAmong(&t.datasets)
	if set.InSorted(t.used.datasets, s.Asset) {
		datasets++
	}
	return datasets != len(t.used.datasets) || s.Names.countAmong(&t.names) != len(t.used.names)
}
