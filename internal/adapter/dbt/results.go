package dbt

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// A report is run_results.json or sources.json.
type report struct {
	header `json:",embed"`
	Args   struct {
		Command     string `json:"which"`
		FullRefresh bool   `json:"full_refresh"`
		Empty       bool   `json:"empty"`
	} `json:"args"`
	Results []result `json:"results"`
}

type result struct {
	ID     string `json:"unique_id"`
	Status string `json:"status"`
	Timing []struct {
		Name      string    `json:"name"`
		Started   timestamp `json:"started_at"`
		Completed timestamp `json:"completed_at"`
	} `json:"timing"`
}

type timestamp time.Time

func (t *timestamp) UnmarshalText(text []byte) error {
	at, err := catalog.ParseTime(string(text))
	*t = timestamp(at)
	return err
}

// executed returns when the node ran, or zero times.
func (r result) executed() (started, completed time.Time) {
	for _, step := range r.Timing {
		if step.Name == "execute" {
			return time.Time(step.Started).UTC(), time.Time(step.Completed).UTC()
		}
	}
	return time.Time{}, time.Time{}
}

// ReadResults returns the checks and rebuilds in a run_results.json or a sources.json.
// Only a manifest says which tables they are about; "" means the one beside the file.
func ReadResults(file, manifestFile string, settings catalog.Settings) (catalog.Results, error) {
	var results catalog.Results
	var r report
	if err := decode(file, &r, "run-results", "sources"); err != nil {
		return results, err
	}
	if manifestFile == "" {
		manifestFile = filepath.Join(filepath.Dir(file), ManifestFile)
	}
	m, err := readManifest(manifestFile, settings)
	if err != nil {
		return results, fmt.Errorf("%s needs the manifest of its run: %w", file, err)
	}
	freshness := Kind(r.schema()) == "sources"
	// compile and docs generate report a success for each model too, and --empty builds with no rows.
	builds := slices.Contains([]string{"run", "build", "seed", "snapshot", "retry"}, r.Args.Command) && !r.Args.Empty
	for _, ran := range r.Results {
		n := m.node(ran.ID)
		started, at := ran.executed()
		// An error is a source that is too old, or else a test that could not run.
		failed := ran.Status == "fail" || ran.Status == "warn" || freshness && ran.Status == "error"
		checked := failed || ran.Status == "pass" && !r.Args.Empty
		switch {
		case strings.HasPrefix(ran.ID, "unit_test."), strings.HasPrefix(ran.ID, "operation."), n == nil && !checked:
		case n == nil:
			return results, fmt.Errorf("%s reports on %s, which %s lacks; use the manifest of the same run", file, ran.ID, manifestFile)
		case checked && at.IsZero():
			return results, fmt.Errorf("%s does not say when %s ran; use the file as dbt wrote it", file, ran.ID)
		case checked:
			for _, check := range m.checks(ran.ID, n) {
				check.Freshness, check.Passed, check.Warning = freshness, !failed, ran.Status == "warn"
				check.Started, check.At = started, at
				results.Checks = append(results.Checks, check)
			}
		case builds && ran.Status == "success" && n.isTable() && n.Config.Materialized != "view" && !at.IsZero():
			whole := n.isBuiltWhole() || n.isRefreshed(r.Args.FullRefresh)
			results.Rebuilds = append(results.Rebuilds, catalog.Rebuild{Asset: m.urn(n), Started: started, At: at, Partial: !whole})
		}
	}
	results.Sort()
	return results, nil
}

// isRefreshed reports whether an incremental model is built anew. Its own setting wins over the flag.
func (n *node) isRefreshed(flag bool) bool {
	if n.Config.FullRefresh != nil {
		flag = *n.Config.FullRefresh
	}
	return flag && n.Config.Materialized == "incremental"
}

// checks returns one for each table that a test, or a source's freshness, is about.
func (m *manifest) checks(id string, n *node) (checks []catalog.Check) {
	check := catalog.Check{URN: urn.New("assertion", "dbt."+id), Name: n.Name, OfRows: catalog.IsOfRows(n.TestMetadata.Name)}
	subjects := n.DependsOn.Nodes
	switch {
	case n.ResourceType == "source":
		subjects, check.Name = []string{id}, "freshness"
	case n.AttachedNode != "":
		subjects = []string{n.AttachedNode}
	}
	for _, subject := range subjects {
		tested := m.node(subject)
		if tested.isTable() {
			check.Asset = m.urn(tested)
			check.Columns = catalog.CheckedColumns(append(texts(n.TestMetadata.Arguments.Columns), n.ColumnName)...)
			checks = append(checks, check)
			continue
		}
		// The rows of an ephemeral model are only ever seen in the tables that inline it.
		for _, reader := range slices.Sorted(maps.Keys(m.Nodes)) {
			if _, inlined, _ := m.parents(m.Nodes[reader]); m.Nodes[reader].isTable() && slices.Contains(inlined, tested) {
				check.Asset, check.Columns = m.urn(m.Nodes[reader]), nil
				checks = append(checks, check)
			}
		}
	}
	return checks
}
