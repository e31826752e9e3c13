//go:build integration

package datahubtest_test

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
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
	server := datahubtest.New(t, datahubtest.ExampleCatalog())
	var sent []jsontext.Value
	server.Fail(datahubtest.Fault{Match: func(r datahubtest.Request) bool {
		var entities []jsontext.Value
		if r.Write && json.Unmarshal(r.Body, &entities) == nil {
			sent = append(sent, entities...)
		}
		return false
	}})
	run := datahubtest.Run("prix (é)", 0, datahubtest.Orders, datahubtest.Customers)
	run.Header.Gaps = []string{"no-agent-span"}
	client, receipts := server.Client(), []*receipt.Receipt{datahubtest.Seal(t, run), datahubtest.Seal(t, datahubtest.Run("", 1))}
	document := client.Publish(t.Context(), receipts, datahub.PublishOptions{})[0].URN
	client.RegisterAgents(t.Context(), receipts)
	server.Put(document, "status", `{"removed":true}`)
	client.Publish(t.Context(), receipts, datahub.PublishOptions{Searchable: true})

	payload, err := json.Marshal(sent)
	must(t, err)
	wantSet(t, official(t, payload, "validate"),
		"aiAgentInfo valid", "documentInfo valid", "documentSettings valid", "status valid", "subTypes valid", "upstreamLineage valid")

	broken := `[{"urn":"urn:li:document:a","documentInfo":{"value":{"title":"x"}},"deprecation":{"value":{}},
		"subTypes":{"value":{"typeNames":[],"invented":1}}}]`
	wantSet(t, official(t, []byte(broken), "validate"),
		"deprecation not an aspect of this entity", "documentInfo invalid", "subTypes loses fields")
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
