package receipttest

import (
	"crypto/ed25519"
	"encoding/hex"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"
)

// DSSEVerifier returns go-securesystemslib's own verifier for a key's public half.
func DSSEVerifier(key ed25519.PrivateKey) dsse.Verifier {
	public := hex.EncodeToString(key[ed25519.SeedSize:])
	return Must(signerverifier.NewED25519SignerVerifierFromSSLibKey(&signerverifier.SSLibKey{
		KeyID: "ed25519:" + public, KeyVal: signerverifier.KeyVal{Public: public},
	}))
}
