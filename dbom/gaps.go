package dbom

// gaps maps each reason code to what is missing and how to supply it.
var gaps = map[string][2]string{
	"no-agent-span": {"the calls have no agent span above them",
		"wrap each run in a span with gen_ai.operation.name=invoke_agent and gen_ai.agent.name"},
	"missing-parent": {"a parent span never arrived, so the run may be incomplete",
		"end every span and flush the tracer provider before exit, and include all files of the trace"},
	"unattributed-call": {"a call in the trace could not be tied to one run",
		"make the agent's span the active context while it calls models, tools and databases"},
	"unreadable-spans": {"part of the input that held spans of this trace could not be read",
		"repair or export the file again, then compile it again"},
	"late-spans": {"some spans of the run came too late, or were too many, to be sealed with the others",
		"wait for an amendment if spans are still coming, or compile the whole trace from a file"},
	"content-not-captured": {"some inputs or outputs were not recorded, so they have no commitment",
		"turn on content capture in the instrumentation, or set dbom.input.digest and dbom.output.digest"},
	"truncated-content": {"a recorded value was cut short",
		"raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT in the application"},
	"dropped-attributes": {"the application's SDK dropped attributes or events",
		"raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and OTEL_SPAN_EVENT_COUNT_LIMIT in the application"},
	"truncated-sql": {"a query was cut short, so tables may be missing",
		"raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and the database instrumentation's own limit"},
	"unreadable-sql": {"a query may use tables that it does not name",
		"state them with dbom.dependency.table on the span, or describe the query's own functions under tools: in config.yaml"},
	"opaque-tool": {"a tool does not show what data it used",
		"describe it under tools: in config.yaml, or set dbom.dependency.urn on its span"},
	"opaque-retrieval": {"a retriever does not show what it searched",
		"set gen_ai.data_source.id on its span, or describe it under tools: in config.yaml"},
	"opaque-query": {"a database call does not show every table or collection that it used",
		"have the instrumentation record db.query.text, or state them with dbom.dependency.table"},
	"opaque-service": {"the run called a service or a remote agent, which may read anything",
		"describe it by its host or name under tools: in config.yaml"},
	"unrecorded-call": {"a model asked for a tool, or may have, and nothing shows which",
		"turn on content capture in the instrumentation, or give each tool call a span with gen_ai.operation.name=execute_tool"},
	"unrecorded-model": {"a model was asked, or may have been, and no span records that call",
		"turn on the instrumentation of each model client that the application uses"},
	"unknown-span": {"a span looks like a call, in terms that this version does not know",
		"upgrade Counterfoil, or give the span a gen_ai.operation.name from the conventions"},
	"unknown-schema-url": {"spans follow conventions that this version does not know",
		"upgrade Counterfoil, or convert the spans with the Collector's schema processor"},
	"sampled": {"the trace was sampled, so other runs have no receipt",
		"send agent traces through a pipeline with no sampling"},
	"invalid-times": {"a span has no start time, ends before it starts, or is dated far in the future",
		"check the application's clock and any code that sets span times"},
	"invalid-attribute": {"a dbom.* or glassbox.* attribute has a value that is not allowed",
		"compare the span's attributes with docs/reference/dialects.md"},
	"unnamed-dependency": {"a dependency has no usable name",
		"state it with dbom.dependency.urn or dbom.dependency.table"},
	"ambiguous-table": {"a table matches several assets in the catalog",
		"set the platform, database or environment under catalog: in config.yaml"},
	"catalog-unavailable": {"the catalog could not be read, so tables were not resolved",
		"check the connection with counterfoil doctor"},
	"unknown-fact": {"a gate's rule needed a fact that could not be read, so it counted as met",
		"check the catalog with counterfoil doctor"},
	"rule-error": {"a gate's rule failed on the facts, so it counted as met",
		"correct the rule, and try it with counterfoil gate test"},
}

// DescribeGap says what a reason code in [Header.Gaps] means and which step
// would close the gap. Both are empty for a code that this version does not
// know.
func DescribeGap(code string) (meaning, remedy string) {
	gap := gaps[code]
	return gap[0], gap[1]
}
