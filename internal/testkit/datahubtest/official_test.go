//go:build integration && nightly

package datahubtest_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// official runs testdata/official.py, which uses DataHub's own Python package.
func official(t *testing.T, input []byte, args ...string) []string {
	t.Helper()
	python := os.Getenv("COUNTERFOIL_TEST_DATAHUB_PYTHON")
	if python == "" {
		t.Fatal("set COUNTERFOIL_TEST_DATAHUB_PYTHON to a Python that has testdata/requirements.txt installed")
	}
	command := exec.CommandContext(t.Context(), python, append([]string{"testdata/official.py"}, args...)...)
	command.Env = []string{"DATAHUB_TELEMETRY_ENABLED=false", "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}
	var log bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(input), &log
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, log.Bytes())
	}
	var result []string
	must(t, json.Unmarshal(output, &result))
	return result
}

func wantSet(t *testing.T, got []string, want ...string) {
	t.Helper()
	got = slices.Compact(slices.Sorted(slices.Values(got)))
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOfficialClassesAcceptAllThatWeWrite(t *testing.T) {
	server, on := standIn(t)
	var sent []jsontext.Value
	server.Fail(datahubtest.Fault{Match: func(r datahubtest.Request) bool {
		var entities []jsontext.Value
		if r.Write && json.Unmarshal(r.Body, &entities) == nil {
			sent = append(sent, entities...)
		}
		return false
	}})
	on.writeEverything()
	file, err := datahub.Policies("counterfoil", (&publish.Settings{Receipts: publish.All}).Needs(true, true))
	must(t, err)
	var policies []struct {
		URN    string                    `json:"entityUrn"`
		Aspect map[string]jsontext.Value `json:"aspect"`
	}
	must(t, json.Unmarshal(file, &policies))
	for _, policy := range policies {
		sent = append(sent, fmt.Appendf(nil, `{"urn":%q,"dataHubPolicyInfo":{"value":%s}}`, policy.URN, policy.Aspect["json"]))
	}

	payload, err := json.Marshal(sent)
	must(t, err)
	var valid []string
	for name := range strings.FieldsSeq(`aiAgentDependencies aiAgentInfo apiProperties dataHubPolicyInfo datasetProperties documentInfo documentSettings
		globalTags incidentInfo mlModelProperties ownership propertyDefinition semanticContent status structuredProperties subTypes upstreamLineage`) {
		valid = append(valid, name+" valid")
	}
	wantSet(t, official(t, payload, "validate"), valid...)

	broken := `[{"urn":"urn:li:document:a","documentInfo":{"value":{"title":"x"}},"deprecation":{"value":{}},
		"subTypes":{"value":{"typeNames":[],"invented":1}}}]`
	wantSet(t, official(t, []byte(broken), "validate"),
		"deprecation not an aspect of this entity", "documentInfo invalid", "subTypes loses fields")
}

// With COUNTERFOIL_TEST_RECORD=1 it writes the table anew.
func TestTheLineageTableIsThatOfTheInstalledPackage(t *testing.T) {
	file := testenv.Path("internal", "adapter", "datahub", "aspect", "lineage.txt")
	rows := strings.Join(official(t, nil, "lineage"), "\n") + "\n"
	if os.Getenv("COUNTERFOIL_TEST_RECORD") == "1" {
		must(t, os.WriteFile(file, []byte(rows), 0o600))
	}
	table, err := os.ReadFile(file)
	must(t, err)
	require.Equal(t, rows, string(table), "DataHub's lineage has changed; run this test with COUNTERFOIL_TEST_RECORD=1")
}

const runbook = "urn:li:document:runbook"

// withRunbook returns a server on which a person's Document is related to the orders.
func withRunbook(t *testing.T) *datahubtest.Server {
	const stamp = `{"time":1,"actor":"urn:li:corpuser:ann"}`
	server := datahubtest.New(t, datahubtest.ExampleCatalog())
	server.Put(runbook, "documentInfo", fmt.Sprintf(`{"title":"Runbook","source":{"sourceType":"NATIVE"},"status":{"state":"PUBLISHED"},"created":%s,"lastModified":%[1]s,
		"contents":{"text":"When the orders are late, look at the loader first, and then call whoever is on duty."},"relatedAssets":[{"asset":%q}]}`, stamp, datahubtest.Orders))
	return server
}

// publishRuns publishes runs on the orders as the command does, with some settings.
func publishRuns(t *testing.T, server *datahubtest.Server, n int, config string) {
	h := clitest.New(t, "")
	h.DataHub = server.URL
	runs := make([]*dbom.Document, n)
	for i := range runs {
		runs[i] = datahubtest.Run("pricing", i, datahubtest.Orders)
	}
	ledgertest.Open(t, h).Add(t, runs...)
	must(t, os.WriteFile(filepath.Join(h.Dir, "config.yaml"), []byte(config), 0o600))
	h.OK(t, "publish")
}

func TestOfficialEmbeddingJobPassesOverWhatWePublish(t *testing.T) {
	server := withRunbook(t)
	publishRuns(t, server, 1, "")
	documents := server.URNs("document")
	require.Len(t, documents, 3)
	wantSet(t, official(t, nil, append([]string{"embed", server.URL}, documents...)...), runbook)
}

func TestOfficialMCPServerStillShowsTheRunbookAfterAThousandRuns(t *testing.T) {
	server := withRunbook(t)
	server.ServeGraphQL()
	publishRuns(t, server, 1000, "")
	require.Len(t, server.Receipts(), 1000)

	program := os.Getenv("COUNTERFOIL_TEST_MCP_SERVER")
	require.NotEmpty(t, program, "COUNTERFOIL_TEST_MCP_SERVER is not set; run scripts/nightly")
	command := exec.Command(program)
	command.Env = []string{
		"DATAHUB_GMS_URL=" + server.URL, "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"),
		"DATAHUB_TELEMETRY_ENABLED=false", "FASTMCP_CHECK_FOR_UPDATES=off", "OTEL_SDK_DISABLED=true",
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: command}, nil)
	require.NoError(t, err)
	defer session.Close()
	ask := func() string {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "get_entities", Arguments: map[string]any{"urns": []string{datahubtest.Orders}}})
		require.NoError(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	answer := ask()
	require.Contains(t, answer, runbook)
	require.Contains(t, answer, datahub.UsageURN(datahubtest.Orders))

	publishRuns(t, server, 10, "publish: {relate_receipts: true}")
	require.NotContains(t, ask(), runbook, "related receipts no longer hide it, so this test shows nothing")
}

func TestOfficialClientReadsAndEditsWhatWePublish(t *testing.T) {
	server, on := standIn(t, datahubtest.ExampleCatalog())
	receipts := []*receipt.Receipt{datahubtest.Seal(t, datahubtest.Run("pricing_agent", 0, datahubtest.Orders))}
	document := on.client.Publish(t.Context(), receipts, datahub.PublishOptions{})[0].URN

	wantSet(t, official(t, nil, "edit", server.URL, datahubtest.Orders, document), "Agent Decision Receipt", datahubtest.Orders)

	if result := on.client.Publish(t.Context(), receipts, datahub.PublishOptions{})[0]; result.State != datahub.Unchanged {
		t.Errorf("after a rewrite by another client: %+v", result)
	}
	on.wantAspect(document, "documentInfo", "customProperties.ticket", "RISK-7")
	assets, err := metadata.Live(on.client, 0).Assets(t.Context(), datahubtest.Orders)
	must(t, err)
	orders := assets[datahubtest.Orders]
	wantSet(t, orders.Labels.Tags, "urn:li:tag:Audited", "urn:li:tag:Tier1")
	if id := orders.Schema.Fields[0]; id.Type != "String" || id.NativeType != "uuid" || orders.Schema.Changed.IsZero() || orders.Properties["a/b"] != "é" {
		t.Errorf("got %+v with %+v", orders, orders.Schema)
	}
}

// Here DataHub's reader, not ours, takes the files to the server.
func TestOfficialIngestionAgreesWithOurFileReader(t *testing.T) {
	for _, test := range []struct{ route, sample string }{
		{"openapi", ""}, {"restli", ""}, {"openapi", "kafka_mces_golden.json"}, {"restli", "dbt_test_events_golden.json"}, {"restli", "bootstrap_mce.json"},
	} {
		t.Run(test.route+" "+test.sample, func(t *testing.T) {
			file := datahubtest.ExampleCatalog()
			if test.sample != "" {
				file = testenv.Shared(t, "datahub", "samples", "catalog", test.sample)
			}
			server := datahubtest.New(t)
			server.Set(datahubtest.Switches{Token: "secret"})
			written := official(t, nil, "ingest", server.URL, test.route, file)
			files, err := metadata.Load(file)
			must(t, err)
			want, err := files.Assets(t.Context(), written...)
			must(t, err)
			got, err := metadata.Live(server.Client(), 0).Assets(t.Context(), written...)
			must(t, err)
			if len(want) < 5 || len(got) != len(want) {
				t.Errorf("%d assets from the server and %d from the file", len(got), len(want))
			}
			for name, asset := range want {
				if asset.Schema != nil && got[name].Schema != nil {
					asset.Schema.Changed, got[name].Schema.Changed = time.Time{}, time.Time{} // Only a server knows when it was written.
				}
				if ours, theirs := describe(t, asset), describe(t, got[name]); ours != theirs {
					t.Errorf("from the file: %s\nfrom the server: %s", ours, theirs)
				}
			}
		})
	}
}

// describe leaves out the difference between an empty list and none.
func describe(t *testing.T, asset *catalog.Asset) string {
	encoded, err := json.Marshal(asset, json.Deterministic(true))
	must(t, err)
	return string(encoded)
}
