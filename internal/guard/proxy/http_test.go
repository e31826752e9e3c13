package proxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func post(t testing.TB, url, body string, headers ...string) servetest.Response {
	t.Helper()
	return servetest.Do(t, http.MethodPost, url, []byte(body), append([]string{"Content-Type", "application/json"}, headers...)...)
}

// token returns the Authorization header of a new one.
func (w *world) token(name, scopes string) string {
	return "Bearer " + strings.TrimSpace(w.OK(w, "token", "create", name, "--scope", scopes))
}

// sdkServer has two tools on pages of their own, and counts its writes.
func sdkServer(version string, writes *atomic.Int32) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, &mcp.ServerOptions{PageSize: 1, SupportedProtocolVersions: []string{version}})
	server.AddTool(&mcp.Tool{Name: "get_entities", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			if token := r.Params.GetProgressToken(); token != nil {
				_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 1})
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: personal}}, StructuredContent: json.RawMessage(personal)}, nil
		})
	server.AddTool(&mcp.Tool{Name: "update_description", InputSchema: json.RawMessage(`{"type":"object","properties":{"entity_urn":{"type":"string","x-mcp-header":"Urn"}}}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			writes.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: done}}}, nil
		})
	return server
}

func connect(t testing.TB, transport mcp.Transport, options *mcp.ClientOptions, version string) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

func toolsOf(t testing.TB, session *mcp.ClientSession) string {
	t.Helper()
	var tools []*mcp.Tool
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		tools = append(tools, tool)
	}
	data, _ := json.Marshal(tools)
	return string(data)
}

// callTool returns a response as it would be on the wire.
func callTool(t testing.TB, session *mcp.ClientSession, u use) gjson.Result {
	t.Helper()
	params := new(mcp.CallToolParams)
	require.NoError(t, json.Unmarshal([]byte("{"+u+"}"), params))
	result, err := session.CallTool(t.Context(), params)
	require.NoError(t, err)
	data, _ := json.Marshal(map[string]any{"result": result})
	return gjson.ParseBytes(data)
}

func TestPitfall1TheOfficialSDKWorksInBothErasOnEveryTransport(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		for _, sides := range []string{"stdio-stdio", "stdio-http", "http-stdio", "http-http"} {
			t.Run(version+"/"+sides, func(t *testing.T) {
				w, writes := parallelWorld(t), new(atomic.Int32)
				server := sdkServer(version, writes)
				web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: version >= "2026"}))
				t.Cleanup(web.Close)
				args := []string{"--upstream", web.URL}
				if strings.HasSuffix(sides, "stdio") {
					args = puppet(t, func(p *peer) {
						_ = server.Run(context.Background(), &mcp.IOTransport{Reader: io.NopCloser(p), Writer: p})
					})
				}
				var transport mcp.Transport
				if strings.HasPrefix(sides, "http") {
					transport = &mcp.StreamableClientTransport{Endpoint: w.listen(args...)}
				} else {
					r := w.run(args...)
					transport = &mcp.IOTransport{Reader: r.out, Writer: r.in}
				}
				progress := make(chan any, 1)
				session := connect(t, transport, &mcp.ClientOptions{ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
					progress <- r.Params.ProgressToken
				}}, "")
				// The client tries the newer era first, and falls back as it would without the proxy.
				require.Equal(t, version, session.InitializeResult().ProtocolVersion)
				require.Equal(t, toolsOf(t, connect(t, &mcp.StreamableClientTransport{Endpoint: web.URL}, nil, version)), toolsOf(t, session))
				requireScrubbed(t, callTool(t, session, read("customers")+`,"_meta":{"progressToken":"p"}`).Raw)
				require.Equal(t, "p", await(t, progress))
				require.Equal(t, done, callTool(t, session, describe("order_items", "x")).Get("result.content.0.text").Str)
				require.Equal(t, "deny", callTool(t, session, describe("support_tickets", "x")).Get(verdictPath+".verdict").Str)
				w.decide("approve", callTool(t, session, risky).Get(verdictPath+".plan").Str)
				require.Equal(t, done, callTool(t, session, risky).Get("result.content.0.text").Str)
				require.EqualValues(t, 2, writes.Load())
			})
		}
	}
}

func TestPitfall9HTTPChecksOriginAndHeaders(t *testing.T) {
	w := parallelWorld(t)
	url, call := w.listen(w.server...), describe("order_items", "x")+","+stateless
	for _, c := range []struct {
		status  int
		headers []string
	}{
		{403, []string{"Origin", "http://elsewhere.example"}},
		{400, []string{"Mcp-Method", "ping"}},
		{400, []string{"Mcp-Name", "search"}},
		{400, []string{"Mcp-Protocol-Version", "2025-11-25"}},
		{404, []string{"Mcp-Session-Id", "guessed"}},
		{415, []string{"Content-Type", "text/plain"}},
		{415, []string{"Content-Type", "text/plain", "Authorization", "Bearer another-services"}},
		{401, []string{"Authorization", "Bearer cft_guess"}},
	} {
		require.Equal(t, c.status, post(t, url, call.with(1), c.headers...).Status, c.headers)
	}
	require.Equal(t, 400, post(t, url, "["+call.with(1)+"]").Status)
	require.Equal(t, 405, servetest.Do(t, http.MethodGet, url, nil).Status)
	rebound, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(call.with(1)))
	rebound.Host = "elsewhere.example"
	response, err := http.DefaultClient.Do(rebound)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, 403, response.StatusCode)
	require.Empty(t, w.got("tools/call"))
	require.Equal(t, 200, post(t, url, "\n"+call.with("\n1\n"), "Mcp-Method", "tools/call", "Mcp-Name", "=?base64?dXBkYXRlX2Rlc2NyaXB0aW9u?=").Status)
}

func TestPitfall9EventsAreFlushedAndPitfall7ClosingTheStreamCancels(t *testing.T) {
	w := parallelWorld(t)
	w.on("tools/call", func(p *peer, _ gjson.Result) {
		p.say(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`)
	})
	response, err := http.Post(w.listen(w.server...), "application/json", strings.NewReader((read("customers") + "," + stateless).with(7)))
	require.NoError(t, err)
	events := bufio.NewScanner(response.Body)
	for events.Scan() && !strings.HasPrefix(events.Text(), "data:") {
	}
	require.Contains(t, events.Text(), "notifications/progress")
	response.Body.Close()
	servetest.Eventually(t, "the server hears", func() bool { return len(w.got("notifications/cancelled")) == 1 })
	require.EqualValues(t, 7, w.got("notifications/cancelled")[0].Get("params.requestId").Int())
}

func TestPitfall6ClientsWithTheSameIdGetTheirOwnReplies(t *testing.T) {
	w := parallelWorld(t)
	url, both := w.listen(w.server...), new(sync.WaitGroup)
	both.Add(2)
	w.on("tools/call", func(p *peer, m gjson.Result) {
		both.Done()
		both.Wait()
		p.answer(m, twins(m.Get("params.arguments").Raw))
	})
	var clients sync.WaitGroup
	replies := make([]string, 2)
	for i := range replies {
		clients.Go(func() {
			replies[i] = gjson.Get(post(t, url, describe("order_items", fmt.Sprint(i)).with(1)).Body, "result.structuredContent.description").Str
		})
	}
	clients.Wait()
	require.Equal(t, []string{"0", "1"}, replies)
}

func TestPitfall10ATokenNamesTheActorAndGoesNoFurther(t *testing.T) {
	w, seen := parallelWorld(t), make(chan http.Header, 100)
	upstream := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- r.Header
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(out, `{"jsonrpc":"2.0","id":%s,"result":{}}`, gjson.GetBytes(body, "id").Raw)
	}))
	t.Cleanup(upstream.Close)
	secret := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(secret, []byte("the-proxys-own\n"), 0o600))
	editor, other, reader := w.token("editor", "gate"), w.token("other", "gate"), w.token("reader", "traces,changes,read")
	url, call := w.listen("--require-token", "--upstream", upstream.URL, "--upstream-token-file", secret), read("order_items").with(1)
	for token, status := range map[string]int{"": 401, "Bearer cft_guess": 401, "Bearer the-proxys-own": 401, reader: 403} {
		require.Equal(t, status, post(t, url, call, "Authorization", token).Status, token)
	}
	require.Empty(t, seen)

	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	require.Equal(t, 200, post(t, url, call, "Authorization", editor, "Cookie", "a=b", "Traceparent", parent).Status)
	header := await(t, seen)
	require.Equal(t, []string{"Bearer the-proxys-own", "", parent}, []string{header.Get("Authorization"), header.Get("Cookie"), header.Get("Traceparent")})
	require.Equal(t, "editor", w.header(w.IDs(t, "list", "--trace", parent[3:35])[0]).Get("actor").Str)

	held := gjson.Get(post(t, url, risky.with(2), "Authorization", editor).Body, verdictPath)
	require.Equal(t, "token:editor", w.plan(held.Get("plan").Str).Get("authenticated").Str)
	require.Equal(t, "token:editor", w.header(held.Get("receipt").Str).Get("authenticated").Str)

	session := post(t, url, `{"jsonrpc":"2.0","id":0,"method":"initialize"}`, "Authorization", editor).Header.Get("Mcp-Session-Id")
	require.Equal(t, 404, post(t, url, call, "Authorization", other, "Mcp-Session-Id", session).Status)
	require.Equal(t, 200, post(t, url, call, "Authorization", editor, "Mcp-Session-Id", session).Status)
	w.OK(t, "token", "revoke", "editor")
	require.Equal(t, 401, post(t, url, call, "Authorization", editor, "Mcp-Session-Id", session).Status)

	upstream.Close()
	require.Contains(t, post(t, url, call, "Authorization", other).Body, "cannot reach the MCP server")
}
