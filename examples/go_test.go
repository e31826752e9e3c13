//go:build integration

package examples_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

func TestGoAgent(t *testing.T) {
	program := filepath.Join(t.TempDir(), "go-agent.exe")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./go-agent").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	t.Run("over gRPC", func(t *testing.T) {
		server := servetest.Start(t)
		agent := newAgent(t, "http://"+server.OTLPGRPC, program, "-keys", filepath.Join(server.Home.Dir, "keys"))
		if got := agent.run(t, question); got != answer {
			t.Errorf("the agent answered %q", got)
		}
		checkServer(t, server, "gpt-4o")
	})

	t.Run("without a server", func(t *testing.T) {
		keys, out := t.TempDir(), t.TempDir()
		if err := errors.Join(keyfile.CreateSigner(filepath.Join(keys, keyfile.Issuer)), keyfile.CreateCommitmentKey(filepath.Join(keys, keyfile.Commitment))); err != nil {
			t.Fatal(err)
		}
		agent := newAgent(t, "", program, "-keys", keys)
		agent.env = append(agent.env, "OTEL_TRACES_SAMPLER=always_off")
		if got := agent.run(t, "-receipts", out, question); got != answer {
			t.Errorf("the agent answered %q", got)
		}
		files, _ := filepath.Glob(filepath.Join(out, "*"))
		if len(files) != 1 {
			t.Fatalf("got the files %v", files)
		}
		data, _ := os.ReadFile(files[0])
		sealed, err := receipt.Parse(data)
		if err != nil {
			t.Fatal(err)
		}
		checkReceipt(t, sealed, "gpt-4o", keys)
		checkFiles(t, out)

		if _, err := agent.try(t, "-receipts", files[0], question); err == nil || !strings.Contains(err.Error(), "has no receipt") {
			t.Errorf("with a file in place of the folder, got %v", err)
		}
	})
}
