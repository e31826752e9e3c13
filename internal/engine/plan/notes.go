package plan

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// Dismissal is the key of the note that took a plan's leftover work off the queue.
const Dismissal = "dismissal"

// A Note is what someone wrote about a plan. No receipt holds it.
type Note struct {
	Author  string
	Written time.Time
	// Text is empty if it has been erased, or cannot be decrypted.
	Text string
	// Proof is the opening that ties a reason to its decision.
	Proof []byte
}

type storedNote struct {
	about, author string
	sealed        []byte
}

func (s *Service) noteBox(r *Record, about string) (vault.Box, error) {
	keys, err := s.Keyring.Keys()
	if err != nil {
		return vault.Box{}, err
	}
	return vault.New(keys.Commitment, "plan's note key", r.ID+" "+about), nil
}

func (s *Service) sealNote(r *Record, about, author string, content []byte) (storedNote, error) {
	box, err := s.noteBox(r, about)
	if err != nil {
		return storedNote{}, err
	}
	return storedNote{about, author, box.Seal(content)}, nil
}

func (s *Service) sealReason(r *Record, author string, decision *receipt.Receipt, reason *receipt.Opening) (storedNote, error) {
	if err := decision.CheckOpening(reason); err != nil {
		return storedNote{}, fmt.Errorf("that is not the proof of this decision's reason: %w", err)
	}
	proof, err := reason.Marshal()
	if err != nil {
		return storedNote{}, err
	}
	return s.sealNote(r, decision.ID(), author, proof)
}

func putNotes(tx db.Session, digest string, notes []storedNote) error {
	var rows []any
	for _, note := range notes {
		rows = append(rows, db.Unhex(digest), note.about, db.Text(note.author), time.Now().UnixMicro(), note.sealed)
	}
	return tx.Insert(`INSERT INTO plan_notes (plan, about, author, written, sealed) VALUES (*) ON CONFLICT DO NOTHING`, rows)
}

func eraseNotes(tx db.Session, digest string) error {
	return tx.Erasing(func() error {
		return tx.Exec(`UPDATE plan_notes SET sealed = ? WHERE plan = ?`, []byte{}, db.Unhex(digest))
	})
}

// Notes returns the reasons for a plan's decisions by their ids, and its [Dismissal].
func (s *Service) Notes(ctx context.Context, r *Record) (map[string]Note, error) {
	notes := map[string]Note{}
	var stored storedNote
	var written int64
	err := s.Ledger.Read(ctx).Each(`SELECT about, author, written, sealed FROM plan_notes WHERE plan = ?`, []any{db.Unhex(digest(r.ID))}, func() error {
		box, err := s.noteBox(r, stored.about)
		if err != nil {
			return err
		}
		note := Note{Author: stored.author, Written: time.UnixMicro(written).UTC()}
		content, _ := box.Open(stored.sealed) // What is erased or damaged has no text.
		if stored.about == Dismissal {
			note.Text = string(content)
		} else if reason, err := receipt.ParseOpening(content); err == nil {
			note.Text, note.Proof = string(reason.Value), content
		}
		notes[stored.about] = note
		return nil
	}, &stored.about, &stored.author, &written, &stored.sealed)
	return notes, err
}

// Dismiss notes that what a plan left undone is dealt with elsewhere. It changes no
// outcome, and the first dismissal stays.
func (s *Service) Dismiss(ctx context.Context, id, author, why string) error {
	if strings.TrimSpace(why) == "" {
		return Refusef("reason-required", "say what became of the work that is left")
	}
	return s.change(ctx, id, func(r *Record) error {
		if r.State != Finished && r.State != Superseded {
			return Refusef("not-finished", "the plan is %s, and only one that has ended can be taken off the queue", r.State)
		}
		note, err := s.sealNote(r, Dismissal, author, []byte(why))
		if err != nil {
			return err
		}
		return s.commit(ctx, r, update{Notes: []storedNote{note}})
	})
}
