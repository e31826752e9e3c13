package plan

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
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
	body []byte
	file *File
}

// The bounds on a Memory: the least body worth keeping, and all bodies together.
const largePlan, memoryBytes = 32 << 10, 64 << 20

// parse is ParseFile. It goes by the bytes, so a row that was edited is read anew.
func (m *Memory) parse(body []byte) (*File, error) {
	if m == nil || len(body) < largePlan {
		return ParseFile(body)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.kept, func(r remembered) bool { return bytes.Equal(r.body, body) }); i >= 0 {
		return m.kept[i].file, nil
	}
	f, err := ParseFile(body)
	if err != nil {
		return nil, err
	}
	f.Plan.id, m.kept = f.Plan.ID(), slices.Insert(m.kept, 0, remembered{body, f})
	for i, size := 1, len(body); i < len(m.kept); i++ {
		if size += len(m.kept[i].body); size > memoryBytes {
			m.kept = slices.Delete(m.kept, i, len(m.kept))
		}
	}
	return f, nil
}
