package compiler_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

type tokenCounts struct {
	Input, Output int64
	Cached        int64 `json:"cached_input"`
}

// A framework is a folder of testdata/frameworks, with what its expected.json says.
type framework struct {
	name                string
	Agent, Conversation string
	Models, Tools       []string
	ModelCalls          int `json:"model_calls"`
	Tokens              tokenCounts
	ShownIn             map[string]string `json:"shown_in"`
	Queries             map[string]string
	AllQueriesShown     bool `json:"all_queries_shown"`
}

type shopScenario struct {
	Queries map[string]struct {
		Table   string
		Columns []string
	}
	Unused   map[string]string
	Canaries []string
}

var shop = readJSON[shopScenario](testenv.Path("testdata", "frameworks", "scenario.json"))

func readJSON[T any](path string) (value T) {
	must(0, json.Unmarshal(must(os.ReadFile(path)), &value))
	return value
}

func frameworks() (all []framework) {
	for _, path := range must(filepath.Glob(testenv.Path("testdata", "frameworks", "*", "expected.json"))) {
		f := readJSON[framework](path)
		f.name = filepath.Base(filepath.Dir(path))
		all = append(all, f)
	}
	return all
}

func captureOf(name string) string { return testenv.Path("testdata", "frameworks", name, "capture") }

// inPieces reports whether the one run is several traces, and so several receipts.
func (f *framework) inPieces() bool { return f.Agent == "gemini-cli" }

// requestsIn reads the files that match a pattern as compile does.
func requestsIn(pattern string) (requests [][]byte) {
	for _, path := range must(filepath.Glob(pattern)) {
		reader := tracefile.NewReader(bytes.NewReader(must(os.ReadFile(path))))
		for chunk, err := reader.Next(); !errors.Is(err, io.EOF); chunk, err = reader.Next() {
			if _, noSpans := errors.AsType[*tracefile.NotTracesError](err); !noSpans {
				requests = append(requests, must(must(chunk, err).Request()))
			}
		}
	}
	return requests
}

func reduceRequests(requests ...[]byte) (facts []compiler.Fact) {
	for _, request := range requests {
		reduced, _, err := comp.ReduceProto(request)
		facts = append(facts, must(reduced, err)...)
	}
	return facts
}

func factsIn(pattern string) []compiler.Fact { return reduceRequests(requestsIn(pattern)...) }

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
	table := "| Set-up | Model calls | Tokens in, cached, out | Tools | Queries seen | Unused columns | Gaps that hide data |\n" +
		"| --- | --- | --- | --- | --- | --- | --- |\n"
	for _, f := range frameworks() {
		t.Run(f.name, func(t *testing.T) { table += f.check(t, captureOf(f.name)) })
	}
	if page := must(os.ReadFile(testenv.Path("docs", "reference", "dialects.md"))); !strings.Contains(string(page), "\n\n"+table+"\n") {
		t.Errorf("docs/reference/dialects.md should have this table:\n%s", table)
	}
}

// check holds a capture to what is expected of it, and returns its row of the manual's table.
func (f *framework) check(t *testing.T, dir string) string {
	facts := factsIn(filepath.Join(dir, "*"))
	docs := compileFacts(t, must(compiler.DecodeFacts(nil, store(facts))))
	for _, canary := range shop.Canaries {
		if strings.Contains(sealed(t, docs)+string(store(facts)), canary) {
			t.Errorf("a receipt or a fact holds %q", canary)
		}
	}
	if len(docs) != 1 && !f.inPieces() {
		t.Fatalf("got %d runs", len(docs))
	}
	doc := docs[0]
	if f.inPieces() {
		doc = joinPieces(t, docs)
	}
	t.Log(outline(doc))
	f.checkLinks(t, doc)
	run := &usage.Run{Header: doc.Header, Items: doc.Items}
	if !f.inPieces() && (run.Has(usage.HidesModel) || run.Has(usage.HidesDocuments)) {
		t.Error("a recall of another model, or of a document, would not clear it")
	}
	tokens, tools := f.checkCalls(t, doc)
	seen := 0
	for tool, query := range shop.Queries {
		for _, column := range query.Columns {
			if clears(doc, query.Table, column) {
				t.Errorf("%s.%s was used, and is cleared", query.Table, column)
			}
		}
		if shows(doc, query.Table, query.Columns) {
			seen++
		} else if place := f.Queries[tool]; place != "absent" && place != "other-trace" {
			t.Errorf("the query of %s is in %s, and not in the receipt", tool, place)
		}
	}
	unused := "`unaffected`"
	for table, column := range shop.Unused {
		if !clears(doc, table, column) {
			unused = "`unknown`"
		}
	}
	if f.AllQueriesShown && unused == "`unknown`" {
		t.Error("a column that was not used is not cleared")
	}
	gaps := "`" + strings.Join(usage.HidingGaps(doc.Header.Gaps), "`, `") + "`"
	return fmt.Sprintf("| `%s` | %d | %d, %d, %d | %d | %d | %s | %s |\n", f.name, len(itemsOf(doc, dbom.TypeModel)),
		tokens.Input, tokens.Cached, tokens.Output, tools, seen, unused, strings.Replace(gaps, "``", "none", 1))
}

// shows reports whether one dependency has all of some columns.
func shows(doc *dbom.Document, table string, columns []string) bool {
	return slices.ContainsFunc(itemsOf(doc, dbom.TypeDependency), func(item dbom.Item) bool {
		return item.Table == table && !slices.ContainsFunc(columns, func(column string) bool { return !slices.Contains(item.Keys, key.Column(column)) })
	})
}

// joinPieces checks that each receipt of a conversation leads back to those before
// it, and returns what a campaign that follows the links would see of the last.
func joinPieces(t *testing.T, docs []*dbom.Document) *dbom.Document {
	slices.SortFunc(docs, func(a, b *dbom.Document) int { return a.Header.Started.Compare(b.Header.Started) })
	var pieces []*dbom.Document
	joined, calls := new(dbom.Document), map[string]bool{}
	for _, doc := range docs {
		found := links(doc)
		if found[dbom.LinkConversation] == nil {
			if !slices.Contains(doc.Header.Gaps, "unattributed-call") {
				t.Errorf("a call to the MCP server, which shows nothing of its caller, has the gaps %v", doc.Header.Gaps)
			}
			continue
		}
		pieces = append(pieces, doc)
		if doc.Header.Agent != pieces[0].Header.Agent || !slices.Equal(found[dbom.LinkConversation], links(pieces[0])[dbom.LinkConversation]) {
			t.Errorf("the agent or the conversation differs in %s", outline(doc))
		}
		if _, earlier := found[dbom.LinkEarlierTurns]; len(pieces) > 1 && !earlier && usage.HidingGaps(doc.Header.Gaps) == nil {
			t.Errorf("a later piece passes for a whole run: %s", outline(doc))
		}
		if slices.ContainsFunc(found[dbom.LinkHistory], func(id string) bool { return !calls[id] }) {
			t.Errorf("the history of %s has a call that no earlier receipt has", outline(doc))
		}
		joined.Header.Agent, joined.Header.Gaps = doc.Header.Agent, append(joined.Header.Gaps, doc.Header.Gaps...)
		for _, item := range doc.Items {
			repeated := item.Type == dbom.TypeTool && calls[item.CallID] || item.Type == dbom.TypeLink && len(pieces) > 1
			if !repeated {
				joined.Items = append(joined.Items, item)
			}
			calls[item.CallID] = item.CallID != ""
		}
	}
	if len(pieces) != 7 {
		t.Errorf("got %d receipts in the conversation", len(pieces))
	}
	joined.Header.Gaps = slices.Compact(slices.Sorted(slices.Values(joined.Header.Gaps)))
	return joined
}

func (f *framework) checkCalls(t *testing.T, doc *dbom.Document) (tokens tokenCounts, toolCalls int) {
	models := itemsOf(doc, dbom.TypeModel)
	for _, item := range models {
		tokens = tokenCounts{tokens.Input + item.InputTokens, tokens.Output + item.OutputTokens, tokens.Cached + item.CachedTokens}
		if f.ShownIn["system_prompt"] != "absent" && (item.Instructions == "" || item.Instructions != models[0].Instructions) {
			t.Errorf("got the instructions %q", item.Instructions)
		}
		if len(f.Models) > 0 && (!slices.Contains(f.Models, item.Name) || !slices.Contains(f.Models, cmp.Or(item.ResponseModel, item.Name))) {
			t.Errorf("got the model %q, served as %q", item.Name, item.ResponseModel)
		}
	}
	want := f.Tokens
	// Gemini CLI's log events with counts name no trace or span.
	if f.inPieces() {
		want.Cached = 0
		if f.ShownIn["tokens"] == "logs" {
			want = tokenCounts{}
		}
	}
	if len(models) != f.ModelCalls || tokens != want {
		t.Errorf("got %d model calls with the tokens %+v", len(models), tokens)
	}
	var tools []string
	for _, item := range itemsOf(doc, dbom.TypeTool) {
		tools = append(tools, item.Name)
	}
	if !slices.Equal(tools, f.Tools) {
		t.Errorf("got the tools %q, want %q", tools, f.Tools)
	}
	if doc.Header.Agent != f.Agent {
		t.Errorf("got the agent %q, want %q", doc.Header.Agent, f.Agent)
	}
	return tokens, len(tools)
}

func (f *framework) checkLinks(t *testing.T, doc *dbom.Document) {
	found := links(doc)
	conversations := found[dbom.LinkConversation]
	if (f.Conversation == "") != (conversations == nil) ||
		f.Conversation != "" && f.Conversation != "random" && !slices.Equal(conversations, []string{key.Conversation(f.Conversation)}) {
		t.Errorf("got the conversations %q, want that of %q", conversations, f.Conversation)
	}
	if _, earlier := found[dbom.LinkEarlierTurns]; earlier || found[dbom.LinkHistory] != nil {
		t.Errorf("a first turn has the links %q", found)
	}
}

func TestFactsShareNoMemoryWithTheirRequest(t *testing.T) {
	for _, pattern := range []string{captureOf("*"), testenv.Path("testdata", "traces", "*")} {
		for _, request := range requestsIn(filepath.Join(pattern, "*[0-9].*")) {
			facts := reduceRequests(request)
			before := store(facts)
			clear(request)
			if !bytes.Equal(store(facts), before) {
				t.Fatal("overwriting a request changed its facts")
			}
		}
	}
}
