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
	if r.keys != nil && time.Since(r.read) < Reload {
		return r.keys, nil
	}
	r.keys, r.read = nil, time.Now()
	keys, err := r.files.ReadKeys()
	if err != nil {
		return nil, err
	}
	if CommitmentCheck(keys.Commitment) != r.check {
		return nil, fmt.Errorf("the commitment key in %s has changed; put the original back", r.files.Keys)
	}
	r.keys = keys
	return keys, nil
}
