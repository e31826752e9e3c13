//go:build integration

package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
)

func probeImage(t *testing.T) Image {
	return must(Resolve(t.Context(), sandboxtest.Layout(t, "./internal/engine/sandbox/testdata/probe")))
}

func probeSpec(t *testing.T, image Image, env ...string) (Spec, *strings.Builder) {
	printed := new(strings.Builder)
	limits := Limits{Memory: 128 << 20, Processes: 48, CPU: 1.5, Time: 30 * time.Second, Output: 1 << 20}
	return Spec{Image: image, Env: env, Limits: limits, StateDir: t.TempDir(), ID: "step", Debug: printed}, printed
}

// greeter listens on the host's loopback, answers when its caller has finished
// sending, and counts its callers.
func greeter(t *testing.T) (string, *atomic.Int32) {
	listener, callers := must(net.Listen("tcp", "127.0.0.1:0")), new(atomic.Int32)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			callers.Add(1)
			heard, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "%s back", heard)
			conn.Close()
		}
	}()
	return listener.Addr().String(), callers
}

func TestConfinement(t *testing.T) {
	image := probeImage(t)
	runcPath, _ := probe("runc")
	podmanPath, podmanVersion := probe("podman")
	for name, runtime := range map[string]installed{"runc": must(findRuntime(true)), "podman": {podman{podmanPath, runcPath}, podmanVersion}} {
		t.Run(name, func(t *testing.T) {
			if name == "podman" && os.Getenv("COUNTERFOIL_TEST_PODMAN") == "" {
				t.Skip("scripts/nightly tries podman")
			}
			if !strings.HasPrefix(runtime.version, name) {
				t.Fatalf("%s is not installed; scripts/integration installs it", name)
			}
			run := func(t *testing.T, spec Spec, ended string) Report {
				t.Helper()
				report, err := runtime.run(t.Context(), spec, discardSpans)
				if err != nil || report.Ended != ended {
					t.Fatalf("got %+v, %v; want it %s. It printed: %.2000s", report, err, ended, spec.Debug)
				}
				wantEmpty(t, spec.StateDir)
				return report
			}
			testConfinement(t, image, run)
			testLimits(t, image, run)
		})
	}
}

type runner func(t *testing.T, spec Spec, ended string) Report

func testConfinement(t *testing.T, image Image, run runner) {
	t.Run("files and variables", func(t *testing.T) {
		t.Setenv("HOST_SECRET", "canary")
		t.Setenv("no_proxy", "canary")
		t.Setenv("XDG_CANARY", "canary") // This one does reach the runtime.
		spec, printed := probeSpec(t, image, "PROBE=look")
		spec.Inputs = t.TempDir()
		writeTree(t, spec.Inputs, map[string]string{"deep/question.txt": "why?"})
		report := run(t, spec, Exited)
		wantText(t, printed.String(), "uid: 65532", "PROBE=look", "input: why? <nil>", "open /new: read-only file system",
			"open /inputs/new: read-only file system", "write /tmp/new: <nil>", "/tmp/new: permission denied", "/tmp/large: no space left")
		if strings.Contains(printed.String(), "canary") || strings.Contains(printed.String(), "inherited") {
			t.Errorf("the agent has something of the host's: %s", printed)
		}
		want := maps.Clone(confined)
		want["interfaces"] = report.Isolation["interfaces"] // It depends on the host's modules.
		if !maps.Equal(report.Isolation, want) {
			t.Errorf("the host saw %v, want %v", report.Isolation, want)
		}
	})
	t.Run("network", func(t *testing.T) {
		named, namedCallers := greeter(t)
		other, otherCallers := greeter(t)
		spec, printed := probeSpec(t, image, "PROBE=dial", "ADDRESSES=127.0.0.1:443 localhost:443 "+named+" "+other)
		spec.Endpoints = []Endpoint{{443, named}, {5432, other}}
		report := run(t, spec, Exited)
		wantText(t, printed.String(), "127.0.0.1:443: hello back", "localhost:443: hello back", named+": unreachable", other+": unreachable")
		if !maps.Equal(report.Connections, map[int]int{443: 2, 5432: 0}) || namedCallers.Load() != 2 || otherCallers.Load() != 0 {
			t.Errorf("counted %v; the listeners had %d and %d callers", report.Connections, namedCallers.Load(), otherCallers.Load())
		}
	})
	t.Run("exit status", func(t *testing.T) {
		spec, _ := probeSpec(t, image)
		if report := run(t, spec, Exited); report.ExitCode != 7 {
			t.Errorf("got %+v", report)
		}
	})
}

func testLimits(t *testing.T, image Image, run runner) {
	for probe, test := range map[string]struct {
		ended  string
		adjust func(*Limits)
	}{
		"memory":       {OutOfMemory, nil},
		"child-memory": {OutOfMemory, nil},
		"sleep":        {TimedOut, func(l *Limits) { l.Time = time.Second }},
		"print":        {OutputLimit, nil},
		"spans":        {OutputLimit, func(l *Limits) { l.Output = 10 << 10 }},
	} {
		t.Run(probe, func(t *testing.T) {
			spec, printed := probeSpec(t, image, "PROBE="+probe)
			if test.adjust != nil {
				test.adjust(&spec.Limits)
			}
			report := run(t, spec, test.ended)
			if report.ExitCode != 137 && probe != "spans" || strings.Contains(printed.String(), "held") || int64(printed.Len()) > spec.Limits.Output {
				t.Errorf("the agent went on: %+v, %d bytes printed", report, printed.Len())
			}
		})
	}
	t.Run("processes", func(t *testing.T) {
		spec, printed := probeSpec(t, image, "PROBE=processes")
		run(t, spec, Exited)
		var started int
		if _, err := fmt.Sscanf(printed.String(), "resource temporarily unavailable\nstarted %d", &started); err != nil || started == 0 || started >= spec.Limits.Processes {
			t.Errorf("it printed %s", printed)
		}
	})
}

// careless is runc with a configuration that leaves something out.
type careless struct {
	driver
	weaken func(*specs.Spec)
}

func (c careless) launch(b bundle) (launch, error) {
	l := must(c.driver.launch(b))
	config := must(runtimeConfig(b))
	c.weaken(config)
	return l, os.WriteFile(b.path("config.json"), must(json.Marshal(config)), 0o600)
}

func TestUnconfinedContainerIsNeverStarted(t *testing.T) {
	image, runtime := probeImage(t), must(findRuntime(true))
	for fault, weaken := range map[string]func(*specs.Spec){
		"uid":          func(s *specs.Spec) { s.Process.User.UID = 0 },
		"capabilities": func(s *specs.Spec) { s.Process.Capabilities.Bounding = []string{"CAP_CHOWN"} },
		"no_new_privs": func(s *specs.Spec) { s.Process.NoNewPrivileges = false },
		"seccomp":      func(s *specs.Spec) { s.Linux.Seccomp = nil },
		"namespaces": func(s *specs.Spec) {
			s.Linux.Namespaces = slices.DeleteFunc(s.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == specs.NetworkNamespace })
		},
		"root":      func(s *specs.Spec) { s.Root.Readonly = false },
		"proc":      func(s *specs.Spec) { s.Linux.MaskedPaths = nil },
		"memory":    func(s *specs.Spec) { s.Linux.Resources.Memory = nil },
		"processes": func(s *specs.Spec) { s.Linux.Resources.Pids = nil },
		"cpu":       func(s *specs.Spec) { s.Linux.Resources.CPU = nil },
	} {
		t.Run(fault, func(t *testing.T) {
			spec, printed := probeSpec(t, image, "PROBE=sleep")
			_, err := installed{driver: careless{runtime.driver, weaken}}.run(t.Context(), spec, discardSpans)
			if !errors.Is(err, ErrUnconfined) || !strings.Contains(err.Error(), " "+fault+" must be") || printed.Len() > 0 {
				t.Errorf("got %v, and it printed %q", err, printed)
			}
			wantEmpty(t, spec.StateDir)
		})
	}
}

func TestRunFails(t *testing.T) {
	image := probeImage(t)
	t.Run("spans are refused", func(t *testing.T) {
		spec, _ := probeSpec(t, image, "PROBE=spans")
		full, calls := errors.New("full"), 0
		if _, err := Run(t.Context(), spec, func([]byte) error { calls++; return full }); !errors.Is(err, full) || calls != 1 {
			t.Errorf("got %v after %d calls", err, calls)
		}
	})
	t.Run("cancelled", func(t *testing.T) {
		spec, _ := probeSpec(t, image, "PROBE=spans")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := Run(ctx, spec, func([]byte) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		wantEmpty(t, spec.StateDir)
	})
	t.Run("no such program", func(t *testing.T) {
		spec, _ := probeSpec(t, must(Resolve(t.Context(), smallLayout(t, "a"))))
		_, err := Run(t.Context(), spec, discardSpans)
		wantText(t, fmt.Sprint(err), "cannot create the container", "/missing")
		wantEmpty(t, spec.StateDir)
	})
}

const specVariable = "COUNTERFOIL_TEST_SANDBOX_SPEC"

func TestKilledHost(t *testing.T) {
	if encoded := os.Getenv(specVariable); encoded != "" {
		var given struct {
			Image    Image
			StateDir string
		}
		must(0, json.Unmarshal([]byte(encoded), &given))
		spec, _ := probeSpec(t, given.Image, "PROBE=sleep")
		spec.StateDir, spec.Debug = given.StateDir, os.Stdout
		must(Run(t.Context(), spec, discardSpans))
		return
	}
	image := probeImage(t)
	for _, supervisorToo := range []bool{false, true} {
		t.Run(fmt.Sprint("supervisor too ", supervisorToo), func(t *testing.T) {
			spec, _ := probeSpec(t, image)
			host := exec.Command(os.Args[0], "-test.run=^TestKilledHost$")
			host.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), specVariable+"="+string(must(json.Marshal(map[string]any{"Image": image, "StateDir": spec.StateDir}))))
			printed := must(host.StdoutPipe())
			must(0, host.Start())
			defer func() { _, _ = host.Process.Kill(), host.Wait() }()
			if line, err := bufio.NewReader(printed).ReadString('\n'); line != "asleep\n" {
				t.Fatalf("it printed %q, %v", line, err)
			}
			space := must(newWorkspace(spec))
			agent := int(number(readText(space.dir, "pid")))
			seen := observe("/proc", agent)
			alive := func() bool {
				state := observe("/proc", agent).status["State"]
				return state != "" && state[0] != 'Z'
			}
			if !alive() {
				t.Fatal("the agent is not running")
			}
			if supervisorToo {
				// Stopped first, so that it cannot react to its supervisor's death.
				must(0, host.Process.Signal(syscall.SIGSTOP))
				must(0, must(os.FindProcess(int(number(seen.status["PPid"])))).Kill())
			}
			must(0, host.Process.Kill())
			if supervisorToo {
				if report, err := Run(t.Context(), spec, discardSpans); err != nil || report.ExitCode != 7 {
					t.Errorf("the next run got %+v, %v", report, err)
				}
			}
			for deadline := time.Now().Add(20 * time.Second); isFolder(space.dir) && time.Now().Before(deadline); {
				time.Sleep(20 * time.Millisecond)
			}
			wantEmpty(t, spec.StateDir)
			if alive() || isFolder(seen.cgroup.memory) {
				t.Errorf("the agent or its cgroup %s is left", filepath.Base(seen.cgroup.memory))
			}
		})
	}
}
