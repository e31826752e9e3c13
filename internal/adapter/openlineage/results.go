package openlineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Results returns the checks that the events report, and a rebuild for each table that a completed run wrote.
func (l *Log) Results(settings catalog.Settings) (results catalog.Results) {
	n := l.namer(settings)
	for _, r := range l.runs() {
		results.Checks = append(results.Checks, r.checks(n)...)
		results.Rebuilds = append(results.Rebuilds, r.rebuilds(n)...)
	}
	results.Sort()
	return results
}

// checks has each once, though a run can report it in several events and facets.
func (r run) checks(n namer) []catalog.Check {
	checks := map[string]catalog.Check{}
	for _, e := range r {
		for _, d := range e.datasets() {
			if d.Facets.materialized() == "ephemeral" {
				continue
			}
			for _, a := range slices.Concat(d.Facets.Quality.Assertions, d.InputFacets.Quality.Assertions) {
				if a.Success == nil || slices.Contains([]string{"skip", "skipped"}, strings.ToLower(a.Status)) {
					continue
				}
				c := catalog.Check{
					Name: cmp.Or(a.Name, a.Assertion), Asset: n.urn(d.name), Passed: *a.Success, Started: r[0].at, At: e.at,
					Freshness: strings.Contains(strings.ToLower(a.Assertion), "freshness"),
					Warning:   !*a.Success && strings.EqualFold(a.Severity, "warn"),
				}
				c.URN = urn.New("assertion", "openlineage."+change.Fingerprint(c.Asset, c.Name, a.Column))
				c.Columns = catalog.CheckedColumns(a.Column)
				// Two tests can have one name, and then a failure stands.
				if earlier, repeated := checks[c.URN]; !repeated || earlier.Passed {
					checks[c.URN] = c
				}
			}
		}
	}
	return slices.Collect(maps.Values(checks))
}

func (r run) rebuilds(n namer) []catalog.Rebuild {
	end := r.ended("COMPLETE", "FAIL", "ABORT")
	if end == nil || end.Type != "COMPLETE" {
		return nil
	}
	whole, unbuilt := map[string]bool{}, map[string]bool{}
	for _, e := range r {
		for _, d := range e.Outputs {
			asset, f := n.urn(d.name), d.Facets
			whole[asset] = whole[asset] || f.replacesRows() || e.Run.Facets.Dbt.FullRefresh && f.materialized() == "incremental"
			unbuilt[asset] = unbuilt[asset] || f.isView() || slices.Contains([]string{"DROP", "ALTER", "RENAME"}, f.Lifecycle.Change)
		}
	}
	var rebuilds []catalog.Rebuild
	for asset := range whole {
		if !unbuilt[asset] {
			rebuilds = append(rebuilds, catalog.Rebuild{Asset: asset, Started: r[0].at, At: end.at, Partial: !whole[asset]})
		}
	}
	return rebuilds
}
