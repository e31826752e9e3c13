package app_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/base/settings"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// emptyHome also stands in for the user's folder, and clears their variables.
func emptyHome(t *testing.T) string {
	dir := t.TempDir()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "DATAHUB_") || strings.HasPrefix(name, "COUNTERFOIL_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	return dir
}

func load(t *testing.T, dir string, flags ...string) *app.Settings {
	t.Helper()
	a, err := app.Open(dir, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return a.Config
}

func TestFlagsThenVariablesThenFile(t *testing.T) {
	dir := emptyHome(t)
	write(t, dir, "config.yaml", "\ufeffserve:\r\n  quiet_period: 1s\r\n  run_timeout: 2s\r\n  amend_window: 3s\r\ncatalog:\r\n  files: [c.json]\r\n")
	t.Setenv("COUNTERFOIL_QUIET_PERIOD", "10s")
	t.Setenv("COUNTERFOIL_RUN_TIMEOUT", "20s")
	config := load(t, dir, "--quiet-period=100s")
	if s := config.Serve; s.Quiet != 100*time.Second || s.Timeout != 20*time.Second || s.AmendWindow != 3*time.Second || s.Listen != "localhost:8470" {
		t.Errorf("got %+v", s)
	}
	if files := config.Catalog.Files; len(files) != 1 || files[0] != filepath.Join(dir, "c.json") {
		t.Errorf("a path in the file is not relative to the home: %v", files)
	}
}

func TestBadSettings(t *testing.T) {
	dir := emptyHome(t)
	for text, want := range map[string]string{
		"databse: x":                    "line 1: there is no setting databse here",
		"serve:\n  quiet_period: soon":  "line 2: expected a duration",
		"serve:\n  quiet_period: 5":     "line 2: expected a duration",
		"catalog:\n  files: c.json":     "line 2: expected a list",
		"datahub: http://u:hunter2@h":   "line 1: expected settings",
		"publish:\n  receipts: some":    "use one of confirmed, all",
		"serve:\n\tlisten: x":           "line 2",
		"keys: a\n---\nkeys: b":         "second YAML document",
		"serve:\n  tls_cert: cert.pem":  "--tls-key",
		"serve:\n  quiet_period: -1s\n": "negative",
	} {
		write(t, dir, "config.yaml", text)
		if _, err := app.Open(dir); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "http:") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDataHubsOwnTokenGoesOnlyToItsServer(t *testing.T) {
	dir := emptyHome(t)
	write(t, dir, ".datahubenv", "gms:\n  server: http://127.0.0.1:1/\n  token: secret\n")
	for url, want := range map[string]string{"": "secret", "http://127.0.0.1:1": "secret", "http://127.0.0.1:2": ""} {
		t.Setenv("DATAHUB_GMS_URL", url)
		if got := load(t, dir).DataHub; got.Token != want || got.URL == "" {
			t.Errorf("%q: got %+v", url, got)
		}
	}
	if got := load(t, dir, "--datahub=none").DataHub.URL; got != "" {
		t.Errorf("got %q", got)
	}
}

func TestRacingToCreateGivesOneUsableHome(t *testing.T) {
	config := load(t, filepath.Join(emptyHome(t), "new"))
	var winners atomic.Int32
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() {
			created, err := config.Create()
			if err == nil {
				_, err = config.ReadKeys()
			}
			if err != nil {
				t.Error(err)
			} else if created {
				winners.Add(1)
			}
		})
	}
	racing.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d callers say that they created it", winners.Load())
	}
}

func TestKeysThatDoNotBelong(t *testing.T) {
	dir := emptyHome(t)
	other := load(t, filepath.Join(dir, "other"))
	if _, err := other.Create(); err != nil {
		t.Fatal(err)
	}
	foreign, _ := os.ReadFile(filepath.Join(other.Keys, "issuer.pem"))
	for _, test := range []struct{ file, text, want string }{
		{"issuer.pem", string(foreign), "does not accept"},
		{"cosigner-a.pem", string(foreign), "does not accept"},
		{"log.pem", string(foreign), "not an active log key"},
		{"issuer.pem", "-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----\n", "PKCS#8"},
		{"issuer.pem", "key", "not a PEM file"},
		{"commitment.key", "abcd", "64 hex digits"},
	} {
		config := load(t, t.TempDir())
		if _, err := config.Create(); err != nil {
			t.Fatal(err)
		}
		write(t, config.Keys, test.file, test.text)
		if _, err := config.ReadKeys(); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), test.file) {
			t.Errorf("%s: got %v, want %q", test.file, err, test.want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("tools:\n  t: {effect: read}\nserve:\n  quiet_period: [1]\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		write(t, dir, "config.yaml", text)
		if config, err := app.Open(dir); err == nil && config.Config.Serve.Timeout <= 0 {
			t.Error("accepted a run time-out that is not positive")
		}
	})
}

func TestQuotedValuesAndColonsInPaths(t *testing.T) {
	dir := emptyHome(t)
	write(t, dir, "config.yaml", "impact:\n  lineage_hops: \"7\"\n  shadow: 'true'\ndatahub:\n  token: \"10\"\n")
	s := load(t, dir, "--catalog=cat-09:00.json", "--catalog=b,c.json")
	if s.Impact.LineageHops != 7 || !s.Impact.Shadow || s.DataHub.Token != "10" || !slices.Equal(s.Catalog.Files, []string{"cat-09:00.json", "b,c.json"}) {
		t.Errorf("got %+v, %+v and %q", s.Impact, s.DataHub, s.Catalog.Files)
	}
	write(t, dir, "config.yaml", "impact:\n  lineage_hops: many\n")
	if _, err := app.Open(dir); err == nil || !strings.Contains(err.Error(), "line 2: expected a whole number") {
		t.Errorf("got %v", err)
	}
}

// The exporter reads the same file, and must know every section by name.
func TestThePipelinePassesOverOnlyTheKnownSections(t *testing.T) {
	dir := emptyHome(t)
	sections := map[string]bool{}
	for _, s := range settings.List(app.Defaults()) {
		section, _, _ := strings.Cut(s.Key, ".")
		sections[section+":\n"] = true
	}
	write(t, dir, "config.yaml", strings.Join(slices.Sorted(maps.Keys(sections)), ""))
	if _, err := config.Load(dir); err != nil {
		t.Error(err)
	}
	write(t, dir, "config.yaml", "tool: {}\n")
	if _, err := config.Load(dir); err == nil {
		t.Error("an unknown section was passed over")
	}
}
