package plan

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
)

func (s *Service) box(digest string) (vault.Box, error) {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return vault.Box{}, err
	}
	return vault.New(keys.Commitment, "plan's text key", digest), nil
}

// putTexts stores a plan's held text, encrypted. Unless replace is set, what is there
// stays, and so does an erasure.
func (s *Service) putTexts(tx db.Session, digest string, held map[string]Held, replace bool) error {
	box, err := s.box(digest)
	if err != nil {
		return err
	}
	sealed, conflict := []byte{}, `DO NOTHING`
	if len(held) > 0 {
		sealed = box.Seal(Canonical(held))
	}
	if replace {
		conflict = `DO UPDATE SET sealed = excluded.sealed`
	}
	return tx.Exec(`INSERT INTO plan_texts (id, sealed) VALUES (?, ?) ON CONFLICT (id) `+conflict, db.Unhex(digest), sealed)
}

func (s *Service) openTexts(row *storedPlan) (held map[string]Held, err error) {
	box, err := s.box(row.Digest)
	if err != nil {
		return nil, err
	}
	content, err := box.Open(row.Sealed)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(content, &held)
	return held, err
}

func (s *Service) textDamaged(row *storedPlan) bool {
	if len(row.Sealed) == 0 || s.Keyring == nil {
		return false
	}
	_, err := s.openTexts(row)
	return errors.Is(err, vault.ErrDamaged)
}

// heldText returns the text of a stored plan, or nil if it is gone.
func (s *Service) heldText(ctx context.Context, row *storedPlan, f *File) (map[string]Held, error) {
	if store, ok := s.Executors[f.Plan.Kind].(TextStore); ok {
		return store.Kept(ctx, idPrefix+row.Digest)
	}
	if len(row.Sealed) == 0 || s.Keyring == nil {
		return f.Held, nil
	}
	held, err := s.openTexts(row)
	if errors.Is(err, vault.ErrDamaged) {
		return nil, nil // The plan can still be listed, and doctor names the damage.
	}
	return held, err
}

// Erase removes a plan's held text, and the notes on it, for good. A plan that has not started can then never run.
func (s *Service) Erase(ctx context.Context, id string) error {
	err := s.change(ctx, id, func(r *Record) error {
		if _, ok := s.Executors[r.Plan.Kind].(TextStore); ok {
			erased := errors.New("a held call's arguments erase themselves when proxy.hold has passed; only what reviewers wrote has been erased now")
			err := s.Ledger.Write(ctx, func(tx db.Session) error { return eraseNotes(tx, digest(r.ID)) })
			return cmp.Or(err, s.Ledger.Scrub(ctx, false), erased)
		}
		if r.State == Running {
			return Refusef("not-finished", "the plan is running and needs its text; apply it to its end first")
		}
		if r.Run == nil && r.journal.Closed == nil {
			if err := s.close(ctx, r, Refusef("plan-changed", "the plan's text was erased; make a new plan")); err != nil {
				return err
			}
		}
		return s.Ledger.Write(ctx, func(tx db.Session) error {
			if err := eraseNotes(tx, digest(r.ID)); err != nil {
				return err
			}
			return tx.Erasing(func() error { return s.putTexts(tx, digest(r.ID), nil, true) })
		})
	})
	if err != nil {
		return err
	}
	return s.Ledger.Scrub(ctx, false)
}

// Upgrade encrypts the text that earlier releases stored in clear.
func (s *Service) Upgrade(ctx context.Context) error {
	var ids [][]byte
	var id []byte
	err := s.Ledger.Read(ctx).Each(`SELECT id FROM plan_bodies b WHERE NOT EXISTS (SELECT 1 FROM plan_texts t WHERE t.id = b.id)`, nil,
		func() error { ids = append(ids, id); return nil }, &id)
	if err != nil || len(ids) == 0 {
		return err
	}
	for _, id := range ids {
		err := s.Ledger.Write(ctx, func(tx db.Session) error {
			return tx.Erasing(func() error { return s.encryptBody(tx, id) })
		})
		if err != nil {
			return fmt.Errorf("cannot encrypt the text of %s%x: %w", idPrefix, id, err)
		}
	}
	// Another reader's copy in the journal is overwritten as the ledger goes on.
	if err := s.Ledger.Scrub(ctx, false); !errors.Is(err, db.ErrStillInJournal) {
		return err
	}
	return nil
}

func (s *Service) encryptBody(tx db.Session, id []byte) error {
	var body []byte
	if _, err := tx.Row(`SELECT body FROM plan_bodies WHERE id = ?`, []any{id}, &body); err != nil {
		return err
	}
	f, damaged := ParseFile(body)
	if damaged != nil {
		return s.putTexts(tx, hex.EncodeToString(id), nil, false) // doctor names it.
	}
	if err := s.putTexts(tx, hex.EncodeToString(id), f.Held, false); err != nil {
		return err
	}
	return tx.Exec(`UPDATE plan_bodies SET body = ? WHERE id = ?`, Canonical(File{Plan: f.Plan}), id)
}
