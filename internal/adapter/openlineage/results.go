package openlineage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Results returns the checks that the events report, and a rebuild for each table that a completed run wrote.
func (l *Log) Results(settings catalog.Settings) (results catalog.Results) {
	n, starts := l.namer(settings), l.starts()
	for _, r := range l.newRuns() {
		results.Checks = append(results.Checks, r.checks(n, starts)...)
		results.Rebuilds = append(results.Rebuilds, r.rebuilds(n)...)
	}
	results.Sort()
	return results
}

// starts returns when each run began, by its id, and when the first run that built from a dataset did, by its readerKey.
func (l *Log) starts() map[string]time.Time {
	starts := map[string]time.Time{}
	note := func(key string, at time.Time) {
		if first, known := starts[key]; key != "" && (!known || at.Before(first)) {
			starts[key] = at
		}
	}
	for _, e := range l.events {
		note(e.Run.ID, e.at)
		if e.Type == "START" && len(e.Outputs) > 0 && e.parent() != "" {
			for _, d := range e.Inputs {
				note(e.readerKey(d), e.at)
			}
		}
	}
	return starts
}

// date corrects the times of a dbt test, which its event gives as those at which it was sent, after
// the whole command. It ran after the command began, and in a build before what reads its table.
func date(c *catalog.Check, e *event, tested dataset, starts map[string]time.Time) {
	if built, known := starts[e.readerKey(tested)]; known && built.Before(c.At) && strings.HasSuffix(e.Job.Name, ".build.test") {
		c.Started, c.At = built, built
	}
	if began, known := starts[e.parent()]; known && began.Before(c.Started) {
		c.Started = began
	}
}

// checks has each once, though a run can report it in several events and facets.
func (r run) checks(n namer, starts map[string]time.Time) []catalog.Check {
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
				c.Columns, c.OfRows = catalog.CheckedColumns(a.Column), catalog.IsOfRows(a.Assertion)
				if e.isDbt() {
					date(&c, e, d, starts)
				}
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
