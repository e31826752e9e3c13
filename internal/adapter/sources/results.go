package sources

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/dbt"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/openlineage"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
)

// Pipelines reads what dbt and the producers of OpenLineage events report of their runs.
type Pipelines struct {
	Settings catalog.Settings
	// Catalog, unless nil, says how the URNs of tables are spelled.
	Catalog *catalog.Catalog
}

// DbtResults returns the checks and rebuilds in a run_results.json or a sources.json, and the
// lineage in the manifest beside it.
func (p Pipelines) DbtResults(file string) (*feed.Delivery, error) {
	results, err := dbt.ReadResults(file, "", p.Settings)
	if err != nil {
		return nil, err
	}
	d := &feed.Delivery{Events: len(results.Checks) + len(results.Rebuilds)}
	if err := d.AddResults(p.respelled(results)); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	manifest, err := dbt.Read(filepath.Join(filepath.Dir(file), dbt.ManifestFile), p.Settings)
	if err != nil {
		return nil, err
	}
	outlines := p.combined(manifest).Outlines()
	// The catalog may know more of a model than its manifest alone does.
	if known := p.Catalog.Snapshot(); known != nil {
		maps.DeleteFunc(outlines, func(entity string, _ *catalog.Outline) bool {
			return known.Asset(entity).Exists() && known.Asset(entity).Definition != nil
		})
	}
	// The manifest may be newer than the results, so it is dated now.
	d.Sightings = []feed.Sighting{{Outlines: outlines, Seen: time.Now(), OfPart: true}}
	return d, nil
}

func (p Pipelines) respelled(results catalog.Results) catalog.Results {
	for i, check := range results.Checks {
		results.Checks[i].Asset = p.Catalog.Spelling(check.Asset)
	}
	for i, rebuild := range results.Rebuilds {
		results.Rebuilds[i].Asset = p.Catalog.Spelling(rebuild.Asset)
	}
	return results
}

func (p Pipelines) combined(s *catalog.Snapshot) *catalog.Snapshot {
	return catalog.Combine(p.Settings, catalog.Part{Snapshot: s.Respelled(p.Catalog)})
}

// Events are OpenLineage events, for [feed.Store.JoinRuns].
type Events struct {
	*openlineage.Log
	pipelines Pipelines
}

// NewEvents returns none, for more to be added.
func (p Pipelines) NewEvents() Events { return Events{new(openlineage.Log), p} }

// AddValue adds the events of a file, or of a folder of them.
func (e Events) AddValue(value string) error {
	s, err := identify(value)
	if err != nil {
		return fmt.Errorf("%s: %w", Name(value), err)
	}
	return s.addEvents(e.Log)
}

// ReadEvents reads up to limit events, and refuses any that could not be stored.
func (p Pipelines) ReadEvents(body io.Reader, limit int) (feed.RunEvents, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	events := p.NewEvents()
	if err := events.Add(data); err != nil {
		return nil, err
	}
	if events.Len() > limit {
		return nil, feed.ErrTooMany
	}
	_, err = events.Delivery(nil)
	return events, err
}

// Delivery implements [feed.RunEvents].
func (e Events) Delivery(earlier [][]byte) (*feed.Delivery, error) {
	log, err := e.With(earlier)
	if err != nil {
		return nil, err
	}
	d := &feed.Delivery{Events: e.Len()}
	if err := d.AddResults(e.pipelines.respelled(log.Results(e.pipelines.Settings))); err != nil {
		return nil, err
	}
	for _, w := range log.Writes(e.pipelines.Settings) {
		if err := e.pipelines.addWrite(d, w); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (p Pipelines) addWrite(d *feed.Delivery, w openlineage.Write) error {
	snapshot := p.combined(w.Snapshot)
	outlines := snapshot.Outlines()
	reading := feed.Reading{}
	for _, entity := range w.Written {
		entity = p.Catalog.Spelling(entity)
		if err := d.CheckReport(entity, w.At); err != nil {
			return fmt.Errorf("a write to %.200q: %w", entity, err)
		}
		asset := snapshot.Asset(entity)
		if asset == nil {
			continue
		}
		reading[entity] = describe(nil, asset)
		reading[entity].Outline, reading[entity].Dropped = outlines[entity], asset.Removed
	}
	// A run that has not finished may have written something, but has not redefined the table.
	d.Sightings = append(d.Sightings, feed.Sighting{Outlines: outlines, Seen: w.At, OfPart: true})
	if w.Done {
		d.Reports = append(d.Reports, feed.Report{Source: "openlineage " + change.Fingerprint(w.Producer), At: w.At, Reading: reading, OfPart: true})
	}
	return nil
}
