package server_test

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const authorization = "Authorization"

func senders(t *testing.T, s *servetest.Server) (names []string) {
	s.Settle(t)
	for _, line := range clitest.Lines[struct{ Token string }](t, s.Home.OK(t, "list", "--json")) {
		names = append(names, line.Token)
	}
	slices.Sort(names)
	return names
}

func TestBeyondLoopbackATokenIsNeeded(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	refusesToStart(t, home, "--listen reaches beyond loopback", "--listen", "0.0.0.0:0")
	refusesToStart(t, home, "--require-token", "--require-token")
	reader, old := newToken(t, home, "reader", "--read-only"), newToken(t, home, "old")
	home.OK(t, "token", "revoke", "old")
	refusesToStart(t, home, "counterfoil token create", "--otlp-http", ":0")

	shop := newToken(t, home, "shop")
	s := servetest.StartIn(t, home, "--otlp-http", "0.0.0.0:0", "--listen", "0.0.0.0:0", "--plaintext", "--log-level", "debug")
	wantRefusal(t, s.Post(t, newBody()), 401, "a token is needed")
	wantRefusal(t, answerOn(t, begin(t, s, tracefile.MaxRequest, nil)), 401, "a token is needed")
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer someone-elses"), 401, "a token is needed")
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer "+shop+"x"), 401, "not one of this ledger's")
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer "+old), 401, "revoked")
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer "+reader), 403, "lacks the scope traces")
	s.Send(t, newBody(), authorization, "bearer "+shop)
	s.Send(t, newBody(), authorization, "Bearer%20"+newToken(t, home, "new"))
	check(t, export(t.Context(), dial(t, s.OTLPGRPC), newRun())) // This port is on loopback.
	if got := senders(t, s); !slices.Equal(got, []string{"", "new", "shop"}) {
		t.Errorf("the ledger names the senders %q", got)
	}

	for _, path := range []string{"/metrics", "/v1/status?id=" + s.Receipts(t, 1)[0].ID()} {
		wantAnswer(t, s.Get(t, path), 401, "a token is needed")
		wantAnswer(t, s.Get(t, path, authorization, "Bearer "+reader, "Host", "counterfoil.example"), 200, "sealed")
	}
	wantAnswer(t, servetest.Do(t, "POST", s.API+"/v1/anything", nil, authorization, "Bearer "+reader), 403, "lacks the scope changes")
	wantAnswer(t, s.Get(t, "/readyz"), 200, "ok")

	s.Send(t, newBody(), authorization, "Bearer "+shop)
	home.OK(t, "token", "revoke", "shop")
	time.Sleep(time.Second)
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer "+shop), 401, "revoked")

	s.Kill()
	for place, data := range everythingKept(t, s) {
		for _, secret := range []string{shop, reader, old, "someone-elses"} {
			if bytes.Contains(data, []byte(secret)) {
				t.Errorf("%s holds a token", place)
			}
		}
	}
}

func TestGRPCIsAuthenticatedBeforeItsMessage(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	shop, reader := newToken(t, home, "shop"), newToken(t, home, "reader", "--read-only")
	s := servetest.StartIn(t, home, "--require-token")
	conn := dial(t, s.OTLPGRPC)
	silent := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, exportMethod, grpc.ForceCodec(rawCodec{})))
	wantCode(t, silent.RecvMsg(nil), codes.Unauthenticated, "a token is needed")
	wantCode(t, export(withToken(t, reader), conn, newRun()), codes.PermissionDenied, "lacks the scope traces")
	check(t, export(withToken(t, shop), conn, newRun()))
	if got := senders(t, s); !slices.Equal(got, []string{"shop"}) {
		t.Errorf("the ledger names the senders %q", got)
	}
}

func TestLoopbackIsClosedToWebPages(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	s.Send(t, newBody(), authorization, "Bearer someone-elses")
	s.Send(t, newBody(), authorization, "Bearer "+newToken(t, s.Home, "shop"))
	wantRefusal(t, s.Post(t, newBody(), authorization, "Bearer cft_mistyped"), 401, "not one of this ledger's")
	for _, origin := range []string{"https://pages.example", "null", "http://127.0.0.1:1"} {
		wantRefusal(t, s.Post(t, newBody(), "Origin", origin), 403, "web pages")
		wantAnswer(t, s.Get(t, "/metrics", "Origin", origin), 403, "web pages")
	}
	for host, code := range map[string]int{"rebound.example:8470": 403, "localhost.example": 403, "127.0.0.1.example": 403, "LOCALHOST:1": 200, "[::1]:1": 200} {
		wantAnswer(t, s.Get(t, "/sign-in", "Host", host), code, "")
	}
	wantAnswer(t, s.Get(t, "/metrics", "Origin", s.API), 200, "")
	if got := senders(t, s); !slices.Equal(got, []string{"", "shop"}) {
		t.Errorf("the ledger names the senders %q", got)
	}
}

// writeCertificate returns a client configuration that trusts only the new certificate.
func writeCertificate(t *testing.T, certFile, keyFile string) *tls.Config {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(must(x509.ParseCertificate(der)))
	return &tls.Config{RootCAs: roots}
}

func TestTLSFollowsItsFiles(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	cert, key := filepath.Join(home.Dir, "tls.crt"), filepath.Join(home.Dir, "tls.key")
	refusesToStart(t, home, "cannot use "+cert, "--tls-cert", cert, "--tls-key", key)
	first := writeCertificate(t, cert, key)
	s := servetest.StartIn(t, home, "--tls-cert", cert, "--tls-key", key)
	accepts := func(config *tls.Config) bool {
		r, err := post(&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}, s.OTLPHTTP, bytes.NewReader(nil))
		return err == nil && r.Status == http.StatusOK
	}
	check(t, export(t.Context(), dial(t, s.OTLPGRPC, grpc.WithTransportCredentials(credentials.NewTLS(first))), newRun()))
	if export(t.Context(), dial(t, s.OTLPGRPC), newRun()) == nil {
		t.Error("it takes gRPC without TLS")
	}
	check(t, os.Remove(key))
	servetest.Eventually(t, "the missing key is noticed", func() bool {
		if !accepts(first) {
			t.Fatal("the previous certificate was dropped")
		}
		return strings.Contains(s.Logs(), "keeping the previous certificate")
	})
	second := writeCertificate(t, cert, key)
	servetest.Eventually(t, "the new certificate is in use", func() bool { return accepts(second) })
}

func TestBeyondLoopbackTLSIsNeeded(t *testing.T) {
	t.Parallel()
	home := clitest.New(t, "")
	newToken(t, home, "all", "--scope", "traces,read,gate")
	for _, flag := range []string{"--otlp-http", "--otlp-grpc", "--listen"} {
		refusesToStart(t, home, flag+" reaches beyond loopback without TLS", flag, ":0")
	}
	cert, key := filepath.Join(home.Dir, "tls.crt"), filepath.Join(home.Dir, "tls.key")
	writeCertificate(t, cert, key)
	proxy := []string{"proxy", "--catalog", testenv.Path("examples", "catalog.json"), "--upstream", "http://127.0.0.1:1/mcp"}
	for _, command := range [][]string{{"mcp"}, proxy, {"serve", "--otlp-http", "off", "--otlp-grpc", "off"}} {
		command = append(command, "--listen", ":0")
		listens := func(saying string, flags ...string) bool {
			ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
			defer stop()
			log := &stopWhenListening{stop: stop}
			status := cli.Run(ctx, slices.Concat(home.Flags(), command, flags), nil, io.Discard, log)
			require.Regexp(t, saying, log.String(), command)
			return status != 2
		}
		require.False(t, listens("--plaintext"), command)
		require.True(t, listens("http://|tls=false", "--plaintext"), command)
		require.True(t, listens("https://|tls=true", "--tls-cert", cert, "--tls-key", key), command)
	}
}

// stopWhenListening is the log of a command, which it ends once that has bound its port.
type stopWhenListening struct {
	mu sync.Mutex
	strings.Builder
	stop func()
}

func (w *stopWhenListening) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if bytes.Contains(line, []byte("listening")) {
		w.stop()
	}
	return w.Builder.Write(line)
}

func TestATokenDoesOnlyWhatItsScopesAllow(t *testing.T) {
	t.Parallel()
	s := servetest.Start(t)
	home := s.Home
	// As a release without scopes stored them.
	earlier := func(name string, readOnly int) string {
		hash := sha256.Sum256([]byte("cft_" + name))
		must(home.SQL(t).Exec(`INSERT INTO tokens (hash, name, read_only, created, revoked) VALUES (?, ?, ?, 1, 0)`, hash[:], name, readOnly))
		return "cft_" + name
	}
	for _, test := range []struct{ token, want string }{
		{newToken(t, home, "default"), "traces"},
		{newToken(t, home, "feed", "--scope", "changes"), "changes"},
		{newToken(t, home, "reader", "--read-only"), "read"},
		{newToken(t, home, "agent", "--scope", "gate"), ""},
		{newToken(t, home, "two", "--scope", "read", "--scope", "traces", "--scope", "read"), "traces read"},
		{earlier("writer", 0), "traces changes read"},
		{earlier("viewer", 1), "read"},
	} {
		var allowed []string
		for _, r := range []struct {
			scope    string
			response servetest.Response
		}{
			{"traces", s.Post(t, newBody(), authorization, "Bearer "+test.token)},
			{"changes", s.Call(t, "POST", "/v1/changes", []byte("[]"), authorization, "Bearer "+test.token)},
			{"read", s.Get(t, "/metrics", authorization, "Bearer "+test.token)},
		} {
			if r.response.Status != http.StatusForbidden {
				require.NotEqual(t, http.StatusUnauthorized, r.response.Status)
				allowed = append(allowed, r.scope)
			}
		}
		require.Equal(t, test.want, strings.Join(allowed, " "))
	}
	require.Regexp(t, `two +traces, read +.*\n.*\nwriter +traces, changes, read, gate `, home.OK(t, "token", "list"))
	home.Fails(t, 2, "use traces, changes, read or gate", "token", "create", "x", "--scope", "admin")
	home.Fails(t, 2, "at least one scope", "token", "create", "x", "--scope", "")
	home.Fails(t, 2, "read-only", "token", "create", "x", "--read-only", "--scope", "traces")
}
