package keyadmin

import (
	"bytes"
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// ReadPublicKey takes a key as the policy spells it, or the path of a file with
// that or with a public key in PEM.
func ReadPublicKey(text string) (trust.Key, error) {
	const forms = `give "ed25519:" and 64 hex digits, or a file with that or with a PUBLIC KEY in PEM`
	text = strings.TrimSpace(text)
	if strings.HasPrefix(strings.ToLower(text), "ed25519:") {
		return trust.ParseKey(strings.ToLower(text))
	}
	file, err := os.Open(text)
	if err != nil {
		// The text is not quoted, since it could be a private key.
		return trust.Key{}, fmt.Errorf("that is neither a key nor a file that can be read (%w); %s", errors.Unwrap(err), forms)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), 64<<10))
	if err != nil {
		return trust.Key{}, err
	}
	var tidy []byte
	for line := range bytes.Lines(bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 {
			tidy = append(append(tidy, line...), '\n')
		}
	}
	block, _ := pem.Decode(tidy)
	if block == nil {
		key, err := trust.ParseKey(strings.ToLower(string(bytes.TrimSpace(tidy))))
		if err != nil {
			return key, fmt.Errorf("%s: %w; %s", text, err, forms)
		}
		return key, nil
	}
	if strings.Contains(block.Type, "PRIVATE") {
		return trust.Key{}, fmt.Errorf("%s holds a private key, which should stay with its owner; ask for the output of: openssl pkey -pubout -in KEY.pem", text)
	}
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes)
	public, ok := parsed.(ed25519.PublicKey)
	if !ok {
		return trust.Key{}, fmt.Errorf("%s does not hold an Ed25519 public key; %s", text, forms)
	}
	return trust.ParseKey("ed25519:" + hex.EncodeToString(public))
}

func (a *Admin) accept(key trust.Key, name string, roles []trust.Role) error {
	if listed := a.Policy.Signer(key); listed != nil {
		return fmt.Errorf("the policy lists that key already, as %q (%s)", listed.Name, listed.Status)
	}
	if strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("say who holds the key with --name; keys with one name count as one signature")
	}
	if slices.ContainsFunc(roles, func(r trust.Role) bool { return !slices.Contains(trust.Roles(), r) }) {
		return errors.New("a role is recorder, issuer or approver, or attester for a console")
	}
	a.Policy.Keys = append(a.Policy.Keys, trust.Signer{Key: key, Name: name, Roles: slices.Compact(slices.Sorted(slices.Values(roles))), Status: trust.StatusActive})
	return nil
}

// Add accepts someone's public key, given as for [ReadPublicKey].
func (a *Admin) Add(text, name string, roles []trust.Role) (trust.Key, error) {
	key, err := ReadPublicKey(text)
	if err != nil {
		return key, err
	}
	if err := a.accept(key, name, roles); err != nil {
		return key, err
	}
	return key, a.Save()
}

// Generate accepts a new key, whose private half goes to a new file.
func (a *Admin) Generate(path, name string, roles []trust.Role) (key trust.Key, err error) {
	if _, err := os.Lstat(path); err == nil {
		return key, fmt.Errorf("%s exists, and a key is never overwritten; choose another name", path)
	}
	onDisk := func() (crypto.Signer, []byte, error) { return keyfile.NewSigner() }
	err = a.installKey(path, onDisk, func(private crypto.Signer) error {
		if key, err = trust.KeyOf(private); err != nil {
			return err
		}
		return a.accept(key, name, roles)
	})
	return key, err
}

var fileName = lazy.Regexp(`^[\pL\pN._@-]+$`)

// AddCosigner makes a key with which this home signs every receipt from now on.
func (a *Admin) AddCosigner(name string) (trust.Key, error) {
	if !fileName.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return trust.Key{}, errors.New("a co-signer's --name is part of a file's name, so use letters, digits and . _ @ - only")
	}
	key, err := a.Generate(filepath.Join(a.files.Keys, "cosigner-"+name+".pem"), name, []trust.Role{trust.RoleIssuer})
	if err != nil {
		return key, err
	}
	// A higher threshold may follow at once, and no process must then be behind.
	time.Sleep(keyring.Reload)
	return key, nil
}

// SetThreshold sets min_signatures, and returns how many of the ledger's receipts
// fall short of it that did not before. Unless forced, it refuses if any do.
func (a *Admin) SetThreshold(ctx context.Context, l *ledger.Ledger, n int, force bool) (lost int64, err error) {
	if n < 1 || n > 16 {
		return 0, errors.New("the threshold is a number from 1 to 16")
	}
	names := map[string]bool{}
	for _, e := range List(a.files, a.Policy) {
		if e.File != "" && slices.Contains(e.Roles, trust.RoleIssuer) && e.Status == trust.StatusActive {
			names[e.Name] = true
		}
	}
	if len(names) < n {
		return 0, fmt.Errorf("this home could then sign nothing, since it has keys under %d of the %d names needed; add one with counterfoil key add --cosigner --name NAME", len(names), n)
	}
	if n > a.Policy.MinSignatures {
		_, err = a.scan(ctx, l, 0, func(r *receipt.Receipt) {
			if have := a.signatures(r, ""); have >= a.Policy.MinSignatures && have < n {
				lost++
			}
		})
	}
	if err != nil {
		return 0, err
	}
	if lost > 0 && !force {
		return 0, fmt.Errorf("a threshold also applies to old receipts, and %d in the ledger would become untrusted; add --force to accept that", lost)
	}
	a.Policy.MinSignatures = n
	return lost, a.Save()
}

// signatures counts the names that a threshold would, leaving out one co-signer.
func (a *Admin) signatures(r *receipt.Receipt, without string) int {
	h := r.Header()
	if h.Kind == dbom.KindApproval {
		return 16 // Approvals are exempt.
	}
	names := map[string]bool{}
	for _, key := range r.Signers() {
		s := a.Policy.Signer(key)
		if s != nil && (key.String() == h.Issuer ||
			key.String() != without && s.Status == trust.StatusActive && s.Issues(h.Kind) && s.Covers(h.Ended)) {
			names[s.Name] = true
		}
	}
	return len(names)
}

// scan visits the receipts from a position on, and returns where to go on.
func (a *Admin) scan(ctx context.Context, l *ledger.Ledger, from int64, visit func(*receipt.Receipt)) (next int64, err error) {
	if next, err = l.Size(ctx); err != nil {
		return 0, err
	}
	return next, ledger.EachParsed(l.Records(ctx, ledger.Filter{FromSeq: from, BeforeSeq: &next}), func(_ int64, r *receipt.Receipt) error {
		visit(r)
		if a.Progress != nil {
			a.Progress(1)
		}
		return nil
	})
}
