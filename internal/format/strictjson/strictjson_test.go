package strictjson

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

var cases = []struct{ text, want string }{
	{`{"a":1,"b":[true,false,null,-5,0,"x\n\"é"],"c":{}}`, `{"a":1,"b":[true,false,null,-5,0,"x\n\"é"],"c":{}}`},
	{" {\r\n\t\"a\" : [ 1 , \"b c\" ] }\n", `{"a":[1,"b c"]}`},
	{`{"b":1,"a":2}`, `{"a":2,"b":1}`},
	{`{"b" :{"z":[{"y":1, "x":2}],"":{ }},"ab":[ ],"a":"\\\\","a b":"\\\""}`, `{"a":"\\\\","a b":"\\\"","ab":[],"b":{"":{},"z":[{"x":2,"y":1}]}}`},
	{`{"long name b":1,"long name":2,"long name a":3,"long nam":4,"long na!":5,"long na":6}`, `{"long na":6,"long na!":5,"long nam":4,"long name":2,"long name a":3,"long name b":1}`},
	{`{"long name":1,"a":2,"long name":1}`, "repeated-member"},
	{"[\n" + strings.Repeat(" ", 19) + `"1234567\"9", "12345678901234\\",   "é23456789012345", "1234567890123456"]`, `["1234567\"9","12345678901234\\","é23456789012345","1234567890123456"]`},
	{`{"b":1,"a":2,"b":1}`, "repeated-member"},
	{`{"b":1,"a":2,}`, "malformed-json"},
	{`{"b":1 "a":2}`, "malformed-json"},
	{`{"b" 1}`, "malformed-json"},
	{`[ 1}`, "malformed-json"},
	{`{ "a":1]`, "malformed-json"},
	{strings.Repeat("[ ", 33) + strings.Repeat("]", 33), "too-deep"},
	{`["\u00e9\/\u001F\u007f"]`, "[\"é/\\u001f\x7f\"]"},
	{"{\"\ufb33\":1,\"😀\":2}", "{\"😀\":2,\"\ufb33\":1}"},
	{`[9007199254740991,-9007199254740991]`, `[9007199254740991,-9007199254740991]`},
	{strings.Repeat("[", 32) + strings.Repeat("]", 32), strings.Repeat("[", 32) + strings.Repeat("]", 32)},
	{strings.Repeat("[", 33) + strings.Repeat("]", 33), "too-deep"},
	{strings.Repeat(`{"a":`, 32) + "{}" + strings.Repeat("}", 32), "too-deep"},
	{strings.Repeat("[", 20_000), "too-deep"},
	{`[9007199254740992]`, "bad-number"},
	{`[-0]`, "bad-number"},
	{`[1.0]`, "bad-number"},
	{`[1E2]`, "bad-number"},
	{`{"a":1,"a":1}`, "repeated-member"},
	{`{"a":1,"\u0061":1}`, "repeated-member"},
	{`[1 2]`, "malformed-json"},
	{`[tr ue]`, "malformed-json"},
	{`[- 1]`, "malformed-json"},
	{`[01]`, "malformed-json"},
	{`[1,]`, "malformed-json"},
	{`{"a":1}}`, "malformed-json"},
	{`{} {}`, "malformed-json"},
	{`{1:2}`, "malformed-json"},
	{`["\ud800"]`, "malformed-json"},
	{"[\"\xed\xa0\x80\"]", "malformed-json"},
	{"[\"a long enough string \xff to be read by words\"]", "malformed-json"},
	{"[\"a long enough string \x1f to be read by words\"]", "malformed-json"},
	{`["a`, "malformed-json"},
	{``, "malformed-json"},
}

func TestCanonical(t *testing.T) {
	for _, c := range cases {
		got, err := Canonical([]byte(c.text))
		if err != nil {
			got = Value(err.Code)
		}
		if string(got) != c.want {
			t.Errorf("%.60q gave %.60q, want %.60q", c.text, got, c.want)
		}
	}
}

func TestAnyLayoutIsTidiedWithoutTheFullParser(t *testing.T) {
	if got := tidy([]byte(` { "b": [1, {"d": null, "c": "é"}], "a": {} }`)); string(got) != `{"a":{},"b":[1,{"c":"é","d":null}]}` {
		t.Errorf("got %q", got)
	}
}

func TestErrorsSayWhereAndQuoteNothing(t *testing.T) {
	_, err := Canonical([]byte("{\n  \"secret\": 1,\n  \"secret\": 2\n}"))
	if err == nil || !strings.Contains(err.Error(), "line 3, byte 3") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestBytesThatAreNoTextNameTheCauseAndTheLine(t *testing.T) {
	for text, place := range map[string]string{
		"{\n\"a\": \"caf\xe9\"}": "line 2, byte 10",
		"{\n\n\"caf\xe9\": 1}":   "line 3, byte 5",
		"{\x00}\x00":             "line 1, byte 2",
		"\x00{\x00}":             "line 1, byte 1",
	} {
		_, err := Canonical([]byte(text))
		if err == nil || !strings.Contains(err.Detail, "not UTF-8; save") || !strings.Contains(err.Detail, place) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

// BenchmarkCanonical puts Canonical beside jsontext, which checks less, on a
// receipt as it is written and as a person lays it out.
func BenchmarkCanonical(b *testing.B) {
	file, err := os.ReadFile("../../../testdata/vectors/conformance/receipts/plain.dbom.json")
	if err != nil {
		b.Fatal(err)
	}
	written, indented := jsontext.Value(file).Clone(), jsontext.Value(file).Clone()
	if err := errors.Join(written.Canonicalize(), indented.Indent()); err != nil {
		b.Fatal(err)
	}
	for name, data := range map[string][]byte{"written": written, "indented": indented} {
		b.Run(name+"/strictjson", func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				if _, err := Canonical(data); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/jsontext", func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				value := jsontext.Value(data).Clone()
				if err := value.Canonicalize(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestRFC8785Vectors(t *testing.T) {
	dir := testenv.Shared(t, "vectors", "rfc8785")
	inputs, _ := filepath.Glob(filepath.Join(dir, "input", "*.json"))
	if len(inputs) == 0 {
		t.Fatal("no vectors")
	}
	for _, path := range inputs {
		input, _ := os.ReadFile(path)
		want, _ := os.ReadFile(filepath.Join(dir, "output", filepath.Base(path)))
		if got, err := CanonicalWithFractions(input); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s gave %s, %v; want %s", path, got, err, want)
		}
		if got, err := Canonical(input); err == nil && !bytes.Equal(got, want) || err != nil && err.Code != "bad-number" {
			t.Errorf("without fractions, %s gave %s, %v", path, got, err)
		}
	}
}

// rebuild writes a value again from what the walking methods say of it.
func rebuild(v Value) string {
	var parts []string
	for name, value := range v.Members() {
		parts = append(parts, rebuild(name)+":"+rebuild(value))
	}
	for element := range v.Elements() {
		parts = append(parts, rebuild(element))
	}
	switch {
	case v.IsObject():
		return "{" + strings.Join(parts, ",") + "}"
	case v.IsArray():
		return "[" + strings.Join(parts, ",") + "]"
	case v.IsString():
		quoted, _ := jsontext.AppendQuote(nil, v.Text())
		return string(quoted)
	}
	return string(v)
}

// The fast path must never accept what the full parser refuses, or give other bytes.
func FuzzCanonical(f *testing.F) {
	for _, c := range cases {
		f.Add([]byte(c.text[:min(200, len(c.text))]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Canonical(data)
		want, wantErr := canonicalize(data, false)
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("got %q, %v; the full parser gives %q, %v", got, err, want, wantErr)
		}
		if err != nil {
			return
		}
		if rebuilt := rebuild(got); rebuilt != string(got) {
			t.Fatalf("walking %q gives %q", got, rebuilt)
		}
		if oracle, err := jcs.Transform([]byte("[" + string(data) + "]")); err != nil || string(oracle) != "["+string(got)+"]" {
			t.Fatalf("got %q; jcs gives %q, %v", got, oracle, err)
		}
	})
}

func TestTimeHasOneSpelling(t *testing.T) {
	for text, want := range map[string]bool{
		"2026-03-01T09:00:00Z": true, "2024-02-29T23:59:59.000000001Z": true,
		"2026-03-01T09:00:00.0Z": false, "2026-03-01T09:00:00.1234567891Z": false, "2026-03-01T09:00:00,5Z": false,
		"2026-03-01T9:00:00Z": false, "2026-03-01T09:00:00+00:00": false, "2026-03-01T09:00:60Z": false,
		"2026-02-29T09:00:00Z": false, "2026-03-01t09:00:00z": false, "": false,
	} {
		if _, ok := Value(`"` + text + `"`).Time(); ok != want {
			t.Errorf("%q: accepted is %v", text, ok)
		}
	}
}

func FuzzAppendTime(f *testing.F) {
	for _, seconds := range []int64{0, 1_772_355_600, -62135596800, -62167219201, 253402300799, 253402300800} {
		for _, nanoseconds := range []int64{0, 1, 120_000, 500_000_000, 999_999_999} {
			f.Add(seconds, nanoseconds)
		}
	}
	f.Fuzz(func(t *testing.T, seconds, nanoseconds int64) {
		at := time.Unix(seconds, nanoseconds).In(time.FixedZone("", 3600))
		if got, want := string(AppendTime([]byte("0."), at)), "0."+at.UTC().Format(time.RFC3339Nano); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
