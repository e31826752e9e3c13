//go:build integration && nightly

package receipt_test

import (
	"bytes"
	"os"
	"os/exec"
	"testing"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

const checkEnvelope = `
import json, sys
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

keys = [SSlibKey(key, "ed25519", "ed25519", {"public": key.removeprefix("ed25519:")}) for key in sys.argv[1:]]
Envelope.from_dict(json.load(sys.stdin)).verify(keys, 2)
`

func TestPythonsDSSELibraryAcceptsACosignedEnvelope(t *testing.T) {
	r := rt.Must(receipt.Seal(rt.Run(0, 3), rt.Issuer, rt.Key("second")))
	python := exec.CommandContext(t.Context(), os.Getenv("COUNTERFOIL_TEST_DSSE_PYTHON"), "-c", checkEnvelope, r.Signers()[0].String(), r.Signers()[1].String())
	python.Stdin = bytes.NewReader(r.DSSE())
	if output, err := python.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
