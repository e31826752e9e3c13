package aspect

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// A Relationship is a kind of edge that one entity type can hold.
type Relationship struct {
	Holder, Name string
	Role         catalog.Role

	aspect string
	// path is dotted, and leads to the targets' URNs.
	path string
}

// registry has a line for each field that DataHub counts as lineage: the entity type, the aspect,
// the path, the relationship and the target's role. It is generated from DataHub's Python package
// by TestTheLineageTableIsThatOfTheInstalledPackage, with COUNTERFOIL_TEST_RECORD=1.
//
//go:embed lineage.txt
var registry string

// others are the edges that the catalog needs besides.
var others = []Relationship{
	{"chart", "Consumes", catalog.Upstream, "chartInfo", "inputs"}, // Python leaves out the union around each.
	{"dataset", "SiblingOf", catalog.Sibling, "siblings", "siblings"},
	{"mlModel", "DeployedTo", catalog.Deployed, "mlModelProperties", "deployments"},
	{"incident", "IncidentOn", catalog.Subject, "incidentInfo", "entities"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "datasetAssertion.dataset"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "freshnessAssertion.entity"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "volumeAssertion.entity"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "sqlAssertion.entity"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "fieldAssertion.entity"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "schemaAssertion.entity"},
	{"assertion", "Asserts", catalog.Subject, "assertionInfo", "customAssertion.entity"},
}

var relationships = func() (all []Relationship) {
	for line := range strings.Lines(registry) {
		fields := strings.Fields(line)
		r := Relationship{Holder: fields[0], aspect: fields[1], path: fields[2], Name: fields[3], Role: catalog.Upstream}
		// The registry has a process consume its outputs, which would end every path there.
		if fields[4] == "downstream" || r.aspect == "dataProcessInfo" && r.path == "outputs" {
			r.Role = catalog.Downstream
		}
		all = append(all, r)
	}
	return append(all, others...)
}()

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
		for _, target := range Strings(value, r.path) {
			edges = append(edges, Edge{r, target})
		}
	}
	return edges
}

// Roles returns those that the target of an edge can have, going by its holder's type and its name.
func Roles(holder, name string) (roles []catalog.Role) {
	for _, r := range relationships {
		if r.Holder == holder && r.Name == name && !slices.Contains(roles, r.Role) {
			roles = append(roles, r.Role)
		}
	}
	return roles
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
