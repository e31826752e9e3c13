package atomicfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
)

func TestFileIsWholeOrUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	holds := func(want string) {
		t.Helper()
		got, _ := os.ReadFile(path)
		if entries, _ := os.ReadDir(filepath.Dir(path)); string(got) != want || len(entries) != 1 {
			t.Fatalf("got %q among %d files, want %q", got, len(entries), want)
		}
	}
	if err := atomicfile.WriteNew(path, []byte("first"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := atomicfile.WriteNew(path, []byte("second"), 0o600); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	holds("first")

	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.WriteString("unfinished"); err != nil {
		t.Fatal(err)
	}
	file.Discard()
	holds("first")

	if err := atomicfile.Write(path, []byte("third"), 0o600); err != nil {
		t.Fatal(err)
	}
	holds("third")
}
