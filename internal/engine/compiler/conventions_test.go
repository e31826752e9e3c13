package compiler_test

import (
	"slices"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

func (s span) named(name string) span { s.name = name; return s }

func operation(id, parent uint64, from, to int, name string) span {
	return plain(id, parent, from, to).with("gen_ai.operation.name", name)
}

func inferred(id, parent uint64, from, to int, kind, name string) span {
	return plain(id, parent, from, to).named(name).with("openinference.span.kind", kind, "input.value", "in", "output.value", "out")
}

// The spans have the shapes that each framework's source or manual gives.
func TestFrameworksOutsideTheCorpus(t *testing.T) {
	const sql = `{"q":"SELECT id FROM orders"}`
	spring := func(id, parent uint64, from, to int, kind string) span {
		return operation(id, parent, from, to, "framework").with("spring.ai.kind", kind)
	}
	llm := func(id, parent uint64, from, to int, name string) span {
		return inferred(id, parent, from, to, "LLM", name).with("llm.model_name", "m")
	}
	runScenarios(t, []scenario{
		{"Semantic Kernel's operation names",
			[]span{answered, model(2, 1, 1, 2, "m").with("gen_ai.operation.name", "chat.streaming_completions")},
			[]string{"a [agent:a model:m output] []"}},
		{"a private operation named as model calls are",
			[]span{answered, model(2, 1, 1, 2, "m").with("gen_ai.operation.name", "image").named("image m")},
			[]string{"a [agent:a model:m output] []"}},
		{"a private operation that runs a tool",
			[]span{answered, tool(2, 1, 1, 2, "t", sql).with("gen_ai.operation.name", "mcp_tool_call")},
			[]string{"a [agent:a tool-sql:orders tool:t output] []"}},
		{"Spring AI",
			[]span{spring(1, 0, 0, 20, "chat_client"), spring(2, 1, 1, 19, "advisor"),
				operation(3, 2, 2, 3, "embedding").with("gen_ai.request.model", "e"), model(4, 2, 4, 18, "m"),
				spring(5, 4, 5, 6, "tool_call").with("spring.ai.tool.definition.name", "t",
					"spring.ai.tool.call.arguments", sql, "spring.ai.tool.call.result", "1")},
			[]string{"[model:e model:m tool-sql:orders tool:t output] []"}},
		{"OpenLIT's vector search",
			[]span{answered, operation(2, 1, 1, 2, "vectordb").with("db.system.name", "pinecone", "db.operation.name", "QUERY")},
			[]string{"a [agent:a retrieval:pinecone output] [content-not-captured opaque-retrieval]"}},
		{"the OpenAI Agents instrumentation's default name",
			[]span{operation(1, 0, 0, 9, "invoke_agent").named("Agent workflow"), agent(2, 1, 1, 8, "Triage"),
				operation(3, 2, 2, 7, "unknown").with("gen_ai.agent.name", "OpenAI Agent"), model(4, 3, 3, 4, "m")},
			[]string{"Triage [agent:Triage model:m output] []"}},
		{"LlamaIndex's span for every method",
			[]span{answered, llm(2, 1, 1, 2, "OpenAI._prepare_chat_with_tools"), llm(3, 1, 3, 4, "OpenAI.achat"),
				inferred(4, 1, 5, 8, "TOOL", "FunctionTool.__call__").with("tool.name", "t", "input.value", sql),
				inferred(5, 4, 6, 7, "TOOL", "FunctionTool.call").with("tool.name", "t", "input.value", sql),
				inferred(6, 1, 10, 13, "RETRIEVER", "Index.retrieve"), inferred(7, 6, 11, 12, "RETRIEVER", "Index._retrieve")},
			[]string{"a [agent:a model:m tool-sql:orders tool:t retrieval:Index.retrieve output] [opaque-retrieval]"}},
		{"CrewAI",
			[]span{inferred(1, 0, 0, 9, "CHAIN", "Crew_1.kickoff"),
				inferred(2, 1, 1, 8, "AGENT", "Data Analyst._execute_core").with("graph.node.id", "Data Analyst"), llm(3, 2, 2, 3, "completion")},
			[]string{"Data Analyst [agent:Data Analyst model:m output] []"}},
		{"Bedrock's action groups",
			[]span{answered, inferred(2, 1, 1, 2, "TOOL", "action_group").with("tool.name", "t", "input.value", nil,
				"llm.input_messages.0.message.tool_calls.0.tool_call.function.arguments", sql)},
			[]string{"a [agent:a tool-sql:orders tool:t output] []"}},
		{"an agent with numbered messages",
			[]span{answered.with("gen_ai.prompt.0.role", "user"), model(2, 1, 1, 2, "m")},
			[]string{"a [agent:a model:m output] []"}},
		{"an agent that lost its operation name",
			[]span{answered.named("invoke_agent a").with("gen_ai.operation.name", nil, "gen_ai.request.model", "m", "gen_ai.system", "p"), model(2, 1, 1, 2, "m")},
			[]string{"a [agent:a model:m output] []"}},
		{"baggage copied onto a query",
			[]span{answered, tool(2, 1, 1, 5, "t", "{}"), database(3, 2, 2, 3, "SELECT id FROM orders").with("gen_ai.tool.name", "t")},
			[]string{"a [agent:a tool:t db-span:orders output] []"}},
		{"a data source on a span with no operation",
			[]span{answered, plain(2, 1, 1, 2).with("gen_ai.data_source.id", "handbook")},
			[]string{"a [agent:a data-source:handbook output] []"}},
		{"an evaluation in attributes",
			[]span{answered, model(2, 1, 1, 2, "m"), plain(3, 1, 3, 4).with("gen_ai.evaluation.name", "tone")},
			[]string{"a [agent:a model:m evaluation:tone output] []"}},
		{"an empty error type",
			[]span{answered, model(2, 1, 1, 2, "m").with("error.type", "")},
			[]string{"a [agent:a model:m output] []"}},
	})
}

func TestQueriesWithoutTheirText(t *testing.T) {
	query := func(pairs ...any) []span {
		return []span{answered, plain(2, 1, 1, 2).with("db.system.name", "postgresql").with(pairs...)}
	}
	named := func(name string) []span { return []span{answered, query()[1].named(name)} }
	runScenarios(t, []scenario{
		{"a summary", query("db.query.summary", "INSERT shipments SELECT shop.orders customers"),
			[]string{"a [agent:a db-span:shipments db-span:shop.orders db-span:customers output] [opaque-query]"}},
		{"a summary in the application's words", query("db.query.summary", "SELECT gifts for Alice"),
			[]string{"a [agent:a output] [opaque-query]"}},
		{"text that a Collector removed", named("pg.query:SELECT shop"), []string{"a [agent:a output] [opaque-query]"}},
		{"a connection", named("pg-pool.connect"), nil},
		{"masked text beside a table", query("db.query.text", "****", "db.collection.name", "orders"),
			[]string{"a [agent:a db-span:orders output] [unreadable-sql]"}},
		{"DynamoDB", query("db.system.name", "aws.dynamodb", "aws.dynamodb.table_names", []any{"carts"}),
			[]string{"a [agent:a db-span:carts output] []"}},
	})
}

func TestOperationsOnACollection(t *testing.T) {
	const read, write, both = "", dbom.AccessWrite, dbom.AccessReadWrite
	for _, c := range []struct {
		system, operation, statement, access string
		opaque                               bool
	}{
		{"mongodb", "", "find", read, false},
		{"mongodb", "", "insert", write, false},
		{"mongodb", "", "update [{'q': {'id': 7}}]", both, false},
		{"mongodb", "findAndModify", "", both, false},
		{"mongodb", "bulkWrite", "", both, false},
		{"mongodb", "", "aggregate", read, true},
		{"mongodb", "aggregate", `{"aggregate":"?","pipeline":"?"}`, read, true},
		{"mongodb", "aggregate", `[{"$match":"?"},{"$group":{"x":{"$mergeObjects":"?"}}}]`, read, false},
		{"mongodb", "aggregate", `[{"$match":"?"},{"$merge":"?"}]`, read, true},
		{"aws.dynamodb", "BatchGetItem", "", read, false},
		{"aws.dynamodb", "PutItem", "", write, false},
		{"aws.dynamodb", "TransactWriteItems", "", both, false},
		{"elasticsearch", "index", "", write, false},
		{"elasticsearch", "bulk", "", both, false},
		{"qdrant", "search", "", read, false},
		{"qdrant", "set_payload", "", both, false},
	} {
		call := plain(2, 1, 1, 2).with("db.system.name", c.system, "db.collection.name", "orders", "db.operation.name", c.operation, "db.query.text", c.statement)
		doc := only(t, answered, call)
		if got := itemOf(t, doc, dbom.TypeDependency).Access; got != c.access || slices.Contains(doc.Header.Gaps, "opaque-query") != c.opaque {
			t.Errorf("%+v has the access %q and the gaps %v", c, got, doc.Header.Gaps)
		}
	}
}

func TestAJudgeGivesNoAnswer(t *testing.T) {
	for name, judge := range map[string]span{
		"OpenInference": inferred(3, 1, 3, 8, "GUARDRAIL", "no rude words"),
		"GenAI":         operation(3, 1, 3, 8, "guardrail_check"),
	} {
		doc := only(t, agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"), judge, model(4, 3, 4, 5, "judge"))
		if got := itemOf(t, doc, dbom.TypeOutput).SpanID; got != spanID(2).String() {
			t.Errorf("%s: the output is that of span %s", name, got)
		}
	}
}

func TestCutsAreToldByBrackets(t *testing.T) {
	call := tool(2, 1, 1, 2, "t", `{"steps":[{"q":"SELECT id FROM orders"}]}`)
	runScenarios(t, []scenario{
		{"cut after an inner object", []span{answered, tool(2, 1, 1, 2, "t", `{"steps":[{"q":"SELECT id FROM orders"}`)},
			[]string{"a [agent:a tool-sql:orders tool:t output] [truncated-content]"}},
		{"words after whole JSON", []span{answered, call.with("gen_ai.tool.call.result", `[{"id":1}] (1 row)`)},
			[]string{"a [agent:a tool-sql:orders tool:t output] []"}},
	})
}
