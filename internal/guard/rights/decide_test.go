package rights_test

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

var offlineColumn = []string{
	"predict_api: freeze R050 90", "sentiment_model: retrain+replace R030 65", "reviews.legacy_snapshot: escalate R001 60",
	"reviews.normalized: rebuild R020 50", "reviews.search_index: purge+rebuild R040 50", "features: rebuild R022 50",
	"reviews.review_volume: no_action R010 40", "exports/reviews.csv: quarantine R051 25",
}

func TestScenarioGivesItsOfflineColumnFromAnEmptyHome(t *testing.T) {
	t.Parallel()
	empty := clitest.New(t, "")
	lines := clitest.Lines[line](t, empty.OK(t, "--json", "rights", "plan", example("event.yaml"), "--catalog", example("catalog.json")))
	equal(t, "decisions", lines, offlineColumn)
	equal(t, "the API's path", lines[0].Paths, [][]string{{source, normalized, features, model, api}})
	equal(t, "the snapshot's missing evidence", lines[2].Missing, "[upstream-not-in-catalog urn:li:dataset:(urn:li:dataPlatform:postgres,retired.staging,PROD)]")
	equal(t, "the export is affected by", lines[7].AffectedBy, normalized)
	contains(t, empty.OK(t, "--json", "show", lines[0].Receipt), `"kind":"verdict"`, `"plan":"`+lines[0].Plan, `"R050"`)
	empty.Fails(t, 2, "--catalog FILE", "rights", "plan", example("event.yaml"))
	empty.Fails(t, 2, "the catalog has no", "rights", "plan", example("event.yaml"), "--catalog", datahubtest.ExampleCatalog())
}

func TestDegradedLineageEscalatesAndIsNeverAnAllClear(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	// Only the first hop's edges are left, as in the scenario's hosted column.
	edge := `{"upstreams": [{"dataset": "` + normalized + `", "type": "TRANSFORMED"}]}`
	w.write("catalog.json", edited(t, "catalog.json", append(resolvedEdge, edge, `{"upstreams": []}`, edge, `{"upstreams": []}`, `"sources": ["`+normalized+`"]`, `"sources": []`)...))
	for _, asset := range []string{api, model, features, index, export} {
		binding := w.bindings[asset]
		binding.BuiltFrom = []string{source}
		w.bindings[asset] = binding
	}
	equal(t, "decisions", w.decisions(), []string{
		"predict_api: escalate R002 100", "sentiment_model: escalate R002 75", "reviews.search_index: escalate R002 60", "features: escalate R002 60",
		"reviews.legacy_snapshot: purge R021 50", "reviews.normalized: rebuild R020 50", "reviews.review_volume: no_action R010 40", "exports/reviews.csv: escalate R002 35",
	})
	w.contain(rights.Escalated)
}

func TestLineageThatCannotBeReadEscalatesAndVoidsNoApproval(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	hub := w.live()
	healthy := w.approve(w.plan())
	hub.Fail(datahubtest.Fault{Status: http.StatusForbidden, Match: func(r datahubtest.Request) bool {
		return strings.Contains(r.Path, "relationship") && strings.Contains(r.Path, "normalized")
	}})
	equal(t, "decisions", w.decisions(), "[reviews.normalized: escalate R001 60 reviews.legacy_snapshot: purge R021 50 reviews.review_volume: no_action R010 40]")
	w.Fails(t, 2, "cannot read lineage", "apply", healthy)
	hub.Heal()
	w.apply(healthy, rights.Contained)
}

var builtIn = rt.Must(gate.Load())

// decide returns "actions rule missing..." by the name of each descendant.
func decide(t *testing.T, e *rights.Event, lines ...string) map[string]string {
	t.Helper()
	x := &rights.Executor{Gate: &gate.Gate{Policy: builtIn, Catalog: rt.Must(metadata.Load(ledgertest.File(t, lines...)))}}
	a, err := x.Assess(t.Context(), e)
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]string{}
	for _, d := range a.Decisions {
		found[strings.TrimPrefix(gate.Name(d.URN), "reviews.")] = strings.Join(append([]string{strings.Join(d.Actions, "+"), d.Rule}, d.Missing...), " ")
	}
	return found
}

func TestRuleTable(t *testing.T) {
	t.Parallel()
	for class, want := range map[string][2]string{
		"dataset": {"rebuild R020", "purge R021"}, "transformation": {"rebuild R020", "purge R021"}, "feature": {"rebuild R022", "purge R023"},
		"model": {"retrain+replace R030", "freeze+quarantine R031"}, "Training-Snapshot": {"retrain+replace R030", "freeze+quarantine R031"},
		"vector_index": {"purge+rebuild R040", "purge R041"}, "cache": {"purge R042", "purge R042"}, "api": {"freeze R050", "freeze R050"},
		"deployment": {"freeze R050", "freeze R050"}, "export": {"quarantine R051", "quarantine R051"},
		"gadget": {"escalate R003 artifact_class", "escalate R003 artifact_class"}, "": {"escalate R003 artifact_class", "escalate R003 artifact_class"},
	} {
		tables := table(dataset("a"), "purposes=training rebuildable=True artifact_class="+class, source) + table(dataset("b"), "purposes=training artifact_class="+class, source)
		equal(t, class, decide(t, event(t), tables), map[string]string{"a": want[0], "b": want[1]})
		equal(t, class+" with no replacement", decide(t, event(t, "replacement_source_urn", "#"), tables)["a"], want[1])
	}
}

const plain = "artifact_class=dataset purposes="

func TestPurposesAreReadInAnySpelling(t *testing.T) {
	t.Parallel()
	for _, purposes := range []string{"analytics,training", `["analytics","training"]`, `['Training']`, "marketing;TRAINING"} {
		equal(t, purposes, decide(t, event(t), table(dataset("a"), plain+purposes, source))["a"], "purge R021")
	}
}

func TestMissingPurposesEscalate(t *testing.T) {
	t.Parallel()
	equal(t, "decisions", decide(t, event(t),
		table(dataset("none"), "artifact_class=dataset", source), table(dataset("empty"), plain+"[]", source),
		table(dataset("strange"), plain+"analytics,marketing", source),
		table(dataset("below"), plain+"analytics", dataset("none")), table(dataset("trains"), plain+"training", dataset("none")),
	), map[string]string{
		"none": "escalate R004 purposes", "empty": "escalate R004 purposes", "strange": "escalate R010 purposes",
		"below": "escalate R010 use-above", "trains": "purge R021",
	})
}

func TestEnvironmentsAreEvaluated(t *testing.T) {
	t.Parallel()
	dev := func(name string) string { return strings.Replace(dataset(name), "PROD", "DEV", 1) }
	feature := aspect("urn:li:mlFeature:(reviews,nowhere)", "mlFeatureProperties", map[string]any{"sources": []string{source}, "customProperties": map[string]string{"purposes": "analytics"}})
	tables := table(dataset("prod"), plain+"analytics", source) + table(dev("dev"), plain+"analytics", source) + table(dev("trains"), plain+"training", source) + feature
	equal(t, "DEV is dropped", decide(t, event(t, "[PROD]", "[PROD, DEV]"), tables), map[string]string{
		"prod": "no_action R010", "dev": "purge R021", "trains": "purge R021", "nowhere": "escalate R010 environment",
	})
	equal(t, "DEV was never licensed", decide(t, event(t), tables), map[string]string{
		"prod": "no_action R010", "dev": "no_action R010", "trains": "escalate R010 license-for-environment", "nowhere": "no_action R010",
	})
}

func TestCyclesAndDiamondsEnd(t *testing.T) {
	t.Parallel()
	a, b, c := dataset("a"), dataset("b"), dataset("c")
	// Sixty diamonds in a row have 2^60 paths.
	lines, last := []string{
		table(source, "", c), table(a, plain+"analytics", source, c, a), table(b, plain+"training", a), table(c, plain+"analytics", b),
	}, c
	for i := range 60 {
		left, right, join := dataset(fmt.Sprint("l", i)), dataset(fmt.Sprint("r", i)), dataset(fmt.Sprint("j", i))
		lines, last = append(lines, table(left, plain+"analytics", last), table(right, plain+"analytics", last), table(join, plain+"analytics", left, right)), join
	}
	w := newWorld(t, "")
	w.write("catalog.json", strings.Join(lines, ""))
	decisions := w.decisions()
	equal(t, "descendants", len(decisions), 183)
	for _, d := range decisions {
		equal(t, d.URN, d.Rule, "R021")
		switch d.URN {
		case a:
			equal(t, "paths in a cycle", d.Paths, [][]string{{source, a}})
		case last:
			equal(t, "a long path", []any{len(d.Paths), d.Hops, len(d.Paths[0]), d.Paths[0][:2]}, []any{2, 123, 16, []string{source, "..."}})
		}
	}
}

func TestDeletedAndAbsentEntitiesHideNothing(t *testing.T) {
	t.Parallel()
	removed := func(name string) string {
		return table(dataset(name), plain+"analytics", source) + aspect(dataset(name), "status", map[string]bool{"removed": true})
	}
	job := "urn:li:dataJob:(urn:li:dataFlow:(airflow,etl,PROD),job)"
	equal(t, "decisions", decide(t, event(t), removed("leaf"), removed("middle"), table(dataset("child"), plain+"analytics", dataset("middle")),
		aspect(job, "dataJobInfo", map[string]any{"customProperties": map[string]string{"purposes": "analytics"}}),
		aspect(job, "dataJobInputOutput", map[string]any{"inputDatasets": []string{source}, "outputDatasets": []string{dataset("ghost")}}),
	), map[string]string{
		"middle": "escalate R001 artifact_class not-in-catalog purposes", "child": "escalate R001 unresolved-edge-above use-above",
		"job": "no_action R010", "ghost": "escalate R001 artifact_class not-in-catalog purposes",
	})
}

func TestModelsDeploymentsAreDescendants(t *testing.T) {
	t.Parallel()
	endpoint := "urn:li:mlModelDeployment:(urn:li:dataPlatform:sagemaker,endpoint,PROD)"
	purposes := func(text string) map[string]string { return map[string]string{"purposes": text} }
	equal(t, "decisions", decide(t, event(t),
		aspect(features, "mlFeatureProperties", map[string]any{"sources": []string{source}, "customProperties": purposes("training")}),
		aspect(model, "mlModelProperties", map[string]any{"mlFeatures": []string{features}, "deployments": []string{endpoint}, "customProperties": purposes("serving")}),
		aspect(endpoint, "mlModelDeploymentProperties", map[string]any{"customProperties": purposes("serving")}),
	), map[string]string{"features": "purge R023", "sentiment_model": "freeze+quarantine R031", "endpoint": "freeze R050"})
}

func TestOwnPackChangesTheDecisionsAndTheApprovers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("pack.yaml", `
pack: ours
kind: rights
rules:
  - {id: keep-exports, when: "rights.class == 'export'", verdict: deny}
  - {id: two-people, when: "rights.class == 'api'", verdict: warn, approvers: 2}
`)
	w.settings["gate"] = map[string]any{"packs": []string{"pack.yaml"}}
	decisions := w.decisions()
	equal(t, "decisions", []line{decisions[0], decisions[7]}, "[predict_api: freeze R050 90 exports/reviews.csv: escalate keep-exports 35]")
	w.Fails(t, 1, "too-few-approvers", "apply", w.approve(decisions[0].Plan))
}

func TestAPlanMadeWithAPackIsAppliedWithIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("pack.yaml", `{pack: ours, kind: rights, rules: [{id: keep-exports, when: "rights.class == 'export'", verdict: deny}]}`)
	decisions := w.decisions("--pack", w.path("pack.yaml"))
	equal(t, "the export", decisions[7], "exports/reviews.csv: escalate keep-exports 35")
	plan := w.approve(decisions[0].Plan)
	w.OK(t, "apply", plan, "--dry-run", "--pack", w.path("pack.yaml"))
	w.Fails(t, 1, "rules have changed", "apply", plan)
}

var benchSizes = flag.String("descendants", "1000,10000", "the sizes of the benchmarks")

// largeCatalog gives each descendant up to two parents, which parent picks.
func largeCatalog(t testing.TB, n int, parent func(i int) int) string {
	classes := []string{"dataset", "feature", "model", "vector_index", "cache", "api", "export"}
	name := func(i int) string {
		if i <= 0 {
			return source
		}
		return dataset(fmt.Sprintf("descendant_%05d", i))
	}
	lines := []string{table(source, "")}
	for i := 1; i <= n; i++ {
		lines = append(lines, table(name(i), "purposes=training rebuildable=true artifact_class="+classes[i%len(classes)], slices.Compact([]string{name(parent(i)), name(parent(i) - 1)})...))
	}
	return ledgertest.File(t, lines...)
}

// BenchmarkPlan runs the whole command, from reading the catalog file in a new
// home to the stored plan, its verdict and the printed lines.
func BenchmarkPlan(b *testing.B) {
	for _, shape := range []struct {
		name   string
		parent func(int) int
	}{{"tree", func(i int) int { return i / 8 }}, {"chain", func(i int) int { return i - 1 }}} {
		for size := range strings.SplitSeq(*benchSizes, ",") {
			b.Run(shape.name+"/"+size, func(b *testing.B) {
				var n int
				rt.Must(fmt.Sscan(size, &n))
				file := largeCatalog(b, n, shape.parent)
				for b.Loop() {
					home := clitest.New(b, "")
					equal(b, "lines", strings.Count(home.OK(b, "--json", "rights", "plan", example("event.yaml"), "--catalog", file), "\n"), n)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/descendant")
			})
		}
	}
}

// BenchmarkApply shows what a run costs besides its connectors: every step is a
// manual task, and every descendant gets its campaign.
func BenchmarkApply(b *testing.B) {
	for size := range strings.SplitSeq(*benchSizes, ",") {
		b.Run(size, func(b *testing.B) {
			var n int
			rt.Must(fmt.Sscan(size, &n))
			file := largeCatalog(b, n, func(i int) int { return i / 8 })
			for b.Loop() {
				b.StopTimer()
				home := clitest.New(b, "")
				key := filepath.Join(home.Dir, "approver.pem")
				home.OK(b, "key", "add", "--generate", key, "--name", "legal", "--role", "approver")
				plan := clitest.Lines[line](b, home.OK(b, "--json", "rights", "plan", example("event.yaml"), "--catalog", file))[0].Plan
				home.OK(b, "approve", plan, "--key", key)
				b.StartTimer()
				home.Fails(b, 1, fmt.Sprint(n, " residual"), "apply", plan, "--catalog", file)
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*n), "µs/descendant")
		})
	}
}
