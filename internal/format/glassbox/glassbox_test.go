package glassbox

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"github.com/santhosh-tekuri/jsonschema/v6"

	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/verify"
)

var (
	now    = time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC)
	b64    = base64.RawURLEncoding.EncodeToString
	sample = strings.ReplaceAll(string(rt.Must(os.ReadFile("testdata/unsealed.json"))), `"DIGEST"`, fmt.Sprintf(`{"algorithm":"sha256","value":"%064x"}`, 7))
)

// seal signs a receipt without its id and integrity. Each signer is a key id,
// then the name of its key.
func seal(text string, signers ...[2]string) string {
	payload := sha256.Sum256(rt.Must(jcs.Transform([]byte(text))))
	var signatures []string
	for _, s := range signers {
		key := rt.Key(s[1])
		sig := ed25519.Sign(key, append([]byte("glassbox.dbom.signature.v1\x00"), payload[:]...))
		signatures = append(signatures, fmt.Sprintf(`{"algorithm":"Ed25519","key_id":%q,"public_key":%q,"value":%q}`, s[0], b64(key[32:]), b64(sig)))
	}
	return fmt.Sprintf(`{"receipt_id":"gbx:receipt:sha256:%x","integrity":{"canonicalization":"RFC8785","payload_digest":{"algorithm":"sha256","value":"%[1]x"},`+
		`"merkle_root":{"algorithm":"sha256","value":"%x"},"signatures":[%s]},%s`, payload, Recognize([]byte(text)).merkleRoot(), strings.Join(signatures, ","), text[1:])
}

func policyText(minimum int) string {
	var signers []string
	for _, s := range [][3]string{{"a", "ACTIVE", "null"}, {"b", "ACTIVE", "null"}, {"retired", "RETIRED", "null"}, {"revoked", "REVOKED", "null"}, {"expired", "ACTIVE", `"2026-09-01T02:00:00+02:00"`}} {
		public := rt.Key(s[0])[32:]
		signers = append(signers, fmt.Sprintf(`{"key_id":%q,"public_key":%q,"public_key_sha256":"%x","status":%q,"not_before":"2025-01-01T00:00:00Z","not_after":%s}`,
			s[0], b64(public), sha256.Sum256(public), s[1], s[2]))
	}
	return fmt.Sprintf(`{"schema_version":"glassbox.signer-trust.v1","policy_id":"test","minimum_trusted_signatures":%d,"signers":[%s]}`, minimum, strings.Join(signers, ","))
}

func describe(result verify.Result) string {
	words := []string{string(result.Verdict)}
	for _, reason := range slices.Concat(result.Reasons, result.Notes) {
		words = append(words, reason.Code)
	}
	return strings.Join(words, " ")
}

func TestVerdicts(t *testing.T) {
	by := func(name string) [2]string { return [2]string{name, name} }
	with := func(text, old, new string) string { return strings.Replace(text, old, new, 1) }
	good := seal(sample, by("a"))
	end := strings.Index(good, `"}]},`) - 1
	spareBits := good[:end] + string(good[end]+1) + good[end+1:]
	root := strings.Index(good, `"},"signatures"`) - 64
	for _, c := range []struct {
		name, text string
		minimum    int
		want       string
	}{
		{"signed", good, 1, "valid"},
		{"two signers", seal(sample, by("a"), by("b")), 2, "valid"},
		{"an extra stranger", seal(sample, by("stranger"), by("a")), 1, "valid unknown-issuer"},
		{"one of two", good, 2, "untrusted too-few-signatures"},
		{"another key under a trusted id", seal(sample, [2]string{"a", "stranger"}), 1, "untrusted too-few-signatures unknown-issuer"},
		{"retired", seal(sample, by("retired")), 1, "untrusted too-few-signatures key-retired"},
		{"revoked", seal(sample, by("revoked")), 1, "untrusted too-few-signatures key-revoked"},
		{"expired", seal(sample, by("expired")), 1, "untrusted too-few-signatures outside-key-window"},
		{"unsigned", seal(sample), 1, "invalid unsigned"},
		{"one key twice", seal(sample, by("a"), [2]string{"b", "a"}), 2, "invalid repeated-signer"},
		{"edited", with(good, "quote", "other"), 1, "invalid id-mismatch"},
		{"another root", good[:root] + strings.Repeat("0", 64) + good[root+64:], 1, "invalid root-mismatch"},
		{"another key", with(good, b64(rt.Key("a")[32:]), b64(rt.Key("b")[32:])), 1, "invalid bad-signature"},
		{"small-order key", with(good, b64(rt.Key("a")[32:]), b64(make([]byte, 32))), 1, "invalid bad-key"},
		{"spare bits", spareBits, 1, "invalid malformed-receipt"},
		{"ends before it starts", seal(with(sample, "09:00:04Z", "08:00:00Z"), by("a")), 1, "invalid inconsistent-receipt"},
		{"unlisted tool", seal(with(sample, `"tool_id": "lookup"`, `"tool_id": "shell"`), by("a")), 1, "invalid inconsistent-receipt"},
	} {
		if got := describe(Recognize([]byte(c.text)).Verify(rt.Must(ParsePolicy([]byte(policyText(c.minimum)))), now)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
	if got := describe(Recognize([]byte(good)).Verify(nil, now)); got != "untrusted wrong-policy" {
		t.Errorf("with no policy: got %s", got)
	}
	if Recognize([]byte(with(good, `"status":`, `"status":"FAILED","status":`))) != nil {
		t.Error("a repeated member was accepted")
	}
}

func TestPolicyErrors(t *testing.T) {
	for _, c := range [][3]string{
		{`"policy_id"`, `"policy"`, "unknown member"},
		{`signatures":1`, `signatures":0`, "from 1 to 16"},
		{`signatures":1`, `signatures":6`, "at least"},
		{`"key_id":"b"`, `"key_id":"a"`, "listed twice"},
		{b64(rt.Key("a")[32:]), b64(rt.Key("c")[32:]), "not the hash"},
		{"2026-09-01T02", "2024-09-01T02", "later than"},
	} {
		if _, err := ParsePolicy([]byte(strings.Replace(policyText(1), c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}

func TestReceiptsSealedByGlassBox(t *testing.T) {
	dir := testenv.Shared(t, "glassbox")
	policy := rt.Must(ParsePolicy(rt.Must(os.ReadFile(filepath.Join(dir, "signer-trust.json")))))
	for name, want := range map[string]string{
		"receipt-17-leaves.json":                       "valid [receipts-a]",
		"receipt-6-leaves-unicode-two-signatures.json": "valid [receipts-a receipts-b]",
		"tampered-output-digest.json":                  "invalid id-mismatch []",
	} {
		result := Recognize(rt.Must(os.ReadFile(filepath.Join(dir, name)))).Verify(policy, now)
		if got := fmt.Sprint(describe(result), " ", result.Signers); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// Every member of a receipt is removed, and set to each of many values, among
// them every word that GlassBox's schema knows.
func TestShapesAgreeWithGlassBoxSchema(t *testing.T) {
	path := testenv.Shared(t, "glassbox", "dbom-0.1.0.schema.json")
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := compiler.MustCompile(path)
	values := []any{nil, "", "word", true, json.Number("0.5"), json.Number("2"), []any{}, map[string]any{}, "2026-01-01T00:00:00.5+01:00", "2026-02-30T00:00:00Z", "00f067aa0ba902b7"}
	var words []any
	for _, word := range strings.Split(string(rt.Must(os.ReadFile(path))), `"`) {
		if word != "" && strings.Trim(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" {
			words = append(words, word)
		}
	}
	root := rt.Must(jsonschema.UnmarshalJSON(strings.NewReader(seal(sample, [2]string{"a", "a"}))))
	compare := func(place string) {
		text := rt.Must(json.Marshal(root))
		r, want := Recognize(text), schema.Validate(root)
		if fits := r != nil && receiptShape(r.json) == ""; fits != (want == nil) {
			t.Errorf("%s: fits is %v, and the schema says %v", place, fits, want)
		}
	}
	var visit func(value any)
	visit = func(value any) {
		list, _ := value.([]any)
		for _, element := range list {
			visit(element)
		}
		members, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			original, others := members[name], values
			if slices.ContainsFunc(words, func(word any) bool { return word == original }) {
				others = slices.Concat(values, words)
			}
			for _, members[name] = range others {
				compare(fmt.Sprint(name, "=", members[name]))
			}
			delete(members, name)
			compare("without " + name)
			members[name], members["Extra"] = original, nil
			compare("beside " + name)
			delete(members, "Extra")
			visit(original)
		}
	}
	compare("unchanged")
	visit(root)
}

func FuzzVerify(f *testing.F) {
	good := seal(sample, [2]string{"a", "a"})
	policy := rt.Must(ParsePolicy([]byte(policyText(1))))
	f.Add([]byte(good))
	f.Add([]byte(policyText(1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParsePolicy(data)
		r := Recognize(data)
		if r == nil {
			return
		}
		if r.Verify(policy, now).Verdict == verify.Valid && !bytes.Equal(r.json, rt.Must(jcs.Transform([]byte(good)))) {
			t.Fatalf("forged: %s", data)
		}
	})
}
