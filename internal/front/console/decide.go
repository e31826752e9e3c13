package console

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

// typed returns a field as it was typed, which a browser sends with CRLF.
func typed(r *http.Request, field string) string {
	return strings.TrimSpace(strings.ReplaceAll(r.PostForm.Get(field), "\r\n", "\n"))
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

func (c *Console) approve(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.decide(r, approvalTerms)
}

func (c *Console) reject(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.decide(r, func(url.Values, int) (plan.Terms, error) {
		return plan.Terms{Reject: true, Lifetime: 24 * time.Hour}, nil
	})
}

func approvalTerms(form url.Values, steps int) (terms plan.Terms, err error) {
	terms.AcceptHazards = form.Has("hazards")
	terms.Lifetime, err = time.ParseDuration(cmp.Or(form.Get("expires"), "24h"))
	if err != nil || terms.Lifetime <= 0 {
		return terms, badRequest("Choose how long the approval holds.")
	}
	var ok bool
	if terms.Steps, ok = parseSteps(form.Get("steps"), steps); !ok {
		return terms, badRequest(fmt.Sprintf("The plan's steps are numbered 1 to %d. Give numbers or ranges with commas between them, such as 1, 3-5, or nothing for all.", steps))
	}
	return terms, nil
}

var stepRange = lazy.Regexp(`^(\d+)(?:\s*[-–]\s*(\d+))?[\s,]*`)

// parseSteps reads what [formatSteps] writes. Only blank text means all steps.
func parseSteps(text string, most int) (steps []int, ok bool) {
	chosen := map[int]bool{}
	for text = strings.TrimSpace(text); text != ""; {
		match := stepRange.FindStringSubmatch(text)
		if match == nil {
			return nil, false
		}
		first, _ := strconv.Atoi(match[1]) // What is too long gives the greatest int.
		last, _ := strconv.Atoi(cmp.Or(match[2], match[1]))
		if first < 1 || first > last || last > most {
			return nil, false
		}
		for n := first; n <= last; n++ {
			chosen[n] = true
		}
		text = text[len(match[0]):]
	}
	return slices.Sorted(maps.Keys(chosen)), true
}

// formatSteps writes sorted numbers as ranges.
func formatSteps(steps []int) string {
	var parts []string
	for len(steps) > 0 {
		n := 1
		for n < len(steps) && steps[n] == steps[0]+n {
			n++
		}
		if n == 1 {
			parts = append(parts, strconv.Itoa(steps[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d–%d", steps[0], steps[n-1]))
		}
		steps = steps[n:]
	}
	return strings.Join(parts, ", ")
}

// decide signs for the person. The form names the plan that was shown by its whole
// digest, and nothing else is ever signed.
func (c *Console) decide(r *http.Request, read func(form url.Values, steps int) (plan.Terms, error)) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	terms, err := read(r.PostForm, len(record.Plan.Steps))
	if err != nil {
		return c.planWithProblem(r, err)
	}
	if record, err = c.attest(r, record, terms); err != nil {
		return c.planWithProblem(r, err)
	}
	if r.PostForm.Has("apply") && record.State == plan.Approved {
		c.startApplying(r, record.ID)
	}
	return seeOther(href(record.ID)), nil
}

func (c *Console) attest(r *http.Request, record *plan.Record, terms plan.Terms) (*plan.Record, error) {
	if !terms.Reject && record.Plan.ID() == record.ID {
		if err := c.checkShown(record); err != nil {
			return nil, err
		}
	}
	key, err := c.attester()
	if err != nil {
		return nil, &problem{http.StatusForbidden, "The console cannot sign: " + err.Error() + ". An approver can use their own key, with counterfoil approve."}
	}
	person := signin.From(r.Context())
	terms.Approver = person.Name
	terms.Attested = person.Via
	terms.Authenticated = person.Subject
	terms.Reason = typed(r, "reason")
	return c.planner.Attest(r.Context(), record.ID, terms, r.PostForm.Get("replaces"), key)
}

// checkShown refuses to approve what cannot be shown.
func (c *Console) checkShown(record *plan.Record) error {
	if _, expires := c.planner.Executors[record.Plan.Kind].(plan.TextStore); expires && len(record.Held) == 0 {
		return &problem{http.StatusConflict, "The call's arguments are no longer kept, so it cannot be approved. The agent must ask again."}
	}
	for i, step := range record.Plan.Steps {
		if _, err := plan.Describe(c.planner.Executors, record.File, step); err != nil {
			return &problem{http.StatusConflict, fmt.Sprintf("Step %d cannot be shown, and so cannot be approved: %v. Reject the plan, and ask for a new one.", i+1, err)}
		}
	}
	return nil
}

// downloadReason gives the opening that proves a reason to an auditor.
func (c *Console) downloadReason(w http.ResponseWriter, r *http.Request) (*page, error) {
	record, err := c.findPlan(r, 64)
	if err != nil {
		return nil, err
	}
	person, err := c.person(r)
	if err != nil {
		return nil, err
	}
	if !mayReadNotes(r, person, record) {
		return nil, &problem{http.StatusForbidden, "Reasons can be read by approvers, and by the plan's requester."}
	}
	notes, err := c.planner.Notes(r.Context(), record)
	if err != nil {
		return nil, err
	}
	decision := hashid.Receipt + r.PathValue("decision")
	if notes[decision].Proof == nil {
		return nil, &problem{http.StatusNotFound, "The ledger has no reason for that decision. The plan's page lists those that it has."}
	}
	download(w, hashid.Short(decision)+".opening.json", "application/json", notes[decision].Proof)
	return nil, nil
}
