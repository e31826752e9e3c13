package compiler

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
	"github.com/counterfoil-dev/counterfoil/internal/trace/fingerprint"
)

// structuralGaps are the gaps that later spans can change.
var structuralGaps = dialect.GapMissingParent | dialect.GapUnreadableSpans | dialect.GapUnattributedCall

// Fingerprint identifies the run by its spans, apart from any signing key,
// setting or catalog. Store it with the receipt for [Run.Follow].
func (r *Run) Fingerprint() []byte {
	if r.fingerprint != nil {
		return r.fingerprint
	}
	var shaping []*Fact
	for _, n := range slices.Concat(r.members, r.keyed, r.above) {
		if n.shapesRun() {
			shaping = append(shaping, n.own)
		}
	}
	slices.SortFunc(shaping, func(a, b *Fact) int { return compareIDs(a.span, b.span) })
	shaping = slices.Compact(shaping)
	out := make([]byte, 0, fingerprint.Head+fingerprint.Entry*len(shaping))
	out = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(out, uint16(r.profile())), uint32(r.gaps&structuralGaps))
	identity := make([]byte, 0, 1024)
	for _, f := range shaping {
		identity = f.appendIdentity(identity[:0])
		digest := sha256.Sum256(identity)
		out = append(append(out, f.span[:]...), digest[:8]...)
	}
	r.fingerprint = out
	return out
}

func (n *node) shapesRun() bool {
	switch n.own.kind {
	case dialect.KindAgent, dialect.KindOutcome, dialect.KindService:
		return true
	}
	return n.own.kind.IsCall() || n.holdsCall && n.kind != dialect.KindPlain || n.statesEvidence() || n.describesRun() || n.unread || n.gaps != 0
}

// profile returns the oldest rules that any of the run's spans was read by.
func (r *Run) profile() int {
	if slices.ContainsFunc(r.members, func(n *node) bool { return n.own.legacy }) {
		return 1
	}
	return profile
}

func isCurrent(fingerprint []byte) bool { return binary.BigEndian.Uint16(fingerprint) == profile }

// IsOutdated reports whether a fingerprint is that of a run which earlier rules read.
func IsOutdated(theirs []byte) bool { return fingerprint.IsWhole(theirs) && !isCurrent(theirs) }

// Restates reports whether the run can stand in for an outdated receipt: today's rules
// read it, it has spans of that receipt, and its trace has all the others.
func (r *Run) Restates(theirs []byte) bool {
	if !IsOutdated(theirs) || !isCurrent(r.Fingerprint()) {
		return false
	}
	_, own, err := r.compare(r.Fingerprint(), theirs)
	return err == nil && own > 0 && r.tree.holdsAll(theirs)
}

// addsTo reports whether the run has a span that a sealed one lacks. Against a
// receipt of profile 1, the spans that only later rules count are no news.
func (r *Run) addsTo(theirs []byte, shared int) bool {
	if isCurrent(theirs) {
		return shared < (len(r.Fingerprint())-fingerprint.Head)/fingerprint.Entry
	}
	sealed := map[pcommon.SpanID]bool{}
	for entry := range slices.Chunk(theirs[fingerprint.Head:], fingerprint.Entry) {
		sealed[pcommon.SpanID(entry[:8])] = true
	}
	return slices.ContainsFunc(slices.Concat(r.members, r.keyed, r.above), func(n *node) bool {
		f := n.own
		counted := f.kind.IsCall() || f.kind == dialect.KindAgent || f.kind == dialect.KindOutcome || f.statesEvidence() || len(f.refs) > 0
		return counted && !f.novel && !n.regrouped && !sealed[f.span]
	})
}

// Follow relates the run to the receipts that stand for its trace, given by
// their fingerprints. If one of them already says all that the run would, known
// is its index. Otherwise known is -1, and amends has the indexes of those that
// the run restates. A run that shares spans with a receipt but lacks others of
// it restates nothing, and gets the gap late-spans.
//
// The error is a [*ContradictionError] if a span differs from the sealed one.
func (r *Run) Follow(fingerprints [][]byte) (known int, amends []int, err error) {
	if r.problem != "" {
		return -1, nil, &ContradictionError{r.tree.id, r.id, r.problem}
	}
	ours := r.Fingerprint()
	for i, theirs := range fingerprints {
		if !fingerprint.IsWhole(theirs) {
			return -1, nil, fmt.Errorf("a stored fingerprint of trace %s is damaged", r.tree.id)
		}
		shared, own, err := r.compare(ours, theirs)
		switch {
		case err != nil:
			return -1, nil, err
		case own == 0:
		case !r.addsTo(theirs, shared) && !r.knowsMore(theirs) && !r.splitFrom(theirs):
			return i, nil, nil
		case r.tree.holdsAll(theirs):
			amends = append(amends, i)
		default:
			r.gaps |= dialect.GapLateSpans
		}
	}
	return -1, amends, nil
}

// compare counts the spans in both fingerprints, and those among them that are
// in this run and not merely above it.
func (r *Run) compare(ours, theirs []byte) (shared, own int, err error) {
	sameRules := isCurrent(ours) && isCurrent(theirs)
	ours, theirs = ours[fingerprint.Head:], theirs[fingerprint.Head:]
	for len(ours) > 0 && len(theirs) > 0 {
		order := bytes.Compare(ours[:8], theirs[:8])
		if order == 0 {
			id := pcommon.SpanID(ours[:8])
			if sameRules && !bytes.Equal(ours[:fingerprint.Entry], theirs[:fingerprint.Entry]) {
				return 0, 0, &ContradictionError{r.tree.id, r.id, fmt.Sprintf("span %s differs from the one that is already sealed", id)}
			}
			shared++
			if r.tree.find(id).survivor().run == r {
				own++
			}
		}
		if order <= 0 {
			ours = ours[fingerprint.Entry:]
		}
		if order >= 0 {
			theirs = theirs[fingerprint.Entry:]
		}
	}
	return shared, own, nil
}

// splitFrom reports whether later spans have moved a part of a sealed run to another
// run. That one amends the receipt, which then cannot stand for this one.
func (r *Run) splitFrom(theirs []byte) bool {
	if !isCurrent(theirs) || bytes.Equal(theirs, r.Fingerprint()) || !r.tree.holdsAll(theirs) {
		return false
	}
	ours := map[pcommon.SpanID]bool{}
	for entry := range slices.Chunk(r.Fingerprint()[fingerprint.Head:], fingerprint.Entry) {
		ours[pcommon.SpanID(entry[:8])] = true
	}
	for entry := range slices.Chunk(theirs[fingerprint.Head:], fingerprint.Entry) {
		id := pcommon.SpanID(entry[:8])
		if owner := r.tree.find(id).survivor().run; !ours[id] && owner != nil && owner != r {
			return true
		}
	}
	return false
}

// knowsMore reports whether spans outside the run have changed its gaps.
func (r *Run) knowsMore(theirs []byte) bool {
	before := dialect.GapSet(binary.BigEndian.Uint32(theirs[2:]))
	closed, opened := before&^r.gaps&^dialect.GapUnattributedCall, r.gaps&^before&dialect.GapUnattributedCall
	if !isCurrent(theirs) {
		opened = 0 // Later rules find more to attribute in the same spans.
	}
	return closed|opened != 0 && r.tree.holdsAll(theirs)
}

func (t *tree) holdsAll(theirs []byte) bool {
	for entry := range slices.Chunk(theirs[fingerprint.Head:], fingerprint.Entry) {
		if t.find(pcommon.SpanID(entry[:8])) == nil {
			return false
		}
	}
	return true
}
