package action

import (
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
)

// The states of a call. Only a poll gives Approved and Void.
const (
	Allowed  = "allowed"
	Denied   = "denied"
	Held     = "held"
	Approved = "approved"
	Rejected = "rejected"
	// Released is the answer to the one request that uses an approval up, and Used to its repeats.
	Released = "released"
	Used     = "used"
	Void     = "void"
)

// An Answer says whether an agent may make a call.
type Answer struct {
	Proceed  bool         `json:"proceed"`
	State    string       `json:"state"`
	Verdict  gate.Verdict `json:"verdict"`
	Severity string       `json:"severity"`
	Rules    []string     `json:"rules"`
	// Message is for the agent's model to read.
	Message string `json:"message"`
	// Receipt is that of the verdict, and Outcome that of the release.
	Receipt string `json:"receipt"`
	Outcome string `json:"outcome,omitempty"`
	Plan    string `json:"plan,omitempty"`
	// Approvers must approve a held call before it Expires.
	Approvers int              `json:"approvers,omitzero"`
	Expires   time.Time        `json:"expires,omitzero"`
	Recalls   []impact.Concern `json:"recalls"`
	// Redact lists the keys whose values the agent is to keep from its model.
	Redact []string `json:"redact,omitempty"`
	Shadow bool     `json:"shadow,omitzero"`

	Judgement *gate.Judgement `json:"-"`
}

func newAnswer(j *gate.Judgement, shadow bool) *Answer {
	d := j.Decision
	return &Answer{Verdict: d.Verdict, Severity: d.Severity, Rules: d.Rules, Recalls: j.Request.Concerns, Redact: d.Redact, Shadow: shadow, Judgement: j}
}

// Headline says in a sentence or two what has become of the call.
func (a *Answer) Headline() string {
	short := hashid.Short(a.Plan)
	switch a.State {
	case Denied:
		return "Counterfoil denied this call, so it was not made."
	case Held:
		return fmt.Sprintf("Counterfoil is holding this call for review, as the plan %s, so it has not been made. Once that is approved, the same call is let through once.", short)
	case Rejected:
		return fmt.Sprintf("This call was held as the plan %s, and a reviewer rejected it, so it was not made.", short)
	case Released:
		return fmt.Sprintf("This call was approved as the plan %s, and may be made once, now.", short)
	case Used:
		return fmt.Sprintf("This call was approved as the plan %s, and has been let through once already. It was not made again.", short)
	}
	return "This call may be made."
}

// finish adds what follows from the state.
func (a *Answer) finish() *Answer {
	a.Proceed = a.State == Allowed || a.State == Released
	lines := []string{a.Headline()}
	switch a.State {
	case Allowed, Denied:
		lines = append(lines, a.Judgement.Decision.Reasons(a.Judgement.Request)...)
	case Held:
		lines = append(lines, a.Judgement.Decision.Reasons(a.Judgement.Request)...)
		lines = append(lines, "Do not try another way. Tell the user that it waits for approval.")
	case Rejected, Used:
		lines = append(lines, "Next: Do not repeat it. Tell the user.")
	}
	a.Message = strings.Join(lines, "\n")
	return a
}

// A Standing is how a held call stands.
type Standing struct {
	Plan  string `json:"plan"`
	State string `json:"state"`
	// Approvals is how many of the Approvers have approved.
	Approvals int `json:"approvals"`
	Approvers int `json:"approvers"`
}
