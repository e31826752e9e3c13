package verify_test

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	rt "github.com/counterfoil-dev/counterfoil/internal/receipttest"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func BenchmarkVerify(b *testing.B) {
	r, policy := rt.Sealed(0, 20), rt.Policy()
	b.Run("floor=ed25519", func(b *testing.B) {
		for check := rt.BareEd25519(b); b.Loop(); {
			check()
		}
	})
	b.Run("baseline=jcs+dsse", func(b *testing.B) {
		var envelope dsse.Envelope
		rt.Must(0, json.Unmarshal(r.DSSE(), &envelope))
		verifier := rt.Must(dsse.NewEnvelopeVerifier(rt.DSSEVerifier(rt.Issuer)))
		for b.Loop() {
			rt.Must(jcs.Transform(r.Bytes()))
			rt.Must(verifier.Verify(b.Context(), &envelope))
		}
	})
	indented := jsontext.Value(r.Bytes()).Clone()
	rt.Must(0, indented.Indent(jsontext.WithIndent("  ")))
	reordered := bytes.Replace(r.Bytes(), []byte(`"agent":"renewals","dbom":1`), []byte(`"dbom":1,"agent":"renewals"`), 1)
	for i, data := range [][]byte{r.Bytes(), indented, reordered} {
		b.Run([]string{"as-sealed", "indented", "reordered"}[i], func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				rt.Must(0, verify.Receipt(data, policy).Err())
			}
		})
	}
}

// Both cases use every core, and report the time that passes per receipt.
func BenchmarkBundle(b *testing.B) {
	const size = 5000
	data := rt.NewLog(size, 20).Bundle(nil)
	b.Run("floor=ed25519", rt.BenchmarkEd25519OnEveryCore)
	b.Run("complete", func(b *testing.B) {
		for b.Loop() {
			rt.Must(0, audit(data, verify.BundleOptions{Complete: true}, nil).Err())
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/receipt")
	})
}
