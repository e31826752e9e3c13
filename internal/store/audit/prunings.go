package audit

import (
	"maps"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A pruning is a record in the log, with the positions of the receipts that it names.
type pruning struct {
	record int64
	pruned []int64
}

// prunedBy returns nothing unless the result is that of a valid record of pruning.
func (a *auditor) prunedBy(result verify.Result) ([]int64, error) {
	if result.Receipt == nil {
		return nil, nil
	}
	ids := retention.Named(result.Receipt)
	if len(ids) == 0 {
		return nil, nil
	}
	found, err := a.ledger.PositionsOf(a.ctx, math.MaxInt64, ids...)
	return slices.Collect(maps.Values(found)), err
}

// eachPruning visits the records of pruning from a position to the present end of the log,
// which it returns.
func (a *auditor) eachPruning(from int64, visit func(pruning) error) (end int64, err error) {
	head, err := a.ledger.Size(a.ctx)
	if err != nil {
		return 0, err
	}
	if err := a.readPolicy(); err != nil {
		return 0, err
	}
	for {
		outcomes, err := a.ledger.PositionsOfKind(a.ctx, dbom.KindOutcome, from, head)
		if len(outcomes) == 0 {
			return head, err
		}
		for _, record := range outcomes {
			pruned, err := a.prunedAt(record)
			if err != nil {
				return 0, err
			}
			if err := visit(pruning{record, pruned}); err != nil {
				return 0, err
			}
			from = record + 1
		}
		if err := a.rest(); err != nil {
			return 0, err
		}
	}
}

// prunedAt is [auditor.prunedBy] for a row, which may be damaged or missing.
func (a *auditor) prunedAt(record int64) ([]int64, error) {
	rows, err := a.ledger.StoredRows(a.ctx, record, record+1)
	if len(rows) == 0 {
		return nil, err
	}
	return a.prunedBy(a.inLog.Receipt(rows[0].Body))
}

func (s *stretch) noteRecorded(pruned []int64) {
	for _, seq := range pruned {
		if seq >= s.from && seq < s.before {
			s.recorded.Add(seq - s.from)
		}
	}
}

// excuse takes a pruning that happened while the stretch was read.
func (s *stretch) excuse(p pruning) {
	s.noteRecorded(p.pruned)
	s.index.skip(p.pruned...)
}

func (s *stretch) hasUnexplained() bool {
	for offset := range s.withheld.All() {
		if !s.recorded.Has(offset) {
			return true
		}
	}
	return false
}

func (s *stretch) reportWithheld() {
	for offset := range s.withheld.All() {
		if s.recorded.Has(offset) {
			s.Pruned++
		} else {
			s.Problems.add("unlogged-prune", "the receipt at position %d lacks items, and no receipt in the log says that it was pruned", s.from+offset)
		}
	}
}

// A record of pruning can stand anywhere in the log, and the index does not lead to it. So
// the routine audit notes, for each block of so many positions, where their records are.
const pruningBlock = 4096

func (a *auditor) storePruning(p pruning) error {
	var rows []any
	blocks := map[int64]bool{}
	for _, seq := range p.pruned {
		if block := seq / pruningBlock; !blocks[block] {
			blocks[block] = true
			rows = append(rows, block, p.record)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return a.ledger.Write(a.ctx, func(tx db.Session) error {
		return tx.Insert(`INSERT INTO audit_prunings (block, record) VALUES (*) ON CONFLICT DO NOTHING`, rows)
	})
}

// readStoredPrunings verifies each record that the notes lead to, so they need no trust.
func (s *stretch) readStoredPrunings() error {
	var records []int64
	var record int64
	err := s.ledger.Read(s.ctx).Each(`SELECT DISTINCT record FROM audit_prunings WHERE block >= ? AND block <= ?`,
		[]any{s.from / pruningBlock, s.before / pruningBlock}, func() error { records = append(records, record); return nil }, &record)
	if err != nil {
		return err
	}
	for _, record := range records {
		pruned, err := s.prunedAt(record)
		if err != nil {
			return err
		}
		s.noteRecorded(pruned)
	}
	return nil
}
