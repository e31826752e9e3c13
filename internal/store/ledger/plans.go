package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Plan is the stored state of one. Only package plan reads its JSON.
type Plan struct {
	// Digest is its id in hex.
	Digest  string
	Created time.Time
	// Revision counts the changes that have been committed.
	Revision      int64
	Body, Journal []byte
}

// A PlanStep is the journal's line for a step that has been started.
type PlanStep struct {
	Number int
	Status string
	// Outcome is the id of its receipt, once it has ended.
	Outcome string
}

// AddPlan stores a plan unless it is there already.
func (l *Ledger) AddPlan(ctx context.Context, p *Plan) error {
	return l.write(ctx, func(tx session) error {
		if err := tx.exec(`INSERT INTO plan_bodies (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING`, unhex(p.Digest), p.Body); err != nil {
			return err
		}
		return tx.exec(`INSERT INTO plans (id, created, revision, journal) VALUES (?, ?, 0, ?) ON CONFLICT DO NOTHING`,
			unhex(p.Digest), p.Created.UnixMicro(), p.Journal)
	})
}

// Plans returns up to limit of the plans whose digest starts with some hex
// digits, the newest first.
func (l *Ledger) Plans(ctx context.Context, digits string, limit int) (found []Plan, err error) {
	var p Plan
	var id []byte
	var created int64
	low, high := hexRange(digits)
	err = l.read(ctx).each(`SELECT id, created, revision, journal, (SELECT body FROM plan_bodies b WHERE b.id = p.id)
		FROM (SELECT * FROM plans WHERE id >= ? AND id <= ? ORDER BY created DESC, id LIMIT ?) p ORDER BY created DESC, id`,
		[]any{low, high, limit}, func() error {
			p.Digest = fmt.Sprintf("%x", id)
			p.Created = time.UnixMicro(created).UTC()
			found = append(found, p)
			return nil
		}, &id, &created, &p.Revision, &p.Journal, &p.Body)
	return found, err
}

// hexRange returns the least and the greatest digest that start with some digits.
func hexRange(digits string) (low, high []byte) {
	padded := func(digit string) []byte { return unhex((digits + strings.Repeat(digit, 64))[:64]) }
	return padded("0"), padded("f")
}

// PlanSteps returns the steps of a plan that have been started, in order.
func (l *Ledger) PlanSteps(ctx context.Context, digest string) (steps []PlanStep, err error) {
	var step PlanStep
	err = l.read(ctx).each(`SELECT step, status, outcome FROM plan_steps WHERE plan = ? ORDER BY step`, []any{unhex(digest)},
		func() error { steps = append(steps, step); return nil }, &step.Number, &step.Status, &step.Outcome)
	return steps, err
}

// A PlanChange is committed whole or not at all.
type PlanChange struct {
	Digest string
	// Revision is the one that the change builds on.
	Revision int64
	// Journal and Step are left as they are if nil.
	Journal []byte
	Step    *PlanStep
	Entries []*Entry
	// Standing is the id of a receipt that must not have been replaced, if any.
	Standing string
	Work     Work
}

// Errors of [Ledger.ChangePlan].
var (
	ErrPlanMoved = errors.New("another process changed the plan first")
	ErrReplaced  = errors.New("a later receipt has replaced it")
)

// ChangePlan commits a change, unless another has been made since its revision.
func (l *Ledger) ChangePlan(ctx context.Context, notary Notary, c *PlanChange) error {
	return l.sequenced(ctx, notary, func(s *sequencer) error {
		changed, err := s.tx.count(`UPDATE plans SET revision = revision + 1, journal = coalesce(?, journal) WHERE id = ? AND revision = ?`,
			c.Journal, unhex(c.Digest), c.Revision)
		if err != nil {
			return err
		}
		if changed == 0 {
			return ErrPlanMoved
		}
		if replacedBy, err := citing(s.tx, []string{c.Standing}, termAmends, termSupersedes); err != nil {
			return err
		} else if len(replacedBy) > 0 {
			return ErrReplaced
		}
		if step := c.Step; step != nil {
			err := s.tx.exec(`INSERT INTO plan_steps (plan, step, status, outcome) VALUES (?, ?, ?, ?)
				ON CONFLICT (plan, step) DO UPDATE SET status = excluded.status, outcome = excluded.outcome`,
				unhex(c.Digest), step.Number, step.Status, step.Outcome)
			if err != nil {
				return err
			}
		}
		if _, err := s.append(c.Entries); err != nil {
			return err
		}
		return recordWork(s.tx, c.Work)
	})
}
