package schemagate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
)

// maxPaths bounds the consumers to which a report shows the way.
const maxPaths = 5

// A survey is what holds for every change to one dataset.
type survey struct {
	facts  gate.Facts
	schema *catalog.Schema
	// consumers are the URNs of all that is downstream.
	consumers []string
	// dashboards are those among them.
	dashboards []string
	// paths lead to the models and dashboards, or else to the nearest consumers.
	paths [][]string
	// failing counts failing assertions, and is nil if they could not be read.
	failing *int
	err     error
}

func inProduction(entity string) bool {
	return slices.ContainsFunc([]string{",PROD)", ",PRD)", ",CORP)"}, func(end string) bool { return strings.HasSuffix(entity, end) })
}

func (g *Gate) survey(ctx context.Context, described gate.Target) *survey {
	s := &survey{facts: gate.Facts{"asset.production": inProduction(described.URN)}}
	exists, known := gate.Get[bool](described.Facts, "asset.exists")
	if !exists {
		if known || described.URN == "" {
			s.failing = new(0)
			maps.Copy(s.facts, gate.EmptyFacts(gate.KindChange, "asset.", "lineage.", "column."))
			// The rest follow from the target's name.
			maps.DeleteFunc(s.facts, func(name string, value any) bool { return value == "" })
		}
		return s
	}
	target := gate.Target{URN: described.URN, Facts: gate.Facts{"asset.exists": true}}
	reach := g.Survey(ctx, &target)
	maps.Copy(s.facts, target.Facts)
	s.schema, s.err = g.Catalog.Schema(ctx, target.URN)
	failing, err := g.Catalog.FailingAssertions(ctx, target.URN)
	s.err = cmp.Or(s.err, reach.Err, err)
	if err == nil {
		s.failing = new(len(failing))
	}
	if target.Facts["asset.incidents"] == nil {
		s.err = cmp.Or(s.err, errors.New("cannot read the incidents of "+target.URN))
	}
	s.follow(ctx, g.Catalog, reach)
	return s
}

// follow looks for the consumers that matter most. To find one is enough, but
// only a complete walk shows that there is none.
func (s *survey) follow(ctx context.Context, source *catalog.Catalog, reach *catalog.Reach) {
	s.consumers = slices.DeleteFunc(slices.Clone(reach.Order), func(entity string) bool { return urn.Type(entity) == "aiAgent" })
	notable := slices.DeleteFunc(slices.Clone(s.consumers), func(entity string) bool {
		kind := urn.Type(entity)
		return kind != "dashboard" && (kind != "mlModel" && kind != "mlModelGroup" || !inProduction(entity))
	})
	assets, _ := source.Assets(ctx, notable...) // Only for their titles.
	models, dashboards := []string{}, []string{}
	for _, entity := range notable {
		if urn.Type(entity) != "dashboard" {
			models = append(models, gate.Name(entity))
			continue
		}
		s.dashboards = append(s.dashboards, entity)
		if assets[entity] != nil && assets[entity].Name != "" {
			dashboards = append(dashboards, assets[entity].Name)
		} else {
			dashboards = append(dashboards, gate.Name(entity))
		}
	}
	if reach.Complete() || len(notable) > 0 {
		s.facts["lineage.production_models"], s.facts["lineage.dashboards"] = models, dashboards
	}
	if len(notable) == 0 {
		notable = s.consumers
	}
	for _, entity := range notable[:min(len(notable), maxPaths)] {
		s.paths = append(s.paths, reach.Path(entity))
	}
}

// field finds a column, by its exact spelling if two differ only in case.
func (s *survey) field(column string) *catalog.Field {
	if s.schema == nil || column == "" {
		return nil
	}
	var found *catalog.Field
	for i, field := range s.schema.Fields {
		if field.Path == column || found == nil && strings.EqualFold(field.Path, column) {
			found = &s.schema.Fields[i]
		}
	}
	return found
}
