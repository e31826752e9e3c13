package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/review"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

// findPlan returns the plan that the path names by at least some digits.
func (c *Console) findPlan(r *http.Request, least int) (*plan.Record, error) {
	id, err := hashid.Parse(r.PathValue("id"), "plan")
	if err != nil || len(id) < least {
		return nil, badRequest("That is not a plan's id. Choose a plan from the review queue.")
	}
	found, err := c.planner.List(r.Context(), id, 2)
	if err != nil {
		return nil, err
	}
	if len(found) != 1 {
		return nil, &problem{http.StatusNotFound, "No one plan has that id. Choose a plan from the review queue."}
	}
	return found[0], nil
}

type planView struct {
	*review.Matter
	*review.Evidence
	stepsView
	formState
	Record *plan.Record
	// Own is set for its requester, and Mine is the reader's approval that holds, or nil.
	Own  bool
	Mine *decisionView
	// Decisions are all of them, and Dismissal took its leftover work off the queue.
	Decisions []decisionView
	Dismissal *plan.Note
	// Decidable is set while the plan takes decisions. Unsigned then says why the console
	// cannot sign one, and Unshown why it cannot be approved, if so.
	Decidable         bool
	Unsigned, Unshown string
	// Last is set if the reader's approval would be the last that it needs.
	Last bool
	// Concealed is set while the steps are shown without the content that they hold.
	Concealed bool
	// SQL is every line of what an override would let pass, once that is shown.
	SQL     []sqlLine
	Grounds *grounds
	// Drawings answer the Questions, and are not all there while it is Counting.
	Drawings []impactView
	Counting bool
	// Applying is set while this process runs it, and Failure is why it stopped.
	Applying bool
	Failure  string
}

type decisionView struct {
	plan.Review
	Yours bool
	// Steps is empty unless it approves only some.
	Steps string
	// Lapsed is set for an approval that has expired, or given way to a later one.
	Lapsed bool
	// Reasoned is set if it has a reason, and Reason if the reader may read that.
	Reasoned bool
	Reason   plan.Note
}

// holdsContent reports whether a plan has a call's arguments, or SQL as it was given.
func (c *Console) holdsContent(r *plan.Record) bool {
	_, keeps := c.planner.Executors[r.Plan.Kind].(plan.TextStore)
	return len(r.Held) > 0 && keeps || schemagate.Overrides(r.File) != ""
}

func mayReadNotes(r *http.Request, person *plan.Person, record *plan.Record) bool {
	return mayDecide(r) || person.Requested(record)
}

// plan shows one. No link leads to content: only an approver's POST reveals it.
func (c *Console) plan(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.planPage(r, formState{Form: url.Values{}}, r.Method == http.MethodPost)
}

// backToPlan answers for the address of a form, which a browser shows and people pass on.
func (c *Console) backToPlan(_ http.ResponseWriter, r *http.Request) (*page, error) {
	record, err := c.findPlan(r, 4)
	if err != nil {
		return nil, err
	}
	return seeOther(href(record.ID)), nil
}

// planWithProblem shows the plan again, with its form as it was sent and why that was refused.
func (c *Console) planWithProblem(r *http.Request, err error) (*page, error) {
	known := problemOf(err)
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
		known = &problem{http.StatusConflict, explainRefusal(refusal)}
	}
	if known == nil {
		return nil, err
	}
	return c.planPage(r, refused(r, known.status, known.message), r.PostForm.Has("shown"))
}

func (c *Console) planPage(r *http.Request, form formState, reveal bool) (*page, error) {
	// Asked first, so that a run which ends meanwhile still has the page refresh.
	applying := c.runs.busy()
	record, err := c.findPlan(r, 4)
	if err != nil {
		return nil, err
	}
	view := &planView{Record: record, formState: form, Applying: slices.Contains(applying, record.ID), Grounds: groundsOf(record)}
	if view.Matter, err = c.reviews.Matter(r.Context(), record.ID); err != nil {
		return nil, err
	}
	if view.Evidence, err = c.reviews.Evidence(r.Context(), record); err != nil {
		return nil, err
	}
	if err := c.addDecisions(r, view); err != nil {
		return nil, err
	}
	view.Concealed = c.holdsContent(record) && !reveal
	if c.holdsContent(record) && reveal {
		c.log.Info("a plan's held text was shown", "plan", record.ID, "to", signin.From(r.Context()).Name)
		view.SQL = numberLines(schemagate.Overrides(record.File), view.Schema)
	}
	var failed failure
	if mayDecide(r) {
		failed = c.runs.failure(record.ID)
		view.Failure = failed.whole
	}
	from, _ := strconv.Atoi(r.Form.Get("from")) // Anything else is the first page.
	if err := c.describeSteps(r.Context(), view, from, failed.steps); err != nil {
		return nil, err
	}
	if err := c.addDrawings(r.Context(), view); err != nil {
		return nil, err
	}
	if view.Gathering {
		view.Counting, view.Unshown = true, "Its decisions are still being counted. It can be approved once they are shown."
	}
	// The answer to a form cannot be fetched again.
	follows := r.Method != http.MethodPost
	return &page{template: "plan", Title: view.Title, Section: "/plans", status: form.status, Refresh: view.Applying && follows, Pending: view.Counting && follows, Data: view}, nil
}

func (c *Console) addDecisions(r *http.Request, view *planView) error {
	record := view.Record
	person, err := c.person(r)
	if err != nil {
		return err
	}
	notes, err := c.planner.Notes(r.Context(), record)
	if err != nil {
		return err
	}
	if !mayReadNotes(r, person, record) {
		for about, note := range notes {
			notes[about] = plan.Note{Author: note.Author, Written: note.Written}
		}
	}
	if note, found := notes[plan.Dismissal]; found {
		view.Dismissal = &note
	}
	others := len(record.Approvals)
	for _, d := range record.Decisions {
		shown := decisionView{Review: d, Yours: person.Made(&d)}
		shown.Reason, shown.Reasoned = notes[d.ID]
		if d.Decision == statement.Approve && len(d.Scope) < len(record.Plan.Steps) {
			shown.Steps = formatSteps(d.Scope)
		}
		holds := slices.ContainsFunc(record.Approvals, func(a *plan.Review) bool { return a.ID == d.ID })
		shown.Lapsed = d.Decision == statement.Approve && !holds && record.Run == nil
		if holds && shown.Yours {
			view.Mine = &shown
			others--
		}
		view.Decisions = append(view.Decisions, shown)
	}
	view.Own, view.Last = person.Requested(record), others+1 >= record.Needed
	view.Decidable = slices.Contains([]string{plan.Pending, plan.Approved, plan.Expired}, record.State) && view.State != review.Expired
	if !view.Decidable {
		return nil
	}
	if _, err := c.attester(); err != nil {
		view.Unsigned = sentence(err.Error())
	}
	// Changing an approval starts from what it covers.
	if view.Mine != nil && !view.Form.Has("replaces") {
		view.Form = url.Values{"steps": {view.Mine.Steps}}
	}
	return nil
}

// Missing counts the approvals that the plan still needs.
func (v *planView) Missing() int { return v.Record.Needed - len(v.Record.Approvals) }

// Offer returns the newest plan of the matter that has an action, or nil.
func (v *planView) Offer(action string) *review.Entry {
	for _, e := range slices.Backward(v.Plans) {
		if e.Action == action {
			return &e
		}
	}
	return nil
}

// Asset returns what the catalog says about one, or nil.
func (v *planView) Asset(urn string) *review.Asset {
	if i := slices.IndexFunc(v.Assets, func(a review.Asset) bool { return a.URN == urn }); i >= 0 {
		return &v.Assets[i]
	}
	return nil
}
