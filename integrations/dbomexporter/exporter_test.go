package dbomexporter_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/counterfoil-dev/counterfoil/integrations/dbomexporter"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func TestMain(m *testing.M) {
	// The exporter would otherwise find the developer's DataHub.
	os.Setenv("COUNTERFOIL_DATAHUB", "none")
	goleak.VerifyTestMain(m)
}

type section = map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(settings section) (component.Config, error) {
	config := dbomexporter.NewFactory().CreateDefaultConfig()
	if err := confmap.NewFromStringMap(settings).Unmarshal(config); err != nil {
		return nil, err
	}
	return config, confmap.Validate(config)
}

type instance struct {
	exporter.Traces
	observed *observer.ObservedLogs
}

func (i instance) logs() string {
	var text strings.Builder
	for _, entry := range i.observed.All() {
		fmt.Fprintln(&text, entry.Level, entry.Message, entry.ContextMap())
	}
	return text.String()
}

func create(t *testing.T, settings section) instance {
	t.Helper()
	config, err := parse(settings)
	must(t, err)
	factory := dbomexporter.NewFactory()
	core, observed := observer.New(zap.DebugLevel)
	set := exportertest.NewNopSettings(factory.Type())
	set.Logger = zap.New(core)
	created, err := factory.CreateTraces(t.Context(), set, config)
	must(t, err)
	t.Cleanup(func() { must(t, created.Shutdown(context.Background())) })
	return instance{created, observed}
}

func start(t *testing.T, h *clitest.Home, settings section) instance {
	t.Helper()
	settings["home"], settings["database"], settings["quiet_period"] = h.Dir, h.Database, "20ms"
	i := create(t, settings)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(t, i.Start(ctx, componenttest.NewNopHost()))
	return i
}

// export sends each request through one exporter that seals nothing and then lets
// another seal, so that a slow machine cannot split a run.
func export(t *testing.T, h *clitest.Home, requests ...ptrace.Traces) (logs string) {
	t.Helper()
	receiving := start(t, h, section{"workers": false})
	for _, request := range requests {
		request.MarkReadOnly()
		must(t, receiving.ConsumeTraces(t.Context(), request))
	}
	time.Sleep(100 * time.Millisecond)
	if sealed := h.IDs(t, "list"); len(sealed) > 0 {
		t.Fatalf("sealed %d runs with the workers off", len(sealed))
	}
	must(t, receiving.Shutdown(t.Context()))
	sealing := start(t, h, section{"run_timeout": "50ms"})
	(&servetest.Server{Home: h}).Settle(t)
	must(t, sealing.Shutdown(t.Context()))
	return receiving.logs() + sealing.logs()
}

// sameAsCompile compares the ledger with what the requests give as files.
func sameAsCompile(t *testing.T, h *clitest.Home, requests ...ptrace.Traces) {
	t.Helper()
	dir, out := t.TempDir(), t.TempDir()
	for i, request := range requests {
		body, err := new(ptrace.ProtoMarshaler).MarshalTraces(request)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".pb")), body, 0o600))
	}
	var want []string
	for _, line := range clitest.Lines[struct{ ID string }](t, h.Run("compile", "--json", "--no-ledger", "--out", out, dir).Stdout) {
		want = append(want, line.ID)
	}
	got := h.IDs(t, "list", "--limit", "1000")
	slices.Sort(got)
	slices.Sort(want)
	if len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("the exporter gave %q, and compile %q", got, want)
	}
}

func TestGivesTheReceiptsOfCompile(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		var requests []ptrace.Traces
		for _, folder := range corpus.Captured(t) {
			requests = append(requests, folder.Requests(t)...)
		}
		logs := export(t, h, slices.Concat(requests, requests)...)
		sameAsCompile(t, h, requests...)

		if !strings.Contains(logs, "debug sealed map[") {
			t.Errorf("the workers' log did not reach the Collector's:\n%s", logs)
		}
		kept := []byte(logs)
		must(t, filepath.WalkDir(h.Dir, func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			kept = append(kept, data...)
			return err
		}))
		for _, folder := range corpus.Captured(t) {
			if leak := folder.Leak(kept); leak != "" {
				t.Errorf("the log or the home holds %q", leak)
			}
		}
	})
}

// run returns a request with an agent's span, a tool's and a model's.
func run(trace byte) (request ptrace.Traces, tool ptrace.Span) {
	request = ptrace.NewTraces()
	spans := request.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i, operation := range [][2]string{{"invoke_agent", "gen_ai.agent.name"}, {"execute_tool", "gen_ai.tool.name"}, {"chat", "gen_ai.request.model"}} {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{trace})
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		if i > 0 {
			span.SetParentSpanID(pcommon.SpanID{1})
		}
		span.SetName(operation[0])
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(time.Date(2026, 3, 1, 9, 0, i, 0, time.UTC)))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(time.Date(2026, 3, 1, 9, 0, 9-i, 0, time.UTC)))
		span.Attributes().PutStr("gen_ai.operation.name", operation[0])
		span.Attributes().PutStr(operation[1], "pricing")
	}
	return request, spans.At(1)
}

func TestOddValuesAreReadAsInFiles(t *testing.T) {
	const invalid = "caf\xe9 \xed\xa0\x80"
	const result = "gen_ai.tool.call.result"
	nested := func(depth int) func(ptrace.Traces, ptrace.Span) {
		return func(_ ptrace.Traces, tool ptrace.Span) {
			value := tool.Attributes().PutEmpty(result)
			for range depth {
				value = value.SetEmptySlice().AppendEmpty()
			}
			value.SetStr(corpus.Canary)
		}
	}
	var requests []ptrace.Traces
	for i, change := range []func(ptrace.Traces, ptrace.Span){
		func(_ ptrace.Traces, tool ptrace.Span) { tool.Attributes().PutStr(result, invalid) },
		func(_ ptrace.Traces, tool ptrace.Span) { tool.Attributes().PutStr("gen_ai.tool.name", invalid) },
		func(_ ptrace.Traces, tool ptrace.Span) { tool.Attributes().PutEmptyMap(result).PutInt(invalid, 1) },
		func(r ptrace.Traces, _ ptrace.Span) {
			r.ResourceSpans().At(0).Resource().Attributes().PutStr("service.name", invalid)
		},
		nested(20), nested(31), nested(32), nested(500),
	} {
		request, tool := run(byte(i + 1))
		change(request, tool)
		requests = append(requests, request)
	}
	h := clitest.New(t, "")
	if logs := export(t, h, requests...); !strings.Contains(logs, "their runs get a gap") || strings.Contains(logs, corpus.Canary) {
		t.Errorf("the log:\n%s", logs)
	}
	sameAsCompile(t, h, requests...)
	if all, marked := h.IDs(t, "list"), h.IDs(t, "list", "--gap", "unreadable-spans"); len(all) != len(requests) || len(marked) != 2 {
		t.Errorf("%d receipts, %d of them with the gap", len(all), len(marked))
	}
}

func TestFailuresAreClassified(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		h := clitest.New(t, database)
		e := start(t, h, section{"retry_on_failure": section{"enabled": false}})
		request, _ := run(0)
		if err := e.ConsumeTraces(t.Context(), request); !consumererror.IsPermanent(err) {
			t.Errorf("spans with no trace id: %v", err)
		}
		must(t, e.ConsumeTraces(t.Context(), ptrace.NewTraces()))

		request, tool := run(1)
		tool.Attributes().PutStr("gen_ai.tool.call.result", corpus.Canary)
		db := h.SQL(t)
		_, err := db.Exec(`ALTER TABLE facts RENAME TO hidden`)
		must(t, err)
		if err := e.ConsumeTraces(t.Context(), request); err == nil || consumererror.IsPermanent(err) || strings.Contains(e.logs(), corpus.Canary) {
			t.Errorf("a ledger that cannot be written: %v\n%s", err, e.logs())
		}
		_, err = db.Exec(`ALTER TABLE hidden RENAME TO facts`)
		must(t, err)
		must(t, e.ConsumeTraces(t.Context(), request))
		(&servetest.Server{Home: h}).Receipts(t, 1)
	})
}

func TestSettings(t *testing.T) {
	config, err := parse(section{"database": "postgres://u:hunter2@localhost/db"})
	must(t, err)
	must(t, componenttest.CheckConfigStruct(config))
	c := config.(*dbomexporter.Config)
	if !c.Workers || c.Queue.HasValue() || strings.Contains(fmt.Sprintf("%+v", c), "hunter2") {
		t.Errorf("the defaults: %+v", c)
	}
	for saying, settings := range map[string]section{
		"cannot be negative": {"run_timeout": "-1s"},
		"give it a unit":     {"quiet_period": 5},
		"invalid keys":       {"hom": "x"},
		"queue_size":         {"sending_queue": section{"queue_size": -1}},
	} {
		if _, err := parse(settings); err == nil || !strings.Contains(err.Error(), saying) {
			t.Errorf("%v: want %q, got %v", settings, saying, err)
		}
	}
	if e := start(t, clitest.New(t, ""), section{"sending_queue": section{"enabled": true}}); !strings.Contains(e.logs(), "a crash would lose") {
		t.Errorf("no warning of the queue:\n%s", e.logs())
	}
}

func TestLifecycle(t *testing.T) {
	create(t, section{}) // It is shut down with no start.

	broken := t.TempDir()
	must(t, os.WriteFile(filepath.Join(broken, "config.yaml"), []byte("tool: {}"), 0o600))
	for saying, settings := range map[string]section{
		"there is no setting tool": {"home": broken},
		"keys are never generated": {"home": t.TempDir(), "database": "postgres://u:hunter2@localhost/db"},
	} {
		err := create(t, settings).Start(t.Context(), componenttest.NewNopHost())
		if err == nil || !strings.Contains(err.Error(), saying) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", saying, err)
		}
	}

	// Two exporters can share a home, which the first one makes.
	h := &clitest.Home{Dir: filepath.Join(t.TempDir(), "new")}
	for i, e := range []instance{start(t, h, section{}), start(t, h, section{})} {
		request, _ := run(1)
		must(t, e.ConsumeTraces(t.Context(), request))
		if said := strings.Contains(e.logs(), "created a home"); said != (i == 0) {
			t.Errorf("exporter %d:\n%s", i, e.logs())
		}
	}
	(&servetest.Server{Home: h}).Settle(t)
	if ids := h.IDs(t, "list"); len(ids) != 1 {
		t.Errorf("one run gave %q", ids)
	}
}

func TestLogEvents(t *testing.T) {
	read := func(file string) []byte {
		body, err := os.ReadFile(testenv.Path("testdata", "frameworks", "openai", "capture", file))
		must(t, err)
		return body
	}
	logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(read("logs-001.pb"))
	must(t, err)
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(read("traces-001.pb"))
	must(t, err)
	h := clitest.New(t, "")
	config, err := parse(section{"home": h.Dir, "database": h.Database, "quiet_period": "20ms"})
	must(t, err)
	factory := dbomexporter.NewFactory()
	e, err := factory.CreateLogs(t.Context(), exportertest.NewNopSettings(factory.Type()), config)
	must(t, err)
	must(t, e.Start(t.Context(), componenttest.NewNopHost()))
	must(t, e.ConsumeLogs(t.Context(), logs))
	must(t, e.Shutdown(t.Context()))
	export(t, h, traces)

	files := testenv.Path("testdata", "frameworks", "openai", "capture")
	want := clitest.Lines[struct{ ID string }](t, h.Run("compile", "--json", "--no-ledger", "--out", t.TempDir(), files).Stdout)
	if got := h.IDs(t, "list"); len(want) != 1 || !slices.Equal(got, []string{want[0].ID}) {
		t.Errorf("got %v, and from the files %v", got, want)
	}
}
