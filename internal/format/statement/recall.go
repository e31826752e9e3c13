package statement

import (
	"slices"
	"time"
)

// A Recall is a cause that a person stated. Its window, and its asset if it has one, are
// those of the campaign's changes. Otherwise one of its causes is set.
type Recall struct {
	// Model may end in "*". Prompt and Agent are NAME@VERSION.
	Model  string `json:"model,omitempty"`
	Prompt string `json:"prompt,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Agent  string `json:"agent,omitempty"`
	// These are digests, as in a run. Key tells apart the commitment keys that can have made them.
	Instructions []string `json:"instructions,omitempty"`
	Document     string   `json:"document,omitempty"`
	Ref          string   `json:"ref,omitempty"`
	Key          string   `json:"key,omitempty"`
	// DocumentBy is "id" or "source" if the runs that had retrieved the Document gave only those.
	DocumentBy string `json:"document_by,omitempty"`
	// SimilarDocuments are the digests of the Document's other spellings, and NamesakeDocuments
	// of those that may as well be another document.
	SimilarDocuments  []string `json:"similar_documents,omitempty"`
	NamesakeDocuments []string `json:"namesake_documents,omitempty"`
	// Run is the trace id and the span id of a decision, with "-" between.
	Run string `json:"run,omitempty"`
	// Receipt is the one by which the Run or the Instructions were named.
	Receipt string `json:"receipt,omitempty"`

	// FollowWrites takes whoever read what an affected run wrote to be at risk.
	FollowWrites bool   `json:"follow_writes,omitzero"`
	OpenedBy     string `json:"opened_by,omitempty"`
}

// DocumentKeys returns every digest by which a retrieval can list the Document.
func (r *Recall) DocumentKeys() []string {
	if r.Document == "" {
		return nil
	}
	return slices.Concat([]string{r.Document}, r.SimilarDocuments, r.NamesakeDocuments)
}

// A Reach is what a catalog said of how far a campaign's changes get.
type Reach struct {
	// Siblings are the other URNs of the campaign's asset.
	Siblings []string `json:"siblings,omitempty"`
	// Generated has, for a changed column, the asset's own columns that are computed from it. All are in lower case.
	Generated map[string][]string `json:"generated,omitempty"`
	// Downstream has the entities of the campaign's [Lineage].
	Downstream map[string]Descendant `json:"downstream,omitempty"`
	// Traced are datasets of which all origins are known, and Untraced those that may be
	// built from anything. Both are sorted, and hold only what runs had used.
	Traced   []string `json:"traced,omitempty"`
	Untraced []string `json:"untraced,omitempty"`
	// Names are the last parts of the names without a URN that were looked up for them.
	Names []string `json:"names,omitempty"`
	// SourceTables are the patterns of the tables that were taken to be built from no other.
	SourceTables []string `json:"source_tables,omitempty"`
	// NamesOnly says that there was no catalog and no stored lineage to ask.
	NamesOnly bool `json:"names_only,omitzero"`
}

// A Descendant is an entity that is built from a campaign's asset.
type Descendant struct {
	Parents []string `json:"parents,omitempty"`
	// Siblings are its other URNs, for any of which a rebuild may be reported.
	Siblings []string `json:"siblings,omitempty"`
	// Transient says that it keeps no rows, as a view or a job.
	Transient bool `json:"transient,omitzero"`
	// Narrowed says that the changes reach only its Columns.
	Narrowed bool     `json:"narrowed,omitzero"`
	Columns  []string `json:"columns,omitempty"`
	// Apart lists when it was not built from the asset.
	Apart []Period `json:"apart,omitempty"`
	// Once the asset is mended, it is known to hold bad data until BadUntil, and may do so
	// until UnknownUntil. Either is in the year 9999 while a rebuild is awaited.
	BadUntil     time.Time `json:"bad_until,omitzero"`
	UnknownUntil time.Time `json:"unknown_until,omitzero"`
}

// A Period has no start or no end where that is zero.
type Period struct {
	From  time.Time `json:"from,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Holds reports whether all of another period lies within this one.
func (p Period) Holds(from, until time.Time) bool {
	return from.After(p.From) && (p.Until.IsZero() || until.Before(p.Until))
}
