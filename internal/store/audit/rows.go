package audit

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// withoutPins returns the policy for a receipt that is in the log, and below
// its issuer's pin if that key is revoked.
func withoutPins(policy *trust.Policy) *trust.Policy {
	lax := *policy
	lax.RequireLog = false
	lax.Keys = slices.Clone(policy.Keys)
	for i := range lax.Keys {
		if lax.Keys[i].Status == trust.StatusRevoked {
			lax.Keys[i].Status = trust.StatusRetired // Like a revoked key, it does not count as a co-signer.
		}
	}
	return &lax
}

// A stretch is the check of the receipts from one position up to another.
type stretch struct {
	*auditor
	from, before int64
	log          *logCheck
	index        *indexCheck
	// lookup is set if the index rows are fetched by their terms, and not by a scan.
	lookup *termLookup
	// withheld are the receipts that lack items, and recorded those that a record of
	// pruning names. Both count from the start of the stretch.
	withheld, recorded ledger.PositionSet
}

func (a *auditor) newStretch(from, before int64, index *indexCheck) (*stretch, error) {
	log := &logCheck{auditor: a, from: from, tree: ranges.NewEmptyRange(0), damaged: -1}
	return &stretch{auditor: a, from: from, before: before, log: log, index: index}, a.appendStored(log.tree, from)
}

// A checkedRow is what can be told of a row on its own.
type checkedRow struct {
	seq    int64
	id     string
	damage error
	result verify.Result
	// receipt is nil if the row is not intact, and the rest is then not set.
	receipt *receipt.Receipt
	wrong   []string
	terms   []ledger.IndexRow
	sum     uint64
}

func (s *stretch) checkRow(row *ledger.StoredRow) checkedRow {
	c := checkedRow{seq: row.Seq, id: row.ID, damage: row.Damage, result: s.inLog.Receipt(row.Body)}
	c.receipt = c.result.Receipt
	if c.result.Verdict == verify.Untrusted {
		c.receipt, _ = receipt.Parse(row.Body) // An untrusted receipt is intact.
	}
	if c.receipt != nil {
		c.wrong = row.WrongColumns(c.receipt)
		c.terms = ledger.IndexRowsOf(c.receipt, row.Seq)
		c.sum = s.index.sum(c.terms...)
	}
	return c
}

func (s *stretch) checkRows() error {
	queue := ordered.New(s.checkRow, s.noteRow)
	for from := s.from; ; {
		page, err := s.ledger.StoredRows(s.ctx, from, s.before)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, row := range page {
			if s.Gentle {
				err = s.noteRow(s.checkRow(row))
			} else {
				err = queue.Add(row, len(row.Body))
			}
			if err != nil {
				return err
			}
		}
		from = page[len(page)-1].Seq + 1
		s.Read += int64(len(page))
		if s.Progress != nil {
			s.Progress(len(page))
		}
		if err := s.rest(); err != nil {
			return err
		}
	}
	if err := queue.Flush(); err != nil {
		return err
	}
	if err := s.noteMissing(s.before); err != nil {
		return err
	}
	return s.log.finish()
}

// noteMissing accounts for the positions before this one that had no row.
func (s *stretch) noteMissing(before int64) error {
	switch from := s.log.size(); before - from {
	case 0:
	case 1:
		s.Problems.add("row-deleted", "the receipt at position %d has been deleted", from)
	default:
		s.Problems.add("row-deleted", "the receipts at positions %d to %d have been deleted", from, before-1)
	}
	for s.log.size() < before {
		s.index.skip(s.log.size())
		if err := s.log.add("", true); err != nil {
			return err
		}
	}
	return nil
}

func (s *stretch) noteRow(row checkedRow) error {
	if err := s.noteMissing(row.seq); err != nil {
		return err
	}
	edited := row.receipt == nil || len(row.wrong) > 0
	switch {
	case row.damage != nil:
		s.Problems.add("row-edited", "the receipt at position %d (%.76s) has been edited: %v", row.seq, row.id, row.damage)
	case row.receipt == nil:
		s.Problems.add("row-edited", "the receipt at position %d (%.76s) has been edited: %s", row.seq, row.id, row.result.Reasons[0])
	case edited:
		s.Problems.add("row-edited", "the row at position %d (%.76s) has been edited: its receipt does not give its %s", row.seq, row.id, strings.Join(row.wrong, ", "))
	default:
		s.index.expect(row.seq, row.sum, len(row.terms))
		if row.receipt.Shown() < row.receipt.Header().Size {
			s.withheld.Add(row.seq - s.from)
		}
		s.judge(row)
		pruned, err := s.prunedBy(row.result)
		if err != nil {
			return err
		}
		s.noteRecorded(pruned)
		if s.lookup != nil {
			s.lookup.add(row.terms)
		}
	}
	if edited {
		s.index.skip(row.seq)
	}
	if s.lookup != nil && s.lookup.full() {
		if err := s.lookUpTerms(row.seq + 1); err != nil {
			return err
		}
	}
	return s.log.add(row.id, edited)
}

// judge reports an intact receipt that an auditor would find untrusted.
func (a *auditor) judge(row checkedRow) {
	const untrusted = "the receipt at position %d (%s) is untrusted: "
	for _, key := range row.receipt.Signers() {
		signer := a.policy.Signer(key)
		// A rotation leaves a receipt from the far future outside the window, and nothing can mend that.
		if h := row.receipt.Header(); signer != nil && signer.Status == trust.StatusRetired && key.String() == h.Issuer && !h.Ended.Before(signer.NotAfter) {
			a.Revoked.add("outside-key-window", untrusted+"it is dated after its key %q was retired", row.seq, row.id, signer.Name)
			return
		}
		if signer == nil || signer.Status != trust.StatusRevoked {
			continue
		}
		issued := key.String() == row.receipt.Header().Issuer
		if pin := signer.TrustedThrough; issued && (pin == nil || row.seq >= pin.Size) {
			a.Revoked.add("key-revoked", untrusted+"its key %q is revoked, and no pin covers it", row.seq, row.id, signer.Name)
			return
		}
		if !issued && row.result.Verdict != verify.Valid && row.result.Reasons[0].Code == "too-few-signatures" {
			a.Revoked.add("cosigner-revoked", untrusted+"its co-signer %q is revoked", row.seq, row.id, signer.Name)
			return
		}
	}
	if row.result.Verdict != verify.Valid {
		a.Problems.add(row.result.Reasons[0].Code, untrusted+"%s", row.seq, row.id, row.result.Reasons[0].Detail)
	}
}
