package statement

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// The values of an approval's Decision.
const (
	Approve = "approve"
	Reject  = "reject"
)

// An Approval is a person's yes or no to a plan.
type Approval struct {
	Plan     string `json:"plan"`
	Decision string `json:"decision"`
	// Scope lists the steps that are approved, and Hazards what they may risk.
	Scope   []int    `json:"scope"`
	Hazards []string `json:"hazards,omitempty"`
	// Expires is the time before which the plan must start.
	Expires   time.Time `json:"expires"`
	Requester string    `json:"requester"`
	// Approver is only a claim, unless the approval is attested. See [Approval.By].
	Approver string `json:"approver"`
	// Attested says how Approver signed in to the server that signed for them.
	Attested string `json:"attested,omitempty"`
	// Approvers is how many different people the plan asks for. Every yes states
	// it, so that an outcome cannot claim to have needed fewer. A no leaves it at 0.
	Approvers int `json:"approvers,omitzero"`
	// Authenticated is who proved to be there when Approver is only a claim, or is
	// another name for them: the subject that signed in, or the policy's name for
	// the key. It is empty if that is not known, and never holds a mere claim.
	Authenticated string `json:"authenticated,omitempty"`
	// RequesterAuthenticated is the same for Requester: the token, key or subject
	// with which the plan was asked for. That person cannot approve either.
	RequesterAuthenticated string `json:"requester_authenticated,omitempty"`

	Malformed []string `json:"-"`
}

// ReadApproval reads the header of an approval or a rejection.
func ReadApproval(h dbom.Header) Approval {
	r := readerOf(&h, dbom.KindApproval)
	a := Approval{
		Plan: r.text("plan"), Decision: r.text("decision"), Scope: []int{}, Hazards: r.texts("hazards"), Expires: r.time("expires"),
		Requester: r.text("requester"), Approver: r.text("approver"), Attested: r.text("attested"), Approvers: r.count("approvers"),
		Authenticated: r.text("authenticated"), RequesterAuthenticated: r.text("requester_authenticated"),
	}
	for element := range strictjson.Value(r.members["scope"]).Elements() {
		if step, ok := element.Int(); ok {
			a.Scope = append(a.Scope, int(step))
		} else {
			r.malformed = append(r.malformed, "scope")
		}
	}
	slices.Sort(a.Scope)
	if r.has("attested") && a.Attested == "" {
		r.malformed = append(r.malformed, "attested")
	}
	a.Malformed = r.malformed
	return a
}

// IsAttested reports whether the signer speaks for someone else.
func (a Approval) IsAttested() bool {
	return a.Attested != "" || slices.Contains(a.Malformed, "attested")
}

// By returns the person whom the approval counts for, given the policy's name for
// its signer.
func (a Approval) By(signer string) string {
	if a.IsAttested() {
		return a.Approver
	}
	return signer
}

// Allows reports whether the approval is a yes by someone other than the requester.
func (a Approval) Allows(signer string) bool {
	by := a.By(signer)
	if by == "" && a.IsAttested() || by != "" && (by == a.Requester || by == a.RequesterAuthenticated) {
		return false
	}
	return a.Decision == Approve && a.Plan != ""
}

// CoversStep reports whether a step is in the scope, with all its hazards.
func (a Approval) CoversStep(step int, hazards []string) bool {
	_, inScope := slices.BinarySearch(a.Scope, step)
	return inScope && !slices.ContainsFunc(hazards, func(h string) bool { return !slices.Contains(a.Hazards, h) })
}

// Covers reports whether the approval is for an outcome's plan, step and time.
func (a Approval) Covers(o *Outcome) bool {
	return a.Plan == o.Plan && o.Step != nil && a.CoversStep(*o.Step, o.Hazards) && o.Started.Before(a.Expires) && !slices.Contains(o.Malformed, "hazards")
}

// SamePerson compares names without regard to case or the spaces around them. A ledger
// admits no approval whose approver is the same person as its requester. A verifier compares
// the two exactly, because version 1 of the format says so and its bundles keep their results.
func SamePerson(a, b string) bool {
	return strings.EqualFold(strings.TrimSpace(a), strings.TrimSpace(b))
}
