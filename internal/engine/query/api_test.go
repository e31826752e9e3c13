package query_test

import (
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/front/api"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

// closed makes each object in a description refuse members that it does not list.
func closed(value any) any {
	if object, ok := value.(map[string]any); ok {
		for _, member := range object {
			closed(member)
		}
		if object["properties"] != nil && object["type"] != nil {
			object["additionalProperties"] = false
		}
	}
	return value
}

func TestAnswersOfServeMatchItsDescription(t *testing.T) {
	t.Parallel()
	s := newStory(t)
	token := "Bearer " + strings.TrimSpace(s.OK(t, "token", "create", "api", "--scope", "read,changes,gate"))
	server := servetest.StartIn(t, s.Home.Home)
	description := servetest.Do(t, "GET", server.API+"/v1/openapi.json", nil, "Authorization", token).Body
	compiler, asked := jsonschema.NewCompiler(), map[string]bool{}
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource("api.json", closed(rt.Must(jsonschema.UnmarshalJSON(strings.NewReader(description))))))

	call := func(status, method, route, id, query, body string) gjson.Result {
		t.Helper()
		response := servetest.Do(t, method, server.API+strings.NewReplacer("{id}", id, "{plan}", id).Replace(route)+"?"+query, []byte(body), "Authorization", token)
		require.Equal(t, status, strconv.Itoa(response.Status), "%s?%s: %s", route, query, response.Body)
		s.requireRawFree(t, response.Body)
		operation := "/paths/" + strings.ReplaceAll(route, "/", "~1") + "/" + strings.ToLower(method)
		described, pointer := gjson.Get(description, "paths").Map()[route].Get(strings.ToLower(method)+".responses."+status), operation+"/responses/"+status
		asked[route] = true
		if !described.Exists() {
			require.Greater(t, response.Status, 399, "%s does not describe %s", route, status)
			pointer = "/components/responses/Refusal"
		} else if !described.Get("content").Exists() {
			require.Empty(t, response.Body)
			return gjson.Result{}
		} else if described.Get("content.application/octet-stream").Exists() {
			require.NotEmpty(t, response.Body)
			return gjson.Result{}
		}
		schema := compiler.MustCompile("api.json#" + pointer + "/content/application~1json/schema")
		require.NoError(t, schema.Validate(rt.Must(jsonschema.UnmarshalJSON(strings.NewReader(response.Body)))), route)
		return gjson.Parse(response.Body)
	}
	get := func(route, id, query string) gjson.Result {
		t.Helper()
		return call("200", "GET", route, id, query, "")
	}
	for _, id := range s.ids {
		require.Equal(t, "verified-now", get("/v1/receipts/{id}", id, "").Get("verification.proof").Str)
		get("/v1/receipts/{id}/dependencies", id, "limit=2")
		get("/v1/receipts/{id}/findings", id, "")
	}
	change := "change=field-removed&field=rebate&field=currency&asset=" + url.QueryEscape(events)
	for _, c := range []struct{ route, id, query, member, want string }{
		{"/v1/overview", "", "", "quarantined", "2"},
		{"/v1/inventory", "", "kind=agent&limit=200", `uses.#(name=="fraud").runs`, "2"},
		{"/v1/receipts", "", "asset=ORDER_EVENTS&column=rebate&agent=fraud", "receipts.#", "2"},
		{"/v1/recalls/dry-run", "", "asset=order_events&field=rebate&until=2026-03-02", "counts.stale", "2"},
		{"/v1/trust", "", "", "checkpoint.size", strconv.Itoa(len(s.ids))},
		{"/v1/receipts", "", "limit=200", "receipts.#", strconv.Itoa(len(s.ids))},
		{"/v1/receipts", "", "q=fraud&state=stale&kind=run&from=2026-03-01&until=2026-03-02T00:00:00Z&limit=1", "receipts.0.id", s.stale},
		{"/v1/receipts/{id}/publication", s.stale, "", "state", "off"},
		{"/v1/receipts/{id}/what-if", s.stale, change, "findings.0.state", "stale"},
		{"/v1/what-if", "", change + "&at=2026-03-02", "counts.stale", "2"},
		{"/v1/what-if", "", change + "&limit=1", "truncated", "true"},
		{"/v1/campaigns", "", "open=true&asset=" + url.QueryEscape(events), "campaigns.0.id", s.campaign},
		{"/v1/campaigns/{id}", s.campaign, "", "counts.at-risk", "1"},
		{"/v1/campaigns/{id}/findings", s.campaign, "quarantined=true&agent=fraud", "findings.#.receipt", `["` + s.stale + `"]`},
		{"/v1/campaigns/{id}/graph", s.campaign, "", "nodes.3.label", "commerce.orders"},
		{"/v1/status", "", "id=" + s.stale, "state", "stale"},
		{"/v1/openapi.json", "", "", "openapi", "3.1.0"},
	} {
		require.Equal(t, c.want, get(c.route, c.id, c.query).Get(c.member).String(), c)
	}
	require.Equal(t, strings.TrimSpace(s.OK(t, "--json", "show", s.stale)), strings.TrimSpace(get("/v1/receipts/{id}/signed", s.stale, "").Raw))
	get("/v1/heap-profile", "", "")
	call("204", "GET", "/v1/forward-auth", "", "urn="+url.QueryEscape(orders), "")
	call("200", "POST", "/v1/changes", "", "", `{"entityType":"dataset","entityUrn":"`+orders+`","changeType":"RESTATE","aspectName":"status"}`)
	call("200", "POST", "/api/v1/lineage", "", "", `{"eventType":"START","eventTime":"2026-03-01T00:00:00Z","producer":"test","schemaURL":"https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",`+
		`"run":{"runId":"0195500a-0000-7000-8000-000000000001"},"job":{"namespace":"test","name":"load"}}`)
	call("201", "POST", "/v1/recalls", "", "", `{"agent":"fraud"}`)
	held := call("200", "POST", "/v1/gate", "", "", `{"tool":"refund","agent":"fraud"}`)
	get("/v1/gate/{plan}", held.Get("plan").Str, "")
	call("404", "GET", "/v1/status", "", "id=ffffffffffff", "")
	call("404", "GET", "/v1/receipts/{id}", "ffffffffffff", "", "")
	call("404", "GET", "/v1/campaigns/{id}", "ffffffffffff", "", "")
	call("400", "GET", "/v1/campaigns/{id}", "x", "", "")
	call("400", "GET", "/v1/what-if", "", "change=deprecated", "")
	for _, query := range []string{"agnet=x", "agent=a&agent=b", "limit=x", "limit=-1", "cursor=1", "state=bad", "from=noon", "trace=1", "agent=%00", "q=%ff", "q=%"} {
		call("400", "GET", "/v1/receipts", "", query, "")
	}
	token = ""
	call("401", "GET", "/v1/overview", "", "", "")

	a, quiet := appOf(t, s.Home.Home), slog.New(slog.DiscardHandler)
	served := map[string]bool{"/v1/status": true}
	for pattern := range rt.Must(a.Server(t.Context(), quiet)).Routes {
		served[strings.TrimSuffix(pattern[strings.IndexByte(pattern, '/'):], "/")] = true
	}
	described := slices.Sorted(maps.Keys(gjson.Get(description, "paths").Map()))
	require.Equal(t, slices.Sorted(maps.Keys(served)), described, "api/openapi.yaml must describe each route that another package adds")
	require.Equal(t, described, slices.Sorted(maps.Keys(asked)))
}

func TestAnOutageIsNotAnAnswer(t *testing.T) {
	t.Parallel()
	s := newWorld(t, "").service()
	require.NoError(t, s.Ledger.Close())
	var log strings.Builder
	response := httptest.NewRecorder()
	api.Routes(s, slog.New(slog.NewTextHandler(&log, nil)))["GET /v1/receipts"].ServeHTTP(response, httptest.NewRequest("GET", "/v1/receipts", nil))
	require.Equal(t, http.StatusServiceUnavailable, response.Code)
	require.Contains(t, log.String(), "database is closed")
	require.NotContains(t, response.Body.String(), "database is closed")
}
