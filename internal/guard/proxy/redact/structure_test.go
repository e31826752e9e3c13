package redact

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const items = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.items,PROD)"

var structureOnly = Rules{Names: rules.Names, StructureOnly: true, Withheld: []string{customers}, Columns: []string{"id", "email", "Segment"}}

// sensitiveReplies have the shapes of DataHub's MCP server, and of a server that runs SQL.
// Each ? stands for free text or a value, and each 4242 for a number that is one.
var sensitiveReplies = map[string][]string{
	`{"urn":"@","type":"DATASET","name":"shop.customers","url":"?","platform":{"urn":"urn:li:dataPlatform:postgres","name":"postgres"},
	"editableProperties":{"description":"?"},"properties":{"name":"customers","description":"?","externalUrl":"?","customProperties":[{"key":"?","value":"?"},{"key":"type","value":"?"}]},
	"ownership":{"owners":[{"owner":{"urn":"urn:li:corpuser:?","name":"?","properties":{"displayName":"?","title":"?"}},"type":"DATAOWNER"},
		{"owner":{"urn":"urn:li:corpGroup:crm","name":"?","info":{"members":[{"properties":{"displayName":"?"}}]}}}]},
	"tags":{"tags":[{"tag":{"urn":"urn:li:tag:PII","properties":{"name":"PII","description":"?"}}}]},
	"glossaryTerms":{"terms":[{"term":{"urn":"urn:li:glossaryTerm:1","properties":{"name":"Customer","customProperties":[{"key":"?"}]}},"context":"?"}]},
	"structuredProperties":{"properties":[{"structuredProperty":{"urn":"urn:li:structuredProperty:a"},"values":[{"stringValue":"?"},{"numberValue":4242}]}]},
	"deprecation":{"deprecated":true,"note":"?"},"health":[{"type":"ASSERTIONS","status":"FAIL","message":"?","causes":["?"]}],"statsSummary":{"rowCount":12},
	"schemaMetadata":{"platformSchema":{"schema":"?"},"primaryKeys":["id"],"fields":[{"fieldPath":"email","nativeDataType":"enum('?','x')","nullable":true,
		"description":"?","editedDescription":"?","label":"?","tags":["Contact"],"deprecated":{"note":"?"},"structuredProperties":{"?":"?","name":"?"}}]},
	"viewProperties":{"language":"SQL","logic":"{{ config(who='?') }} select \"Segment\", f(\"?\") from \"raw\".t {# a\n? #} where n = 4242 and m = '?' #?"},
	"relatedDocuments":{"total":1,"documents":[{"urn":"urn:li:document:runbook","info":{"title":"?","contents":{"text":"?"}}}]},"future":{"name":"?","count":4242}}`: {
		`"name":"shop.customers"`, `"name":"postgres"`, `"name":"customers"`, `"name":"PII"`, `"name":"Customer"`, `"deprecated":true`, `"status":"FAIL"`, `"rowCount":12`,
		`"primaryKeys":["id"]`, `"fieldPath":"email","nativeDataType":"enum('#','#')","nullable":true`, `"tags":["Contact"]`, `select \"Segment\", f(\"#\") from \"raw\".t`,
		`"total":1`, "urn:li:document:runbook", "urn:li:corpGroup:crm",
	},
	`{"start":0,"total":1,"queries":[{"urn":"urn:li:query:q","subjects":["@"],"properties":{"name":"?","description":"?","source":"MANUAL",
	"statement":{"value":"-- ?\nSELECT email FROM c WHERE who IN ('?', \"?\")","language":"SQL"}}},
	{"urn":"urn:li:query:r","properties":{"statement":{"value":"PRINT 'select a from ?'"}}},{"urn":"urn:li:query:s","properties":{"statement":{"value":"?"}}}]}`: {
		`"total":1`, `"source":"MANUAL"`, "SELECT email FROM c WHERE who IN", `"language":"SQL"`,
	},
	`{"success":true,"message":"?","data":{"total":1,"assertions":[{"urn":"urn:li:assertion:a","type":"FIELD","description":"?","column":"email",
	"definition":{"parameters":{"value":{"value":"?"}}},"runHistory":[{"error":"?","nativeResults":{"?":"?"},"actualAggValue":4242}]}]}}`: {`"success":true`, `"column":"email"`},
	`{"results":[{"urn":"@","current":{"value":{"name":"?","customProperties":{"?":"?"}},"valuePreview":"{\"name\":\"?\""},"error":"?"}]}`:                {customers},
	`{"urn":"@","fieldProfiles":[{"fieldPath":"id","nullCount":3,"min":"?","max":4242,"sampleValues":["?"],"distinctValueFrequencies":[{"value":"?"}]}]}`: {`"nullCount":3`},
	`{"columns":["email","?"],"rows":[["?",4242]],"result":[{"name":"?","type":"?","total":4242,"statement":"select ? from x","Ann ?":1}]}`:               {`"columns":["email","#"]`},
	`[{"count":4242,"status":"?","fields":["?"]},"?","urn:li:tag:PII is what ? has","urn:li:person:?"]`:                                                   nil,
	`{"urn":"` + items + `","properties":{"description":"?"}}`:                                                                                            nil,
	`{"name":"?","type":"?","column":"?","sql":"?"}`:                                                                                                      nil, `"?"`: nil, `? earns 4242`: nil, `4242`: nil,
}

func TestNoCanaryInASensitiveAssetReachesAReply(t *testing.T) {
	for _, canary := range []string{"Zqann Example", "ZQANN", "zqann", "WnFhbm4=zqann"} {
		for shape, kept := range sensitiveReplies {
			text := strings.NewReplacer("?", canary, "@", customers).Replace(shape)
			scrubbed := scrubText(t, structureOnly, text)
			require.NotRegexp(t, `(?i)zqann|4242`, scrubbed)
			for _, structure := range kept {
				require.Contains(t, scrubbed, structure)
			}
			if _, err := parse([]byte(text)); err != nil {
				continue
			}
			for _, message := range []string{
				`{"id":1,"result":{"content":[{"type":"resource_link","uri":"x:zqann","name":"zqann"}],"structuredContent":` + text + `,"_meta":{"status":"zqann"}}}`,
				`{"id":1,"error":{"code":-32000,"message":"zqann","data":` + text + `}}`,
				`{"method":"notifications/message","params":{"level":"info","data":` + text + `}}`,
			} {
				require.NotRegexp(t, `(?i)zqann|4242`, scrub(t, structureOnly, []byte(message)))
			}
		}
	}
}

func TestOtherAssetsAndKeptFieldsPass(t *testing.T) {
	r := structureOnly
	r.Open = []string{items}
	harmless, sensitive := `{"urn":"`+items+`","description":"What we sell.","up":%s}`, `{"urn":"`+customers+`","description":"Ann","down":%s}`
	nest := func(outer, inner string) string {
		return strings.Replace(outer, "%s", strings.Replace(inner, "%s", "null", 1), 1)
	}
	check(t, r, map[string]string{
		nest(harmless, sensitive): strings.Replace(nest(harmless, sensitive), "Ann", "#", 1),
		nest(sensitive, harmless): strings.NewReplacer("Ann", "#", "What we sell.", "#").Replace(nest(sensitive, harmless)),
	})
	r.Keep = []string{"description", "team", "email"}
	check(t, r, map[string]string{
		`{"description":"Ask ann@example.com.","email":"x","note":"y"}`: `{"description":"Ask #.","email":"#","note":"#"}`,
		`[{"key":"team","value":"crm"},{"key":"lead","value":"Ann"}]`:   `[{"key":"team","value":"crm"},{"key":"#","value":"#"}]`,
	})
}

func TestRecordedRepliesOfDataHubKeepTheirStructure(t *testing.T) {
	recorded, err := os.ReadFile(testenv.Shared(t, "datahub", "samples", "mcp", "live-tool-results.json"))
	require.NoError(t, err)
	scrubbed := scrubText(t, Rules{StructureOnly: true}, string(recorded))
	columns := regexp.MustCompile(`"(?:fieldPath|nativeDataType)": ?("[^"]+")`)
	count := func(text string) int { return len(columns.FindAllString(strings.ReplaceAll(text, `"#"`, `""`), -1)) }
	require.Positive(t, count(scrubbed))
	require.Equal(t, count(string(recorded)), count(scrubbed))
	require.NotRegexp(t, `"description":"[^#"]`, scrubbed)
	for _, asset := range Assets(recorded) {
		if strings.HasPrefix(asset, "urn:li:dataset:") {
			require.Contains(t, scrubbed, asset)
		}
	}
}
