package plan

import (
	"context"

	"github.com/go-json-experiment/json"
)

// browseBudget bounds the plans that one page looks at.
const browseBudget = 5000

// Browse returns up to limit plans, the newest first, after the one with a whole
// digest if that is given. Open leaves out those that have ended. Next is the
// digest to go on after, if more may follow.
func (s *Service) Browse(ctx context.Context, open bool, after string, limit int) (records []*Record, next string, err error) {
	budget := limit + 1
	if open {
		budget = browseBudget
	}
	rows, err := readJournals(ctx, s.Ledger, after, budget)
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
			r, err := s.Find(ctx, row.Digest)
			if err != nil {
				return nil, "", err
			}
			// The log can have ended a plan that its journal has as open.
			if !open || r.journal.Closed == nil && r.State != Finished {
				records = append(records, r)
			}
		}
		next = row.Digest
	}
	if len(rows) < budget {
		next = ""
	}
	return records, next, nil
}

// largePlan is the least size of a plan that is worth keeping parsed.
const largePlan = 32 << 10

// parse caches a large plan under the digest that it really has, so that an edited row
// never stands in for another.
func (s *Service) parse(row *storedPlan) (*File, error) {
	if f := s.cached(row.Digest); f != nil {
		return f, nil
	}
	f, err := ParseFile(row.Body)
	if err != nil || s.Cache == nil || len(row.Body) < largePlan {
		return f, err
	}
	f.Plan.id = f.Plan.ID()
	s.Cache.Add(digest(f.Plan.id), f)
	return f, nil
}

func (s *Service) cached(digest string) (f *File) {
	if s.Cache != nil {
		f, _ = s.Cache.Get(digest)
	}
	return f
}
