package verify_test

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/edwards25519"
	voi "github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/format/fastsig"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

type signed struct{ key, message, sig []byte }

func unhex(text string) []byte { return rt.Must(hex.DecodeString(text)) }

// agreed returns the standard library's answer, which the fast check must give too.
func (s signed) agreed(t testing.TB) bool {
	t.Helper()
	want := ed25519.Verify(s.key, s.message, s.sig)
	if got := fastsig.Verifier([32]byte(s.key))(s.message, s.sig); got != want {
		t.Errorf("key %x, message %x, signature %x: got %v, want %v", s.key, s.message, s.sig, got, want)
	}
	return want
}

// compareAll also demands that the cases can tell libraries apart.
func compareAll(t *testing.T, cases []signed) {
	t.Helper()
	var accepted, onlyWithCofactor int
	for _, s := range cases {
		if s.agreed(t) {
			accepted++
		} else if voi.VerifyWithOptions(s.key, s.message, s.sig, &voi.Options{Verify: voi.VerifyOptionsZIP_215}) {
			onlyWithCofactor++
		}
	}
	t.Logf("of %d, %d are accepted, and %d more would be by the rules of a batch", len(cases), accepted, onlyWithCofactor)
	require.Positive(t, accepted)
	require.Positive(t, onlyWithCofactor)
}

// The vectors are those of ed25519vectors, ed25519-speccheck, ZIP 215 and Wycheproof, which the
// library's module carries. The answers come from crypto/ed25519, and not from the module.
func TestBulkSignaturesAgreeOnPublishedEdgeCases(t *testing.T) {
	module := rt.Must(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/oasisprotocol/curve25519-voi").Output())
	load := func(name string, into any) {
		packed := rt.Must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "primitives", "ed25519", "testdata", name+".json.gz")))
		require.NoError(t, json.NewDecoder(rt.Must(gzip.NewReader(bytes.NewReader(packed)))).Decode(into))
	}
	var cctv []struct{ A, R, S, M string }
	var speccheck []map[string]string
	var zip215 [][2]string
	var wycheproof struct {
		TestGroups []struct {
			Key   struct{ PK string }
			Tests []struct{ Msg, Sig string }
		}
	}
	load("ed25519vectors", &cctv)
	load("speccheck_cases", &speccheck)
	load("zip215", &zip215)
	load("eddsa_test", &wycheproof)
	var cases []signed
	for _, v := range cctv {
		cases = append(cases, signed{unhex(v.A), []byte(v.M), unhex(v.R + v.S)})
	}
	for _, v := range speccheck {
		cases = append(cases, signed{unhex(v["pub_key"]), unhex(v["message"]), unhex(v["signature"])})
	}
	for _, v := range zip215 {
		cases = append(cases, signed{unhex(v[0]), []byte("Zcash"), unhex(v[1])})
	}
	for _, group := range wycheproof.TestGroups {
		for _, v := range group.Tests {
			cases = append(cases, signed{unhex(group.Key.PK), unhex(v.Msg), unhex(v.Sig)})
		}
	}
	require.Greater(t, len(cases), 1000)
	compareAll(t, cases)
}

// The ways in which craft can bend a signature.
const (
	smallKey = 1 << iota
	smallR
	unreducedS
	flipKeySign
	flipRSign
	allBends = 1<<iota - 1
)

// craft signs as a dishonest issuer could, with a point of small order added to the key and to R.
func craft(seed, message []byte, keyTorsion, rTorsion, bends uint8) signed {
	hashed := func(parts ...[]byte) *edwards25519.Scalar {
		sum := sha512.Sum512(slices.Concat(parts...))
		return rt.Must(edwards25519.NewScalar().SetUniformBytes(sum[:]))
	}
	orderEight := rt.Must(new(edwards25519.Point).SetBytes(unhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")))
	point := func(secret *edwards25519.Scalar, torsion uint8, small, flip bool) []byte {
		if small {
			secret.Set(edwards25519.NewScalar())
		}
		p := new(edwards25519.Point).ScalarBaseMult(secret)
		for range torsion % 8 {
			p.Add(p, orderEight)
		}
		encoded := p.Bytes()
		if flip {
			encoded[31] ^= 0x80
		}
		return encoded
	}
	a, r := hashed(seed), hashed(seed, []byte("nonce"), message)
	key := point(a, keyTorsion, bends&smallKey != 0, bends&flipKeySign != 0)
	bigR := point(r, rTorsion, bends&smallR != 0, bends&flipRSign != 0)
	s := edwards25519.NewScalar().MultiplyAdd(hashed(bigR, key, message), a, r).Bytes()
	if bends&unreducedS != 0 {
		order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
		slices.Reverse(s)
		order.Add(order, new(big.Int).SetBytes(s)).FillBytes(s)
		slices.Reverse(s)
	}
	return signed{key, message, slices.Concat(bigR, s)}
}

func TestBulkSignaturesAgreeOnPointsOfMixedOrder(t *testing.T) {
	var cases []signed
	for _, bends := range []uint8{0, smallKey, smallR, unreducedS, smallKey | flipKeySign, smallKey | smallR | flipRSign} {
		for torsions := range uint8(64) {
			cases = append(cases, craft([]byte{bends}, []byte{torsions}, torsions/8, torsions%8, bends))
		}
	}
	compareAll(t, cases)
}

// Random bytes are never a signature, so this crafts one and then lets the fuzzer damage it.
func FuzzBulkSignature(f *testing.F) {
	f.Add([]byte("seed"), []byte("message"), uint8(0), uint8(0), uint8(0), []byte{}, []byte{})
	f.Add([]byte{}, []byte{}, uint8(4), uint8(4), uint8(smallR), []byte{}, make([]byte, 65))
	f.Add([]byte{1}, []byte{2}, uint8(1), uint8(7), uint8(allBends), []byte{1}, []byte{0, 1})
	f.Fuzz(func(t *testing.T, seed, message []byte, keyTorsion, rTorsion, bends uint8, keyDamage, sigDamage []byte) {
		s := craft(seed, message, keyTorsion, rTorsion, bends)
		s.agreed(t)
		for i, b := range keyDamage {
			s.key[i%len(s.key)] ^= b
		}
		for i, b := range sigDamage {
			s.sig[i%len(s.sig)] ^= b
		}
		s.agreed(t)
		signed{s.key, message, sigDamage}.agreed(t)
	})
}

func TestBulkGivesTheResultsOfReceipt(t *testing.T) {
	paths := rt.Must(filepath.Glob(testenv.Path("testdata", "vectors", "*", "*.dbom.json")))
	paths = append(paths, rt.Must(filepath.Glob(testenv.Path("testdata", "vectors", "*", "*", "*.dbom.json")))...)
	seen := map[string]bool{}
	for _, policy := range []*trust.Policy{rt.Policy(), {Keys: []trust.Signer{{}}}, nil} {
		bulk := verify.NewBulk(policy)
		for _, path := range paths {
			data := rt.Must(os.ReadFile(path))
			want := verify.Receipt(data, policy)
			require.Equal(t, want, bulk.Receipt(data), path)
			seen[codes(want.Reasons)] = true
		}
	}
	require.True(t, seen[""] && seen["bad-signature"] && seen["unknown-issuer"], seen)
}
