// Package metadata reads DataHub's aspects as a catalog, alike from a server ([Live])
// and from its metadata files ([Load]).
package metadata

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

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
	"metric": {"metricInfo"}, "semanticModel": {"semanticModelInfo"}, "api": {"apiProperties"}, "service": {"serviceProperties"},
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
		names = append(names, "schemaMetadata", "editableSchemaMetadata", "viewProperties")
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

func (l labelled) labels() catalog.Labels {
	var tags, terms []string
	for _, tag := range l.GlobalTags.Tags {
		tags = append(tags, tag.Tag)
	}
	for _, term := range l.GlossaryTerms.Terms {
		terms = append(terms, term.URN)
	}
	var labels catalog.Labels
	labels.Add(catalog.Labels{Tags: tags, Terms: terms})
	return labels
}

func newAsset(entity datahub.Entity) (*catalog.Asset, error) {
	a := &catalog.Asset{URN: entity.URN, Type: urn.Type(entity.URN)}
	d := &decoder{entity: entity}
	readDescription(a, d)
	readGovernance(a, d)
	readStructuredProperties(a, d)
	a.Schema = readSchema(d)
	readEdges(a, d)
	readView(a, d)
	readCopy(a, d)
	readIncidents(a, d)
	readAssertion(a, d)
	return a, d.err
}

func readDescription(a *catalog.Asset, d *decoder) {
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

func readGovernance(a *catalog.Asset, d *decoder) {
	var labels labelled
	d.decode("globalTags", &labels.GlobalTags)
	d.decode("glossaryTerms", &labels.GlossaryTerms)
	a.Labels = labels.labels()

	// These aspects have one member each that matters, and no name in common.
	var members struct {
		Removed   bool            `json:"removed"`
		Stage     string          `json:"lifecycleStage"`
		TypeNames []string        `json:"typeNames"`
		Domains   []string        `json:"domains"`
		Owners    []catalog.Owner `json:"owners"`
	}
	for _, name := range []string{"status", "subTypes", "domains", "ownership"} {
		d.decode(name, &members)
	}
	a.Removed, a.Subtypes, a.Domains, a.Owners = members.Removed, members.TypeNames, members.Domains, members.Owners
	if IsArchived(members.Stage) || IsRetired(members.Stage) {
		a.Deprecation = new(catalog.Deprecation)
	}

	var deprecation struct {
		Deprecated       bool   `json:"deprecated"`
		Note             string `json:"note"`
		Replacement      string `json:"replacement"`
		DecommissionTime int64  `json:"decommissionTime"`
	}
	if d.decode("deprecation", &deprecation) && deprecation.Deprecated {
		a.Deprecation = &catalog.Deprecation{Note: deprecation.Note, Replacement: deprecation.Replacement, Decommission: aspect.Time(deprecation.DecommissionTime)}
	}
}

const stagePrefix = "urn:li:lifecycleStageType:"

// IsArchived reports whether a lifecycle stage is DataHub's way to delete an entity and keep its history.
func IsArchived(stage string) bool { return strings.EqualFold(stage, stagePrefix+"ARCHIVED") }

// IsRetired reports whether a lifecycle stage says that an entity should not be used.
func IsRetired(stage string) bool {
	return strings.EqualFold(stage, stagePrefix+"DEPRECATED") || strings.EqualFold(stage, stagePrefix+"REJECTED")
}

func readStructuredProperties(a *catalog.Asset, d *decoder) {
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

func readEdges(a *catalog.Asset, d *decoder) {
	for _, name := range aspect.WithEdges(a.Type) {
		var value any
		var columns struct {
			Lineages []catalog.ColumnLineage `json:"fineGrainedLineages"`
		}
		if !d.decode(name, &value) || !d.decode(name, &columns) {
			continue
		}
		a.ColumnLineage = append(a.ColumnLineage, columns.Lineages...)
		if a.Targets == nil {
			a.Targets = map[catalog.Role][]string{}
		}
		for _, edge := range aspect.Edges(a.Type, name, value) {
			a.Targets[edge.Role] = append(a.Targets[edge.Role], edge.Target)
		}
		addTablesOf(a, catalog.Upstream, aspect.Strings(value, "fineGrainedLineages.upstreams"))
		addTablesOf(a, catalog.Upstream, aspect.Strings(value, "fieldUpstreams.destinationUrn"))
		if a.Type == "dataJob" {
			addTablesOf(a, catalog.Downstream, aspect.Strings(value, "fineGrainedLineages.downstreams"))
		}
	}
}

// addTablesOf adds the edges to tables that only the lineage of their columns shows.
func addTablesOf(a *catalog.Asset, role catalog.Role, fields []string) {
	for _, field := range fields {
		table, _ := splitField(field)
		if table != "" && table != a.URN && !slices.Contains(a.Targets[role], table) {
			a.AddTargets(role, table)
		}
	}
}

// splitField returns the dataset and the dotted path in a schemaField's URN, or nothing.
func splitField(field string) (table, path string) {
	parsed, err := urn.Parse(field)
	if err != nil || parsed.Type != "schemaField" || urn.Type(parsed.Parts[0]) != "dataset" {
		return "", ""
	}
	return parsed.Parts[0], urn.ParseFieldPath(urn.Display(parsed.Parts[1])).V1
}

// readCopy takes the column lineage of a plain copy to be complete, if it has every column. Any
// other leaves out the columns that filter and join, which a copy does not have.
func readCopy(a *catalog.Asset, d *decoder) {
	var lineage struct {
		Upstreams []struct {
			Type string `json:"type"`
		} `json:"upstreams"`
	}
	if a.Schema == nil || a.Definition != nil || !d.decode("upstreamLineage", &lineage) || len(lineage.Upstreams) != 1 || lineage.Upstreams[0].Type != "COPY" {
		return
	}
	traced := map[string]bool{}
	for _, edge := range a.ColumnLineage {
		if len(edge.Upstreams) != 1 || len(edge.Downstreams) != 1 {
			return
		}
		from, _ := splitField(edge.Upstreams[0])
		to, path := splitField(edge.Downstreams[0])
		if from == "" || to != a.URN {
			return
		}
		traced[strings.ToLower(path)] = true
	}
	a.ColumnLineageComplete = !slices.ContainsFunc(a.Schema.Columns, func(column string) bool { return !traced[strings.ToLower(column)] })
}

func hasSubtype(a *catalog.Asset, subtype string) bool {
	return slices.ContainsFunc(a.Subtypes, func(own string) bool { return strings.EqualFold(own, subtype) })
}

// readView takes DataHub's lineage for all there is, except of a view that has none.
func readView(a *catalog.Asset, d *decoder) {
	var view struct {
		Materialized bool   `json:"materialized"`
		Logic        string `json:"viewLogic"`
		Language     string `json:"viewLanguage"`
	}
	defined := d.decode("viewProperties", &view)
	switch {
	case view.Materialized, hasSubtype(a, "Materialized View"), hasSubtype(a, "Table"):
		a.Storage = catalog.Stored
	case defined, hasSubtype(a, "View"):
		a.Storage = catalog.View
	}
	a.Definition = ViewDefinition(a.URN, view.Logic, view.Language)
	hasSQL := a.Definition != nil && a.Definition.SQL != ""
	if a.Storage != catalog.View || hasSQL || len(a.Targets[catalog.Upstream]) > 0 {
		a.Inputs = catalog.InputsListed
	}
}

// ViewDefinition returns the code in a dataset's viewProperties, or nil.
func ViewDefinition(entity, logic, language string) *catalog.Definition {
	dataset, _ := urn.ParseDataset(entity)
	switch {
	case logic == "":
		return nil
	case strings.EqualFold(language, "SQL") && dataset.Platform != "dbt":
		return &catalog.Definition{SQL: logic}
	}
	return &catalog.Definition{Template: logic}
}

func readIncidents(a *catalog.Asset, d *decoder) {
	var summary struct {
		Active []reference `json:"activeIncidentDetails"`
	}
	d.decode("incidentsSummary", &summary)
	for _, incident := range summary.Active {
		a.Summarized = append(a.Summarized, incident.URN)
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
		a.ActiveIncident = &catalog.Incident{URN: a.URN, Type: cmp.Or(info.CustomType, info.Type), Title: info.Title, Started: aspect.Time(cmp.Or(info.StartedAt, info.Created.Time))}
	}
}

// The aspects of which DataHub keeps every value, and shows the latest.
const (
	assertionRun = "assertionRunEvent"
	// Operation reports a write to a dataset's rows.
	Operation = "operation"
)

type runEvent struct {
	At     float64 `json:"timestampMillis"`
	Result struct {
		Type string `json:"type"`
	} `json:"result"`
}

func readAssertion(a *catalog.Asset, d *decoder) {
	var run runEvent
	a.Failing = d.decode(assertionRun, &run) && run.Result.Type == "FAILURE"
	a.Scope = readScope(d)
}

// earlierRun reports a run or an operation that is older than the stored one, which DataHub goes on showing.
func earlierRun(p aspect.Proposal, stored datahub.Aspect) bool {
	var latest runEvent
	if p.Name != assertionRun && p.Name != Operation || json.Unmarshal(stored.Value, &latest) != nil {
		return false
	}
	run, _ := p.Value.(map[string]any)
	at, _ := run["timestampMillis"].(float64)
	return at < latest.At
}
