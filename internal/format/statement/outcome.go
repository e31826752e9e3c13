package statement

import (
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// An Outcome says how a step of a plan ended. Without a Step it sums up a plan, or
// records a pruning.
type Outcome struct {
	// Status and Started, which is when the plan started, are the header's own.
	Status  string    `json:"-"`
	Started time.Time `json:"-"`

	Plan string `json:"plan,omitempty"`
	// Approvals are the ids of those that the plan started under.
	Approvals []string `json:"approvals,omitempty"`
	// Approvers is how many different people had to approve when the plan started:
	// the larger of what the plan and the settings ask for. The outcome of every
	// step states it, even of one that failed or was skipped. An outcome that cites
	// no approval, of a whole run or of a pruning, must leave it at 0.
	Approvers int      `json:"approvers,omitzero"`
	Step      *int     `json:"step,omitzero"`
	Hazards   []string `json:"hazards,omitempty"`
	// Cause says why the step failed or was skipped.
	Cause string `json:"cause,omitempty"`
	Settlement

	Malformed []string `json:"-"`
}

// The statuses of an outcome that lets a run stand despite its findings, and of a record of pruning.
const StatusAccepted, StatusPruned = "accepted", "pruned"

// Pruned returns the ids of the receipts whose pruning a receipt records.
func Pruned(h dbom.Header, items iter.Seq2[int, dbom.Item]) (ids []string) {
	if h.Kind != dbom.KindOutcome || h.Status != StatusPruned {
		return nil
	}
	for _, item := range items {
		if f, ok := ReadFinding(item); ok && f.State == StatusPruned {
			ids = append(ids, f.Receipt)
		}
	}
	return ids
}

// A Settlement is what an outcome does for a run that is in quarantine.
type Settlement struct {
	// Supersedes are the runs that Successor replaces. Its Answer is same, changed or unknown.
	Supersedes IDs    `json:"supersedes,omitzero"`
	Successor  string `json:"successor,omitempty"`
	Answer     string `json:"answer,omitempty"`
	// Accepts is the run that stands despite its findings in Campaigns.
	Accepts   string   `json:"accepts,omitempty"`
	Campaigns []string `json:"campaigns,omitempty"`
}

// NeedsApproval reports whether the outcome did something that people must approve:
// it is that of a step, or it releases or replaces a run. A member counts even if it
// is malformed, so that no one escapes the rule by how they write it.
func (o Outcome) NeedsApproval() bool {
	if o.Step != nil || o.Approvers > 0 || o.Status == StatusAccepted || o.Status == "superseded" {
		return true
	}
	if o.Accepts != "" || o.Successor != "" || len(o.Supersedes) > 0 {
		return true
	}
	return slices.ContainsFunc(o.Malformed, func(name string) bool {
		return slices.Contains([]string{"step", "approvers", "accepts", "successor", "supersedes"}, name)
	})
}

// IDs are those of receipts. In JSON, one alone is a string.
type IDs []string

// MarshalJSON implements [json.Marshaler].
func (ids IDs) MarshalJSON() ([]byte, error) {
	if len(ids) == 1 {
		return json.Marshal(ids[0])
	}
	return json.Marshal([]string(ids))
}

func parseIDs(v strictjson.Value) (IDs, bool) {
	if v.IsString() {
		return IDs{v.Text()}, true
	}
	return v.Texts()
}

// Header returns the header of the outcome's document.
func (o Outcome) Header(ended time.Time) dbom.Header {
	return dbom.Header{Kind: dbom.KindOutcome, Status: o.Status, Started: o.Started, Ended: ended, Extra: Members(o)}
}

// ReadOutcome reads the header of an outcome.
func ReadOutcome(h dbom.Header) (o Outcome) {
	if h.Kind != dbom.KindOutcome {
		return o
	}
	r := &reader{members: h.Extra}
	o = Outcome{
		Status: h.Status, Started: h.Started, Plan: r.text("plan"), Approvals: r.texts("approvals"), Step: r.number("step"),
		Approvers: r.count("approvers"), Hazards: r.texts("hazards"), Cause: r.text("cause"),
		Settlement: Settlement{
			Supersedes: read(r, "supersedes", parseIDs), Successor: r.text("successor"), Answer: r.text("answer"),
			Accepts: r.text("accepts"), Campaigns: r.texts("campaigns"),
		},
	}
	o.Malformed = r.malformed
	return o
}

// A Step is an item of an outcome that says what was done to a receipt or an asset.
type Step struct {
	Action  string         `json:"-"`
	Status  string         `json:"-"`
	Subject string         `json:"subject"`
	Params  jsontext.Value `json:"params"`
}

// Item returns the step as an item of a document.
func (s Step) Item() dbom.Item {
	return dbom.Item{Type: "step", Name: s.Action, Status: s.Status, Extra: Members(s)}
}

// ReadStep reads an item of the type step.
func ReadStep(item dbom.Item) Step {
	r := &reader{members: item.Extra}
	return Step{Action: item.Name, Status: item.Status, Subject: r.text("subject"), Params: item.Extra["params"]}
}
