// Package audit checks everything that a ledger stores against its signed log,
// while others go on writing to it. [Run] reads it all, and a [Routine] spreads
// that work over many days.
package audit

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// Options say how to audit.
type Options struct {
	// Policy is read after the ledger, so that it has any key that signed there.
	Policy func() (*trust.Policy, error)
	// Since, if set, is a kept checkpoint that the log must extend.
	Since *receipt.Checkpoint
	// Derived are the other tables to compare with the log.
	Derived []Derived
	// Gentle takes a quarter of one core at most, where otherwise all are used.
	Gentle bool
	// Progress, if set, is told of each number of receipts that were checked.
	Progress func(int)
}

// A Problem is one thing that is wrong. Its codes are listed in docs/operating/ledger.md.
type Problem struct{ Code, Detail string }

func (p Problem) String() string { return p.Detail + " [" + p.Code + "]" }

// Findings are counted in full, and the first few are described.
type Findings struct {
	Count int64
	First []Problem
	codes map[string]bool
}

const maxDescribed = 50

func (f *Findings) add(code, format string, args ...any) {
	if f.codes == nil {
		f.codes = map[string]bool{}
	}
	f.codes[code] = true
	f.Count++
	if len(f.First) < maxDescribed {
		f.First = append(f.First, Problem{code, fmt.Sprintf(format, args...)})
	}
}

// A Report is the result of an audit that ran to its end.
type Report struct {
	// Receipts is the size of the log that was audited, of which some were Pruned.
	Receipts, Pruned int64
	// Read is how many receipts this audit read.
	Read int64
	// Problems are differences between the ledger and its log or policy.
	Problems Findings
	// Revoked are receipts that are as they were logged, but fall with a revoked
	// key. Nothing can mend them, so they are kept apart from what needs mending.
	Revoked Findings

	// unsigned says that no trusted checkpoint vouches for the log.
	unsigned bool
	// head is that checkpoint otherwise, and compared names the tables that were compared with it.
	head     trust.Pin
	compared []string
}

// Err returns nil if there is no problem, and otherwise describes the first.
func (r *Report) Err() error {
	if r.Problems.Count == 0 {
		return nil
	}
	return fmt.Errorf("the ledger differs from its log: %s (problems in all: %d); run counterfoil doctor", r.Problems.First[0], r.Problems.Count)
}

type auditor struct {
	Report
	Options
	ctx    context.Context
	ledger *ledger.Ledger
	policy *trust.Policy
	// inLog judges by the policy without the rules that depend on a position.
	inLog *verify.Bulk

	stored *ledger.StoredHead
	// signed is nil unless the head has a checkpoint that can be trusted.
	signed *receipt.Checkpoint
	// earlier are the heads that the log must have had.
	earlier []earlierHead

	// resumed is the end of the last rest. There is none after hurry, if that is set.
	resumed, hurry time.Time
}

func newAuditor(ctx context.Context, l *ledger.Ledger, options Options) *auditor {
	return &auditor{Options: options, ctx: ctx, ledger: l, resumed: time.Now()}
}

// Run audits a whole ledger. The error says that the audit could not be finished.
func Run(ctx context.Context, l *ledger.Ledger, options Options) (*Report, error) {
	a := newAuditor(ctx, l, options)
	if err := a.readHead(); err != nil {
		return nil, err
	}
	if a.stored == nil {
		return &a.Report, nil
	}
	if err := a.checkWholeLog(); err != nil {
		return nil, err
	}
	return &a.Report, a.checkDerived()
}

// readHead fixes the log that is audited. It leaves stored nil if there is none.
func (a *auditor) readHead() (err error) {
	if a.stored, err = a.ledger.StoredHead(a.ctx); err != nil {
		return err
	}
	if a.stored == nil {
		a.Problems.add("bad-head", "the head of the log has been deleted")
		return nil
	}
	if err := a.readPolicy(); err != nil {
		return err
	}
	a.signed = a.checkHead(a.stored)
	if a.signed != nil {
		a.head = pinOf(*a.signed)
	}
	a.listEarlierHeads()
	return nil
}

func pinOf(c receipt.Checkpoint) trust.Pin {
	return trust.Pin{Size: c.Size, Root: hex.EncodeToString(c.Root[:])}
}

func (a *auditor) checkWholeLog() error {
	s, err := a.newStretch(0, a.Receipts, newIndexCheck(0, a.Receipts, maxSums))
	if err != nil {
		return err
	}
	s.log.earlier = a.earlier
	if err := s.checkRows(); err != nil {
		return err
	}
	if err := a.scanIndex(s.index, true); err != nil {
		return err
	}
	// A receipt that was pruned meanwhile may have been seen whole and its index rows gone.
	if _, err := a.eachPruning(a.Receipts, func(p pruning) error { s.excuse(p); return nil }); err != nil {
		return err
	}
	if err := a.checkStrays(); err != nil {
		return err
	}
	s.index.report(&a.Problems)
	s.reportWithheld()
	return nil
}

func (a *auditor) readPolicy() (err error) {
	if a.policy, err = a.Policy(); err != nil {
		return err
	}
	a.inLog = verify.NewBulk(withoutPins(a.policy))
	return nil
}

// checkHead settles how many positions there must be, and returns the signed
// checkpoint if there is one that can be trusted.
func (a *auditor) checkHead(head *ledger.StoredHead) *receipt.Checkpoint {
	if head.Size == 0 && len(head.Checkpoint) == 0 {
		return nil
	}
	signed, err := verify.Checkpoint(head.Checkpoint, a.policy)
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		a.unsigned = true
		a.Problems.add(broken.Code, "the head of the log cannot be trusted: %s", broken.Detail)
		a.Receipts = max(0, min(head.Size, head.Rows, maxUnsigned))
		return nil
	}
	a.Receipts = signed.Size
	if head.Size != signed.Size {
		a.Problems.add("bad-head", "the head of the log gives the size %d, and its signed checkpoint %d", head.Size, signed.Size)
	}
	for _, log := range a.policy.Logs {
		if _, err := verify.Checkpoint(head.Checkpoint, &trust.Policy{Logs: []trust.Log{log}}); err == nil &&
			(log.Status != trust.StatusRevoked || log.TrustedThrough != nil && signed.Size <= log.TrustedThrough.Size) {
			return &signed
		}
	}
	a.Problems.add("log-key-revoked", "the head of the log was signed by a revoked log key, beyond its pin")
	return &signed
}

// maxUnsigned bounds the memory that a size which no one signed can claim.
const maxUnsigned = 1 << 30

func (a *auditor) checkStrays() error {
	strays, err := a.ledger.CountStrays(a.ctx)
	if strays.Rows > 0 {
		a.Problems.add("row-inserted", "rows stand outside the log: %d, the first at position %d", strays.Rows, strays.FirstRow)
	}
	if strays.Nodes > 0 {
		a.Problems.add("bad-node", "stored hashes lie outside the tree: %d", strays.Nodes)
	}
	return err
}

// rest makes a gentle audit idle three times as long as it has just worked, so
// it also slows down when the machine or the database is busy.
func (a *auditor) rest() error {
	if a.Gentle && (a.hurry.IsZero() || time.Now().Before(a.hurry)) {
		select {
		case <-a.ctx.Done():
		case <-time.After(3 * time.Since(a.resumed)):
		}
		a.resumed = time.Now()
	}
	return a.ctx.Err()
}
