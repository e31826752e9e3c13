package datahubtest_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
)

func standIn(t *testing.T, files ...string) (*datahubtest.Server, target) {
	server := datahubtest.New(t, files...)
	return server, target{t, server.URL, "", server.Client()}
}

func TestBatchesAreAsynchronousByDefault(t *testing.T) {
	server, on := standIn(t)
	server.Set(datahubtest.Switches{HoldAsync: true})
	on.wantStatus(202, "POST", "/openapi/v3/entity/tag", `[{"urn":"urn:li:tag:good","tagProperties":{"value":{"name":"good"}}}]`)
	on.wantStatus(202, "POST", "/openapi/v3/entity/tag", `[{"urn":"urn:li:tag:bad","tagProperties":{"value":{}}}]`)
	on.wantExists("urn:li:tag:good", false)
	server.Set(datahubtest.Switches{RejectUnknownAspects: true})
	on.wantExists("urn:li:tag:good", true)
	on.wantExists("urn:li:tag:bad", false)
	on.wantStatus(400, "POST", "/openapi/v3/entity/tag?async=false", `[{"urn":"urn:li:tag:good","subTypes":{"value":{"typeNames":[]}}}]`)
}

func TestIndexesLagApart(t *testing.T) {
	server, on := standIn(t)
	server.Set(datahubtest.Switches{HoldGraph: true, HoldSearch: true})
	server.Load(datahubtest.ExampleCatalog())
	for _, step := range []struct {
		switches        datahubtest.Switches
		edges, datasets int
	}{{datahubtest.Switches{HoldGraph: true, HoldSearch: true}, 0, 0}, {datahubtest.Switches{HoldSearch: true}, 1, 0}, {edges: 1, datasets: 3}} {
		server.Set(step.switches)
		edges, _ := on.client.Incoming(t.Context(), datahubtest.OrderEvents)
		datasets, _ := on.client.List(t.Context(), "dataset")
		if len(edges) != step.edges || len(datasets) != step.datasets {
			t.Errorf("%+v: got %v and %v", step, edges, datasets)
		}
	}
}

func TestIncidentHookCreatesTheAsset(t *testing.T) {
	server, on := standIn(t)
	server.Set(datahubtest.Switches{HoldIncidentHook: true})
	const stamp = `{"time":1,"actor":"urn:li:corpuser:datahub"}`
	server.Put("urn:li:incident:a", "incidentInfo",
		`{"type":"SQL","entities":["`+datahubtest.Orders+`"],"created":`+stamp+`,"status":{"state":"ACTIVE","lastUpdated":`+stamp+`}}`)
	on.wantExists(datahubtest.Orders, false)
	server.Set(datahubtest.Switches{})
	on.wantAspect(datahubtest.Orders, "incidentsSummary", "activeIncidentDetails.urn", "urn:li:incident:a")
}

func TestChangeLog(t *testing.T) {
	const poll, tag = "/openapi/v1/events/poll?topic=MetadataChangeLog_Versioned_v1&offsetId=", "urn:li:tag:PII"
	server, on := standIn(t, datahubtest.ExampleCatalog())
	cursor := ""
	want := func(want ...string) {
		t.Helper()
		var page any
		must(t, json.Unmarshal(on.wantStatus(200, "GET", poll+url.QueryEscape(cursor), ""), &page))
		cursor = aspect.Strings(page, "offsetId")[0]
		var got []string
		for _, encoded := range aspect.Strings(page, "events.value") {
			var event struct {
				ChangeType string                       `json:"changeType"`
				Name       map[string]string            `json:"aspectName"`
				Aspect     map[string]map[string]string `json:"aspect"`
			}
			must(t, json.Unmarshal([]byte(encoded), &event))
			value := event.Aspect["com.linkedin.pegasus2avro.mxe.GenericAspect"]["value"]
			got = append(got, strings.TrimSpace(event.ChangeType+" "+event.Name["string"]+" "+value))
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	rename := func(switches datahubtest.Switches, names ...string) {
		server.Set(switches)
		for _, name := range names {
			server.Put(tag, "tagProperties", `{"name":"`+name+`"}`)
		}
	}
	renamed := func(name string) string { return `UPSERT tagProperties {"name":"` + name + `"}` }
	want()
	rename(datahubtest.Switches{}, "é", "é")
	want(renamed("Ã©"))
	rename(datahubtest.Switches{DuplicateEvents: true}, "a")
	rename(datahubtest.Switches{LoseEvents: true}, "b")
	rename(datahubtest.Switches{SwapEvents: true}, "c", "d")
	want(renamed("a"), renamed("a"), renamed("d"), renamed("c"))
	rename(datahubtest.Switches{}, "e")
	server.ExpireEvents()
	want()
	for _, entity := range server.URNs("") {
		if entity != tag {
			server.Remove(entity)
		}
	}
	server.Restate()
	want("DELETE datasetKey", "DELETE datasetKey", "DELETE datasetKey", "DELETE tagKey",
		`RESTATE tagKey {"name":"PII"}`, `RESTATE tagProperties {"name":"e"}`)
	on.wantStatus(500, "GET", poll+"corrupt", "")
	server.Set(datahubtest.Switches{Denied: []string{datahubtest.GetEvents}})
	on.wantStatus(403, "GET", poll, "")
}

func TestPatchesFailWhereDataHubsDo(t *testing.T) {
	const patch = `{"arrayPrimaryKeys":{"tags":["tag","attribution␟source"]},"patch":[{"op":"add","path":"/tags/urn:li:tag:a/","value":{"tag":"urn:li:tag:a"}}]}`
	for _, c := range []struct {
		switches datahubtest.Switches
		prefix   string
		status   int
	}{
		{status: 200}, {prefix: "/api/gms", status: 404},
		{datahubtest.Switches{ProxyPatches: true}, "/api/gms", 200}, {datahubtest.Switches{BrokenPatchPaths: true}, "", 500},
	} {
		server, on := standIn(t)
		server.Set(c.switches)
		on.wantStatus(c.status, "PATCH", c.prefix+pathOf(datahubtest.Orders)+"/globalTags", patch)
	}
}

func TestAnOwnerPatchMergesCustomOwnerships(t *testing.T) {
	const custom = `{"owner":"urn:li:corpuser:ann","type":"CUSTOM","typeUrn":"urn:li:ownershipType:NAME"}`
	server, on := standIn(t)
	server.Put(datahubtest.Orders, "ownership", `{"owners":[`+strings.Replace(custom, "NAME", "a", 1)+`,`+strings.Replace(custom, "NAME", "b", 1)+`]}`)
	on.wantStatus(200, "PATCH", pathOf(datahubtest.Orders)+"/ownership",
		`{"arrayPrimaryKeys":{"owners":["owner","type"]},"patch":[{"op":"add","path":"/owners/urn:li:corpuser:bo/NONE","value":{"owner":"urn:li:corpuser:bo","type":"NONE"}}]}`)
	on.wantAspect(datahubtest.Orders, "ownership", "owners.typeUrn", "urn:li:ownershipType:b")
}

func TestAnIngestionErasesOthersCustomProperties(t *testing.T) {
	for incremental, want := range map[bool][]string{false: nil, true: {"mark"}} {
		server, on := standIn(t)
		server.Set(datahubtest.Switches{IncrementalProperties: incremental})
		server.Put(datahubtest.Orders, "datasetProperties", `{"customProperties":{"ours":"mark"}}`)
		server.Load(datahubtest.ExampleCatalog())
		on.wantAspect(datahubtest.Orders, "datasetProperties", "customProperties.ours", want...)
	}
}
