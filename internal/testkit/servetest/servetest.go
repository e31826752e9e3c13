// Package servetest runs the real counterfoil serve for a test, on free loopback
// ports and with none of the developer's settings.
package servetest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/store/packed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// timeout is generous, as it is only spent when a test fails.
const timeout = time.Minute

// A Server is a running process, which is killed when its test ends.
type Server struct {
	// OTLPHTTP and API are URLs with no path, and OTLPGRPC is a host and port.
	// Each is empty if its listener is off.
	OTLPHTTP, OTLPGRPC, API string
	// Link is the console's sign-in link, if it has one.
	Link string
	Home *clitest.Home

	cmd      *exec.Cmd
	args     []string
	exited   chan struct{}
	replaced bool
	mu       sync.Mutex
	logs     strings.Builder
	signedIn sync.Once
	session  string
}

// Start runs serve in a new home on SQLite. The quiet period is 100ms unless args
// give another.
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	return StartIn(t, clitest.New(t, ""), args...)
}

// StartIn is Start with a given home, database and DataHub.
func StartIn(t testing.TB, home *clitest.Home, args ...string) *Server {
	t.Helper()
	s := &Server{Home: home, args: args, exited: make(chan struct{})}
	s.cmd = Command(t, slices.Concat(home.Flags(), []string{
		"serve", "--otlp-http", "127.0.0.1:0", "--otlp-grpc", "127.0.0.1:0", "--listen", "127.0.0.1:0",
		"--quiet-period", "100ms", "--log-format", "json",
	}, args)...)
	// clitest has cleared the variables, and this hides ~/.datahubenv.
	user := t.TempDir()
	s.cmd.Env = append(s.cmd.Env, "HOME="+user, "USERPROFILE="+user)
	output, err := s.cmd.StderrPipe()
	require.NoError(t, err)
	s.cmd.Stdout = s.cmd.Stderr
	require.NoError(t, s.cmd.Start())
	ready := make(chan struct{})
	go s.follow(output, ready)
	t.Cleanup(func() {
		s.Kill()
		if _, race, found := strings.Cut(s.Logs(), "WARNING: DATA RACE"); found {
			t.Errorf("serve has a data race:%s", race)
		}
		if t.Failed() && !s.replaced {
			logs := s.Logs()
			t.Logf("the end of the server's log:\n%s", logs[max(0, len(logs)-4000):])
		}
	})
	select {
	case <-ready:
	case <-s.exited:
		t.Fatal("serve ended before it was ready")
	case <-time.After(timeout):
		t.Fatal("serve did not become ready")
	}
	return s
}

func (s *Server) follow(output io.Reader, ready chan<- struct{}) {
	defer close(s.exited)
	addresses := map[string]*string{"otlp-http": &s.OTLPHTTP, "otlp-grpc": &s.OTLPGRPC, "listen": &s.API}
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadBytes('\n')
		s.mu.Lock()
		s.logs.Write(line)
		s.mu.Unlock()
		if err != nil {
			_ = s.cmd.Wait()
			return
		}
		var entry struct {
			Msg, Listener, Address string
			TLS                    bool
		}
		_ = json.Unmarshal(line, &entry)
		if link, ok := strings.CutPrefix(string(line), "Console: "); ok {
			s.Link = strings.TrimSpace(link)
		}
		if address := addresses[entry.Listener]; entry.Msg == "listening" && *address == "" {
			_, port, _ := net.SplitHostPort(entry.Address)
			*address = "127.0.0.1:" + port
			if address != &s.OTLPGRPC {
				*address = map[bool]string{false: "http://", true: "https://"}[entry.TLS] + *address
			}
		} else if entry.Msg == "ready" {
			close(ready)
		}
	}
}

// Restart kills the server if it is running, and starts another like it on new ports.
func (s *Server) Restart(t testing.TB) *Server {
	t.Helper()
	s.Kill()
	s.replaced = true
	return StartIn(t, s.Home, s.args...)
}

// PID returns the id of the process.
func (s *Server) PID() int { return s.cmd.Process.Pid }

// Kill ends the process with SIGKILL, and waits until it is gone.
func (s *Server) Kill() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

// Stop sends SIGTERM, and fails the test unless the process ends with status 0.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	if err := s.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Errorf("cannot signal serve: %v", err)
		return
	}
	select {
	case <-s.exited:
		if !s.cmd.ProcessState.Success() {
			t.Errorf("serve ended with %v", s.cmd.ProcessState)
		}
	case <-time.After(timeout):
		t.Error("serve did not stop")
	}
}

// Logs returns all that the process has printed.
func (s *Server) Logs() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs.String()
}

// A Response is an HTTP response that has been read.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Do makes a request, and follows no redirection. Headers are names and values in
// turn, and an empty value leaves its header out.
func Do(t testing.TB, method, url string, body []byte, headers ...string) Response {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	require.NoError(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[1] == "" {
			request.Header.Del(pair[0])
		}
	}
	request.Host = request.Header.Get("Host")
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return Response{response.StatusCode, response.Header, string(answer)}
}

// Cookies returns the cookies that a response sets, as a Cookie header.
func (r Response) Cookies() string {
	var pairs []string
	for _, line := range r.Header.Values("Set-Cookie") {
		if cookie, err := http.ParseSetCookie(line); err == nil && cookie.Value != "" {
			pairs = append(pairs, cookie.Name+"="+cookie.Value)
		}
	}
	return strings.Join(pairs, "; ")
}

// Session returns the Cookie header of the operator, or "" if there is no link.
func (s *Server) Session(t testing.TB) string {
	t.Helper()
	s.signedIn.Do(func() {
		if _, query, ok := strings.Cut(s.Link, "?"); ok {
			s.session = Do(t, http.MethodGet, s.API+"/sign-in?"+query, nil).Cookies()
		}
	})
	return s.session
}

// Call calls the API or the console, as the operator if there is a link.
func (s *Server) Call(t testing.TB, method, path string, body []byte, headers ...string) Response {
	t.Helper()
	if path != "/healthz" && path != "/readyz" {
		headers = append([]string{"Cookie", s.Session(t)}, headers...)
	}
	return Do(t, method, s.API+path, body, headers...)
}

// Get is Call for a GET.
func (s *Server) Get(t testing.TB, path string, headers ...string) Response {
	t.Helper()
	return s.Call(t, http.MethodGet, path, nil, headers...)
}

// Post sends an OTLP request, as JSON if it looks like that and otherwise as
// protobuf, and returns whatever the server answers.
func (s *Server) Post(t testing.TB, body []byte, headers ...string) Response {
	t.Helper()
	contentType := "application/x-protobuf"
	if bytes.HasPrefix(body, []byte("{")) || json.Valid(body) {
		contentType = "application/json"
	}
	return Do(t, http.MethodPost, s.OTLPHTTP+"/v1/traces", body, append([]string{"Content-Type", contentType}, headers...)...)
}

// Send is Post for a request that must be accepted.
func (s *Server) Send(t testing.TB, body []byte, headers ...string) {
	t.Helper()
	if response := s.Post(t, body, headers...); response.Status != http.StatusOK {
		t.Fatalf("the server answered %d: %q", response.Status, response.Body)
	}
}

// SendFiles sends each file as one request.
func (s *Server) SendFiles(t testing.TB, paths ...string) {
	t.Helper()
	for _, path := range paths {
		body, err := os.ReadFile(path)
		require.NoError(t, err)
		s.Send(t, body)
	}
}

// Receipts waits until the ledger holds at least n receipts, and returns all of
// them in the order of the log.
func (s *Server) Receipts(t testing.TB, n int) []*receipt.Receipt {
	t.Helper()
	db := s.Home.SQL(t)
	defer db.Close()
	Eventually(t, "the receipts are sealed", func() bool {
		var size int
		return db.QueryRow(`SELECT size FROM log_head`).Scan(&size) == nil && size >= n
	})
	rows, err := db.Query(`SELECT body FROM receipts ORDER BY seq`)
	require.NoError(t, err)
	defer rows.Close()
	var receipts []*receipt.Receipt
	for rows.Next() {
		var body []byte
		require.NoError(t, rows.Scan(&body))
		body, err := packed.Unpack(body)
		require.NoError(t, err)
		parsed, err := receipt.Parse(body)
		require.NoError(t, err)
		receipts = append(receipts, parsed)
	}
	require.NoError(t, rows.Err())
	return receipts
}

// Settle waits until every span that was acknowledged has been looked at, and no
// run is waiting for more.
func (s *Server) Settle(t testing.TB) {
	t.Helper()
	db := s.Home.SQL(t)
	defer db.Close()
	Eventually(t, "no trace is waiting", func() bool {
		var waiting bool
		return db.QueryRow(`SELECT EXISTS (SELECT 1 FROM queue)`).Scan(&waiting) == nil && !waiting
	})
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
