// Package verify gives offline verdicts on receipts, bundles and openings.
//
// [Receipt] judges one receipt under a [trust.Policy], a [Bulk] many, and [Bundle]
// a stream of them with the log that proves none was removed. Nothing here reads a
// clock, a file or the network, so the same inputs always get the same verdict.
//
// The order of checks and every reason code are specified in docs/reference/verify.md.
package verify

import (
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Verdict is the answer of a verifier. Only [Valid] is a yes.
type Verdict string

// The verdicts.
const (
	Valid     Verdict = "valid"     // intact, and accepted by the policy
	Untrusted Verdict = "untrusted" // intact, but not accepted
	Invalid   Verdict = "invalid"   // changed, forged or malformed
)

// A Reason is a stable code for programs with a sentence for people. The
// sentence is safe to print, and may be reworded in any release.
type Reason struct {
	Code, Detail string
}

func (r Reason) String() string { return r.Code + ": " + r.Detail }

func reasonf(code, format string, args ...any) Reason {
	return Reason{code, fmt.Sprintf(format, args...)}
}

// A Result is the verdict on one receipt.
type Result struct {
	Verdict Verdict
	// ID is empty if an invalid receipt does not even claim one.
	ID string
	// Reasons say why the verdict is not [Valid].
	Reasons []Reason
	// NotChecked says what the verdict leaves open.
	NotChecked []Reason
	// Notes name the signatures that were not needed and did not count.
	Notes []Reason
	// Signers are the policy's names for the keys that counted.
	Signers []string
	// ExistedBy is set for a valid receipt that a log vouches for, if witnesses or a
	// timestamp authority have dated a checkpoint that covers it.
	ExistedBy Date
	// Receipt is nil unless the verdict is [Valid].
	Receipt *receipt.Receipt
}

// Err returns nil for a valid receipt, and otherwise the verdict and its reasons.
func (r Result) Err() error { return verdictError("receipt", r.Verdict, r.Reasons) }

func verdictError(subject string, verdict Verdict, reasons []Reason) error {
	if verdict == Valid {
		return nil
	}
	texts := make([]string, len(reasons))
	for i, reason := range reasons {
		texts[i] = reason.String()
	}
	return fmt.Errorf("the %s is %s: %s", subject, verdict, strings.Join(texts, "; "))
}

// Receipt judges one receipt, in any layout, on its own. Under a nil policy
// nothing is valid.
func Receipt(data []byte, policy *trust.Policy) Result {
	return judgeAlone(data, policy, trust.Key.Verify)
}

// A signatureCheck gives the answers of [trust.Key.Verify].
type signatureCheck = func(key trust.Key, message, sig []byte) bool

func judgeAlone(data []byte, policy *trust.Policy, signed signatureCheck) Result {
	r, err := intact(data, signed)
	if err != nil {
		return invalid(err)
	}
	return judge(r, policy, notLogged, Date{})
}

func intact(data []byte, signed signatureCheck) (*receipt.Receipt, error) {
	r, err := receipt.Parse(data)
	if err != nil {
		return nil, err
	}
	return r, r.CheckSignaturesWith(signed)
}

func invalid(err error) Result {
	result := Result{Verdict: Invalid, Reasons: []Reason{reasonOf(err)}}
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		result.ID = broken.ID
	}
	return result
}

func reasonOf(err error) Reason {
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		return Reason{broken.Code, broken.Detail}
	}
	return Reason{"malformed-receipt", err.Error()}
}
