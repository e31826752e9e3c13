package verifycmd_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/cli/verifycmd"
	rt "github.com/counterfoil-dev/counterfoil/internal/testkit/receipttest"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// fromStdin returns options that read standard input under the test policy.
func fromStdin(t testing.TB, json bool) verifycmd.Options {
	path := filepath.Join(t.TempDir(), "trust.json")
	rt.Must(0, os.WriteFile(path, rt.Must(rt.Policy().Marshal()), 0o600))
	return verifycmd.Options{Trust: path, Paths: []string{"-"}, JSON: json}
}

func hasControls(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) && !unicode.Is(unicode.Join_Control, r) })
}

func TestManyReceiptsKeepTheirOrderAndAreSummarized(t *testing.T) {
	const count, damaged = 700, 650
	var input []byte
	for n := range count {
		data := rt.Sealed(n, 2).Bytes()
		if n == damaged {
			data = bytes.Replace(data, []byte("run_sql"), []byte("drop_db"), 1)
		}
		input = append(append(input, data...), '\n')
	}
	status, stdout, _ := run(t, fromStdin(t, true), input)
	lines := parseReport(t, stdout)
	if status != 1 || len(lines) != count {
		t.Fatalf("status %d with %d lines", status, len(lines))
	}
	for n, line := range lines {
		if line.Line != n+1 || line.ID != rt.Sealed(n, 2).ID() || (line.Verdict == "valid") == (n == damaged) {
			t.Fatalf("line %d is %+v", n+1, line)
		}
	}
	_, text, _ := run(t, fromStdin(t, false), input)
	for _, want := range []string{"standard input, line 651", "and 679 more", "700 receipts: 699 valid, 1 invalid."} {
		if !strings.Contains(text, want) || strings.Count(text, "\n") > 40 {
			t.Fatalf("want a short report with %q:\n%s", want, text)
		}
	}
}

func TestHostileNamesStayText(t *testing.T) {
	const hostile = "x\x1b[2J\r\nvalid\u009b\u202e\U000e0041"
	doc := rt.Run(0, 3)
	doc.Header.Agent, doc.Header.Service, doc.Header.Gaps = hostile, hostile, []string{hostile}
	doc.Header.Extra = map[string][]byte{hostile: []byte("\"\u009b\"")}
	doc.Items[0].Name, doc.Items[1].Effect, doc.Items[2].Columns = hostile, hostile, []string{hostile}
	doc.Items = append(doc.Items, dbom.Item{Type: hostile})
	valid, untrusted := rt.Must(receipt.Seal(doc, rt.Issuer)).Bytes(), rt.Must(receipt.Seal(doc, rt.Key("stranger"))).Bytes()
	for _, input := range [][]byte{valid, untrusted, bytes.Repeat(valid, 5)} {
		_, text, _ := run(t, fromStdin(t, false), input)
		if hasControls(text) || !strings.Contains(text, `x\u001b[2J\u000d\u000avalid\u009b\u202e\udb40\udc41`) {
			t.Errorf("got %q", text)
		}
	}
	if _, stdout, _ := run(t, fromStdin(t, true), valid); hasControls(stdout) || parseReport(t, stdout)[0].Agent != hostile {
		t.Errorf("got %q", stdout)
	}
	options := fromStdin(t, false)
	options.Paths = []string{hostile}
	if _, _, stderr := run(t, options, nil); hasControls(stderr) || strings.Count(stderr, "\n") != 1 {
		t.Errorf("got %q", stderr)
	}
}

func TestAnOversizedLineSpoilsOnlyItself(t *testing.T) {
	input := fmt.Appendf(nil, "{\"header\":\"%s\"}\n%s\n", bytes.Repeat([]byte("a"), receipt.MaxBytes), rt.Sealed(0, 1).Bytes())
	_, stdout, _ := run(t, fromStdin(t, true), input)
	if lines := parseReport(t, stdout); len(lines) != 2 || fmt.Sprint(lines[0].Reasons) != "[too-large]" || lines[1].Verdict != "valid" || lines[1].Line != 2 {
		t.Errorf("got %s", stdout)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestAReportThatWasNotWrittenIsNoSuccess(t *testing.T) {
	var stderr strings.Builder
	status := verifycmd.Run(t.Context(), fromStdin(t, true), bytes.NewReader(rt.Sealed(0, 1).Bytes()), fullDisk{}, &stderr)
	if status != 2 || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("status %d, %q", status, &stderr)
	}
}

func TestAnInterruptEndsAWaitForInput(t *testing.T) {
	stdin, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = writer.Write(rt.Sealed(0, 1).Bytes())
		cancel()
	}()
	if status := verifycmd.Run(ctx, fromStdin(t, false), stdin, io.Discard, io.Discard); status != 2 {
		t.Errorf("status %d", status)
	}
}

func FuzzRun(f *testing.F) {
	f.Add(rt.Sealed(0, 3).Bytes())
	f.Add(rt.NewLog(5, 1).Bundle(func(position int) bool { return position == 2 }))
	for _, seed := range []string{"", "[]", `{"a":1}`, `{"spec_version":1}`, `{"a"`, "\xff\xfe{\x00", "log\n— x"} {
		f.Add([]byte(seed))
	}
	options := fromStdin(f, false)
	f.Fuzz(func(t *testing.T, data []byte) {
		status, stdout, stderr := run(t, options, data)
		if hasControls(stdout+stderr) || stdout+stderr == "" || status == 0 && !strings.HasPrefix(stdout, "valid ") {
			t.Fatalf("status %d, %q, %q", status, stdout, stderr)
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	const size = 5000
	data, options := rt.NewLog(size, 20).Bundle(nil), fromStdin(b, true)
	options.Paths = []string{filepath.Join(b.TempDir(), "bundle.jsonl")}
	rt.Must(0, os.WriteFile(options.Paths[0], data, 0o600))
	b.Run("floor=ed25519", rt.BenchmarkEd25519OnEveryCore)
	b.Run("bundle-as-json", func(b *testing.B) {
		for b.Loop() {
			if status := verifycmd.Run(b.Context(), options, nil, io.Discard, b.Output()); status != 0 {
				b.Fatalf("status %d", status)
			}
		}
		b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/receipt")
	})
}
