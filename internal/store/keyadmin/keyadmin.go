// Package keyadmin changes a home's keys and trust policy while other processes
// use them. After every single write the home is one that can sign.
package keyadmin

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// An Admin holds the lock on a home's policy until it is closed.
type Admin struct {
	// Policy is the home's, with any edits that have not been saved.
	Policy *trust.Policy
	// Progress, if set, is told of each receipt that is read.
	Progress func(int)
	// Destination is where a key's successor is to be: a URL, [keyring.OnDisk], or ""
	// for where the key itself is.
	Destination string

	files *keyring.Files
	lock  *flock.Flock
}

// Open waits for any other change to the home's keys to end.
func Open(ctx context.Context, files *keyring.Files) (*Admin, error) {
	// Homes that share a policy through links share its lock.
	path, err := filepath.EvalSymlinks(files.Trust)
	if err != nil {
		return nil, err
	}
	a := &Admin{files: files, lock: flock.New(path+".lock", flock.SetPermissions(0o600))}
	if _, err := a.lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, explainWrite(files.Trust, err)
	}
	if a.Policy, err = files.ReadPolicy(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close gives up the lock.
func (a *Admin) Close() { a.lock.Close() }

func explainWrite(path string, err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("cannot change %s, because its folder is read-only here; run this where the keys and the policy are kept, "+
			"then deploy them as docs/operating/keys.md says", path)
	}
	return err
}

// Save writes the policy.
func (a *Admin) Save() error {
	data, err := a.Policy.Marshal()
	if err != nil {
		return err
	}
	info, err := os.Stat(a.files.Trust)
	if err != nil {
		return err
	}
	return explainWrite(a.files.Trust, atomicfile.Write(a.files.Trust, data, info.Mode().Perm()))
}

// readTime is ample for a process that has read the policy to read the keys too.
const readTime = 200 * time.Millisecond

// A keyMaker returns a new key, and the text of its file.
type keyMaker func() (crypto.Signer, []byte, error)

// installKey puts a new key at path once accept has put it in the policy.
func (a *Admin) installKey(path string, newKey keyMaker, accept func(crypto.Signer) error) error {
	// The file is made first, so that a folder which refuses it changes nothing.
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return explainWrite(path, err)
	}
	defer file.Discard()
	key, text, err := newKey()
	if err != nil {
		return err
	}
	if _, err := file.Write(text); err != nil {
		return err
	}
	if err := accept(key); err != nil {
		return err
	}
	if err := a.Save(); err != nil {
		return err
	}
	if a.isReadByHome(path) {
		time.Sleep(readTime)
	}
	return explainWrite(path, file.Commit())
}

// isReadByHome reports whether a file is in the folder of the keys.
func (a *Admin) isReadByHome(path string) bool {
	folder, _ := os.Stat(filepath.Dir(path))
	keys, _ := os.Stat(a.files.Keys)
	return os.SameFile(folder, keys)
}
