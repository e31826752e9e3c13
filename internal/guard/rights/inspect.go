package rights

import (
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
)

// An Inspection is what a plan says of its event, without its outcome.
type Inspection struct {
	Event *Event
	Undo  bool
	// Question asks which past decisions applying the plan would flag, and is nil if it
	// flags none.
	Question *impact.Question
}

// Inspect needs only the plan's file.
func Inspect(f *plan.File) (*Inspection, error) {
	d, err := readDetails(f)
	if err != nil {
		return nil, err
	}
	e := d.event()
	in := &Inspection{Event: e, Undo: d.undoes()}
	if e.takesAway() && !in.Undo {
		// The plan lists the descendants already. With this cause, as in the plan's campaigns, their
		// lineage is not followed again.
		revoked := change.Change{Asset: e.Source, Kind: change.RightsRevoked, OccurredAt: e.EffectiveAt, Cause: change.CauseRights + "supposed"}
		in.Question = &impact.Question{Downstream: d.tainted(), Changes: []change.Change{revoked}}
	}
	return in, nil
}
