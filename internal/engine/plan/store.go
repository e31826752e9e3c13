package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A storedPlan is a row of plans, with its body.
type storedPlan struct {
	// Digest is its id in hex.
	Digest  string
	Created time.Time
	// Revision counts the changes that have been committed.
	Revision      int64
	Body, Journal []byte
	// Sealed is its held text, encrypted.
	Sealed []byte
}

// A storedStep is the journal's line for a step that has been started.
type storedStep struct {
	Number int
	Status string
	// Outcome is the id of its receipt, once it has ended.
	Outcome string
}

// addPlan stores a plan unless it is there already, with what the log says of it.
func (s *Service) addPlan(tx db.Session, f *File, h history, policy *trust.Policy) error {
	digest := digest(f.Plan.ID())
	if err := tx.Exec(`INSERT INTO plan_bodies (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING`, db.Unhex(digest), Canonical(File{Plan: f.Plan})); err != nil {
		return err
	}
	if err := s.putTexts(tx, digest, f.Held, false); err != nil {
		return err
	}
	added, err := tx.Count(`INSERT INTO plans (id, created, revision, journal) VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING`,
		db.Unhex(digest), time.Now().UnixMicro(), Canonical(s.reconcile(journal{}, &f.Plan, h, policy)))
	if err != nil || added == 0 {
		return err
	}
	return putSteps(tx, digest, slices.Collect(maps.Values(h.ended())))
}

func removePlan(tx db.Session, digest string) error {
	for _, rows := range []string{`plans WHERE id`, `plan_bodies WHERE id`, `plan_texts WHERE id`, `plan_steps WHERE plan`, `plan_notes WHERE plan`} {
		if err := tx.Exec(`DELETE FROM `+rows+` = ?`, db.Unhex(digest)); err != nil {
			return err
		}
	}
	return nil
}

func putSteps(tx db.Session, digest string, steps []storedStep) error {
	var rows []any
	for _, step := range steps {
		rows = append(rows, db.Unhex(digest), step.Number, step.Status, step.Outcome)
	}
	return tx.Insert(`INSERT INTO plan_steps (plan, step, status, outcome) VALUES (*)
		ON CONFLICT (plan, step) DO UPDATE SET status = excluded.status, outcome = excluded.outcome`, rows)
}

// readPlans returns up to limit of the plans whose digest starts with some hex
// digits, the newest first.
func readPlans(ctx context.Context, l *ledger.Ledger, digits string, limit int, withBody bool) (found []storedPlan, err error) {
	var p storedPlan
	var id []byte
	var created int64
	low, high := db.HexRange(digits)
	err = l.Read(ctx).Each(`SELECT id, created, revision, journal, (SELECT body FROM plan_bodies b WHERE b.id = p.id AND ? = 1),
		(SELECT sealed FROM plan_texts t WHERE t.id = p.id)
		FROM (SELECT * FROM plans WHERE id >= ? AND id <= ? ORDER BY created DESC, id LIMIT ?) p ORDER BY created DESC, id`,
		[]any{db.Flag(withBody), low, high, limit}, func() error {
			p.Digest = fmt.Sprintf("%x", id)
			p.Created = time.UnixMicro(created).UTC()
			found = append(found, p)
			return nil
		}, &id, &created, &p.Revision, &p.Journal, &p.Body, &p.Sealed)
	return found, err
}

// readSteps returns the steps of a plan that have been started, in order.
func readSteps(ctx context.Context, l *ledger.Ledger, digest string) (steps []storedStep, err error) {
	var step storedStep
	err = l.Read(ctx).Each(`SELECT step, status, outcome FROM plan_steps WHERE plan = ? ORDER BY step`, []any{db.Unhex(digest)},
		func() error { steps = append(steps, step); return nil }, &step.Number, &step.Status, &step.Outcome)
	return steps, err
}

// An update is committed whole or not at all.
type update struct {
	Digest string
	// Revision is the one that the change builds on.
	Revision int64
	// Journal is left as it is if nil.
	Journal []byte
	Steps   []storedStep
	Entries []*ledger.Entry
	Notes   []storedNote
	// Standing are the ids of receipts that must not have been replaced.
	Standing []string
	Work     jobs.Work
}

// Errors of [changePlan].
var (
	errMoved    = errors.New("another process changed the plan first")
	errReplaced = errors.New("a later receipt has replaced it")
)

// changePlan commits a change, unless another has been made since its revision.
func changePlan(ctx context.Context, l *ledger.Ledger, signer ledger.HeadSigner, c *update) error {
	return l.Update(ctx, signer, func(s *ledger.Tx) error {
		changed, err := s.Count(`UPDATE plans SET revision = revision + 1, journal = coalesce(?, journal) WHERE id = ? AND revision = ?`,
			c.Journal, db.Unhex(c.Digest), c.Revision)
		if err != nil {
			return err
		}
		if changed == 0 {
			return errMoved
		}
		replaced, err := s.AnyReplaced(c.Standing)
		if err != nil {
			return err
		}
		if replaced {
			return errReplaced
		}
		if err := putSteps(s.Session, c.Digest, c.Steps); err != nil {
			return err
		}
		if err := putNotes(s.Session, c.Digest, c.Notes); err != nil {
			return err
		}
		if _, err := s.Append(c.Entries...); err != nil {
			return err
		}
		return jobs.Commit(s.Session, c.Work)
	})
}
