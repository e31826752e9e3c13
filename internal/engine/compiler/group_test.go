package compiler_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

const lost = 99 // a span that never arrives

func remote(s span) span { return s.edited(func(raw ptrace.Span) { raw.SetFlags(0x301) }) }

func step(id, parent uint64, from, to int) span {
	return plain(id, parent, from, to).with("gen_ai.operation.name", "agent_step")
}

func TestGrouping(t *testing.T) {
	const sql = "SELECT id FROM orders"
	runScenarios(t, []scenario{
		{"no call, no run", []span{agent(1, 0, 0, 9, "a"), plain(2, 1, 1, 2)}, nil},
		{"a query alone is no run", []span{database(1, 0, 0, 9, sql)}, nil},
		{"creating an agent is no run",
			[]span{plain(1, 0, 0, 9).with("gen_ai.operation.name", "create_agent", "gen_ai.agent.name", "a"), model(2, 1, 1, 2, "m")},
			[]string{"[model:m output] [no-agent-span]"}},
		{"a remote parent is not missing",
			[]span{remote(agent(1, lost, 0, 9, "a")), model(2, 1, 1, 2, "m")},
			[]string{"a [agent:a model:m output] []"}},
		{"a local parent is",
			[]span{agent(1, lost, 0, 9, "a"), model(2, 1, 1, 2, "m")},
			[]string{"a [agent:a model:m output] [missing-parent]"}},
		{"steps without their root are one run with no output",
			[]span{step(1, lost, 0, 4), model(2, 1, 1, 2, "m"), step(3, lost, 5, 9), tool(4, 3, 5, 9, "ask", "{}"),
				agent(5, 4, 6, 8, "sub"), model(6, 5, 6, 7, "n")},
			[]string{"[model:m tool:ask agent:sub model:n] [missing-parent no-agent-span]"}},
		{"a sub-agent that lost its parent marks the run around it",
			[]span{agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"), agent(3, lost, 3, 5, "sub"), model(4, 3, 3, 4, "n")},
			[]string{"a [agent:a model:m agent:sub model:n output] [missing-parent]"}},
		{"an unfinished second run does not vanish",
			[]span{agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"), model(3, lost, 20, 22, "n")},
			[]string{"a [agent:a model:m output] []", "[model:n] [missing-parent no-agent-span]"}},
		{"a workflow takes the name of its first agent",
			[]span{plain(1, 0, 0, 9).with("gen_ai.operation.name", "invoke_workflow", "gen_ai.workflow.name", "flow"),
				agent(2, 1, 1, 4, "a"), model(3, 2, 1, 3, "m"), agent(4, 1, 5, 8, "b"), model(5, 4, 5, 7, "n")},
			[]string{"a [agent:a model:m agent:b model:n output] []"}},
		{"a workflow with no agents keeps its own",
			[]span{plain(1, 0, 0, 9).with("gen_ai.operation.name", "invoke_workflow", "gen_ai.workflow.name", "flow"), model(2, 1, 1, 3, "m")},
			[]string{"flow [agent:flow model:m output] []"}},
		{"a gateway and its agent are one",
			[]span{agent(1, 0, 0, 9, "my-agent"), agent(2, 1, 1, 8, "my_agent"), model(3, 2, 1, 3, "m")},
			[]string{"my-agent [agent:my-agent model:m output] []"}},
		{"a query beside a run joins it",
			[]span{plain(1, 0, 0, 30), agent(2, 1, 1, 9, "a"), model(3, 2, 2, 3, "m"), database(4, 1, 4, 5, sql),
				agent(5, 1, 11, 19, "b"), model(6, 5, 12, 13, "m")},
			[]string{"a [agent:a model:m db-span:orders output] []", "b [agent:b model:m output] []"}},
		{"a query beside two runs is a gap in both",
			[]span{plain(1, 0, 0, 30), agent(2, 1, 1, 9, "a"), model(3, 2, 2, 3, "m"), database(4, 1, 4, 5, sql),
				agent(5, 1, 2, 19, "b"), model(6, 5, 12, 13, "m")},
			[]string{"a [agent:a model:m output] [unattributed-call]", "b [agent:b model:m output] [unattributed-call]"}},
		{"a query between runs can only have shaped the later",
			[]span{plain(1, 0, 0, 30), agent(2, 1, 1, 5, "a"), model(3, 2, 2, 3, "m"), database(4, 1, 7, 8, sql),
				agent(5, 1, 11, 19, "b"), model(6, 5, 12, 13, "m")},
			[]string{"a [agent:a model:m output] []", "b [db-span:orders agent:b model:m output] []"}},
		{"a model call after the run is a gap",
			[]span{plain(1, 0, 0, 30), agent(2, 1, 1, 5, "a"), model(3, 2, 2, 3, "m"), model(4, 1, 7, 8, "n")},
			[]string{"a [agent:a model:m output] [unattributed-call]"}},
		{"a failed run has no answer",
			[]span{agent(1, 0, 0, 9, "a").failing(), model(2, 1, 1, 2, "m")},
			[]string{"a [agent:a!error model:m] []"}},
	})
}

func TestDuplicateReports(t *testing.T) {
	root := agent(1, 0, 0, 100, "a")
	mcp := func(s span, kind ptrace.SpanKind) span {
		return s.with("mcp.method.name", "tools/call").edited(func(raw ptrace.Span) { raw.SetKind(kind) })
	}
	const sql = `{"q":"SELECT id FROM orders"}`
	runScenarios(t, []scenario{
		{"nested model spans", []span{root, model(2, 1, 1, 9, "openai/gpt-4o"), plain(3, 2, 1, 9), model(4, 3, 2, 8, "gpt-4o-2024-08-06")},
			[]string{"a [agent:a model:openai/gpt-4o output] []"}},
		{"another model inside a call", []span{root, model(2, 1, 1, 9, "gpt-4o"), model(3, 2, 2, 3, "gpt-4o-mini")},
			[]string{"a [agent:a model:gpt-4o model:gpt-4o-mini output] []"}},
		{"a retry inside a call", []span{root, model(2, 1, 1, 9, "m"), model(3, 2, 2, 3, "m").failing(), model(4, 2, 4, 8, "m")},
			[]string{"a [agent:a model:m model:m!error output] []"}},
		{"one response id", []span{root, model(2, 1, 1, 9, "m").with("gen_ai.response.id", "r"), model(3, 1, 2, 8, "m").with("gen_ai.response.id", "r")},
			[]string{"a [agent:a model:m output] []"}},
		{"a cached response", []span{root, model(2, 1, 1, 9, "m").with("gen_ai.response.id", "r"), model(3, 1, 12, 18, "m").with("gen_ai.response.id", "r")},
			[]string{"a [agent:a model:m model:m output] []"}},
		{"parallel calls", []span{root, model(2, 1, 1, 9, "m"), model(3, 1, 2, 8, "m")},
			[]string{"a [agent:a model:m model:m output] []"}},
		{"parallel calls, each seen twice with no id",
			[]span{root, model(2, 1, 1, 9, "m"), model(3, 1, 1, 9, "m"), model(4, 1, 2, 8, "m").in("client"), model(5, 1, 2, 8, "m").in("client")},
			[]string{"a [agent:a model:m model:m output] []"}},
		{"framework, MCP client and MCP server",
			[]span{root, tool(2, 1, 1, 9, "warehouse_query", nil), mcp(tool(3, 2, 2, 8, "query", nil), ptrace.SpanKindClient),
				mcp(tool(4, 3, 3, 7, "query", sql), ptrace.SpanKindServer).with("error.type", "tool_error"), model(5, 1, 10, 11, "m")},
			[]string{"a [agent:a tool-sql:orders!error tool:warehouse_query!error model:m output] []"}},
		{"a tool that calls itself", []span{root, tool(2, 1, 1, 9, "t", sql), tool(3, 2, 2, 8, "t", sql), model(5, 1, 10, 11, "m")},
			[]string{"a [agent:a tool-sql:orders tool:t tool-sql:orders tool:t model:m output] []"}},
	})
}

func TestContradictionRefusesOneRun(t *testing.T) {
	good := []span{agent(10, 0, 50, 59, "good"), model(11, 10, 51, 52, "m")}
	for name, test := range map[string]struct {
		spans []span
		want  string
	}{
		"one id, two contents": {
			[]span{agent(1, 0, 0, 9, "a"), tool(2, 1, 1, 2, "t", "yes"), tool(2, 1, 1, 2, "t", "no")}, "two different spans have the id 0000000000000002"},
		"one id, two names": {
			[]span{agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"), plain(3, 1, 1, 2), {id: 3, parent: 1, from: 1, to: 2, name: "other"}}, "two different spans"},
		"a cycle":        {[]span{agent(1, 2, 0, 9, "a"), model(2, 1, 1, 2, "m")}, "its own ancestor"},
		"its own parent": {[]span{agent(1, 1, 0, 9, "a"), model(2, 1, 1, 2, "m")}, "its own ancestor"},
	} {
		t.Run(name, func(t *testing.T) {
			runs := compiler.Group(reduce(request(slices.Concat(test.spans, good)...)))
			if len(runs) != 2 {
				t.Fatalf("got %d runs", len(runs))
			}
			var refusal *compiler.ContradictionError
			if _, err := comp.Compile(runs[0], nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), test.want) ||
				!strings.Contains(err.Error(), testTrace.String()) {
				t.Errorf("got %v, want a refusal that says %q", err, test.want)
			}
			if _, err := comp.Compile(runs[1], nil); err != nil {
				t.Errorf("the good run: %v", err)
			}
		})
	}
}

func TestWaiting(t *testing.T) {
	for name, test := range map[string]struct {
		spans []span
		want  bool
	}{
		"a whole run":                   {[]span{agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m")}, false},
		"under a request":               {[]span{remote(plain(3, lost, 0, 9)), agent(1, 3, 0, 9, "a"), model(2, 1, 1, 2, "m")}, false},
		"before the request has ended":  {[]span{agent(1, 3, 0, 9, "a"), model(2, 1, 1, 2, "m")}, true},
		"a finished step":               {[]span{step(1, lost, 0, 9), model(2, 1, 1, 2, "m")}, true},
		"a remote sub-agent of one too": {[]span{model(5, lost, 0, 1, "m"), remote(agent(1, 98, 5, 9, "a")), model(2, 1, 6, 7, "m")}, true},
	} {
		for _, run := range compiler.Group(reduce(request(test.spans...))) {
			if run.Waiting() != test.want {
				t.Errorf("%s: run %s has Waiting() = %v", name, run.SpanID(), run.Waiting())
			}
		}
	}
}

func TestFollow(t *testing.T) {
	top, root, first, second := plain(9, 0, 0, 20), agent(1, 9, 0, 9, "a"), model(2, 1, 1, 2, "m"), model(3, 1, 3, 4, "m")
	group := func(spans ...span) *compiler.Run { return compiler.Group(reduce(request(spans...)))[0] }
	for name, test := range map[string]struct {
		before, now []span
		want        string
	}{
		"the same again":         {[]span{top, root, first}, []span{first, top, root, first}, "known"},
		"a part again":           {[]span{top, root, first, second}, []span{second}, "known"},
		"a span of no account":   {[]span{top, root, first}, []span{top, root, first, plain(7, 2, 1, 2)}, "known"},
		"one more call":          {[]span{top, root, first}, []span{top, root, first, second}, "amends"},
		"the root at last":       {[]span{first}, []span{top, root, first}, "amends"},
		"the request at last":    {[]span{root, first}, []span{top, root, first}, "amends"},
		"without the request":    {[]span{top, root, first}, []span{root, first}, "known"},
		"another run":            {[]span{top, root, first}, []span{top, agent(5, 9, 10, 12, "b"), model(6, 5, 10, 11, "m")}, "new"},
		"late, and not complete": {[]span{top, root, first}, []span{top, root, second}, "late-spans"},
		"a changed span":         {[]span{top, root, first}, []span{top, root, model(2, 1, 1, 2, "other")}, "refused"},
	} {
		run := group(test.now...)
		known, amends, err := run.Follow([][]byte{group(test.before...).Fingerprint()})
		got := "new"
		switch {
		case err != nil:
			got = "refused"
		case known == 0:
			got = "known"
		case slices.Equal(amends, []int{0}):
			got = "amends"
		case slices.Contains(must(comp.Compile(run, nil)).Header.Gaps, "late-spans"):
			got = "late-spans"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestUnreadableSpansLeaveAGap(t *testing.T) {
	facts := append(reduce(request(agent(1, 0, 0, 9, "a"), model(2, 1, 1, 2, "m"))), compiler.Unreadable(testTrace), compiler.Unreadable(testTrace))
	if gaps := compileFacts(t, facts)[0].Header.Gaps; !slices.Equal(gaps, []string{"unreadable-spans"}) {
		t.Errorf("got %v", gaps)
	}
}

func TestDeepAndWideRuns(t *testing.T) {
	const n = 20_000
	spans := []span{agent(1, 0, 0, n, "a")}
	for i := uint64(2); i < n; i += 2 {
		spans = append(spans, plain(i, max(1, i-2), 0, n), tool(i+1, i, 1, 2, "t", "x"))
	}
	tools := slices.DeleteFunc(only(t, spans...).Items, func(item dbom.Item) bool { return item.Type != dbom.TypeTool })
	if len(tools) != len(spans)/2 {
		t.Errorf("got %d tools, want %d", len(tools), len(spans)/2)
	}
}
