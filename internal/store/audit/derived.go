package audit

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// A Derived is one feature's tables that follow from the log. Each feature that keeps
// such tables offers one, so that they can be compared with the log and put right.
type Derived struct {
	Name   string
	Tables []string
	// Check calls differs for each way in which the tables are not what the log says. Work
	// that the feature has simply not come to yet is no difference.
	Check func(ctx context.Context, differs func(detail string)) error
	// CheckShare is Check for a part of the tables, so that the shares of a round together
	// find all that Check does. Without it, a routine audit calls Check each time.
	CheckShare func(ctx context.Context, share Share, differs func(detail string)) error
	// Repair makes the tables say what the log does. It can be repeated, is safe beside
	// other processes, and appends nothing that the log already says.
	Repair func(ctx context.Context) error
}

// A Share is what follows from the receipts at positions From up to Before.
type Share struct {
	From, Before int64
	// Of is the number of receipts in the round to which the share belongs. It is 0 if
	// they are those that came since the last audit.
	Of int64
}

// IsNew reports whether the share is of what came since the last audit.
func (s Share) IsNew() bool { return s.Of == 0 }

// Hashes returns an SQL condition that selects the same part of all hashes as the share is of
// its round. It reaches the rows to which no receipt leads.
func (s Share) Hashes(column string) (where string, args []any) {
	bound := func(position int64) []byte {
		return binary.BigEndian.AppendUint32(nil, uint32(float64(position)/float64(s.Of)*math.MaxUint32))
	}
	where = `1 = 1`
	if s.From > 0 {
		where, args = where+` AND `+column+` >= ?`, append(args, bound(s.From))
	}
	if s.Before < s.Of {
		where, args = where+` AND `+column+` < ?`, append(args, bound(s.Before))
	}
	return where, args
}

func (f *Findings) has(codes ...string) bool {
	return slices.ContainsFunc(codes, func(code string) bool { return f.codes[code] })
}

// logDamaged reports whether the log itself is wrong, so that nothing follows from it.
func (r *Report) logDamaged() bool {
	return r.unsigned || r.Problems.has("bad-head", "row-deleted", "row-inserted", "row-edited", "log-mismatch", "unlogged-prune")
}

// Repairable reports whether [Repair] would mend any of the problems.
func (r *Report) Repairable() bool {
	return !r.logDamaged() && r.Problems.has("bad-index", "bad-node", "bad-table")
}

// canCompare reports whether tables can be compared with the log. Features find their
// receipts through the index.
func (r *Report) canCompare() bool { return !r.logDamaged() && !r.Problems.has("bad-index") }

func (a *auditor) checkDerived() error {
	if !a.canCompare() {
		return nil
	}
	pending, err := pendingRebuilds(a.ctx, a.ledger)
	if err != nil {
		return err
	}
	if len(pending) > 0 {
		a.Problems.add("bad-table", "an import is running or was cut short, and its receipts have not been acted on")
	}
	for _, d := range a.Derived {
		err := d.Check(a.ctx, func(detail string) { a.Problems.add("bad-table", "%s: %s", d.Name, detail) })
		if err != nil {
			return fmt.Errorf("cannot compare the %s with the log: %w", d.Name, err)
		}
		a.compared = append(a.compared, d.Name)
		if err := a.rest(); err != nil {
			return err
		}
	}
	return nil
}

// Repair rebuilds what follows from the log, after a report that is [Report.Repairable].
func Repair(ctx context.Context, l *ledger.Ledger, r *Report, derived []Derived) error {
	for code, projection := range map[string]ledger.Projection{"bad-index": ledger.Index, "bad-node": ledger.Nodes} {
		if !r.Problems.has(code) {
			continue
		}
		if err := l.Rebuild(ctx, projection); err != nil {
			return err
		}
	}
	return Rebuild(ctx, l, derived)
}

// Rebuild repairs every feature's tables, in order, and so finishes the imports that came before it.
func Rebuild(ctx context.Context, l *ledger.Ledger, derived []Derived) error {
	pending, err := pendingRebuilds(ctx, l)
	if err != nil {
		return err
	}
	for _, d := range derived {
		if err := d.Repair(ctx); err != nil {
			return fmt.Errorf("cannot rebuild the %s: %w", d.Name, err)
		}
	}
	return jobs.Record(ctx, l, jobs.Work{Done: pending})
}
