package verify

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// notLogged is the position of a receipt that no log vouches for.
const notLogged = -1

var (
	logNotChecked   = Reason{"log-not-checked", "whether it is in the issuer's log"}
	laterNotChecked = Reason{"later-receipts-not-checked", "whether a later receipt amends, flags or supersedes it"}
	timeNotChecked  = Reason{"time-not-checked", "whether it was really signed before its key was retired: the time is the issuer's claim"}
)

// judge applies the policy to an intact receipt at a position in a log, by when it existed.
func judge(r *receipt.Receipt, policy *trust.Policy, position int64, existed Date) Result {
	result := Result{Verdict: Untrusted, ID: r.ID()}
	if err := r.CheckUnderstood(); err != nil {
		result.Reasons = []Reason{reasonOf(err)}
		return result
	}
	if policy == nil {
		result.Reasons = []Reason{{"no-policy", "there is no trust policy to say whose signature counts"}}
		return result
	}
	h := r.Header()
	key := issuerOf(r)
	issuer := policy.Signer(key)
	if refusal, refused := refuseIssuer(issuer, &h, position, existed); refused {
		result.Reasons = append(result.Reasons, refusal)
	} else {
		result.Signers = []string{issuer.Name}
		if h.Kind != dbom.KindApproval {
			result.countCosigners(r, policy, key, &h)
		}
	}
	if policy.RequireLog && position == notLogged {
		result.Reasons = append(result.Reasons, Reason{"log-required", "the policy accepts a receipt only inside a bundle that verifies"})
	}
	if len(result.Reasons) > 0 {
		return result
	}

	outcome := statement.ReadOutcome(h)
	if accepts(outcome) && len(citedApprovals(outcome)) == 0 {
		result.Reasons = []Reason{approvalRequired}
		return result
	}

	result.Verdict, result.Receipt, result.ExistedBy = Valid, r, existed
	result.NotChecked = make([]Reason, 0, 2)
	if withheld := h.Size - r.Shown(); withheld > 0 {
		result.NotChecked = append(result.NotChecked, reasonf("items-withheld", "%d of its %d items, which are withheld", withheld, h.Size))
	}
	if unknown := r.NotUnderstood(); len(unknown) > 0 {
		result.NotChecked = append(result.NotChecked, Reason{"not-understood", "the meaning of what is signed but unknown to this verifier: " + strings.Join(unknown, ", ")})
	}
	if issuer.Status == trust.StatusRetired && (existed.Time.IsZero() || isDatedLate(issuer, existed)) {
		result.NotChecked = append(result.NotChecked, timeNotChecked)
	}
	if position == notLogged {
		result.NotChecked = append(result.NotChecked, logNotChecked)
	}
	if position == notLogged && len(citedApprovals(outcome)) > 0 {
		result.NotChecked = append(result.NotChecked, approvalsNotChecked)
	}
	result.NotChecked = append(result.NotChecked, laterNotChecked)
	return result
}

func issuerOf(r *receipt.Receipt) trust.Key {
	key, _ := trust.ParseKey(r.Header().Issuer) // checked by receipt.Parse
	return key
}

func refuseIssuer(issuer *trust.Signer, h *dbom.Header, position int64, existed Date) (refusal Reason, refused bool) {
	role := trust.RoleIssuer
	if statement.ReadApproval(*h).IsAttested() {
		role = trust.RoleAttester
	} else if h.Kind == dbom.KindApproval {
		role = trust.RoleApprover
	}
	if issuer == nil {
		return reasonf("unknown-issuer", "the policy does not list the key that signed it, %s", h.Issuer), true
	}
	if !slices.Contains(issuer.Roles, role) && !issuer.Issues(h.Kind) {
		return reasonf("wrong-role", "the key %q lacks the role %s", issuer.Name, role), true
	}
	if issuer.Status != trust.StatusActive && issuer.Status != trust.StatusRetired {
		switch pin := issuer.TrustedThrough; {
		case pin == nil:
			return reasonf("key-revoked", "the key %q is revoked", issuer.Name), true
		case position == notLogged:
			return reasonf("key-revoked", "the key %q is revoked, and counts only in a bundle that shows the receipt among the log's first %d", issuer.Name, pin.Size), true
		case position >= pin.Size:
			return reasonf("key-revoked", "the key %q was revoked when the log had %d entries, and this receipt came later, whatever time it claims", issuer.Name, pin.Size), true
		}
	}
	if !issuer.Covers(h.Ended) {
		return reasonf("outside-key-window", "it claims to have ended at %s, when the policy does not accept the key %q", h.Ended.Format(time.RFC3339), issuer.Name), true
	}
	if pin := issuer.LoggedThrough; isDatedLate(issuer, existed) && (pin == nil || position >= pin.Size) {
		return reasonf("outside-key-window", "the key %q was retired as of %s, and the log shows only that the receipt existed by %s",
			issuer.Name, issuer.NotAfter.Format(time.RFC3339), existed.Time.Format(time.RFC3339)), true
	}
	return Reason{}, false
}

// isDatedLate reports whether the earliest evidence of a receipt is from after its key was retired.
func isDatedLate(issuer *trust.Signer, existed Date) bool {
	return issuer.Status == trust.StatusRetired && !existed.Time.IsZero() && !existed.Time.Before(issuer.NotAfter)
}

func (result *Result) countCosigners(r *receipt.Receipt, policy *trust.Policy, issuer trust.Key, h *dbom.Header) {
	var ignored []Reason
	for _, key := range r.Signers() {
		switch signer := policy.Signer(key); {
		case key == issuer:
		case signer == nil:
			ignored = append(ignored, reasonf("cosigner-unknown", "the policy does not list the co-signer %s", key))
		case signer.Status == trust.StatusRevoked:
			ignored = append(ignored, reasonf("cosigner-revoked", "the co-signer %q is revoked and does not count", signer.Name))
		case signer.Status != trust.StatusActive || !signer.Issues(h.Kind) || !signer.Covers(h.Ended):
			ignored = append(ignored, reasonf("cosigner-not-accepted", "the co-signer %q does not count: it is retired, outside its window or not an issuer", signer.Name))
		case !slices.Contains(result.Signers, signer.Name):
			result.Signers = append(result.Signers, signer.Name)
		}
	}
	if len(result.Signers) >= policy.MinSignatures {
		result.Notes = ignored
		return
	}
	short := reasonf("too-few-signatures", "the policy asks for %d differently named issuers, and it has %d", policy.MinSignatures, len(result.Signers))
	result.Reasons = append(append(result.Reasons, short), ignored...)
}
