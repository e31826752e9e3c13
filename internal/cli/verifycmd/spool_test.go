package verifycmd

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestSpoolReturnsWhatWasWritten(t *testing.T) {
	dir := t.TempDir()
	for _, temp := range []string{dir, filepath.Join(dir, "missing")} {
		t.Setenv("TMPDIR", temp)
		t.Setenv("TMP", temp)
		s, want := &spool{memoryLimit: 100}, ""
		for i := range 1000 {
			fmt.Fprintln(s, i)
			want += fmt.Sprintln(i)
		}
		if onDisk := s.memory.Len() < 100; onDisk != (temp == dir) {
			t.Errorf("with %s, %d bytes are in memory", temp, s.memory.Len())
		}
		in, err := s.reader()
		if got, _ := io.ReadAll(in); err != nil || string(got) != want {
			t.Errorf("got %d bytes of %d, %v", len(got), len(want), err)
		}
		s.close()
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%v was left behind", left)
		}
	}
}
