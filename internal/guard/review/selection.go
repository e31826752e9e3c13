package review

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
)

// A page waits for the selection of a recovery with up to fewSteps.
const fewSteps = 500

// A gathering reads the runs of one recovery. It outlives the request that starts it,
// since a large one takes longer than a request may.
type gathering struct {
	done      chan struct{}
	selection Selection
	err       error
}

func (s *Service) gather(ctx context.Context, r *plan.Record) *gathering {
	g := &gathering{done: make(chan struct{})}
	if earlier, found, _ := s.selections.PeekOrAdd(r.ID, g); found {
		return earlier
	}
	steps := r.Plan.Steps
	go func() {
		defer close(g.done)
		var subjects []recovery.Subject
		subjects, g.err = s.recovery.Subjects(context.WithoutCancel(ctx), steps)
		g.selection = selectionOf(subjects)
		g.selection.Campaigns, g.selection.reasons = recovery.Campaigns(steps), recovery.Reasons(steps)
	}()
	return g
}

func (s *Service) addRecovery(ctx context.Context, e *Evidence, r *plan.Record) error {
	g := s.gather(ctx, r)
	var impatient <-chan time.Time
	if len(r.Plan.Steps) > fewSteps {
		impatient = time.After(100 * time.Millisecond)
	}
	select {
	case <-g.done:
	case <-impatient:
		e.Gathering = true
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	if g.err != nil {
		s.selections.Remove(r.ID)
		return g.err
	}
	selection := g.selection
	for _, commitment := range selection.reasons {
		if reason, _, err := r.Text(commitment); err == nil { // It can have been erased.
			selection.Reasons = append(selection.Reasons, reason)
		}
	}
	e.Recovery = &selection
	return nil
}

// A Selection is the decisions that a recovery would settle.
type Selection struct {
	// Subjects has one for each step.
	Subjects []recovery.Subject
	// Each grouping covers them all. Effects come gravest first, and the others largest first.
	Agents, Assets, Effects []Group
	Reasons, Campaigns      []string
	First, Last             time.Time
	// reasons are the commitments to Reasons, which are never cached.
	reasons []string
}

// A Group is the decisions that share an agent, an asset or an effect.
type Group struct {
	Name   string
	Count  int
	States map[materiality.State]int
	// Tools are those that have the effect.
	Tools []string
}

func selectionOf(subjects []recovery.Subject) Selection {
	s := Selection{
		Subjects: subjects,
		Agents:   groupBy(subjects, func(s recovery.Subject) string { return s.Agent }),
		Assets:   groupBy(subjects, func(s recovery.Subject) string { return s.Asset }),
		Effects:  groupBy(subjects, func(s recovery.Subject) string { return s.Effect }),
	}
	slices.SortFunc(s.Effects, func(a, b Group) int {
		return slices.Index(recovery.Effects, a.Name) - slices.Index(recovery.Effects, b.Name)
	})
	if len(subjects) > 0 {
		byStart := func(a, b recovery.Subject) int { return a.Started.Compare(b.Started) }
		s.First, s.Last = slices.MinFunc(subjects, byStart).Started, slices.MaxFunc(subjects, byStart).Started
	}
	return s
}

func groupBy(subjects []recovery.Subject, key func(recovery.Subject) string) []Group {
	groups := map[string]Group{}
	for _, subject := range subjects {
		g, found := groups[key(subject)]
		if !found {
			g = Group{Name: key(subject), States: map[materiality.State]int{}}
		}
		g.Count++
		g.States[subject.State]++
		for _, tool := range subject.Tools {
			if !slices.Contains(g.Tools, tool) {
				g.Tools = append(g.Tools, tool)
			}
		}
		groups[g.Name] = g
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b Group) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Name, b.Name)) })
}
