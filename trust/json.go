package trust

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

const maxSignatures = 16

type policyFile struct {
	Version int `json:"dbom_trust"`
	Policy
}

// ParsePolicy reads a policy in any layout, in UTF-8 or UTF-16. An unknown
// member is an error, because it may have been meant to restrict something.
func ParsePolicy(data []byte) (*Policy, error) {
	policy, err := parsePolicy(data)
	if err != nil {
		return nil, fmt.Errorf("trust policy: %w", err)
	}
	return policy, nil
}

func parsePolicy(data []byte) (*Policy, error) {
	value, malformed := strictjson.Canonical(textfile.Decode(data))
	if malformed != nil {
		return nil, malformed
	}
	if version := value.Get("dbom_trust"); version == nil {
		return nil, errors.New(`it has no member "dbom_trust", so this is some other file`)
	} else if string(version) != "1" {
		return nil, errors.New(`"dbom_trust" is not 1, the only version that this program reads`)
	}
	var file policyFile
	if err := json.Unmarshal(value, &file, json.RejectUnknownMembers(true)); err != nil {
		return nil, explain(err)
	}
	if _, given := value.Get("min_signatures").Int(); !given {
		file.MinSignatures = 1
	}
	// In a Signer the zero time means no bound, which is the opposite.
	for i, signer := range slices.Collect(value.Get("keys").Elements()) {
		if signer.Get("not_after").IsString() && file.Keys[i].NotAfter.IsZero() {
			return nil, fmt.Errorf("keys[%d]: not_after is the first instant of year 1; leave it out for no bound", i)
		}
	}
	// In a Pin a size of zero is the empty log, so only the text shows one left out.
	for _, list := range []string{"keys", "logs"} {
		for i, entry := range slices.Collect(value.Get(list).Elements()) {
			for _, name := range []string{"trusted_through", "logged_through"} {
				pin := entry.Get(name)
				if _, sized := pin.Get("size").Int(); pin.IsObject() && !sized {
					return nil, fmt.Errorf("%s[%d]: %w", list, i, errPin(name))
				}
			}
		}
	}
	return &file.Policy, file.check()
}

// explain rewords a decoding error without the names of Go types.
func explain(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	place := string(semantic.JSONPointer)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%.80q is not a known member; check its spelling", place)
	case semantic.GoType == reflect.TypeFor[time.Time]():
		return fmt.Errorf("%q must be a time such as 2026-01-31T09:00:00Z", place)
	case semantic.GoType == reflect.TypeFor[Key]() && semantic.Err != nil:
		return fmt.Errorf("%q: %w", place, semantic.Err)
	}
	return fmt.Errorf("%q has the wrong type", place)
}

// Marshal returns the policy as an indented file. It refuses a policy that
// [ParsePolicy] would refuse.
func (p *Policy) Marshal() ([]byte, error) {
	file := policyFile{Version: 1, Policy: *p}
	file.MinSignatures = cmp.Or(file.MinSignatures, 1)
	if err := file.check(); err != nil {
		return nil, fmt.Errorf("trust policy: %w", err)
	}
	data, err := json.Marshal(&file, jsontext.WithIndent("  "))
	if err != nil {
		return nil, fmt.Errorf("trust policy: %w", err)
	}
	return append(data, '\n'), nil
}

func (p *Policy) check() error {
	if p.MinSignatures < 1 || p.MinSignatures > maxSignatures {
		return fmt.Errorf("min_signatures must be from 1 to %d", maxSignatures)
	}
	seen := make(map[Key]bool)
	for i, signer := range p.Keys {
		if err := signer.check(); err != nil {
			return fmt.Errorf("keys[%d]: %w", i, err)
		}
		if seen[signer.Key] {
			return fmt.Errorf("keys[%d]: the key is listed twice", i)
		}
		seen[signer.Key] = true
	}
	seenLogs := make(map[string]bool)
	for i, log := range p.Logs {
		identity, err := log.check()
		if err != nil {
			return fmt.Errorf("logs[%d]: %w", i, err)
		}
		if seenLogs[identity] {
			return fmt.Errorf("logs[%d]: the key is listed twice", i)
		}
		seenLogs[identity] = true
	}
	return p.checkWitnesses()
}

func (s *Signer) check() error {
	switch {
	case s.Key == Key{}:
		return errors.New("key is missing")
	case len(s.Roles) == 0 || slices.ContainsFunc(s.Roles, func(r Role) bool { return !slices.Contains(Roles(), r) }):
		return errors.New(`roles must list one or more of "recorder", "issuer", "approver" and "attester"`)
	case s.Status != StatusActive && s.Status != StatusRetired && s.Status != StatusRevoked:
		return errors.New(`status must be "active", "retired" or "revoked"`)
	case s.Status == StatusRetired && s.NotAfter.IsZero():
		return errors.New("a retired key needs not_after")
	case !s.NotAfter.IsZero() && !s.NotBefore.Before(s.NotAfter):
		return errors.New("not_before must be earlier than not_after")
	case s.LoggedThrough != nil && s.Status != StatusRetired:
		return errors.New("only a retired key has logged_through")
	case s.LoggedThrough != nil && !s.LoggedThrough.isWellFormed():
		return errPin("logged_through")
	}
	return s.TrustedThrough.check(s.Status)
}

// check returns the log's name and key in a form that has one spelling.
func (l *Log) check() (identity string, err error) {
	if l.Status != "" && l.Status != StatusActive && l.Status != StatusRevoked {
		return "", errors.New(`status must be "active" or "revoked"`)
	}
	verifier, err := note.NewVerifier(l.Key)
	if err != nil {
		return "", errors.New(`key must be a note verifier key, "name+hash+base64", with the right hash`)
	}
	encoded, err := base64.StdEncoding.DecodeString(strings.SplitN(l.Key, "+", 3)[2])
	if err != nil || len(encoded) != 1+ed25519.PublicKeySize {
		return "", errors.New("key must be an Ed25519 key")
	}
	key, err := ParseKey(keyPrefix + hex.EncodeToString(encoded[1:]))
	if err != nil {
		return "", err
	}
	return verifier.Name() + " " + key.String(), l.TrustedThrough.check(l.Status)
}

func errPin(member string) error {
	return fmt.Errorf("%s needs a size, and a root of 64 lower-case hex digits", member)
}

func (p *Pin) check(status Status) error {
	switch {
	case p == nil:
		return nil
	case status != StatusRevoked:
		return errors.New("only a revoked key has trusted_through")
	case !p.isWellFormed():
		return errPin("trusted_through")
	}
	return nil
}

func (p *Pin) isWellFormed() bool {
	var root [32]byte
	return p.Size >= 0 && p.Size <= strictjson.MaxInteger && strictjson.DecodeHex(root[:], p.Root)
}
