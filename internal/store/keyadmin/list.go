package keyadmin

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// RoleLog marks the entry of a log key.
const RoleLog trust.Role = "log"

// An Entry is a key in the policy, for receipts or for the log.
type Entry struct {
	Key            string       `json:"key"`
	Name           string       `json:"name"`
	Roles          []trust.Role `json:"roles"`
	Status         trust.Status `json:"status"`
	NotBefore      time.Time    `json:"not_before,omitzero"`
	NotAfter       time.Time    `json:"not_after,omitzero"`
	TrustedThrough *trust.Pin   `json:"trusted_through,omitempty"`
	// File holds the private key, if this home signs with it.
	File string `json:"file,omitempty"`

	// index is its place among the policy's keys or logs.
	index int
}

// IsLog reports whether the key signs checkpoints.
func (e *Entry) IsLog() bool { return e.Roles[0] == RoleLog }

// Short returns enough of the key to name it.
func (e *Entry) Short() string {
	if e.IsLog() {
		return strings.Split(e.Key, "+")[1]
	}
	return strings.TrimPrefix(e.Key, "ed25519:")[:12]
}

// List describes every key in a policy. It works in a home that cannot sign,
// since that is when it is needed most.
func List(files *keyring.Files, policy *trust.Policy) (entries []Entry) {
	paths := map[trust.Key]string{}
	cosigners, _ := fs.Glob(os.DirFS(files.Keys), keyfile.Cosigners)
	for _, name := range append(cosigners, keyfile.Console, keyfile.Issuer) {
		_, key, _ := files.ReadSigner(name) // A key that is refused matches none in the policy.
		paths[key] = filepath.Join(files.Keys, name)
	}
	for i, s := range policy.Keys {
		entries = append(entries, Entry{s.Key.String(), s.Name, s.Roles, s.Status, s.NotBefore, s.NotAfter, s.TrustedThrough, paths[s.Key], i})
	}
	signer, _, _ := files.ReadSigner(keyfile.Log) // Likewise.
	for i, log := range policy.Logs {
		origin, _, _ := strings.Cut(log.Key, "+")
		entry := Entry{Key: log.Key, Name: origin, Roles: []trust.Role{RoleLog}, Status: cmp.Or(log.Status, trust.StatusActive), TrustedThrough: log.TrustedThrough, index: i}
		if ours, _ := receipt.LogKey(origin, signer); ours == log.Key {
			entry.File = filepath.Join(files.Keys, keyfile.Log)
		}
		entries = append(entries, entry)
	}
	return entries
}

// Find returns the one key that some text names: whole, by its first digits, by
// its name, or as "log" for the log key.
func (a *Admin) Find(text string) (Entry, error) { return theOne(text, a.matching(text)) }

// FindActive is [Admin.Find] for which a name means the key that now bears it,
// and not those before it.
func (a *Admin) FindActive(text string) (Entry, error) {
	matches := a.matching(text)
	active := slices.DeleteFunc(slices.Clone(matches), func(e Entry) bool { return e.Status != trust.StatusActive })
	if len(active) == 0 {
		return theOne(text, matches)
	}
	return theOne(text, active)
}

func (a *Admin) matching(text string) []Entry {
	text = strings.TrimSpace(text)
	digits := strings.TrimPrefix(strings.ToLower(text), "ed25519:")
	return slices.DeleteFunc(List(a.files, a.Policy), func(e Entry) bool {
		all := strings.TrimPrefix(e.Key, "ed25519:")
		if e.IsLog() {
			all = e.Short()
		}
		named := text == e.Key || text == e.Name || e.IsLog() && text == string(RoleLog)
		return !named && (len(digits) < 6 || !strings.HasPrefix(all, digits))
	})
}

func theOne(text string, matches []Entry) (Entry, error) {
	switch len(matches) {
	case 0:
		return Entry{}, fmt.Errorf("the policy has no key %.80q; see counterfoil key list", text)
	case 1:
		return matches[0], nil
	}
	var choices []string
	for _, e := range matches {
		choices = append(choices, fmt.Sprintf("%s (%s)", e.Short(), e.Status))
	}
	return Entry{}, fmt.Errorf("%.80q names several keys; give one of %s", text, strings.Join(choices, ", "))
}

// InUse returns the key that signs this home's receipts.
func (a *Admin) InUse() (Entry, error) {
	_, key, err := a.files.ReadSigner(keyfile.Issuer)
	if err != nil {
		return Entry{}, err
	}
	if a.Policy.Signer(key) == nil {
		return Entry{}, fmt.Errorf("%s does not list %s; restore the key or the policy that belong together", a.files.Trust, filepath.Join(a.files.Keys, keyfile.Issuer))
	}
	return a.Find(key.String())
}
