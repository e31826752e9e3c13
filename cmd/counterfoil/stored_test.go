package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/clitest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/dbtest"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// Each folder was written by a release, with testdata/released/write-ledger.
func TestReleasedLedgersOpenWhole(t *testing.T) {
	t.Parallel()
	releases := rt.Must(filepath.Glob(testenv.Path("testdata", "released", "v*")))
	if len(releases) == 0 {
		t.Fatal("there is no released ledger")
	}
	for _, release := range releases {
		dbtest.Each(t, func(t *testing.T, database string) {
			checkWhole(t, restore(t, release, database), release)
		})
	}
}

// checkWhole checks that a home has all that a release left in it, and can go on from there.
func checkWhole(t *testing.T, h *clitest.Home, release string) {
	checkpoint := filepath.Join(release, "checkpoint.txt")
	checkAnswers(t, h, readText(t, filepath.Join(release, "answers.txt")))
	h.Fails(t, 0, "the ledger agrees with its signed log", "doctor", "--since", checkpoint)
	bundle := filepath.Join(t.TempDir(), "bundle.jsonl")
	h.OK(t, "export", "--out", bundle)
	if readText(t, bundle) != readText(t, filepath.Join(release, "bundle.jsonl")) {
		t.Error("the export has changed")
	}
	h.OK(t, "verify", "--opening", filepath.Join(h.Dir, "reason.json"), bundle)

	finishWhatWasOpen(t, h)
	grown := filepath.Join(t.TempDir(), "grown.jsonl")
	h.OK(t, "export", "--out", grown)
	h.OK(t, "verify", "--complete", "--allow-withheld-items", "--since", checkpoint, grown)
}

func restore(t *testing.T, release, database string) *clitest.Home {
	unzip := func(name string) []byte {
		return rt.Must(io.ReadAll(rt.Must(gzip.NewReader(bytes.NewReader(rt.Must(os.ReadFile(filepath.Join(release, name))))))))
	}
	h := &clitest.Home{Dir: t.TempDir(), Database: database}
	err := os.CopyFS(h.Dir, os.DirFS(filepath.Join(release, "home")))
	for _, key := range rt.Must(filepath.Glob(filepath.Join(h.Dir, "keys", "*"))) {
		_ = os.Chmod(key, 0o600) // Git does not keep modes.
	}
	if err == nil && database == "" {
		err = os.WriteFile(filepath.Join(h.Dir, "ledger.db"), unzip("sqlite.db.gz"), 0o600)
	} else if err == nil {
		_, err = h.SQL(t).Exec(string(unzip("postgres.sql.gz")))
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// checkAnswers repeats each command, which must still say all that it said.
func checkAnswers(t *testing.T, h *clitest.Home, transcript string) {
	for _, entry := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, printed, _ := strings.Cut(entry, "\n")
		result := h.Run(append(strings.Fields(command), "--json")...)
		if was := clitest.Lines[any](t, printed); len(was) == 0 || !stillSays(clitest.Lines[any](t, result.Stdout), was) {
			t.Errorf("counterfoil %s said\n%s\nand now says\n%s%s", command, printed, result.Stdout, result.Stderr)
		}
	}
}

// worded are the members that hold prose or a path, which may change.
var worded = []string{"detail", "does", "file"}

// stillSays allows for members that were added.
func stillSays(now, was any) bool {
	switch was := was.(type) {
	case map[string]any:
		members, _ := now.(map[string]any)
		for name, value := range was {
			if member, kept := members[name]; !kept || !slices.Contains(worded, name) && !stillSays(member, value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := now.([]any)
		return slices.EqualFunc(list, was, stillSays)
	}
	return now == was
}

// finishWhatWasOpen uses the stored approval, the held call, the token and the waiting spans.
func finishWhatWasOpen(t *testing.T, h *clitest.Home) {
	for _, p := range clitest.Lines[struct{ Plan, Kind, State string }](t, h.OK(t, "plans", "--json")) {
		switch {
		case p.State == "approved":
			h.OK(t, "apply", p.Plan)
		case p.Kind == "call":
			h.Fails(t, 0, `{"entity_urns":["urn:li:dataset:`, "plans", p.Plan)
		case p.Kind == "rights":
			h.Fails(t, 0, "residual", "rights", "report", p.Plan)
		}
	}
	if open := h.IDs(t, "campaigns", "--open"); len(open) > 0 {
		t.Errorf("the approved plan left %v open", open)
	}
	h.Fails(t, 0, "of 3 past verdicts", "gate", "test", testenv.Path("examples", "gates", "cases.yaml"))

	const trace = "0123456789abcdef0123456789abcdef"
	serve := servetest.StartIn(t, h, "--require-token")
	serve.Send(t, []byte(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"`+trace+`","spanId":"00000000000000b1","name":"run",
		"startTimeUnixNano":"1772355600000000000","endTimeUnixNano":"1772355603000000000",
		"attributes":[{"key":"gen_ai.operation.name","value":{"stringValue":"invoke_agent"}}]}]}]}]}`),
		"Authorization", "Bearer "+strings.TrimSpace(readText(t, filepath.Join(h.Dir, "checkout.token"))))
	servetest.Eventually(t, "the waiting run is sealed", func() bool { return len(h.IDs(t, "list", "--trace", trace)) > 0 })
	serve.Stop(t)
	h.Fails(t, 0, "tool calculator", "show", h.IDs(t, "list", "--trace", trace)[0])
}
