package verify

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// BundleOptions ask more of a bundle than that its receipts are in the log.
type BundleOptions struct {
	// Complete demands every receipt of the log, with all its items.
	Complete bool
	// AllowWithheldItems lets a complete bundle hold pruned receipts.
	AllowWithheldItems bool
	// Since is an earlier head that the log must extend. See [Checkpoint].
	Since *receipt.Checkpoint
}

// An Entry is a receipt in a bundle that has not been read to its end, so that
// it is not yet known whether the log vouches for it. If the bundle turns out
// valid, InLog holds for every entry. [BundleResult.Final] covers every case.
type Entry struct {
	// Position counts from 0 in the log, and Line from 1 in the input.
	Position int64
	Line     int
	// InLog is the result if the log vouches for the receipt, and Alone if not.
	InLog, Alone Result
}

// A BundleResult is the verdict on a bundle. It is [Valid] only if the bundle
// holds at least one receipt, all are valid and the options are met.
type BundleResult struct {
	Verdict    Verdict
	Reasons    []Reason
	NotChecked []Reason
	// Checkpoint is only a claim if Vouched is 0.
	Checkpoint receipt.Checkpoint
	// Vouched is the position below which the log is proved to be as shown.
	Vouched int64
	// Receipts counts the receipts shown, and Withheld those that stubs stand for.
	Receipts, Withheld int64
	// Later holds, by id, what valid receipts in the bundle say about others.
	Later map[string][]Notice
	// Witnesses names those in the policy that cosigned the checkpoint.
	Witnesses []string

	dates []dateFrom
}

// Err returns nil for a valid bundle, and otherwise the verdict and its reasons.
func (b *BundleResult) Err() error { return verdictError("bundle", b.Verdict, b.Reasons) }

// Final returns the result for an entry of this bundle.
func (b *BundleResult) Final(e Entry) Result {
	if e.Position >= b.Vouched {
		return e.Alone
	}
	if e.InLog.Verdict == Valid {
		e.InLog.ExistedBy = b.dateAt(e.Position)
	}
	if !slices.Contains(b.NotChecked, laterNotChecked) {
		e.InLog.NotChecked = slices.DeleteFunc(slices.Clone(e.InLog.NotChecked), func(r Reason) bool { return r == laterNotChecked })
	}
	return e.InLog
}

// Bundle streams a bundle of any length and verifies it on every core. It calls
// each, unless that is nil, for every receipt in order, on the calling
// goroutine.
//
// The error is that of reading, of ctx or of each. A bundle that fails
// verification is not an error: see [BundleResult.Err].
func Bundle(ctx context.Context, r io.Reader, policy *trust.Policy, options BundleOptions, each func(Entry) error) (*BundleResult, error) {
	lines := strictjson.NewSplitter(textfile.NewReader(r), receipt.MaxBytes)
	// Lines are cut on one core, so the usual ones must be quick to cut.
	lines.LinePrefix = `{"header":{"`
	first, _, err := lines.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	a := newAudit(policy, options, each)
	if !a.begin(first) {
		return &a.BundleResult, nil
	}
	queue := ordered.New(a.checkLine, a.add)
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		data, number, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if err := queue.Add(line{number: number, data: data}, len(data)); err != nil {
			return nil, err
		}
	}
	if err := queue.Flush(); err != nil {
		return nil, err
	}
	a.end()
	return &a.BundleResult, nil
}

// A line is a stub, evidence, an intact receipt or, with err, none of them.
type line struct {
	// isEvidence is set for a line that is meant as evidence, even if it has err.
	isEvidence bool
	evidence   *datedHead

	number  int
	data    []byte
	stub    strictjson.Value
	receipt *receipt.Receipt
	err     error
}

// checkLine does the costly part, which does not depend on the lines before.
func (a *audit) checkLine(l line) line {
	l.receipt, l.err = intact(l.data, a.bulk.signed)
	if l.err == nil || reasonOf(l.err).Code != "malformed-receipt" {
		return l
	}
	switch v, _ := strictjson.Canonical(l.data); {
	case v.Get("header") != nil:
	case v.Get("withheld") != nil:
		l.stub = v
	case v.Get("evidence") != nil:
		l.isEvidence = true
		l.evidence, l.err = a.dating.policy.readEvidence(v)
	}
	return l
}
