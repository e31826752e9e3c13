package plan

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Review is an approval or a rejection that the policy accepts.
type Review struct {
	statement.Approval
	// ID is that of its receipt, and By the person whom it counts for.
	ID, By string
	// active is set if its key may still sign.
	active bool
}

// Terms are an approver's choices.
type Terms struct {
	Reject bool
	// Steps narrows the approval. None means all.
	Steps []int
	// AcceptHazards must be set to approve steps that have any.
	AcceptHazards bool
	Lifetime      time.Duration
	// Approver is optional, and the receipt only commits to Reason.
	Approver, Reason string
	// Attested is set by a server that signs for Approver, with an attester's key.
	Attested string
	// Authenticated is the subject as which Approver signed in to that server.
	Authenticated string
}

// Decide signs a decision. It needs nothing but the plan and the key. If there
// is a reason, the opening proves it later.
func Decide(p *Plan, terms Terms, signer crypto.Signer, now time.Time) (*receipt.Receipt, *receipt.Opening, error) {
	key, err := trust.KeyOf(signer)
	if err != nil {
		return nil, nil, err
	}
	if terms.Lifetime <= 0 {
		return nil, nil, errors.New("an approval must expire at a later time")
	}
	d := statement.Approval{Plan: p.ID(), Decision: statement.Reject, Scope: []int{}, Expires: now.Add(terms.Lifetime).UTC(), Requester: p.Requester, Approver: terms.Approver}
	d.Attested, d.Authenticated, d.RequesterAuthenticated = terms.Attested, terms.Authenticated, p.Authenticated
	if d.Approver == "" && d.Attested == "" {
		d.Approver = key.String()
	}
	if !terms.Reject {
		if p.Justify && strings.TrimSpace(terms.Reason) == "" {
			return nil, nil, reasonRequired()
		}
		if d.Scope, err = p.scope(terms.Steps); err != nil {
			return nil, nil, err
		}
		d.Decision, d.Approvers = statement.Approve, p.Approvers
		d.Hazards = p.hazards(d.Scope)
		if len(d.Hazards) > 0 && !terms.AcceptHazards {
			return nil, nil, Refusef("hazard-not-approved", "the plan risks %s; to approve it as such, add --allow-effects", strings.Join(d.Hazards, " and "))
		}
	}
	doc := &dbom.Document{Header: dbom.Header{Kind: dbom.KindApproval, Started: now, Ended: now, Extra: statement.Members(d)}}
	if d.Attested != "" {
		doc.Header.Critical = []string{"attested"}
	}
	var nonce [sha256.Size]byte
	if terms.Reason != "" {
		rand.Read(nonce[:])
		doc.Items = []dbom.Item{{Type: "reason", Text: dbom.Commit(nonce, sha256.Sum256([]byte(terms.Reason)), dbom.EncodingText)}}
	}
	sealed, err := receipt.Seal(doc, signer)
	if err != nil || terms.Reason == "" {
		return sealed, nil, err
	}
	opening, err := sealed.Open(0, "text", nonce, []byte(terms.Reason))
	return sealed, opening, err
}

// judge checks a decision on a plan under the policy as it is now.
func judge(data []byte, p *Plan, policy *trust.Policy) (*Review, verify.Result, error) {
	result := verify.Receipt(data, policy)
	if slices.ContainsFunc(result.Reasons, func(r verify.Reason) bool { return r.Code == "wrong-role" }) {
		return nil, result, Refusef("wrong-role", "the key that signed the decision does not have the role approver, or attester for an attested one; see counterfoil key list")
	}
	if err := result.Err(); err != nil {
		return nil, result, Refusef("approval-not-valid", "%v", err)
	}
	header := result.Receipt.Header()
	stated := statement.ReadApproval(header)
	a := &Review{Approval: stated, ID: result.ID, By: stated.By(result.Signers[0])}
	if a.IsAttested() && (a.Attested == "" || strings.TrimSpace(a.By) == "") {
		return nil, result, Refusef("approval-not-valid", "%s is attested, and does not say who decided and how they signed in", result.ID)
	}
	if a.Malformed != nil || a.Decision != statement.Approve && a.Decision != statement.Reject {
		return nil, result, Refusef("approval-not-valid", "%s is not an approval or a rejection", result.ID)
	}
	key, _ := trust.ParseKey(header.Issuer) // A valid receipt has a valid key.
	a.active = policy.Signer(key).Status == trust.StatusActive && policy.Signer(key).Covers(time.Now())
	switch {
	case a.Plan != p.ID():
		return nil, result, Refusef("plan-changed", "the decision is about %s, which is not this plan", a.Plan)
	case a.Decision == statement.Approve && p.Justify && !givesReason(result.Receipt):
		return nil, result, reasonRequired()
	case a.Decision == statement.Approve && statement.SamePerson(a.By, p.Requester):
		return nil, result, selfApproval(p, a)
	}
	return a, result, nil
}

// admissible refuses a valid decision that cannot let a step run today.
func admissible(a *Review, p *Plan, people *directory) error {
	if !a.active {
		// A retired key could otherwise approve today under yesterday's date.
		return Refusef("approval-not-valid", "the key that signed for %q is no longer active", a.By)
	}
	if a.Decision == statement.Approve && people.same(a.names(), p.requesterNames()) {
		return selfApproval(p, a)
	}
	return nil
}

func selfApproval(p *Plan, a *Review) error {
	if statement.SamePerson(a.By, p.Requester) {
		return Refusef("self-approval", "%s requested this plan, and so cannot approve it", p.Requester)
	}
	return Refusef("self-approval", "%s requested this plan as %s, and so cannot approve it", a.By, p.Requester)
}

func reasonRequired() error {
	return Refusef("reason-required", "this plan can be approved only with a reason; add --reason")
}

func givesReason(decision *receipt.Receipt) bool {
	for _, item := range decision.Items() {
		if item.Type == "reason" {
			return true
		}
	}
	return false
}

// A grant is what the approvals of a plan add up to.
type grant struct {
	approvals []string
	// steps are those that every approval covers, hazards included.
	steps []int
}

// latest returns each person's latest approval if it holds now, and the last that has expired.
func latest(approvals []*Review, now time.Time, people *directory) (live []*Review, expired *Review) {
	for _, a := range approvals {
		live = slices.DeleteFunc(live, func(other *Review) bool { return people.same(other.names(), a.names()) })
		if now.Before(a.Expires) {
			live = append(live, a)
		} else {
			expired = a
		}
	}
	return live, expired
}

// tally takes each person's latest approval, and refuses unless there are enough.
func tally(p *Plan, approvals []*Review, needed int, now time.Time, people *directory) (*grant, error) {
	live, expired := latest(approvals, now, people)
	switch {
	case len(live) >= needed:
	case expired != nil && !slices.ContainsFunc(live, func(a *Review) bool { return people.same(a.names(), expired.names()) }):
		return nil, Refusef("approval-expired", "the approval by %s expired at %s; it can be given again", expired.By, expired.Expires.Format(time.RFC3339))
	case len(live) == 0:
		return nil, Refusef("no-approval", "no one has approved the plan; an approver runs counterfoil approve")
	default:
		return nil, Refusef("too-few-approvers", "the plan needs %d approvers and has %d", needed, len(live))
	}
	g := new(grant)
	for _, a := range live {
		g.approvals = append(g.approvals, a.ID)
	}
	for i, step := range p.Steps {
		if !slices.ContainsFunc(live, func(a *Review) bool { return !a.CoversStep(i+1, step.Hazards) }) {
			g.steps = append(g.steps, i+1)
		}
	}
	slices.Sort(g.approvals)
	return g, nil
}
