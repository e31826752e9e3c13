package keyadmin

import (
	"context"
	"crypto"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Replacement is what became of a key.
type Replacement struct {
	Entry
	// Replacement is the key that took its place in this home, if it had one.
	Replacement string `json:"replacement,omitempty"`
	// Untrusted counts the receipts in the ledger that fall with it.
	Untrusted int64 `json:"untrusted"`
}

// replace gives a key that this home signs with a successor in its file, and
// waits until no process signs with the old one.
func (a *Admin) replace(ctx context.Context, old Entry) (successor string, err error) {
	if old.File == "" && a.Destination != "" {
		return "", fmt.Errorf("this home does not sign with %s, so nothing takes its place; leave out --to", old.Short())
	}
	if old.File == "" {
		return "", nil
	}
	err = a.installKey(old.File, func() (crypto.Signer, []byte, error) { return a.successor(ctx, old) }, func(private crypto.Signer) error {
		if old.IsLog() {
			successor, err = receipt.LogKey(old.Name, private)
			a.Policy.Logs = append(a.Policy.Logs, trust.Log{Key: successor})
			return err
		}
		key, err := trust.KeyOf(private)
		successor = key.String()
		a.Policy.Keys = append(a.Policy.Keys, trust.Signer{Key: key, Name: old.Name, Roles: old.Roles, Status: trust.StatusActive})
		return err
	})
	if err != nil {
		return "", err
	}
	// Every process then has the new key, and has committed what it signed with the old.
	time.Sleep(2 * keyring.Reload)
	return successor, nil
}

// successor makes the key that follows one of this home's.
func (a *Admin) successor(ctx context.Context, old Entry) (signer crypto.Signer, text []byte, err error) {
	if a.Destination == "" {
		signer, text, err = a.files.NextKey(ctx, old.File)
	} else {
		signer, text, err = a.files.NewKey(ctx, a.Destination)
	}
	if err != nil {
		return nil, nil, err
	}
	if a.isListed(signer) {
		return nil, nil, fmt.Errorf("the policy lists %s already; name another key, or leave out --to for a new one in the same place", keyring.Location(signer))
	}
	if old.IsLog() && keyring.Location(signer) != "" {
		err = a.files.CreateHeadKey()
	}
	return signer, text, err
}

func (a *Admin) isListed(signer crypto.Signer) bool {
	key, _ := trust.KeyOf(signer) // One that is refused matches none.
	return slices.ContainsFunc(List(a.files, a.Policy), func(e Entry) bool {
		asLog, _ := receipt.LogKey(e.Name, signer)
		return e.Key == key.String() || e.Key == asLog
	})
}

// finish saves the policy, and describes the key as it now is.
func (a *Admin) finish(c *Replacement) (err error) {
	if err := a.Save(); err != nil {
		return err
	}
	c.Entry, err = a.Find(c.Key)
	return err
}

// unfinished says how to go on if a key was replaced and no more.
func (c *Replacement) unfinished(command string, err error) error {
	if err == nil || c.Replacement == "" {
		return err
	}
	return fmt.Errorf("%w; the new key is in use, so finish with counterfoil key %s %s", err, command, c.Short())
}

// Rotate retires a key, and replaces it if this home signs with it. Its window
// ends a grace period after now, or after the latest time that its receipts claim.
// Receipts from the far future do not count for that, and become untrusted.
func (a *Admin) Rotate(ctx context.Context, l *ledger.Ledger, old Entry, grace time.Duration) (c *Replacement, err error) {
	switch {
	case old.IsLog():
		return nil, errors.New("a log key has no window to end; counterfoil key revoke replaces it, and leaves the history standing")
	case old.Status == trust.StatusRevoked:
		return nil, fmt.Errorf("%s is revoked; to replace its file, run counterfoil key revoke %[1]s again", old.Short())
	case old.Status == trust.StatusRetired && old.File == "":
		return nil, fmt.Errorf("%s is retired already", old.Short())
	}
	c = &Replacement{Entry: old}
	var latest time.Time
	var farAhead []time.Time
	visit := func(r *receipt.Receipt) {
		switch h := r.Header(); {
		case h.Issuer != old.Key:
			if a.signatures(r, old.Key) < a.Policy.MinSignatures && a.signatures(r, "") >= a.Policy.MinSignatures {
				c.Untrusted++
			}
		case keyring.IsFarAhead(h.Ended):
			farAhead = append(farAhead, h.Ended)
		case h.Ended.After(latest):
			latest = h.Ended
		}
	}
	next, err := a.scan(ctx, l, 0, visit)
	if err != nil {
		return nil, err
	}
	if c.Untrusted > 0 {
		return nil, fmt.Errorf("a retired key does not count as a co-signer, so %d in the ledger would become untrusted; docs/operating/keys.md says how to replace one", c.Untrusted)
	}
	if c.Replacement, err = a.replace(ctx, old); err != nil {
		return nil, err
	}
	// From here on it is quick, and better finished than interrupted.
	if _, err = a.scan(context.WithoutCancel(ctx), l, next, visit); err != nil {
		return nil, c.unfinished("rotate", err)
	}
	if now := time.Now(); now.After(latest) {
		latest = now
	}
	signer := &a.Policy.Keys[old.index]
	signer.Status = trust.StatusRetired
	// A window that has ended already stays as it is.
	if end := latest.Add(grace).UTC().Truncate(time.Second).Add(time.Second); signer.NotAfter.IsZero() || end.Before(signer.NotAfter) {
		signer.NotAfter = end
	}
	for _, ended := range farAhead {
		if !signer.Covers(ended) {
			c.Untrusted++
		}
	}
	if signer.LoggedThrough == nil {
		if err := a.PinRetired(context.WithoutCancel(ctx), l, signer.Key); err != nil {
			return nil, c.unfinished("rotate", err)
		}
	}
	return c, c.unfinished("rotate", a.finish(c))
}

// Revoke ends the trust in a key, and replaces it if this home signs with it. The
// log as of kept stays trusted, or as of now if that is nil. A pin only ever
// moves back.
func (a *Admin) Revoke(ctx context.Context, l *ledger.Ledger, old Entry, kept *receipt.Checkpoint) (c *Replacement, err error) {
	if old.Status == trust.StatusRevoked && kept != nil && (old.TrustedThrough == nil || kept.Size > old.TrustedThrough.Size) {
		return nil, fmt.Errorf("%s is revoked already, and that checkpoint would trust more of what it signed", old.Short())
	}
	c = &Replacement{Entry: old}
	if c.Replacement, err = a.replace(ctx, old); err != nil {
		return nil, err
	}
	// Nothing is allowed to stop a revocation that has begun.
	pin := old.TrustedThrough
	if kept != nil || old.Status != trust.StatusRevoked {
		if pin, err = a.pin(context.WithoutCancel(ctx), l, kept); err != nil {
			return nil, c.unfinished("revoke", err)
		}
	}
	if old.IsLog() {
		a.Policy.Logs[old.index].Status, a.Policy.Logs[old.index].TrustedThrough = trust.StatusRevoked, pin
	} else {
		a.Policy.Keys[old.index].Status, a.Policy.Keys[old.index].TrustedThrough = trust.StatusRevoked, pin
		a.Policy.Keys[old.index].LoggedThrough = nil
	}
	if err := a.finish(c); err != nil {
		return nil, c.unfinished("revoke", err)
	}
	if err := a.followUp(ctx, l, c, kept); err != nil {
		return c, fmt.Errorf("the key is revoked, but %w", err)
	}
	return c, nil
}

// pin returns nil for a log that is still empty.
func (a *Admin) pin(ctx context.Context, l *ledger.Ledger, kept *receipt.Checkpoint) (*trust.Pin, error) {
	if kept == nil {
		// An earlier checkpoint would leave out honest receipts for good.
		if err := l.SignPending(ctx); err != nil {
			return nil, fmt.Errorf("the head of the log cannot be pinned: %w", err)
		}
		signed, err := l.Checkpoint(ctx)
		if errors.Is(err, ledger.ErrEmpty) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		head, err := verify.Checkpoint(signed, a.Policy)
		if err != nil {
			return nil, fmt.Errorf("the head of the log cannot be pinned: %w; give a kept one with --checkpoint", err)
		}
		kept = &head
	}
	return &trust.Pin{Size: kept.Size, Root: hex.EncodeToString(kept.Root[:])}, nil
}

// A successorLog takes over a head that the revoked key signed.
type successorLog struct{ *keyring.Keys }

func (s successorLog) CheckHead(signed []byte) (receipt.Checkpoint, error) {
	return verify.Checkpoint(signed, s.Policy)
}

// followUp has the head signed by the new log key, or counts the receipts that fall.
func (a *Admin) followUp(ctx context.Context, l *ledger.Ledger, c *Replacement, kept *receipt.Checkpoint) error {
	if kept != nil {
		if err := l.Extends(ctx, kept.Size, kept.Root); err != nil {
			return err
		}
	}
	if c.IsLog() {
		keys, err := a.files.ReadKeys()
		if err != nil {
			return err
		}
		return l.SignAgain(ctx, successorLog{keys})
	}
	var pinned, from int64
	if c.TrustedThrough != nil {
		pinned = c.TrustedThrough.Size
	}
	if a.Policy.MinSignatures == 1 {
		from = pinned // Only a co-signature can fall below the pin.
	}
	seq := from
	_, err := a.scan(ctx, l, from, func(r *receipt.Receipt) {
		for _, key := range r.Signers() {
			if issued := r.Header().Issuer == c.Key; key.String() == c.Key && (issued && seq >= pinned || !issued && a.signatures(r, "") < a.Policy.MinSignatures) {
				c.Untrusted++
			}
		}
		seq++
	})
	return err
}
