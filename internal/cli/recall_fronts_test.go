package cli_test

import (
	"encoding/csv"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/front/mcp"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
)

const chainInWords = "refund_agent called refund in turn 2; it came after turn 1 of the same conversation"

func TestFromARecallToTheWorkList(t *testing.T) {
	h, quote, refund, _ := labelledRuns(t, "")
	h.Fails(t, 1, labelCanary, "recall", "--model", "gpt-4o", "--dry-run")
	h.Fails(t, 1, labelCanary, "recall", "--model", "gpt-4o")
	campaign := h.IDs(t, "campaigns")[0]
	require.Contains(t, h.Fails(t, 1, chainInWords, "status", refund).Stdout, "recall of the model gpt-4o")
	h.Fails(t, 0, chainInWords, "show", refund)
	require.Equal(t, []string{refund}, h.IDs(t, "list", "--state", "at-risk"))

	sheet, marked := strings.CutPrefix(h.OK(t, "campaigns", campaign, "--csv"), "\ufeff")
	require.True(t, marked)
	rows := rt.Must(csv.NewReader(strings.NewReader(sheet)).ReadAll())
	require.Len(t, rows, 3)
	require.Equal(t, []string{refund, "'" + labelCanary, "at-risk", "refund", "true"}, rows[1][:5])
	require.Equal(t, []string{quote, "", "stale", "", "true"}, rows[2][:5])
	h.Fails(t, 2, "takes the id", "campaigns", "--csv")

	require.NotContains(t, h.OK(t, "export", "--out", "-"), "CANARY")
	require.Zero(t, h.Count(t, "findings WHERE CAST(body AS TEXT) LIKE '%CANARY%'"))
}

func TestNoCellIsAFormula(t *testing.T) {
	h := ledgertest.New(t, "")
	cells := map[string]string{"+1": "'+1", " @SUM(A1)": "' @SUM(A1)", "a;=1": "a;'=1", "a\r\n-1": "a  -1", "＝1": "'＝1", "order-17": "order-17"}
	var want, got []string
	for label, cell := range cells {
		want = append(want, cell)
		h.OK(t, "compile", writeFile(t, "turn.json", line(turn(byte(len(want)), attributes{"dbom.label": label}, chat("m", "v1")))))
	}
	h.Run("recall", "--model", "m")
	sheet := strings.TrimPrefix(h.OK(t, "campaigns", h.IDs(t, "campaigns")[0], "--csv"), "\ufeff")
	for _, row := range rt.Must(csv.NewReader(strings.NewReader(sheet)).ReadAll())[1:] {
		got = append(got, row[1])
	}
	require.ElementsMatch(t, want, got)
}

func TestRecallsThroughTheServer(t *testing.T) {
	h, quote, refund, _ := labelledRuns(t, "")
	bearer := func(name, scope string) string {
		return "Bearer " + strings.TrimSpace(h.OK(t, "token", "create", name, "--scope", scope))
	}
	reader, writer := bearer("reader", "read"), bearer("pager", "changes")
	server := servetest.StartIn(t, h.Home)
	call := func(status int, method, path, body, token string) gjson.Result {
		t.Helper()
		response := servetest.Do(t, method, server.API+path, []byte(body), "Authorization", token)
		require.Equal(t, status, response.Status, "%s %s: %s", path, body, response.Body)
		return gjson.Parse(response.Body)
	}

	const change = "what-if?asset=orders&change=field-retyped&field=net_total"
	for _, path := range []string{"/v1/recalls/dry-run?model=gpt-4o", "/v1/" + change} {
		first := call(200, "GET", path+"&limit=1", "", reader)
		require.Equal(t, quote, call(200, "GET", path+"&limit=1&cursor="+first.Get("next").Str, "", reader).Get("findings.0.receipt").Str)
		linked := first.Get("findings.0")
		require.Equal(t, []string{refund, "at-risk", quote, labelCanary},
			[]string{linked.Get("receipt").Str, linked.Get("state").Str, linked.Get("chain.0").Str, linked.Get("label").Str}, path)
	}
	require.Equal(t, "at-risk", call(200, "GET", "/v1/receipts/"+refund+"/"+change, "", reader).Get("findings.0.state").Str)

	const stated = `{"model":"gpt-4o","from":"2026-03-01","reason":"CANARY"}`
	call(403, "POST", "/v1/recalls", stated, reader)
	call(400, "POST", "/v1/recalls?dry_run=true", stated, writer)
	call(413, "POST", "/v1/recalls", strings.Repeat(" ", 65<<10), writer)
	for _, body := range []string{
		``, `{}`, `{"model":"gpt-4o","tool":"refund"}`, `{"model":"gpt-4o","dry_run":true}`, `{"model":"gpt-5"}`, `{"asset":"odrers"}`,
		`{"model":"gpt-4o","from":"2026-03-02","until":"2026-03-01"}`, `{"model":"gpt-4o","from":"noon"}`, `{"decision":"ffffffff"}`,
	} {
		call(400, "POST", "/v1/recalls", body, writer)
	}
	require.Zero(t, h.Count(t, "campaigns"))
	require.Contains(t, call(400, "POST", "/v1/recalls", `{"field":"total"}`, writer).Raw, `it has the unknown member \"field\"`)
	opened := call(201, "POST", "/v1/recalls", stated, writer)
	require.Equal(t, "token:pager", opened.Get("recall.opened_by").Str)
	require.EqualValues(t, 2, opened.Get("quarantined").Int())
	require.Equal(t, opened.Get("id").Str, call(200, "POST", "/v1/recalls", stated, writer).Get("id").Str)
	require.Equal(t, "operator", gjson.Get(server.Call(t, "POST", "/v1/recalls", []byte(`{"tool":"refund"}`)).Body, "recall.opened_by").Str)

	session := server.Session(t)
	for path, texts := range map[string][]string{
		"/": {"Zoë", "Irreversible"}, "/campaigns": {"gpt-4o"}, "/receipts": {"Zoë", "recall"}, "/receipts/" + refund[12:]: {"Zoë", chainInWords},
		"/campaigns/" + opened.Get("id").Str[16:]: {"Recall of gpt-4o", "token:pager", "Zoë", "Rests on"}, "/" + change: {"Zoë", "Rests on"},
	} {
		var page servetest.Response
		servetest.Eventually(t, "the page has finished counting", func() bool {
			page = servetest.Do(t, "GET", server.API+path, nil, "Cookie", session)
			return !strings.Contains(page.Body, "Still counting")
		})
		require.Equal(t, 200, page.Status, path)
		for _, text := range texts {
			require.Contains(t, page.Body, text, path)
		}
	}

	// A later turn comes live, and is flagged through the same conversation.
	server.Send(t, tracetest.Proto(turn(4, attributes{"gen_ai.conversation.id": "c-1", "dbom.label": "CANARY live"}, chat("m", "v1"))))
	server.Settle(t)
	live := call(200, "GET", "/v1/status?trace=04"+strings.Repeat("0", 30), "", reader)
	require.Equal(t, []string{"CANARY live", "at-risk"}, []string{live.Get("receipts.0.label").Str, live.Get("state").Str})
	require.NotContains(t, server.Logs(), "CANARY")
}

func TestAssistantsSeeChainsAndNoLabels(t *testing.T) {
	h, quote, refund, _ := labelledRuns(t, "")
	token := "Bearer " + strings.TrimSpace(h.OK(t, "token", "create", "reader", "--scope", "read"))
	h.Run("recall", "--tool", "run_sql")
	a := rt.Must(app.Open(h.Dir, "--datahub=none"))
	defer a.Close()
	handler := mcp.New(rt.Must(a.Query(t.Context())), "test", slog.Default()).Handler()
	for name, c := range map[string]struct{ arguments, member, want string }{
		"preview_recall":            {`{"prompt":"@v7"}`, "assessments.0.chain.0", quote},
		"classify_decision_impact":  {`{"receipt_id":"` + refund + `","entity_urn":"orders","kind":"asset-removed"}`, "assessments.0.state", "at-risk"},
		"list_affected_decisions":   {`{"entity_urn":"orders","kind":"asset-removed"}`, "assessments.0.irreversible.0", "refund"},
		"search_decisions":          {`{"effect":"irreversible"}`, "receipts.0.state", "at-risk"},
		"list_decision_findings":    {`{"receipt_id":"` + refund + `"}`, "findings.0.chain.0", quote},
		"get_invalidation_campaign": {`{"campaign_id":"` + h.IDs(t, "campaigns")[0] + `"}`, "findings.1.receipt", refund},
	} {
		request := httptest.NewRequest("POST", "http://localhost/mcp",
			strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"`+name+`","arguments":`+c.arguments+`}}`))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		request.Header.Set("Authorization", token)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		body := response.Body.String()
		require.Equal(t, c.want, gjson.Get(body, "result.structuredContent."+c.member).Str, "%s: %s", name, body)
		require.NotContains(t, body, "CANARY", name)
	}
}
