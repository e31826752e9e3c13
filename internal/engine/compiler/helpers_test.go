package compiler_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

var (
	seed      = sha256.Sum256([]byte("dbom test issuer"))
	issuer    = ed25519.NewKeyFromSeed(seed[:])
	secret    = sha256.Sum256([]byte("dbom test commitment key"))
	key       = must(dbom.NewCommitmentKey(secret[:]))
	comp      = must(compiler.New(key, compiler.Settings{}))
	testTrace = pcommon.TraceID{15: 1}
)

const ordersURN = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.orders,PROD)"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func reduce(requests ...ptrace.Traces) []compiler.Fact {
	var facts []compiler.Fact
	for _, request := range requests {
		reduced, _ := comp.Reduce(request)
		facts = append(facts, reduced...)
	}
	return facts
}

func compileFacts(t failer, facts []compiler.Fact) []*dbom.Document {
	t.Helper()
	var docs []*dbom.Document
	for _, run := range compiler.Group(facts) {
		doc, err := comp.Compile(run, nil)
		if err != nil {
			t.Fatalf("compile: %v", err)
		}
		docs = append(docs, doc)
	}
	return docs
}

// sealed returns the receipts of documents, a line each.
func sealed(t failer, docs []*dbom.Document) string {
	t.Helper()
	var lines strings.Builder
	for _, doc := range docs {
		r, err := receipt.Seal(doc, issuer)
		if err != nil {
			t.Fatalf("seal: %v", err)
		}
		lines.Write(r.Bytes())
		lines.WriteByte('\n')
	}
	return lines.String()
}

// A span is a brief way to write one. Times are in milliseconds.
type span struct {
	id, parent uint64
	from, to   int
	name       string
	attrs      attrs
	events     []event
	failed     bool
	scope      string
	edit       func(ptrace.Span)
}

type attrs = map[string]any

type event struct {
	name  string
	attrs attrs
}

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

func request(spans ...span) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	for _, s := range spans {
		scope := resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(s.scope)
		out := scope.Spans().AppendEmpty()
		out.SetTraceID(testTrace)
		out.SetSpanID(spanID(s.id))
		out.SetParentSpanID(spanID(s.parent))
		out.SetName(s.name)
		const epoch = 1_800_000_000_000
		out.SetStartTimestamp(pcommon.Timestamp(epoch+s.from) * 1e6)
		out.SetEndTimestamp(pcommon.Timestamp(epoch+s.to) * 1e6)
		must(0, out.Attributes().FromRaw(s.attrs))
		for _, e := range s.events {
			added := out.Events().AppendEmpty()
			added.SetName(e.name)
			must(0, added.Attributes().FromRaw(e.attrs))
		}
		if s.failed {
			out.Status().SetCode(ptrace.StatusCodeError)
		}
		if s.edit != nil {
			s.edit(out)
		}
	}
	return traces
}

func (s span) with(pairs ...any) span {
	merged := attrs{}
	for name, value := range s.attrs {
		merged[name] = value
	}
	for pair := range slices.Chunk(pairs, 2) {
		merged[pair[0].(string)] = pair[1]
		if pair[1] == nil {
			delete(merged, pair[0].(string))
		}
	}
	s.attrs = merged
	return s
}

func (s span) in(scope string) span { s.scope = scope; return s }

func (s span) failing() span { s.failed = true; return s }

func (s span) on(name string, a attrs) span {
	s.events = append(slices.Clip(s.events), event{name, a})
	return s
}

func (s span) edited(edit func(ptrace.Span)) span { s.edit = edit; return s }

func plain(id, parent uint64, from, to int) span {
	return span{id: id, parent: parent, from: from, to: to, name: "work"}
}

func agent(id, parent uint64, from, to int, name string) span {
	return plain(id, parent, from, to).with("gen_ai.operation.name", "invoke_agent", "gen_ai.agent.name", name)
}

func model(id, parent uint64, from, to int, name string) span {
	return plain(id, parent, from, to).with("gen_ai.operation.name", "chat", "gen_ai.request.model", name,
		"gen_ai.input.messages", `[{"role":"user","parts":[{"type":"text","content":"Why?"}]}]`,
		"gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"text","content":"Because."}]}]`)
}

func tool(id, parent uint64, from, to int, name string, arguments any) span {
	return plain(id, parent, from, to).with("gen_ai.operation.name", "execute_tool", "gen_ai.tool.name", name,
		"gen_ai.tool.call.arguments", arguments, "gen_ai.tool.call.result", "done")
}

func database(id, parent uint64, from, to int, sql string) span {
	return plain(id, parent, from, to).with("db.system.name", "postgresql", "db.query.text", sql)
}

// outline gives the gist of a document on one line.
func outline(doc *dbom.Document) string {
	var parts []string
	for _, item := range doc.Items {
		if item.Type == dbom.TypeLink {
			continue // links has them
		}
		part := item.Type + ":" + item.Name + item.Table + item.URN
		if item.Type == dbom.TypeDependency {
			part = item.Via + part[len(item.Type):]
		}
		if item.Status != "" && item.Status != dbom.StatusOK {
			part += "!" + item.Status
		}
		parts = append(parts, strings.TrimSuffix(part, ":"))
	}
	return fmt.Sprintf("%s %s %v", doc.Header.Agent, parts, doc.Header.Gaps)
}

// A scenario pairs spans with the outline of each run.
type scenario struct {
	name  string
	spans []span
	want  []string
}

func runScenarios(t *testing.T, scenarios []scenario) {
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			docs := compileFacts(t, reduce(request(s.spans...)))
			var got []string
			for _, doc := range docs {
				got = append(got, strings.TrimSpace(outline(doc)))
			}
			if !slices.Equal(got, s.want) {
				t.Errorf("got  %q\nwant %q", got, s.want)
			}
			sealed(t, docs)
		})
	}
}

func only(t *testing.T, spans ...span) *dbom.Document {
	t.Helper()
	docs := compileFacts(t, reduce(request(spans...)))
	if len(docs) != 1 {
		t.Fatalf("got %d runs, want 1", len(docs))
	}
	return docs[0]
}

func itemOf(t *testing.T, doc *dbom.Document, itemType string) dbom.Item {
	t.Helper()
	i := slices.IndexFunc(doc.Items, func(item dbom.Item) bool { return item.Type == itemType })
	if i < 0 {
		t.Fatalf("no %s item in %s", itemType, outline(doc))
	}
	return doc.Items[i]
}

// commitmentTo commits to a value as the format says.
func commitmentTo(trace pcommon.TraceID, span pcommon.SpanID, label, value, encoding string) dbom.Commitment {
	digest := sha256.Sum256([]byte(value))
	return dbom.Commit(key.Nonce(trace, span, digest, label), digest, encoding)
}
