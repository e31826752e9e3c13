//go:build integration

package examples_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/sdk"
)

// An agent is an example program with a scripted model. It inherits none of the
// caller's credentials, and knows no address beyond loopback.
type agent struct {
	command []string
	dir     string
	env     []string
}

func newAgent(t *testing.T, endpoint string, command ...string) *agent {
	model, dir := startModel(t), t.TempDir()
	return &agent{command, dir, []string{
		"HOME=" + dir, "PYTHONDONTWRITEBYTECODE=1", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint, "OTEL_SERVICE_NAME=shop",
		"OPENAI_BASE_URL=" + model + "/v1", "OPENAI_API_KEY=scripted",
		"GOOGLE_GEMINI_BASE_URL=" + model, "GOOGLE_API_KEY=scripted", "GOOGLE_GENAI_USE_VERTEXAI=false", "NO_GCE_CHECK=true",
		"LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false", "LANGSMITH_ENDPOINT=" + model, "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1",
		// Anything that calls home all the same reaches the model's server, and fails the test.
		"HTTP_PROXY=" + model, "HTTPS_PROXY=" + model, "NO_PROXY=127.0.0.1,localhost",
	}}
}

func (a *agent) run(t *testing.T, args ...string) string {
	t.Helper()
	stdout, err := a.try(t, args...)
	if err != nil {
		t.Fatal(err)
	}
	return stdout
}

func (a *agent) try(t *testing.T, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, a.command[0], slices.Concat(a.command[1:], args)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = a.dir, a.env, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd.Args, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// checkServer expects one receipt, and no secret in the server's home or its log.
func checkServer(t *testing.T, server *servetest.Server, model string, moreSecrets ...string) *receipt.Receipt {
	t.Helper()
	server.Settle(t)
	receipts := server.Receipts(t, 1)
	if len(receipts) != 1 {
		t.Fatalf("one run gave %d receipts", len(receipts))
	}
	checkReceipt(t, receipts[0], model, filepath.Join(server.Home.Dir, "keys"))
	checkFiles(t, server.Home.Dir, moreSecrets...)
	checkNoSecrets(t, "the log", server.Logs(), moreSecrets)
	return receipts[0]
}

// checkReceipt compares a receipt with what the scripted model makes an agent do.
func checkReceipt(t *testing.T, r *receipt.Receipt, model, keys string) {
	t.Helper()
	header := r.Header()
	if header.Agent != "shop_analyst" || header.Service != "shop" || header.Status != dbom.StatusOK || len(header.Gaps) > 0 {
		t.Errorf("agent %q of service %q ended %s with the gaps %v", header.Agent, header.Service, header.Status, header.Gaps)
	}
	var got []string
	for i, item := range r.Items() {
		line := strings.Join(strings.Fields(item.Type+" "+item.Name+item.Table+" "+item.Status), " ")
		switch item.Type {
		case dbom.TypeModel:
			line += fmt.Sprintf(" %d+%d", item.InputTokens, item.OutputTokens)
		case dbom.TypeTool:
			if item.Schema == "" {
				t.Errorf("tool call %s has no schema", item.SpanID)
			}
		case dbom.TypeOutput:
			if _, err := r.Open(i, "text", answerNonce(t, keys, header.TraceID, item.SpanID), []byte(answer)); err != nil {
				t.Errorf("the output does not open to the answer: %v", err)
			}
		}
		got = append(got, line)
	}
	want := []string{
		"agent shop_analyst ok",
		"model " + model + " ok 100+20",
		"dependency customers error", "tool run_sql error",
		"model " + model + " ok 200+20",
		"dependency customers ok", "dependency orders ok", "tool run_sql ok",
		"model " + model + " ok 300+20",
		"output",
	}
	// ADK's session is a conversation.
	if strings.HasPrefix(model, "gemini") {
		want = append(want, "link")
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("got the items\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func answerNonce(t *testing.T, keys, traceID, spanID string) [32]byte {
	key, err := sdk.ReadCommitmentKey(filepath.Join(keys, "commitment.key"))
	if err != nil {
		t.Fatal(err)
	}
	trace, _ := hex.DecodeString(traceID)
	span, _ := hex.DecodeString(spanID)
	return key.Nonce([16]byte(trace), [8]byte(span), sha256.Sum256([]byte(answer)), dbom.LabelText)
}

func checkFiles(t *testing.T, dir string, more ...string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		checkNoSecrets(t, path, string(data), more)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkNoSecrets(t *testing.T, where, text string, more []string) {
	t.Helper()
	for _, secret := range slices.Concat(secrets, more) {
		if strings.Contains(text, secret) {
			t.Errorf("%s holds %q", where, secret)
		}
	}
}
