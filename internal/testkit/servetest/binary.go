package servetest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

// build keeps one binary for each checkout in the user's cache, where the go
// command finds it up to date for all but the first test process.
var build = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	checkout := sha256.Sum256([]byte(testenv.Path() + os.Getenv("GOFLAGS")))
	dir := filepath.Join(cache, "counterfoil", fmt.Sprintf("test-%x", checkout[:6]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", dir, "./cmd/...")
	cmd.Dir = testenv.Path()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build counterfoil: %w\n%s", err, output)
	}
	return exec.LookPath(filepath.Join(dir, "counterfoil"))
})

// Binary returns the path of the counterfoil command, built from this checkout.
// counterfoil-verify is beside it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}
