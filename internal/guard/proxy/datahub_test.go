//go:build integration && nightly

package proxy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
)

func TestThroughTheProxyToDataHubsOwnServer(t *testing.T) {
	server := os.Getenv("COUNTERFOIL_TEST_MCP_SERVER")
	require.NotEmpty(t, server, "COUNTERFOIL_TEST_MCP_SERVER is not set; run scripts/nightly")
	w := parallelWorld(t)
	w.hub.ServeGraphQL()
	w.hub.Put(dataset("customers"), "datasetProperties", `{"name":"customers","description":"Ask ann@example.com or Canary One.","customProperties":{"loyalty_code":"K-7731","team":"Q2FuYXJ5 canary","canary":"x"}}`)
	w.hub.Put(dataset("customers"), "editableDatasetProperties", `{"description":"Canary Two"}`)
	w.hub.Put("urn:li:query:q1", "querySubjects", `{"subjects":[{"entity":"`+dataset("customers")+`"}]}`)
	w.hub.Put("urn:li:query:q1", "queryProperties", `{"name":"Canary Three","description":"Canary Four","statement":{"value":"SELECT email FROM shop.customers WHERE loyalty_code = 'K-7731' OR f(\"Canary\") #canary","language":"SQL"},"source":"MANUAL"}`)

	private, log := t.TempDir(), new(lockedText)
	command := func(variables []string, argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stderr, cmd.Env = log, append(variables, "PATH="+os.Getenv("PATH"), "HOME="+private,
			"DATAHUB_TELEMETRY_ENABLED=false", "FASTMCP_CHECK_FOR_UPDATES=off", "OTEL_SDK_DISABLED=true")
		return cmd
	}
	t.Cleanup(func() {
		text := log.String()
		if t.Failed() {
			t.Log(text[max(0, len(text)-8000):])
		}
	})
	const mutations = "TOOLS_IS_MUTATION_ENABLED=true"
	counterfoil := append([]string{servetest.Binary(t)}, w.Flags()...)
	direct := connect(t, &mcp.CommandTransport{Command: command([]string{mutations, "DATAHUB_GMS_URL=" + w.hub.URL}, server)}, nil, "")
	gated := connect(t, &mcp.CommandTransport{Command: command([]string{mutations}, slices.Concat(counterfoil, []string{"proxy", "--", server})...)}, nil, "")

	tools := toolsOf(t, direct)
	require.Contains(t, tools, `"update_description"`)
	require.Equal(t, tools, toolsOf(t, gated))
	for _, harmless := range []use{read("order_items"), `"name":"search","arguments":{"query":"customers"}`} {
		want := callTool(t, direct, harmless)
		require.Contains(t, want.Raw, "urn:li:dataset")
		require.False(t, want.Get("result.isError").Bool(), want.Raw)
		require.Equal(t, want.Raw, callTool(t, gated, harmless).Raw)
	}
	for call, kept := range map[use]string{
		read("customers"): `"fieldPath":"loyalty_code"`,
		use(`"name":"get_dataset_queries","arguments":{"urn":"` + dataset("customers") + `"}`): "SELECT email FROM shop.customers WHERE loyalty_code = ",
	} {
		require.Contains(t, callTool(t, direct, call).Raw, "K-7731")
		require.Contains(t, callTool(t, direct, call).Raw, "Canary")
		response := callTool(t, gated, call)
		require.NotRegexp(t, "(?i)canary", response.Raw)
		requireScrubbed(t, response.Raw)
		require.Contains(t, response.Get("result.structuredContent").Raw, kept)
	}

	description := func(table string) any {
		value, _ := w.hub.Aspect(dataset(table), "editableDatasetProperties")
		return value["description"]
	}
	require.Equal(t, "deny", callTool(t, gated, describe("support_tickets", "x")).Get(verdictPath+".verdict").Str)
	require.Nil(t, description("support_tickets"))
	callTool(t, gated, use(`"name":"add_tags","arguments":{"tag_urns":["urn:li:tag:Reviewed"],"entity_urns":["`+dataset("stg_customers")+`"]}`))
	require.Contains(t, w.tags("stg_customers"), "Reviewed")

	appended := use(`"name":"update_description","arguments":{"entity_urn":"` + dataset("fct_orders") + `","operation":"append","description":"One row an order."}`)
	id := callTool(t, gated, appended).Get(verdictPath + ".plan").Str
	require.NoError(t, gated.Close())
	require.Nil(t, description("fct_orders"))
	w.decide("approve", id)
	apply := command(nil, append(counterfoil, "apply", id, "--show-output")...)
	apply.Dir = filepath.Dir(private)
	require.NoError(t, apply.Run())
	require.Equal(t, "One row an order.", description("fct_orders"))
	require.Equal(t, "ok", w.plan(id).Get("steps.0.status").Str)
	require.Contains(t, w.tags("fct_orders"), "Tier1")
}
