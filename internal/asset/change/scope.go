package change

import "slices"

// A Scope is what an assertion checks, which its runs do not say. The zero value is a whole asset.
type Scope struct {
	Columns   []string `json:"columns,omitempty"`
	Freshness bool     `json:"freshness,omitzero"`
}

// scoped returns the state that a run stands for, as far as the track knows what was checked.
func (t *Track) scoped(run State) State {
	if t.Scope == nil {
		return run
	}
	var marks []Mark
	for _, mark := range run.Marks {
		// A failure that began before the scope was known goes on as it is, and does not start again.
		held := slices.ContainsFunc(t.State.Marks, func(m Mark) bool { return m.change() == mark.change() })
		switch {
		case held, mark.Field != "", !t.Scope.Freshness && len(t.Scope.Columns) == 0:
			marks = append(marks, mark)
		case t.Scope.Freshness:
			mark.Kind = FreshnessIncident
			marks = append(marks, mark)
		default:
			for _, mark.Field = range t.Scope.Columns {
				marks = append(marks, mark)
			}
		}
	}
	return State{Marks: marks}
}
