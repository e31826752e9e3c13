package plan

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Difference is one way in which a table is not what the log says.
type Difference struct {
	Detail string
	Mend   func(db.Session) error
}

// Derive offers tables that follow from plans' receipts, given what compares them with
// the log. A comparison is made again if any plan changed while it ran.
func (s *Service) Derive(name string, tables []string, compare func(context.Context) ([]Difference, error)) audit.Derived {
	return audit.Derived{
		Name: name, Tables: tables,
		Check: func(ctx context.Context, differs func(string)) error { return s.check(ctx, compare, differs) },
		Repair: func(ctx context.Context) error {
			return s.whenSettled(ctx, compare, func(found []Difference, unchanged func(db.Session) error) error {
				return s.mend(ctx, found, unchanged)
			})
		},
	}
}

func (s *Service) check(ctx context.Context, compare func(context.Context) ([]Difference, error), differs func(string)) error {
	return s.whenSettled(ctx, compare, func(found []Difference, unchanged func(db.Session) error) error {
		if err := unchanged(s.Ledger.Read(ctx)); err != nil {
			return err
		}
		for _, d := range found {
			differs(d.Detail)
		}
		return nil
	})
}

func (s *Service) whenSettled(ctx context.Context, compare func(context.Context) ([]Difference, error), use func([]Difference, func(db.Session) error) error) error {
	logIndexes.Remove(s.Ledger) // It may have been read through an index that has since been repaired.
	for {
		before, err := countChanges(s.Ledger.Read(ctx))
		if err != nil {
			return err
		}
		found, err := compare(ctx)
		if err != nil || len(found) == 0 {
			return err
		}
		err = use(found, func(tx db.Session) error {
			after, err := countChanges(tx)
			if err != nil || after == before {
				return err
			}
			return errMoved
		})
		if !errors.Is(err, errMoved) {
			return err
		}
	}
}

// mend holds the log's lock, as every change to a plan does.
func (s *Service) mend(ctx context.Context, found []Difference, unchanged func(db.Session) error) error {
	if s.Keyring == nil {
		return errors.New("that needs the home's private keys")
	}
	keys, err := s.Keyring.Keys()
	if err != nil {
		return err
	}
	return s.Ledger.Update(ctx, keys, func(tx *ledger.Tx) error {
		if err := unchanged(tx.Session); err != nil {
			return err
		}
		for _, d := range found {
			if err := d.Mend(tx.Session); err != nil {
				return err
			}
		}
		return nil
	})
}

func countChanges(tx db.Session) (n int64, err error) {
	_, err = tx.Row(`SELECT CAST(coalesce(sum(revision + 1), 0) AS BIGINT) FROM plans`, nil, &n)
	return n, err
}

// Derived offers the tables of plans. The log has a plan's digest and not its body, so a
// body is checked against its id, and is stored again when the same request is made.
func (s *Service) Derived() audit.Derived {
	d := s.Derive("plans", []string{"plans", "plan_bodies", "plan_steps", "plan_texts"}, func(ctx context.Context) ([]Difference, error) {
		return s.compareWhere(ctx, `1 = 1`)
	})
	d.CheckShare = func(ctx context.Context, share audit.Share, differs func(string)) error {
		return s.check(ctx, func(ctx context.Context) ([]Difference, error) { return s.compareShare(ctx, share) }, differs)
	}
	return d
}

func (s *Service) compareShare(ctx context.Context, share audit.Share) (found []Difference, err error) {
	if !share.IsNew() {
		where, args := share.Hashes(`id`)
		return s.compareWhere(ctx, where, args...)
	}
	named := map[string]bool{}
	for _, kind := range []string{dbom.KindApproval, dbom.KindOutcome} {
		records := s.Ledger.Records(ctx, ledger.Filter{Kind: kind, FromSeq: share.From, BeforeSeq: &share.Before})
		err := ledger.EachParsed(records, func(_ int64, r *receipt.Receipt) error {
			named[digest(cmp.Or(statement.ReadApproval(r.Header()).Plan, statement.ReadOutcome(r.Header()).Plan))] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	ids := db.Keys(slices.Sorted(maps.Keys(named)), func(digest string) any { return db.Unhex(digest) })
	err = db.In(`id IN (*)`, ids, func(where string, ids []any) error {
		differences, err := s.compareWhere(ctx, where, ids...)
		found = append(found, differences...)
		return err
	})
	return found, err
}

// compareWhere compares the stored plans whose id meets a condition.
func (s *Service) compareWhere(ctx context.Context, where string, args ...any) (found []Difference, err error) {
	policy, err := s.policy()
	if err != nil {
		return nil, err
	}
	var digests []string
	var id []byte
	err = s.Ledger.Read(ctx).Each(`SELECT id FROM plans WHERE `+where+` UNION SELECT id FROM plan_bodies WHERE `+where, slices.Concat(args, args),
		func() error { digests = append(digests, hex.EncodeToString(id)); return nil }, &id)
	if err != nil {
		return nil, err
	}
	for _, digest := range digests {
		differences, err := s.comparePlan(ctx, digest, policy)
		if err != nil {
			return nil, err
		}
		found = append(found, differences...)
	}
	return found, nil
}

func (s *Service) comparePlan(ctx context.Context, digest string, policy *trust.Policy) (found []Difference, err error) {
	row, id := storedPlan{Digest: digest}, idPrefix+digest
	_, err = s.Ledger.Read(ctx).Row(`SELECT body, (SELECT journal FROM plans p WHERE p.id = b.id), (SELECT sealed FROM plan_texts t WHERE t.id = b.id)
		FROM plan_bodies b WHERE id = ?`, []any{db.Unhex(digest)}, &row.Body, &row.Journal, &row.Sealed)
	if err != nil {
		return nil, err
	}
	f, damaged := ParseFile(row.Body)
	if damaged != nil || f.Plan.ID() != id {
		remove := func(tx db.Session) error { return removePlan(tx, digest) }
		return []Difference{{"the body of " + id + " is missing or is not the one that has this id", remove}}, nil //nolint:nilerr // Damage is a difference to report.
	}
	if s.textDamaged(&row) {
		erase := func(tx db.Session) error { return s.putTexts(tx, digest, nil, true) }
		found = append(found, Difference{"the text of " + id + " cannot be decrypted", erase})
	}
	h, err := historyOf(ctx, s.Ledger, id)
	if err != nil {
		return nil, err
	}
	var stored journal
	unreadable := json.Unmarshal(row.Journal, &stored) != nil
	want := s.reconcile(h.supported(stored), &f.Plan, h, policy)
	if unreadable || !bytes.Equal(Canonical(stored), Canonical(want)) {
		found = append(found, Difference{"the stored state of " + id + " is not what its decisions and outcomes in the log say", func(tx db.Session) error {
			return tx.Exec(`INSERT INTO plans (id, created, revision, journal) VALUES (?, ?, 1, ?)
				ON CONFLICT (id) DO UPDATE SET revision = plans.revision + 1, journal = excluded.journal`, db.Unhex(digest), h.since().UnixMicro(), Canonical(want))
		}})
	}
	steps, err := s.compareSteps(ctx, digest, h)
	return append(found, steps...), err
}

// supported takes out of a journal an ending that the log would have, and does not.
func (h history) supported(j journal) journal {
	if j.rejected() && h.rejection() == nil {
		j.Closed = nil
	}
	if steps, _ := h.run(); j.Run != nil && j.Run.Finished && len(steps) == 0 {
		j.Run = nil
	}
	return j
}

// since stands in for when a plan was made.
func (h history) since() time.Time {
	if len(h.decisions) == 0 {
		return time.Now()
	}
	return h.decisions[0].receipt.Header().Started
}

func (s *Service) compareSteps(ctx context.Context, digest string, h history) ([]Difference, error) {
	lines, err := readSteps(ctx, s.Ledger, digest)
	if err != nil {
		return nil, err
	}
	stored, want := map[int]storedStep{}, h.withStarted(lines)
	for _, line := range lines {
		stored[line.Number] = line
	}
	if maps.Equal(stored, want) {
		return nil, nil
	}
	return []Difference{{fmt.Sprintf("the stored steps of %s%s are not what its outcomes in the log say", idPrefix, digest), func(tx db.Session) error {
		return putSteps(tx, digest, slices.Collect(maps.Values(want)))
	}}}, nil
}
