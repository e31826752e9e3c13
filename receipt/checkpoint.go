package receipt

import (
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Checkpoint is the head of a log: the tree hash of its first Size receipts.
type Checkpoint struct {
	// Origin names the log, like example.org/receipts, with no space or "+".
	Origin string
	Size   int64
	Root   [sha256.Size]byte
}

// LeafHash returns the hash that stands for the receipt with this id in a log.
func LeafHash(id string) [sha256.Size]byte { return tree.Leaf([]byte(id)) }

// LogKey returns the text by which a [trust.Log] accepts the checkpoints that
// signer signs for the log named origin.
func LogKey(origin string, signer crypto.Signer) (string, error) {
	s, err := newNoteSigner(origin, signer)
	if err != nil {
		return "", err
	}
	return s.verifierKey, nil
}

// Sign returns the checkpoint as a C2SP signed note.
func (c Checkpoint) Sign(signer crypto.Signer) ([]byte, error) {
	s, err := newNoteSigner(c.Origin, signer)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, base64.StdEncoding.EncodeToString(c.Root[:]))
	signed, err := note.Sign(&note.Note{Text: text}, s)
	if err != nil {
		return nil, err
	}
	if _, err := ParseCheckpoint(signed); err != nil {
		return nil, err
	}
	return signed, nil
}

// ParseCheckpoint reads a signed checkpoint and checks no signature. Its error
// is an [*Error].
func ParseCheckpoint(signed []byte) (Checkpoint, error) {
	_, err := note.Open(signed, nil)
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok {
		return Checkpoint{}, errorf("malformed-checkpoint", "a checkpoint is lines of text, an empty line and lines of signatures")
	}
	text := unverified.Note.Text
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 || lines[0] == "" || strings.Contains(text, "\n\n") {
		return Checkpoint{}, errorf("malformed-checkpoint", "a checkpoint starts with three lines: the log's name, its size and its root")
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	if err != nil || size < 0 || size > strictjson.MaxInteger || strconv.FormatInt(size, 10) != lines[1] {
		return Checkpoint{}, errorf("malformed-checkpoint", "the checkpoint's second line is not a size in plain digits")
	}
	root, err := base64.StdEncoding.Strict().DecodeString(lines[2])
	if err != nil || len(root) != sha256.Size {
		return Checkpoint{}, errorf("malformed-checkpoint", "the checkpoint's third line is not 32 bytes in base64")
	}
	return Checkpoint{lines[0], size, [sha256.Size]byte(root)}, nil
}

// noteSigner lets package note sign with a key that it cannot see.
type noteSigner struct {
	note.Verifier
	verifierKey string
	key         trust.Key
	signer      crypto.Signer
}

func newNoteSigner(origin string, signer crypto.Signer) (*noteSigner, error) {
	key, err := trust.KeyOf(signer)
	if err != nil {
		return nil, err
	}
	public, _ := signer.Public().(ed25519.PublicKey)
	verifierKey, _ := note.NewEd25519VerifierKey(origin, public) // KeyOf has checked the key.
	verifier, err := note.NewVerifier(verifierKey)
	if err != nil {
		return nil, fmt.Errorf(`%q cannot name a log: use a name such as example.org/receipts, with no space or "+"`, origin)
	}
	return &noteSigner{verifier, verifierKey, key, signer}, nil
}

func (s *noteSigner) Sign(message []byte) ([]byte, error) { return signWith(s.signer, s.key, message) }
