package verify_test

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"math/big"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

func witnessVector(name string) []byte {
	return rt.Must(os.ReadFile(testenv.Path("testdata", "vectors", "witnesses", name)))
}

func finalResults(t *testing.T, bundle string, policy *trust.Policy) (*verify.BundleResult, []verify.Result) {
	var entries []verify.Entry
	whole := rt.Must(verify.Bundle(t.Context(), bytes.NewReader(witnessVector(bundle)), policy, verify.BundleOptions{}, func(e verify.Entry) error {
		entries = append(entries, e)
		return nil
	}))
	var results []verify.Result
	for _, e := range entries {
		results = append(results, whole.Final(e))
	}
	return whole, results
}

func hasCode(reasons []verify.Reason, code string) bool {
	return slices.ContainsFunc(reasons, func(r verify.Reason) bool { return r.Code == code })
}

func TestAReceiptExistedWhenTheQuorumFirstCoveredIt(t *testing.T) {
	policy := rt.Must(trust.ParsePolicy(witnessVector("quorum.json")))
	_, results := finalResults(t, "dated.jsonl", policy)
	early := verify.Date{Time: time.Date(2026, 3, 1, 10, 0, 20, 0, time.UTC), By: []string{"b.example/witness", "c.example/witness"}}
	late := verify.Date{Time: time.Date(2026, 3, 3, 10, 0, 5, 0, time.UTC), By: []string{"a.example/witness", "b.example/witness"}}
	for i, want := range []verify.Date{early, early, late, late} {
		require.Equal(t, want, results[i].ExistedBy, "position %d", i)
	}

	_, results = finalResults(t, "evidence-of-a-fork.jsonl", policy)
	require.Zero(t, results[0].ExistedBy, "evidence for other receipts dates this one")
}

// stampedAt is the time that openssl ts -reply -text gives for the vector, plus its accuracy.
var stampedAt = time.Date(2026, 12, 31, 11, 38, 13, 0, time.UTC).Add(1500 * time.Millisecond)

func TestARetiredKeyIsHeldAgainstATimestamp(t *testing.T) {
	policy := rt.Must(trust.ParsePolicy(witnessVector("authority.json")))
	policy.Keys[0].Status, policy.Keys[0].NotAfter = trust.StatusRetired, stampedAt.Add(time.Second)
	whole, results := finalResults(t, "stamped.jsonl", policy)
	require.NoError(t, whole.Err())
	require.Equal(t, verify.Date{Time: stampedAt, By: []string{"test authority"}}, results[1].ExistedBy)
	require.False(t, hasCode(results[1].NotChecked, "time-not-checked"))
	require.Zero(t, results[2].ExistedBy, "the stamp covers two receipts")
	require.True(t, hasCode(results[2].NotChecked, "time-not-checked"))

	policy.Keys[0].NotAfter = stampedAt
	_, results = finalResults(t, "stamped.jsonl", policy)
	require.True(t, hasCode(results[1].Reasons, "outside-key-window"))
}

func TestStampsThatDoNotCountAreNamed(t *testing.T) {
	for bundle, policy := range map[string]string{"stamp-of-another-checkpoint.jsonl": "authority.json", "stamped.jsonl": "plain.json"} {
		whole, results := finalResults(t, bundle, rt.Must(trust.ParsePolicy(witnessVector(policy))))
		require.Zero(t, results[0].ExistedBy, bundle)
		require.True(t, hasCode(whole.NotChecked, "timestamps-not-checked"), bundle)
	}
}

func stampedEvidence() receipt.Evidence {
	var line map[string]receipt.Evidence
	rt.Must(0, json.Unmarshal(bytes.Split(witnessVector("stamped.jsonl"), []byte("\n"))[1], &line))
	return line["evidence"]
}

func TestAnEditedStampGivesNoDate(t *testing.T) {
	policy := rt.Must(trust.ParsePolicy(witnessVector("authority.json")))
	for name, edit := range map[string]func(der []byte){
		"time":        func(der []byte) { der[bytes.Index(der, []byte(stampedAt.Format("20060102")))+2]-- },
		"signature":   func(der []byte) { der[len(der)-1]++ },
		"certificate": func(der []byte) { der[bytes.LastIndex(der, []byte("Test authority"))]++ },
	} {
		e := stampedEvidence()
		edit(e.Timestamps[0])
		result := rt.Must(verify.Evidence(e, policy))
		require.Zero(t, result.Stamped, name)
		require.Error(t, result.Ignored, name)
	}
}

func TestOnlyACertificateForTimestampingCounts(t *testing.T) {
	e := stampedEvidence()
	var signer *x509.Certificate
	for i := range e.Timestamps[0] {
		var element asn1.RawValue
		if _, err := asn1.Unmarshal(e.Timestamps[0][i:], &element); err == nil && signer == nil {
			signer, _ = x509.ParseCertificate(element.FullBytes)
		}
	}
	counts := func(template x509.Certificate) bool {
		template.NotBefore = stampedAt.Add(-time.Hour)
		der := rt.Must(x509.CreateCertificate(nil, &template, &x509.Certificate{}, signer.PublicKey, rt.Key("authority")))
		policy := &trust.Policy{TimestampAuthorities: []trust.TimestampAuthority{{Certificates: [][]byte{der}}}}
		return !rt.Must(verify.Evidence(e, policy)).Stamped.Time.IsZero()
	}
	one, stamping := big.NewInt(1), []x509.ExtKeyUsage{x509.ExtKeyUsageTimeStamping}
	require.True(t, counts(x509.Certificate{SerialNumber: one, NotAfter: stampedAt, ExtKeyUsage: stamping}))
	require.False(t, counts(x509.Certificate{SerialNumber: one, NotAfter: stampedAt}), "it names no purpose")
	require.False(t, counts(x509.Certificate{SerialNumber: one, NotAfter: stampedAt.Add(-time.Minute), ExtKeyUsage: stamping}), "it had expired")
}

func FuzzTimestamp(f *testing.F) {
	policy := rt.Must(trust.ParsePolicy(witnessVector("authority.json")))
	e := stampedEvidence()
	f.Add(e.Checkpoint, e.Timestamps[0])
	f.Fuzz(func(t *testing.T, checkpoint string, der []byte) {
		result, _ := verify.Evidence(receipt.Evidence{Checkpoint: checkpoint, Timestamps: [][]byte{der}}, policy)
		if at := result.Stamped.Time; !at.IsZero() && !at.Equal(stampedAt) {
			t.Errorf("a stamp for %s was accepted", at)
		}
	})
}
