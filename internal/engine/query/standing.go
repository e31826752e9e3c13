package query

import (
	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
)

// Accepted is the standing of a run all of whose findings someone has accepted.
const Accepted = "accepted"

// StandingOf returns the worst state that no one has accepted, or else [Accepted]. A run
// keeps its state when it is accepted, so the state alone does not say whether it stands.
func StandingOf(s *impact.Standing) string {
	worst, accepted := materiality.Unaffected, false
	for _, f := range s.Findings {
		if f.AcceptedIn != "" {
			accepted = true
		} else if f.State.Outranks(worst) {
			worst = f.State
		}
	}
	switch {
	case !accepted || s.State == materiality.Superseded:
		return string(s.State)
	case worst == materiality.Unaffected:
		return Accepted
	}
	return string(worst)
}
