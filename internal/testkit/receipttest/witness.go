package receipttest

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
)

// A Witness is the name of one that cosigns whatever it is given, at any time.
type Witness string

func (w Witness) typedKey() (key, hash []byte) {
	key = append([]byte{4}, Key(string(w))[ed25519.SeedSize:]...)
	sum := sha256.Sum256(append([]byte(w+"\n"), key...))
	return key, sum[:4]
}

// Key returns the witness's verifier key.
func (w Witness) Key() string {
	key, hash := w.typedKey()
	return fmt.Sprintf("%s+%x+%s", w, hash, base64.StdEncoding.EncodeToString(key))
}

// Cosign returns the witness's cosignature of a signed checkpoint.
func (w Witness) Cosign(signed []byte, at time.Time) *cosignature.Cosignature {
	text, _, _ := strings.Cut(string(signed), "\n\n")
	_, hash := w.typedKey()
	raw := binary.BigEndian.AppendUint64(hash, uint64(at.Unix()))
	raw = append(raw, ed25519.Sign(Key(string(w)), fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", at.Unix(), text))...)
	return &cosignature.Cosignature{Witness: string(w), Time: at, Line: fmt.Sprintf("— %s %s\n", w, base64.StdEncoding.EncodeToString(raw))}
}
