package rights

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

const unknownClass = "unknown"

// classes are in the order in which one stage takes them.
var classes = []string{"dataset", "transformation", "feature", "training_snapshot", "vector_index", "model", "cache", "export", "deployment", "api"}

// certainClasses lacks dataset, since DataHub files indexes, exports and APIs as datasets too.
var certainClasses = map[string]string{
	"dataJob": "transformation", "mlFeature": "feature", "mlFeatureTable": "feature", "mlPrimaryKey": "feature",
	"mlModel": "model", "mlModelGroup": "model", "mlModelDeployment": "deployment",
}

var (
	exposurePoints    = map[string]int{"public": 60, "internal": 35, "offline": 10}
	criticalityPoints = map[string]int{"high": 30, "medium": 15, "low": 5}
)

// A profile is what an asset's custom properties say about it.
type profile struct {
	class, exposure, criticality, environment string
	purposes                                  []string
	// strangePurpose is set if it also states one that no licence can name.
	strangePurpose bool
	rebuildable    bool
	// unreadable names the properties whose values mean nothing here.
	unreadable []string
}

// readProfile takes nil for an asset that the catalog lacks.
func readProfile(entity string, asset *catalog.Asset) (p profile) {
	properties := map[string]string{}
	if asset != nil {
		for _, name := range slices.Sorted(maps.Keys(asset.Properties)) {
			properties[snakeCase(name)] = asset.Properties[name]
		}
	}
	// What cannot be read counts as the worst case.
	choose := func(name, absent, worst string, known func(string) bool) string {
		value := cmp.Or(snakeCase(properties[name]), absent)
		if value != absent && !known(value) {
			p.unreadable = append(p.unreadable, name)
			return worst
		}
		return value
	}
	p.class = choose("artifact_class", cmp.Or(certainClasses[urn.Type(entity)], unknownClass), unknownClass, func(v string) bool { return slices.Contains(classes, v) })
	p.exposure = choose("exposure", "internal", "public", func(v string) bool { return exposurePoints[v] > 0 })
	p.criticality = choose("criticality", "medium", "high", func(v string) bool { return criticalityPoints[v] > 0 })
	truth := map[string]bool{"true": true, "yes": true, "1": true, "false": false, "no": false, "0": false}
	p.rebuildable = truth[choose("rebuildable", "false", "false", func(v string) bool { _, ok := truth[v]; return ok })]

	// Words are all that a JSON list, a Python one and text with commas have in common.
	p.purposes = []string{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(properties["purposes"]), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`,;|[](){}"'`, r)
	}) {
		if slices.Contains(knownPurposes, word) {
			p.purposes = append(p.purposes, word)
		} else {
			p.strangePurpose = true
		}
	}
	slices.Sort(p.purposes)
	p.purposes = slices.Compact(p.purposes)

	p.environment = environmentName(properties["environment"])
	if parsed, err := urn.Parse(entity); err == nil && len(parsed.Parts) > 1 {
		if last := environmentName(parsed.Parts[len(parsed.Parts)-1]); slices.Contains(urn.Environments(), last) {
			p.environment = last
		}
	}
	return p
}

var separators = strings.NewReplacer("-", "_", " ", "_")

func snakeCase(text string) string {
	return separators.Replace(strings.ToLower(strings.TrimSpace(text)))
}

func (p *profile) priority(escalated bool) int {
	points := exposurePoints[p.exposure] + criticalityPoints[p.criticality]
	if escalated {
		points += 10
	}
	return min(points, 100)
}

// The kinds of missing evidence.
const (
	missingPath        = "no-path"
	missingEntity      = "not-in-catalog"
	missingUpstream    = "upstream-not-in-catalog"
	missingLineage     = "lineage-unreadable"
	missingAbove       = "unresolved-edge-above"
	missingClass       = "artifact_class"
	missingPurposes    = "purposes"
	missingUseAbove    = "use-above"
	missingEnvironment = "environment"
	missingLicense     = "license-for-environment"
)

// usesLost says whether an asset's own use is one that the event takes away. If
// that cannot be told, it names the evidence that is missing.
func (e *Event) usesLost(p *profile) (uses bool, missing string) {
	if !e.takesAway() {
		return false, ""
	}
	among := func(purposes []string) bool {
		return slices.ContainsFunc(p.purposes, func(purpose string) bool { return slices.Contains(purposes, purpose) })
	}
	switch here := p.environment; {
	case here == "" && !among(e.Lost()) && e.narrows() && among(e.Prior.Purposes):
		return false, missingEnvironment
	case here != "" && !e.Prior.covers(here) && among(e.Lost()):
		return false, missingLicense
	case among(e.Lost()), here != "" && e.Prior.covers(here) && !e.New.covers(here) && among(e.Prior.Purposes):
		return true, ""
	case len(p.purposes) == 0 || p.strangePurpose:
		return false, missingPurposes
	}
	return false, ""
}
