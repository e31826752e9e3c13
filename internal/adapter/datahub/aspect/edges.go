package aspect

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// A Relationship is a kind of edge that one entity type can hold.
type Relationship struct {
	Holder, Name string
	Role         catalog.Role

	aspect string
	// fields are dotted paths to the targets' URNs, separated by spaces.
	fields string
}

var relationships = []Relationship{
	{"dataset", "DownstreamOf", catalog.Upstream, "upstreamLineage", "upstreams.dataset"},
	{"aiAgent", "DownstreamOf", catalog.Upstream, "upstreamLineage", "upstreams.dataset"},
	{"dataJob", "Consumes", catalog.Upstream, "dataJobInputOutput", "inputDatasets inputDatasetEdges.destinationUrn"},
	{"dataJob", "Produces", catalog.Downstream, "dataJobInputOutput", "outputDatasets outputDatasetEdges.destinationUrn"},
	{"dataJob", "DownstreamOf", catalog.Upstream, "dataJobInputOutput", "inputDatajobs inputDatajobEdges.destinationUrn"},
	{"dataProcessInstance", "DataProcessInstanceConsumes", catalog.Upstream, "dataProcessInstanceInput", "inputEdges.destinationUrn"},
	{"dataProcessInstance", "DataProcessInstanceProduces", catalog.Downstream, "dataProcessInstanceOutput", "outputEdges.destinationUrn"},
	{"dataProcessInstance", "Consumes", catalog.Unrelated, "dataProcessInstanceInput", "inputs"},
	{"dataProcessInstance", "Produces", catalog.Unrelated, "dataProcessInstanceOutput", "outputs"},
	{"chart", "Consumes", catalog.Upstream, "chartInfo", "inputs inputs.string inputEdges.destinationUrn"},
	{"dashboard", "Contains", catalog.Upstream, "dashboardInfo", "charts chartEdges.destinationUrn"},
	{"dashboard", "Consumes", catalog.Upstream, "dashboardInfo", "datasets datasetEdges.destinationUrn"},
	{"dashboard", "DashboardContainsDashboard", catalog.Upstream, "dashboardInfo", "dashboards.destinationUrn"},
	{"application", "Consumes", catalog.Upstream, "applicationLineage", "inputEdges.destinationUrn"},
	{"application", "Produces", catalog.Downstream, "applicationLineage", "outputEdges.destinationUrn"},
	{"mlFeature", "DerivedFrom", catalog.Upstream, "mlFeatureProperties", "sources"},
	{"mlPrimaryKey", "DerivedFrom", catalog.Upstream, "mlPrimaryKeyProperties", "sources"},
	{"mlFeatureTable", "Contains", catalog.Unrelated, "mlFeatureTableProperties", "mlFeatures"},
	{"mlModel", "Consumes", catalog.Upstream, "mlModelProperties", "mlFeatures"},
	{"mlModel", "TrainedBy", catalog.Upstream, "mlModelProperties", "trainingJobs"},
	{"mlModel", "UsedBy", catalog.Downstream, "mlModelProperties", "downstreamJobs"},
	{"mlModel", "MemberOf", catalog.Downstream, "mlModelProperties", "groups"},
	{"mlModel", "DeployedTo", catalog.Deployed, "mlModelProperties", "deployments"},
	{"mlModelGroup", "TrainedBy", catalog.Upstream, "mlModelGroupProperties", "trainingJobs"},
	{"mlModelGroup", "UsedBy", catalog.Downstream, "mlModelGroupProperties", "downstreamJobs"},
	{"incident", "IncidentOn", catalog.Subject, "incidentInfo", "entities"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "datasetAssertion.dataset freshnessAssertion.entity volumeAssertion.entity " +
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
func Relationships(role catalog.Role) []Relationship {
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
