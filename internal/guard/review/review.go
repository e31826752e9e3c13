// Package review is the queue of all that people must decide on or finish. It has one
// entry for each matter, however many plans there are for it, and keeps a plan that has
// run for as long as some of its work is left.
package review

import (
	"context"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// The actions of a schema change's plans.
const (
	override = "override"
	expand   = "expand"
	contract = "contract"
)

// A Service is safe for concurrent use.
type Service struct {
	plans    *plan.Service
	recovery *recovery.Executor
	read     *query.Service
	// selections are by plan, since making one reads every run in it.
	selections *lru.Cache[string, *gathering]

	mu sync.Mutex
	// known has the last entry made for each plan, so that most are read once.
	known map[string]*Entry
}

// New returns the queue of a ledger's plans.
func New(plans *plan.Service, recoveries *recovery.Executor, read *query.Service) *Service {
	selections, _ := lru.New[string, *gathering](4) // The size is positive.
	return &Service{selections: selections, plans: plans, recovery: recoveries, read: read, known: map[string]*Entry{}}
}

// each returns an entry for every plan, the newest first.
func (s *Service) each(ctx context.Context) ([]*Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stamps, err := s.plans.Stamps(ctx)
	if err != nil {
		return nil, err
	}
	entries := make([]*Entry, 0, len(stamps))
	for _, stamp := range stamps {
		e := s.known[stamp.ID]
		if e == nil || e.stamp != stamp || !e.lasting {
			if e, err = s.load(ctx, stamp, e); err != nil {
				return nil, err
			}
			s.known[stamp.ID] = e
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// load makes a new entry, since callers still hold the earlier one, which may be nil.
func (s *Service) load(ctx context.Context, stamp plan.Stamp, earlier *Entry) (*Entry, error) {
	r, err := s.plans.Intact(ctx, stamp.ID)
	if err != nil {
		return nil, err
	}
	if r == nil {
		return &Entry{ID: stamp.ID, Title: "A damaged plan", State: OutOfDate, Detail: "Run counterfoil doctor --repair", matter: stamp.ID}, nil
	}
	if earlier == nil || earlier.record == nil {
		if earlier, err = s.name(ctx, r); err != nil {
			return nil, err
		}
	}
	e := *earlier
	e.stamp = stamp
	if err := s.weigh(ctx, &e, r); err != nil {
		return nil, err
	}
	if e.State == Unfinished && stamp.Dismissed {
		e.State = Dismissed
	}
	if e.Open() {
		r.Held = nil
		e.record = r
	} else {
		e.record, e.subjects = nil, nil
	}
	return &e, nil
}

// All returns one entry for each matter, the one with the newest plan first.
func (s *Service) All(ctx context.Context) (entries []Entry, err error) {
	each, err := s.each(ctx)
	if err != nil {
		return nil, err
	}
	byMatter := make(map[string][]*Entry, len(each))
	for _, e := range each {
		byMatter[e.matter] = append(byMatter[e.matter], e)
	}
	for _, e := range each {
		if plans := byMatter[e.matter]; plans[0] == e {
			entries = append(entries, *lead(plans))
		}
	}
	return entries, nil
}

// lead chooses, among the plans for one matter, the one that says where the matter stands.
// They come newest first.
func lead(plans []*Entry) *Entry {
	// A plan that never ran leaves the matter where the one before it did.
	choices := []func(*Entry) bool{func(e *Entry) bool { return e.State != Rejected && e.State != OutOfDate }}
	if plans[0].Kind == schemagate.Kind {
		choices = []func(*Entry) bool{
			func(e *Entry) bool { return e.Action == contract && e.State != OutOfDate },
			func(e *Entry) bool {
				return e.Action == expand && (e.succeeded || e.State == Ready || e.State == Started)
			},
			// The queue shows a phase that failed until the gate has proposed another.
			func(e *Entry) bool {
				return e.State == Unfinished && e == plans[0] && !slices.ContainsFunc(plans, isOverridden)
			},
			func(e *Entry) bool { return e.Action == override && e.State == Waiting },
			isOverridden,
			func(e *Entry) bool { return e.State == Waiting },
		}
	}
	for _, choice := range choices {
		if i := slices.IndexFunc(plans, choice); i >= 0 {
			return plans[i]
		}
	}
	return plans[0]
}

func isOverridden(e *Entry) bool { return e.State == Overridden }

// Open returns the entries on which someone still has to act.
func (s *Service) Open(ctx context.Context) ([]Entry, error) {
	entries, err := s.All(ctx)
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.Open() }), err
}

// About returns the open entries that would settle a run or a campaign, given its whole id.
func (s *Service) About(ctx context.Context, id string) ([]Entry, error) {
	entries, err := s.Open(ctx)
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.subjects[id] || e.State == Unfinished }), err
}

// A Matter is one plan among all that are for the same thing.
type Matter struct {
	// Entry is the plan's own, and Lead the one that the queue shows.
	Entry
	Lead Entry
	// Plans include both, the oldest first.
	Plans []Entry
}

// Matter returns that of the plan with a whole id.
func (s *Service) Matter(ctx context.Context, id string) (*Matter, error) {
	each, err := s.each(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(each, func(e *Entry) bool { return e.ID == id })
	if i < 0 {
		return nil, ledger.ErrNotFound
	}
	own := each[i]
	plans := slices.DeleteFunc(each, func(e *Entry) bool { return e.matter != own.matter })
	m := &Matter{Lead: *lead(plans)}
	for _, e := range slices.Backward(plans) {
		shown := *e
		if shown.succeeded && shown.Action == expand && shown.ID != m.Lead.ID {
			shown.State, shown.Detail = Done, ""
		}
		if e == own {
			m.Entry = shown
		}
		m.Plans = append(m.Plans, shown)
	}
	return m, nil
}

// WaitsFor reports whether a person with the role approver can move the entry on now.
func (e Entry) WaitsFor(p *plan.Person) bool {
	if e.State != Waiting {
		return e.Open()
	}
	return !p.Requested(e.record) && p.Approval(e.record) == nil
}

// Matches reports whether each word of a search is part of the entry's title, kind,
// requester or id, or of the name of an asset in it.
func (e Entry) Matches(search string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(search)) {
		if !strings.Contains(e.text, word) {
			return false
		}
	}
	return true
}
