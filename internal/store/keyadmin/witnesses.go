package keyadmin

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func witnessName(w trust.Witness) string {
	name, _, _ := strings.Cut(w.Key, "+")
	return name
}

// WitnessNames returns the different names among a policy's witnesses.
func WitnessNames(policy *trust.Policy) (names []string) {
	for _, witness := range policy.Witnesses {
		if name := witnessName(witness); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// IsQuorumWeak reports whether two histories could each get the policy's quorum
// from witnesses that are all honest.
func IsQuorumWeak(policy *trust.Policy) bool {
	return policy.MinWitnesses > 0 && 2*policy.MinWitnesses <= len(WitnessNames(policy))
}

// hasDates reports whether a verifier with this policy can date a receipt.
func (a *Admin) hasDates() bool {
	return len(a.Policy.Witnesses)+len(a.Policy.TimestampAuthorities) > 0
}

// AddWitness accepts a witness's verifier key.
func (a *Admin) AddWitness(ctx context.Context, l *ledger.Ledger, text string) error {
	text = strings.TrimSpace(text)
	key, err := cosignature.ParseKey(text)
	if err != nil {
		return err
	}
	if slices.Contains(a.Policy.Witnesses, trust.Witness{Key: text}) {
		return fmt.Errorf("the policy lists that key of %.80q already", key.Name)
	}
	if err := a.keepRetiredHistory(ctx, l); err != nil {
		return err
	}
	a.Policy.Witnesses = append(a.Policy.Witnesses, trust.Witness{Key: text})
	return a.Save()
}

// AddAuthority accepts a timestamp authority by a file of certificates, in PEM or DER.
func (a *Admin) AddAuthority(ctx context.Context, l *ledger.Ledger, name string, file []byte) error {
	certificates, err := parseCertificates(file)
	if err != nil {
		return err
	}
	authority := trust.TimestampAuthority{Name: strings.TrimSpace(name)}
	for _, certificate := range certificates {
		authority.Certificates = append(authority.Certificates, certificate.Raw)
	}
	if authority.Name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("say whose certificates they are with --name")
	}
	if err := a.keepRetiredHistory(ctx, l); err != nil {
		return err
	}
	// The certificates that it had before still vouch for its earlier stamps.
	a.Policy.TimestampAuthorities = append(a.Policy.TimestampAuthorities, authority)
	return a.Save()
}

func parseCertificates(file []byte) ([]*x509.Certificate, error) {
	var der []byte
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.Decode(file)))
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" {
			return nil, fmt.Errorf("the file holds %.40q; give a file with only the authority's certificates", block.Type)
		}
		der = append(der, block.Bytes...)
	}
	if der == nil {
		der = file
	}
	certificates, err := x509.ParseCertificates(der)
	if err != nil || len(certificates) == 0 {
		return nil, errors.New("the file holds no X.509 certificate that can be read; give the authority's chain in PEM or DER")
	}
	return certificates, nil
}

// RemoveSource drops the witnesses and authorities with a name, or the witness with a key.
func (a *Admin) RemoveSource(name string) error {
	p := a.Policy
	before := len(p.Witnesses) + len(p.TimestampAuthorities)
	p.Witnesses = slices.DeleteFunc(p.Witnesses, func(w trust.Witness) bool { return w.Key == name || witnessName(w) == name })
	p.TimestampAuthorities = slices.DeleteFunc(p.TimestampAuthorities, func(t trust.TimestampAuthority) bool { return t.Name == name })
	if len(p.Witnesses)+len(p.TimestampAuthorities) == before {
		return fmt.Errorf("the policy has no witness or timestamp authority %.80q; see counterfoil witness list", name)
	}
	if left := len(WitnessNames(p)); left < p.MinWitnesses {
		return fmt.Errorf("the quorum is %d, and %d would be left; first add another witness, or lower it with counterfoil witness quorum", p.MinWitnesses, left)
	}
	return a.Save()
}

// SetQuorum sets min_witnesses. Unless forced, it refuses a weak one.
func (a *Admin) SetQuorum(n int, force bool) error {
	listed := len(WitnessNames(a.Policy))
	if n < 0 || n > listed {
		return fmt.Errorf("the quorum is a number from 0 to %d, which is how many witnesses the policy lists; see counterfoil witness add", listed)
	}
	a.Policy.MinWitnesses = n
	if IsQuorumWeak(a.Policy) && !force {
		return fmt.Errorf("two different histories could each get %d of the %d witnesses; ask for %d or more, or add --force", n, listed, listed/2+1)
	}
	return a.Save()
}

// keepRetiredHistory pins the retired keys of a policy that is about to get its first
// source of dates, which can date their receipts only after they were retired.
func (a *Admin) keepRetiredHistory(ctx context.Context, l *ledger.Ledger) error {
	if a.hasDates() {
		return nil
	}
	for i := range a.Policy.Keys {
		if signer := &a.Policy.Keys[i]; signer.Status == trust.StatusRetired {
			pin, err := a.pin(ctx, l, nil)
			if err != nil {
				return err
			}
			signer.LoggedThrough = pin
		}
	}
	return nil
}

// PinRetired lets the receipts of retired keys that are in the log now stand, whenever
// they come to be dated.
func (a *Admin) PinRetired(ctx context.Context, l *ledger.Ledger, keys ...trust.Key) error {
	if !a.hasDates() || len(keys) == 0 {
		return nil
	}
	pin, err := a.pin(ctx, l, nil)
	if err != nil {
		return err
	}
	for _, key := range keys {
		a.Policy.Signer(key).LoggedThrough = pin
	}
	return a.Save()
}
