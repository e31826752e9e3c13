package receipt_test

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gowebpki/jcs"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"pgregory.net/rapid"

	"github.com/counterfoil-dev/counterfoil/dbom"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func vector(name string) []byte {
	return rt.Must(os.ReadFile(testenv.Path("testdata", "vectors", "dbom-v1", name)))
}

func documentOf(r *receipt.Receipt) *dbom.Document {
	doc := &dbom.Document{Header: r.Header(), Items: []dbom.Item{}}
	for _, item := range r.Items() {
		doc.Items = append(doc.Items, item)
	}
	return doc
}

func code(err error) string {
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		return broken.Code
	}
	return ""
}

func TestSealReproducesTheVector(t *testing.T) {
	published := vector("valid.dbom.json")
	sealed := rt.Must(receipt.Seal(documentOf(rt.Must(receipt.Parse(published))), rt.Issuer))
	if want := rt.Must(jcs.Transform(published)); !bytes.Equal(sealed.Bytes(), want) {
		t.Errorf("got  %s\nwant %s", sealed.Bytes(), want)
	}
}

func TestWhatIsSealedIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		doc := rt.Documents.Draw(t, "document")
		sealed := rt.Must(receipt.Seal(doc, rt.Issuer, rt.Key("second")))
		if want := rt.Must(jcs.Transform(sealed.Bytes())); !bytes.Equal(sealed.Bytes(), want) {
			t.Fatalf("got  %s\nwant %s", sealed.Bytes(), want)
		}
		parsed := rt.Must(receipt.Parse(sealed.Bytes()))
		if !reflect.DeepEqual(parsed, sealed) || parsed.CheckSignatures() != nil {
			t.Fatalf("parsed %+v\nsealed %+v", parsed, sealed)
		}
		if got := documentOf(parsed); !reflect.DeepEqual(got, doc) {
			t.Fatalf("got  %+v\nwant %+v", got, doc)
		}
	})
}

// A field added to dbom must also be added to the reader.
func TestEveryItemFieldIsRead(t *testing.T) {
	samples := []any{strings.Repeat("a", 32), []string{"a"}, int64(1), time.Unix(1, 0).UTC(), dbom.Commitment{Encoding: "text"}, map[string][]byte(nil)}
	doc := rt.Run(0, 1)
	for field, value := range reflect.ValueOf(&doc.Items[0]).Elem().Fields() {
		i := slices.IndexFunc(samples, func(sample any) bool { return reflect.TypeOf(sample) == field.Type })
		if i < 0 {
			t.Fatalf("no sample for %s", field.Name)
		}
		value.Set(reflect.ValueOf(samples[i]))
	}
	if got := documentOf(rt.Must(receipt.Seal(doc, rt.Issuer))); !reflect.DeepEqual(got.Items, doc.Items) {
		t.Errorf("got  %+v\nwant %+v", got.Items, doc.Items)
	}
}

func TestMembersThatFitNoFieldAreKept(t *testing.T) {
	doc := rt.Run(0, 0)
	extra := map[string][]byte{"name": []byte("5"), "columns": []byte("[]"), "input": []byte(`{"commitment":"00"}`), "ended": []byte(`"soon"`)}
	doc.Items = []dbom.Item{{Type: dbom.TypeTool, Extra: extra}}
	if got := documentOf(rt.Must(receipt.Seal(doc, rt.Issuer))); !reflect.DeepEqual(got.Items, doc.Items) {
		t.Errorf("got %+v", got.Items)
	}
}

func TestReceiptsShareNoMemoryWithTheirSource(t *testing.T) {
	doc := rt.Run(0, 3)
	sealed := rt.Must(receipt.Seal(doc, rt.Issuer))
	data := bytes.Clone(sealed.Bytes())
	parsed := rt.Must(receipt.Parse(data))
	doc.Header.Gaps[0] = "changed"
	clear(data)
	rt.Sealed(1, 9) // reuses the buffer
	if want := rt.Sealed(0, 3); !reflect.DeepEqual(sealed, want) || !reflect.DeepEqual(parsed, want) {
		t.Error("a receipt changed")
	}
}

func TestSealGivesFreshSalts(t *testing.T) {
	doc := rt.Run(0, 0)
	doc.Items = []dbom.Item{{Type: dbom.TypeTool}, {Type: dbom.TypeTool}}
	if items := documentOf(rt.Must(receipt.Seal(doc, rt.Issuer))).Items; items[0].Salt == items[1].Salt || len(items[0].Salt) != 32 {
		t.Errorf("got %+v", items)
	}
}

func TestSealRefusesWhatWouldNotVerify(t *testing.T) {
	extra := func(value string) map[string][]byte { return map[string][]byte{"x": []byte(value)} }
	for _, c := range []struct {
		want  string
		spoil func(*dbom.Document)
	}{
		{"malformed-header", func(d *dbom.Document) { d.Header.Started = time.Time{} }},
		{"malformed-header", func(d *dbom.Document) { d.Header.Ended = d.Header.Started.Add(-1) }},
		{"malformed-header", func(d *dbom.Document) { d.Header.Ended = d.Header.Ended.AddDate(9000, 0, 0) }},
		{"malformed-header", func(d *dbom.Document) { d.Header.TraceID = "abc" }},
		{"malformed-header", func(d *dbom.Document) { d.Header.Amends = []string{"ca2bca09"} }},
		{"unknown-kind", func(d *dbom.Document) { d.Header.Kind = "prophecy" }},
		{"unknown-critical", func(d *dbom.Document) { d.Header.Critical = []string{"x"} }},
		{"bad-number", func(d *dbom.Document) { d.Header.Extra = extra("1.0") }},
		{"bad-number", func(d *dbom.Document) { d.Items[0].Extra = extra("9007199254740993") }},
		{"malformed-json", func(d *dbom.Document) { d.Items[0].Extra = extra(`1,"y":2`) }},
		{"too-deep", func(d *dbom.Document) { d.Items[0].Extra = extra(strings.Repeat("[", 30) + strings.Repeat("]", 30)) }},
		{"malformed-item", func(d *dbom.Document) { d.Items[0].Type = "" }},
		{"malformed-item", func(d *dbom.Document) { d.Items[0].Salt = "00" }},
		{"too-large", func(d *dbom.Document) { d.Items = make([]dbom.Item, receipt.MaxItems+1) }},
		{"too-large", func(d *dbom.Document) { d.Items[0].Name = strings.Repeat("a", receipt.MaxBytes-1000) }},
	} {
		doc := rt.Run(0, 1)
		c.spoil(doc)
		if _, err := receipt.Seal(doc, rt.Issuer); code(err) != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

// keyService signs as a remote service does: only through the interface.
type keyService struct {
	crypto.Signer
	signWith ed25519.PrivateKey
}

func (k keyService) Sign(_ io.Reader, message []byte, _ crypto.SignerOpts) ([]byte, error) {
	if k.signWith == nil {
		return nil, io.ErrClosedPipe
	}
	return ed25519.Sign(k.signWith, message), nil
}

func TestSealWithAKeyService(t *testing.T) {
	if got := rt.Must(receipt.Seal(rt.Run(0, 2), keyService{rt.Issuer, rt.Issuer})); !bytes.Equal(got.Bytes(), rt.Sealed(0, 2).Bytes()) {
		t.Errorf("got %s", got.Bytes())
	}
	if _, err := receipt.Seal(rt.Run(0, 2), keyService{rt.Issuer, rt.Key("other")}); err == nil {
		t.Error("a signature by another key went unnoticed")
	}
	if _, err := receipt.Seal(rt.Run(0, 2), keyService{rt.Issuer, nil}); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the service's error", err)
	}
}

func TestCosign(t *testing.T) {
	r := rt.Sealed(0, 2)
	signed := rt.Must(r.Cosign(rt.Key("second")))
	if want := rt.Must(receipt.Seal(rt.Run(0, 2), rt.Issuer, rt.Key("second"))); !bytes.Equal(signed.Bytes(), want.Bytes()) || len(r.Signers()) != 1 {
		t.Errorf("got %s", signed.Bytes())
	}
	if _, err := signed.Cosign(rt.Issuer); code(err) != "repeated-signer" {
		t.Errorf("signing twice gave %v", err)
	}
	for i := range 14 {
		signed = rt.Must(signed.Cosign(rt.Key(string(rune('a' + i)))))
	}
	if _, err := signed.Cosign(rt.Key("seventeenth")); code(err) != "too-large" || rt.Must(receipt.Parse(signed.Bytes())).CheckSignatures() != nil {
		t.Errorf("the 17th signature gave %v", err)
	}
}

func TestDSSELibraryAcceptsTheEnvelope(t *testing.T) {
	r := rt.Must(receipt.Seal(rt.Run(0, 2), rt.Issuer, rt.Key("second")))
	var envelope dsse.Envelope
	rt.Must(0, json.Unmarshal(r.DSSE(), &envelope))
	verifier := rt.Must(dsse.NewMultiEnvelopeVerifier(2, rt.DSSEVerifier(rt.Issuer), rt.DSSEVerifier(rt.Key("second"))))
	_, payload, err := verifier.VerifyAndDecode(t.Context(), &envelope)
	if header := r.Header(); err != nil || !bytes.Equal(payload, rt.Must(header.AppendCanonical(nil))) {
		t.Errorf("got %s, %v", payload, err)
	}
	if _, err := rt.Must(dsse.NewEnvelopeVerifier(rt.DSSEVerifier(rt.Key("stranger")))).Verify(t.Context(), &envelope); err == nil {
		t.Error("the library accepts any key")
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range rt.Must(filepath.Glob(testenv.Path("testdata", "vectors", "conformance", "receipts", "*.json"))) {
		f.Add(rt.Must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := receipt.Parse(data)
		if err != nil {
			if code(err) == "" || strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' }) {
				t.Fatalf("the error %q has no code, or is not safe to print", err)
			}
			return
		}
		if again := rt.Must(receipt.Parse(r.Bytes())); !reflect.DeepEqual(again, r) || len(documentOf(r).Items) != r.Shown() {
			t.Fatalf("reading %s again gives another receipt", r.Bytes())
		}
		if pruned := rt.Must(r.Disclose()); pruned.ID() != r.ID() || pruned.Shown() != 0 {
			t.Fatalf("withholding all gives %s", pruned.Bytes())
		}
	})
}

func BenchmarkSeal(b *testing.B) {
	doc, sealed := rt.Run(0, 20), rt.Sealed(0, 20)
	b.Run("floor=one-signature", func(b *testing.B) {
		for b.Loop() {
			ed25519.Sign(rt.Issuer, sealed.Bytes()[:500])
		}
	})
	b.Run("20-items", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			rt.Must(receipt.Seal(doc, rt.Issuer))
		}
	})
}
