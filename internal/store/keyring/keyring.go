package keyring

import (
	"fmt"
	"sync"
	"time"
)

// A Keyring gives the current keys to a process that outlives them.
type Keyring struct {
	files *Files
	mu    sync.Mutex
	keys  *Keys
	err   error
	check string
	read  time.Time
}

// Reload is how long a process may go on with keys that have been replaced.
const Reload = time.Second

// NewKeyring reads the keys for the first time.
func (f *Files) NewKeyring() (*Keyring, error) {
	keys, err := f.ReadKeys()
	if err != nil {
		return nil, err
	}
	return &Keyring{files: f, keys: keys, check: CommitmentCheck(keys.Commitment), read: time.Now()}, nil
}

// Keys returns the keys as the files now have them. While the files are not
// usable it fails, since the keys before them may have been revoked.
func (r *Keyring) Keys() (*Keys, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.read) >= Reload || r.err != nil {
		r.read = time.Now()
		if r.keys, r.err = r.files.ReadKeys(); r.err == nil && CommitmentCheck(r.keys.Commitment) != r.check {
			r.keys = nil
			r.err = fmt.Errorf("the commitment key in %s has changed; put the original back", r.files.Keys)
		}
	}
	return r.keys, r.err
}
