package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

const plansPerPage, stepsPerPage = 30, 50

// A planRow is a plan with the words that name it.
type planRow struct {
	*plan.Record
	Kind, Does string
}

var kindWords = map[string]string{"recovery": "Recovery", "call": "Held call", "change": "Schema change", "rights": "Revocation"}

// does puts a step in a few words, none of which is content.
func does(step plan.Step) string {
	subject := query.ShortName(step.Subject)
	if tool := gjson.GetBytes(step.Params, "tool").Str; tool != "" && tool != step.Subject {
		subject = tool + " on " + subject
	} else if change := gjson.GetBytes(step.Params, "changes.0.does").Str; change != "" {
		subject = "for " + change
	}
	return words(step.Action) + " " + subject
}

func rowOf(r *plan.Record) planRow {
	return planRow{r, cmp.Or(kindWords[r.Plan.Kind], words(r.Plan.Kind)), does(r.Plan.Steps[0])}
}

// Others counts the steps after the first.
func (r planRow) Others() int { return len(r.Plan.Steps) - 1 }

type plansView struct {
	Plans []planRow
	Next  string
}

func (c *Console) browsePlans(r *http.Request, open bool, after string, limit int) (*plansView, error) {
	if after != "" && !hashid.Whole(after) {
		return nil, badRequest("That is not a page of the queue. Start again at the first.")
	}
	records, next, err := c.planner.Browse(r.Context(), open, after, limit)
	view := &plansView{Next: next}
	for _, record := range records {
		view.Plans = append(view.Plans, rowOf(record))
	}
	return view, err
}

func (c *Console) plans(_ http.ResponseWriter, r *http.Request) (*page, error) {
	view, err := c.browsePlans(r, r.Form.Get("all") == "", r.Form.Get("cursor"), plansPerPage)
	return &page{template: "plans", Title: "Review", Section: "/plans", Data: view}, err
}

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
	planRow
	Steps []stepView
	// Earlier and Later are the first steps of the pages around this one, or 0.
	Earlier, Later int
	Hazards        []string
	// Ended counts the steps by their status.
	Ended  map[string]int
	Needed int
	// Decidable is set while the plan takes decisions, and Unsigned then says why
	// the console cannot sign one, if so.
	Decidable bool
	Unsigned  string
	Own       bool
	// Concealed is set while the steps are shown without the content that they hold.
	Concealed bool
	// Applying is set while this process runs it, and Failure is why it stopped.
	Applying bool
	Failure  string
}

type stepView struct {
	plan.Step
	Number int
	Lines  []line
	// Unreadable says why there are no lines.
	Unreadable string
	Status     string
	// Result has some members of the outcome, and its id.
	Result map[string]string
}

type line struct {
	Text string
	Code bool
}

// describe joins the lines that executors mark as quoted code.
func (c *Console) describe(f *plan.File, step plan.Step) (lines []line, err error) {
	texts, err := plan.Describe(c.planner.Executors, f, step)
	for _, text := range texts {
		text, code := strings.CutPrefix(text, "  | ")
		if last := len(lines) - 1; code && last >= 0 && lines[last].Code {
			lines[last].Text += "\n" + text
		} else {
			// A value must not pass for further lines of the plan.
			lines = append(lines, line{strings.ReplaceAll(text, "\n", " ↵ "), code})
		}
	}
	return lines, err
}

// holdsContent reports whether a plan has a call's arguments, or SQL as it was given.
func (c *Console) holdsContent(r *plan.Record) bool {
	_, keeps := c.planner.Executors[r.Plan.Kind].(plan.TextStore)
	return len(r.Held) > 0 && (keeps || r.Plan.Steps[0].Action == "override")
}

// plan shows one. No link leads to content: only an approver's POST reveals it.
func (c *Console) plan(_ http.ResponseWriter, r *http.Request) (*page, error) {
	// Asked first, so that a run which ends meanwhile still has the page refresh.
	applying := c.runs.busy()
	record, err := c.findPlan(r, 4)
	if err != nil {
		return nil, err
	}
	view := &planView{
		planRow: rowOf(record), Ended: map[string]int{}, Needed: max(record.Plan.Approvers, c.planner.Approvers),
		Decidable: slices.Contains([]string{plan.Pending, plan.Approved, plan.Expired}, record.State),
		Applying:  slices.Contains(applying, record.ID), Failure: c.runs.failure(record.ID),
	}
	person := signin.From(r.Context())
	if view.Own, err = c.planner.RequestedBy(r.Context(), &record.Plan, person.Name, person.Subject); err != nil {
		return nil, err
	}
	if _, err := c.attester(); err != nil {
		view.Unsigned = sentence(err.Error())
	}
	if c.holdsContent(record) {
		view.Concealed = r.Method != http.MethodPost
		if !view.Concealed {
			c.log.Info("a plan's held text was shown", "plan", record.ID, "to", signin.From(r.Context()).Name)
		}
	}
	from, _ := strconv.Atoi(r.Form.Get("from")) // Anything else is the first page.
	if err := c.describeSteps(r, view, min(max(from, 1), len(record.Plan.Steps))); err != nil {
		return nil, err
	}
	return &page{template: "plan", Title: view.Kind + " " + hashid.Short(record.ID), Section: "/plans", Refresh: view.Applying && r.Method != http.MethodPost, Data: view}, nil
}

func (c *Console) describeSteps(r *http.Request, view *planView, first int) error {
	steps := view.Plan.Steps
	last := min(first+stepsPerPage-1, len(steps))
	progress, err := c.planner.ProgressOf(r.Context(), view.Record, first, last)
	if err != nil {
		return err
	}
	if first > 1 {
		view.Earlier = max(first-stepsPerPage, 1)
	}
	if last < len(steps) {
		view.Later = last + 1
	}
	for i, step := range steps {
		view.Hazards = append(view.Hazards, step.Hazards...)
		if progress[i].Status != "" {
			view.Ended[progress[i].Status]++
		}
	}
	view.Hazards = slices.Compact(slices.Sorted(slices.Values(view.Hazards)))
	for _, p := range progress[first-1 : last] {
		step := stepView{Step: steps[p.Number-1], Number: p.Number, Status: p.Status}
		if view.Concealed {
			step.Lines = []line{{Text: does(step.Step)}}
		} else if step.Lines, err = c.describe(view.File, step.Step); err != nil {
			step.Unreadable = sentence(err.Error())
		}
		if p.Outcome != nil {
			stated := statement.ReadOutcome(p.Outcome.Header())
			step.Result = map[string]string{"outcome": p.Outcome.ID(), "cause": stated.Cause, "successor": stated.Successor, "answer": stated.Answer}
			maps.DeleteFunc(step.Result, func(_, text string) bool { return text == "" })
		}
		view.Steps = append(view.Steps, step)
	}
	return nil
}
