package keyring

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A HeadFile keeps, beside the keys, the last checkpoint that was committed to a
// ledger. A ledger that is lost or restored cannot itself tell that it is behind.
//
// The file is written only after a commit, so a crash can leave it behind the ledger,
// which is harmless, and never ahead.
type HeadFile struct{ path string }

// PostgresHead returns the file for the PostgreSQL ledger. It is the same for every
// URL, because a restore goes to a new database.
func (f *Files) PostgresHead() HeadFile { return HeadFile{filepath.Join(f.Keys, "head-postgres.txt")} }

// SQLiteHead returns the file for the ledger of a home. Homes that share their keys get one each.
func (f *Files) SQLiteHead(home string) HeadFile {
	name := "head-sqlite.txt"
	if home := realPath(home); home != filepath.Dir(realPath(f.Keys)) {
		name = fmt.Sprintf("head-sqlite-%.6x.txt", sha256.Sum256([]byte(home)))
	}
	return HeadFile{filepath.Join(f.Keys, name)}
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// ErrBehind means that a ledger lacks some of what the keys have signed for it.
var ErrBehind = errors.New("signing now would start a second history")

func (h HeadFile) behind(cause string) error {
	return fmt.Errorf("%s, so %w (%s has the last head). Restore the ledger and catch up with counterfoil import; "+
		"or, if those receipts are lost for good, run counterfoil key accept-head", cause, ErrBehind, h.path)
}

// Read returns the head, which has the size 0 if none is remembered.
func (h HeadFile) Read() (receipt.Checkpoint, error) {
	// Where the lock cannot be taken, nothing is being written.
	if lock, err := h.lock(); err == nil {
		defer lock.Close()
	}
	return h.read()
}

func (h HeadFile) read() (receipt.Checkpoint, error) {
	signed, err := os.ReadFile(h.path)
	// A power cut can leave the file empty.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(signed) == 0 {
		return receipt.Checkpoint{}, nil
	}
	if err != nil {
		return receipt.Checkpoint{}, err
	}
	head, err := receipt.ParseCheckpoint(signed)
	if err != nil {
		return head, fmt.Errorf("%s is damaged; put your latest checkpoint in its place, or run counterfoil key accept-head", h.path)
	}
	return head, nil
}

// CheckSize fails with [ErrBehind] if a log of this size is shorter than the head.
func (h HeadFile) CheckSize(size int64) error {
	// The lock only keeps a reader from a write that is half done, so a head that passes needs none.
	if head, err := h.read(); err == nil && head.Size <= size {
		return nil
	}
	head, err := h.Read()
	if err != nil {
		return err
	}
	return h.checkSize(head, size)
}

func (h HeadFile) checkSize(head receipt.Checkpoint, size int64) error {
	if size < head.Size {
		return h.behind(fmt.Sprintf("the ledger is missing or was rolled back: its size is %d, and these keys have signed it at size %d", size, head.Size))
	}
	return nil
}

// Check fails with [ErrBehind] unless the ledger extends the head.
func (h HeadFile) Check(ctx context.Context, l *ledger.Ledger) error {
	// The file is read first, so that another writer cannot take it past the ledger.
	head, err := h.Read()
	if err != nil || head.Size == 0 {
		return err
	}
	size, err := l.Size(ctx)
	if err != nil {
		return err
	}
	if err := h.checkSize(head, size); err != nil {
		return err
	}
	// The usual case must not depend on the tree's stored hashes, which a repair may be about to mend.
	signed, err := l.StoredCheckpoint(ctx)
	if err != nil && !errors.Is(err, ledger.ErrEmpty) {
		return err
	}
	if current, _ := receipt.ParseCheckpoint(signed); current == head {
		return nil
	}
	err = l.Extends(ctx, head.Size, head.Root)
	if errors.Is(err, ledger.ErrForked) {
		return h.behind(fmt.Sprintf("the ledger has forked from the log that these keys signed at size %d", head.Size))
	}
	return err
}

// Remember keeps a committed checkpoint, unless it has a later one. It reports no
// failure: the commit stands, and keys are often mounted read-only.
func (h HeadFile) Remember(signed []byte) {
	next, err := receipt.ParseCheckpoint(signed)
	if err != nil {
		return
	}
	lock, err := h.lock()
	if err != nil {
		return
	}
	defer lock.Close()
	if head, err := h.read(); err == nil && head.Size < next.Size {
		_ = h.overwrite(signed)
	}
}

// Accept takes the ledger's head in place of the one that is remembered.
func (h HeadFile) Accept(ctx context.Context, l *ledger.Ledger) error {
	signed, err := l.Checkpoint(ctx)
	if err != nil && !errors.Is(err, ledger.ErrEmpty) {
		return err
	}
	lock, err := h.lock()
	if err != nil {
		return fmt.Errorf("%w; if the keys are read-only here, remove %s where they are kept", err, filepath.Base(h.path))
	}
	defer lock.Close()
	return atomicfile.Write(h.path, signed, 0o600)
}

// CopyTo has another file remember this head, for a ledger that has moved.
func (h HeadFile) CopyTo(other HeadFile) {
	signed, _ := os.ReadFile(h.path) // With no head there is nothing to carry.
	other.Remember(signed)
}

// lock gives up after a while, so that a process that hangs cannot stop the others.
func (h HeadFile) lock() (*flock.Flock, error) {
	// Permissions do not stop root, but they say what the operator wants.
	folder := filepath.Dir(h.path)
	if info, err := os.Stat(folder); err == nil && info.Mode().Perm()&0o222 == 0 {
		return nil, &fs.PathError{Op: "write", Path: folder, Err: fs.ErrPermission}
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(filepath.Join(folder, "head.lock"), flock.SetPermissions(0o600))
	_, err := lock.TryLockContext(ctx, time.Millisecond)
	return lock, err
}

// overwrite writes in place and does not wait for the disk. A rename or a sync
// would add half again to the cost of an append.
func (h HeadFile) overwrite(signed []byte) error {
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(signed); err != nil {
		return err
	}
	// A head is seldom shorter than the last, and to truncate costs more than to write.
	if info, err := file.Stat(); err != nil || info.Size() == int64(len(signed)) {
		return err
	}
	return file.Truncate(int64(len(signed)))
}
