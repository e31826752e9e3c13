package audit

import (
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/internal/store/retention"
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

// A checkedRow is what can be told of a row on its own.
type checkedRow struct {
	seq    int64
	id     string
	result verify.Result
	// receipt is nil if the row is not intact, and the rest is then not set.
	receipt *receipt.Receipt
	wrong   []string
	index   uint64
}

func (a *auditor) checkRow(row *ledger.StoredRow) checkedRow {
	c := checkedRow{seq: row.Seq, id: row.ID, result: verify.Receipt(row.Body, a.inLog)}
	c.receipt = c.result.Receipt
	if c.result.Verdict == verify.Untrusted {
		c.receipt, _ = receipt.Parse(row.Body) // An untrusted receipt is intact.
	}
	if c.receipt != nil {
		c.wrong = row.WrongColumns(c.receipt)
		c.index = a.index.sum(ledger.IndexRowsOf(c.receipt, row.Seq)...)
	}
	return c
}

func (a *auditor) checkRows() error {
	queue := ordered.New(a.checkRow, a.noteRow)
	for from := int64(0); ; {
		page, err := a.ledger.StoredRows(a.ctx, from, a.Receipts)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for _, row := range page {
			if a.Gentle {
				err = a.noteRow(a.checkRow(row))
			} else {
				err = queue.Add(row, len(row.Body))
			}
			if err != nil {
				return err
			}
		}
		from = page[len(page)-1].Seq + 1
		if a.Progress != nil {
			a.Progress(len(page))
		}
		if err := a.rest(); err != nil {
			return err
		}
	}
	if err := queue.Flush(); err != nil {
		return err
	}
	return a.noteMissing(a.Receipts)
}

// noteMissing accounts for the positions before this one that had no row.
func (a *auditor) noteMissing(before int64) error {
	switch from := a.log.size(); before - from {
	case 0:
	case 1:
		a.Problems.add("row-deleted", "the receipt at position %d has been deleted", from)
	default:
		a.Problems.add("row-deleted", "the receipts at positions %d to %d have been deleted", from, before-1)
	}
	for a.log.size() < before {
		a.index.skip(a.log.size())
		if err := a.log.add("", true); err != nil {
			return err
		}
	}
	return nil
}

func (a *auditor) noteRow(row checkedRow) error {
	if err := a.noteMissing(row.seq); err != nil {
		return err
	}
	edited := row.receipt == nil || len(row.wrong) > 0
	switch {
	case row.receipt == nil:
		a.Problems.add("row-edited", "the receipt at position %d (%.76s) has been edited: %s", row.seq, row.id, row.result.Reasons[0])
	case edited:
		a.Problems.add("row-edited", "the row at position %d (%.76s) has been edited: its receipt does not give its %s", row.seq, row.id, strings.Join(row.wrong, ", "))
	default:
		a.index.expect(row.seq, row.index)
		if row.receipt.Shown() < row.receipt.Header().Size {
			a.withheld.Add(row.seq)
		}
		a.judge(row)
		if _, err := a.notePruning(row.result); err != nil {
			return err
		}
	}
	if edited {
		a.index.skip(row.seq)
	}
	return a.log.add(row.id, edited)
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

// notePruning returns the audited positions that a valid record of pruning names.
func (a *auditor) notePruning(result verify.Result) (map[string]int64, error) {
	if result.Receipt == nil {
		return nil, nil
	}
	ids := retention.Named(result.Receipt)
	if len(ids) == 0 {
		return nil, nil
	}
	positions, err := a.ledger.PositionsOf(a.ctx, a.Receipts, ids...)
	for _, seq := range positions {
		a.recorded.Add(seq)
	}
	return positions, err
}

// excuseNewPrunings reads what was logged during the audit. A receipt that was
// pruned meanwhile may have been seen whole and its index rows gone.
func (a *auditor) excuseNewPrunings() error {
	for record, err := range a.ledger.Records(a.ctx, ledger.Filter{Kind: dbom.KindOutcome, FromSeq: a.Receipts}) {
		if err != nil {
			return err
		}
		if err := a.readPolicy(); err != nil {
			return err
		}
		positions, err := a.notePruning(verify.Receipt(record.Body, a.inLog))
		if err != nil {
			return err
		}
		for _, seq := range positions {
			a.index.skip(seq)
		}
	}
	return nil
}
