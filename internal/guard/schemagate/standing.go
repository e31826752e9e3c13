package schemagate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// A Standing says where a proposal's review is.
type Standing struct {
	// State is empty if no review is needed or possible.
	State string `json:"state,omitempty"`
	// Plan is the override, or the migration that has taken its place.
	Plan string `json:"plan,omitempty"`
	// Reviewers are those who settled it.
	Reviewers []string   `json:"reviewers,omitempty"`
	Migration *Migration `json:"migration,omitempty"`
}

// A Migration is the generated way to make a change.
type Migration struct {
	// Phase is the next to run, and Plan the plan that runs it.
	Phase string `json:"phase"`
	Plan  string `json:"plan"`
	// State is that plan's.
	State            string `json:"state"`
	Expand           string `json:"expand"`
	ExpandRollback   string `json:"expand_rollback"`
	Contract         string `json:"contract"`
	ContractRollback string `json:"contract_rollback,omitempty"`
}

func (r *review) standing() (s Standing, err error) {
	var by *option
	if s.State, by = r.settled(); s.State == "" {
		return s, nil
	}
	s.Plan = by.ID
	if s.State != Pending {
		s.Reviewers = slices.Sorted(maps.Keys(by.reviewers()))
	}
	next := r.expand
	if s.State == Expanded {
		next = r.contract
	}
	if next.spent() || s.State == Overridden || s.State == Migrated {
		return s, nil
	}
	if s.Migration, err = scripts(next.Migration); err != nil {
		return s, err
	}
	s.Migration.Phase, s.Migration.Plan, s.Migration.State = next.Plan.Steps[0].Action, next.ID, next.State
	return s, nil
}

// reviewers returns the ids of the decisions that count, by who made them.
func (o *option) reviewers() map[string]string {
	found := map[string]string{}
	for _, d := range o.Decisions {
		if (d.Decision == statement.Reject) == (o.State == plan.Rejected) {
			found[d.By] = d.ID
		}
	}
	return found
}

// Standing returns where the review of a proposal is, as of its last verdict.
func (g *Gate) Standing(ctx context.Context, proposal string) (Standing, error) {
	digest := strings.TrimPrefix(proposal, subjectPrefix)
	if !hashid.Whole(digest) {
		return Standing{}, fmt.Errorf("that is not a proposal's id, which is %s and 64 hex digits", subjectPrefix)
	}
	r, err := g.review(ctx, digest)
	if err != nil {
		return Standing{}, err
	}
	return r.standing()
}
