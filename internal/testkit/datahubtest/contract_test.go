package datahubtest_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A target is a server under test, which may be a real one with other data.
type target struct {
	*testing.T
	url, token string
	client     *datahub.Client
}

// onEachServer runs a test against the stand-in, and against a real DataHub if
// COUNTERFOIL_TEST_DATAHUB_URL names one.
func onEachServer(t *testing.T, test func(target)) { onServers(t, true, test) }

// onServers is [onEachServer] for a test that need not be tidy.
func onServers(t *testing.T, tidy bool, test func(target)) {
	t.Run("stand-in", func(t *testing.T) {
		server := datahubtest.New(t)
		t.Cleanup(func() {
			if left := server.URNs(""); tidy && len(left) > 0 {
				t.Errorf("the test would leave %q on a real server", left)
			}
		})
		test(target{t, server.URL, "", server.Client()})
	})
	if base := os.Getenv("COUNTERFOIL_TEST_DATAHUB_URL"); base != "" {
		t.Run("real", func(t *testing.T) {
			token := os.Getenv("COUNTERFOIL_TEST_DATAHUB_TOKEN")
			client, err := datahub.New(datahub.Config{URL: base, Token: token})
			must(t, err)
			test(target{t, strings.TrimRight(base, "/"), token, client})
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// own has an entity deleted when the test ends.
func (t target) own(entity string) string {
	t.Cleanup(func() { must(t, t.client.Delete(context.Background(), entity)) })
	return entity
}

// newDataset returns an unused URN, with the characters that URLs get wrong.
func (t target) newDataset() string {
	return t.own(urn.Dataset{Platform: "postgres", Name: urn.Encode("counterfoil_test.a/b c+é," + rand.Text()), Environment: "TEST"}.String())
}

func entity(name, aspectName, value, version string) datahub.Entity {
	return datahub.Entity{URN: name, Aspects: map[string]datahub.Aspect{aspectName: {Value: []byte(value), Version: version}}}
}

func (t target) write(name, aspectName, value string) {
	t.Helper()
	must(t, t.client.Write(t.Context(), entity(name, aspectName, value, "")))
}

// wantAspect checks the strings at a path in an aspect, and returns its version.
func (t target) wantAspect(name, aspectName, path string, want ...string) (version string) {
	t.Helper()
	entities, err := t.client.Get(t.Context(), []string{name}, aspectName)
	must(t, err)
	var value any
	read, present := entities[name].Aspects[aspectName]
	if present {
		must(t, json.Unmarshal(read.Value, &value))
	}
	if got := slices.Sorted(slices.Values(aspect.Strings(value, path))); !slices.Equal(got, want) {
		t.Errorf("%s %s is %q, want %q", aspectName, path, got, want)
	}
	return read.Version
}

func (t target) wantExists(name string, want bool) {
	t.Helper()
	if exists, err := t.client.Exists(t.Context(), name); err != nil || exists[name] != want {
		t.Errorf("exists is %t (%v), want %t", exists[name], err, want)
	}
}

// wantStatus sends a request that our client never would, and returns the body.
func (t target) wantStatus(want int, method, path, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, t.url+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode != want {
		t.Errorf("%s %s gave %d %s, want %d", method, path, response.StatusCode, answer, want)
	}
	return answer
}

// eventually waits for one of the indexes.
func (t target) eventually(what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("%s did not appear", what)
		}
	}
}

func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func pathOf(name string) string { return "/openapi/v3/entity/" + urn.Type(name) + "/" + escape(name) }

func statusOf(err error) int {
	var failure *datahub.Error
	if errors.As(err, &failure) {
		return failure.Status
	}
	return 0
}

func TestContractExistence(t *testing.T) {
	onEachServer(t, func(t target) {
		dataset := t.newDataset()
		t.wantStatus(200, "GET", "/entitiesV2/"+escape(dataset), "")
		t.wantStatus(404, "GET", pathOf(dataset), "")
		t.wantStatus(400, "GET", pathOf("urn:li:unheardOf:x"), "")
		t.wantExists(dataset, false)
		t.wantExists("urn:li:unheardOf:x", false)

		t.write(dataset, "subTypes", `{"typeNames":["Table"]}`)
		t.wantExists(dataset, true)
		t.wantStatus(204, "HEAD", pathOf(dataset), "")
		t.wantStatus(404, "GET", pathOf(dataset)+"?aspects=ownership", "")

		t.write(dataset, "status", `{"removed":true}`)
		t.wantExists(dataset, false)
		t.wantStatus(404, "HEAD", pathOf(dataset), "")
		t.wantAspect(dataset, "subTypes", "typeNames", "Table")
	})
}

func TestContractConditionalWrites(t *testing.T) {
	onEachServer(t, func(t target) {
		dataset, bystander := t.newDataset(), t.newDataset()
		for _, step := range []struct {
			name, condition string
			status          int
			holds, version  string
		}{
			{"Table", datahub.VersionAbsent, 0, "Table", "1"}, {"Table", "", 0, "Table", "1"},
			{"View", datahub.VersionAbsent, 412, "Table", "1"}, {"View", "1", 0, "View", "2"}, {"Topic", "1", 412, "View", "2"},
		} {
			batch := []datahub.Entity{entity(dataset, "subTypes", `{"typeNames":["`+step.name+`"]}`, step.condition)}
			if step.status != 0 {
				batch = append([]datahub.Entity{entity(bystander, "status", `{"removed":false}`, "")}, batch...)
			}
			err := t.client.Write(t.Context(), batch...)
			if version := t.wantAspect(dataset, "subTypes", "typeNames", step.holds); statusOf(err) != step.status || version != step.version {
				t.Errorf("%+v: got %v and version %s", step, err, version)
			}
		}
		t.wantExists(bystander, false)
		t.wantStatus(400, "POST", pathOf(dataset)+"/subTypes", `{"value":{"typeNames":["Topic"]}}`)
		t.wantStatus(200, "POST", pathOf(dataset)+"/subTypes?createIfNotExists=false", `{"value":{"typeNames":["Topic"]}}`)
	})
}

func TestContractValidation(t *testing.T) {
	onEachServer(t, func(t target) {
		dataset := t.newDataset()
		for _, value := range []string{`{}`, `{"tags":[{"tag":"urn:li:corpuser:datahub"}]}`} {
			if err := t.client.Write(t.Context(), entity(dataset, "globalTags", value, "")); statusOf(err) != 400 || datahub.Retryable(err) {
				t.Errorf("%s gave %v", value, err)
			}
		}
		t.write(dataset, "subTypes", `{"typeNames":["Table"],"invented":"x"}`)
		t.wantAspect(dataset, "subTypes", "invented")

		// An aspect that the type lacks is dropped or refused, depending on the version.
		document := t.own(urn.New("document", "counterfoil.test."+rand.Text()))
		foreign := entity(document, "deprecation", `{"deprecated":true,"note":"x","actor":"urn:li:corpuser:datahub"}`, "")
		foreign.Aspects["subTypes"] = datahub.Aspect{Value: []byte(`{"typeNames":["Note"]}`)}
		if err := t.client.Write(t.Context(), foreign); err != nil && statusOf(err) != 400 {
			t.Error(err)
		}
		t.wantAspect(document, "deprecation", "note")
	})
}

func TestContractAPatchCreatesItsEntity(t *testing.T) {
	onEachServer(t, func(t target) {
		const tag = "urn:li:tag:counterfoil-test"
		dataset := t.newDataset()
		t.wantStatus(200, "PATCH", pathOf(dataset)+"/globalTags",
			`{"arrayPrimaryKeys":{"tags":["tag"]},"patch":[{"op":"add","path":"/tags/`+tag+`","value":{"tag":"`+tag+`"}}]}`)
		t.wantExists(dataset, true)
		t.wantAspect(dataset, "globalTags", "tags.tag", tag)
	})
}

func TestContractIndexes(t *testing.T) {
	onEachServer(t, func(t target) {
		upstream, downstream := t.newDataset(), t.newDataset()
		t.write(downstream, "upstreamLineage", `{"upstreams":[{"dataset":"`+upstream+`","type":"COPY"}]}`)
		t.wantExists(upstream, false)
		t.write(upstream, "status", `{"removed":false}`)
		t.eventually("the edge", func() bool {
			edges, err := t.client.Incoming(t.Context(), upstream, "DownstreamOf", "Consumes")
			must(t, err)
			return slices.Equal(edges, []datahub.Relationship{{Type: "DownstreamOf", Source: downstream, Destination: upstream}})
		})
		t.eventually("the dataset", func() bool {
			datasets, err := t.client.List(t.Context(), "dataset")
			must(t, err)
			return slices.Contains(datasets, upstream)
		})
	})
}

func TestContractPublication(t *testing.T) {
	onEachServer(t, func(t target) {
		server, err := t.client.Check(t.Context())
		must(t, err)
		dataset, absent, agent := t.newDataset(), t.newDataset(), "test-"+rand.Text()
		t.write(dataset, "status", `{"removed":false}`)
		receipts := []*receipt.Receipt{datahubtest.Seal(t, datahubtest.Run(agent, 0, dataset, absent))}
		document := t.own(datahub.DocumentURN(receipts[0].ID()))
		t.own(urn.New("aiAgent", "counterfoil."+agent))
		for _, want := range []datahub.State{datahub.Published, datahub.Unchanged} {
			results := t.client.Publish(t.Context(), receipts, datahub.PublishOptions{})
			results = append(results, t.client.RegisterAgents(t.Context(), receipts)...)
			if results[0].State != want || results[len(results)-1].State != want || server.Agents != (len(results) == 2) {
				t.Fatalf("got %+v from %+v, want %s", results, server, want)
			}
		}
		t.wantAspect(document, "documentInfo", "relatedAssets.asset", dataset)
		t.wantExists(absent, false)

		const patch = `"patch":[{"op":"add","path":"/customProperties/mark","value":"stale"}]}`
		t.wantStatus(500, "PATCH", pathOf(document)+"/documentInfo", `{`+patch)
		t.wantStatus(200, "PATCH", pathOf(document)+"/documentInfo", `{"forceGenericPatch":true,`+patch)
		t.wantAspect(document, "documentInfo", "customProperties.mark", "stale")

		must(t, t.client.Unpublish(t.Context(), receipts[0].ID()))
		t.wantExists(document, false)
	})
}
