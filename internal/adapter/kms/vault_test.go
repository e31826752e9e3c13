//go:build integration && nightly

package kms_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	lt "github.com/counterfoil-dev/counterfoil/internal/testkit/ledgertest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/peertest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/tools/loadgen"
)

// A vaultServer keeps its keys in files, so that they outlast it.
type vaultServer struct {
	*peertest.Process
	unsealKey, rootToken, token string
}

// documentedPolicy is what docs/operating/keys.md says that a token needs.
func documentedPolicy() string {
	_, rest, _ := strings.Cut(lt.Read(testenv.Path("docs", "operating", "keys.md")), "```hcl\n")
	policy, _, _ := strings.Cut(rest, "```")
	return policy
}

func startVault(t testing.TB) *vaultServer {
	address, dir := peertest.FreeAddress(t), t.TempDir()
	settings := fmt.Sprintf(`
		disable_mlock = true
		api_addr = "http://%[1]s"
		storage "file" { path = "data" }
		listener "tcp" {
			address = %[1]q
			tls_disable = true
		}`, address)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "vault.hcl"), []byte(settings), 0o600))
	v := &vaultServer{Process: &peertest.Process{
		Network: "tcp", Address: address, Dir: dir, Env: []string{"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true"},
		Args: []string{peertest.Program(t, "COUNTERFOIL_TEST_VAULT"), "server", "-config=vault.hcl"},
	}}
	v.Start(t)
	initialized := v.post(t, "sys/init", map[string]any{"secret_shares": 1, "secret_threshold": 1})
	v.unsealKey, v.rootToken = initialized.Keys[0], initialized.RootToken
	v.unseal(t)
	v.post(t, "sys/mounts/transit", map[string]any{"type": "transit"})
	v.post(t, "sys/policies/acl/counterfoil", map[string]any{"policy": documentedPolicy()})
	v.token = v.post(t, "auth/token/create", map[string]any{"policies": []string{"counterfoil"}}).Auth.Token
	return v
}

type vaultReply struct {
	Keys      []string
	RootToken string `json:"root_token"`
	Auth      struct {
		Token string `json:"client_token"`
	}
}

func (v *vaultServer) post(t testing.TB, path string, body map[string]any) (reply vaultReply) {
	response := servetest.Do(t, http.MethodPost, "http://"+v.Address+"/v1/"+path, rt.Must(json.Marshal(body)), "X-Vault-Token", v.rootToken)
	require.Less(t, response.Status, 300, response.Body)
	_ = json.Unmarshal([]byte(response.Body), &reply) // Some replies are empty.
	return reply
}

func (v *vaultServer) unseal(t testing.TB) {
	v.post(t, "sys/unseal", map[string]any{"key": v.unsealKey})
}

// configure tells a home where the server is.
func (v *vaultServer) configure(t testing.TB, dir string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, "vault.token"), []byte(v.token+"\r\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.yaml"), fmt.Appendf(nil, "vault: {address: 'http://%s', token_file: vault.token}", v.Address), 0o600))
}

func (v *vaultServer) newHome(t testing.TB, database string) *clitest.Home {
	h := &clitest.Home{Dir: t.TempDir(), Database: database}
	v.configure(t, h.Dir)
	h.OK(t, "init", "--issuer-key", "vault://transit/counterfoil-issuer", "--log-key", "vault://transit/counterfoil-log")
	return h
}

func TestKeysMoveToVaultRotateThereAndComeBack(t *testing.T) {
	v, h := startVault(t), lt.New(t, "")
	v.configure(t, h.Dir)
	h = lt.Open(t, h.Home)
	h.Fails(t, 2, "is on disk", "init", "--issuer-key", "vault://transit/counterfoil-issuer")
	h.Fails(t, 2, "403", "key", "rotate", "--to", "vault://transit/someone-elses")
	v.post(t, "transit/keys/counterfoil-aes", map[string]any{"type": "aes256-gcm96"})
	h.Fails(t, 2, "must have the type ed25519", "key", "rotate", "--to", "vault://transit/counterfoil-aes")
	for _, command := range []string{
		"key rotate --to vault://transit/counterfoil-issuer", "key revoke log --to vault://transit/counterfoil-log", "key rotate",
	} {
		h.Fill(t, 1)
		h.OK(t, strings.Fields(command)...)
	}
	requireNoPrivateKey(t, h.Home)
	require.Contains(t, h.OK(t, "key", "list"), "vault://transit/counterfoil-issuer?version=2")
	h.Fails(t, 2, "already", "key", "rotate", "--to", "vault://transit/counterfoil-log")

	// A rotation that Counterfoil is not told of changes nothing.
	v.post(t, "transit/keys/counterfoil-issuer/rotate", nil)
	h.OK(t, "compile", testenv.Path("examples", "traces", "pricing-agent.pb"))
	require.Contains(t, h.OK(t, "doctor"), "counterfoil-log?version=1 signs")

	v.Kill()
	h.Fails(t, 2, "cannot reach Vault", "doctor")
	h.Fails(t, 2, "cannot reach Vault", "compile", testenv.Path("examples", "refunds", "traces"))
	h.OK(t, "key", "rotate", "--to", "file")
	h.OK(t, "key", "revoke", activeLogKey(t, h.Home), "--to", "file")
	h.Fill(t, 1)
	require.Contains(t, h.OK(t, "verify", "--complete", h.Out(t, "export")), "5 valid")
}

func TestServeLosesNoRunWhenVaultIsKilled(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database string) {
		v := startVault(t)
		h := lt.Open(t, v.newHome(t, database))
		requireNoPrivateKey(t, h.Home)
		shape := rt.Must(loadgen.ReadShape(corpus.Named(t, "vercel-ai5-basic").Dir))
		server := servetest.StartIn(t, h.Home)
		send := func(runs int) {
			var body []byte
			for range runs {
				body = shape.Append(body)
			}
			server.Send(t, body)
		}
		send(600)
		server.Receipts(t, 1)
		v.Kill()
		send(100)
		servetest.Eventually(t, "serve tells of the outage", func() bool { return strings.Contains(server.Logs(), "cannot reach Vault") })
		server = server.Restart(t)
		send(100)
		v.Start(t)
		servetest.Eventually(t, "serve finds Vault sealed", func() bool { return strings.Contains(server.Logs(), "it may be sealed") })
		v.unseal(t)

		server.Settle(t)
		require.Len(t, server.Receipts(t, 800), 800)
		require.Contains(t, h.OK(t, "verify", "--complete", h.Out(t, "export")), "800 valid")
		h.OK(t, "doctor")
	})
}

var runs = flag.Int("runs", 50_000, "how many runs BenchmarkServe sends")

// BenchmarkServe loads the real server on SQLite, with its keys in files and in Vault. Run it with -benchtime 1x.
func BenchmarkServe(b *testing.B) {
	shape := rt.Must(loadgen.ReadShape(corpus.Named(b, "vercel-ai5-basic").Dir))
	for _, c := range []struct{ name, home string }{{"files", b.TempDir()}, {"vault", startVault(b).newHome(b, "").Dir}} {
		b.Run(c.name, func(b *testing.B) {
			options := loadgen.Options{Binary: servetest.Binary(b), Home: c.home, Shape: shape, Log: io.Discard, Runs: *runs, Clients: 8, Batch: 20}
			for b.Loop() {
				r := rt.Must(loadgen.Run(b.Context(), options))
				b.ReportMetric(float64(r.Runs)/r.Elapsed.Seconds(), "runs/s")
				b.ReportMetric(float64(r.ServerCPU)/float64(r.Runs), "cpu-ns/run")
			}
		})
	}
}
