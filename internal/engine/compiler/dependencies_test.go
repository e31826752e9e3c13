package compiler_test

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

var answered = agent(1, 0, 0, 100, "a").with("gen_ai.output.messages", "Yes.")

func TestDependenciesInArguments(t *testing.T) {
	const sql = "SELECT id FROM shop.orders WHERE note = 'it''s'"
	const field = "urn:li:schemaField:(" + ordersURN + ",net_total)"
	const accented = "urn:li:dataset:(urn:li:dataPlatform:s3,bücher/😀,PROD)"
	for name, test := range map[string]struct {
		arguments any
		want      string
	}{
		"bare":                   {sql, "tool-sql:shop.orders tool:t output] []"},
		"a JSON string":          {strconv.Quote(sql), "tool-sql:shop.orders tool:t output] []"},
		"nested":                 {`{"a":[{"b":` + strconv.Quote(sql) + `}]}`, "tool-sql:shop.orders tool:t output] []"},
		"JSON in JSON":           {`{"args":[` + strconv.Quote(`{"q":`+strconv.Quote("-- c\n"+sql)+`}`) + `]}`, "tool-sql:shop.orders tool:t output] []"},
		"Python":                 {`{'limit': None, 'q': 'SELECT id FROM shop.orders WHERE a = \'x\''}`, "tool-sql:shop.orders tool:t output] []"},
		"structured":             {attrs{"steps": []any{attrs{"run": sql}}}, "tool-sql:shop.orders tool:t output] []"},
		"prose":                  {`{"q":"select a gift from Alice"}`, "tool:t output] [opaque-tool unreadable-sql]"},
		"cut in a name":          {`{"q":"SELECT o.id FROM shop.orders o JOIN shop.cus`, "tool-sql:shop.orders tool:t output] [truncated-content truncated-sql]"},
		"a URN in a sentence":    {"Is " + ordersURN + " fresh?", "tool-argument:" + ordersURN + " tool:t output] []"},
		"a URN as a key":         {`{"` + ordersURN + `":1}`, "tool-argument:" + ordersURN + " tool:t output] []"},
		"a field":                {`["` + field + `"]`, "tool-argument:" + ordersURN + " tool:t output] []"},
		"an escaped URN":         {`["urn:li:dataset:(urn:li:dataPlatform:s3,b\u00fccher\/\ud83d\ude00,PROD)"]`, "tool-argument:" + accented + " tool:t output] []"},
		"a dashboard":            {`["urn:li:dashboard:(looker,sales.1)"]`, "tool-argument:urn:li:dashboard:(looker,sales.1) tool:t output] []"},
		"a person is no asset":   {`["urn:li:corpuser:someone@example.com"]`, "tool:t output] [opaque-tool]"},
		"a URN that is cut":      {`["` + ordersURN[:60], "tool:t output] [opaque-tool truncated-content]"},
		"a term that may be cut": {`["urn:li:glossaryTerm:Reven`, "tool:t output] [opaque-tool truncated-content]"},
	} {
		if got := outline(only(t, answered, tool(2, 1, 1, 2, "t", test.arguments))); got != "a [agent:a "+test.want {
			t.Errorf("%s: got %s, want … %s", name, got, test.want)
		}
	}
}

func TestDependenciesFromSpans(t *testing.T) {
	store := func(system string, pairs ...any) span {
		return plain(3, 1, 1, 2).with("db.system.name", system).with(pairs...)
	}
	retrieval := plain(2, 1, 1, 5).with("gen_ai.operation.name", "retrieval", "gen_ai.retrieval.query.text", "q", "gen_ai.retrieval.documents", "[]")
	runScenarios(t, []scenario{
		{"the old conventions", []span{answered, plain(2, 1, 1, 2).with("db.system", "mysql", "db.statement", "SELECT 1 FROM `a b`")},
			[]string{"a [agent:a db-span:a b output] []"}},
		{"a collection", []span{answered, store("mongodb", "db.collection.name", "users", "db.query.text", `{"name":"x"}`)},
			[]string{"a [agent:a db-span:users output] []"}},
		{"a key-value store", []span{answered, store("redis", "db.query.text", "GET user:1")},
			[]string{"a [agent:a output] [opaque-query]"}},
		{"a procedure", []span{answered, database(2, 1, 1, 2, "CALL refresh_prices(1)")},
			[]string{"a [agent:a output] [unreadable-sql]"}},
		{"a transaction explains no tool", []span{answered, tool(2, 1, 1, 5, "t", "{}"), database(3, 2, 2, 3, "BEGIN")},
			[]string{"a [agent:a tool:t output] [opaque-tool]"}},
		{"a tool that hides its failed query",
			[]span{answered, tool(2, 1, 1, 5, "t", "SELECT a FROM gone WHERE b = 1"), database(3, 2, 2, 3, "SELECT a FROM gone WHERE b = ?").failing()},
			[]string{"a [agent:a tool-sql:gone!error tool:t db-span:gone!error output] []"}},
		{"a query as long as a cut value",
			[]span{answered, tool(2, 1, 1, 5, "t", `{"some":"value that is c`), database(3, 2, 2, 3, "SELECT x FROM a, shop.or")},
			[]string{"a [agent:a tool:t db-span:a output] [truncated-content truncated-sql]"}},
		{"a data source", []span{answered, retrieval.with("gen_ai.data_source.id", "handbook")},
			[]string{"a [agent:a data-source:handbook retrieval:handbook output] []"}},
		{"a retriever that names none", []span{answered, retrieval},
			[]string{"a [agent:a retrieval output] [opaque-retrieval]"}},
		{"a vector search inside one", []span{answered, retrieval, store("qdrant", "db.collection.name", "faq")},
			[]string{"a [agent:a db-span:faq retrieval:qdrant output] []"}},
		{"stated, with no call", []span{answered.with("dbom.dependency.urn", ordersURN)},
			[]string{"a [agent:a recorded:" + ordersURN + " output] []"}},
		{"stated wrongly", []span{answered, tool(2, 1, 1, 2, "t", "x").with("dbom.dependency.urn", "orders", "dbom.effect", "mild")},
			[]string{"a [agent:a tool:t output] [invalid-attribute opaque-tool unnamed-dependency]"}},
		{"stated to be none", []span{answered, tool(2, 1, 1, 2, "t", "x").with("dbom.reads_nothing", true)},
			[]string{"a [agent:a tool:t output] []"}},
	})
}

func TestConfiguredTools(t *testing.T) {
	configured := must(compiler.New(key, compiler.Settings{Tools: map[string]compiler.Tool{
		"report": {Effect: "read", Reads: []string{ordersURN}},
		"add":    {ReadsNothing: true},
	}}))
	facts, _ := configured.Reduce(request(answered, tool(2, 1, 1, 2, "report", "{}"), tool(3, 1, 3, 4, "add", "{}")))
	doc := must(configured.Compile(compiler.Group(facts)[0], nil))
	if got, want := outline(doc), "a [agent:a config:"+ordersURN+" tool:report tool:add output] []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if effect, state := itemOf(t, doc, dbom.TypeTool).Effect, itemOf(t, doc, dbom.TypeDependency).State; effect != "read" || state != "declared" {
		t.Errorf("got effect %q and state %q", effect, state)
	}
	for _, bad := range []compiler.Tool{{Effect: "mild"}, {Reads: []string{"urn:li:dataset:x"}}, {Reads: []string{"t"}, ReadsNothing: true}} {
		if _, err := compiler.New(key, compiler.Settings{Tools: map[string]compiler.Tool{"bad": bad}}); err == nil || !strings.Contains(err.Error(), `"bad"`) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}

func TestResolution(t *testing.T) {
	catalog := func(ref compiler.Reference) (compiler.Asset, error) {
		switch ref.Table {
		case "orders":
			if ref.Platform != "postgresql" {
				t.Errorf("got %+v", ref)
			}
			return compiler.Asset{URN: ordersURN, Columns: []string{"ID", "net_total", "note"}, Schema: strings.Repeat("ab", 32)}, nil
		case "twins":
			return compiler.Asset{}, compiler.ErrAmbiguous
		case "remote":
			return compiler.Asset{}, errors.New("down")
		}
		return compiler.Asset{}, nil
	}
	for sql, want := range map[string]string{
		"SELECT id FROM orders WHERE net_total > 1":   "true [ID net_total] complete []",
		"SELECT * FROM orders WHERE net_total > 1":    "true [net_total] partial []",
		`SELECT id FROM orders WHERE note = "Secret"`: "true [ID note] partial []",
		"SELECT id FROM absent":                       "false [] none []",
		"SELECT id FROM twins":                        "false [] none [ambiguous-table]",
		"SELECT id FROM remote":                       "false [] none [catalog-unavailable]",
	} {
		// Columns must survive storage, where only their tags are kept.
		stored := store(reduce(request(answered, database(2, 1, 1, 2, sql))))
		if strings.Contains(strings.ToLower(string(stored)), "secret") {
			t.Errorf("%s: a stored fact holds a misquoted value", sql)
		}
		doc := must(comp.Compile(compiler.Group(must(compiler.DecodeFacts(nil, stored)))[0], catalog))
		dep := itemOf(t, doc, dbom.TypeDependency)
		if got := fmt.Sprint(dep.URN == ordersURN && dep.Schema != "", dep.Columns, " ", dep.ColumnCoverage, " ", doc.Header.Gaps); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestWeakEvidenceMasksNoStrong(t *testing.T) {
	stated := func(s span, state, role string) span {
		return s.on("dbom.dependency", attrs{"dbom.dependency.urn": ordersURN, "dbom.dependency.state": state, "dbom.dependency.role": role})
	}
	call := tool(2, 1, 1, 2, "t", "x")
	for want, s := range map[string]span{
		"recorded observed":    stated(stated(call, "inferred", "input"), "observed", "input"),
		"recorded declared":    stated(stated(call, "inferred", "reference"), "declared", "input"),
		"tool-result inferred": stated(call, "inferred", "reference"),
	} {
		if dep := itemOf(t, only(t, answered, s), dbom.TypeDependency); dep.Via+" "+dep.State != want {
			t.Errorf("got %s %s, want %s", dep.Via, dep.State, want)
		}
	}
}

func TestStatedDependency(t *testing.T) {
	doc := only(t, answered, tool(2, 1, 1, 2, "t", ordersURN).on("dbom.dependency", attrs{
		"dbom.dependency.urn": ordersURN, "dbom.dependency.columns": []any{"b", "a"},
		"dbom.dependency.column_coverage": "complete", "dbom.dependency.role": "policy",
	}))
	dep := itemOf(t, doc, dbom.TypeDependency)
	if len(doc.Items) != 4 || dep.Via != "recorded" || dep.Role != "policy" || dep.ColumnCoverage != "complete" || !slices.Equal(dep.Columns, []string{"a", "b"}) {
		t.Errorf("got %s with %+v", outline(doc), dep)
	}
}

func TestACompilerNeedsARealKey(t *testing.T) {
	for _, none := range []*dbom.CommitmentKey{nil, {}} {
		if _, err := compiler.New(none, compiler.Settings{}); err == nil || !strings.Contains(err.Error(), "NewCommitmentKey") {
			t.Errorf("got %v", err)
		}
	}
}
