package plan

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// serialGap is how many plans in a row for one request can have gone undecided.
const serialGap = 8

// Decided returns the plans that differ from p only in who asked and when, and on which the
// log has a decision. Those that were rejected come first, and then the latest.
func (s *Service) Decided(ctx context.Context, p Plan) (found []Plan, err error) {
	decisions, err := allDecisions(ctx, s.Ledger)
	if err != nil {
		return nil, err
	}
	requesters := map[[2]string]bool{}
	for _, h := range decisions {
		for _, d := range h.decisions {
			requesters[[2]string{d.Requester, d.RequesterAuthenticated}] = true
		}
	}
	p.Version = version
	for names := range requesters {
		p.Requester, p.Authenticated = names[0], names[1]
		for serial, last := 1, 0; serial <= last+serialGap; serial++ {
			p.Serial = serial
			if _, ok := decisions[p.ID()]; ok && p.validate() == nil {
				found, last = append(found, p), serial
			}
		}
	}
	rank := func(p Plan) (open int, seq int64) {
		h := decisions[p.ID()]
		if h.rejection() == nil {
			open = 1
		}
		return open, h.decisions[0].seq
	}
	slices.SortFunc(found, func(a, b Plan) int {
		openA, seqA := rank(a)
		openB, seqB := rank(b)
		return cmp.Or(cmp.Compare(openA, openB), cmp.Compare(seqB, seqA))
	})
	return found, nil
}

// DecidedIDs returns those of the plans on which the log has a decision.
func (s *Service) DecidedIDs(ctx context.Context) ([]string, error) {
	decisions, err := allDecisions(ctx, s.Ledger)
	return slices.Sorted(maps.Keys(decisions)), err
}

// Restore stores a plan that [Service.Decided] returned as the newest, with the state that the
// log gives it.
func (s *Service) Restore(ctx context.Context, f *File) (mend func(db.Session) error, err error) {
	policy, err := s.policy()
	if err != nil {
		return nil, err
	}
	id := f.Plan.ID()
	h, err := historyOf(ctx, s.Ledger, id)
	if err != nil {
		return nil, err
	}
	return func(tx db.Session) error {
		if err := s.addPlan(tx, f, h, policy); err != nil {
			return err
		}
		return tx.Exec(`UPDATE plans SET created = ? WHERE id = ?`, time.Now().UnixMicro(), db.Unhex(digest(id)))
	}, nil
}

// A LoggedOutcome is an outcome in the log that belongs to a plan.
type LoggedOutcome struct {
	statement.Outcome
	// Items start with the one that says what was done, which is also Done.
	Items []dbom.Item
	Done  statement.Step
	// Holds is what [OutcomeHolds] says.
	Holds bool
}

// EachOutcome visits, in the log's order, the outcomes whose first item has one of some names.
func (s *Service) EachOutcome(ctx context.Context, names []string, visit func(*LoggedOutcome) error) error {
	policy, err := s.policy()
	if err != nil {
		return err
	}
	return ledger.EachParsed(s.Ledger.Records(ctx, ledger.Filter{Kind: dbom.KindOutcome}), func(_ int64, r *receipt.Receipt) (err error) {
		o := &LoggedOutcome{Outcome: statement.ReadOutcome(r.Header())}
		for _, item := range r.Items() {
			if len(o.Items) == 0 && !slices.Contains(names, item.Name) {
				break
			}
			o.Items = append(o.Items, item)
		}
		if len(o.Items) == 0 {
			return nil
		}
		o.Done = statement.ReadStep(o.Items[0])
		if o.Holds, err = OutcomeHolds(ctx, s.Ledger, policy, r); err != nil {
			return err
		}
		return visit(o)
	})
}

// InProgress visits each step that has been started and has not ended.
func (s *Service) InProgress(ctx context.Context, visit func(*Record, Step)) error {
	started := map[string][]int{}
	var id []byte
	var n int
	err := s.Ledger.Read(ctx).Each(`SELECT plan, step FROM plan_steps WHERE outcome = ''`, nil, func() error {
		digest := hex.EncodeToString(id)
		started[digest] = append(started[digest], n)
		return nil
	}, &id, &n)
	if err != nil {
		return err
	}
	for digest, steps := range started {
		r, err := s.Intact(ctx, digest)
		if err != nil {
			return err
		}
		if r == nil || r.Run == nil {
			continue
		}
		ended := r.history.ended()
		for _, n := range steps {
			if _, over := ended[n]; !over && n >= 1 && n <= len(r.Plan.Steps) {
				visit(r, r.Plan.Steps[n-1])
			}
		}
	}
	return nil
}

// Intact returns the plan with a whole id, or nil if the ledger lacks it or it is damaged.
func (s *Service) Intact(ctx context.Context, id string) (*Record, error) {
	if !hashid.Whole(digest(id)) {
		return nil, nil
	}
	found, err := s.List(ctx, digest(id), 1)
	if errors.Is(err, errDamaged) {
		return nil, nil
	}
	if len(found) == 0 || found[0].Plan.ID() != found[0].ID {
		return nil, err
	}
	return found[0], nil
}
