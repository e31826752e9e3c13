package metadata_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	standin "github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// must is for calls whose failure would make the rest of a test meaningless.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func want(t *testing.T, what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// dataset turns "postgres,shop.orders,PROD" into a URN.
func dataset(key string) string { return "urn:li:dataset:(urn:li:dataPlatform:" + key + ")" }

func row(entity, aspect, value string) string {
	return fmt.Sprintf(`{"entityUrn":%q,"aspectName":%q,"aspect":{"json":%s}}`, entity, aspect, value)
}

func save(t testing.TB, rows ...string) string {
	path := filepath.Join(t.TempDir(), "catalog.json")
	if err := os.WriteFile(path, []byte("["+strings.Join(rows, ",\n")+"]"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func fromBothSources(t *testing.T, test func(*testing.T, *catalog.Catalog), files ...string) {
	t.Run("files", func(t *testing.T) { test(t, must(metadata.Load(files...))) })
	t.Run("live", func(t *testing.T) {
		server := standin.New(t, files...)
		server.Set(standin.Switches{ShuffleKeys: true, MaxPage: 3})
		test(t, metadata.Live(server.Client(), 0))
	})
}

func TestSamplesReadAlikeFromBothSources(t *testing.T) {
	// The counts were taken from the files by a separate program, with siblings as one asset.
	expected := map[string]string{
		"showcase-ecommerce.json": "67 816 168 77", "bootstrap_mce.json": "7 28 1 7", "kafka_mces_golden.json": "8 33 4 0", "dbt_test_events_golden.json": "16 76 0 32",
	}
	folder := testenv.Shared(t, "datahub", "samples", "catalog")
	for _, file := range must(filepath.Glob(filepath.Join(folder, "*"))) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			server := standin.New(t, file)
			files, live, urns := must(metadata.Load(file)), metadata.Live(server.Client(), 0), server.URNs("")
			fromFiles, fromLive := must(files.Assets(t.Context(), urns...)), must(live.Assets(t.Context(), urns...))
			want(t, "assets", []int{len(fromFiles), len(fromLive)}, []int{len(urns), len(urns)})
			want(t, "datasets", must(live.Datasets(t.Context())), must(files.Datasets(t.Context())))
			var datasets, fields, labels, upstreams int
			for name, asset := range fromFiles {
				want(t, name, string(must(json.Marshal(fromLive[name], json.Deterministic(true)))), string(must(json.Marshal(asset, json.Deterministic(true)))))
				upstream := must(files.Upstream(t.Context(), name))
				want(t, "upstream of "+name, must(live.Upstream(t.Context(), name)), upstream)
				want(t, "downstream of "+name, must(live.Downstream(t.Context(), name)), must(files.Downstream(t.Context(), name)))
				for _, other := range upstream {
					if !slices.Contains(must(files.Downstream(t.Context(), other)), name) {
						t.Errorf("%s is not downstream of its upstream %s", name, other)
					}
					if asset.Type == "dataset" && urn.Type(other) == "dataset" {
						upstreams++
					}
				}
				if asset.Type == "dataset" {
					datasets, labels = datasets+1, labels+len(asset.Labels.Tags)+len(asset.Labels.Terms)
				}
				if asset.Schema != nil {
					fields += len(asset.Schema.Fields)
				}
			}
			if counts, known := expected[filepath.Base(file)]; known {
				want(t, "datasets, fields, labels and upstreams", fmt.Sprint(datasets, fields, labels, upstreams), counts)
			}
		})
	}
	want(t, "datasets in the folder", len(must(must(metadata.Load(folder)).Datasets(t.Context()))), 67+7+8+16)
}

func schemaOf(fields ...string) string { return `{"fields":[` + strings.Join(fields, ",") + `]}` }

func field(path, nativeType, more string) string {
	return fmt.Sprintf(`{"fieldPath":%q,"nativeDataType":%q,"type":{"type":{"com.linkedin.schema.StringType":{}}}%s}`, path, nativeType, more)
}

func tags(name string) string { return `{"tags":[{"tag":"urn:li:tag:` + name + `"}]}` }

func TestLabelsComeFromAllThreePlaces(t *testing.T) {
	const email = "[version=2.0].[type=string].Email"
	users := dataset("kafka,users,PROD")
	file := save(t,
		row(users, "schemaMetadata", schemaOf(field(email, "string", `,"globalTags":`+tags("ingested")), field("id", "long", ""))),
		row(users, "editableSchemaMetadata", `{"editableSchemaFieldInfo":[{"fieldPath":"email","description":"Typed in",
			"globalTags":`+tags("edited")+`,"glossaryTerms":{"terms":[{"urn":"urn:li:glossaryTerm:contact"}]}}]}`),
		row(urn.SchemaField(users, email), "globalTags", tags("v2")), row(urn.SchemaField(users, "Email"), "globalTags", tags("v1")))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		fields := must(c.Assets(t.Context(), users, users))[users].Schema.Fields
		want(t, "labels", fields[0].Labels, "{[urn:li:tag:edited urn:li:tag:ingested urn:li:tag:v1 urn:li:tag:v2] [urn:li:glossaryTerm:contact]}")
		want(t, "description", fields[0].Description, "Typed in")
		want(t, "the other field", fields[1].Labels, "{[] []}")
		want(t, "the cached field", must(c.Schema(t.Context(), users)).Fields[0].Labels.Tags, "[urn:li:tag:edited urn:li:tag:ingested]")
	}, file)
}

func TestGovernanceFacts(t *testing.T) {
	incident := func(state, on string) string {
		const stamp = `{"time":1700000000000,"actor":"urn:li:corpuser:a"}`
		return `{"type":"CUSTOM","customType":"LATE","title":"Late","entities":["` + on + `"],"created":` + stamp + `,"status":{"state":"` + state + `","lastUpdated":` + stamp + `}}`
	}
	file := save(t,
		row(standin.Orders, "datasetProperties", `{"name":"orders","description":"Ingested","customProperties":{"purposes":"pricing"}}`),
		row(standin.Orders, "editableDatasetProperties", `{"description":"Typed in"}`),
		row(standin.Orders, "deprecation", `{"deprecated":true,"note":"Use v2"}`),
		row(standin.Orders, "domains", `{"domains":["urn:li:domain:sales"]}`),
		row(standin.Orders, "structuredProperties", `{"properties":[{"propertyUrn":"p","values":[{"string":"a"},{"double":1.5},2]}]}`),
		row(standin.Customers, "deprecation", `{"deprecated":false,"note":""}`),
		row(standin.OrderEvents, "status", `{"removed":true}`),
		row("urn:li:incident:open", "incidentInfo", incident("ACTIVE", standin.Orders)),
		row("urn:li:incident:over", "incidentInfo", incident("RESOLVED", standin.Orders)),
		row("urn:li:incident:moved", "incidentInfo", incident("ACTIVE", standin.Customers)),
		row(standin.Orders, "incidentsSummary", `{"activeIncidentDetails":[{"urn":"urn:li:incident:moved"},{"urn":"urn:li:incident:gone"}]}`))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		assets := must(c.Assets(t.Context(), standin.Orders, standin.Customers, standin.OrderEvents, dataset("a,b,PROD"), "urn:li:odd:x", "nonsense"))
		orders := assets[standin.Orders]
		want(t, "assets", len(assets), 2)
		want(t, "orders", []any{orders.Name, orders.Description, orders.Subtypes, orders.Properties, orders.StructuredProperties, orders.Domains, orders.Owners, orders.Deprecation.Note},
			"[orders Typed in [Table] map[purposes:pricing] map[p:[a 1.5 2]] [urn:li:domain:sales] [{urn:li:corpGroup:commerce TECHNICAL_OWNER}] Use v2]")
		want(t, "deprecation that was lifted", assets[standin.Customers].Deprecation == nil, true)
		want(t, "incidents", must(c.Incidents(t.Context(), standin.Orders)), []catalog.Incident{{URN: "urn:li:incident:open", Type: "LATE", Title: "Late", Started: time.Unix(1700000000, 0).UTC()}})
		want(t, "below a soft-deleted asset", must(c.Downstream(t.Context(), standin.OrderEvents)), "["+standin.Orders+"]")
		want(t, "soft-deleted upstream", must(c.Upstream(t.Context(), standin.Orders)), "[]")
	}, standin.ExampleCatalog(), file)
}

func TestLineageCrossesEntityTypes(t *testing.T) {
	const (
		job, run  = "urn:li:dataJob:(urn:li:dataFlow:(airflow,daily,prod),train)", "urn:li:dataProcessInstance:1"
		feature   = "urn:li:mlFeature:(sales,total)"
		model     = "urn:li:mlModel:(urn:li:dataPlatform:mlflow,churn,PROD)"
		chart     = "urn:li:chart:(looker,1)"
		dashboard = "urn:li:dashboard:(looker,1)"
	)
	unlisted := dataset("s3,export,PROD")
	file := save(t,
		row(job, "dataJobInputOutput", `{"inputDatasets":["`+standin.Orders+`"],"outputDatasetEdges":[{"destinationUrn":"`+unlisted+`"}]}`),
		row(run, "dataProcessInstanceInput", `{"inputs":["`+standin.Orders+`"]}`),
		row(feature, "mlFeatureProperties", `{"sources":["`+standin.Orders+`"]}`),
		row("urn:li:mlFeatureTable:(urn:li:dataPlatform:feast,sales)", "mlFeatureTableProperties", `{"mlFeatures":["`+feature+`"]}`),
		row(model, "mlModelProperties", `{"mlFeatures":["`+feature+`"],"trainingJobs":["`+job+`"]}`),
		row(chart, "chartInfo", `{"inputs":[{"string":"`+standin.Orders+`"}]}`),
		row(dashboard, "dashboardInfo", `{"charts":["`+chart+`"]}`))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		for entity, downstream := range map[string][]string{
			standin.OrderEvents: {standin.Orders}, standin.Orders: {chart, job, feature},
			job: {unlisted, model}, feature: {model}, chart: {dashboard}, model: nil, "nonsense": nil,
		} {
			want(t, "downstream of "+entity, must(c.Downstream(t.Context(), entity)), downstream)
		}
		want(t, "upstream of the model", must(c.Upstream(t.Context(), model)), []string{job, feature})
		want(t, "upstream of the export", must(c.Upstream(t.Context(), unlisted)), []string{job})
	}, standin.ExampleCatalog(), file)
}

func TestSchemaColumnsAndDigest(t *testing.T) {
	read := func(fields ...string) *catalog.Schema {
		return must(must(metadata.Load(save(t, row(standin.Orders, "schemaMetadata", schemaOf(fields...))))).Schema(t.Context(), standin.Orders))
	}
	const address = "[version=2.0].[type=struct].Address"
	want(t, "columns", read(
		field(address+".[type=string].zip", "", ""), field(address, "", ""), field("price.usd", "", ""),
		field("[version=2.0].[type=union].[type=int].n", "", ""), field("[version=2.0].[type=union].[type=long].n", "", ""),
		field("[version=2.0].[key=True].[type=string]", "", "")).Columns, "[Address price.usd n]")
	want(t, "a schema with no fields", read() == nil, true)

	id, note := field("id", "bigint", ""), field("note", "text", "")
	digest := read(id, note).Digest
	want(t, "digest", digest, "6df179b317ac507d2e1397944eabad73f7e555cee390cb0c80651da4ee725292")
	want(t, "reordered and described", read(note, field("id", "bigint", `,"description":"x","globalTags":`+tags("a"))).Digest, digest)
	for change, fields := range map[string][]string{
		"dropped": {id}, "retyped": {id, field("note", "json", "")}, "renamed": {id, field("Note", "text", "")},
		"of another class": {id, strings.Replace(note, "String", "Bytes", 1)},
	} {
		if read(fields...).Digest == digest {
			t.Errorf("a field was %s and the digest stayed", change)
		}
	}
}

func TestFilesApplyInOrder(t *testing.T) {
	change := func(kind, row string) string { return `{"changeType":"` + kind + `",` + row[1:] }
	file := save(t,
		change("PATCH", row(standin.Orders, "globalTags", `[{"op":"add","path":"/tags/urn:li:tag:a","value":{"tag":"urn:li:tag:a"}}]`)),
		change("CREATE", row(standin.Orders, "globalTags", tags("ignored"))),
		change("DELETE", row(standin.Orders, "ownership", "null")),
		change("DELETE", row(standin.Customers, "datasetKey", "null")))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		want(t, "datasets", must(c.Datasets(t.Context())), []string{standin.OrderEvents, standin.Orders})
		orders := must(c.Assets(t.Context(), standin.Orders))[standin.Orders]
		want(t, "tags and owners", []any{orders.Labels.Tags, orders.Owners}, "[[urn:li:tag:Tier1 urn:li:tag:a] []]")
	}, standin.ExampleCatalog(), file)
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	text := "\ufeff" + strings.ReplaceAll(string(must(os.ReadFile(standin.ExampleCatalog()))), "\n", "\r\n")
	var wide []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, data := range [][]byte{[]byte(text), wide} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, "CATALOG.JSON"), data, 0o600); err != nil {
			t.Fatal(err)
		}
		want(t, "datasets", len(must(must(metadata.Load(folder)).Datasets(t.Context()))), 3)
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	for path, cause := range map[string]string{
		filepath.Join(t.TempDir(), "gone.json"):                           "gone.json",
		t.TempDir():                                                       "no .json",
		save(t, row(standin.Orders, "status", "{}"), "{}"):                "catalog.json: line 2",
		save(t, row(standin.Orders, "schemaMetadata", `{"fields":"id"}`)): "schemaMetadata of " + standin.Orders,
		save(t, row(standin.Orders, "schemaMetadata", `{"fields":[{}]}`)): "no fieldPath",
	} {
		if _, err := metadata.Load(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
}
