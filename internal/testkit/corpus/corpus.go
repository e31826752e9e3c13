// Package corpus loads the captured traces and their labels, for tests and
// benchmarks.
package corpus

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Canary is in the prompts, arguments, results and errors of the captured traces.
const Canary = "CANARY-7f3a9c"

// A Folder holds the request bodies of one scenario.
type Folder struct {
	Name, Dir string
	// Bodies are the files, in the order that they arrived.
	Bodies []string
	Labels Labels
}

// Labels say what a scenario's spans can show. They are model-labelled.
type Labels struct {
	Runs           int
	Agents, Models []string
	Tools          []ToolLabel
	Tables, URNs   []string
	TablesFailed   []string `json:"tables_failed"`
	URNsInResults  []string `json:"urns_in_results_only"`
	ResponseModels []string `json:"response_models"`
	FinalOutput    string   `json:"final_output"`
	Secrets        []string
	Ambiguous      []string
}

// A ToolLabel counts the calls of one tool.
type ToolLabel struct {
	Name          string
	Calls, Failed int
}

// Each runs a subtest for every folder in the repository, and for every folder
// of third-party traces if those are present.
func Each(t *testing.T, test func(*testing.T, Folder)) {
	t.Helper()
	each := func(t *testing.T, folders []Folder) {
		for _, folder := range folders {
			t.Run(folder.Name, func(t *testing.T) { test(t, folder) })
		}
	}
	each(t, Captured(t))
	t.Run("third-party", func(t *testing.T) {
		each(t, load(t, testenv.Shared(t, "traces"), func(name string) bool {
			_, err := os.Stat(testenv.Path("testdata", "traces", name))
			return err != nil
		}))
	})
}

// Captured returns the folders in the repository.
func Captured(t testing.TB) []Folder {
	return load(t, testenv.Path("testdata", "traces"), func(string) bool { return true })
}

// Named returns one folder in the repository.
func Named(t testing.TB, name string) Folder {
	return load(t, testenv.Path("testdata", "traces"), func(found string) bool { return found == name })[0]
}

func load(t testing.TB, root string, keep func(name string) bool) []Folder {
	t.Helper()
	labels, _ := filepath.Glob(filepath.Join(root, "*", "expected.json"))
	var folders []Folder
	for _, path := range labels {
		folder := Folder{Dir: filepath.Dir(path), Name: filepath.Base(filepath.Dir(path))}
		if !keep(folder.Name) {
			continue
		}
		if err := json.Unmarshal(read(t, path), &folder.Labels); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		folder.Bodies, _ = filepath.Glob(filepath.Join(folder.Dir, "[0-9]*"))
		folders = append(folders, folder)
	}
	if len(folders) == 0 {
		t.Fatalf("no traces in %s", root)
	}
	return folders
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Requests decodes the folder's bodies.
func (f Folder) Requests(t testing.TB) []ptrace.Traces {
	t.Helper()
	var requests []ptrace.Traces
	for _, path := range f.Bodies {
		body, err := tracefile.ReadRequest(read(t, path), strings.HasSuffix(path, ".json"))
		if err != nil || body.Refused > 0 {
			t.Fatalf("%s: %v%s", path, err, body.Cause)
		}
		request, err := tracefile.DecodeProto(body.Proto)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		requests = append(requests, request)
	}
	return requests
}

// Leak returns a canary or secret of the folder that data holds, if any.
func (f Folder) Leak(data []byte) string {
	for _, secret := range append([]string{Canary}, f.Labels.Secrets...) {
		if strings.Contains(string(data), secret) {
			return secret
		}
	}
	return ""
}

// Split returns one request for each span, with its resource and scope.
func Split(requests ...ptrace.Traces) []ptrace.Traces {
	var singles []ptrace.Traces
	for _, request := range requests {
		for _, resource := range request.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					single := ptrace.NewTraces()
					r := single.ResourceSpans().AppendEmpty()
					resource.Resource().CopyTo(r.Resource())
					r.SetSchemaUrl(resource.SchemaUrl())
					s := r.ScopeSpans().AppendEmpty()
					scope.Scope().CopyTo(s.Scope())
					s.SetSchemaUrl(scope.SchemaUrl())
					span.CopyTo(s.Spans().AppendEmpty())
					singles = append(singles, single)
				}
			}
		}
	}
	return singles
}

// Span returns the span of a request that [Split] made.
func Span(single ptrace.Traces) ptrace.Span {
	return single.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
}
