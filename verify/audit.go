package verify

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/internal/format/tree"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// An audit follows the lines of a bundle in order.
type audit struct {
	BundleResult
	policy  *trust.Policy
	bulk    *Bulk
	options BundleOptions
	each    func(Entry) error

	log *trust.Log
	// limit is the position below which the log's key can vouch.
	limit int64
	// lost is set once the lines cannot add up to the checkpoint.
	lost   bool
	leaves tree.Tree
	// prefixes maps the sizes that matter to the tree hash there, once reached.
	prefixes map[int64]string
	// pinned are the revoked and retired keys whose pins some receipt relies on.
	pinned []*trust.Signer

	invalid, untrustedInLog, untrustedAlone int64
	pruned, beyondLimit                     int64
	findingsHidden                          bool
	// laterInLog is what receipts say that are valid only if the log vouches.
	laterInLog map[string][]Notice
	notices    int
	approvals  approvalAudit
	dating     dateAudit
}

func newAudit(policy *trust.Policy, options BundleOptions, each func(Entry) error) *audit {
	a := &audit{policy: policy, bulk: NewBulk(policy), options: options, each: each, prefixes: map[int64]string{}, laterInLog: map[string][]Notice{}}
	a.approvals = approvalAudit{seen: map[string]*approval{}, rejections: map[string]string{}}
	a.dating.policy = newEvidencePolicy(policy)
	a.Verdict, a.Later = Valid, map[string][]Notice{}
	for _, size := range policy.PinnedSizes() {
		a.prefixes[size] = ""
	}
	if options.Since != nil {
		a.prefixes[options.Since.Size] = ""
	}
	a.notePrefix()
	return a
}

func (a *audit) fail(verdict Verdict, code, format string, args ...any) {
	if a.Verdict != Invalid {
		a.Verdict = verdict
	}
	a.Reasons = append(a.Reasons, reasonf(code, format, args...))
}

// begin reads the first line, and reports whether the rest can be understood.
func (a *audit) begin(first []byte) bool {
	head, _ := strictjson.Canonical(first)
	version, isInteger := head.Get("dbom_bundle").Int()
	if isInteger && version != 1 {
		a.fail(Untrusted, "unknown-version", "bundle version %d is unknown; a newer verifier may know it", version)
		return false
	}
	if !isInteger || !head.Has("checkpoint", "dbom_bundle") || !head.Get("checkpoint").IsString() {
		a.fail(Invalid, "malformed-bundle", `the first line must be exactly {"checkpoint":TEXT,"dbom_bundle":1}`)
		return false
	}
	signed := []byte(head.Get("checkpoint").Text())
	var err error
	if a.Checkpoint, err = receipt.ParseCheckpoint(signed); err != nil {
		a.fail(Invalid, "malformed-checkpoint", "%v", err)
		return false
	}
	a.log, err = signingLog(signed, a.policy)
	switch {
	case err != nil && reasonOf(err).Code == "unknown-log":
		a.fail(Untrusted, "unknown-log", "%v", err)
	case err != nil:
		a.fail(Invalid, reasonOf(err).Code, "%v", err)
	case !isRevoked(a.log):
		a.limit = a.Checkpoint.Size
	case a.log.TrustedThrough != nil:
		a.limit = a.log.TrustedThrough.Size
	default:
		a.fail(Untrusted, "log-key-revoked", "the log key that signed the checkpoint is revoked")
	}
	if a.Verdict == Valid {
		a.checkQuorum(signed)
	}
	return true
}

func (a *audit) add(l line) error {
	if l.stub != nil {
		a.addStub(l)
		return nil
	}
	if l.isEvidence {
		a.addEvidence(l)
		return nil
	}
	entry := Entry{Position: a.Receipts + a.Withheld, Line: l.number}
	a.Receipts++
	if l.err != nil {
		entry.InLog = invalid(l.err)
		entry.Alone = entry.InLog
		a.invalid++
	} else {
		entry.Alone = judge(l.receipt, a.policy, notLogged, Date{})
		entry.InLog = entry.Alone
		if entry.Position < a.limit {
			entry.InLog = judge(l.receipt, a.policy, entry.Position, a.dateNext(entry.Position))
		}
		a.count(l.receipt, &entry)
	}
	if entry.Position >= a.limit {
		a.beyondLimit++
	}
	// Even a damaged receipt takes the place of the id that it claims, so that it
	// does not cast doubt on its neighbours.
	a.append(receipt.LeafHash(entry.Alone.ID), 1, l.number)
	if a.each == nil {
		return nil
	}
	return a.each(entry)
}

func (a *audit) count(r *receipt.Receipt, entry *Entry) {
	if h := r.Header(); r.Shown() < h.Size {
		a.pruned++
		a.findingsHidden = a.findingsHidden || h.Kind == dbom.KindCampaign
	}
	if entry.InLog.Verdict == Valid {
		a.notePin(r, entry)
		a.approvals.add(entry)
	}
	later := a.Later
	if entry.Alone.Verdict != Valid {
		a.untrustedAlone++
		later = a.laterInLog
	}
	if entry.InLog.Verdict != Valid {
		a.untrustedInLog++
		return
	}
	notices(r, func(id string, notice Notice) {
		a.notices++
		if a.notices <= maxNotices && len(id) == len(r.ID()) {
			later[id] = append(later[id], notice)
		}
	})
}

// notePin keeps the pin without which a receipt would not be valid.
func (a *audit) notePin(r *receipt.Receipt, entry *Entry) {
	if entry.Alone.Verdict == Valid && entry.InLog.ExistedBy.Time.IsZero() {
		return
	}
	signer := a.policy.Signer(issuerOf(r))
	relied := signer.TrustedThrough != nil || isDatedLate(signer, entry.InLog.ExistedBy)
	if relied && !slices.Contains(a.pinned, signer) {
		a.pinned = append(a.pinned, signer)
	}
}

func (a *audit) addStub(l line) {
	hash, n, ok := tree.ParseStub(l.stub)
	switch {
	case a.lost:
		return
	case !ok:
		a.fail(Invalid, "bad-stub", `the stub on line %d must have exactly "hash", in 64 lower-case hex digits, and "withheld", a number`, l.number)
	case !a.leaves.Fits(n):
		a.fail(Invalid, "bad-stub", "the stub on line %d is in the wrong place: it withholds %d at position %d, and must withhold a power of two that divides its position", l.number, n, a.leaves.Size())
	default:
		a.Withheld += n
		a.append(hash, n, l.number)
		return
	}
	a.lost = true
}

func (a *audit) append(hash tree.Hash, n int64, lineNumber int) {
	if a.lost {
		return
	}
	a.lost = n > a.Checkpoint.Size-a.leaves.Size()
	if a.lost {
		a.fail(Invalid, "bundle-too-long", "by line %d there are more entries than the checkpoint's %d: something was inserted or added", lineNumber, a.Checkpoint.Size)
		return
	}
	a.leaves.Append(hash, n)
	a.notePrefix()
	a.closeEvidence()
}

func (a *audit) notePrefix() {
	if _, wanted := a.prefixes[a.leaves.Size()]; wanted {
		root := a.leaves.Root()
		a.prefixes[a.leaves.Size()] = hex.EncodeToString(root[:])
	}
}

func (a *audit) end() {
	switch size := a.leaves.Size(); {
	case a.lost:
	case size < a.Checkpoint.Size:
		a.fail(Invalid, "bundle-too-short", "it accounts for %d of the checkpoint's %d entries: something was removed, or the file is cut short", size, a.Checkpoint.Size)
	case a.leaves.Root() != a.Checkpoint.Root:
		a.fail(Invalid, "log-mismatch", "its lines do not hash to the checkpoint: an entry was swapped for another, moved or damaged")
	case a.Verdict == Valid:
		a.checkHistory()
	}
	untrusted := a.untrustedAlone
	if a.Verdict == Valid {
		a.Vouched, untrusted = a.limit, a.untrustedInLog
		for id, said := range a.laterInLog {
			a.Later[id] = append(a.Later[id], said...)
		}
		if a.beyondLimit > 0 || a.options.Complete && a.limit < a.Checkpoint.Size {
			a.fail(Untrusted, "log-key-revoked", "the log key that signed the checkpoint is revoked, and vouches only for the first %d entries", a.limit)
		}
	}
	if a.options.Complete && a.Withheld > 0 {
		a.fail(Untrusted, "incomplete", "it withholds %d of the log's %d receipts", a.Withheld, a.Checkpoint.Size)
	}
	if a.options.Complete && a.pruned > 0 && !a.options.AllowWithheldItems {
		a.fail(Untrusted, "incomplete-items", "items are withheld in %d of its receipts", a.pruned)
	}
	if a.Receipts == 0 {
		a.fail(Untrusted, "no-receipts", "it shows no receipt")
	}
	if a.invalid > 0 {
		a.fail(Invalid, "invalid-receipt", "invalid receipts: %d of its %d", a.invalid, a.Receipts)
	}
	if untrusted > 0 {
		a.fail(Untrusted, "untrusted-receipt", "untrusted receipts: %d of its %d", untrusted, a.Receipts)
	}
	a.checkApprovals()
	if a.Verdict != Valid || a.Withheld > 0 || a.findingsHidden || a.notices > maxNotices {
		a.NotChecked = append(a.NotChecked, laterNotChecked)
	}
	if a.dating.ignored != nil {
		a.NotChecked = append(a.NotChecked, reasonf("timestamps-not-checked", "a timestamp in it, which does not count: %v", a.dating.ignored))
	}
	if a.options.Since == nil {
		a.NotChecked = append(a.NotChecked, Reason{"history-not-checked", "whether the log was rewritten before this checkpoint was signed"})
	}
}

// checkHistory compares the log with every earlier head that the verdict rests on.
func (a *audit) checkHistory() {
	if since := a.options.Since; since != nil && since.Origin != a.Checkpoint.Origin {
		a.fail(Untrusted, "other-log", "it is from the log %.80q, and the kept checkpoint from %.80q", a.Checkpoint.Origin, since.Origin)
	} else if since != nil {
		a.checkExtends(trust.Pin{Size: since.Size, Root: hex.EncodeToString(since.Root[:])}, "the kept checkpoint")
	}
	if isRevoked(a.log) {
		a.checkExtends(*a.log.TrustedThrough, "the pin of the revoked log key")
	}
	for _, signer := range a.pinned {
		a.checkExtends(*cmp.Or(signer.TrustedThrough, signer.LoggedThrough), fmt.Sprintf("the pin of the %s key %q", signer.Status, signer.Name))
	}
	a.checkEvidenceHistory()
}

func (a *audit) checkExtends(pin trust.Pin, name string) {
	switch root := a.prefixes[pin.Size]; {
	case pin.Size > a.Checkpoint.Size:
		a.fail(Untrusted, "bundle-too-old", "it has %d entries and %s has %d: the bundle is older, or the log was rolled back", a.Checkpoint.Size, name, pin.Size)
	case root == "":
		a.fail(Untrusted, "stub-straddles", "a stub spans size %d, so the log cannot be compared with %s; ask for a bundle that is split there", pin.Size, name)
	case root != pin.Root:
		a.fail(Invalid, "fork", "its first %d entries are not those of %s: history was rewritten", pin.Size, name)
	}
}
