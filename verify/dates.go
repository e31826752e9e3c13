package verify

import (
	"encoding/base64"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// These bound the work and the memory that lines of evidence can claim.
const (
	maxTimestamps   = 16
	maxOpenEvidence = 64
)

// A datedHead is a checkpoint with what its evidence shows.
type datedHead struct {
	receipt.Checkpoint
	EvidenceResult
}

func (h *datedHead) date() Date { return earliest(h.Cosigned, h.Stamped) }

// A dateFrom holds for the receipts shown from a position up to the next dateFrom.
type dateFrom struct {
	position int64
	Date
}

// A dateAudit follows the evidence in a bundle. Evidence comes before the receipts that
// it dates, and is compared with the log once the lines have reached its size.
type dateAudit struct {
	policy *evidencePolicy
	// head is the date of the bundle's own checkpoint.
	head Date
	// open is the evidence whose size has not been reached.
	open []*datedHead
	// straddled and forked are the first sizes at which the comparison failed, or 0.
	straddled, forked int64
	ignored           error
}

var errEvidenceForm = &receipt.Error{Code: "bad-evidence", Detail: `it must be exactly {"evidence":{"checkpoint":TEXT,"timestamps":[BASE64]}}`}

// readEvidence checks a line of evidence by itself.
func (p *evidencePolicy) readEvidence(line strictjson.Value) (*datedHead, error) {
	v := line.Get("evidence")
	encoded, isList := v.Get("timestamps").Texts()
	if !line.Has("evidence") || !v.Has("checkpoint", "timestamps") || !isList || len(encoded) > maxTimestamps {
		return nil, errEvidenceForm
	}
	e := receipt.Evidence{Checkpoint: v.Get("checkpoint").Text()}
	for _, text := range encoded {
		der, err := base64.StdEncoding.DecodeString(text)
		if err != nil || base64.StdEncoding.EncodeToString(der) != text {
			return nil, errEvidenceForm
		}
		e.Timestamps = append(e.Timestamps, der)
	}
	checkpoint, err := receipt.ParseCheckpoint([]byte(e.Checkpoint))
	if err != nil {
		return nil, &receipt.Error{Code: "bad-evidence", Detail: err.Error()}
	}
	result, err := p.check(e)
	return &datedHead{checkpoint, result}, err
}

// checkQuorum counts the witnesses of the bundle's own checkpoint.
func (a *audit) checkQuorum(signed []byte) {
	result, err := a.dating.policy.check(receipt.Evidence{Checkpoint: string(signed)})
	switch quorum := a.dating.policy.quorum; {
	case err != nil:
		a.fail(Invalid, reasonOf(err).Code, "%v", err)
	case len(result.Witnesses) < quorum:
		a.fail(Untrusted, "too-few-witnesses", "the policy asks for %d of its witnesses to have cosigned the checkpoint, and %d did, so others may be shown another log",
			quorum, len(result.Witnesses))
	default:
		a.Witnesses, a.dating.head = result.Witnesses, result.Cosigned
		return
	}
	a.limit = 0
}

func (a *audit) addEvidence(l line) {
	switch h := l.evidence; {
	case a.lost:
		return
	case l.err != nil:
		a.fail(Invalid, reasonOf(l.err).Code, "the evidence on line %d: %v", l.number, l.err)
	case h.Origin != a.Checkpoint.Origin || h.Size <= a.leaves.Size() || h.Size > a.Checkpoint.Size:
		a.fail(Invalid, "bad-evidence", "the evidence on line %d is for another log, or for a size that the lines after it do not reach", l.number)
	case len(a.dating.open) == maxOpenEvidence:
		a.fail(Invalid, "bad-evidence", "by line %d there are more than %d lines of evidence for sizes that have not been reached", l.number, maxOpenEvidence)
	default:
		a.dating.open = append(a.dating.open, h)
		if a.dating.ignored == nil {
			a.dating.ignored = h.Ignored
		}
		return
	}
	a.lost = true
}

// closeEvidence compares the log with the evidence whose size it has reached.
func (a *audit) closeEvidence() {
	d, size := &a.dating, a.leaves.Size()
	d.open = slices.DeleteFunc(d.open, func(h *datedHead) bool {
		switch {
		case h.Size < size && d.straddled == 0:
			d.straddled = h.Size
		case h.Size == size && d.forked == 0 && h.Root != a.leaves.Root():
			d.forked = h.Size
		}
		return h.Size <= size
	})
}

func (a *audit) checkEvidenceHistory() {
	if size := a.dating.straddled; size > 0 {
		a.fail(Untrusted, "stub-straddles", "a stub spans size %d, so the log cannot be compared with the evidence for that size", size)
	}
	if size := a.dating.forked; size > 0 {
		a.fail(Invalid, "fork", "its first %d entries are not those that its evidence is for: history was rewritten", size)
	}
}

// dateNext returns the date of the receipt that comes next, and keeps it for [BundleResult.Final].
func (a *audit) dateNext(position int64) Date {
	date := a.dating.head
	for _, h := range a.dating.open {
		date = earliest(date, h.date())
	}
	last := a.dateAt(position)
	if !date.Time.Equal(last.Time) || !slices.Equal(date.By, last.By) {
		a.dates = append(a.dates, dateFrom{position, date})
	}
	return date
}

func (b *BundleResult) dateAt(position int64) Date {
	after, _ := slices.BinarySearchFunc(b.dates, position, func(d dateFrom, position int64) int {
		if d.position <= position {
			return -1
		}
		return 1
	})
	if after == 0 {
		return Date{}
	}
	return b.dates[after-1].Date
}
