package datahubtest

import "strings"

// relationships has, for each aspect, the fields that are edges in DataHub's graph, as PATH=NAME.
var relationships = map[string][]string{
	"upstreamLineage": words("upstreams.dataset=DownstreamOf"),
	"upstreamMetrics": words("metrics.destinationUrn=ConsumesMetric"),
	"siblings":        words("siblings=SiblingOf"),
	"dataJobInputOutput": words(`inputDatasets=Consumes inputDatasetEdges.destinationUrn=Consumes outputDatasets=Produces
		outputDatasetEdges.destinationUrn=Produces inputDatajobs=DownstreamOf inputDatajobEdges.destinationUrn=DownstreamOf`),
	"dataProcessInfo":           words("inputs=Consumes outputs=Consumes"),
	"dataProcessInstanceInput":  words("inputs=Consumes inputEdges.destinationUrn=DataProcessInstanceConsumes"),
	"dataProcessInstanceOutput": words("outputs=Produces outputEdges.destinationUrn=DataProcessInstanceProduces"),
	"chartInfo":                 words("inputs.string=Consumes inputEdges.destinationUrn=Consumes"),
	"dashboardInfo": words(`charts=Contains chartEdges.destinationUrn=Contains datasets=Consumes datasetEdges.destinationUrn=Consumes
		dashboards.destinationUrn=DashboardContainsDashboard`),
	"applicationLineage":       words("inputEdges.destinationUrn=Consumes outputEdges.destinationUrn=Produces"),
	"mlFeatureProperties":      words("sources=DerivedFrom"),
	"mlPrimaryKeyProperties":   words("sources=DerivedFrom"),
	"mlFeatureTableProperties": words("mlFeatures=Contains"),
	"mlModelProperties":        words("mlFeatures=Consumes trainingJobs=TrainedBy downstreamJobs=UsedBy groups=MemberOf deployments=DeployedTo"),
	"mlModelGroupProperties":   words("trainingJobs=TrainedBy downstreamJobs=UsedBy"),
	"metricUpstreams":          words("datasetUpstreams.destinationUrn=Consumes"),
	"metricRelationships":      words("derivedFrom.destinationUrn=DerivedFrom"),
	"apiSignature":             words("inputDatasetEdges.destinationUrn=Consumes outputDatasetEdges.destinationUrn=Produces"),
	"apiProperties":            words("sourceRepository=SourcedFrom"),
	"serviceProperties":        words("apis=ServiceComposesApi sourceRepository=SourcedFrom"),
	"repositoryLineage":        words("forkOf=RepositoryForkOf"),
	"aiAgentDependencies":      words("tools=AgentUsesTool models=AgentUsesModel"),
	"incidentInfo":             words("entities=IncidentOn"),
	"assertionInfo": words(`datasetAssertion.dataset=Asserts freshnessAssertion.entity=Asserts volumeAssertion.entity=Asserts
		sqlAssertion.entity=Asserts fieldAssertion.entity=Asserts schemaAssertion.entity=Asserts customAssertion.entity=Asserts`),
}

// An edge leads from the entity that holds it.
type edge struct{ name, target string }

func edgesIn(aspect string, value object) (edges []edge) {
	for _, relationship := range relationships[aspect] {
		path, name, _ := strings.Cut(relationship, "=")
		for _, target := range stringsAt(value, path) {
			edges = append(edges, edge{name, target})
		}
	}
	return edges
}
