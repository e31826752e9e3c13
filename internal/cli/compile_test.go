package cli_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

func writeFile(t *testing.T, name string, data ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, bytes.Join(data, nil), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func line(traces ...ptrace.Traces) []byte {
	return append(tracetest.JSON(tracetest.Merge(traces...)), '\n')
}

func TestNothingRawIsWritten(t *testing.T) {
	h := clitest.New(t, "")
	corpus.Each(t, func(t *testing.T, folder corpus.Folder) {
		out := filepath.Join(h.Dir, "out")
		var said string
		for _, args := range [][]string{{"compile", folder.Dir, "--out", out}, {"verify", out}, {"list"}} {
			result := h.Run(args...)
			said += result.Stdout + result.Stderr
			if result.Status != 0 {
				t.Fatalf("%v: %+v", args, result)
			}
		}
		if leak := folder.Leak([]byte(said)); leak != "" {
			t.Errorf("the output holds %q", leak)
		}
		err := filepath.WalkDir(h.Dir, func(path string, entry fs.DirEntry, err error) error {
			if data, _ := os.ReadFile(path); folder.Leak(data) != "" {
				t.Errorf("%s holds %q", entry.Name(), folder.Leak(data))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestEveryFormGivesTheSameReceipts(t *testing.T) {
	h, folder := clitest.New(t, ""), corpus.Named(t, "vercel-ai7-subagent-split")
	want := h.OK(t, "compile", "--no-ledger", folder.Dir)
	for _, form := range tracetest.Forms() {
		var stdout, stderr bytes.Buffer
		input := bytes.NewReader(tracetest.Encode(form, folder.Requests(t)...))
		status := cli.Run(context.Background(), append(h.Flags(), "compile", "--no-ledger", "-"), input, &stdout, &stderr)
		if status != 0 || stdout.String() != want {
			t.Errorf("%s: status %d, other receipts: %s", form, status, &stderr)
		}
	}
}

func TestBadInput(t *testing.T) {
	h, good := clitest.New(t, ""), corpus.Named(t, "vercel-ai5-basic")
	body := tracetest.Proto(corpus.Named(t, "genkit-parallel").Requests(t)[0])
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"cut.pb":    {body[:len(body)/2], "byte"},
		"empty.pb":  {nil, "an empty file"},
		"notes.txt": {[]byte("Call " + corpus.Canary + " back\n"), "plain text"},
		"type.json": {[]byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":7}]}]}]}`), "line 1, column"},
		"deep.json": {[]byte(`{"resourceSpans":` + strings.Repeat("[", 100_000)), "line 1"},
		"bomb.gz":   {tracetest.Gzip(append([]byte(`{"resourceSpans":[`), bytes.Repeat([]byte(" "), 80<<20)...)), "64 MiB"},
	} {
		path := writeFile(t, name, test.data)
		result := h.Fails(t, 2, test.want, "compile", "--no-ledger", path, good.Bodies[0])
		if !strings.Contains(result.Stderr, path) || strings.Contains(result.Stderr, corpus.Canary) {
			t.Errorf("%s: the error should name the file and quote nothing: %s", name, result.Stderr)
		}
		if !strings.Contains(result.Stdout, `"agent":"pricing_agent"`) {
			t.Errorf("%s: the good run beside it was not compiled", name)
		}
	}
	h.Fails(t, 2, "found no traces", "compile", filepath.Dir(writeFile(t, "notes.txt", []byte("notes"))))
}

func TestDamagedLineLeavesAGap(t *testing.T) {
	spans := corpus.Split(corpus.Named(t, "vercel-ai5-basic").Requests(t)...)
	damaged := line(spans[0])
	file := writeFile(t, "t.jsonl", damaged[:len(damaged)-40], []byte("\n"), line(spans[1:]...))
	if result := clitest.New(t, "").Fails(t, 2, "line 1", "compile", "--no-ledger", file); !strings.Contains(result.Stdout, `"unreadable-spans"`) {
		t.Errorf("a run that lost a span was signed as whole: %s", result.Stdout)
	}
}

func TestContradictionIsRefused(t *testing.T) {
	bad := corpus.Named(t, "genkit-parallel").Requests(t)[0]
	twin := corpus.Split(bad)[2]
	corpus.Span(twin).SetEndTimestamp(corpus.Span(twin).EndTimestamp() + 1)
	file := writeFile(t, "t.jsonl", line(bad), line(twin), line(corpus.Named(t, "vercel-ai5-basic").Requests(t)...))
	h := clitest.New(t, "")
	h.Fails(t, 1, "two different spans have the id "+corpus.Span(twin).SpanID().String(), "compile", file)
	if ids := h.IDs(t, "list"); len(ids) != 1 {
		t.Errorf("got %d receipts, want the good run's", len(ids))
	}
}

func TestOutputFiles(t *testing.T) {
	h, folder := clitest.New(t, ""), corpus.Named(t, "vercel-ai7-two-runs-http")
	traces := writeFile(t, "traces.jsonl", line(folder.Requests(t)...))
	dir := filepath.Dir(traces)
	h.Fails(t, 2, "would replace one of the inputs", "compile", traces, "--out", traces)
	h.Fails(t, 2, "can hold one receipt", "compile", traces, "--out", filepath.Join(dir, "one.json"))
	for range 2 {
		h.OK(t, "compile", dir, "--out", filepath.Join(dir, "receipts.jsonl"))
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("a failed write left files behind: %v", entries)
	}
	if ids := h.IDs(t, "verify", filepath.Join(dir, "receipts.jsonl")); len(ids) != 2 {
		t.Errorf("got %v", ids)
	}
	private, _ := filepath.Glob(filepath.Join(h.Dir, "keys", "*"))
	for _, path := range append(private, filepath.Join(h.Dir, "ledger.db")) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s is not private: %v", path, err)
		}
	}
}

func TestMoreSpansAmend(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h, folder := clitest.New(t, database), corpus.Named(t, "vercel-ai7-subagent-split")
		part := h.IDs(t, "compile", folder.Bodies[0], folder.Bodies[1])
		whole := h.IDs(t, "compile", folder.Dir)
		if again := h.IDs(t, "compile", folder.Bodies[0]); len(part) != 1 || slices.Equal(part, whole) || !slices.Equal(again, whole) {
			t.Fatalf("part %v, whole %v, a part again %v", part, whole, again)
		}
		type answer struct{ Status, Receipt string }
		if got := clitest.Lines[answer](t, h.OK(t, "status", "--json", part[0][12:20])); got[0] != (answer{"sealed", whole[0]}) {
			t.Errorf("status does not follow the amendment: %v", got)
		}
		if shown := h.OK(t, "show", part[0]); !strings.Contains(shown, "AMENDED by "+whole[0]) || !strings.Contains(shown, "missing-parent") {
			t.Errorf("got %s", shown)
		}
	})
}

func TestConcurrentCompilesSealEachRunOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		// Each has its own settings, so a run sealed twice would have two ids.
		h := clitest.New(t, database)
		folder := corpus.Named(t, "langgraph-openllmetry-error")
		var running sync.WaitGroup
		for i := range 4 {
			running.Go(func() {
				args := []string{"compile", folder.Dir}
				if i%2 == 1 {
					args = append(args, "--catalog", filepath.Join("..", "..", "examples", "catalog.json"))
				}
				if result := h.Run(args...); result.Status != 0 {
					t.Errorf("%+v", result)
				}
			})
		}
		running.Wait()
		if ids := h.IDs(t, "list"); len(ids) != 7 {
			t.Errorf("got %d receipts for 7 runs", len(ids))
		}
	})
}
