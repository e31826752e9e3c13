package statement

import (
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// A Campaign is one part of the assessment of a set of changes.
type Campaign struct {
	// ID is the same in every part.
	ID        string `json:"campaign"`
	ChangeSet string `json:"change_set"`
	// Rules is the version of the rule table.
	Rules int    `json:"rules"`
	Asset string `json:"asset"`
	// Changes are in the first part, and in a later one if they have changed.
	Changes []Change `json:"changes,omitempty"`
	// Since is the time before which runs were not assessed, if any.
	Since time.Time `json:"since,omitzero"`
	// Quarantine lists the states that quarantine.
	Quarantine []string `json:"quarantine"`
	// Part counts from 0, and Previous is the receipt of the part before.
	Part     int64  `json:"part"`
	Previous string `json:"previous,omitempty"`
	// LogSize is the position below which every run has been assessed.
	LogSize int64  `json:"log_size"`
	Counts  Counts `json:"counts"`
	// Downstream is set in a part that states the lineage, and counts its entities.
	// Unless there are none, an item lists them.
	Downstream *int `json:"downstream,omitzero"`
	// Unfinished says that more parts of the same pass were to follow.
	Unfinished bool `json:"unfinished,omitzero"`
	// Recall is set if a person stated the cause.
	Recall *Recall `json:"recall,omitzero"`
	// ClosedBy is who ended the cause by hand, or said that the tables downstream were
	// rebuilt at RebuiltAt.
	ClosedBy  string    `json:"closed_by,omitempty"`
	RebuiltAt time.Time `json:"rebuilt_at,omitzero"`

	Malformed []string `json:"-"`
}

// The gaps of a campaign, each of which can hide runs downstream.
const (
	GapLineageUnavailable = "lineage-unavailable"
	GapLineageIncomplete  = "lineage-incomplete"
)

// A Change is one thing that happened to a campaign's asset.
type Change struct {
	Asset      string    `json:"asset"`
	Kind       string    `json:"kind"`
	Field      string    `json:"field,omitempty"`
	RenamedTo  string    `json:"renamed_to,omitempty"`
	OccurredAt time.Time `json:"occurred_at"`
	Before     string    `json:"before,omitempty"`
	After      string    `json:"after,omitempty"`
	// Since is when a fault began, if that is known.
	Since time.Time `json:"since,omitzero"`
	// OldType and NewType are those of a retyped field.
	OldType string `json:"old_type,omitempty"`
	NewType string `json:"new_type,omitempty"`
	// Cause is set for a condition that can end, and Until once it has.
	Cause string    `json:"cause,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Renewed is when the condition was last reported again. No earlier end counts.
	Renewed time.Time `json:"renewed,omitzero"`
}

// Counts are a campaign's runs by state. Unaffected and Superseded cover only the runs
// that used the asset or something downstream.
type Counts struct {
	Stale      int `json:"stale"`
	AtRisk     int `json:"at-risk"`
	Unknown    int `json:"unknown"`
	Unaffected int `json:"unaffected"`
	Superseded int `json:"superseded"`
	// MoreUnknown is set if counting stopped before the last run that may be unknown.
	MoreUnknown bool `json:"more_unknown,omitzero"`
}

// MaxCounted bounds the count of the runs that are unknown and have no finding, which grows with the ledger.
const MaxCounted = 1000

// String gives the counts that call for attention.
func (c Counts) String() string {
	unknown := fmt.Sprint(c.Unknown)
	if c.MoreUnknown && c.Unknown >= MaxCounted {
		unknown = "over " + unknown
	} else if c.MoreUnknown {
		unknown = "at least " + unknown
	}
	return fmt.Sprintf("%d stale, %d at-risk, %s unknown", c.Stale, c.AtRisk, unknown)
}

// ReadCampaign reads the header of a campaign's part.
func ReadCampaign(h dbom.Header) Campaign {
	r := readerOf(&h, dbom.KindCampaign)
	c := Campaign{
		ID: r.text("campaign"), ChangeSet: r.text("change_set"), Rules: decode[int](r, "rules"), Asset: r.text("asset"),
		Changes: decode[[]Change](r, "changes"), Since: r.time("since"), Quarantine: r.texts("quarantine"),
		Part: decode[int64](r, "part"), Previous: r.text("previous"), LogSize: decode[int64](r, "log_size"), Counts: decode[Counts](r, "counts"),
		Downstream: r.number("downstream"), Unfinished: decode[bool](r, "unfinished"),
		Recall: decode[*Recall](r, "recall"), ClosedBy: r.text("closed_by"), RebuiltAt: r.time("rebuilt_at"),
	}
	c.Malformed = r.malformed
	return c
}

const typeFinding, typeLineage, typeRecorded = "finding", "lineage", "recorded"

// A Lineage maps each entity downstream of a campaign's asset to the next one on a
// path back to it.
type Lineage map[string]string

// Item returns the lineage as an item of a document. The reach may be nil. ColumnKeys has
// the digest of each column that the rules look for in a query.
func (l Lineage) Item(reach *Reach, columnKeys map[string]string) dbom.Item {
	return dbom.Item{Type: typeLineage, Extra: Members(struct {
		Sources    Lineage           `json:"sources"`
		Reach      *Reach            `json:"reach,omitzero"`
		ColumnKeys map[string]string `json:"column_keys,omitempty"`
	}{l, reach, columnKeys})}
}

// ReadColumnKeys returns nil for any other item, and for a lineage that has none.
func ReadColumnKeys(item dbom.Item) map[string]string {
	if item.Type != typeLineage {
		return nil
	}
	return decode[map[string]string](&reader{members: item.Extra}, "column_keys")
}

// ReadReach returns nil for any other item, and for a lineage that has none.
func ReadReach(item dbom.Item) *Reach {
	if item.Type != typeLineage {
		return nil
	}
	return decode[*Reach](&reader{members: item.Extra}, "reach")
}

// ReadLineage returns nil for any other item.
func ReadLineage(item dbom.Item) Lineage {
	if item.Type != typeLineage {
		return nil
	}
	return decode[Lineage](&reader{members: item.Extra}, "sources")
}

// Recorded says, by their ids, when the ledger recorded runs that claim a later start and
// have no finding to say so.
type Recorded map[string]time.Time

// Item returns the times as an item of a document.
func (r Recorded) Item() dbom.Item {
	return dbom.Item{Type: typeRecorded, Extra: Members(map[string]Recorded{"runs": r})}
}

// ReadRecorded returns nil for any other item.
func ReadRecorded(item dbom.Item) Recorded {
	if item.Type != typeRecorded {
		return nil
	}
	return decode[Recorded](&reader{members: item.Extra}, "runs")
}

// A Finding is what a campaign, or a record of pruning, says about one receipt.
type Finding struct {
	Receipt string `json:"receipt"`
	State   string `json:"-"`
	Reason  string `json:"reason"`
	// Change and Field say which change decided.
	Change string `json:"change,omitempty"`
	Field  string `json:"field,omitempty"`
	// Dependency is the index of the run's item that decided, and Used its URN or name.
	Dependency *int   `json:"item,omitzero"`
	Used       string `json:"used,omitempty"`
	// Path is the lineage from the changed asset to the one that was used.
	Path []string `json:"path,omitempty"`
	// Gaps are those of the run that can hide a dependency.
	Gaps []string `json:"gaps,omitempty"`
	// Chain has the receipts that the run rests on, from the one that used the cause, whose
	// reason is Origin. Links says how the next rests on each. Skipped counts those left out
	// after the first.
	Chain   []string `json:"chain,omitempty"`
	Links   []string `json:"links,omitempty"`
	Origin  string   `json:"origin,omitempty"`
	Skipped int      `json:"skipped,omitzero"`
	// Irreversible are the tools of that effect which the run called.
	Irreversible []string `json:"irreversible,omitempty"`
	// AcceptedIn is the outcome that released the run from quarantine. If that is about an
	// earlier run of the chain, ReleasedBy is its receipt.
	AcceptedIn string `json:"accepted_in,omitempty"`
	ReleasedBy string `json:"released_by,omitempty"`
	// StartedBy is when the run was recorded, if it claims to have started later.
	StartedBy time.Time `json:"started_by,omitzero"`
}

// Item returns the finding as an item of a document.
func (f Finding) Item() dbom.Item {
	return dbom.Item{Type: typeFinding, State: f.State, Extra: Members(f)}
}

// ReadFinding reads an item, and reports whether it is a finding about a receipt.
func ReadFinding(item dbom.Item) (f Finding, ok bool) {
	if item.Type != typeFinding {
		return f, false
	}
	r := &reader{members: item.Extra}
	f = Finding{
		Receipt: r.text("receipt"), State: item.State, Reason: r.text("reason"), Change: r.text("change"), Field: r.text("field"),
		Dependency: r.number("item"), Used: r.text("used"), Path: r.texts("path"), Gaps: r.texts("gaps"), AcceptedIn: r.text("accepted_in"),
		StartedBy: r.time("started_by"), Chain: r.texts("chain"), Links: r.texts("links"), Origin: r.text("origin"), Skipped: r.count("skipped"),
		Irreversible: r.texts("irreversible"), ReleasedBy: r.text("released_by"),
	}
	return f, f.Receipt != ""
}
