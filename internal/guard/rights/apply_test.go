package rights_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestScenarioRunsEightStepsAndEightProbesAndVerifies(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		decisions := w.decisions("--preview")
		equal(t, "previews", [][]string{decisions[0].Preview, decisions[7].Preview}, "[[freeze: it answers 200] [quarantine: files there: 1]]")
		plan := decisions[0].Plan
		w.Fails(t, 1, "no-approval", "apply", plan)
		r := w.apply(w.approve(plan), rights.Escalated)

		equal(t, "jobs", w.jobsStarted(), []string{
			"purge reviews.search_index", "rebuild reviews.normalized", "rebuild features", "rebuild reviews.search_index", "retrain sentiment_model", "replace sentiment_model",
		})
		steps, probes := 0, map[string]int{}
		for _, a := range r.Assets[1:] {
			steps += len(a.Steps)
			probes[a.Status] += len(a.Probes)
		}
		equal(t, "steps and probes", []any{steps, probes}, "[8 map[allowed:2 contained:6 escalated:0]]")
		equal(t, "the service and the export", []any{w.serviceStatus(), w.exists("files/reviews.csv")}, "[451 false]")

		trust, bundle := w.Out(t, "trust", "export"), w.Out(t, "export")
		if verdicts := w.OK(t, "verify", "--trust", trust, "--complete", bundle); strings.Contains(verdicts, "not understood") {
			t.Error(verdicts)
		}
		if text := ledgertest.Read(bundle); strings.Contains(text, "no longer permits") || strings.Contains(text, w.team.URL) || !strings.Contains(text, "answered 451") {
			t.Error("the receipts must hold the probes, and neither the reason nor a binding")
		}
	})
}

func TestConnectorThatReportsSuccessAndDoesNothingIsCaughtByTheProbe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	w.lazy = "rebuild " + features
	r := w.contain(rights.Residual)
	equal(t, "the features", r.left(features), "residual verification_failed")
	equal(t, "the model is not trained on them", []any{r.left(model), r.asset(model).Steps[0].Status}, "[residual action_failed skipped]")
	equal(t, "a failure does not stop the rest", r.left(index), rights.Contained)
}

func TestServiceThatIgnoresTheFreezeIsCaughtByTheProbe(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	w.answer("/", http.StatusOK)
	r := w.contain(rights.Residual)
	equal(t, "the API", []any{r.left(api), r.asset(api).Probes[0].Observed}, "[residual verification_failed answered 200]")
}

func TestContainmentThatALaterStepUndoesIsCaught(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	w.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/start" {
			w.write("files/reviews.csv", "published again")
		}
		return false
	})
	equal(t, "the export", w.contain(rights.Residual).left(export), "residual verification_failed")
}

func TestBrokenAllowedBranchFailsTheRunAndCannotHideBehindEscalated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.answer("/works", http.StatusInternalServerError)
	rt.Must(0, os.Remove(w.path("files/volume.csv")))
	r := w.contain(rights.Residual)
	equal(t, "reasons", r.Reasons, "[escalated verification_failed]")
	equal(t, "branches", []string{r.left(volume), r.left(otherModel)}, "[residual verification_failed residual verification_failed]")
}

func TestDescendantsOutsideTheBindingsGetADecisionAndStayResidual(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	delete(w.bindings, export)
	// Anyone who edits the catalog could write these.
	w.write("catalog.json", edited(t, "catalog.json", append(resolvedEdge, `"exposure": "offline"`, `"exposure": "offline", "root": "files", "path": "reviews.csv"`)...))
	decisions := w.decisions()
	equal(t, "manual", []any{decisions[7], decisions[7].Manual}, "[exports/reviews.csv: quarantine R051 25 [quarantine]]")
	equal(t, "the export", w.apply(w.approve(decisions[0].Plan), rights.Residual).left(export), "residual no_adapter")
	equal(t, "the file is there", w.exists("files/reviews.csv"), true)
}

func TestEveryActionOfTheRulesHasAConnector(t *testing.T) {
	t.Parallel()
	w, cache := newWorld(t, ""), dataset("cache")
	w.write("catalog.json", table(source, "")+table(cache, "artifact_class=cache purposes=retrieval", source)+
		aspect(api, "dataJobInfo", map[string]any{"customProperties": map[string]string{"artifact_class": "model", "purposes": "training"}})+
		aspect(api, "dataJobInputOutput", map[string]any{"inputDatasets": []string{source}}))
	w.write("files/weights/a.bin", "weights")
	w.write("files/cache/entry", "cached")
	w.bindings = map[string]connector.Binding{
		api:   {HTTP: w.bindings[api].HTTP, Files: &connector.FilesBinding{Root: "files", Path: "weights"}},
		cache: {Files: &connector.FilesBinding{Root: "files", Path: "cache"}},
	}
	r := w.contain(rights.Contained)
	equal(t, "rules", []string{r.asset(api).Rule, r.asset(cache).Rule}, "[R031 R042]")
	equal(t, "contained", []any{w.serviceStatus(), w.exists("files/weights"), w.exists("files/cache")}, "[451 false false]")
	w.apply(w.approve(w.planUndo(r.Plan)), rights.Undone)
	equal(t, "undone", []any{w.serviceStatus(), w.exists("files/weights/a.bin"), w.exists("files/cache")}, "[200 true false]")
}

func TestStepsOutsideTheApprovalStayResidual(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	r := w.apply(w.approve(w.plan(), "--step", "1,2"), rights.Residual)
	equal(t, "assets", []string{r.left(api), r.left(export)}, "[contained residual not_approved]")
	equal(t, "untouched", []any{w.exists("files/reviews.csv"), w.jobsStarted()}, "[true []]")
}

func TestChangedEventGraphBindingOrPolicyVoidsTheApproval(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*world)
		says   string
	}{
		"event": {func(w *world) { w.write("event.yaml", edited(w, "event.yaml", "no longer", "never")); w.plan() }, "event-superseded"},
		"version": {func(w *world) {
			w.write("event.yaml", edited(w, "event.yaml", "version: 1", "version: 2"))
			w.plan()
			w.Fails(w, 1, "supersedes version 1", "rights", "plan", example("event.yaml"))
		}, "event-superseded"},
		"descendant": {func(w *world) {
			w.write("more.json", table(dataset("new"), plain+"analytics", volume))
			w.settings["catalog"] = map[string]any{"files": []string{"catalog.json", "more.json"}}
		}, "the lineage"},
		"edge": {func(w *world) {
			w.write("catalog.json", edited(w, "catalog.json", `"sources": ["`+normalized, `"sources": ["`+volume+`", "`+normalized))
		}, "the lineage"},
		"binding": {func(w *world) { w.bindings[export].Files.Path = "volume.csv" }, "bindings have changed"},
		"policy": {func(w *world) {
			w.write("pack.yaml", "{pack: ours, kind: rights, rules: [{id: never, when: 'false', verdict: warn}]}")
			w.settings["gate"] = map[string]any{"packs": []string{"pack.yaml"}}
		}, "rules have changed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, "")
			plan := w.approve(w.plan())
			c.change(w)
			w.configure()
			w.Fails(t, 1, c.says, "apply", plan)
			r := w.report(plan)
			equal(t, "nothing ran", []any{r.State, r.Status, w.serviceStatus(), w.jobsStarted()}, "[superseded not_started 200 []]")
		})
	}
}

func TestEffectiveAtIsEvaluated(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("event.yaml", edited(t, "event.yaml", "2026-01-01", "2999-01-01"))
	plan := w.approve(w.plan())
	w.Fails(t, 1, "not-yet-effective", "apply", plan)
	equal(t, "the approval is unused", []any{w.report(plan).State, w.serviceStatus()}, "[approved 200]")
}

func TestApplyingTwiceChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	first := w.contain(rights.Contained)
	jobs, changes := w.jobsStarted(), w.Count(t, "change_sets")
	w.Fails(t, 1, "approval-used", "apply", first.Plan)
	for _, a := range w.contain(rights.Contained).Assets {
		for _, step := range a.Steps {
			equal(t, step.Action+" "+a.URN, []any{step.Status, step.Changed}, "[unchanged false]")
		}
	}
	equal(t, "jobs and changes", []any{w.jobsStarted(), w.Count(t, "change_sets")}, []any{jobs, changes})
	w.write("event.yaml", edited(t, "event.yaml", "no longer", "never"))
	w.Fails(t, 1, "needs a higher version", "rights", "plan", w.path("event.yaml"))
}

func TestUndoRestoresWhatIsReversibleAndThePlanSaysBeforehandWhatIsNot(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database string) {
		w := newWorld(t, database)
		decisions := w.decisions()
		plan := decisions[0].Plan
		equal(t, "irreversible", [][]string{decisions[0].Irreversible, decisions[1].Irreversible, decisions[4].Irreversible}, "[[] [retrain] [purge rebuild]]")
		contains(t, w.OK(t, "plans", plan), "this cannot be undone\n     RISKS irreversible-effects", "an undo would move")
		w.Fails(t, 1, "hazard-not-approved", "approve", plan, "--key", w.path("approver.pem"))
		w.Fails(t, 1, "not-finished", "rights", "undo", plan)
		w.apply(w.approve(plan), rights.Escalated)

		undo := w.planUndo(plan)
		contains(t, w.OK(t, "plans", undo), "cannot undo rebuild and purge of "+index)
		w.Fails(t, 1, "no-approval", "apply", undo)
		r := w.apply(w.approve(undo), rights.Undone)
		equal(t, "assets", []string{r.left(api), r.left(export), r.left(index)}, "[undone undone irreversible]")
		equal(t, "restored", []any{w.serviceStatus(), ledgertest.Read(w.path("files/reviews.csv")), w.jobsStarted()[6:]}, "[200 id,body\n [undo-replace sentiment_model]]")

		w.contain(rights.Escalated)
		equal(t, "contained again", []any{w.serviceStatus(), w.exists("files/reviews.csv")}, "[451 false]")
	})
}

func TestUndoLeavesWhatAnotherEventHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	first := w.contain(rights.Contained)
	w.write("event.yaml", edited(t, "event.yaml", "partner-feed-terms", "court-order"))
	second := w.contain(rights.Contained)
	equal(t, "the API", w.apply(w.approve(w.planUndo(first.Plan)), rights.Undone).left(api), rights.Held)
	equal(t, "still held", []any{w.serviceStatus(), w.exists("files/reviews.csv")}, "[451 false]")
	w.apply(w.approve(w.planUndo(second.Plan)), rights.Undone)
	equal(t, "released", []any{w.serviceStatus(), w.exists("files/reviews.csv")}, "[200 true]")
}

func TestCorrectionThatRestoresTheRightsReleasesNothingByItself(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	first := w.contain(rights.Contained)
	w.write("event.yaml", edited(t, "event.yaml", "version: 1", "version: 2", "[analytics]", "[analytics, training, retrieval]"))
	equal(t, "the API", []any{w.contain(rights.Contained).left(api), w.serviceStatus()}, "[held 451]")
	w.apply(w.approve(w.planUndo(first.Plan)), rights.Undone)
	equal(t, "after the undo", w.serviceStatus(), http.StatusOK)
}

func TestOldReportDoesNotProbeTodaysState(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "").containable()
	plan := w.contain(rights.Contained).Plan
	before := w.OK(t, "rights", "report", plan)
	contains(t, before, ": contained\n", "http passed: `answered 451`", "Approved by: `legal`", rights.Disclaimer)
	w.write("files/reviews.csv", "published again")
	w.intercept(func(http.ResponseWriter, *http.Request) bool {
		t.Error("the report made a request")
		return true
	})
	equal(t, "the report", w.OK(t, "rights", "report", plan), before)
	equal(t, "a new plan's status", w.report(w.plan()).Status, rights.NotStarted)
}

func TestHostileNamesStayText(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	w.write("catalog.json", table(source, "")+table(dataset("x`<script>\u202e"), plain+"training", source))
	w.write("event.yaml", edited(t, "event.yaml", "The partner no longer permits training or retrieval.", `"`+"`"+`<script>\e[2J\n# y"`))
	w.configure()
	planned := w.Home.Run("rights", "plan", w.path("event.yaml"))
	plan := w.approve(w.plan())
	applied, markdown := w.Fails(t, 1, "residual", "apply", plan), w.OK(t, "rights", "report", plan)
	for _, result := range []clitest.Result{planned, applied, w.Home.Run("plans", plan), {Stdout: markdown}} {
		if text := result.Stdout + result.Stderr; strings.ContainsAny(text, "\x1b\u202e") || strings.Contains(text, "\n# y") || !strings.Contains(text, "<script>") {
			t.Errorf("a name is not shown as text:\n%q", text)
		}
	}
	for i, part := range strings.Split(markdown, "`") {
		if i%2 == 0 && strings.Contains(part, "<") {
			t.Errorf("%q is outside a code span", part)
		}
	}
}

func TestFaultyBindingsAreExplained(t *testing.T) {
	t.Parallel()
	h := clitest.New(t, "")
	for want, binding := range map[string]string{
		"stay below files.root": "files: {root: r, path: ../x}",
		"must be relative":      "files: {root: r, path: x, quarantine: /x}",
		"inside one another":    "files: {root: r, path: x, quarantine: x/q}",
		"holds a password":      "postgres: {url: 'postgres://a:b@db.invalid/d', table: t}",
		"besides PUBLIC":        "postgres: {url: 'postgres:///d', table: t, roles: [public]}",
		"needs a probe":         "jobs: {rebuild: {command: [make]}}",
		"either a command or":   "jobs: {rebuild: }",
		"the actions are":       "jobs: {rebiuld: {command: [make]}}",
		"http or https":         "http: {url: /predict}",
	} {
		rt.Must(0, os.WriteFile(h.Dir+"/config.yaml", []byte("rights: {assets: {'"+export+"': {"+binding+"}}}"), 0o600))
		h.Fails(t, 2, want, "rights", "plan", example("event.yaml"))
	}
}
