package console

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// propose plans a way out of quarantine, with the person as its requester.
func (c *Console) propose(_ http.ResponseWriter, r *http.Request) (*page, error) {
	request := recovery.Request{Target: r.PostForm.Get("target"), Accept: typed(r, "accept"), Link: typed(r, "link")}
	if (request.Accept == "") == (request.Link == "") {
		return nil, badRequest("Choose one way out: give a reason for accepting, or the id of a successor.")
	}
	var err error
	if strings.HasPrefix(request.Target, "campaign:") && request.Link == "" {
		_, err = c.read.Campaign(r.Context(), request.Target)
	} else if request.Target, err = c.findRun(r, request.Target); err == nil && request.Link != "" {
		request.Link, err = c.findRun(r, request.Link)
	}
	if err != nil {
		return nil, err
	}
	person := signin.From(r.Context())
	file := &plan.File{Plan: plan.Plan{Requester: person.Name, Authenticated: person.Subject}}
	if _, err := c.recovery.Plan(r.Context(), file, request); err != nil {
		return nil, err
	}
	record, err := c.planner.Propose(r.Context(), file, false)
	if err != nil {
		return nil, err
	}
	return seeOther(href(record.ID)), nil
}

// typed returns a field as it was typed, which a browser sends with CRLF.
func typed(r *http.Request, field string) string {
	return strings.TrimSpace(strings.ReplaceAll(r.PostForm.Get(field), "\r\n", "\n"))
}

func (c *Console) findRun(r *http.Request, id string) (wholeID string, err error) {
	found, err := c.read.Receipt(r.Context(), id)
	if err != nil {
		return "", err
	}
	if found.Kind != dbom.KindRun {
		return "", badRequest(hashid.Short(found.ID) + " is not the receipt of a run.")
	}
	return found.ID, nil
}

func (c *Console) attester() (crypto.Signer, error) {
	if !c.parts.Settings.Approvals {
		return nil, errors.New("console.approvals is turned off")
	}
	keys, err := c.planner.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	return c.read.Files.ReadAttester(keys.Policy)
}

func (c *Console) approve(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	terms := plan.Terms{AcceptHazards: r.PostForm.Has("hazards"), Lifetime: 24 * time.Hour}
	if text := r.PostForm.Get("expires"); text != "" {
		if terms.Lifetime, err = time.ParseDuration(text); err != nil || terms.Lifetime <= 0 {
			return nil, badRequest("Say how long the approval holds, such as 24h.")
		}
	}
	for _, text := range strings.Fields(strings.ReplaceAll(r.PostForm.Get("steps"), ",", " ")) {
		n, err := strconv.Atoi(text)
		if err != nil {
			return nil, badRequest("Give the numbers of steps with commas between them, such as 1, 3.")
		}
		terms.Steps = append(terms.Steps, n)
	}
	return c.decide(r, terms)
}

func (c *Console) reject(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.decide(r, plan.Terms{Reject: true, Lifetime: 24 * time.Hour})
}

// decide signs for the person. The form names the plan that was shown by its whole
// digest, and nothing else is ever signed.
func (c *Console) decide(r *http.Request, terms plan.Terms) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	if record.Plan.ID() != record.ID {
		return nil, plan.Refusef("plan-changed", "the stored plan is not the one that has this id; run counterfoil doctor")
	}
	if err := c.checkApprovable(record, terms); err != nil {
		return nil, err
	}
	key, err := c.attester()
	if err != nil {
		return nil, &problem{http.StatusForbidden, "The console cannot sign: " + err.Error() + "."}
	}
	person := signin.From(r.Context())
	terms.Approver = person.Name
	terms.Attested = person.Via
	terms.Authenticated = person.Subject
	terms.Reason = typed(r, "reason")
	decision, opening, err := plan.Decide(&record.Plan, terms, key, time.Now())
	if err != nil {
		return nil, err
	}
	if record, err = c.planner.Admit(r.Context(), record.ID, decision.Bytes()); err != nil {
		return nil, err
	}
	if opening == nil {
		return seeOther(href(record.ID)), nil
	}
	proof, err := opening.Marshal()
	return &page{template: "decided", Title: "Decision recorded", Section: "/plans", Data: struct {
		Plan     *plan.Record
		Decision string
		Rejected bool
		Proof    template.URL
	}{record, decision.ID(), terms.Reject, template.URL("data:application/json;base64," + base64.StdEncoding.EncodeToString(proof))}}, err
}

// checkApprovable refuses to approve what cannot be shown.
func (c *Console) checkApprovable(record *plan.Record, terms plan.Terms) error {
	if terms.Reject {
		return nil
	}
	for _, n := range terms.Steps {
		if n < 1 || n > len(record.Plan.Steps) {
			return badRequest(fmt.Sprintf("The plan's steps are numbered 1 to %d.", len(record.Plan.Steps)))
		}
	}
	for i, step := range record.Plan.Steps {
		if _, err := plan.Describe(c.planner.Executors, record.File, step); err != nil {
			return &problem{http.StatusConflict, fmt.Sprintf("Step %d cannot be shown, and so cannot be approved: %v.", i+1, err)}
		}
	}
	return nil
}
