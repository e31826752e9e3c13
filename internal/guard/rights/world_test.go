package rights_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/integrations/rightsguard"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func dataset(name string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres,reviews." + name + ",PROD)"
}

// The assets of the example.
var (
	source     = dataset("partner_feed")
	normalized = dataset("normalized")
	index      = dataset("search_index")
	volume     = dataset("review_volume")
	snapshot   = dataset("legacy_snapshot")
)

const (
	api        = "urn:li:dataJob:(urn:li:dataFlow:(http,reviews,PROD),predict_api)"
	export     = "urn:li:dataset:(urn:li:dataPlatform:file,exports/reviews.csv,PROD)"
	features   = "urn:li:mlFeature:(reviews,features)"
	model      = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,sentiment_model,PROD)"
	otherModel = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,approved_model,PROD)"
)

func example(name string) string { return testenv.Path("examples", "rights", name) }

// edited returns a file of the example, with pairs of texts replaced.
func edited(t testing.TB, name string, pairs ...string) string {
	t.Helper()
	text := ledgertest.Read(example(name))
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			t.Fatalf("%s has no %q", name, pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// resolvedEdge takes the unresolved edge out of the example's catalog.
var resolvedEdge = []string{`, {"dataset": "urn:li:dataset:(urn:li:dataPlatform:postgres,retired.staging,PROD)", "type": "TRANSFORMED"}`, ""}

func aspect(entity, name string, value any) string {
	return string(rt.Must(json.Marshal(map[string]any{
		"entityType": strings.Split(entity, ":")[2], "entityUrn": entity, "changeType": "UPSERT", "aspectName": name, "aspect": map[string]any{"json": value},
	}))) + "\n"
}

// table gives the lines of a catalog for a dataset. Properties are "name=value", with spaces between.
func table(entity, properties string, upstreams ...string) string {
	custom, edges := map[string]string{}, []any{}
	for property := range strings.FieldsSeq(properties) {
		name, value, _ := strings.Cut(property, "=")
		custom[name] = value
	}
	for _, upstream := range upstreams {
		edges = append(edges, map[string]string{"dataset": upstream, "type": "TRANSFORMED"})
	}
	return aspect(entity, "datasetProperties", map[string]any{"customProperties": custom}) + aspect(entity, "upstreamLineage", map[string]any{"upstreams": edges})
}

// A world is the example's scenario, with a real file, a service behind the
// middleware, and a team whose jobs are started by webhook.
type world struct {
	*testing.T
	*ledgertest.Home
	bindings map[string]connector.Binding
	// settings are added to config.yaml.
	settings      map[string]any
	service, team *httptest.Server

	mu sync.Mutex
	// done holds "action asset" for each job that has had its effect.
	done     map[string]bool
	started  []connector.Task
	messages []string
	// lazy is a job that says yes and does nothing.
	lazy string
	// hook, if set, sees each request to the team or the service, and can answer it.
	hook func(http.ResponseWriter, *http.Request) (answered bool)
}

func newWorld(t *testing.T, database string) *world {
	w := &world{T: t, Home: ledgertest.New(t, database), done: map[string]bool{}, settings: map[string]any{}}
	w.OK(t, "key", "add", "--generate", w.path("approver.pem"), "--name", "legal", "--role", "approver")
	auth := httptest.NewServer(rights.ForwardAuth(w.Ledger, slog.New(slog.DiscardHandler)))
	t.Cleanup(auth.Close)
	w.service = w.listen(rt.Must(rightsguard.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), auth.URL, api, nil)))
	w.team = w.listen(http.HandlerFunc(w.serveTeam))
	jobs := func(asset string, actions ...string) connector.Binding {
		b := connector.Binding{Jobs: map[string]*connector.Job{}}
		for _, action := range actions {
			b.Jobs[action] = w.job(action, asset)
		}
		return b
	}
	w.bindings = map[string]connector.Binding{
		api: {HTTP: &connector.HTTPBinding{URL: w.service.URL}}, export: {Files: &connector.FilesBinding{Root: "files", Path: "reviews.csv"}},
		normalized: jobs(normalized, "rebuild"), features: jobs(features, "rebuild"), snapshot: jobs(snapshot, "purge"),
		index: jobs(index, "purge", "rebuild"), model: jobs(model, "retrain", "replace"),
		volume: {Files: &connector.FilesBinding{Root: "files", Path: "volume.csv"}}, otherModel: {Works: &connector.Check{URL: w.team.URL + "/works"}},
	}
	w.bindings[model].Jobs["replace"].Undo = w.job("undo-replace", model)
	w.write("files/reviews.csv", "id,body\n")
	w.write("files/volume.csv", "stars,reviews\n")
	w.write("catalog.json", edited(t, "catalog.json"))
	w.write("event.yaml", edited(t, "event.yaml"))
	w.settings["catalog"] = map[string]any{"files": []string{"catalog.json"}}
	return w
}

// job has its effect at once, so nothing waits for it.
func (w *world) job(action, asset string) *connector.Job {
	return &connector.Job{Webhook: w.team.URL + "/start", Timeout: time.Nanosecond, Probe: &connector.Check{URL: w.team.URL + "/probe?job=" + url.QueryEscape(action+" "+asset)}}
}

func (w *world) listen(next http.Handler) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		hook := w.hook
		w.mu.Unlock()
		if hook == nil || !hook(rw, r) {
			next.ServeHTTP(rw, r)
		}
	}))
	w.Cleanup(server.Close)
	return server
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) intercept(hook func(http.ResponseWriter, *http.Request) bool) {
	w.locked(func() { w.hook = hook })
}

// answer makes a path give a status.
func (w *world) answer(path string, status int) {
	w.intercept(func(rw http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == path {
			rw.WriteHeader(status)
		}
		return r.URL.Path == path
	})
}

func (w *world) serveTeam(rw http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch r.URL.Path {
	case "/start":
		var task connector.Task
		if json.Unmarshal(body, &task) != nil || task.Key != r.Header.Get("Webhook-Id") {
			rw.WriteHeader(http.StatusBadRequest)
			return
		}
		job := task.Action + " " + task.Asset
		w.started, w.done[job] = append(w.started, task), job != w.lazy
	case "/probe":
		if !w.done[r.FormValue("job")] {
			rw.WriteHeader(http.StatusAccepted)
		}
	case "/notify":
		w.messages = append(w.messages, string(body))
	}
}

func (w *world) jobsStarted() (jobs []string) {
	w.locked(func() {
		for _, task := range w.started {
			jobs = append(jobs, task.Action+" "+gate.Name(task.Asset))
		}
	})
	return jobs
}

func (w *world) path(name string) string { return filepath.Join(w.Dir, name) }

func (w *world) write(name, content string) {
	rt.Must(0, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	rt.Must(0, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *world) configure() {
	w.settings["rights"] = connector.Settings{Assets: w.bindings}
	w.write("config.yaml", string(rt.Must(yaml.Marshal(w.settings))))
}

// containable makes a scenario in which nothing is escalated.
func (w *world) containable() *world {
	w.write("catalog.json", edited(w, "catalog.json", resolvedEdge...))
	return w
}

func (w *world) serviceStatus() int {
	response, err := http.Get(w.service.URL)
	if err != nil {
		w.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

// A line is what rights plan prints about a descendant.
type line struct {
	rights.Decision
	Paths                         [][]string
	Manual, Irreversible, Preview []string
	Plan, Receipt                 string
}

func (l line) String() string {
	return fmt.Sprintf("%s: %s %s %d", gate.Name(l.URN), strings.Join(l.Actions, "+"), l.Rule, l.Priority)
}

func (w *world) decisions(flags ...string) []line {
	w.Helper()
	w.configure()
	return clitest.Lines[line](w, w.OK(w, append([]string{"--json", "rights", "plan", w.path("event.yaml")}, flags...)...))
}

func (w *world) plan() string { return w.decisions()[0].Plan }

func (w *world) approve(plan string, flags ...string) string {
	w.Helper()
	w.OK(w, append([]string{"approve", plan, "--key", w.path("approver.pem"), "--allow-effects"}, flags...)...)
	return plan
}

// apply runs a plan, which must end with a status and the exit status that goes with it.
func (w *world) apply(plan, status string) *report {
	w.Helper()
	exit := map[bool]int{true: 0, false: 1}[status == rights.Contained || status == rights.Undone]
	w.Fails(w, exit, status+": ", "apply", plan)
	r := w.report(plan)
	equal(w, "the report's status", r.Status, status)
	return r
}

func (w *world) contain(status string) *report {
	w.Helper()
	return w.apply(w.approve(w.plan()), status)
}

func (w *world) planUndo(plan string) string {
	w.Helper()
	return clitest.Lines[struct{ Plan string }](w, w.OK(w, "--json", "rights", "undo", plan, "--requester", "operator"))[0].Plan
}

type report struct{ rights.Report }

func (w *world) report(plan string) *report {
	w.Helper()
	return &report{clitest.Lines[rights.Report](w, w.OK(w, "--json", "rights", "report", plan))[0]}
}

func (r *report) asset(urn string) *rights.AssetReport {
	return r.Assets[slices.IndexFunc(r.Assets, func(a *rights.AssetReport) bool { return a.URN == urn })]
}

// left says what became of an asset, and why.
func (r *report) left(urn string) string {
	return strings.Join(append([]string{r.asset(urn).Status}, r.asset(urn).Reasons...), " ")
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}
