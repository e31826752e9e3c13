package recovery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Subject is the decision that a step would settle, as an approver needs to see it.
type Subject struct {
	Receipt, Agent string
	Started        time.Time
	// State and Asset are those of its worst finding among the step's campaigns. Asset is what
	// the run used, and is empty if it is held for another reason.
	State materiality.State
	Asset string
	// Effect is the gravest among its tools: irreversible, unknown, reversible or read. It is
	// empty if the run called none. Tools are those that have it.
	Effect string
	Tools  []string
}

// Campaigns returns those whose findings some steps would settle.
func Campaigns(steps []plan.Step) (ids []string) {
	for _, step := range steps {
		p, _ := paramsOf(step) // Describe reports a step that cannot be read.
		for _, id := range p.Campaigns {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Reasons returns the commitments to the different reasons for which steps accept decisions.
func Reasons(steps []plan.Step) (commitments []string) {
	for _, step := range steps {
		p, _ := paramsOf(step) // Describe reports a step that cannot be read.
		if p.Reason != "" && !slices.Contains(commitments, p.Reason) {
			commitments = append(commitments, p.Reason)
		}
	}
	return commitments
}

func subjectsOf(steps []plan.Step) []string {
	ids := make([]string, len(steps))
	for i, step := range steps {
		ids[i] = step.Subject
	}
	return ids
}

// Subjects returns one for each step.
func (x *Executor) Subjects(ctx context.Context, steps []plan.Step) (subjects []Subject, err error) {
	for page := range slices.Chunk(steps, pageSize) {
		runs, err := x.findAll(ctx, subjectsOf(page))
		if err != nil {
			return nil, err
		}
		for _, step := range page {
			subject, err := runs[step.Subject].subject(step)
			if err != nil {
				return nil, err
			}
			subjects = append(subjects, subject)
		}
	}
	return subjects, nil
}

func (r *run) subject(step plan.Step) (Subject, error) {
	parsed, err := r.Parse()
	if err != nil {
		return Subject{}, err
	}
	p, _ := paramsOf(step) // Describe reports a step that cannot be read.
	s := Subject{Receipt: r.ID, Agent: parsed.Header().Agent, Started: parsed.Header().Started, State: p.State}
	s.Effect, s.Tools = gravestEffect(parsed)
	if i := slices.IndexFunc(r.standing.Findings, func(f impact.Finding) bool { return slices.Contains(p.Campaigns, f.Campaign) }); i >= 0 {
		f := r.standing.Findings[i]
		s.State = cmp.Or(s.State, f.State)
		if len(f.Path) > 0 {
			s.Asset = f.Path[len(f.Path)-1]
		} else if f.Used != "" {
			s.Asset = f.Asset
		}
	}
	return s, nil
}

// Effects are those of a [Subject], the gravest first.
var Effects = []string{"irreversible", "unknown", "reversible", "read", ""}

func gravestEffect(r *receipt.Receipt) (effect string, tools []string) {
	byEffect := map[string][]string{}
	if slices.Contains(hazardsOf(r), "unknown-effects") {
		byEffect["unknown"] = []string{}
	}
	for _, tool := range itemsOf(r, dbom.TypeTool) {
		effect := cmp.Or(tool.Effect, "unknown")
		byEffect[effect] = append(byEffect[effect], tool.Name)
	}
	for _, effect := range Effects {
		if tools, found := byEffect[effect]; found {
			return effect, slices.Compact(slices.Sorted(slices.Values(tools)))
		}
	}
	return "", nil
}

// AnyHeld reports whether a campaign that one of some steps names still holds its run.
func (x *Executor) AnyHeld(ctx context.Context, steps []plan.Step) (bool, error) {
	const few = 32 // The first run usually gives the answer.
	for page := range slices.Chunk(steps, few) {
		runs, err := x.findAll(ctx, subjectsOf(page))
		if err != nil {
			return false, err
		}
		for _, step := range page {
			if runs[step.Subject].stateIn(Campaigns([]plan.Step{step})) != materiality.Unaffected {
				return true, nil
			}
		}
	}
	return false, nil
}
