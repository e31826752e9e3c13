package glassbox

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/trust"
)

const policyVersion = "glassbox.signer-trust.v1"

// A Policy is a GlassBox signer trust policy.
type Policy struct {
	minimum int64
	signers map[string]signer
}

type signer struct {
	key                 trust.Key
	status              string
	notBefore, notAfter time.Time
}

var policyShape = object{
	"schema_version":             oneOf(policyVersion),
	"policy_id":                  name,
	"minimum_trusted_signatures": func(v strictjson.Value) string { n, _ := v.Int(); return unless(n >= 1 && n <= 16, "from 1 to 16") },
	"signers": listOf(object{
		"key_id": name, "public_key": base64URL(32), "public_key_sha256": hexDigits(32),
		"status":     oneOf("ACTIVE", "RETIRED", "REVOKED"),
		"not_before": timestamp, "not_after": nullOr(timestamp),
	}.check),
}.check

// IsPolicy reports whether data is meant to be a GlassBox policy.
func IsPolicy(data []byte) bool {
	v, _ := strictjson.Canonical(textfile.Decode(data))
	return v.Get("schema_version") != nil && v.Get("dbom_trust") == nil
}

// ParsePolicy reads a GlassBox policy.
func ParsePolicy(data []byte) (*Policy, error) {
	v, malformed := strictjson.Canonical(textfile.Decode(data))
	if malformed != nil {
		return nil, fmt.Errorf("GlassBox trust policy: %w", malformed)
	}
	if problem := policyShape(v); problem != "" {
		return nil, errors.New("GlassBox trust policy: policy" + problem)
	}
	policy := &Policy{signers: map[string]signer{}}
	policy.minimum, _ = v.Get("minimum_trusted_signatures").Int()
	keys := map[trust.Key]bool{}
	for entry := range v.Get("signers").Elements() {
		id := entry.Get("key_id").Text()
		s, err := parseSigner(entry)
		if err != nil {
			return nil, fmt.Errorf("GlassBox trust policy: signer %.64q: %w", id, err)
		}
		if _, repeated := policy.signers[id]; repeated || keys[s.key] {
			return nil, fmt.Errorf("GlassBox trust policy: signer %.64q: its id or its key is listed twice", id)
		}
		policy.signers[id], keys[s.key] = s, true
	}
	if count := int64(len(keys)); count < policy.minimum || count > 64 {
		return nil, errors.New("GlassBox trust policy: it must list at least minimum_trusted_signatures signers, and at most 64")
	}
	return policy, nil
}

func parseSigner(entry strictjson.Value) (s signer, err error) {
	if s.key, err = parseKey(entry.Get("public_key")); err != nil {
		return s, err
	}
	fingerprint := sha256.Sum256(decodeBase64(entry.Get("public_key")))
	if hex.EncodeToString(fingerprint[:]) != entry.Get("public_key_sha256").Text() {
		return s, errors.New("public_key_sha256 is not the hash of public_key")
	}
	s.status = entry.Get("status").Text()
	s.notBefore, _ = parseTime(entry.Get("not_before"))
	var bounded bool
	if s.notAfter, bounded = parseTime(entry.Get("not_after")); bounded && !s.notAfter.After(s.notBefore) {
		return s, errors.New("not_after must be later than not_before")
	}
	return s, nil
}

func parseKey(v strictjson.Value) (trust.Key, error) {
	return trust.ParseKey("ed25519:" + hex.EncodeToString(decodeBase64(v)))
}

// decodeBase64 returns nil unless v is the one unpadded spelling of its bytes.
func decodeBase64(v strictjson.Value) []byte {
	decoded, err := base64.RawURLEncoding.DecodeString(v.Text())
	if err != nil || base64.RawURLEncoding.EncodeToString(decoded) != v.Text() {
		return nil
	}
	return decoded
}
