package compiler_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

type frameworkTruth struct {
	Agent, Conversation string
	Tools               []string
	ModelCalls          int `json:"model_calls"`
	Tokens              struct {
		Input, Output int64
		Cached        int64 `json:"cached_input"`
	}
	ShownIn         map[string]string `json:"shown_in"`
	Queries         map[string]string
	AllQueriesShown bool `json:"all_queries_shown"`
}

func readJSON[T any](path ...string) (value T) {
	must(0, json.Unmarshal(must(os.ReadFile(testenv.Path(path...))), &value))
	return value
}

func frameworkFacts(name string) (facts []compiler.Fact) {
	for _, path := range must(filepath.Glob(testenv.Path("testdata", "frameworks", name, "capture", "traces-*"))) {
		for traces, err := range otlp.Read(strings.NewReader(string(must(os.ReadFile(path))))) {
			facts = append(facts, reduce(must(traces, err))...)
		}
	}
	return facts
}

// clears reports whether a receipt shows, with no catalog, that a column was not used.
func clears(doc *dbom.Document, table, column string) bool {
	return usage.HidingGaps(doc.Header.Gaps) == nil && !slices.ContainsFunc(doc.Items, func(item dbom.Item) bool {
		return item.Type == dbom.TypeDependency && usage.Key(item.Table) == table &&
			(item.KeyCoverage != "complete" || slices.Contains(item.Keys, key.Column(column)))
	})
}

func itemsOf(doc *dbom.Document, itemType string) []dbom.Item {
	return slices.DeleteFunc(slices.Clone(doc.Items), func(item dbom.Item) bool { return item.Type != itemType })
}

// links returns the keys of each link item.
func links(doc *dbom.Document) map[string][]string {
	found := map[string][]string{}
	for _, item := range itemsOf(doc, dbom.TypeLink) {
		found[item.Via] = item.Keys
	}
	return found
}

func TestFrameworks(t *testing.T) {
	scenario := readJSON[struct {
		Queries map[string]struct {
			Table   string
			Columns []string
		}
		Unused   map[string]string
		Canaries []string
	}]("testdata", "frameworks", "scenario.json")
	for _, name := range []string{
		"adk", "adk-no-content", "agent-framework", "agent-framework-no-content", "agno", "autogen", "crewai", "dspy", "langgraph",
		"langgraph-in-request", "litellm", "openai", "openai-no-content", "openai-agents", "openai-agents-streaming", "openlit", "pydantic-ai",
	} {
		t.Run(name, func(t *testing.T) {
			want := readJSON[frameworkTruth]("testdata", "frameworks", name, "expected.json")
			facts := frameworkFacts(name)
			docs := compileFacts(t, must(compiler.DecodeFacts(nil, store(facts))))
			if len(docs) != 1 {
				t.Fatalf("got %d runs", len(docs))
			}
			doc := docs[0]
			t.Log(outline(doc))
			checkCalls(t, doc, &want)
			for _, query := range scenario.Queries {
				for _, column := range query.Columns {
					if clears(doc, query.Table, column) {
						t.Errorf("%s.%s was used, and is cleared", query.Table, column)
					}
				}
			}
			for table, column := range scenario.Unused {
				if want.AllQueriesShown && want.Queries["run_sql"] != "logs" && !clears(doc, table, column) {
					t.Errorf("%s.%s was not used, and is not cleared", table, column)
				}
			}
			for _, canary := range scenario.Canaries {
				if strings.Contains(sealed(t, docs)+string(store(facts)), canary) {
					t.Errorf("a receipt or a fact holds %q", canary)
				}
			}
		})
	}
}

func checkCalls(t *testing.T, doc *dbom.Document, want *frameworkTruth) {
	t.Helper()
	inSpans := func(fact string) bool { return want.ShownIn[fact] == "spans" || want.ShownIn[fact] == "messages" }
	var input, output, cached int64
	models := itemsOf(doc, dbom.TypeModel)
	for _, item := range models {
		input, output, cached = input+item.InputTokens, output+item.OutputTokens, cached+item.CachedTokens
		if inSpans("system_prompt") && (item.Instructions == "" || item.Instructions != models[0].Instructions) {
			t.Errorf("got the instructions %q", item.Instructions)
		}
	}
	if len(models) != want.ModelCalls || input != want.Tokens.Input || output != want.Tokens.Output || inSpans("cached_tokens") && cached != want.Tokens.Cached {
		t.Errorf("got %d model calls with %d tokens in, %d cached and %d out", len(models), input, cached, output)
	}
	var tools []string
	for _, item := range itemsOf(doc, dbom.TypeTool) {
		tools = append(tools, item.Name)
	}
	if inSpans("tools") && !slices.Equal(tools, want.Tools) {
		t.Errorf("got the tools %q, want %q", tools, want.Tools)
	}
	if doc.Header.Agent != want.Agent {
		t.Errorf("got the agent %q, want %q", doc.Header.Agent, want.Agent)
	}
	found := links(doc)
	conversations := found[dbom.LinkConversation]
	if (want.Conversation == "") != (conversations == nil) ||
		want.Conversation != "" && want.Conversation != "random" && !slices.Equal(conversations, []string{key.Conversation(want.Conversation)}) {
		t.Errorf("got the conversations %q, want that of %q", conversations, want.Conversation)
	}
	if _, earlier := found[dbom.LinkEarlierTurns]; earlier || found[dbom.LinkHistory] != nil {
		t.Errorf("a first turn has the links %q", found)
	}
}
