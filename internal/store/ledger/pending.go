package ledger

import (
	"context"
	"crypto/hmac"
	"errors"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A HeadTagger is a [HeadSigner] whose key may be in a key service. No writer should wait
// for another's call to that service, so the head is committed with a tag, and is signed
// once its lock is free. Until then it is pending, and the checkpoint is an earlier one.
type HeadTagger interface {
	HeadSigner
	// DefersSigning reports whether new heads are to be tagged.
	DefersSigning() bool
	// TagHead returns a code that nobody can make from the database alone, or "" if it has no secret for that.
	TagHead(size int64, root [32]byte) string
}

// signTimeout bounds the wait for the lock under which a late checkpoint is stored.
const signTimeout = 30 * time.Second

func (h head) isPending() bool { return h.tag != "" }

func (h head) root() ([32]byte, error) {
	tree, err := h.tree()
	if err != nil {
		return [32]byte{}, err
	}
	return rootOf(tree)
}

func (h head) checkTag(signer HeadSigner) error {
	root, err := h.root()
	if err != nil {
		return err
	}
	tagger, ok := signer.(HeadTagger)
	if !ok || !hmac.Equal([]byte(h.tag), []byte(tagger.TagHead(h.size, root))) {
		return errTampered("it is not signed yet, and this home's keys/head.key did not make its tag")
	}
	return nil
}

// sign returns the checkpoint for a pending head.
func (h head) sign(signer HeadSigner) ([]byte, error) {
	if err := h.checkTag(signer); err != nil {
		return nil, err
	}
	root, _ := h.root() // The check has done this once.
	return signer.SignHead(h.size, root)
}

// SignPending signs the head if it is pending.
func (l *Ledger) SignPending(ctx context.Context) error {
	h, err := readHead(l.Read(ctx), "")
	if err != nil || !h.isPending() {
		return err
	}
	signer, err := l.signer()
	if err != nil {
		return err
	}
	return l.signPending(ctx, h, signer)
}

func (l *Ledger) signer() (HeadSigner, error) {
	if l.Signer == nil {
		return nil, errors.New("the head of the log is not signed yet, and there is no key to sign it")
	}
	return l.Signer()
}

func (l *Ledger) signPending(ctx context.Context, h head, signer HeadSigner) error {
	signed, err := h.sign(signer)
	if err != nil {
		return err
	}
	err = l.Write(ctx, func(tx db.Session) error {
		current, err := readHead(tx, l.ForUpdate())
		if err != nil {
			return err
		}
		stored, _ := receipt.ParseCheckpoint([]byte(current.checkpoint)) // The first head has none.
		if !current.isPending() || stored.Size > h.size || current.size < h.size {
			return nil // Another process was quicker.
		}
		if current.tag == h.tag {
			current.tag = ""
		}
		return tx.Exec(`UPDATE log_head SET checkpoint = ?, tag = ?`, string(signed), current.tag)
	})
	if err == nil && l.Memory != nil {
		l.Memory.Remember(signed)
	}
	return err
}

// signCommitted signs the head that a transaction has just committed. A failure costs
// nothing but time: the receipts are durable, and whoever next needs the checkpoint signs it.
func (s *Tx) signCommitted() {
	if !s.extended || !s.head.isPending() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), signTimeout)
	defer cancel()
	_ = s.ledger.signPending(ctx, s.head, s.signer)
}

// checkpointFor returns a checkpoint of exactly this head, unless its tag is forged.
// An audit then finds that the head differs from the stored one.
func (l *Ledger) checkpointFor(h head) ([]byte, error) {
	if !h.isPending() {
		return []byte(h.checkpoint), nil
	}
	signer, err := l.signer()
	if err != nil {
		return nil, err
	}
	if err := h.checkTag(signer); err != nil {
		return []byte(h.checkpoint), nil //nolint:nilerr // The difference is the audit's answer.
	}
	return h.sign(signer)
}
