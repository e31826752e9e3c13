package trust

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
)

// maxWitnesses leaves room in a checkpoint, which has at most 100 signatures.
const maxWitnesses = 64

// A Witness cosigns a checkpoint only if it extends all that the witness has seen of the log.
type Witness struct {
	// Key is a C2SP verifier key for Ed25519 cosignatures: "name+hash+base64".
	Key string `json:"key"`
}

// A TimestampAuthority stamps checkpoints as RFC 3161 specifies.
type TimestampAuthority struct {
	Name string `json:"name"`
	// Certificates are in DER: the authority's root, and any below it that its stamps
	// leave out. Each is trusted by itself.
	Certificates [][]byte `json:"certificates"`
}

func (p *Policy) checkWitnesses() error {
	if len(p.Witnesses) > maxWitnesses {
		return fmt.Errorf("there are more than %d witnesses", maxWitnesses)
	}
	if p.MinWitnesses < 0 || p.MinWitnesses > len(p.Witnesses) {
		return fmt.Errorf("min_witnesses must be from 0 to the number of witnesses, which is %d", len(p.Witnesses))
	}
	// A cosignature does not cover its name, so one key under two names would count twice.
	seen := make(map[Key]bool)
	for i, witness := range p.Witnesses {
		key, err := witness.publicKey()
		if err != nil {
			return fmt.Errorf("witnesses[%d]: %w", i, err)
		}
		if seen[key] {
			return fmt.Errorf("witnesses[%d]: the key is listed twice", i)
		}
		seen[key] = true
	}
	for i, authority := range p.TimestampAuthorities {
		if err := authority.check(); err != nil {
			return fmt.Errorf("timestamp_authorities[%d]: %w", i, err)
		}
	}
	return nil
}

func (w Witness) publicKey() (Key, error) {
	key, err := cosignature.ParseKey(w.Key)
	if err != nil {
		return Key{}, err
	}
	return ParseKey(keyPrefix + hex.EncodeToString(key.Public))
}

func (a TimestampAuthority) check() error {
	if len(a.Certificates) == 0 || slices.ContainsFunc(a.Certificates, func(der []byte) bool { return len(der) == 0 }) {
		return errors.New("certificates must list one or more certificates, each as DER in base64")
	}
	return nil
}
