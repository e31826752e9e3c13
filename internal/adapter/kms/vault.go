// Package kms signs with keys in the transit engine of Vault or OpenBao. It needs
// three requests of their API, and so does without their client library.
package kms

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
)

const (
	timeout = 10 * time.Second
	// maxMessage keeps a message's base64 below Vault's default limit for a string.
	maxMessage = 512 << 10
	maxReply   = 8 << 20
)

// VaultSettings say how to reach Vault or OpenBao. Each falls back on the variable that their own commands read.
type VaultSettings struct {
	Address   string `yaml:"address" help:"the URL of Vault or OpenBao, for keys that it holds; by default VAULT_ADDR or BAO_ADDR"`
	TokenFile string `yaml:"token_file" path:"file" help:"a file with its token, read for each request; by default VAULT_TOKEN, BAO_TOKEN or ~/.vault-token"`
	Namespace string `yaml:"namespace" help:"its namespace; by default VAULT_NAMESPACE or BAO_NAMESPACE"`
	CACert    string `yaml:"ca_cert" path:"file" help:"a file with the certificates that its own must lead to; by default VAULT_CACERT or BAO_CACERT"`
}

func variable(name string) string { return cmp.Or(os.Getenv("VAULT_"+name), os.Getenv("BAO_"+name)) }

func (s VaultSettings) token() (string, error) {
	if s.TokenFile != "" {
		return textfile.Secret("", s.TokenFile)
	}
	home, _ := os.UserHomeDir()
	// An agent in front of Vault may add the token, so having none is no error.
	token, _ := textfile.Secret(variable("TOKEN"), filepath.Join(home, ".vault-token"))
	return token, nil
}

func (s VaultSettings) newClient() (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 4 * maxRequests
	if path := cmp.Or(s.CACert, variable("CACERT")); path != "" {
		certificates, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(textfile.Decode(certificates)) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", path)
		}
	}
	// A redirect would hand the token to a host that nobody chose.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: stay}, nil
}

// A Vault is a keyring.Service. It does nothing until a key needs it.
type Vault struct {
	settings VaultSettings

	mu       sync.Mutex
	client   *http.Client
	batchers map[string]*batcher
}

// NewVault returns the service.
func NewVault(s VaultSettings) *Vault { return &Vault{settings: s, batchers: map[string]*batcher{}} }

// A transitKey is a key in a transit engine. Its version is 0 for the latest.
type transitKey struct {
	mount, name string
	version     int
}

var keyURL = lazy.Regexp(`^vault://((?:\w[\w.-]*/)+)(\w[\w.-]*)(?:\?version=([1-9]\d{0,8}))?$`)

func parseKey(location string) (transitKey, error) {
	match := keyURL.FindStringSubmatch(location)
	if match == nil {
		return transitKey{}, errors.New("a key in Vault is named as vault://MOUNT/NAME, such as vault://transit/counterfoil-issuer; the server's address is the setting vault.address")
	}
	version, _ := strconv.Atoi(match[3])
	return transitKey{match[1], match[2], version}, nil
}

func (k transitKey) path(operation string) string { return k.mount + operation + "/" + k.name }

// Find returns a key, which it creates if there is none of that name.
func (v *Vault) Find(ctx context.Context, location string) (keyfile.Reference, error) {
	key, err := parseKey(location)
	if err != nil {
		return keyfile.Reference{}, err
	}
	reference, err := v.read(ctx, key)
	if refusal, ok := errors.AsType[*statusError](err); !ok || refusal.status != http.StatusNotFound {
		return reference, err
	}
	if err := v.call(ctx, http.MethodPost, key.path("keys"), map[string]string{"type": "ed25519"}, nil); err != nil {
		return keyfile.Reference{}, err
	}
	return v.read(ctx, key)
}

// Successor adds a version to a key.
func (v *Vault) Successor(ctx context.Context, location string) (keyfile.Reference, error) {
	key, err := parseKey(location)
	if err != nil {
		return keyfile.Reference{}, err
	}
	if err := v.call(ctx, http.MethodPost, key.path("keys")+"/rotate", struct{}{}, nil); err != nil {
		return keyfile.Reference{}, err
	}
	key.version = 0
	return v.read(ctx, key)
}

func (v *Vault) read(ctx context.Context, key transitKey) (keyfile.Reference, error) {
	var data struct {
		Type    string                     `json:"type"`
		Derived bool                       `json:"derived"`
		Latest  int                        `json:"latest_version"`
		Keys    map[string]json.RawMessage `json:"keys"`
	}
	if err := v.call(ctx, http.MethodGet, key.path("keys"), nil, &data); err != nil {
		return keyfile.Reference{}, err
	}
	if data.Type != "ed25519" || data.Derived {
		return keyfile.Reference{}, fmt.Errorf("the key %s in Vault must have the type ed25519 and not be derived; name a new key, which is then created", key.name)
	}
	number := strconv.Itoa(cmp.Or(key.version, data.Latest))
	var version struct {
		Public []byte `json:"public_key"`
	}
	if json.Unmarshal(data.Keys[number], &version) != nil || len(version.Public) != ed25519.PublicKeySize {
		return keyfile.Reference{}, fmt.Errorf("the key %s in Vault has no version %s", key.name, number)
	}
	// The version is fixed, so that a rotation in Vault cannot switch to a key that no policy lists.
	return keyfile.Reference{Location: "vault://" + key.mount + key.name + "?version=" + number, Public: version.Public}, nil
}

// Sign signs a message, in one request with any others that are waiting.
func (v *Vault) Sign(location string, message []byte) ([]byte, error) {
	if len(message) > maxMessage {
		return nil, retry.Permanent(fmt.Errorf("its header has %d bytes, and at most %d are sent to Vault", len(message), maxMessage))
	}
	v.mu.Lock()
	b := v.batchers[location]
	if b == nil {
		b = &batcher{send: func(messages [][]byte) ([][]byte, error) { return v.signAll(location, messages) }}
		v.batchers[location] = b
	}
	v.mu.Unlock()
	return b.sign(message)
}

func (v *Vault) signAll(location string, messages [][]byte) ([][]byte, error) {
	key, err := parseKey(location)
	if err != nil {
		return nil, err
	}
	inputs := make([]map[string][]byte, len(messages))
	for i, message := range messages {
		inputs[i] = map[string][]byte{"input": message}
	}
	var data struct {
		Results []struct{ Signature, Error string } `json:"batch_results"`
	}
	err = v.call(context.Background(), http.MethodPost, key.path("sign"), map[string]any{"batch_input": inputs, "key_version": key.version}, &data)
	if err != nil {
		return nil, err
	}
	if len(data.Results) != len(messages) {
		return nil, fmt.Errorf("there are %d signatures from Vault for %d messages", len(data.Results), len(messages))
	}
	signatures := make([][]byte, len(messages))
	for i, result := range data.Results {
		// It has the form vault:v1:BASE64.
		signatures[i], _ = base64.StdEncoding.DecodeString(result.Signature[strings.LastIndex(result.Signature, ":")+1:])
		if len(signatures[i]) != ed25519.SignatureSize {
			return nil, fmt.Errorf("there is no Ed25519 signature from Vault for the key %s: %.200q", key.name, result.Error)
		}
	}
	return signatures, nil
}

type statusError struct {
	status       int
	path, reason string
}

func (e *statusError) Error() string {
	hint := map[int]string{
		http.StatusForbidden:          "; check that the token has not expired, and that its policy allows that path",
		http.StatusNotFound:           "; check that a transit engine is mounted there",
		http.StatusTemporaryRedirect:  "; give the address of the active server, or of a load balancer",
		http.StatusServiceUnavailable: "; it may be sealed",
	}[e.status]
	return fmt.Sprintf("Vault answered %d for %s (%.200q)%s", e.status, e.path, e.reason, hint)
}

func (v *Vault) httpClient() (_ *http.Client, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.client == nil {
		v.client, err = v.settings.newClient()
	}
	return v.client, err
}

func (v *Vault) newRequest(ctx context.Context, method, path string, body any) (*http.Request, error) {
	address, err := url.Parse(cmp.Or(v.settings.Address, variable("ADDR")))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, errors.New("set vault.address or VAULT_ADDR to a URL such as https://vault.example.com:8200")
	}
	token, err := v.settings.token()
	if err != nil {
		return nil, fmt.Errorf("cannot read Vault's token: %w", err)
	}
	var encoded []byte
	if body != nil {
		if encoded, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address.JoinPath("v1", path).String(), bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	for name, value := range map[string]string{
		"Content-Type": "application/json", "X-Vault-Request": "true",
		"X-Vault-Token": token, "X-Vault-Namespace": cmp.Or(v.settings.Namespace, variable("NAMESPACE")),
	} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	return request, nil
}

// call makes a request, and decodes the member "data" of the reply unless data is nil.
func (v *Vault) call(ctx context.Context, method, path string, body, data any) error {
	client, err := v.httpClient()
	if err != nil {
		return fmt.Errorf("cannot read Vault's certificates: %w", err)
	}
	request, err := v.newRequest(ctx, method, path, body)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach Vault at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	reply := struct {
		Data   any
		Errors []string
	}{Data: data}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	malformed := cmp.Or(err, json.Unmarshal(text, &reply))
	if response.StatusCode/100 != 2 {
		return &statusError{response.StatusCode, path, strings.Join(strings.Fields(strings.Join(reply.Errors, "; ")), " ")}
	}
	if data != nil && malformed != nil {
		return fmt.Errorf("the answer from %s broke off, or is not Vault's", request.URL.Host)
	}
	return nil
}
