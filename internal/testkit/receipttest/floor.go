package receipttest

import (
	"crypto/ed25519"
	"testing"
)

// BareEd25519 returns the floor of verifying: one check of a 32-byte message.
func BareEd25519(b *testing.B) func() {
	public := ed25519.PublicKey(Issuer[ed25519.SeedSize:])
	message := make([]byte, 32)
	sig := ed25519.Sign(Issuer, message)
	return func() {
		if !ed25519.Verify(public, message, sig) {
			b.Error("the signature does not verify")
		}
	}
}

// BenchmarkEd25519OnEveryCore is the floor of verifying many receipts.
func BenchmarkEd25519OnEveryCore(b *testing.B) {
	check := BareEd25519(b)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			check()
		}
	})
	b.ReportMetric(float64(b.Elapsed())/float64(b.N), "ns/receipt")
}
