package trust_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"filippo.io/edwards25519"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func TestKeyRoundTripsAndVerifies(t *testing.T) {
	key := receipttest.Must(trust.KeyOf(receipttest.Issuer))
	const want = "ed25519:7a0cf100ca4449148caa92ff8b6fbac3655e451dc71378e30d9bf9b01b33db0d"
	if parsed, err := trust.ParseKey(want); err != nil || parsed != key || key.String() != want {
		t.Errorf("got %v and %v, %v", key, parsed, err)
	}
	sig := ed25519.Sign(receipttest.Issuer, []byte("a"))
	if !key.Verify([]byte("a"), sig) || key.Verify([]byte("b"), sig) || key.Verify([]byte("a"), sig[:63]) {
		t.Error("Verify accepts the wrong signatures")
	}
	for _, text := range []string{"", want[8:], "ed25519:" + strings.ToUpper(want[8:]), want + "00", want[:70], " " + want} {
		if _, err := trust.ParseKey(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

// The zero Key is a point of order 4, so this signature fits one message in four.
func TestZeroKeyVerifiesNothing(t *testing.T) {
	forged := append([]byte{1}, make([]byte, 63)...)
	for i := range byte(64) {
		if (trust.Key{}).Verify([]byte{i}, forged) {
			t.Fatal("the zero key accepted a forgery")
		}
	}
}

func TestKeyOfRefusesOtherSigners(t *testing.T) {
	for _, signer := range []crypto.Signer{nil, ed25519.PrivateKey(nil), receipttest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))} {
		if _, err := trust.KeyOf(signer); err == nil {
			t.Errorf("a %T was accepted", signer)
		}
	}
}

// The points of small order are derived here, not listed.
func TestRefusesEveryWeakKey(t *testing.T) {
	eighth := new(edwards25519.Scalar).Invert(receipttest.Must(new(edwards25519.Scalar).SetCanonicalBytes(append([]byte{8}, make([]byte, 31)...))))
	weak := map[[32]byte]bool{}
	for i := 0; len(weak) < 8; i++ {
		candidate := sha256.Sum256(fmt.Append(nil, i))
		point, err := new(edwards25519.Point).SetBytes(candidate[:])
		if err != nil {
			continue
		}
		if _, err := trust.ParseKey(fmt.Sprintf("ed25519:%x", candidate)); err != nil {
			t.Fatalf("%x was refused: %v", candidate, err)
		}
		primePart := new(edwards25519.Point).MultByCofactor(point)
		weak[[32]byte(point.Subtract(point, primePart.ScalarMult(eighth, primePart)).Bytes())] = true
	}
	for low := 0xed; low <= 0xff; low++ { // y from 2^255-19 up
		weak[[32]byte(append([]byte{byte(low)}, strings.Repeat("\xff", 31)...))] = true
	}
	for encoding := range weak {
		for range 2 {
			if _, err := trust.ParseKey(fmt.Sprintf("ed25519:%x", encoding)); err == nil {
				t.Errorf("%x was accepted", encoding)
			}
			encoding[31] ^= 0x80
		}
	}
}
