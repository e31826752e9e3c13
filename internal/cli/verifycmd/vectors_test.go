package verifycmd_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/cli/verifycmd"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

type vector struct {
	Name               string   `json:"name"`
	About              string   `json:"about"`
	Policy             string   `json:"policy"`
	Input              string   `json:"input"`
	Complete           bool     `json:"complete"`
	AllowWithheldItems bool     `json:"allow_withheld_items"`
	Since              string   `json:"since"`
	Opening            string   `json:"opening"`
	Verdict            string   `json:"verdict"`
	Reasons            []string `json:"reasons"`
	ValidReceipts      int      `json:"valid_receipts"`
	NotChecked         []string `json:"not_checked"`
	Notes              []string `json:"notes"`
	Later              []string `json:"later"`

	dir string
}

func readFile(t testing.TB, elem ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(elem...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// vectorSets returns each folder of vectors that has a manifest.
func vectorSets(t testing.TB) (dirs []string) {
	t.Helper()
	root := testenv.Path("testdata", "vectors")
	manifests, err := fs.Glob(os.DirFS(root), "*/manifest.json")
	if err != nil || len(manifests) == 0 {
		t.Fatalf("found no manifest under %s: %v", root, err)
	}
	for _, manifest := range manifests {
		dirs = append(dirs, filepath.Join(root, filepath.Dir(manifest)))
	}
	return dirs
}

func vectorsIn(t testing.TB, dir string) []vector {
	t.Helper()
	var manifest struct {
		Version int      `json:"dbom_vectors"`
		Vectors []vector `json:"vectors"`
	}
	if err := json.Unmarshal(readFile(t, dir, "manifest.json"), &manifest, json.RejectUnknownMembers(true)); err != nil {
		t.Fatalf("%s: %v", dir, err)
	}
	for i := range manifest.Vectors {
		manifest.Vectors[i].dir = dir
	}
	return manifest.Vectors
}

func vectors(t testing.TB) (all []vector) {
	t.Helper()
	for _, dir := range vectorSets(t) {
		all = append(all, vectorsIn(t, dir)...)
	}
	return all
}

func (v vector) options() verifycmd.Options {
	o := verifycmd.Options{
		Trust: filepath.Join(v.dir, v.Policy), Paths: []string{filepath.Join(v.dir, v.Input)},
		Complete: v.Complete, AllowWithheldItems: v.AllowWithheldItems,
	}
	if v.Since != "" {
		o.Since = filepath.Join(v.dir, v.Since)
	}
	if v.Opening != "" {
		o.Openings = []string{filepath.Join(v.dir, v.Opening)}
	}
	return o
}

type reportLine struct {
	ID         string   `json:"id"`
	Verdict    string   `json:"verdict"`
	Subject    string   `json:"subject"`
	Agent      string   `json:"agent"`
	Line       int      `json:"line"`
	Reasons    []string `json:"reasons"`
	NotChecked []string `json:"not_checked"`
	Notes      []string `json:"notes"`
	Later      []struct {
		Code string `json:"code"`
	} `json:"later"`
}

func run(t testing.TB, options verifycmd.Options, stdin []byte) (status int, stdout, stderr string) {
	var out, errOut strings.Builder
	status = verifycmd.Run(t.Context(), options, bytes.NewReader(stdin), &out, &errOut)
	return status, out.String(), errOut.String()
}

func parseReport(t testing.TB, stdout string) (lines []reportLine) {
	t.Helper()
	for text := range strings.Lines(stdout) {
		var line reportLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("%v: %s", err, text)
		}
		lines = append(lines, line)
	}
	return lines
}

var bracketedCode = regexp.MustCompile(`\[([a-z-]+)\]\n`)

func TestVectors(t *testing.T) {
	for _, v := range vectors(t) {
		t.Run(filepath.Base(v.dir)+"/"+v.Name, func(t *testing.T) {
			options := v.options()
			textStatus, text, textErrors := run(t, options, nil)
			options.JSON = true
			status, stdout, stderr := run(t, options, nil)
			if want := map[string]int{"valid": 0, "untrusted": 1, "invalid": 1, "error": 2}[v.Verdict]; status != want || textStatus != want {
				t.Errorf("exit status %d with --json and %d without, want %d", status, textStatus, want)
			}

			got := vector{Verdict: "valid"}
			for _, line := range parseReport(t, stdout) {
				if line.Verdict != "valid" && got.Verdict != "invalid" {
					got.Verdict = line.Verdict
				}
				got.Reasons = append(got.Reasons, line.Reasons...)
				if line.Subject != "receipt" || line.Verdict != "valid" {
					continue
				}
				got.ValidReceipts++
				got.NotChecked, got.Notes = append(got.NotChecked, line.NotChecked...), append(got.Notes, line.Notes...)
				for _, notice := range line.Later {
					got.Later = append(got.Later, notice.Code)
				}
			}
			if match := bracketedCode.FindStringSubmatch(stderr); match != nil {
				got.Verdict, got.Reasons = "error", match[1:]
			}
			if got.Verdict != v.Verdict || got.ValidReceipts != v.ValidReceipts {
				t.Errorf("%s with %d valid receipts, want %s with %d", got.Verdict, got.ValidReceipts, v.Verdict, v.ValidReceipts)
			}
			for name, sets := range map[string][2][]string{
				"reasons": {got.Reasons, v.Reasons}, "not_checked": {got.NotChecked, v.NotChecked},
				"notes": {got.Notes, v.Notes}, "later": {got.Later, v.Later},
			} {
				if set := slices.Compact(slices.Sorted(slices.Values(sets[0]))); sets[1] != nil && !slices.Equal(set, sets[1]) {
					t.Errorf("%s are %q, want %q", name, set, sets[1])
				}
			}
			for _, code := range slices.Concat(v.Reasons, v.NotChecked, v.Notes, v.Later) {
				if !strings.Contains(text+textErrors, code) {
					t.Errorf("the report for people does not mention %s:\n%s", code, text)
				}
			}
			if t.Failed() {
				t.Log(v.About, "\n", stdout, stderr)
			}
		})
	}
}

// The vectors are the promise that old receipts keep verifying, so a change that
// breaks one must not be made to pass by writing it again.
func TestVectorsAreFrozen(t *testing.T) {
	for _, dir := range vectorSets(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			listed := map[string]bool{}
			for line := range strings.Lines(string(readFile(t, dir, "SHA256SUMS"))) {
				want, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
				listed[name] = true
				if got := fmt.Sprintf("%x", sha256.Sum256(readFile(t, dir, name))); got != want {
					t.Errorf("%s has changed", name)
				}
			}
			used := map[string]bool{}
			for _, v := range vectorsIn(t, dir) {
				used[v.Policy], used[v.Input], used[v.Since], used[v.Opening] = true, true, true, true
			}
			delete(used, "")
			if !maps.Equal(used, listed) {
				t.Errorf("the manifest uses %d files and SHA256SUMS lists %d; they must be the same", len(used), len(listed))
			}
		})
	}
}

// Someone writing another verifier has only the manual and the vectors.
func TestEveryDocumentedCodeHasAVector(t *testing.T) {
	manual := string(readFile(t, testenv.Path("docs", "reference", "verify.md")))
	manual, _, _ = strings.Cut(manual, "## GlassBox receipts")
	documented := map[string]bool{}
	for _, match := range regexp.MustCompile("(?m)^\\| (?:[0-9]+ \\| )?`([a-z]+(?:-[a-z]+)+|unsigned|fork|incomplete|amended|flagged|superseded|accepted)` \\|").FindAllStringSubmatch(manual, -1) {
		documented[match[1]] = true
	}
	// This one is about a bundle that passes, and vectors look only at receipts.
	exercised := map[string]bool{"history-not-checked": true}
	for _, v := range vectors(t) {
		for _, code := range slices.Concat(v.Reasons, v.NotChecked, v.Notes, v.Later) {
			exercised[code] = true
		}
	}
	if !maps.Equal(documented, exercised) {
		t.Errorf("documented: %q\nexercised:  %q", slices.Sorted(maps.Keys(documented)), slices.Sorted(maps.Keys(exercised)))
	}
}
