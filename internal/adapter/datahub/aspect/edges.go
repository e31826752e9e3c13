package aspect

import (
	"slices"
	"strings"
)

// A Role says what the target of an edge is to the entity that holds the edge.
type Role int

// The roles of an edge's target.
const (
	Upstream   Role = iota // data flows from the target to the holder
	Downstream             // data flows from the holder to the target
	Subject                // the holder is an incident or an assertion on the target
	Unrelated              // named like lineage, which DataHub does not count it as
	Deployed               // the target serves the holder, which DataHub does not count as lineage
)

// A Relationship is a kind of edge that one entity type can hold.
type Relationship struct {
	Holder, Name string
	Role         Role

	aspect string
	// fields are dotted paths to the targets' URNs, separated by spaces.
	fields string
}

var relationships = []Relationship{
	{"dataset", "DownstreamOf", Upstream, "upstreamLineage", "upstreams.dataset"},
	{"aiAgent", "DownstreamOf", Upstream, "upstreamLineage", "upstreams.dataset"},
	{"dataJob", "Consumes", Upstream, "dataJobInputOutput", "inputDatasets inputDatasetEdges.destinationUrn"},
	{"dataJob", "Produces", Downstream, "dataJobInputOutput", "outputDatasets outputDatasetEdges.destinationUrn"},
	{"dataJob", "DownstreamOf", Upstream, "dataJobInputOutput", "inputDatajobs inputDatajobEdges.destinationUrn"},
	{"dataProcessInstance", "DataProcessInstanceConsumes", Upstream, "dataProcessInstanceInput", "inputEdges.destinationUrn"},
	{"dataProcessInstance", "DataProcessInstanceProduces", Downstream, "dataProcessInstanceOutput", "outputEdges.destinationUrn"},
	{"dataProcessInstance", "Consumes", Unrelated, "dataProcessInstanceInput", "inputs"},
	{"dataProcessInstance", "Produces", Unrelated, "dataProcessInstanceOutput", "outputs"},
	{"chart", "Consumes", Upstream, "chartInfo", "inputs inputs.string inputEdges.destinationUrn"},
	{"dashboard", "Contains", Upstream, "dashboardInfo", "charts chartEdges.destinationUrn"},
	{"dashboard", "Consumes", Upstream, "dashboardInfo", "datasets datasetEdges.destinationUrn"},
	{"dashboard", "DashboardContainsDashboard", Upstream, "dashboardInfo", "dashboards.destinationUrn"},
	{"application", "Consumes", Upstream, "applicationLineage", "inputEdges.destinationUrn"},
	{"application", "Produces", Downstream, "applicationLineage", "outputEdges.destinationUrn"},
	{"mlFeature", "DerivedFrom", Upstream, "mlFeatureProperties", "sources"},
	{"mlPrimaryKey", "DerivedFrom", Upstream, "mlPrimaryKeyProperties", "sources"},
	{"mlFeatureTable", "Contains", Unrelated, "mlFeatureTableProperties", "mlFeatures"},
	{"mlModel", "Consumes", Upstream, "mlModelProperties", "mlFeatures"},
	{"mlModel", "TrainedBy", Upstream, "mlModelProperties", "trainingJobs"},
	{"mlModel", "UsedBy", Downstream, "mlModelProperties", "downstreamJobs"},
	{"mlModel", "MemberOf", Downstream, "mlModelProperties", "groups"},
	{"mlModel", "DeployedTo", Deployed, "mlModelProperties", "deployments"},
	{"mlModelGroup", "TrainedBy", Upstream, "mlModelGroupProperties", "trainingJobs"},
	{"mlModelGroup", "UsedBy", Downstream, "mlModelGroupProperties", "downstreamJobs"},
	{"incident", "IncidentOn", Subject, "incidentInfo", "entities"},
	{"assertion", "Asserts", Subject, "assertionInfo", "datasetAssertion.dataset freshnessAssertion.entity volumeAssertion.entity " +
		"sqlAssertion.entity fieldAssertion.entity schemaAssertion.entity customAssertion.entity"},
}

// An Edge leads from the entity that holds it to Target.
type Edge struct {
	Relationship
	Target string
}

// Edges returns the edges in one aspect of an entity of the type holder.
func Edges(holder, name string, value any) []Edge {
	var edges []Edge
	for _, r := range relationships {
		if r.Holder != holder || r.aspect != name {
			continue
		}
		for field := range strings.FieldsSeq(r.fields) {
			for _, target := range Strings(value, field) {
				edges = append(edges, Edge{r, target})
			}
		}
	}
	return edges
}

// WithEdges names the aspects in which an entity type holds edges.
func WithEdges(holder string) []string {
	var names []string
	for _, r := range relationships {
		if r.Holder == holder && !slices.Contains(names, r.aspect) {
			names = append(names, r.aspect)
		}
	}
	return names
}

// Relationships lists the kinds of edge whose target has the given role.
func Relationships(role Role) []Relationship {
	return slices.DeleteFunc(slices.Clone(relationships), func(r Relationship) bool { return r.Role != role })
}

// Strings returns the strings at a dotted path in value, looking into every
// element of the arrays on the way.
func Strings(value any, path string) []string {
	switch value := value.(type) {
	case string:
		if path == "" {
			return []string{value}
		}
	case map[string]any:
		name, rest, _ := strings.Cut(path, ".")
		return Strings(value[name], rest)
	case []any:
		var found []string
		for _, element := range value {
			found = append(found, Strings(element, path)...)
		}
		return found
	}
	return nil
}
