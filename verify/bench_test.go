package verify_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/gowebpki/jcs"
	"github.com/secure-systems-lab/go-securesystemslib/dsse"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// BenchmarkVerify judges a receipt of 20 items. Nothing is kept from one call to
// the next, except the prepared key in bulk.
func BenchmarkVerify(b *testing.B) {
	r, policy := rt.Sealed(0, 20), rt.Policy()
	indented := jsontext.Value(r.Bytes()).Clone()
	rt.Must(0, indented.Indent(jsontext.WithIndent("  ")))
	for _, layout := range []struct {
		name string
		data []byte
	}{
		{"as-sealed", r.Bytes()},
		{"indented", indented},
		{"reordered", shuffled(r.Bytes(), rand.New(rand.NewPCG(1, 2)))},
		// A needless escape is one of the rare forms that take the full parser.
		{"escaped", bytes.Replace(r.Bytes(), []byte("renewals"), []byte(`\u0072enewals`), 1)},
	} {
		b.Run(layout.name, func(b *testing.B) {
			testenv.Beside(b, func() { rt.Must(0, verify.Receipt(layout.data, policy).Err()) }, rt.BareEd25519(b))
		})
	}
	b.Run("in-bulk", func(b *testing.B) {
		bulk := verify.NewBulk(policy)
		testenv.Beside(b, func() { rt.Must(0, bulk.Receipt(r.Bytes()).Err()) }, rt.BareEd25519(b))
	})
	b.Run("jcs-and-dsse", func(b *testing.B) {
		var envelope dsse.Envelope
		rt.Must(0, json.Unmarshal(r.DSSE(), &envelope))
		verifier := rt.Must(dsse.NewEnvelopeVerifier(rt.DSSEVerifier(rt.Issuer)))
		testenv.Beside(b, func() {
			rt.Must(jcs.Transform(r.Bytes()))
			rt.Must(verifier.Verify(b.Context(), &envelope))
		}, rt.BareEd25519(b))
	})
}

// shuffled writes the members of every object in a random order.
func shuffled(v strictjson.Value, random *rand.Rand) []byte {
	var parts [][]byte
	for name, value := range v.Members() {
		parts = append(parts, slices.Concat([]byte(name), []byte(":"), shuffled(value, random)))
	}
	random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	for element := range v.Elements() {
		parts = append(parts, shuffled(element, random))
	}
	if parts == nil {
		return v
	}
	return slices.Concat([]byte(v[:1]), bytes.Join(parts, []byte(",")), []byte(v[len(v)-1:]))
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
