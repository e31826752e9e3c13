package redact

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

const customers = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.customers,PROD)"

var rules = Rules{Names: []string{"email", "phone", "ssn", "address", "full_name", "loyalty_code", "home.zip"}}

func quoteText(text string) string { return string(quote(nil, text)) }

func reply(result string) []byte { return []byte(`{"jsonrpc":"2.0","id":7,"result":` + result + `}`) }

func inText(text string) []byte {
	return reply(`{"content":[{"type":"text","text":` + quoteText(text) + `}]}`)
}

func scrub(t *testing.T, r Rules, message []byte) string {
	t.Helper()
	scrubbed, _, err := r.Message(message, nil)
	require.NoError(t, err)
	return string(scrubbed)
}

// scrubText returns a text block as it comes out, with # for the mask.
func scrubText(t *testing.T, r Rules, text string) string {
	t.Helper()
	root, err := parse([]byte(scrub(t, r, inText(text))))
	require.NoError(t, err)
	return strings.ReplaceAll(root.get("result").get("content").children[0].get("text").text, Mask, "#")
}

func check(t *testing.T, r Rules, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		require.Equal(t, want, scrubText(t, r, text), text)
	}
}

var structures = map[string]string{
	`{"email":["a","b"],"n":1.50}`:                                                `{"email":["#","#"],"n":1.50}`,
	`[[{"FullName":"Ann","PHONE":5550100,"ssn":null}]]`:                           `[[{"FullName":"#","PHONE":0,"ssn":null}]]`,
	`{"address":{"street":"x","flat":[true,4]},"c.email":"y","zip":"z"}`:          `{"address":{"street":"#","flat":[false,0]},"c.email":"#","zip":"#"}`,
	`{"email":"a","email":"b"}`:                                                   `{"email":"#","email":"#"}`,
	`{"row":"{\"in\":\"{\\\"ssn\\\":\\\"x\\\"}\"}"}`:                              `{"row":"{\"in\":\"{\\\"ssn\\\":\\\"#\\\"}\"}"}`,
	`{"columns":["id",{"name":"email"}],"rows":[[1,"a"],[2,"b"]]}`:                `{"columns":["id",{"name":"email"}],"rows":[[1,"#"],[2,"#"]]}`,
	`{"fieldPath":"segment","sampleValues":["a"],"min":"b"}`:                      `{"fieldPath":"segment","sampleValues":["#"],"min":"b"}`,
	`{"fieldPath":"[version=2.0].[type=string].email","min":"a","nullCount":3}`:   `{"fieldPath":"[version=2.0].[type=string].email","min":"#","nullCount":3}`,
	`[{"key":"loyalty_code","value":"a"},{"key":"team","value":"b"}]`:             `[{"key":"loyalty_code","value":"#"},{"key":"team","value":"b"}]`,
	`{"full_name":"Ann Example","note":"Call Ann Example.","a@example.com":true}`: `{"full_name":"#","note":"Call #.","#":true}`,
}

func TestRedactionReachesIntoArrays(t *testing.T) { check(t, rules, structures) }

var queries = map[string]string{
	`SELECT email FROM c WHERE full_name = 'O''Neil' AND n IN (12, 3.5) LIMIT 10`: `SELECT email FROM c WHERE full_name = '#' AND n IN (0, 0) LIMIT 10`,
	"select \"email\" from t2 -- for Ann\nwhere x = \"Ann\" /* Bo */ and a.b=$1":  "select \"email\" from t2 --#\nwhere x = \"#\" /*#*/ and a.b=$1",
	`INSERT INTO c (email) VALUES ($t$it's$t$, E'x', "Ann")`:                      `INSERT INTO c (email) VALUES ('#', E'#', "#")`,
	`failed: UPDATE c SET note = 'it\'s Ann' WHERE id = 4`:                        `failed: UPDATE c SET note = '#'`,
	`DELETE FROM c WHERE note = 'cut sho`:                                         `DELETE FROM c WHERE note = '#'`,
	`SELECT * FROM c WHERE doc @> '{"who":"Ann"}'`:                                `SELECT * FROM c WHERE doc @> '#'`,
	"SELECT\n id,\n email,\n phone\nFROM c":                                       "SELECT\n id,\n email,\n phone\nFROM c",
	"SELECT id,\n email, phone\n , ssn\nFROM c":                                   "SELECT id,\n email, phone\n , ssn\nFROM c",
	`SELECT '''Ann''' FROM c`:                                                     `SELECT '#'`,
}

func TestRedactionCoversLiteralsInSQL(t *testing.T) { check(t, rules, queries) }

var texts = map[string]string{
	`bad address: {"at":{"no":1},"street":"x}"} here`:      `bad address: # here`,
	`{"address":[{"street":"x"},{"street":"y"}],"cu`:       `{"address":#,"cu`,
	`bad row {"phone":"x","id":1} at line 2`:               `bad row {"phone":"#","id":1} at line 2`,
	`{'full_name': 'Ann', 'id': 1}`:                        `{'full_name': #, 'id': 1}`,
	`[{"id":1,"address":"1 Long Str`:                       `[{"id":1,"address":#`,
	`Key (loyalty_code)=(K1) already exists`:               `Key (loyalty_code)=# already exists`,
	"Full name: Ann B, id=4\nSegment: gold":                "Full name: #, id=4\nSegment: gold",
	`write to ann@example.com or 078-05-1120`:              `write to # or #`,
	"id,full_name\n1,\"B, Ann\"\n2,Bo":                     "id,full_name\n1,#\n2,#",
	"| id | ssn |\n|---|---|\n| 1 | x |":                   "| id | ssn |\n|---|---|\n| 1 |#|",
	"| column | type |\n| email | text |\n| id | number |": "| column | type |\n| email | text |\n| id | number |",
	"The customer's orders, 12 a day.":                     "The customer's orders, 12 a day.",
}

func TestTextThatIsNotJSON(t *testing.T) { check(t, rules, texts) }

func TestColumnNamesAndLineageSurvive(t *testing.T) {
	described := `{"urn":"` + customers + `","properties":{"name":"customers"},"fields":[{"fieldPath":"email","nativeDataType":"text"},{"name":"name","type":"text"}],` +
		`"upstreams":{"total":1,"searchResults":[{"degree":1,"lineageColumns":["email"]}]}}`
	for _, r := range []Rules{{Names: slices.Concat(rules.Names, []string{"name", "type"})}, {Blind: true}} {
		check(t, r, map[string]string{described: described})
	}
	check(t, Rules{Names: slices.Concat(rules.Names, []string{"name"})}, map[string]string{
		`{"name":"Ann"}`: `{"name":"#"}`,
		`{"address":"customers","of":"see ` + customers + `"}`:                       `{"address":"#","of":"see ` + customers + `"}`,
		`{"address":"customers","t":{"urn":"` + customers + `","name":"customers"}}`: `{"address":"#","t":{"urn":"` + customers + `","name":"customers"}}`,
	})
	check(t, Rules{Blind: true}, map[string]string{`{"rows":[{"wage":7,"nick":"Ann"}],"total":1}`: `{"rows":[{"wage":0,"nick":"#"}],"total":1}`, "Ann earns 7": "#"})
}

func TestRecordedRepliesOfDataHubLoseOnlyAddresses(t *testing.T) {
	recorded, err := os.ReadFile(testenv.Shared(t, "datahub", "samples", "mcp", "live-tool-results.json"))
	require.NoError(t, err)
	scrubbed := scrubText(t, rules, string(recorded))
	require.Greater(t, len(Assets(recorded)), 10)
	require.Equal(t, Assets(recorded), Assets([]byte(scrubbed)))
	require.JSONEq(t, regexp.MustCompile(`"email": "[^"]+"`).ReplaceAllString(string(recorded), `"email": "#"`), scrubbed)
}

func TestPitfall4EveryCopyIsScrubbed(t *testing.T) {
	row := `{"loyalty_code":"K-77","big":12345678901234567890}`
	scrubbed := scrub(t, rules, reply(`{"content":[{"type":"text","text":`+quoteText(row)+`},{"type":"text","text":"Found K-77."},
		{"type":"resource","resource":{"uri":"x:1","mimeType":"text/csv","text":"id,email\n1,QQ"}},
		{"type":"resource","resource":{"uri":"x:2","blob":"QQ"}},{"type":"image","mimeType":"image/png","data":"QQ"}],
		"structuredContent":`+row+`,"_meta":{"debug":{"phone":"QQ"}},"future":1e400}`))
	require.NotContains(t, scrubbed, "K-77")
	require.NotContains(t, scrubbed, "QQ")
	for _, kept := range []string{`"big":12345678901234567890}`, `"future":1e400`, `"id":7`, `"uri":"x:1"`, "redacted 7 sensitive values"} {
		require.Contains(t, scrubbed, kept)
	}
	require.JSONEq(t, `{"id":1,"error":{"code":-32000,"message":"no row with ssn=`+Mask+`","data":{"email":"`+Mask+`"}}}`,
		scrub(t, rules, []byte(`{"id":1,"error":{"code":-32000,"message":"no row with ssn=12","data":{"email":"x"}}}`)))

	clean := []byte(`{ "result" : {"content":[{"type":"text","text":"\u0061"}]}, "id":1.0 }`)
	require.Equal(t, string(clean), scrub(t, rules, clean))
}

func TestWhatCannotBeScrubbedIsWithheld(t *testing.T) {
	deep := strings.Repeat("[", 300) + `{"ssn":"x"}` + strings.Repeat("]", 300)
	_, _, err := rules.Message(reply(deep), nil)
	require.ErrorIs(t, err, errTooDeep)
	require.Equal(t, "#", scrubText(t, rules, deep))
	nested := `{"ssn":"QQ"}`
	for range maxNesting + 2 {
		nested = `[` + quoteText(nested) + `]`
	}
	require.NotContains(t, scrubText(t, rules, nested), "QQ")
}

func TestAssetsAreFoundAnywhere(t *testing.T) {
	text := `{"a":"see urn:li:schemaField:(` + customers + `,email).","urn:li:chart:(looker,1)":1}`
	require.Equal(t, []string{"urn:li:chart:(looker,1)", customers}, Assets(inText(text)))
}

// sameShape reports whether two values have the same types throughout.
func sameShape(a, b *node) bool {
	if len(a.children) != len(b.children) || a.kind != b.kind && (a.kind != 't' || b.kind != 'f') {
		return false
	}
	for i := range a.children {
		if !sameShape(a.children[i], b.children[i]) {
			return false
		}
	}
	return true
}

func FuzzMessage(f *testing.F) {
	for _, cases := range []map[string]string{structures, queries, texts} {
		for text := range cases {
			f.Add(text, false)
		}
	}
	f.Fuzz(func(t *testing.T, text string, blind bool) {
		const secret = "zq9secret"
		beside := quoteText(text)
		if _, err := parse([]byte(text)); err == nil && strings.Count(text, "[")+strings.Count(text, "{") < maxDepth-5 {
			beside = text
		}
		structured := `{"x":` + beside + `,"rows":[{"Email":["` + secret + `"]}]}`
		message := reply(`{"content":[{"type":"text","text":` + quoteText(structured) + `},{"type":"text","text":` + quoteText(text) + `}],"structuredContent":` + structured + `}`)
		Assets(message)
		scrubbed := scrub(t, Rules{Names: rules.Names, Blind: blind}, message)
		require.True(t, json.Valid([]byte(scrubbed)))
		if !strings.Contains(text, "zq9") {
			require.NotContains(t, scrubbed, secret)
		}
		before, _ := parse([]byte(structured))
		after, _ := parse([]byte(scrubbed))
		require.True(t, sameShape(before, after.get("result").get("structuredContent")))
	})
}
