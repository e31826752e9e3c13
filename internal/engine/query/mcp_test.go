package query_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	mcpserver "github.com/counterfoil-dev/counterfoil/internal/front/mcp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

type arguments = map[string]any

// A toolCall's answer must have members, or else be an error that says something.
type toolCall struct {
	Name      string    `json:"name"`
	Arguments arguments `json:"arguments"`
	members   map[string]string
	error     string
}

func (s *story) toolCalls() []toolCall {
	stale := arguments{"receipt_id": s.stale[12:24]}
	with := func(base, more arguments) arguments { base = maps.Clone(base); maps.Copy(base, more); return base }
	// This is a change as GlassBox's clients send it.
	change := arguments{
		"event_id": "datahub:mcl:sha256:00", "entity_urn": events, "aspect_name": "schemaMetadata", "kind": "SCHEMA_FIELD_TYPE_CHANGED",
		"occurred_at": "2026-03-02T00:00:00.000001Z", "schema_field_urn": "urn:li:schemaField:(" + events + ",rebate)", "before_digest": nil, "after_digest": nil,
	}
	type members = map[string]string
	calls := []toolCall{
		{"search_decisions", arguments{"query": "fraud", "limit": 1}, members{"scope": "ledger", "matched": "agent", "truncated": "true"}, ""},
		{"search_decisions", arguments{"limit": 200}, members{"proof": "verified-at-ingestion", "truncated": "false"}, ""},
		{"verify_decision_receipt", stale, members{"proof": "verified-now", "receipt": s.stale, "verification.verdict": "valid"}, ""},
		{"get_decision_influence", stale, members{"coverage": "complete", "dependencies.0.columns.0": "rebate"}, ""},
		{"get_decision_publication", stale, members{"publication.state": "off"}, ""},
		{"list_decision_findings", with(stale, arguments{"limit": 100}), members{"basis": "stored", "findings.0.campaign": s.campaign}, ""},
		{"get_invalidation_campaign", arguments{"campaign_id": s.campaign}, members{"scope": "campaign", "campaign.quarantined": "2", "findings.#": "3"}, ""},
		{"classify_decision_impact", with(stale, change), members{"basis": "what-if", "scope": "receipt", "assessments.0.state": "stale", "findings": ""}, ""},
		{"classify_decision_impact", with(stale, with(change, arguments{"schema_field_urn": "currency"})), members{"assessments.0.state": "unaffected"}, ""},
		{"list_affected_decisions", with(change, arguments{"limit": 1}), members{"basis": "what-if", "would_quarantine": "3", "truncated": "true"}, ""},
		{"list_affected_decisions", arguments{"entity_urn": orders, "kind": "deprecated"}, members{"scan_complete": "true"}, ""},
		{"list_affected_decisions", with(change, arguments{"kind": "SCHEMA_CHANGED"}), nil, "use one of field-added"},
		{"list_affected_decisions", with(change, arguments{"entity_urn": orders}), nil, "not the URN of a field of entity_urn"},
		{"preview_recall", arguments{"agent": "fraud"}, members{"basis": "what-if", "counts.stale": "2"}, ""},
		{"preview_recall", arguments{"agent": "fraud", "tool": "run_sql"}, nil, "one cause"},
		{"verify_decision_receipt", arguments{"receipt_id": "ffffffffffff"}, nil, "no such receipt"},
		{"search_decisions", arguments{"agnet": "fraud"}, nil, "agnet"},
	}
	for _, id := range s.ids {
		calls = append(calls, toolCall{"get_decision_influence", arguments{"receipt_id": id}, members{"proof": "verified-now"}, ""})
	}
	return calls
}

// checkTools takes the result of tools/list, and then that of each call.
func (s *story) checkTools(t *testing.T, calls []toolCall, results []string) {
	require.Len(t, results, 1+len(calls))
	tools := gjson.Get(results[0], "tools").Array()
	require.Len(t, tools, 9)
	for _, tool := range tools {
		require.True(t, tool.Get("annotations.readOnlyHint").Bool() && tool.Get("outputSchema.properties.proof").Exists(), tool.Raw)
		require.Contains(t, each(calls, func(c toolCall) string { return c.Name }), tool.Get("name").Str)
	}
	for i, call := range calls {
		result := gjson.Parse(results[i+1])
		s.requireRawFree(t, result.Raw)
		require.Equal(t, call.error != "", result.Get("isError").Bool(), "%s: %s", call.Name, result.Raw)
		answer, text := result.Get("structuredContent"), result.Get("content.0.text").Str
		require.Contains(t, text, call.error)
		if call.error == "" {
			require.JSONEq(t, answer.Raw, text)
			require.Equal(t, "false", answer.Get("raw_content_returned").Raw)
		}
		for member, want := range call.members {
			require.Equal(t, want, answer.Get(member).String(), "%s of %s", member, call.Name)
		}
	}
}

func TestTools(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	token := "Bearer " + strings.TrimSpace(s.OK(t, "token", "create", "reader", "--scope", "read"))
	before, handler := s.dump(t), mcpserver.New(s.service(), "test", slog.Default()).Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", token)
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	client := rt.Must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL + "/mcp"}, nil))
	defer client.Close()
	encode := func(result any, err error) string { return string(rt.Must(json.Marshal(rt.Must(result, err)))) }
	ask := func(name string, given arguments) string {
		return encode(client.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: given}))
	}
	calls, results := s.toolCalls(), []string{encode(client.ListTools(t.Context(), nil))}
	for _, call := range calls {
		results = append(results, ask(call.Name, call.Arguments))
	}
	s.checkTools(t, calls, results)
	next := ask("search_decisions", arguments{"query": "fraud", "cursor": gjson.Get(results[1], "structuredContent.next").Str})
	require.Equal(t, `["`+s.stale+`"]`, gjson.Get(next, "structuredContent.receipts.#.id").Raw)
	require.Equal(t, before, s.dump(t))

	s.Exec(t, `UPDATE receipts SET body = ?`, []byte("{}"))
	require.Equal(t, "failed", gjson.Get(ask("get_decision_influence", arguments{"receipt_id": s.stale}), "structuredContent.proof").Str)
}

func TestGuardsOverHTTP(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "")
	server := mcpserver.New(w.service(), "test", slog.Default())
	w.Fails(t, 2, "there is none", "mcp", "--listen", "127.0.0.1:0", "--require-token")
	w.Fails(t, 2, "there is none", "mcp", "--listen", ":0")
	w.Fails(t, 2, "not an address", "mcp", "--listen", "8471")
	token := "Bearer " + strings.TrimSpace(w.OK(t, "token", "create", "reader", "--read-only"))
	status := func(host, origin, authorization string) int {
		request := httptest.NewRequest("POST", "http://"+host+"/mcp", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Origin": {origin}, "Authorization": {authorization},
		}
		response := httptest.NewRecorder()
		server.Handler().ServeHTTP(response, request)
		require.Equal(t, response.Code == http.StatusOK, strings.Contains(response.Body.String(), "search_decisions"))
		return response.Code
	}
	require.Equal(t, 200, status("[::1]:8471", "http://[::1]:8471", token))
	require.Equal(t, 401, status("localhost:8471", "", ""))
	require.Equal(t, 401, status("rebound.example:8471", "http://rebound.example:8471", ""))
	require.Equal(t, 403, status("localhost:8471", "https://other.example", ""))
	require.Equal(t, 403, status("mcp.example", "null", token))
	require.Equal(t, 401, status("rebound.example", "", "Bearer cft_guess"))
	require.Equal(t, 401, status("localhost:8471", "", "Bearer another-services"))
	require.Equal(t, 403, status("localhost:8471", "", "Bearer "+strings.TrimSpace(w.OK(t, "token", "create", "agent", "--scope", "traces,changes,gate"))))
	require.Equal(t, 200, status("mcp.example", "", token))
	w.OK(t, "token", "revoke", "reader")
	require.Equal(t, 401, status("mcp.example", "", token))

	ctx, stop := context.WithCancel(t.Context())
	require.NoError(t, server.ServeHTTPAt(ctx, "127.0.0.1:0", listen.Settings{}, func(string) { stop() }))
	require.NoError(t, os.WriteFile(filepath.Join(w.Dir, "config.yaml"), []byte("serve:\n  listen: nowhere\n"), 0o600)) // That is serve's alone.
	require.Empty(t, w.OK(t, "mcp"), "it ends with its input, and prints nothing but the protocol")
}
