package verify

import (
	"crypto/x509"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
	"github.com/counterfoil-dev/counterfoil/internal/format/timestamp"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A Date is the word of someone other than the issuer that something existed by a time.
type Date struct {
	// Time is zero if there is no such word.
	Time time.Time
	// By names a timestamp authority, or as many witnesses as the policy demands.
	By []string
}

// earliest returns the earlier of two dates, of which either may be missing.
func earliest(a, b Date) Date {
	if a.Time.IsZero() || !b.Time.IsZero() && b.Time.Before(a.Time) {
		return b
	}
	return a
}

// An EvidenceResult is what a policy makes of the evidence for a checkpoint.
type EvidenceResult struct {
	// Witnesses names those in the policy that cosigned.
	Witnesses []string
	// Cosigned is when the policy's quorum, or else one witness, had cosigned.
	Cosigned Date
	// Stamped is the earliest timestamp that counts.
	Stamped Date
	// Ignored says why the first timestamp that does not count does not, or is nil.
	Ignored error
}

// Evidence checks the cosignatures and timestamps of a checkpoint. It does not check
// the log's own signature: see [Checkpoint]. The error is a [*receipt.Error].
func Evidence(e receipt.Evidence, policy *trust.Policy) (EvidenceResult, error) {
	return newEvidencePolicy(policy).check(e)
}

// An evidencePolicy is a policy's witnesses and authorities, parsed once.
type evidencePolicy struct {
	quorum      int
	witnesses   []cosignature.Key
	authorities []authority
}

type authority struct {
	name         string
	certificates []*x509.Certificate
}

// newEvidencePolicy leaves out what cannot be parsed, which so counts for nothing.
func newEvidencePolicy(policy *trust.Policy) *evidencePolicy {
	if policy == nil {
		return new(evidencePolicy)
	}
	p := &evidencePolicy{quorum: policy.MinWitnesses}
	for _, witness := range policy.Witnesses {
		if key, err := cosignature.ParseKey(witness.Key); err == nil {
			p.witnesses = append(p.witnesses, key)
		}
	}
	for _, listed := range policy.TimestampAuthorities {
		a := authority{name: listed.Name}
		for _, der := range listed.Certificates {
			if certificate, err := x509.ParseCertificate(der); err == nil {
				a.certificates = append(a.certificates, certificate)
			}
		}
		p.authorities = append(p.authorities, a)
	}
	return p
}

func (p *evidencePolicy) check(e receipt.Evidence) (result EvidenceResult, err error) {
	text, signatures, err := cosignature.Split([]byte(e.Checkpoint))
	if err != nil {
		return result, &receipt.Error{Code: "malformed-checkpoint", Detail: err.Error()}
	}
	var timed []*cosignature.Cosignature
	for _, key := range p.witnesses {
		c, err := key.Find(text, signatures)
		if err != nil {
			return EvidenceResult{}, &receipt.Error{Code: "bad-cosignature", Detail: err.Error()}
		}
		// Like issuers, witnesses with one name count once, so that one can change its key.
		if c == nil || slices.Contains(result.Witnesses, c.Witness) {
			continue
		}
		result.Witnesses = append(result.Witnesses, c.Witness)
		if !c.Time.IsZero() {
			timed = append(timed, c)
		}
	}
	result.Cosigned = quorumDate(timed, max(p.quorum, 1))
	for _, der := range e.Timestamps {
		date, err := p.checkStamp([]byte(text), der)
		if result.Ignored == nil {
			result.Ignored = err
		}
		result.Stamped = earliest(result.Stamped, date)
	}
	return result, nil
}

// quorumDate takes the time at which the quorum was reached, so that fewer witnesses
// than that cannot backdate a checkpoint.
func quorumDate(cosignatures []*cosignature.Cosignature, quorum int) (date Date) {
	if len(cosignatures) < quorum {
		return date
	}
	slices.SortStableFunc(cosignatures, func(a, b *cosignature.Cosignature) int { return a.Time.Compare(b.Time) })
	for _, c := range cosignatures[:quorum] {
		date.Time, date.By = c.Time, append(date.By, c.Witness)
	}
	return date
}

func (p *evidencePolicy) checkStamp(text, der []byte) (Date, error) {
	stamp, err := timestamp.Parse(der)
	if err != nil {
		return Date{}, err
	}
	for _, a := range p.authorities {
		at, err := stamp.Verify(text, a.certificates)
		if errors.Is(err, timestamp.ErrUnknownAuthority) {
			continue
		}
		if err != nil {
			return Date{}, err
		}
		return Date{at, []string{a.name}}, nil
	}
	return Date{}, timestamp.ErrUnknownAuthority
}
