package compiler_test

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestInstructions(t *testing.T) {
	const text = "Never \"refund\"."
	for name, attributes := range map[string][]any{
		"parts":    {"gen_ai.system_instructions", `[{"type":"text","content":"Never \"refund\"."}]`},
		"plain":    {"gen_ai.system_instructions", text},
		"message":  {"gen_ai.input.messages", `[{"content":"Never \"refund\".","role":"system"}]`},
		"request":  {"gen_ai.input.messages", `{"system":[{"type":"text","text":"Never \"refund\"."}],"messages":[]}`},
		"numbered": {"llm.input_messages.0.message.role", "developer", "llm.input_messages.0.message.content", text},
	} {
		doc := only(t, answered, model(2, 1, 1, 2, "m").with(attributes...))
		if got := itemOf(t, doc, dbom.TypeModel).Instructions; got != key.Instructions(text) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestPrompts(t *testing.T) {
	v7 := func(s span) span { return s.with("gen_ai.prompt.name", "refunds", "gen_ai.prompt.version", 7) }
	doc := only(t, v7(answered), v7(model(2, 1, 1, 2, "m")), plain(3, 1, 3, 4).with("dbom.prompt.name", "tone"))
	var got []string
	for _, item := range itemsOf(doc, dbom.TypePrompt) {
		got = append(got, fmt.Sprint(item.Name, "@", item.Version, " ", item.Ended.Sub(item.Started)))
	}
	if want := []string{"refunds@7 1ms", "tone@ 1ms"}; !slices.Equal(sorted(got), want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func sorted(values []string) []string { return slices.Sorted(slices.Values(values)) }

func documentKeys(names ...string) (keys []string) {
	for _, name := range names {
		keys = append(append(keys, key.Document(name)), usage.SpellingKeys(key, name)...)
	}
	return slices.Compact(sorted(keys))
}

func TestDocuments(t *testing.T) {
	both := documentKeys("policy", "kb/policy.md")
	for name, test := range map[string]struct {
		attributes []any
		keys       []string
		coverage   string
	}{
		"a list":    {[]any{"gen_ai.retrieval.documents", `[{"id":"policy","metadata":{"source":"kb/policy.md"}}]`}, both, "complete"},
		"numbered":  {[]any{"retrieval.documents.0.document.id", "policy", "retrieval.documents.0.document.metadata", `{"source":"kb/policy.md"}`}, both, "complete"},
		"one no id": {[]any{"gen_ai.retrieval.documents", `[{"id":"policy"},{"content":"x"}]`}, documentKeys("policy"), "partial"},
		"no result": {[]any{"gen_ai.retrieval.documents", `[]`}, nil, "complete"},
		"not shown": {nil, nil, "none"},
	} {
		search := plain(2, 1, 1, 2).with("gen_ai.operation.name", "retrieval").with(test.attributes...)
		item := itemOf(t, compileWith(compiler.Settings{}, nil, answered, search), dbom.TypeRetrieval)
		if !slices.Equal(item.Keys, test.keys) || item.KeyCoverage != test.coverage {
			t.Errorf("%s: got %q, %s", name, item.Keys, item.KeyCoverage)
		}
	}
}

func TestLinks(t *testing.T) {
	const followed = "0123456789abcdef0123456789abcdef"
	history := `[{"role":"assistant","tool_calls":[{"id":"old","function":{"name":"t"}}]},{"role":"tool","tool_call_id":"old"}]`
	doc := compileWith(compiler.Settings{}, nil,
		plain(9, 0, 0, 200).with("session.id", "thread-1", "dbom.follows", strings.ToUpper(followed)),
		agent(1, 9, 1, 100, "a").with("dbom.follows_ref", 17),
		asking(2, 2, 3, "t", "{}").with("gen_ai.input.messages", history), tool(3, 1, 4, 5, "t", "x"), client(plain(4, 3, 4, 5)),
		client(plain(5, 3, 4, 5).with("db.system.name", "postgresql")).named("pg.connect"))
	want := map[string][]string{
		dbom.LinkConversation: {key.Conversation("thread-1")}, dbom.LinkFollows: {followed}, dbom.LinkFollowsRef: {key.Ref("17")},
		dbom.LinkHistory: {key.Call("old")}, dbom.LinkEarlierTurns: nil, dbom.LinkAnchor: {spanID(4).String(), spanID(9).String()},
	}
	if got := links(doc); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if got := itemOf(t, doc, dbom.TypeTool).CallID; got != key.Call("c2") {
		t.Errorf("got the call id %q", got)
	}
}

func TestEarlierTurns(t *testing.T) {
	const turns = `[{"role":"user","content":"a"},{"role":"assistant","content":"b"},{"role":"user","content":"c"}]`
	later := model(3, 1, 5, 6, "m").with("gen_ai.input.messages", turns)
	examples := compiler.Settings{Agents: map[string]compiler.Agent{"a": {OpensWithExamples: true}}}
	for name, test := range map[string]struct {
		doc  *dbom.Document
		want bool
	}{
		"in the first call": {only(t, answered, later), true},
		"the run's own":     {only(t, answered, model(2, 1, 1, 2, "m"), later), false},
		"fixed examples":    {compileWith(examples, nil, answered, later), false},
	} {
		if _, got := links(test.doc)[dbom.LinkEarlierTurns]; got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestReadsAndWrites(t *testing.T) {
	memory := func(id uint64, operation string) span {
		return plain(id, 1, int(id), int(id)).with("gen_ai.operation.name", operation, "gen_ai.memory.store.id", "prefs")
	}
	doc := only(t, answered, memory(2, "search_memory"), memory(3, "update_memory"),
		database(4, 1, 4, 4, "INSERT INTO log (a) VALUES (1)"), database(5, 1, 5, 5, "UPDATE orders SET a = a + 1"))
	var got []string
	for _, item := range itemsOf(doc, dbom.TypeDependency) {
		got = append(got, fmt.Sprint(item.Via, " ", item.Name, item.Table, " ", item.Access, " ", item.Started.Sub(doc.Header.Started)))
	}
	if want := []string{"memory prefs  2ms", "memory prefs write 3ms", "db-span log write 4ms", "db-span orders read-write 5ms"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDecisionsAndPauses(t *testing.T) {
	for stated, want := range map[[2]string]string{
		{"accept", "user_temporary"}: "allowed person", {"accept", "config"}: "allowed rule", {"reject", "user_reject"}: "refused person",
	} {
		blocked := plain(3, 2, 1, 2).with("span.type", "tool.blocked_on_user", "decision", stated[0], "source", stated[1])
		item := itemOf(t, only(t, answered, tool(2, 1, 1, 5, "t", "x"), blocked), dbom.TypeTool)
		if got := item.Decision + " " + item.DecidedBy; got != want {
			t.Errorf("%s: got %s", stated, got)
		}
	}
	interrupt := plain(3, 1, 3, 4).on("exception", attrs{"exception.type": "langgraph.errors.GraphInterrupt"})
	if got := outline(only(t, answered, asking(2, 1, 2, "refund", "{}"), interrupt)); got != "a [agent:a model:m pause output] []" {
		t.Errorf("got %s", got)
	}
}

func TestLabelIsKeptOutOfSight(t *testing.T) {
	const label = "Order 1742 of Jane"
	stored := store(reduce(request(plain(9, 0, 0, 200).with("dbom.label", label), agent(1, 9, 1, 9, "a"), model(2, 1, 2, 3, "m"))))
	facts := must(compiler.DecodeFacts(nil, stored))
	if got := comp.Label(compiler.Group(facts)[0]); got != label {
		t.Errorf("got %q", got)
	}
	if all := string(stored) + outcome(facts); strings.Contains(all, "Jane") || strings.Contains(all, hex.EncodeToString([]byte("Jane"))) {
		t.Error("a fact or a receipt holds the label")
	}
	stranger := must(compiler.New(must(dbom.NewCommitmentKey(make([]byte, 32))), compiler.Settings{}))
	if got := stranger.Label(compiler.Group(facts)[0]); got != "" {
		t.Errorf("another key reads %q", got)
	}
}
