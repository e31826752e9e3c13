package plan

import (
	"context"
	"crypto"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
)

// Attest signs and admits the decision of a person who is signed in. Asking again for
// what they have decided signs nothing. Their approval gives way to another only if
// replaces is its id, so that a page which is out of date cannot widen it.
func (s *Service) Attest(ctx context.Context, id string, terms Terms, replaces string, attester crypto.Signer) (*Record, error) {
	person, err := s.Person(ctx, terms.Approver, terms.Authenticated)
	if err != nil {
		return nil, err
	}
	err = s.change(ctx, id, func(r *Record) error {
		if r.Plan.ID() != r.ID {
			return errNotItsID
		}
		if earlier := r.repeatedBy(person, terms.Reject); earlier != nil && earlier.ID != replaces {
			return s.checkRepeat(ctx, r, earlier, terms)
		}
		decision, reason, err := Decide(&r.Plan, terms, attester, time.Now())
		if err != nil {
			return err
		}
		return s.admit(ctx, r, decision.Bytes(), reason)
	})
	if err != nil {
		return nil, err
	}
	return s.Find(ctx, id)
}

// repeatedBy returns the person's rejection, or their approval that holds, or nil.
func (r *Record) repeatedBy(person *Person, reject bool) *Review {
	if !reject && r.journal.Closed == nil {
		return person.Approval(r)
	}
	for _, d := range r.Decisions {
		if reject && d.Decision == statement.Reject && person.Made(&d) {
			return &d
		}
	}
	return nil
}

// checkRepeat refuses terms that ask for anything but the earlier decision.
func (s *Service) checkRepeat(ctx context.Context, r *Record, earlier *Review, terms Terms) error {
	if terms.Reject {
		return nil
	}
	scope, err := r.Plan.scope(terms.Steps)
	if err != nil {
		return err
	}
	notes, err := s.Notes(ctx, r)
	if err != nil {
		return err
	}
	if slices.Equal(scope, earlier.Scope) && (terms.Reason == "" || terms.Reason == notes[earlier.ID].Text) {
		return nil
	}
	return Refusef("already-approved", "you have already approved %d of the plan's %d steps, and that approval stays as it is", len(earlier.Scope), len(r.Plan.Steps))
}
