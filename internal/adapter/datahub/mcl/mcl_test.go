package mcl_test

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/mcl"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/asset/change"
)

const (
	table    = "urn:li:dataset:(urn:li:dataPlatform:postgres,shop.orders,PROD)"
	incident = "urn:li:incident:1"
)

// event deletes the aspect if after is empty.
func event(entity, name, before, after string) string {
	generic := func(value string) string {
		if value == "" {
			return "null"
		}
		return `{"contentType":"application/json","value":` + strconv.Quote(value) + `}`
	}
	return fmt.Sprintf(`{"entityUrn":%q,"changeType":%q,"aspectName":%q,"aspect":%s,"previousAspectValue":%s,"created":{"time":1790000000000}}`,
		entity, map[bool]string{true: "DELETE", false: "UPSERT"}[after == ""], name, generic(after), generic(before))
}

// schema takes fields as "path native description".
func schema(fields ...string) string {
	var encoded []string
	for _, field := range fields {
		parts := append(strings.SplitN(field, " ", 3), "")
		encoded = append(encoded, fmt.Sprintf(`{"fieldPath":%q,"nativeDataType":%q,"description":%q,"type":{"type":{"com.linkedin.schema.NumberType":{}}}}`, parts[0], parts[1], parts[2]))
	}
	return `{"fields":[` + strings.Join(encoded, ",") + `]}`
}

func setsOf(t testing.TB, text string) []change.Set {
	t.Helper()
	e, err := mcl.Decode([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	if e.Observation == nil {
		return nil
	}
	sets, err := new(change.Track).Observe(*e.Observation)
	if err != nil {
		t.Fatal(err)
	}
	return sets
}

func TestEventsBecomeChanges(t *testing.T) {
	const v2 = "[version=2.0].[type=Order]."
	columns := func(before, after []string) string {
		return event(table, "schemaMetadata", schema(before...), schema(after...))
	}
	type f = []string
	raised := func(kind, state string, targets ...string) string {
		return fmt.Sprintf(`{"type":%s,"status":{"state":%q},"entities":["%s"]}`, kind, state, strings.Join(targets, `","`))
	}
	field := "urn:li:schemaField:(" + table + ",[version=2.0].[type=int].a%2Cb)"
	for name, test := range map[string]struct{ event, want string }{
		"first ingestion":  {event(table, "schemaMetadata", "", schema("a int")), ""},
		"restated":         {strings.Replace(event(table, "deprecation", "", `{"deprecated":true}`), "UPSERT", "RESTATE", 1), ""},
		"reordered":        {columns(f{"a int", "b int"}, f{"b INT", "a int"}), ""},
		"all at once":      {columns(f{"a int x", "b int", "c int"}, f{"b text", "d int y"}), "field-removed a, field-retyped b, field-removed c, field-added d"},
		"another case":     {columns(f{"ID int x"}, f{"id int x"}), "field-renamed ID id"},
		"case and type":    {columns(f{"ID int"}, f{"id text"}), "field-removed ID, field-added id"},
		"described":        {columns(f{"a int a sum"}, f{"a int the sum"}), "description-changed a"},
		"v2 retyped":       {columns(f{v2 + "[type=int].a int"}, f{v2 + "[type=long].a long"}), "field-retyped a"},
		"only in the path": {columns(f{v2 + "[type=int].a a"}, f{v2 + "[type=long].a a"}), "field-retyped a"},
		"record renamed":   {columns(f{v2 + "[type=int].a int"}, f{"[version=2.0].[type=Sale].[type=int].a int"}), ""},
		"v1 to v2":         {columns(f{"s struct", "s.a int"}, f{v2 + "[type=struct].s struct", v2 + "[type=struct].s.[type=int].a int"}), ""},
		"union narrowed":   {columns(f{v2 + "[type=union].[type=int].a u", v2 + "[type=union].[type=long].a u"}, f{v2 + "[type=union].[type=int].a u"}), "field-retyped a"},
		"key and value":    {columns(f{"[version=2.0].[key=True].[type=int].a int", v2 + "[type=int].a int"}, f{v2 + "[type=int].a int"}), "field-removed a"},
		"bare value":       {columns(f{"[version=2.0].[type=int] int"}, f{"[version=2.0].[type=long] long"}), "field-retyped ."},
		"schema deleted":   {event(table, "schemaMetadata", schema("a int"), ""), "field-removed a"},

		"table described":  {event(table, "datasetProperties", `{"description":"a"}`, `{"description":"b"}`), "description-changed"},
		"only a timestamp": {event(table, "datasetProperties", `{"lastModified":{"time":1}}`, `{"lastModified":{"time":2}}`), ""},
		"column edited":    {event(table, "editableSchemaMetadata", `{}`, `{"editableSchemaFieldInfo":[{"fieldPath":"a","description":"x"}]}`), "description-changed a"},
		"soft deletion":    {event(table, "status", "", `{"removed":true}`), "asset-removed soft-delete"},
		"restored":         {event(table, "status", `{"removed":true}`, `{}`), "asset-removed soft-delete ended"},
		"hard deletion":    {event(table, "datasetKey", `{}`, ""), "asset-removed"},
		"deprecated":       {event(table, "deprecation", "", `{"deprecated":true}`), "deprecated deprecation"},
		"undeprecated":     {event(table, "deprecation", `{"deprecated":true}`, ""), "deprecated deprecation ended"},
		"field deprecated": {event(field, "deprecation", "", `{"deprecated":true}`), "deprecated a,b deprecation"},
		"owner":            {event(table, "ownership", `{"owners":[{"owner":"a"}]}`, `{"owners":[{"owner":"b"}]}`), "owner-changed"},
		"owners reordered": {event(table, "ownership", `{"owners":[{"owner":"a"},{"owner":"b"}]}`, `{"owners":[{"owner":"b"},{"owner":"a"}]}`), ""},
		"definition":       {event("urn:li:glossaryTerm:t", "glossaryTermInfo", `{"definition":"net"}`, `{"definition":"gross"}`), "definition-changed"},
		"rewrapped":        {event("urn:li:glossaryTerm:t", "glossaryTermInfo", `{"definition":"a b"}`, `{"definition":"a\nb "}`), ""},
		"superseded":       {event("urn:li:document:d", "documentInfo", `{}`, `{"customProperties":{"superseded_by":"e"}}`), "document-superseded"},
		"our document":     {event("urn:li:document:counterfoil.d", "documentInfo", `{}`, `{"customProperties":{"superseded_by":"e"}}`), ""},

		"incident":     {event(incident, "incidentInfo", "", raised(`"FRESHNESS"`, "ACTIVE", table, "urn:li:chart:(a,b)")), "freshness-incident " + incident + "; freshness-incident " + incident},
		"on a field":   {event(incident, "incidentInfo", "", raised(`"FIELD"`, "ACTIVE", field)), "assertion-failed a,b " + incident},
		"edited":       {event(incident, "incidentInfo", raised(`"SQL"`, "ACTIVE", table), raised(`"SQL","title":"t"`, "ACTIVE", table)), ""},
		"resolved":     {event(incident, "incidentInfo", raised(`"SQL"`, "ACTIVE", table), raised(`"SQL"`, "RESOLVED", table)), "assertion-failed " + incident + " ended"},
		"our incident": {event(incident, "incidentInfo", "", raised(`"CUSTOM","customType":"COUNTERFOIL"`, "ACTIVE", table)), ""},
		"summary":      {event(table, "incidentsSummary", `{}`, `{"activeIncidents":["a"]}`), ""},
	} {
		var sets []string
		for _, set := range setsOf(t, test.event) {
			var changes []string
			for _, c := range set.Changes {
				words := fmt.Sprintln(c.Kind, c.Field, c.RenamedTo, c.Cause, map[bool]string{true: "ended"}[c.Ended])
				changes = append(changes, strings.Join(strings.Fields(words), " "))
			}
			sets = append(sets, strings.Join(changes, ", "))
		}
		if got := strings.Join(sets, "; "); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestEveryEncodingGivesOneSet(t *testing.T) {
	before, after := schema("prix_é int secret", "数量 int"), schema("prix_é text secret", "数量 int")
	perByte := func(value string) string {
		var quoted strings.Builder
		for _, b := range []byte(value) {
			fmt.Fprintf(&quoted, `\u%04x`, b)
		}
		return `"` + quoted.String() + `"`
	}
	want := setsOf(t, event(table, "schemaMetadata", before, after))[0]
	parsed, err := metadata.ParseSchema(table, []byte(after))
	if c := want.Changes[0]; err != nil || c.Field != "prix_é" || c.After != parsed.Digest || strings.Contains(string(want.Bytes()), "secret") {
		t.Fatalf("got %s, %v", want.Bytes(), err)
	}
	for name, generic := range map[string]func(string) string{
		"Avro": func(v string) string {
			return `{"com.linkedin.pegasus2avro.mxe.GenericAspect":{"value":` + perByte(v) + `}}`
		},
		"Rest.li": func(v string) string { return `{"value":` + perByte(v) + `}` },
		"Base64":  func(v string) string { return `{"value":"` + base64.StdEncoding.EncodeToString([]byte(v)) + `"}` },
		"object":  func(v string) string { return `{"value":` + v + `}` },
		"Python": func(v string) string {
			return `{"json":` + strings.ReplaceAll(v, "linkedin.", "linkedin.pegasus2avro.") + `}`
		},
	} {
		text := fmt.Sprintf(`{"entityUrn":{"string":%q},"changeType":"UPSERT","aspectName":{"string":"schemaMetadata"},"aspect":%s,"previousAspectValue":%s,
			"created":null,"systemMetadata":{"a.SystemMetadata":{"aspectModified":{"a.AuditStamp":{"time":1790000000000}}}}}`, table, generic(after), generic(before))
		if sets := setsOf(t, text); len(sets) != 1 || sets[0].ID() != want.ID() {
			t.Errorf("%s: got %v", name, sets)
		}
	}
}

func TestUnreadableEventsSayWhy(t *testing.T) {
	good := event(table, "status", "", `{"removed":true}`)
	for text, want := range map[string]string{
		good[:40]: "not valid JSON",
		`{"a":1}`: "not a MetadataChangeLog event",
		strings.Replace(good, "UPSERT", "secret", 1):                   "changeType",
		strings.Replace(good, "1790000000000", `"secret"`, 1):          "created.time",
		strings.Replace(good, "1790000000000", "1.79e18", 1):           "created.time",
		strings.Replace(good, "1790000000000", "1790000000", 1):        "created.time",
		event(table, "secret\n", "", `{}`):                             "aspectName",
		event("secret", "status", "", `{}`):                            "entityUrn",
		event(table, "status", "", `secret`):                           "aspect does not hold",
		event(table, "status", `{"removed":"secret"}`, `{}`):           `previousAspectValue: aspect status: "/removed"`,
		event(incident, "incidentInfo", "", `{"entities":["secret"]}`): "aspect incidentInfo",
	} {
		if _, err := mcl.Decode([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(event(table, "schemaMetadata", schema("a int x"), schema("[version=2.0].[type=long].a long")))
	f.Add(event(incident, "incidentInfo", "", `{"entities":["urn:li:schemaField:(`+table+`,a)"]}`))
	f.Add(event("urn:li:assertion:a", "assertionRunEvent", "", `{"timestampMillis":1790000000000,"asserteeUrn":"`+table+`","result":{"type":"FAILURE"}}`))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := mcl.Decode([]byte(text)); err != nil {
			return
		}
		first, second := setsOf(t, text), setsOf(t, text)
		for i, set := range first {
			if _, err := change.ParseSet(set.Bytes()); err != nil || second[i].ID() != set.ID() {
				t.Errorf("%s is not stable: %v", set.Bytes(), err)
			}
		}
	})
}
