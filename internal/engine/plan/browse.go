package plan

import (
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// browseBudget bounds the plans that one page looks at.
const browseBudget = 5000

// Browse returns up to limit plans, the newest first, after the one with a whole
// digest if that is given. Open leaves out those that have ended. Next is the
// digest to go on after, if more may follow.
func (d *Desk) Browse(ctx context.Context, open bool, after string, limit int) (records []*Record, next string, err error) {
	budget := limit + 1
	if open {
		budget = browseBudget
	}
	rows, err := d.Ledger.PlanJournals(ctx, after, budget)
	if err != nil {
		return nil, "", err
	}
	for _, row := range rows {
		var j journal
		// Find says so if a journal is damaged.
		if ended := json.Unmarshal(row.Journal, &j) == nil && (j.Closed != nil || j.Run != nil && j.Run.Finished); !open || !ended {
			if len(records) == limit {
				return records, next, nil
			}
			r, err := d.Find(ctx, row.Digest)
			if err != nil {
				return nil, "", err
			}
			records = append(records, r)
		}
		next = row.Digest
	}
	if len(rows) < budget {
		next = ""
	}
	return records, next, nil
}

// A Memory keeps the large plans that were read last, for a process that shows
// them again and again. Their files are shared, and must not be changed.
type Memory struct {
	mu   sync.Mutex
	kept []remembered
}

type remembered struct {
	file *File
	size int
}

// The bounds on a Memory: the least body worth keeping, and all bodies together.
const largePlan, memoryBytes = 32 << 10, 64 << 20

// recall returns nil unless the plan with a whole digest is kept.
func (m *Memory) recall(digits string) *File {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.kept {
		if digest(r.file.Plan.id) == digits {
			return r.file
		}
	}
	return nil
}

// read returns plans as the ledger's Plans does, or one without its body and the
// file that is kept for it.
func (d *Desk) read(ctx context.Context, digits string, limit int) (rows []ledger.Plan, kept *File, err error) {
	kept = d.Memory.recall(digits)
	if kept == nil {
		rows, err = d.Ledger.Plans(ctx, digits, limit)
	} else {
		rows, err = d.Ledger.PlanHead(ctx, digits)
	}
	return rows, kept, err
}

// parse is ParseFile. A plan is kept under the digest that it really has, so a row
// that was edited never stands in for another.
func (m *Memory) parse(row *ledger.Plan) (*File, error) {
	if f := m.recall(row.Digest); f != nil {
		return f, nil
	}
	f, err := ParseFile(row.Body)
	if err != nil || m == nil || len(row.Body) < largePlan {
		return f, err
	}
	f.Plan.id = f.Plan.ID()
	if digest(f.Plan.id) != row.Digest {
		return f, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.kept = slices.Insert(m.kept, 0, remembered{f, len(row.Body)})
	for i, size := 1, len(row.Body); i < len(m.kept); i++ {
		size += m.kept[i].size
		if size > memoryBytes {
			m.kept = slices.Delete(m.kept, i, len(m.kept))
		}
	}
	return f, nil
}
