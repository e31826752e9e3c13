package datahub_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/aspect"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const missingTable = "urn:li:dataset:(urn:li:dataPlatform:postgres,commerce.refunds,PROD)"

func runs(t *testing.T, n int, assets ...string) []*receipt.Receipt {
	receipts := make([]*receipt.Receipt, n)
	for i := range receipts {
		receipts[i] = standin.Seal(t, standin.Run("pricing_agent", i, assets...))
	}
	return receipts
}

func publish(t *testing.T, client *datahub.Client, receipts []*receipt.Receipt) []datahub.Result {
	t.Helper()
	results := client.Publish(t.Context(), receipts, datahub.PublishOptions{})
	if len(results) != len(receipts) {
		t.Fatalf("%d results for %d receipts", len(results), len(receipts))
	}
	return results
}

func wantAll(t *testing.T, results []datahub.Result, states ...datahub.State) {
	t.Helper()
	for i, result := range results {
		failed := result.State == datahub.FailedForNow || result.State == datahub.FailedForGood
		if !slices.Contains(states, result.State) || failed != (result.Err != nil) || datahub.Retryable(result.Err) != (result.State == datahub.FailedForNow) {
			t.Fatalf("result %d is %+v, want %v", i, result, states)
		}
	}
}

func stored(server *standin.Server, entity, name, path string) []string {
	value, _ := server.Aspect(entity, name)
	return aspect.Strings(value, path)
}

func wantStrings(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func TestPublishingAgainWritesNothing(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{ShuffleKeys: true, HoldAsync: true, HoldGraph: true, HoldSearch: true})
	receipts := runs(t, 3, standin.Orders)
	receipts = append(receipts, receipts[0])
	wantAll(t, publish(t, server.Client(), receipts), datahub.Published)
	writes := server.Counts().Writes
	wantAll(t, publish(t, server.Client(), receipts), datahub.Unchanged)
	if got := server.Counts().Writes; got != writes || len(server.URNs("document")) != 3 {
		t.Errorf("%d more writes, and the documents %q", got-writes, server.URNs("document"))
	}
}

func TestDocumentIsRelatedOnlyToAssetsThatExist(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	column := "urn:li:schemaField:(" + standin.Orders + ",id)"
	server.Put(column, "status", `{"removed":false}`)
	server.Put(standin.Customers, "status", `{"removed":true}`)
	before := server.URNs("")
	receipts := runs(t, 1, standin.Orders, standin.OrderEvents, standin.Customers, missingTable, column, "urn:li:dataset:broken", "urn:li:unheard:of")
	document := datahub.DocumentURN(receipts[0].ID())

	wantAll(t, publish(t, server.Client(), receipts), datahub.Published)
	wantStrings(t, "related", stored(server, document, "documentInfo", "relatedAssets.asset"), standin.OrderEvents, standin.Orders)
	wantStrings(t, "entities", server.URNs(""), slices.Sorted(slices.Values(append(before, document)))...)

	server.Remove(standin.OrderEvents)
	wantAll(t, publish(t, server.Client(), receipts), datahub.Published)
	wantStrings(t, "related after a deletion", stored(server, document, "documentInfo", "relatedAssets.asset"), standin.Orders)
}

func TestDocumentIsHiddenFromSearchUnlessAsked(t *testing.T) {
	server := standin.New(t)
	receipts := runs(t, 1)
	for _, searchable := range []bool{false, true, false} {
		results := server.Client().Publish(t.Context(), receipts, datahub.PublishOptions{Searchable: searchable})
		wantAll(t, results, datahub.Published)
		if settings, _ := server.Aspect(results[0].URN, "documentSettings"); settings["showInGlobalContext"] != searchable {
			t.Errorf("with Searchable %t the settings are %v", searchable, settings)
		}
	}
}

func TestRepairKeepsWhatOthersAdded(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	client, receipts := server.Client(), runs(t, 1, standin.Orders)
	document := publish(t, client, receipts)[0].URN
	text := stored(server, document, "documentInfo", "contents.text")
	patch := func(add map[string][]byte) {
		info, _ := server.Aspect(document, "documentInfo")
		for pointer, value := range add {
			if outer, inner, nested := strings.Cut(pointer[1:], "/"); nested {
				info[outer].(map[string]any)[inner] = jsontext.Value(value)
			} else {
				info[outer] = jsontext.Value(value)
			}
		}
		server.Put(document, "documentInfo", string(receipttest.Must(json.Marshal(info))))
	}
	server.Put(document, "globalTags", `{"tags":[{"tag":"urn:li:tag:PII"}]}`)
	server.Put(document, "subTypes", `{"typeNames":["Audit","Agent Decision Receipt"]}`)
	patch(map[string][]byte{
		"/customProperties/ticket":                 []byte(`"RISK-7"`),
		"/customProperties/counterfoil.quarantine": []byte(`"stale"`),
		"/parentDocument":                          []byte(`{"document":"urn:li:document:audit"}`),
		"/lastModified":                            []byte(`{"time":5,"actor":"urn:li:corpuser:auditor"}`),
		"/relatedAssets":                           []byte(`[{"asset":"` + standin.Orders + `"},{"asset":"` + standin.Customers + `"}]`),
	})
	wantAll(t, publish(t, client, receipts), datahub.Unchanged)

	for pointer, value := range map[string]string{
		"/contents/text": `"approved"`, "/title": `"x"`, "/status/state": `"UNPUBLISHED"`, "/customProperties/counterfoil.status": `"error"`,
	} {
		patch(map[string][]byte{pointer: []byte(value)})
		wantAll(t, publish(t, client, receipts), datahub.Published)
	}
	server.Put(document, "status", `{"removed":true}`)
	server.Put(document, "subTypes", `{"typeNames":["Audit"]}`)
	wantAll(t, publish(t, client, receipts), datahub.Published)

	info, _ := server.Aspect(document, "documentInfo")
	properties := info["customProperties"].(map[string]any)
	if properties["ticket"] != "RISK-7" || properties["counterfoil.quarantine"] != "stale" || properties["counterfoil.status"] != "ok" {
		t.Errorf("properties: %v", properties)
	}
	wantStrings(t, "text", aspect.Strings(info, "contents.text"), text...)
	wantStrings(t, "parent", aspect.Strings(info, "parentDocument.document"), "urn:li:document:audit")
	wantStrings(t, "related", aspect.Strings(info, "relatedAssets.asset"), standin.Orders, standin.Customers)
	wantStrings(t, "tags", stored(server, document, "globalTags", "tags.tag"), "urn:li:tag:PII")
	wantStrings(t, "subtypes", stored(server, document, "subTypes", "typeNames"), "Audit", "Agent Decision Receipt")
	if exists, _ := client.Exists(t.Context(), document); !exists[document] {
		t.Error("the document is still soft-deleted")
	}
}

func TestEditBetweenOurReadAndOurWriteSurvives(t *testing.T) {
	server := standin.New(t)
	receipts := runs(t, 1)
	document := datahub.DocumentURN(receipts[0].ID())
	var once sync.Once
	client := clientBehind(t, datahub.Config{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("async") {
			once.Do(func() { server.Put(document, "subTypes", `{"typeNames":["Audit"]}`) })
		}
		server.ServeHTTP(w, r)
	})
	wantAll(t, publish(t, client, receipts), datahub.Published)
	wantStrings(t, "subtypes", stored(server, document, "subTypes", "typeNames"), "Audit", "Agent Decision Receipt")
}

func TestFaultsNeverPassForSuccessAndEnd(t *testing.T) {
	const token = "secret-token"
	afterAWrite := func() func(standin.Request) bool {
		written := false
		return func(r standin.Request) bool {
			written = written || r.Write
			return written && !r.Write
		}
	}
	for name, test := range map[string]struct {
		switches standin.Switches
		fault    *standin.Fault
		want     datahub.State
		cause    string
	}{
		"429":                       {fault: &standin.Fault{Status: 429}, cause: "429"},
		"429 twice":                 {fault: &standin.Fault{Status: 429, Match: standin.Writes, Times: 2}, want: datahub.Published},
		"500":                       {fault: &standin.Fault{Status: 500, Match: standin.Writes}, cause: "500"},
		"500 after a stored write":  {fault: &standin.Fault{Status: 500, Match: standin.Writes, After: true}, want: datahub.Published},
		"one 500 after a write":     {fault: &standin.Fault{Status: 500, Match: standin.Writes, After: true, Times: 1}, want: datahub.Published},
		"200 and nothing stored":    {fault: &standin.Fault{Status: 200, Match: standin.Writes}, cause: "did not read back"},
		"endless conflict":          {fault: &standin.Fault{Status: 412, Match: standin.Writes}, cause: "412"},
		"503 on the read-back":      {fault: &standin.Fault{Status: 503, Match: afterAWrite()}, cause: "503"},
		"time-out":                  {fault: &standin.Fault{Match: standin.Writes}, cause: "no answer"},
		"time-out on the read-back": {fault: &standin.Fault{Match: afterAWrite()}, cause: "no answer"},
		"dropped aspect":            {switches: standin.Switches{UnknownAspect: "documentSettings"}, cause: "documentSettings did not read back"},
		"trimmed field":             {switches: standin.Switches{UnknownField: "relatedAssets"}, cause: "documentInfo did not read back"},
		"401":                       {switches: standin.Switches{Token: "another"}, cause: "token is wrong"},
		"403 on writes":             {switches: standin.Switches{Denied: []string{standin.EditEntity}}, cause: "EDIT_ENTITY"},
		"403 on reads":              {switches: standin.Switches{Denied: []string{standin.GetEntity}}, cause: "GET_ENTITY"},
		"server without documents":  {switches: standin.Switches{NoDocuments: true}, cause: "1.4"},
	} {
		t.Run(name, func(t *testing.T) {
			server := standin.New(t, standin.ExampleCatalog())
			server.Set(test.switches)
			config := datahub.Config{URL: server.URL, Token: token, Attempts: 3, RetryDelay: time.Millisecond}
			if test.fault != nil {
				server.Fail(*test.fault)
				if test.fault.Status == 0 {
					config.Timeout, config.Attempts = 500*time.Millisecond, 1
					t.Parallel()
				}
			}
			receipts := runs(t, 5, standin.Orders)
			results := publish(t, newClient(t, config), receipts)
			if test.want == datahub.Published {
				wantAll(t, results, datahub.Published)
			} else {
				wantAll(t, results, datahub.FailedForNow)
				if !strings.Contains(results[0].Err.Error(), test.cause) {
					t.Errorf("the cause is %q, want one with %q", results[0].Err, test.cause)
				}
			}
			server.Heal()
			server.Set(standin.Switches{})
			wantAll(t, publish(t, server.Client(), receipts), datahub.Published, datahub.Unchanged)
			wantEachOnce(t, server, receipts)
		})
	}
}

func wantEachOnce(t *testing.T, server *standin.Server, receipts []*receipt.Receipt) {
	t.Helper()
	if got := server.URNs("document"); len(got) != len(receipts) {
		t.Errorf("%d documents for %d receipts", len(got), len(receipts))
	}
	for _, r := range receipts {
		document := datahub.DocumentURN(r.ID())
		wantStrings(t, "related", stored(server, document, "documentInfo", "relatedAssets.asset"), standin.Orders)
		wantStrings(t, "subtypes", stored(server, document, "subTypes", "typeNames"), "Agent Decision Receipt")
	}
}

func TestKilledBetweenWriteAndReadBack(t *testing.T) {
	const variable = "COUNTERFOIL_TEST_DOOMED_PUBLISHER"
	receipts := runs(t, 5, standin.Orders)
	if url := os.Getenv(variable); url != "" {
		publish(t, newClient(t, datahub.Config{URL: url}), receipts)
		return
	}
	server := standin.New(t, standin.ExampleCatalog())
	readingBack, written := make(chan bool, 1), false
	server.Fail(standin.Fault{Times: 1, Match: func(r standin.Request) bool {
		written = written || r.Write
		if written && !r.Write {
			readingBack <- true
			return true
		}
		return false
	}})
	publisher := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	publisher.Env = append(os.Environ(), variable+"="+server.URL)
	if err := publisher.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan error)
	go func() { exited <- publisher.Wait() }()
	select {
	case err := <-exited:
		t.Fatalf("the publisher ended without reading back: %v", err)
	case <-readingBack:
		_ = publisher.Process.Kill()
		t.Log(<-exited)
	}
	wantAll(t, publish(t, server.Client(), receipts), datahub.Unchanged)
	wantEachOnce(t, server, receipts)
}

func TestOneBadReceiptBlocksNoOther(t *testing.T) {
	for status, want := range map[int]datahub.State{400: datahub.FailedForGood, 413: datahub.FailedForGood, 500: datahub.FailedForNow} {
		server := standin.New(t)
		receipts := runs(t, 150)
		bad := []byte(datahub.DocumentURN(receipts[37].ID()))
		server.Fail(standin.Fault{Status: status, Match: func(r standin.Request) bool { return r.Write && bytes.Contains(r.Body, bad) }})
		results := publish(t, server.Client(), receipts)
		wantAll(t, results[37:38], want)
		if !strings.Contains(results[37].Err.Error(), fmt.Sprint(status)) {
			t.Errorf("the cause is %q", results[37].Err)
		}
		wantAll(t, slices.Delete(results, 37, 38), datahub.Published)
		if requests := server.Counts().Requests; requests > 25 {
			t.Errorf("finding it took %d requests", requests)
		}
	}
}

func TestConcurrentPublishersAgree(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	receipts := runs(t, 60, standin.Orders)
	results := make([][]datahub.Result, 3)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = server.Client().Publish(t.Context(), receipts[i*20:], datahub.PublishOptions{}) })
	}
	group.Wait()
	wantAll(t, slices.Concat(results...), datahub.Published, datahub.Unchanged)
	wantEachOnce(t, server, receipts)
}

func TestTenThousandReceiptsTakeFewRequests(t *testing.T) {
	testenv.Nightly(t)
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{LoseEvents: true})
	receipts := make([]*receipt.Receipt, 10_000)
	for i := range receipts {
		own := strings.Replace(missingTable, "refunds", fmt.Sprint("table_", i), 1)
		receipts[i] = standin.Seal(t, standin.Run(fmt.Sprint("agent_", i/100), i, standin.Orders, "urn:li:tag:PII", own))
	}
	client := server.Client()
	for batch := range slices.Chunk(receipts, datahub.BatchSize) {
		wantAll(t, publish(t, client, batch), datahub.Published)
		wantAll(t, client.RegisterAgents(t.Context(), batch), datahub.Published)
	}
	requests, documents, agents := server.Counts().Requests, len(server.URNs("document")), len(server.URNs("aiAgent"))
	t.Logf("%d requests", requests)
	if requests > 300 || documents != 10_000 || agents != 100 {
		t.Errorf("%d requests for %d documents and %d agents", requests, documents, agents)
	}
}

func TestPayloadsAreWhatPublishingSends(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	server.Set(standin.Switches{NoSemanticSearch: true})
	client, receipts := server.Client(), runs(t, 2, standin.Orders, missingTable)
	payloads, err := datahub.Payloads(t.Context(), receipts, datahub.PublishOptions{}, client.Exists)
	if err != nil || server.Counts().Writes > 0 {
		t.Fatalf("%v, with %+v", err, server.Counts())
	}
	var sent, shown any
	server.Fail(standin.Fault{Match: func(r standin.Request) bool { return r.Write && json.Unmarshal(r.Body, &sent) != nil }})
	publish(t, client, receipts)
	if err := json.Unmarshal(fmt.Appendf(nil, "[%s,%s]", payloads[0], payloads[1]), &shown); err != nil || !reflect.DeepEqual(sent, shown) {
		t.Errorf("%v\n sent %v\nshown %v", err, sent, shown)
	}
}

func TestUnpublishConfirmsTheDeletion(t *testing.T) {
	server := standin.New(t)
	client, receipts := server.Client(), runs(t, 3)
	publish(t, client, receipts[:2])
	server.Fail(standin.Fault{Status: 200, Match: standin.Writes, Times: 1})
	if err := client.Unpublish(t.Context(), receipts[0].ID()); !datahub.Retryable(err) {
		t.Errorf("a deletion that did nothing gave %v", err)
	}
	if err := client.Unpublish(t.Context(), receipts[0].ID(), receipts[2].ID()); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, "documents", server.URNs("document"), datahub.DocumentURN(receipts[1].ID()))
}

func TestRegisterAgents(t *testing.T) {
	server := standin.New(t, standin.ExampleCatalog())
	run := standin.Run("pricing (EU)", 0, standin.Orders, missingTable, standin.Customers, standin.OrderEvents)
	run.Items[2].Role, run.Items[3].Via = "output-target", "tool-result"
	client, receipts := server.Client(), []*receipt.Receipt{standin.Seal(t, run), standin.Seal(t, standin.Run("", 1))}
	server.Set(standin.Switches{NoAgents: true})
	if results := client.RegisterAgents(t.Context(), receipts); results != nil || server.Counts().Writes > 0 {
		t.Fatalf("a server without aiAgent gave %v and saw %+v", results, server.Counts())
	}
	server.Set(standin.Switches{})
	server.Fail(standin.Fault{Status: 503})
	if results := client.RegisterAgents(t.Context(), receipts); len(results) != 1 || results[0].State != datahub.FailedForNow {
		t.Fatalf("an outage gave %v", results)
	}
	server.Heal()

	const agent = "urn:li:aiAgent:counterfoil.pricing %28EU%29"
	wantAll(t, client.RegisterAgents(t.Context(), receipts), datahub.Published)
	wantAll(t, client.RegisterAgents(t.Context(), receipts), datahub.Unchanged)
	wantStrings(t, "name", stored(server, agent, "aiAgentInfo", "name"), "pricing (EU)")
	wantStrings(t, "upstreams", stored(server, agent, "upstreamLineage", "upstreams.dataset"), standin.Orders)

	later := []*receipt.Receipt{standin.Seal(t, standin.Run("pricing (EU)", 2, standin.Customers)), standin.Seal(t, standin.Run(strings.Repeat("é", 120), 3))}
	wantAll(t, client.RegisterAgents(t.Context(), later), datahub.Published)
	wantStrings(t, "upstreams", stored(server, agent, "upstreamLineage", "upstreams.dataset"), standin.Orders, standin.Customers)
	if agents := server.URNs("aiAgent"); len(agents) != 2 {
		t.Errorf("agents: %q", agents)
	}
}
