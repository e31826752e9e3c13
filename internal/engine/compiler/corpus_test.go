package compiler_test

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
)

func TestCorpusMatchesItsLabels(t *testing.T) {
	corpus.Each(t, func(t *testing.T, folder corpus.Folder) {
		docs := compileFacts(t, reduce(folder.Requests(t)...))
		found := map[string][]string{}
		tools := map[string]*corpus.ToolLabel{}
		for _, doc := range docs {
			t.Log(outline(doc))
			for _, item := range doc.Items {
				for field, value := range labelsOf(item) {
					found[field] = append(found[field], value)
				}
				if item.Type != dbom.TypeTool {
					continue
				}
				if tools[item.Name] == nil {
					tools[item.Name] = &corpus.ToolLabel{Name: item.Name}
				}
				tools[item.Name].Calls++
				if item.Status == dbom.StatusError {
					tools[item.Name].Failed++
				}
			}
		}
		want := folder.Labels
		check := func(field string, got, expected any) {
			if !slices.Contains(want.Ambiguous, field) && fmt.Sprint(got) != fmt.Sprint(expected) {
				t.Errorf("%s: got %v, want %v", field, got, expected)
			}
		}
		set := func(field string, except ...string) []string {
			values := slices.DeleteFunc(found[field], func(v string) bool { return slices.Contains(except, v) })
			return slices.Compact(slices.Sorted(slices.Values(values)))
		}
		var counted []corpus.ToolLabel
		for _, name := range slices.Sorted(maps.Keys(tools)) {
			counted = append(counted, *tools[name])
		}
		check("runs", len(docs), want.Runs)
		check("agents", set("agents"), want.Agents)
		check("models", set("models"), want.Models)
		check("tools", counted, want.Tools)
		check("tables", set("tables"), want.Tables)
		check("tables", set("failed", found["tables"]...), want.TablesFailed)
		check("urns", set("urns"), want.URNs)
		check("urns", set("urns", found["asked"]...), want.URNsInResults)
		if want.ResponseModels != nil {
			check("response_models", set("response_models", ""), want.ResponseModels)
		}
		if want.FinalOutput != "" && !slices.ContainsFunc(docs, func(doc *dbom.Document) bool { return answers(doc, want.FinalOutput) }) {
			t.Error("no run commits to the final output")
		}
		if leak := folder.Leak([]byte(sealed(t, docs))); leak != "" {
			t.Errorf("a receipt holds %q", leak)
		}
	})
}

func labelsOf(item dbom.Item) map[string]string {
	switch {
	case item.Type == dbom.TypeAgent:
		return map[string]string{"agents": item.Name}
	case item.Type == dbom.TypeModel:
		return map[string]string{"models": item.Name, "response_models": item.ResponseModel}
	case item.URN != "" && item.Via == "tool-result":
		return map[string]string{"urns": item.URN}
	case item.URN != "":
		return map[string]string{"urns": item.URN, "asked": item.URN}
	case item.Table != "" && item.Status == dbom.StatusError:
		return map[string]string{"failed": item.Table}
	case item.Table != "":
		return map[string]string{"tables": item.Table}
	}
	return nil
}

func answers(doc *dbom.Document, text string) bool {
	last := doc.Items[len(doc.Items)-1]
	trace, span := must(hex.DecodeString(doc.Header.TraceID)), must(hex.DecodeString(last.SpanID))
	return last.Text == commitmentTo(pcommon.TraceID(trace), pcommon.SpanID(span), dbom.LabelText, text, dbom.EncodingText)
}

func TestCorpusGapsAndModelCalls(t *testing.T) {
	want := map[string]string{
		"adk-js-error":                   "4 [content-not-captured]",
		"adk-js-no-content":              "3 [content-not-captured opaque-tool]",
		"adk-js-parallel":                "2 []",
		"genkit-parallel":                "2 []",
		"langgraph-openinference-double": "2 []",
		"langgraph-openinference-error":  "4 []",
		"langgraph-openinference-hidden": "3 [content-not-captured opaque-tool]",
		"langgraph-openllmetry-error":    "1 [no-agent-span unrecorded-call]",
		"langgraph-python-langsmith":     "3 []",
		"mcp-openllmetry-error":          "4 [no-agent-span]",
		"openai-agents-handoff":          "4 []",
		"openai-sdk-otel-logs":           "3 [content-not-captured no-agent-span unrecorded-call]",
		"public-adk-python-tempo":        "2 [opaque-service opaque-tool]",
		"public-claude-code":             "3 [content-not-captured opaque-tool]",
		"public-langchain-python-rag":    "1 []",
		"public-strands-python":          "3 [opaque-tool]",
		"rebuilt-pydantic-ai":            "2 [content-not-captured opaque-tool]",
		"strands-js-events-error":        "4 []",
		"vercel-ai5-basic":               "3 []",
		"vercel-ai5-truncated":           "3 [dropped-attributes truncated-content truncated-sql]",
		"vercel-ai6-no-content-error":    "4 [content-not-captured opaque-tool]",
		"vercel-ai7-model-failure":       "2 []",
		"vercel-ai7-subagent-split":      "5 []",
		"vercel-ai7-two-runs-http":       "3 []",
	}
	corpus.Each(t, func(t *testing.T, folder corpus.Folder) {
		if want[folder.Name] == "" {
			t.Skip("no expectation for this folder")
		}
		for _, doc := range compileFacts(t, reduce(folder.Requests(t)...)) {
			models := len(slices.DeleteFunc(doc.Items, func(item dbom.Item) bool { return item.Type != dbom.TypeModel }))
			got := fmt.Sprint(models, doc.Header.Gaps)
			if models > 0 {
				if got != want[folder.Name] {
					t.Errorf("got %s, want %s", got, want[folder.Name])
				}
				return
			}
		}
		t.Error("no run has a model call")
	})
}
