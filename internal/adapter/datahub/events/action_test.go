//go:build integration && nightly

package events_test

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/feed"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/datahubtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func required(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("set %s, as scripts/setup/kafka.sh does", variable)
	}
	return value
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func actionFile(names ...string) string {
	return testenv.Path(append([]string{"integrations", "datahub-action"}, names...)...)
}

// patiently waits longer than a Java broker and a Python consumer take to meet.
func patiently(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A process is killed when its test ends.
type process struct {
	*exec.Cmd
	logFile string
	exited  chan struct{}
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{cmd, filepath.Join(t.TempDir(), "log"), make(chan struct{})}
	log, err := os.Create(p.logFile)
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.exited
		if t.Failed() {
			text := p.log()
			t.Logf("the end of the log of %s:\n%s", filepath.Base(cmd.Path), text[max(0, len(text)-3000):])
		}
	})
	return p
}

func (p *process) log() string {
	data, _ := os.ReadFile(p.logFile)
	return string(data)
}

func startKafka(t *testing.T) (address string) {
	address, controller, dir := freeAddress(t), freeAddress(t), t.TempDir()
	settings := filepath.Join(dir, "server.properties")
	must(t, os.WriteFile(settings, fmt.Appendf(nil, `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
advertised.listeners=PLAINTEXT://%[1]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=%[3]s/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
`, address, controller, dir), 0o600))
	java := func(args ...string) *exec.Cmd {
		return exec.Command("java", append([]string{
			"-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
			"-cp", filepath.Join(required(t, "COUNTERFOIL_TEST_KAFKA_JARS"), "*"),
		}, args...)...)
	}
	if out, err := java("kafka.tools.StorageTool", "format", "-t", "Y291bnRlcmZvaWwtdGVzdA", "-c", settings).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	start(t, java("kafka.Kafka", settings))
	return address
}

// python runs a program of the Actions framework's environment, with its
// telemetry off and none of the developer's settings.
func python(t *testing.T, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(filepath.Dir(required(t, "COUNTERFOIL_TEST_ACTIONS_PYTHON")), program), args...)
	cmd.Env = []string{"DATAHUB_TELEMETRY_ENABLED=false", "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "PYTHONUTF8=1"}
	return cmd
}

func queues(t *testing.T, input []byte, args ...string) string {
	t.Helper()
	cmd := python(t, "python", append([]string{actionFile("testdata", "queues.py")}, args...)...)
	var log bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &log
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, log.Bytes())
	}
	return strings.TrimSpace(string(out))
}

func TestActionOnKafka(t *testing.T) {
	broker := startKafka(t)
	testAction(t, "kafka.yaml", broker, "KAFKA_BOOTSTRAP_SERVER="+broker)
}

func TestActionOnPgQueue(t *testing.T) {
	address := dbtest.Postgres(t)
	database, err := url.Parse(address)
	must(t, err)
	password, _ := database.User.Password()
	testAction(t, "pgqueue.yaml", address, "PGQUEUE_HOST_PORT="+database.Host, "PGQUEUE_DATABASE="+database.Path[1:],
		"PGQUEUE_USERNAME="+database.User.Username(), "PGQUEUE_PASSWORD="+cmp.Or(password, "the client wants one"), "PGQUEUE_VISIBILITY_TIMEOUT_SECONDS=3")
}

func testAction(t *testing.T, sample, queue string, variables ...string) {
	server, h, listen := datahubtest.New(t, datahubtest.ExampleCatalog()), withReceipt(t, ""), freeAddress(t)
	// Under --require-token, serve does not start unless an agent could send spans.
	h.OK(t, "token", "create", "agent")
	variables = append(variables, "SCHEMA_REGISTRY_URL="+server.SchemaRegistry(map[int]string{18: queues(t, nil, "schema")}),
		"COUNTERFOIL_URL=http://"+listen, "COUNTERFOIL_TOKEN="+strings.TrimSpace(h.OK(t, "token", "create", "action", "--scope", "changes")))
	// The sample is run in the framework's default mode, which acknowledges an
	// event that fails, so that only the Action stands between an outage and a loss.
	pipeline, err := os.ReadFile(actionFile(sample))
	must(t, err)
	pipeline = bytes.Replace(pipeline, []byte("failure_mode: THROW"), []byte("failed_events_dir: "+t.TempDir()), 1)
	pipelineFile := filepath.Join(t.TempDir(), sample)
	must(t, os.WriteFile(pipelineFile, pipeline, 0o600))
	startAction := func() *process {
		cmd := python(t, "datahub-actions", "actions", "-c", pipelineFile)
		cmd.Env = append(cmd.Env, variables...)
		return start(t, cmd)
	}
	stop := func(action *process) {
		must(t, action.Process.Signal(syscall.SIGTERM))
		select {
		case <-action.exited:
		case <-time.After(time.Minute):
			t.Fatal("the Action does not stop")
		}
	}
	sent := map[string]bool{}
	send := func() {
		fresh := slices.DeleteFunc(server.Events(), func(event []byte) bool { return sent[string(event)] })
		for _, event := range fresh {
			sent[string(event)] = true
		}
		queues(t, lines(fresh), "send", queue)
	}
	store := storeIn(t, h)
	await := func(n int) { patiently(t, "the sets are stored", func() bool { return len(stored(t, store)) >= n }) }
	awaitRefusals := func(action *process, n int) {
		patiently(t, "the Action waits", func() bool { return strings.Count(action.log(), "has not stored the event") >= n })
	}

	serve := servetest.StartIn(t, h, "--listen", listen, "--require-token")
	put(server, assertion, "assertionRunEvent", run(time.Now(), "SUCCESS"))
	retype(t, server)
	send()
	action := startAction()
	await(1)

	// With serve down, nothing more is acknowledged, not even when the Action stops.
	patiently(t, "both topics are read", func() bool {
		tracks, err := feed.ReadTracks(t.Context(), store.Ledger, []string{assertion})
		return err == nil && len(tracks[assertion]) > 0
	})
	serve.Kill()
	delivered := len(sent)
	put(server, orders, "deprecation", `{"deprecated":true,"note":"数量"}`)
	put(server, assertion, "assertionRunEvent", run(time.Now(), "FAILURE"))
	send()
	awaitRefusals(action, 3)
	stop(action)
	if got := queues(t, nil, "acknowledged", queue); got != fmt.Sprint(delivered) {
		t.Fatalf("%s events are acknowledged, and %d were delivered", got, delivered)
	}

	action = startAction()
	awaitRefusals(action, 1)
	serve.Restart(t)
	await(3)
	stop(action)
	if got := queues(t, nil, "acknowledged", queue); got != fmt.Sprint(len(sent)) {
		t.Errorf("%s events are acknowledged, of %d", got, len(sent))
	}

	byFile := withReceipt(t, "")
	byFile.Fails(t, 1, "3 new sets", "changes", "apply", save(t, lines(server.Events())))
	if got, want := awaitCampaigns(t, h, 3), awaitCampaigns(t, byFile, 3); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
