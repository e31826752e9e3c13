package testenv

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// HomeDir returns a temporary folder for a ledger. For a test it is in memory if there
// is room, since waiting for the disk at each commit took a third of the tests' time.
func HomeDir(t testing.TB) string {
	const memory, room = "/dev/shm", 2 << 30
	var space syscall.Statfs_t
	_, measuring := t.(*testing.B)
	if measuring || syscall.Statfs(memory, &space) != nil || space.Bavail*uint64(space.Bsize) < room {
		return t.TempDir()
	}
	dir, err := os.MkdirTemp(memory, "counterfoil-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return dir
}
