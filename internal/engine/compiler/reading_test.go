package compiler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

const ordersSQL = "SELECT id, net_total FROM orders WHERE id = 1"

func client(s span) span {
	return s.edited(func(s ptrace.Span) { s.SetKind(ptrace.SpanKindClient) })
}

func httpCall(id, parent uint64, from, to int, url string) span {
	return client(plain(id, parent, from, to).with("http.request.method", "GET", "url.full", url))
}

// asking is a model call that asks for a tool.
func asking(id uint64, from, to int, name, arguments string) span {
	return model(id, 1, from, to, "m").with("gen_ai.output.messages",
		fmt.Sprintf(`[{"role":"assistant","parts":[{"type":"tool_call","id":"c%d","name":%q,"arguments":%q}]}]`, id, name, arguments))
}

func compileWith(settings compiler.Settings, catalog compiler.Catalog, spans ...span) *dbom.Document {
	c := must(compiler.New(key, settings))
	facts, _ := c.Reduce(request(spans...))
	return must(c.Compile(compiler.Group(must(compiler.DecodeFacts(nil, store(facts))))[0], catalog))
}

func TestToolCallsInEveryShapeOfOutput(t *testing.T) {
	const arguments = `{"q":"` + ordersSQL + `"}`
	quoted := fmt.Sprintf("%q", arguments)
	for name, attributes := range map[string][]any{
		"OpenAI chat":      {"gen_ai.output.messages", `{"choices":[{"message":{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"t","arguments":` + quoted + `}}]}}]}`},
		"OpenAI responses": {"gen_ai.output.messages", `{"output":[{"type":"mcp_call","id":"c","name":"t","arguments":` + quoted + `,"output":"1"}]}`},
		"Anthropic":        {"gen_ai.output.messages", `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"t","input":` + arguments + `}]}`},
		"Gemini":           {"gen_ai.output.messages", `{"candidates":[{"content":{"parts":[{"functionCall":{"name":"t","args":` + arguments + `}}]}}]}`},
		"Bedrock":          {"gen_ai.output.messages", `{"output":{"message":{"content":[{"toolUse":{"toolUseId":"c","name":"t","input":` + arguments + `}}]}}}`},
		"Vercel":           {"gen_ai.output.messages", `[{"toolCallId":"c","toolName":"t","input":` + quoted + `}]`},
		"a repr":           {"gen_ai.output.messages", `Response(message=Message(parts=(ToolCallPart(id='c', name='t', input={'q': '` + ordersSQL + `'}, type='tool_call'),)))`},
		"structured":       {"gen_ai.output.messages", []any{attrs{"parts": []any{attrs{"type": "tool_call", "name": "t", "arguments": attrs{"q": ordersSQL}}}}}},
		"OpenLLMetry":      {"gen_ai.completion.0.tool_calls.0.name", "t", "gen_ai.completion.0.tool_calls.0.arguments", arguments},
		"OpenInference":    {"llm.output_messages.0.message.tool_calls.0.tool_call.function.name", "t", "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments", arguments},
	} {
		doc := only(t, answered, model(2, 1, 1, 2, "m").with(attributes...))
		if got := outline(doc); got != "a [agent:a tool-sql:orders!unknown model:m tool:t!unknown output] []" || itemOf(t, doc, dbom.TypeTool).Via != "model-message" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestToolCallsWithNoSpan(t *testing.T) {
	answer := model(9, 1, 50, 60, "m")
	informed := answer.with("gen_ai.input.messages", `[{"role":"tool","parts":[{"type":"tool_call_response","id":"c2"}]}]`)
	silent := model(2, 1, 1, 10, "m").with("gen_ai.output.messages", nil)
	runScenarios(t, []scenario{
		{"one that shows nothing", []span{answered, asking(2, 1, 10, "t", "{}"), informed},
			[]string{"a [agent:a model:m tool:t model:m output] [opaque-tool]"}},
		{"a query before the next model call", []span{answered, asking(2, 1, 10, "t", "{}"), database(3, 1, 20, 30, ordersSQL), informed},
			[]string{"a [agent:a model:m tool:t db-span:orders model:m output] []"}},
		{"a query after the last model call", []span{answered, asking(2, 1, 10, "t", "{}"), database(3, 1, 20, 30, ordersSQL)},
			[]string{"a [agent:a model:m tool:t!unknown db-span:orders output] [opaque-tool]"}},
		{"two calls and one query", []span{answered, database(3, 1, 20, 30, ordersSQL), answer,
			model(2, 1, 1, 10, "m").with("gen_ai.output.messages", `{"tool_calls":[{"id":"x","name":"t"},{"id":"y","name":"t"}]}`)},
			[]string{"a [agent:a model:m tool:t!unknown tool:t!unknown db-span:orders model:m output] [content-not-captured opaque-tool]"}},
		{"a provider's own tool", []span{answered, database(3, 1, 20, 30, ordersSQL), answer,
			model(2, 1, 1, 10, "m").with("gen_ai.output.messages", `{"output":[{"type":"file_search_call","id":"x","queries":["y"]}]}`)},
			[]string{"a [agent:a model:m tool:file_search!unknown db-span:orders model:m output] [opaque-tool]"}},
		{"a span without arguments takes the model's", []span{answered, asking(2, 1, 10, "t", ordersSQL), tool(3, 1, 20, 30, "t", nil)},
			[]string{"a [agent:a model:m tool-sql:orders tool:t output] [content-not-captured]"}},
		{"a structured answer", []span{answered, asking(2, 1, 10, "final_result", "{}")}, []string{"a [agent:a model:m output] []"}},
		{"only a finish reason", []span{answered, silent.with("gen_ai.response.finish_reasons", []any{"tool_calls"})},
			[]string{"a [agent:a model:m output] [content-not-captured unrecorded-call]"}},
		{"a loop with no content", []span{answered, silent, answer},
			[]string{"a [agent:a model:m model:m output] [content-not-captured unrecorded-call]"}},
		{"a chain with no content", []span{answered, silent.with("gen_ai.response.finish_reasons", []any{"stop"}), answer},
			[]string{"a [agent:a model:m model:m output] [content-not-captured]"}},
		{"a result whose call was lost", []span{answered, model(3, 1, 1, 10, "m"), informed},
			[]string{"a [agent:a model:m model:m output] [unrecorded-call]"}},
		{"a span in unknown terms", []span{answered, answer, plain(3, 1, 20, 30).with("openinference.span.kind", "BROWSER")},
			[]string{"a [agent:a model:m output] [unknown-span]"}},
	})
}

func TestServices(t *testing.T) {
	const url = "https://jane:secret@Prices.example:8443/customers/17?key=secret"
	call, query := tool(2, 1, 10, 30, "t", "x"), database(3, 2, 11, 12, ordersSQL)
	runScenarios(t, []scenario{
		{"below a tool", []span{answered, call, query, httpCall(4, 2, 15, 16, url)},
			[]string{"a [agent:a tool:t db-span:orders service:prices.example output] [opaque-tool]"}},
		{"beside a tool", []span{answered, call, query, httpCall(4, 1, 15, 16, url)},
			[]string{"a [agent:a tool:t db-span:orders service:prices.example output] [opaque-tool]"}},
		{"by the agent itself", []span{answered, call, query, httpCall(4, 1, 40, 41, url)},
			[]string{"a [agent:a tool:t db-span:orders service:prices.example output] [opaque-service]"}},
		{"a remote agent", []span{answered, call, query, client(agent(4, 2, 15, 16, "b"))},
			[]string{"a [agent:a tool:t db-span:orders agent:b service:b output] [opaque-tool]"}},
		{"in no known convention", []span{answered, call, query, client(plain(4, 2, 15, 16).with("jdbc.query[0]", "SELECT price FROM prices"))},
			[]string{"a [agent:a tool:t db-span:orders output] [opaque-tool]"}},
		{"in an unknown AI convention", []span{answered, call, query, client(plain(4, 2, 15, 16).with("lmnr.span.type", "LLM"))},
			[]string{"a [agent:a tool:t db-span:orders output] [unknown-span]"}},
		{"by a span of no kind", []span{answered, call, query, plain(4, 2, 15, 16).with("url.full", url)},
			[]string{"a [agent:a tool:t db-span:orders service:prices.example output] [opaque-tool]"}},
		{"from a queue", []span{answered, call, query, plain(4, 2, 15, 16).with("messaging.system", "kafka", "messaging.operation", "receive").
			edited(func(s ptrace.Span) { s.SetKind(ptrace.SpanKindConsumer) })},
			[]string{"a [agent:a tool:t db-span:orders service:kafka output] [opaque-tool]"}},
		{"only to connect", []span{answered, call, query, client(plain(4, 2, 15, 16)).named("dns.lookup")},
			[]string{"a [agent:a tool:t db-span:orders output] []"}},
		{"a collection of no system", []span{answered, call, query, plain(4, 2, 15, 16).with("db.collection.name", "prices")},
			[]string{"a [agent:a tool:t db-span:orders db-span:prices output] []"}},
		{"a database client's own", []span{answered, call, query, httpCall(4, 3, 11, 12, url)},
			[]string{"a [agent:a tool:t db-span:orders output] []"}},
		{"a model client's own", []span{answered, model(2, 1, 10, 20, "m"), httpCall(3, 2, 11, 19, url), httpCall(4, 1, 11, 19, url)},
			[]string{"a [agent:a model:m output] []"}},
		{"the way to an MCP server", []span{answered, call, httpCall(4, 2, 10, 29, url), remote(tool(5, 4, 11, 28, "t", "x")).in("server"), database(3, 5, 12, 13, ordersSQL)},
			[]string{"a [agent:a tool:t db-span:orders output] []"}},
	})
	for _, described := range []string{"t", "prices.example"} {
		settings := compiler.Settings{Tools: map[string]compiler.Tool{described: {Reads: []string{"prices"}}}}
		if got := outline(compileWith(settings, nil, answered, call, query, httpCall(4, 2, 15, 16, url))); !strings.Contains(got, "config:prices") || !strings.HasSuffix(got, "[]") {
			t.Errorf("with %s described: got %s", described, got)
		}
	}
}

func TestEvidenceBesideTheTree(t *testing.T) {
	handler := plain(9, 0, 0, 200)
	runScenarios(t, []scenario{
		{"a query before the agent", []span{handler, database(2, 9, 1, 2, ordersSQL), agent(1, 9, 10, 50, "a"), model(3, 1, 11, 20, "m")},
			[]string{"a [db-span:orders agent:a model:m output] []"}},
		{"a query before two agents", []span{handler, database(2, 9, 1, 2, ordersSQL), agent(1, 9, 10, 50, "a"), model(3, 1, 11, 20, "m"),
			agent(4, 9, 60, 90, "b"), model(5, 4, 61, 70, "m")},
			[]string{"a [db-span:orders agent:a model:m output] []", "b [agent:b model:m output] [unattributed-call]"}},
		{"a query in a tool's time", []span{answered, tool(2, 1, 10, 30, "t", "x"), database(3, 1, 15, 16, ordersSQL)},
			[]string{"a [agent:a tool:t db-span:orders output] []"}},
		{"a query in two tools' time", []span{answered, tool(2, 1, 10, 30, "t", "x"), tool(4, 1, 11, 30, "u", "x"), database(3, 1, 15, 16, ordersSQL)},
			[]string{"a [agent:a tool:t tool:u db-span:orders output] [opaque-tool]"}},
		{"calls beside a streaming agent", []span{handler, agent(1, 9, 10, 50, "a"), model(2, 9, 11, 20, "m"), tool(3, 9, 21, 30, "t", ordersSQL)},
			[]string{"a [agent:a model:m tool-sql:orders tool:t output] []"}},
	})
}

func TestSpansThatSumUpCalls(t *testing.T) {
	costing := func(s span, tokens int) span { return s.with("gen_ai.usage.input_tokens", tokens) }
	outer := costing(model(2, 1, 1, 50, "m"), 300)
	for want, inner := range map[string][]span{
		"m 100, m 200, ":   {costing(model(3, 2, 2, 10, "m"), 100), costing(model(4, 2, 20, 30, "m"), 200)},
		"m 0, other 300, ": {model(3, 2, 2, 10, "m").failing(), costing(model(4, 2, 20, 30, "other"), 300)},
		"m 300, guard 7, ": {costing(model(3, 2, 2, 10, "guard"), 7)},
	} {
		got := ""
		for _, item := range itemsOf(only(t, append(inner, answered, outer)...), dbom.TypeModel) {
			got += fmt.Sprintf("%s %d, ", item.Name, item.InputTokens)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatIsNoAgent(t *testing.T) {
	marked := func(s span, name string) span { s.name = name; return s.with("openinference.span.kind", "AGENT") }
	runScenarios(t, []scenario{
		{"a parser", []span{marked(plain(1, 0, 0, 50), "AgentExecutor"), model(2, 1, 1, 2, "m"), marked(plain(3, 1, 3, 4), "AgentOutputParser")},
			[]string{"[model:m output] []"}},
		{"a method", []span{marked(plain(1, 0, 0, 50), "Desk.__call__"), model(2, 1, 1, 2, "m")}, []string{"Desk [agent:Desk model:m output] []"}},
	})
	for scope, want := range map[string]string{"agent_framework": "", "shop": "1.26.0"} {
		traces := request(answered.in(scope), model(2, 1, 1, 2, "m"))
		traces.ResourceSpans().At(0).Resource().Attributes().PutStr("service.version", "1.26.0")
		if got := itemOf(t, compileFacts(t, reduce(traces))[0], dbom.TypeAgent).Version; got != want {
			t.Errorf("%s: got the version %q", scope, got)
		}
	}
}

func TestContentIsNoName(t *testing.T) {
	for name, copied := range map[string]bool{
		"Refund Agent": true, "Senior Data Research Analyst": true, "gpt-4o-2024": true,
		"Account manager for Ann": false, "Jane Doe concierge": false, "desk-88412": false, "jane@example.org": false,
		"postgres://app:hunter2@db/shop": false, "sk-abcdefghijklmnopqrstuvwx": false,
	} {
		spans := []span{agent(1, 0, 0, 9, name).with("crew_inputs", `{"customer":"Jane Doe","order":88412}`), model(2, 1, 1, 2, "m")}
		doc := only(t, spans...)
		item := itemOf(t, doc, dbom.TypeAgent)
		if (doc.Header.Agent == name) != copied || (item.Name == name) != copied {
			t.Errorf("%q: got the agent %q", name, doc.Header.Agent)
		}
		if _, opened, _ := comp.Open(request(spans...), item.NameCommitment); !copied && (string(opened) != name || strings.Contains(string(store(reduce(request(spans...)))), name)) {
			t.Errorf("%q is in a fact, or its commitment does not open", name)
		}
	}
	settings := compiler.Settings{Agents: map[string]compiler.Agent{"manager": {Matches: []string{"Account manager for *"}}}}
	if got := compileWith(settings, nil, agent(1, 0, 0, 9, "Account manager for Ann"), model(2, 1, 1, 2, "m")).Header.Agent; got != "manager" {
		t.Errorf("got the agent %q", got)
	}
	for _, namespace := range []string{"postgresql://app:hunter2@db/shop", "Server=db;Password=hunter2", "app:hunter2@tcp(db)/shop", "app/hunter2@db"} {
		doc := only(t, answered, database(2, 1, 1, 2, ordersSQL).with("db.namespace", namespace))
		if strings.Contains(sealed(t, []*dbom.Document{doc}), "hunter2") {
			t.Errorf("%q is signed", namespace)
		}
	}
}

func TestQueriesThatNeedMoreThanTheirText(t *testing.T) {
	queries := func(texts ...string) []span {
		spans := []span{answered}
		for i, text := range texts {
			spans = append(spans, database(uint64(i+2), 1, 2*i+1, 2*i+2, text))
		}
		return spans
	}
	const priced = "SELECT id FROM orders WHERE amount > get_price(id)"
	cut := ordersSQL + strings.Repeat(" ", 256-len(ordersSQL))
	runScenarios(t, []scenario{
		{"a user's function", queries(priced), []string{"a [agent:a db-span:orders output] [unreadable-sql]"}},
		{"an earlier search path", queries("SET search_path TO tenant", ordersSQL), []string{"a [agent:a db-span:orders db-span:tenant.orders output] []"}},
		{"a usual limit in an argument", []span{answered, tool(2, 1, 1, 2, "t", attrs{"q": cut})}, []string{"a [agent:a tool-sql:orders tool:t output] [truncated-sql]"}},
		{"one collection's name", []span{answered, database(2, 1, 1, 2, "").with("db.collection.name", "orders")}, []string{"a [agent:a db-span:orders output] [opaque-query]"}},
		{"a shard on an unknown platform", []span{answered, tool(2, 1, 1, 2, "t", "SELECT id FROM ga.events_20260101 WHERE id = 1")},
			[]string{"a [agent:a tool-sql:ga.events tool-sql:ga.events_20260101 tool:t output] [unreadable-sql]"}},
	})
	settings := compiler.Settings{Tools: map[string]compiler.Tool{"get_price": {Reads: []string{"orders"}}}}
	if doc := compileWith(settings, nil, queries(ordersSQL+"; "+priced)...); doc.Header.Gaps != nil || clears(doc, "orders", "cost") {
		t.Errorf("a described function: got %s", outline(doc))
	}
	onlyB := func(r compiler.Reference) (compiler.Asset, error) {
		if r.Table == "b.orders" {
			return compiler.Asset{URN: ordersURN}, nil
		}
		return compiler.Asset{}, nil
	}
	searching := queries("SET search_path TO a, b; " + ordersSQL)
	if doc := compileWith(compiler.Settings{}, onlyB, searching...); doc.Header.Gaps != nil || itemOf(t, doc, dbom.TypeDependency).URN != ordersURN {
		t.Errorf("candidates with a catalog: got %s", outline(doc))
	}
	if gaps := only(t, searching...).Header.Gaps; !slices.Equal(gaps, []string{"unreadable-sql"}) {
		t.Errorf("candidates with no catalog: got %v", gaps)
	}
}

func TestColumnsWithNoCatalog(t *testing.T) {
	for text, cleared := range map[string]bool{
		ordersSQL: true, "SELECT * FROM orders": false, "SELECT Coupon FROM orders": false, ordersSQL + "; SELECT * FROM orders": false,
	} {
		doc := only(t, answered, database(2, 1, 1, 2, text))
		if clears(doc, "orders", "coupon") != cleared || strings.Contains(sealed(t, []*dbom.Document{doc}), "net_total") {
			t.Errorf("%s: got %+v", text, itemOf(t, doc, dbom.TypeDependency))
		}
	}
}
