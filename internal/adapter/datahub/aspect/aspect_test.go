package aspect

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

const (
	tagRow   = `{"entityUrn":"urn:li:tag:a","changeType":"UPSERT","aspectName":"status","aspect":{"json":{"removed":true,"note":null}}}`
	snapshot = `{"proposedSnapshot":{"com.linkedin.pegasus2avro.metadata.snapshot.TagSnapshot":{"urn":"urn:li:tag:a",
		"aspects":[{"com.linkedin.pegasus2avro.ml.metadata.MLModelProperties":{"u":{"com.linkedin.pegasus2avro.schema.X":{}}}}]}}}`
	field = "urn:li:schemaField:(urn:li:dataset:(urn:li:dataPlatform:s3,a~1b,PROD),"
)

func TestReadTakesEveryFormOfRow(t *testing.T) {
	const status, key = "{urn:li:tag:a status 0 map[removed:true]}", "{urn:li:tag:a tagKey 1 map[]}"
	for file, want := range map[string]string{
		"[]":                                 "",
		"[" + tagRow + "," + tagRow + "]":    status + status,
		tagRow + "\r\n" + tagRow + "\n\n":    status + status,
		"[" + tagRow + "]\n[" + tagRow + "]": status + status,
		`{"proposals":[` + tagRow + "]}":     status,
		`[{"bucket":1,"resource":"x"}]`:      "",
		snapshot:                             key + "{urn:li:tag:a mlModelProperties 0 map[u:map[com.linkedin.schema.X:map[]]]}",
		`{"entityUrn":"urn:li:tag:a","aspectName":"status","aspect":{"value":"{\"removed\":true}"}}`: status,
		`{"entities":[{"urn":"urn:li:tag:a","status":{"value":{"removed":true}}}]}`:                  key + status,
		`{"entityUrn":"urn:li:tag:a","changeType":"delete"}`:                                         "{urn:li:tag:a tagKey 3 <nil>}",
	} {
		got := ""
		err := read([]byte(file), func(p Proposal) error { got += fmt.Sprint(p); return nil })
		if err != nil || got != want {
			t.Errorf("%s\ngave %s, %v\nwant %s", file, got, err, want)
		}
	}
}

func TestReadNamesTheLineAndTheCause(t *testing.T) {
	second := func(old, new string) string {
		return "[" + tagRow + ",\n" + strings.Replace(tagRow, old, new, 1) + "]"
	}
	for file, want := range map[string]string{
		" \n":                             "empty",
		"[" + tagRow + ",\n" + tagRow:     "line 2: not valid JSON",
		"[" + tagRow + ",\n\n" + `{"a":}`: "line 3: not valid JSON",
		`{"resourceSpans":[]}`:            "line 1: not DataHub metadata",
		"[\r\r[]]":                        "line 3: not DataHub metadata",
		second("urn:li:tag:a", "a"):       `line 2: "a": a URN starts with`,
		second("UPSERT", "MERGE"):         `line 2: changeType "MERGE"`,
		second(`"json"`, `"xml"`):         "line 2: the proposal for urn:li:tag:a needs",
		second(`"note"`, `"removed"`):     "line 2: not valid JSON (duplicate",
		second(`"json"`, `"json":1,"x"`):  "line 2: aspect status of urn:li:tag:a is not a JSON object",
	} {
		if err := read([]byte(file), func(Proposal) error { return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", file, err, want)
		}
	}
}

func decode(t *testing.T, text string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestApplyPatch(t *testing.T) {
	const sourced = `{"tag":"a","attribution":{"source":"s"}}`
	keyed := func(operations string) string {
		return `{"arrayPrimaryKeys":{"tags":["tag","attribution␟source"]},"patch":[` + operations + `]}`
	}
	column := func(op, upstream string) string {
		return `{"op":"` + op + `","path":"/fineGrainedLineages/NONE/` + field + `d)/NONE/` + field + upstream + `)","value":{}}`
	}
	plainField := strings.ReplaceAll(field, "~1", "/")
	for _, test := range []struct{ aspect, before, patch, after string }{
		{"globalTags", `{"tags":[` + sourced + `]}`, keyed(`{"op":"add","path":"/tags/a/","value":{"tag":"a"}}`), `{"tags":[` + sourced + `,{"tag":"a"}]}`},
		{"globalTags", `{"tags":[` + sourced + `,{"tag":"a"}]}`, keyed(`{"op":"remove","path":"/tags/a/"}`), `{"tags":[` + sourced + `]}`},
		{"globalTags", `{"tags":[` + sourced + `,{"tag":"a"}]}`, keyed(`{"op":"remove","path":"/tags/a"}`), `{"tags":[]}`},
		{"globalTags", `{}`, `[{"op":"remove","path":"/tags/a"}]`, `{}`},
		{"domains", `{"domains":["a","b"]}`, `[{"op":"remove","path":"/domains/a"},{"op":"add","path":"/domains/b","value":"b"}]`, `{"domains":["b"]}`},
		{"datasetProperties", `{}`, `[{"op":"add","path":"/customProperties/a~1b~01","value":"v"}]`, `{"customProperties":{"a/b~1":"v"}}`},
		{"editableSchemaMetadata", `{}`, `[{"op":"add","path":"/editableSchemaFieldInfo/id/globalTags/tags/a","value":{"tag":"a"}}]`,
			`{"editableSchemaFieldInfo":[{"fieldPath":"id","globalTags":{"tags":[{"tag":"a"}]}}]}`},
		{"upstreamLineage", `{}`, "[" + column("add", "x") + "," + column("add", "y") + "," + column("remove", "x") + "]",
			`{"fineGrainedLineages":[{"upstreamType":"FIELD_SET","downstreamType":"FIELD","transformOperation":"NONE",
				"upstreams":["` + plainField + `y)"],"downstreams":["` + plainField + `d)"]}]}`},
		{"documentInfo", `{}`, `[{"op":"add","path":"/title","value":"x"}]`, ""},
		{"globalTags", `{}`, `[{"op":"move","path":"/tags/a"}]`, ""},
		{"chartInfo", `{"inputs":["a"]}`, `[{"op":"add","path":"/inputs/0","value":"b"}]`, ""},
	} {
		value := decode(t, test.before).(map[string]any)
		err := ApplyPatch(test.aspect, value, decode(t, test.patch))
		if (err != nil) != (test.after == "") || err == nil && !reflect.DeepEqual(value, decode(t, test.after)) {
			t.Errorf("%s\ngave %v, %v\nwant %s", test.patch, value, err, test.after)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("[" + tagRow + "," + snapshot + "]")
	f.Add(`{"entityUrn":"urn:li:tag:a","changeType":"PATCH","aspectName":"ownership","aspect":{"json":
		{"arrayPrimaryKeys":{"a":["b"]},"patch":[{"op":"add","path":"/a/x/c","value":[1]},{"op":"remove","path":"/owners/a/b"}]}}}`)
	f.Fuzz(func(t *testing.T, file string) {
		value := map[string]any{}
		err := read([]byte(file), func(p Proposal) error {
			Edges("dataset", p.Name, p.Value)
			if p.Change == Patch {
				return ApplyPatch(p.Name, value, p.Value)
			}
			return nil
		})
		if err != nil && !strings.HasPrefix(err.Error(), "line ") && strings.TrimSpace(file) != "" {
			t.Errorf("%v names no line", err)
		}
	})
}
