package metadata

import (
	"cmp"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// AssertionInfo is the aspect that says what an assertion checks.
const AssertionInfo = "assertionInfo"

// A check has the members of a dataset assertion and of a custom one, in which dbt's tests come.
type check struct {
	Type        string   `json:"type"`
	Scope       string   `json:"scope"`
	Field       string   `json:"field"`
	Fields      []string `json:"fields"`
	Aggregation string   `json:"aggregation"`
	NativeType  string   `json:"nativeType"`
}

type fieldCheck struct {
	Field struct {
		Path string `json:"path"`
	} `json:"field"`
	Metric string `json:"metric"`
}

// readScope returns nil for an entity that has no assertionInfo.
func readScope(d *decoder) *change.Scope {
	var info struct {
		Type    string `json:"type"`
		Dataset check  `json:"datasetAssertion"`
		Custom  check  `json:"customAssertion"`
		Field   struct {
			Values fieldCheck `json:"fieldValuesAssertion"`
			Metric fieldCheck `json:"fieldMetricAssertion"`
		} `json:"fieldAssertion"`
	}
	if !d.decode(AssertionInfo, &info) {
		return nil
	}
	if info.Type == "FRESHNESS" || strings.Contains(strings.ToLower(info.Custom.Type), "freshness") {
		return &change.Scope{Freshness: true}
	}
	paths := []string{info.Field.Values.Field.Path, info.Field.Metric.Field.Path}
	ofRows := catalog.IsOfRows(info.Field.Metric.Metric)
	for _, c := range []check{info.Dataset, info.Custom} {
		// dbt puts a test of a relationship on both tables, each time with the column of the first.
		ofRows = ofRows || cmp.Or(c.Scope, "DATASET_COLUMN") != "DATASET_COLUMN" || catalog.IsOfRows(c.Aggregation+" "+c.NativeType) ||
			strings.Contains(strings.ToLower(c.NativeType), "relationship")
		for _, field := range append(c.Fields, c.Field) {
			parsed, err := urn.Parse(field)
			if err == nil && parsed.Type == "schemaField" {
				paths = append(paths, urn.Display(parsed.Parts[1]))
			} else if field != "" {
				ofRows = true
			}
		}
	}
	if ofRows {
		return new(change.Scope)
	}
	for i, path := range paths {
		paths[i] = urn.ParseFieldPath(path).V1
	}
	return &change.Scope{Columns: slices.Compact(slices.Sorted(slices.Values(catalog.CheckedColumns(paths...))))}
}
