package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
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

	removed bool
	// targets holds the ends of the asset's own edges, by role.
	targets map[aspect.Role][]string
	// summarized lists the incidents that the asset's summary calls active.
	summarized     []string
	activeIncident *Incident
	// failing is set for an assertion whose latest run failed.
	failing bool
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
type ColumnLineage struct {
	Upstreams   []string `json:"upstreams"`
	Downstreams []string `json:"downstreams"`
}

// An Incident is an active incident. Type is DataHub's, or the custom one.
type Incident struct {
	URN, Type, Title string
	Started          time.Time
}

func (a *Asset) exists() bool { return a != nil && !a.removed }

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

func (l *Labels) add(more Labels) {
	l.Tags = union(l.Tags, more.Tags)
	l.Terms = union(l.Terms, more.Terms)
}

// describing names the aspects that hold an entity's name, description and
// custom properties, weakest first.
var describing = map[string][]string{
	"dataset": {"datasetProperties", "editableDatasetProperties"}, "container": {"containerProperties", "editableContainerProperties"},
	"dataJob": {"dataJobInfo", "editableDataJobProperties"}, "dataFlow": {"dataFlowInfo", "editableDataFlowProperties"},
	"chart": {"chartInfo", "editableChartProperties"}, "dashboard": {"dashboardInfo", "editableDashboardProperties"},
	"mlModel": {"mlModelProperties"}, "mlModelGroup": {"mlModelGroupProperties"}, "mlModelDeployment": {"mlModelDeploymentProperties"},
	"mlFeature": {"mlFeatureProperties"}, "mlFeatureTable": {"mlFeatureTableProperties"}, "mlPrimaryKey": {"mlPrimaryKeyProperties"},
	"tag": {"tagProperties"}, "glossaryTerm": {"glossaryTermInfo"}, "domain": {"domainProperties"},
	"dataProduct": {"dataProductProperties"}, "application": {"applicationProperties"}, "document": {"documentInfo"},
	"dataProcessInstance": {"dataProcessInstanceProperties"}, "aiAgent": {"aiAgentInfo"},
	"corpuser": {"corpUserInfo"}, "corpGroup": {"corpGroupInfo"},
}

// aspectsOf names the aspects from which an asset of the given type is built.
func aspectsOf(entityType string) []string {
	names := []string{"status", "globalTags", "glossaryTerms"}
	if entityType == "schemaField" {
		return names // These are read by the thousand.
	}
	names = append(names, "subTypes", "domains", "ownership", "deprecation", "structuredProperties", "incidentsSummary")
	if entityType == "dataset" {
		names = append(names, "schemaMetadata", "editableSchemaMetadata")
	}
	if entityType == "assertion" {
		names = append(names, assertionRun)
	}
	return slices.Concat(names, describing[entityType], aspect.WithEdges(entityType))
}

// A decoder reads an entity's aspects and remembers the first failure.
type decoder struct {
	entity datahub.Entity
	err    error
}

// decode fills out from the named aspect, and reports whether it is there.
func (d *decoder) decode(name string, out any) bool {
	stored, present := d.entity.Aspects[name]
	if !present || d.err != nil {
		return false
	}
	if err := json.Unmarshal(stored.Value, out); err != nil {
		d.err = fmt.Errorf("aspect %s of %s does not have DataHub's shape: %w", name, d.entity.URN, err)
	}
	return d.err == nil
}

// labelled is the shape of labels on an entity and on a field alike.
type labelled struct {
	GlobalTags struct {
		Tags []struct {
			Tag string `json:"tag"`
		} `json:"tags"`
	} `json:"globalTags"`
	GlossaryTerms struct {
		Terms []reference `json:"terms"`
	} `json:"glossaryTerms"`
}

type reference struct {
	URN string `json:"urn"`
}

type stamp struct {
	Time int64 `json:"time"`
}

func (l labelled) labels() Labels {
	var tags, terms []string
	for _, tag := range l.GlobalTags.Tags {
		tags = append(tags, tag.Tag)
	}
	for _, term := range l.GlossaryTerms.Terms {
		terms = append(terms, term.URN)
	}
	return Labels{union(tags), union(terms)}
}

func timeOf(milliseconds int64) time.Time {
	if milliseconds <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds).UTC()
}

func newAsset(entity datahub.Entity) (*Asset, error) {
	a := &Asset{URN: entity.URN, Type: urn.Type(entity.URN)}
	d := &decoder{entity: entity}
	a.readDescription(d)
	a.readGovernance(d)
	a.readStructuredProperties(d)
	a.readEdges(d)
	a.readIncidents(d)
	a.readAssertion(d)
	a.Schema = readSchema(d)
	return a, d.err
}

func (a *Asset) readDescription(d *decoder) {
	for _, name := range describing[a.Type] {
		var about struct {
			Name             string            `json:"name"`
			DisplayName      string            `json:"displayName"`
			Title            string            `json:"title"`
			Description      string            `json:"description"`
			Definition       string            `json:"definition"`
			CustomProperties map[string]string `json:"customProperties"`
		}
		d.decode(name, &about)
		a.Name = cmp.Or(about.DisplayName, about.Name, about.Title, a.Name)
		a.Description = cmp.Or(about.Description, about.Definition, a.Description)
		if len(about.CustomProperties) > 0 {
			a.Properties = about.CustomProperties
		}
	}
}

func (a *Asset) readGovernance(d *decoder) {
	var labels labelled
	d.decode("globalTags", &labels.GlobalTags)
	d.decode("glossaryTerms", &labels.GlossaryTerms)
	a.Labels = labels.labels()

	// These aspects have one member each that matters, and no name in common.
	var members struct {
		Removed   bool     `json:"removed"`
		TypeNames []string `json:"typeNames"`
		Domains   []string `json:"domains"`
		Owners    []Owner  `json:"owners"`
	}
	for _, name := range []string{"status", "subTypes", "domains", "ownership"} {
		d.decode(name, &members)
	}
	a.removed, a.Subtypes, a.Domains, a.Owners = members.Removed, members.TypeNames, members.Domains, members.Owners

	var deprecation struct {
		Deprecated       bool   `json:"deprecated"`
		Note             string `json:"note"`
		Replacement      string `json:"replacement"`
		DecommissionTime int64  `json:"decommissionTime"`
	}
	if d.decode("deprecation", &deprecation) && deprecation.Deprecated {
		a.Deprecation = &Deprecation{deprecation.Note, deprecation.Replacement, timeOf(deprecation.DecommissionTime)}
	}
}

func (a *Asset) readStructuredProperties(d *decoder) {
	var structured struct {
		Properties []struct {
			URN    string `json:"propertyUrn"`
			Values []any  `json:"values"`
		} `json:"properties"`
	}
	if !d.decode("structuredProperties", &structured) {
		return
	}
	a.StructuredProperties = map[string][]string{}
	for _, property := range structured.Properties {
		for _, value := range property.Values {
			// Some writers leave out the union around a value.
			if union, wrapped := value.(map[string]any); wrapped {
				value = union["string"]
				if value == nil {
					value = union["double"]
				}
			}
			text, isText := value.(string)
			if !isText {
				number, _ := json.Marshal(value)
				text = string(number)
			}
			a.StructuredProperties[property.URN] = append(a.StructuredProperties[property.URN], text)
		}
	}
}

func (a *Asset) readEdges(d *decoder) {
	for _, name := range aspect.WithEdges(a.Type) {
		var value any
		var columns struct {
			Lineages []ColumnLineage `json:"fineGrainedLineages"`
		}
		if !d.decode(name, &value) || !d.decode(name, &columns) {
			continue
		}
		a.ColumnLineage = append(a.ColumnLineage, columns.Lineages...)
		if a.targets == nil {
			a.targets = map[aspect.Role][]string{}
		}
		for _, edge := range aspect.Edges(a.Type, name, value) {
			a.targets[edge.Role] = append(a.targets[edge.Role], edge.Target)
		}
	}
}

func (a *Asset) readIncidents(d *decoder) {
	var summary struct {
		Active []reference `json:"activeIncidentDetails"`
	}
	d.decode("incidentsSummary", &summary)
	for _, incident := range summary.Active {
		a.summarized = append(a.summarized, incident.URN)
	}
	var info struct {
		Type       string `json:"type"`
		CustomType string `json:"customType"`
		Title      string `json:"title"`
		StartedAt  int64  `json:"startedAt"`
		Created    stamp  `json:"created"`
		Status     struct {
			State string `json:"state"`
		} `json:"status"`
	}
	if d.decode("incidentInfo", &info) && info.Status.State == "ACTIVE" {
		a.activeIncident = &Incident{a.URN, cmp.Or(info.CustomType, info.Type), info.Title, timeOf(cmp.Or(info.StartedAt, info.Created.Time))}
	}
}
