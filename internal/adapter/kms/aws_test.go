//go:build integration

package kms_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// A kmsStandIn answers four operations of AWS KMS, as its API reference describes them.
// moto has no Ed25519 keys.
type kmsStandIn struct {
	mu sync.Mutex
	// policies has the key policy of each ARN.
	policies, aliases map[string]string
	down              bool
}

func (s *kmsStandIn) create(policy string) string {
	arn := fmt.Sprintf("arn:aws:kms:eu-west-1:111122223333:key/%08d-0000-4000-8000-000000000000", len(s.policies))
	s.policies[arn] = policy
	return arn
}

func (s *kmsStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, reply := s.answer(r)
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func (s *kmsStandIn) answer(r *http.Request) (int, map[string]any) {
	refuse := func(kind string) (int, map[string]any) { return http.StatusBadRequest, map[string]any{"__type": kind} }
	var in struct {
		KeyID, KeySpec, KeyUsage, Policy, MessageType, SigningAlgorithm string
		Message                                                         []byte
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil {
		return refuse("ValidationException")
	}
	if s.down {
		return http.StatusInternalServerError, map[string]any{"__type": "KMSInternalException"}
	}
	operation := strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "TrentService.")
	if operation == "CreateKey" && in.KeySpec == "ECC_NIST_EDWARDS25519" && in.KeyUsage == "SIGN_VERIFY" {
		return http.StatusOK, map[string]any{"KeyMetadata": map[string]any{"Arn": s.create(in.Policy)}}
	}
	arn := in.KeyID
	if target, ok := s.aliases[arn]; ok {
		arn = target
	}
	policy, known := s.policies[arn]
	switch {
	case !known || !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/kms/aws4_request"):
		return refuse("NotFoundException")
	case operation == "GetKeyPolicy":
		return http.StatusOK, map[string]any{"Policy": policy}
	case operation == "GetPublicKey":
		return http.StatusOK, map[string]any{"KeyId": arn, "KeySpec": "ECC_NIST_EDWARDS25519", "PublicKey": rt.Must(x509.MarshalPKIXPublicKey(rt.Key(arn).Public()))}
	case operation == "Sign" && in.MessageType == "RAW" && in.SigningAlgorithm == "ED25519_SHA_512" && len(in.Message) <= 4096:
		return http.StatusOK, map[string]any{"KeyId": arn, "Signature": ed25519.Sign(rt.Key(arn), in.Message)}
	}
	return refuse("ValidationException")
}

func (s *kmsStandIn) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func startKMS(t *testing.T) *kmsStandIn {
	s := &kmsStandIn{policies: map[string]string{}}
	s.aliases = map[string]string{"alias/issuer": s.create("the issuer's policy"), "alias/log": s.create("the log's policy")}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	nowhere := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL_KMS": server.URL, "AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_MAX_ATTEMPTS": "1",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": nowhere, "AWS_SHARED_CREDENTIALS_FILE": nowhere, "AWS_PROFILE": "",
	} {
		t.Setenv(name, value)
	}
	return s
}

func requireNoPrivateKey(t *testing.T, h *clitest.Home) {
	for _, file := range []string{"issuer.pem", "log.pem"} {
		require.NotContains(t, lt.Read(filepath.Join(h.Dir, "keys", file)), "PRIVATE")
	}
}

func activeLogKey(t *testing.T, h *clitest.Home) string {
	return clitest.Lines[struct {
		Keys []string `json:"log_keys"`
	}](t, h.OK(t, "witness", "list", "--json"))[0].Keys[0]
}

func TestKeysInAWS(t *testing.T) {
	kms := startKMS(t)
	dir := &clitest.Home{Dir: t.TempDir()}
	dir.Fails(t, 2, "aws kms create-key", "init", "--issuer-key", "awskms://alias/missing")
	dir.OK(t, "init", "--issuer-key", "awskms://alias/issuer", "--log-key", "awskms:///alias/log")
	requireNoPrivateKey(t, dir)
	// From here on, the region is that of the key's ARN.
	t.Setenv("AWS_REGION", "us-east-1")
	h := lt.Open(t, dir)
	h.Fill(t, 2)

	trace := testenv.Path("examples", "traces", "pricing-agent.pb")
	kms.setDown(true)
	h.Fails(t, 2, "KMSInternalException", "compile", trace)
	kms.setDown(false)
	h.OK(t, "key", "rotate")
	require.Equal(t, "the issuer's policy", kms.policies["arn:aws:kms:eu-west-1:111122223333:key/00000002-0000-4000-8000-000000000000"])
	h.OK(t, "key", "revoke", activeLogKey(t, dir))
	h.OK(t, "compile", trace)
	requireNoPrivateKey(t, dir)
	require.Contains(t, h.OK(t, "verify", "--complete", h.Out(t, "export")), "3 valid")
	h.OK(t, "doctor")

	large := h.NextRun(1)
	large.Header.Service = strings.Repeat("x", 4096)
	_, err := h.Keys().Seal(t.Context(), large)
	require.ErrorContains(t, err, "AWS KMS signs at most 4096")
	require.True(t, retry.IsPermanent(err))
}
