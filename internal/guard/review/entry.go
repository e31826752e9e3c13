package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/plural"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

// A State says what a plan needs from people, or how it ended.
type State string

// The first four are open.
const (
	Waiting    State = "waiting"
	Ready      State = "ready"
	Started    State = "started"
	Unfinished State = "unfinished"

	Done       State = "done"
	Approved   State = "approved"
	Overridden State = "overridden"
	Dismissed  State = "dismissed"
	Rejected   State = "rejected"
	OutOfDate  State = "out-of-date"
	Expired    State = "expired"
)

// States lists them all, in that order.
var States = []State{Waiting, Ready, Started, Unfinished, Done, Approved, Overridden, Dismissed, Rejected, OutOfDate, Expired}

var stateLabels = map[State][2]string{
	Waiting: {"Needs approval", "warn"}, Ready: {"Ready to apply", "info"}, Started: {"Started", "info"}, Unfinished: {"Work is left", "bad"},
	Done: {"Done", "good"}, Approved: {"Approved", "good"}, Overridden: {"Overridden", "good"}, Dismissed: {"Closed by hand", "plain"},
	Rejected: {"Rejected", "bad"}, OutOfDate: {"Out of date", "plain"}, Expired: {"Expired", "plain"},
}

// Status is the state in words.
func (s State) Status() string { return stateLabels[s][0] }

// Tone says how to colour it: good, warn, bad, info or plain.
func (s State) Tone() string { return stateLabels[s][1] }

// Open reports whether someone still has to act.
func (s State) Open() bool { return s == Waiting || s == Ready || s == Started || s == Unfinished }

// KindNames are by the kind of plan.
var KindNames = map[string]string{
	recovery.Kind: "Recovery", proxy.Kind: "Held call", action.Kind: "Held call", schemagate.Kind: "Schema change", rights.Kind: "Rights event",
}

// An Entry is one plan in a few words, none of which is SQL or an argument.
type Entry struct {
	ID, Kind, Requester string
	// Action is that of its first step.
	Action  string
	Created time.Time
	Title   string
	State
	// Detail says more of the state, or is empty.
	Detail string

	stamp plan.Stamp
	// matter is the same for plans that are ways to deal with one thing.
	matter string
	// text is what a search looks through, in lower case.
	text string
	// succeeded is set if it ran and left nothing.
	succeeded bool
	// lasting is set if the entry can be cached until the plan's stamp changes.
	lasting bool
	// record is set while it is open, and has no text. Subjects are then its runs and campaigns.
	record   *plan.Record
	subjects map[string]bool
}

// KindName names the kind of plan.
func (e Entry) KindName() string { return cmp.Or(KindNames[e.Kind], e.Kind) }

// Appliable reports whether it is for people to apply the plan.
func (e Entry) Appliable() bool { return e.Kind != action.Kind }

// name fills in what never changes.
func (s *Service) name(ctx context.Context, r *plan.Record) (*Entry, error) {
	first := r.Plan.Steps[0]
	e := &Entry{ID: r.ID, Kind: r.Plan.Kind, Requester: r.Plan.Requester, Action: first.Action, Created: r.Created, matter: r.ID}
	e.Title = first.Action + " " + query.ShortName(first.Subject)
	var terms []string
	switch e.Kind {
	case recovery.Kind:
		if err := s.nameRecovery(ctx, e, r); err != nil {
			return nil, err
		}
	case schemagate.Kind:
		e.Title, e.matter = schemagate.Title(first), first.Subject
		terms = []string{gjson.GetBytes(first.Params, "changes.#.does").Raw, gjson.GetBytes(first.Params, "changes.#.dataset").Raw}
	case rights.Kind:
		e.Title = first.Action + " the rights to " + query.ShortName(first.Subject)
		if in, err := rights.Inspect(r.File); err == nil {
			e.matter = fmt.Sprint("event ", in.Event.Version, " ", in.Event.ID)
			terms = []string{in.Event.ID}
		}
	default:
		if tool := gjson.GetBytes(first.Params, "tool").Str; tool != "" && tool != first.Subject {
			e.Title = first.Action + " " + tool + " on " + query.ShortName(first.Subject)
		}
	}
	for _, step := range r.Plan.Steps {
		if urn.Valid(step.Subject) {
			terms = append(terms, query.ShortName(step.Subject))
		}
	}
	initial, size := utf8.DecodeRuneInString(e.Title)
	e.Title = string(unicode.ToUpper(initial)) + e.Title[size:]
	e.text = strings.ToLower(strings.Join(append(terms, e.Title, e.KindName(), e.Requester, e.ID), "\n"))
	return e, nil
}

func (s *Service) nameRecovery(ctx context.Context, e *Entry, r *plan.Record) error {
	steps := r.Plan.Steps
	verb := strings.Replace(e.Action, "link", "supersede", 1)
	e.Title = verb + " " + plural.Count(len(steps), "decision")
	campaigns := recovery.Campaigns(steps)
	e.subjects = map[string]bool{}
	for _, step := range steps {
		e.subjects[step.Subject] = true
	}
	for _, id := range campaigns {
		e.subjects[id] = true
	}
	if len(steps) == 1 {
		subjects, err := s.recovery.Subjects(ctx, steps)
		if err != nil {
			return ignoreMissing(err)
		}
		e.Title = verb + " a decision of " + cmp.Or(subjects[0].Agent, "an unnamed agent")
	}
	if len(campaigns) != 1 {
		return nil
	}
	campaign, err := s.read.Campaign(ctx, campaigns[0])
	if err != nil {
		return ignoreMissing(err)
	}
	cause := " after the change to "
	if campaign.Recall != nil {
		cause = " after the recall of "
	}
	e.Title += cause + query.CauseName(&campaign.Summary)
	return nil
}

// ignoreMissing keeps a plan whose subject the ledger lacks from hiding all the others.
func ignoreMissing(err error) error {
	if query.IsNotFound(err) {
		return nil
	}
	return err
}

// weigh fills in the state.
func (s *Service) weigh(ctx context.Context, e *Entry, r *plan.Record) error {
	_, expiring := s.plans.Executors[e.Kind].(plan.TextStore)
	e.Detail, e.lasting = "", true
	switch {
	case r.State == plan.Finished:
		return s.weighFinished(ctx, e, r)
	case r.State == plan.Rejected:
		e.State = Rejected
	case r.State == plan.Superseded && e.Kind == rights.Kind && r.Obstacle.Code == "plan-changed" && len(r.Held) > 0:
		e.State, e.Detail = Unfinished, "It went out of date before it ran, so nothing was done"
	case r.State == plan.Superseded:
		e.State = OutOfDate
	case r.State == plan.Running:
		e.State, e.Detail, e.lasting = Started, "Its steps have not all ended", false
	case expiring && len(r.Held) == 0:
		// A call's arguments are stored just after its plan.
		e.State, e.Detail, e.lasting = Expired, "Its arguments are no longer kept", time.Since(r.Created) > time.Minute
	case r.State == plan.Approved && e.Action == override:
		e.State, e.lasting = Overridden, false
	case r.State == plan.Approved && !e.Appliable():
		e.State, e.Detail, e.lasting = Approved, "The agent makes the call when it next asks", false
	case r.State == plan.Approved:
		e.State, e.lasting = Ready, false
		if granted := len(r.Granted()); granted < len(r.Plan.Steps) {
			e.Detail = fmt.Sprintf("Approved for %d of %s", granted, plural.Count(len(r.Plan.Steps), "step"))
		}
	default:
		// Approvals and arguments expire, and keys are retired, with no change to the stamp.
		e.State, e.lasting = Waiting, e.stamp.Decisions == 0 && !expiring
		if r.State == plan.Expired {
			e.Detail = "An approval has expired"
		} else if r.Needed > 1 {
			e.Detail = fmt.Sprintf("%d of %d approvals", len(r.Approvals), r.Needed)
		}
	}
	return nil
}

func (s *Service) weighFinished(ctx context.Context, e *Entry, r *plan.Record) error {
	left := r.Leftovers()
	e.State, e.succeeded = Unfinished, len(left) == 0
	switch conclusion := r.Conclusion(); {
	case conclusion == rights.Residual || conclusion == rights.Escalated:
		e.Detail = "Some assets still need a person"
		if outcome, err := rights.OutcomeOf(ctx, s.plans, r); err == nil && outcome != nil { // A pruned one has no assets.
			unsettled := slices.DeleteFunc(outcome.Assets[1:], func(a *rights.AssetOutcome) bool { return len(a.Reasons) == 0 })
			e.Detail = "A person must see to " + plural.Count(len(unsettled), "asset")
		}
	case len(left) > 0:
		e.Detail = fmt.Sprintf("%d of %s not done", len(left), plural.Count(len(r.Plan.Steps), "step"))
	case e.Action == expand:
		e.Detail = "The expand phase has run, and the contract phase has not"
	case e.Action == override:
		e.State = Overridden
	default:
		e.State = Done
	}
	if e.Kind != recovery.Kind || len(left) == 0 || e.stamp.Dismissed {
		return nil
	}
	steps := make([]plan.Step, len(left))
	for i, each := range left {
		steps[i] = r.Plan.Steps[each.Step-1]
	}
	held, err := s.recovery.AnyHeld(ctx, steps)
	if held {
		e.lasting = false
	} else {
		e.State, e.Detail = Done, "The decisions that it left have been settled or amended since"
	}
	return ignoreMissing(err)
}
