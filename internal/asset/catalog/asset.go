package catalog

import (
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

// An Asset is an entity of any type: a dataset, a job, a model, a tag.
type Asset struct {
	URN, Type string
	// Name and Description are empty if the catalog has none. What people typed
	// into DataHub wins over what was ingested.
	Name, Description string
	Subtypes          []string
	// Properties are the custom properties. StructuredProperties are by the
	// property's URN, with numbers in decimal.
	Properties           map[string]string
	StructuredProperties map[string][]string
	// Labels are those of the asset itself; its columns have their own.
	Labels  Labels
	Domains []string
	Owners  []Owner
	// Deprecation is nil unless the asset is deprecated.
	Deprecation *Deprecation
	// Schema is nil if the catalog has none.
	Schema *Schema
	// ColumnLineage is what the asset itself declares: a dataset about its own
	// columns, a job about its outputs.
	ColumnLineage []ColumnLineage
	// Storage says whether a dataset is a view or a stored table.
	Storage Storage
	// Definition is nil unless the catalog has the code that builds the asset.
	Definition *Definition

	// The rest is for a [Source] to fill in, and for the [Catalog] to read.

	Removed bool
	// Inputs says how far the asset's edges can be trusted. [Catalog.Lineage] has the last word.
	Inputs Inputs
	// ColumnLineageComplete says that ColumnLineage also has the columns that decide the rows.
	ColumnLineageComplete bool
	// Targets holds the ends of the asset's own edges, by role.
	Targets map[Role][]string
	// Summarized lists the incidents that the asset's summary calls active.
	Summarized     []string
	ActiveIncident *Incident
	// Failing is set for an assertion whose latest run failed.
	Failing bool
	// Scope is what an assertion checks, or nil if that is not known.
	Scope *change.Scope

	// past is set by a [History], and stands in for all that says what the asset is built from.
	past *Outline
}

// A Storage says whether a dataset holds rows of its own.
type Storage int

// The ways in which a dataset is stored.
const (
	StorageUnknown Storage = iota
	Stored                 // a table or a materialized view: it keeps bad rows until it is rebuilt
	View                   // right again as soon as what it reads is
)

// Inputs is what a source says about all that an asset is built from. Of two, the later constant holds.
type Inputs int

// What a source can say about an asset's inputs.
const (
	InputsUnstated Inputs = iota // it may be built from anything
	InputsListed                 // from what its edges name, which is nothing for a source table
	InputsHidden                 // by code that cannot be followed
)

// A Definition is the code of a view, a model or a function. It is content, and must not be stored.
type Definition struct {
	// SQL is what the database runs, if that is known.
	SQL string
	// Template is what that is made from, such as a dbt model's Jinja, or code that is no query.
	Template string
	// Partial says that the SQL is not all that decides the rows, as in an incremental model.
	Partial bool
}

// Labels are the sorted URNs of tags and glossary terms.
type Labels struct{ Tags, Terms []string }

// An Owner is a user or a group, with a type such as TECHNICAL_OWNER.
type Owner struct {
	URN  string `json:"owner"`
	Type string `json:"type"`
}

// A Deprecation says why an asset should no longer be used.
type Deprecation struct {
	Note, Replacement string
	// Decommission is zero if no date is set.
	Decommission time.Time
}

// A ColumnLineage says that some schemaField URNs are computed from others.
// With no Downstreams, the Upstreams decide the rows and so reach every column.
type ColumnLineage struct {
	Upstreams   []string `json:"upstreams"`
	Downstreams []string `json:"downstreams"`
}

// An Incident is an active incident. Type is DataHub's, or the custom one.
type Incident struct {
	URN, Type, Title string
	Started          time.Time
}

// Exists reports whether the asset is there and not soft-deleted. It may be nil.
func (a *Asset) Exists() bool { return a != nil && !a.Removed }

// AddUpstream notes that data flows from other entities to the asset.
func (a *Asset) AddUpstream(urns ...string) { a.AddTargets(Upstream, urns...) }

// AddTargets adds edges in which other entities have a role.
func (a *Asset) AddTargets(role Role, urns ...string) {
	if a.Targets == nil {
		a.Targets = map[Role][]string{}
	}
	a.Targets[role] = union(a.Targets[role], urns)
}

func (a *Asset) fields() []Field {
	if a.Schema == nil {
		return nil
	}
	return a.Schema.Fields
}

// withOwnFields returns a copy whose fields can be changed.
func (a Asset) withOwnFields() *Asset {
	schema := *a.Schema
	schema.Fields = slices.Clone(schema.Fields)
	a.Schema = &schema
	return &a
}

func (l Labels) empty() bool { return len(l.Tags) == 0 && len(l.Terms) == 0 }

// Add joins more labels to these.
func (l *Labels) Add(more Labels) {
	l.Tags = union(l.Tags, more.Tags)
	l.Terms = union(l.Terms, more.Terms)
}

// A Role says what the target of an edge is to the entity that holds the edge.
type Role int

// The roles of an edge's target.
const (
	Upstream   Role = iota // data flows from the target to the holder
	Downstream             // data flows from the holder to the target
	Subject                // the holder is an incident or an assertion on the target
	Sibling                // the target is another URN of the holder
	Deployed               // the target serves the holder, which DataHub does not count as lineage
)
