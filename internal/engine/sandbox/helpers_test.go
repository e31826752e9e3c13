package sandbox

import (
	"archive/tar"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/sandboxtest"
)

// must is for setting up, where a failure is not what the test is about.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func discardSpans([]byte) error { return nil }

func file(name, content string) sandboxtest.Entry {
	return sandboxtest.Entry{Header: tar.Header{Name: name, Mode: 0o600}, Content: content}
}

func smallLayout(t *testing.T, content string) string {
	return sandboxtest.Write(t, map[string]any{"Cmd": []string{"/missing"}}, sandboxtest.Layer(t, file("file", content)))
}

func writeTree(t *testing.T, folder string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(folder, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(content), 0o700))
	}
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %s", want, got)
		}
	}
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("%s holds %v", folder, left)
	}
}
