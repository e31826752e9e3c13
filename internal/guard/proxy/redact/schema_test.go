package redact

import (
	"strings"
	"testing"

	oracle "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
)

func TestRedactedContentFitsAsAClientThatChecksFormatsWouldSay(t *testing.T) {
	const mask = `"` + Mask + `"`
	for _, c := range []struct{ schema, whole, redacted string }{
		{`{"properties":{"a":{"format":"email"}}}`, `"x@example.com"`, mask},
		{`{"properties":{"a":{"format":"date","allOf":[{"minLength":1}]}}}`, `"2001-02-03"`, mask},
		{`{"properties":{"a":{"items":{"anyOf":[{"type":"null"},{"type":"string","format":"uuid"}]}}}}`, `[null]`, `[null,` + mask + `]`},
		{`{"properties":{"a":{"properties":{"format":{"const":{"format":"date"}}}}}}`, `{"format":{"format":"date"}}`, `{"format":` + mask + `}`},
		{`{"properties":{"a":{"format":"password","maxLength":20}}}`, mask, `"a long one with ` + mask[1:]},
		{`{"properties":{"a":{"multipleOf":0.01,"minimum":1}}}`, `19.99`, `0`},
		{`{"properties":{"a":{"$ref":"#/$defs/a~1b%20c"}},"$defs":{"a/b c":{"format":"ipv4"}}}`, `"192.0.2.1"`, mask},
		{`{"properties":{"a":{"$ref":"#"},"b":{"enum":["x"]}}}`, `{"a":{"b":"x"}}`, `{"a":{"b":` + mask + `}}`},
		{`{"properties":{"b":{"const":true},"a":{"properties":{"b":{"$ref":"#/properties/b"}}}}}`, `{"b":true}`, `{"b":false}`},
		{`{"properties":{"a":{"$ref":"#day"}},"$defs":{"d":{"$anchor":"day","format":"date"}}}`, `"2001-02-03"`, mask},
		{`{"$id":"https://example.com/s","properties":{"a":{"$ref":"d"}},"$defs":{"d":{"$id":"d","$ref":"#/$defs/e","$defs":{"e":{"minimum":1}}}}}`, `1`, `0`},
		{`{"$dynamicAnchor":"n","properties":{"a":{"$dynamicRef":"#n"},"b":{"minimum":1}}}`, `{"b":1}`, `{"b":0}`},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"a":{"minimum":0,"exclusiveMinimum":true}}}`, `1`, `0`},
		{`{"$schema":"http://json-schema.org/draft-07/schema","properties":{"a":{"items":[{"$ref":"#/definitions/n"}]}},"definitions":{"n":{"minimum":1}}}`, `[1]`, `[0]`},
		{`{"$schema":"https://json-schema.org/draft/2019-09/schema","properties":{"a":{"pattern":"^\\d+$"}}}`, `"12"`, mask},
	} {
		read := func(text string) any {
			value, err := oracle.UnmarshalJSON(strings.NewReader(text))
			require.NoError(t, err)
			return value
		}
		compiler := oracle.NewCompiler()
		compiler.AssertFormat()
		require.NoError(t, compiler.AddResource("tool:output", read(c.schema)))
		client, ours := compiler.MustCompile("tool:output"), SchemaCheck([]byte(c.schema))
		for value, fits := range map[string]bool{c.whole: true, c.redacted: false} {
			content := `{"a":` + value + `}`
			require.Equal(t, fits, client.Validate(read(content)) == nil, "the oracle, on %s for %s", content, c.schema)
			require.Equal(t, fits, ours([]byte(content)), "%s for %s", content, c.schema)
		}
	}
}

func TestASchemaThatCannotBeUsedRefusesNothing(t *testing.T) {
	for _, schema := range []string{
		`null`, `7`, `{"type":7}`, `{"properties":{"a":null}}`, `{"allOf":[null]}`, `{"pattern":"(?=a)"}`,
		`{"$ref":"file:///etc/schema.json"}`, `{"$ref":"#/$defs/none"}`, `{"$ref":"%"}`,
		`{"$ref":"#"}`, `{"$REF":"#"}`, `{"AllOf":[{"$ref":"#"}]}`,
		`{"properties":{"a":{"anyOf":[{"not":{"$ref":"#/properties/a"}}]}}}`,
		`{"$ref":"#a","$defs":{"a":{"$anchor":"a","if":{"$ref":"#/$defs/b"}},"b":{"$ref":"#a"}}}`,
		`{"$id":"https://example.com/s","dependentSchemas":{"a":{"$ref":"s"}}}`,
		`{"$id":"https://example.com/s","$dynamicAnchor":"n","$ref":"d","$defs":{"d":{"$id":"d","$dynamicRef":"#n","$defs":{"n":{"$dynamicAnchor":"n"}}}}}`,
	} {
		require.True(t, SchemaCheck([]byte(schema))([]byte(`{"a":0}`)), schema)
	}
}
