package proxy_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// TestMain lets this program be an MCP server's command. It says how it was
// started, and then only joins its streams to a test.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "puppet" {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("tcp", os.Args[2])
	if err == nil {
		_ = json.NewEncoder(conn).Encode(started{os.Args[3:], os.Environ()})
		go func() {
			_, _ = io.Copy(conn, os.Stdin)
			_ = conn.(*net.TCPConn).CloseWrite()
		}()
		_, _ = io.Copy(os.Stdout, conn)
	}
	syscall.Exit(0) // os.Exit would take a second under the race detector.
}

type started struct{ Args, Env []string }

// A peer is the test's end of a puppet.
type peer struct {
	started
	*bufio.Reader
	io.WriteCloser
}

func (p *peer) say(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *peer) answer(request gjson.Result, result string) {
	p.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.Get("id").Raw, result)
}

// puppet returns a command whose every process is played by serve.
func puppet(t testing.TB, serve func(*peer)) []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				p := &peer{Reader: bufio.NewReader(conn), WriteCloser: conn}
				if line, _ := p.ReadBytes('\n'); json.Unmarshal(line, &p.started) == nil {
					serve(p)
				}
			}()
		}
	}()
	self, err := os.Executable()
	require.NoError(t, err)
	return []string{self, "puppet", listener.Addr().String()}
}

func dataset(name string) string {
	return "urn:li:dataset:(urn:li:dataPlatform:postgres,shop." + name + ",PROD)"
}

func shopCatalog() string { return testenv.Path("testdata", "catalogs", "shop.json") }

func quote(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// twins is a result with structured content and its text.
func twins(structured string) string {
	return `{"content":[{"type":"text","text":` + quote(structured) + `}],"structuredContent":` + structured + `}`
}

const (
	done        = `{"success":true}`
	personal    = `{"rows":[{"email":"ann@example.com","loyalty_code":"K-7731","segment":"gold"}]}`
	timeout     = time.Minute
	stateless   = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
	verdictPath = `result._meta.dev\.counterfoil/verdict`
)

// A world is a home, a DataHub with the shop in it, and a scripted MCP server.
type world struct {
	testing.TB
	*clitest.Home
	hub      *datahubtest.Server
	server   []string
	approver string

	mu     sync.Mutex
	heard  []gjson.Result
	script func(*peer, gjson.Result) (handled bool)
}

func newWorld(t testing.TB, database string) *world {
	w := &world{TB: t, Home: clitest.New(t, database), hub: datahubtest.New(t, shopCatalog())}
	w.DataHub, w.server = w.hub.URL, puppet(t, w.serve)
	w.approver = filepath.Join(t.TempDir(), "approver.pem")
	w.OK(t, "key", "add", "--generate", w.approver, "--name", "steward", "--role", "approver")
	return w
}

func parallelWorld(t *testing.T) *world {
	t.Parallel()
	return newWorld(t, "")
}

func (w *world) serve(p *peer) {
	for {
		line, err := p.ReadString('\n')
		if err != nil {
			return
		}
		m := gjson.Parse(strings.TrimSuffix(line, "\n"))
		w.mu.Lock()
		w.heard = append(w.heard, m)
		script := w.script
		w.mu.Unlock()
		switch method := m.Get("method").Str; {
		case script != nil && script(p, m), method == "" || !m.Get("id").Exists():
		case method == "tools/list":
			p.answer(m, `{"tools":[{"name":"update_description"},{"name":"add_owners"},{"name":"peek"}]}`)
		case method != "tools/call":
			p.answer(m, `{}`)
		case regexp.MustCompile(`^(get_|search|peek)`).MatchString(m.Get("params.name").Str):
			p.answer(m, twins(personal))
		default:
			p.answer(m, twins(done))
		}
	}
}

// on has the server leave a method to the test.
func (w *world) on(method string, play func(*peer, gjson.Result)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = func(p *peer, m gjson.Result) bool {
		if m.Get("method").Str == method {
			play(p, m)
		}
		return m.Get("method").Str == method
	}
}

func (w *world) replies(result string) {
	w.on("tools/call", func(p *peer, m gjson.Result) { p.answer(m, result) })
}

// withholds has the server answer no call, and returns what waits for the next one.
func (w *world) withholds() func() *peer {
	calls := make(chan *peer, 16)
	w.on("tools/call", func(p *peer, _ gjson.Result) { calls <- p })
	return func() *peer { return await(w, calls) }
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		t.Fatal("nothing came")
	}
	return value
}

// got returns the messages with a method that have reached the server.
func (w *world) got(method string) []gjson.Result {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.heard), func(m gjson.Result) bool { return m.Get("method").Str != method })
}

func (w *world) configure(yaml string) {
	require.NoError(w, os.WriteFile(filepath.Join(w.Dir, "config.yaml"), []byte(yaml), 0o600))
}

func (w *world) decide(verb, id string) { w.OK(w, verb, id, "--key", w.approver) }

func (w *world) plan(id string) gjson.Result { return gjson.Parse(w.OK(w, "plans", id, "--json")) }

// header returns that of a receipt.
func (w *world) header(id string) gjson.Result {
	return gjson.Get(w.OK(w, "show", id, "--json"), "header")
}

func (w *world) tags(table string) (names []string) {
	value, _ := w.hub.Aspect(dataset(table), "globalTags")
	data, _ := json.Marshal(value)
	for _, tag := range gjson.GetBytes(data, "tags.#.tag").Array() {
		names = append(names, strings.TrimPrefix(tag.Str, "urn:li:tag:"))
	}
	return names
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// A running proxy, with its standard streams.
type running struct {
	testing.TB
	in     io.WriteCloser
	out    io.ReadCloser
	log    *lockedText
	status func() int
}

func (w *world) run(args ...string) *running {
	stdin, in, err := os.Pipe()
	require.NoError(w, err)
	out, stdout := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	log, ended := new(lockedText), make(chan int, 1)
	go func() {
		status := cli.Run(ctx, slices.Concat(w.Flags(), []string{"proxy"}, args), stdin, stdout, log)
		stdout.Close()
		ended <- status
	}()
	r := &running{w, in, out, log, sync.OnceValue(func() int { return await(w, ended) })}
	w.Cleanup(func() {
		cancel()
		out.Close()
		in.Close()
		r.status()
		stdin.Close()
		if w.Failed() {
			w.Log(log)
		}
	})
	return r
}

var listening = regexp.MustCompile(`url=(\S+)`)

// listen starts a proxy on HTTP, and returns its URL.
func (w *world) listen(args ...string) string {
	r := w.run(append([]string{"--listen", "127.0.0.1:0"}, args...)...)
	servetest.Eventually(w, "the proxy listens", func() bool { return listening.MatchString(r.log.String()) })
	return listening.FindStringSubmatch(r.log.String())[1]
}

// An agent speaks to a proxy on stdio, a line at a time.
type agent struct {
	*running
	lines chan string
	calls int
}

func (w *world) agent(flags ...string) *agent {
	return newAgent(w.run(slices.Concat(flags, []string{"--"}, w.server)...))
}

func newAgent(r *running) *agent {
	a := &agent{running: r, lines: make(chan string, 1000)}
	go func() {
		defer close(a.lines)
		for reader := bufio.NewReader(r.out); ; {
			line, err := reader.ReadString('\n')
			if err != nil {
				return
			}
			a.lines <- strings.TrimSuffix(line, "\n")
		}
	}()
	return a
}

func (a *agent) say(line string) {
	_, err := io.WriteString(a.in, line+"\n")
	require.NoError(a, err)
}

func (a *agent) next() gjson.Result {
	a.Helper()
	return gjson.Parse(await(a, a.lines))
}

func (a *agent) ask(line string) gjson.Result {
	a.Helper()
	a.say(line)
	return a.next()
}

// ping shows that nothing else was on its way, in either direction.
func (a *agent) ping() {
	a.Helper()
	require.Equal(a, `"ping"`, a.ask(`{"jsonrpc":"2.0","id":"ping","method":"ping"}`).Get("id").Raw)
}

func (a *agent) leave() {
	a.in.Close()
	require.Zero(a, a.status())
}

// A use is the params of a tool call, without their braces.
type use string

func (u use) with(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{%s}}`, id, u)
}

func (a *agent) call(u use) gjson.Result {
	a.Helper()
	a.calls++
	return a.ask(u.with(a.calls))
}

// hold makes a call that must be held, and returns its plan.
func (a *agent) hold(u use) string {
	a.Helper()
	response := a.call(u)
	require.Equal(a, "pending", response.Get(verdictPath+".state").Str, response.Raw)
	return response.Get(verdictPath + ".plan").Str
}

func read(table string) use {
	return use(`"name":"get_entities","arguments":{"urns":["` + dataset(table) + `"]}`)
}

func describe(table, text string) use {
	return use(`"name":"update_description","arguments":{"entity_urn":"` + dataset(table) + `","description":"` + text + `"}`)
}

func requireScrubbed(t testing.TB, response string) {
	t.Helper()
	require.NotContains(t, response, "ann@example.com")
	require.NotContains(t, response, "K-7731")
	require.Contains(t, response, "[REDACTED:PII]")
}
