package compiler_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestLangfuse(t *testing.T) {
	observed := func(s span, kind, name string) span {
		return s.named(name).with("langfuse.observation.type", kind, "langfuse.observation.input", "in", "langfuse.observation.output", "out")
	}
	root := observed(plain(1, 0, 0, 50), "agent", "Refund Agent").with("langfuse.session.id", "s-1")
	call := observed(plain(2, 1, 1, 2), "generation", "chat").with("langfuse.observation.model.name", "m",
		"langfuse.observation.usage_details", `{"input":70,"input_cache_read":30,"output":5,"output_reasoning":2,"total":107}`,
		"langfuse.observation.prompt.name", "refunds", "langfuse.observation.prompt.version", 7)
	doc := only(t, root, call, observed(plain(3, 1, 3, 4), "tool", "t").with("langfuse.observation.level", "ERROR"), observed(plain(4, 1, 5, 6), "browser", "b"))
	if got := outline(doc); got != "Refund Agent [agent:Refund Agent model:m tool:t!error prompt:refunds output] [opaque-tool unknown-span]" {
		t.Errorf("got %s", got)
	}
	if m := itemOf(t, doc, dbom.TypeModel); m.InputTokens != 100 || m.CachedTokens != 30 || m.OutputTokens != 7 || itemOf(t, doc, dbom.TypePrompt).Version != "7" {
		t.Errorf("got %+v", doc.Items)
	}
	if got := links(doc)[dbom.LinkConversation]; !slices.Equal(got, []string{key.Conversation("s-1")}) {
		t.Errorf("got the conversations %q", got)
	}
}

func TestMLflow(t *testing.T) {
	traced := func(s span, kind, name string) span {
		return s.named(name).with("mlflow.spanType", `"`+kind+`"`, "mlflow.spanInputs", `{"q":"x"}`, "mlflow.spanOutputs", `[{"id":"d-1"}]`)
	}
	doc := only(t, traced(plain(1, 0, 0, 50), "UNKNOWN", "answer").with("session.id", `"s-1"`, "mlflow.linkedPrompts", `"[{\"name\":\"p\",\"version\":\"2\"}]"`),
		traced(plain(2, 1, 1, 2), "TOOL", "t_2").with("mlflow.spanFunctionName", `"t"`), traced(plain(3, 1, 3, 4), "RETRIEVER", "search"))
	if got := outline(doc); got != "answer [agent:answer tool:t retrieval:search prompt:p output] [opaque-retrieval opaque-tool]" {
		t.Errorf("got %s", got)
	}
	if !slices.Equal(links(doc)[dbom.LinkConversation], []string{key.Conversation("s-1")}) || !slices.Contains(itemOf(t, doc, dbom.TypeRetrieval).Keys, key.Document("d-1")) {
		t.Errorf("got %+v", doc.Items)
	}
}

func TestHaystackPipelines(t *testing.T) {
	pipeline := plain(1, 0, 0, 50).named("haystack.pipeline.run")
	component := func(id uint64, class string) span {
		return plain(id, 1, int(id), int(id)+1).named("haystack.component.run").with("haystack.component.name", "c", "haystack.component.type", class)
	}
	showing := func(s span, output string) span {
		return s.with("haystack.component.input", `{"query":"x"}`, "haystack.component.output", output)
	}
	runScenarios(t, []scenario{
		{"retrieval and an answer", []span{pipeline, showing(component(2, "InMemoryBM25Retriever"), `{"documents":[{"id":"d"}]}`), component(4, "PromptBuilder"),
			showing(component(6, "OpenAIGenerator"), `{"replies":["Yes."],"meta":[{"model":"m"}]}`)}, []string{"[retrieval:c model:m output] [opaque-retrieval]"}},
		{"tools with no content", []span{pipeline, component(2, "OpenAIChatGenerator"), component(4, "ToolInvoker")},
			[]string{"[model tool] [content-not-captured opaque-tool]"}},
	})
}

func TestLlamaIndexArgumentsThatAreCut(t *testing.T) {
	root := plain(1, 0, 0, 50).named("FunctionAgent.run").on("workflow.output", nil)
	streamed := func(id uint64, from int, messages string) span {
		return plain(id, 1, from, from+5).on("LLMChatStartEvent", attrs{"model_dict.model_name": "m", "messages": messages})
	}
	first := streamed(2, 1, `[{"role":"user","blocks":[]}]`)
	next := streamed(5, 30, fmt.Sprintf(`[{"role":"assistant","blocks":[{"block_type":"tool_call","tool_call_id":"c","tool_name":"t","tool_kwargs":%q}]}]`, `{"q":"`+ordersSQL+`"}`))
	for _, arguments := range []string{`{'q': 'SELECT id, net_...`, `{4 keys}, tool_id='c')`} {
		call := plain(3, 1, 10, 20).named("BaseWorkflowAgent.call_tool").
			with("llamaindex.step.input_event", "ToolCall", "llamaindex.step.input_summary", "ToolCall(tool_name='t', tool_kwargs="+arguments)
		runScenarios(t, []scenario{
			{"the next input has them", []span{root, first, call, next}, []string{"[model:m tool-sql:orders tool:t model:m] [content-not-captured]"}},
			{"a query does not make up for them", []span{root, first, call, database(4, 3, 11, 12, "SELECT 1 FROM audit")},
				[]string{"[model:m tool:t db-span:audit] [content-not-captured truncated-content]"}},
		})
	}
}

func TestNewestConventions(t *testing.T) {
	search := func(indexes string) span {
		return plain(2, 1, 1, 2).with("db.system.name", "elasticsearch", "db.collection.name", indexes)
	}
	prompt := plain(2, 9, 1, 2).named("prompts/get triage").with("mcp.method.name", "prompts/get")
	served := tool(2, 0, 1, 2, "t", ordersSQL).with("mcp.method.name", "tools/call").edited(func(s ptrace.Span) { s.SetKind(ptrace.SpanKindServer) })
	runScenarios(t, []scenario{
		{"several indexes", []span{answered, search("orders, returns,-old")}, []string{"a [agent:a db-span:orders db-span:returns output] []"}},
		{"a pattern of indexes", []span{answered, search("orders,logs-*")}, []string{"a [agent:a db-span:orders output] [opaque-query]"}},
		{"a decision", []span{answered, plain(2, 1, 1, 2).with("openinference.span.kind", "DECISION", "decision.model_name", "judge")},
			[]string{"a [agent:a model:judge output] []"}},
		{"a prompt before the agent", []span{plain(9, 0, 0, 99), prompt, agent(1, 9, 10, 50, "a"), model(3, 1, 11, 20, "m")},
			[]string{"a [agent:a model:m prompt:triage output] []"}},
		{"an MCP server with no caller", []span{served}, []string{"[tool-sql:orders tool:t] [no-agent-span unattributed-call]"}},
	})
}

func TestFunctionsInTheCatalog(t *testing.T) {
	prices := strings.Replace(ordersURN, "orders", "prices", 1)
	for want, answer := range map[string]func() (compiler.Asset, error){
		"a [agent:a db-span:orders function:" + prices + " output] []":           func() (compiler.Asset, error) { return compiler.Asset{Reads: []string{prices}}, nil },
		"a [agent:a db-span:orders output] [unreadable-sql]":                     func() (compiler.Asset, error) { return compiler.Asset{URN: prices}, nil },
		"a [agent:a db-span:orders output] [catalog-unavailable unreadable-sql]": func() (compiler.Asset, error) { return compiler.Asset{}, errors.New("down") },
	} {
		catalog := func(r compiler.Reference) (compiler.Asset, error) {
			if r.Function == "get_price" {
				return answer()
			}
			return compiler.Asset{}, nil
		}
		if got := outline(compileWith(compiler.Settings{}, catalog, answered, database(2, 1, 1, 2, "SELECT get_price(id) FROM orders"))); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
