package sandbox

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// A workspace is the private folder of one Spec.ID.
type workspace struct {
	// name is also that of the container and its cgroup.
	name, dir string
}

func (w workspace) path(name string) string { return filepath.Join(w.dir, name) }
func (w workspace) root() string            { return w.path("rootfs") }
func (w workspace) pidFile() string         { return w.path("pid") }

func newWorkspace(spec Spec) (workspace, error) {
	state, err := filepath.Abs(spec.StateDir)
	if err != nil {
		return workspace{}, err
	}
	if err := os.MkdirAll(state, 0o700); err != nil {
		return workspace{}, err
	}
	// runc refuses a root behind a link.
	if state, err = filepath.EvalSymlinks(state); err != nil {
		return workspace{}, err
	}
	sum := sha256.Sum256([]byte(state + "\x00" + spec.ID))
	name := fmt.Sprintf("counterfoil-%x", sum[:12])
	return workspace{name, filepath.Join(state, name)}, nil
}

// lock waits until no other run, or supervisor of one, uses the workspace. The lock
// lasts until every copy of the returned file is closed.
func (w workspace) lock(ctx context.Context) (*os.File, error) {
	for {
		if folder, err := w.tryLock(); folder != nil || err != nil {
			return folder, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (w workspace) tryLock() (*os.File, error) {
	if err := os.MkdirAll(w.dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.Open(w.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	// The last holder removes the folder before it lets go.
	if err == nil && sameFile(fmt.Sprintf("/proc/self/fd/%d", folder.Fd()), w.dir) {
		return folder, nil
	}
	folder.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, err
}

// sweep removes the container and files that a killed run left.
func (w workspace) sweep(remove []string) error {
	left, err := os.ReadDir(w.dir)
	if err != nil || len(left) == 0 {
		return err
	}
	if _, err := output(hostCommand(remove...)); err != nil {
		return fmt.Errorf("cannot remove the container of an earlier run: %w", err)
	}
	for _, entry := range left {
		err = errors.Join(err, os.RemoveAll(w.path(entry.Name())))
	}
	return err
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
