package dbom_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
)

func TestCanonicalBytesAreThoseOfJCS(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := receipttest.Documents.Draw(t, "document")
		encoders := []func([]byte) ([]byte, error){doc.Header.AppendCanonical}
		for i := range doc.Items {
			encoders = append(encoders, doc.Items[i].AppendCanonical)
		}
		for _, encode := range encoders {
			out, err := encode([]byte("before"))
			got, kept := bytes.CutPrefix(out, []byte("before"))
			if want, jcsErr := jcs.Transform(got); err != nil || jcsErr != nil || !kept || !bytes.Equal(got, want) {
				t.Fatalf("got %s, %v\njcs %s, %v", out, err, want, jcsErr)
			}
		}
	})
}

func TestCanonicalForms(t *testing.T) {
	berlin := time.FixedZone("CET", 3600)
	for want, item := range map[string]dbom.Item{
		`{}`: {},
		`{"started":"2026-03-01T08:00:00.5Z","type":"tool"}`: {Type: "tool", Started: time.Date(2026, 3, 1, 9, 0, 0, 5e8, berlin)},
		`{"a":[1],"type":"tool","z":"é"}`:                    {Type: "tool", Extra: map[string][]byte{"z": []byte(`"\u00e9"`), "a": []byte("[ 1 ]")}},
	} {
		if got, err := item.AppendCanonical(nil); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	run, _ := (&dbom.Header{Kind: dbom.KindRun}).AppendCanonical(nil)
	if !strings.HasPrefix(string(run), `{"agent":"","dbom":1,"gaps":[],`) {
		t.Errorf("a run must state an empty agent and empty gaps: %s", run)
	}
}

func TestWhatHasNoCanonicalFormIsRefused(t *testing.T) {
	for name, item := range map[string]dbom.Item{
		"invalid UTF-8":    {Name: "\xff"},
		"too large":        {InputTokens: 1 << 53},
		"repeated member":  {Name: "a", Extra: map[string][]byte{"name": []byte(`"b"`)}},
		"extra is no JSON": {Extra: map[string][]byte{"x": []byte("{")}},
	} {
		if got, err := item.AppendCanonical(nil); err == nil {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
