package metadata_test

import (
	"fmt"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

func builtFrom(entity, parent string) string {
	return row(entity, "upstreamLineage", fmt.Sprintf(`{"upstreams":[{"dataset":%q,"type":"TRANSFORMED"}]}`, parent))
}

// As in what dbt's connector writes, nothing here names a sibling.
func TestADbtNodeAndItsTableAreOneAsset(t *testing.T) {
	raw, source := dataset("postgres,shop.raw,PROD"), dataset("dbt,shop.raw,PROD")
	model, mart := dataset("dbt,shop.mart,PROD"), dataset("postgres,shop.mart,PROD")
	file := save(t,
		row(raw, "schemaMetadata", schemaOf(field("EMAIL", "text", ""))),
		row(source, "subTypes", `{"typeNames":["Source"]}`), row(source, "globalTags", tags("PII")), builtFrom(source, raw),
		row(source, "schemaMetadata", schemaOf(field("email", "text", `,"globalTags":`+tags("Email")))),
		row(source, "ownership", `{"owners":[{"owner":"urn:li:corpuser:ann","type":"DATAOWNER"}]}`),
		builtFrom(model, raw), builtFrom(mart, model))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		table := must(c.Assets(t.Context(), raw))[raw]
		want(t, "siblings", must(c.Siblings(t.Context(), raw)), []string{source})
		want(t, "labels", table.Labels.Tags, "[urn:li:tag:PII]")
		want(t, "a column's labels", table.Schema.Fields[0].Labels.Tags, "[urn:li:tag:Email]")
		want(t, "owners", len(table.Owners), 1)
		for _, root := range []string{raw, source} {
			reach := c.Descendants(t.Context(), root, 1, 10)
			want(t, "descendants", reach.Order, []string{model, mart})
			want(t, "assets among them", len(reach.Distinct()), 1)
		}
	}, file)
}

func TestLineageLeadsThroughToolsToAgents(t *testing.T) {
	const api, service, agent = "urn:li:api:quote", "urn:li:service:pricing", "urn:li:aiAgent:sales"
	const stamps = `"created":{"time":1,"actor":"urn:li:corpuser:a"},"lastModified":{"time":1,"actor":"urn:li:corpuser:a"}`
	orders := dataset("postgres,shop.orders,PROD")
	file := save(t, row(orders, "status", `{"removed":false}`),
		row(api, "apiSignature", fmt.Sprintf(`{"inputDatasetEdges":[{"destinationUrn":%q}]}`, orders)), row(service, "serviceProperties", `{"apis":["`+api+`"]}`),
		row(agent, "aiAgentInfo", `{"name":"sales",`+stamps+`}`), row(agent, "aiAgentDependencies", `{"tools":["`+api+`"]}`))
	fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
		want(t, "path", c.Descendants(t.Context(), orders, 5, 10).Path(agent), []string{orders, api, agent})
		want(t, "from the service", c.Descendants(t.Context(), service, 5, 10).Path(agent), []string{service, api, agent})
	}, file)
}

func TestOnlyACopysColumnLineageIsComplete(t *testing.T) {
	from := dataset("postgres,shop.orders,PROD")
	for kind, complete := range map[string]bool{"COPY": true, "TRANSFORMED": false} {
		to := dataset("s3," + kind + ",PROD")
		file := save(t, row(to, "schemaMetadata", schemaOf(field("id", "int", ""))), row(to, "upstreamLineage", fmt.Sprintf(
			`{"upstreams":[{"dataset":%q,"type":%q}],"fineGrainedLineages":[{"upstreams":["urn:li:schemaField:(%[1]s,id)"],"downstreams":["urn:li:schemaField:(%[3]s,id)"]}]}`, from, kind, to)))
		fromBothSources(t, func(t *testing.T, c *catalog.Catalog) {
			want(t, kind, must(c.Assets(t.Context(), to))[to].ColumnLineageComplete, complete)
		}, file)
	}
}
