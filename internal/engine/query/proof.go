package query

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Verification is what an auditor with today's policy would find in an export
// of one receipt.
type Verification struct {
	// Proof is VerifiedNow or Failed.
	Proof   Proof          `json:"proof"`
	Verdict verify.Verdict `json:"verdict"`
	// Reasons say why it is not valid, and NotChecked what a verdict leaves open.
	Reasons    []Reason `json:"reasons"`
	NotChecked []Reason `json:"not_checked"`
	// Signers are the policy's names for the keys that counted.
	Signers []string `json:"signers"`
	// LogSize is that of the signed checkpoint which was proved to hold it, or 0.
	LogSize int64 `json:"log_size"`
}

// A Reason has a code from docs/reference/verify.md.
type Reason struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func reasons(given []verify.Reason) []Reason {
	all := make([]Reason, len(given))
	for i, reason := range given {
		all[i] = Reason(reason)
	}
	return all
}

func verificationOf(result verify.Result) *Verification {
	v := &Verification{Proof: Failed, Verdict: result.Verdict, Reasons: reasons(result.Reasons), NotChecked: reasons(result.NotChecked), Signers: append([]string{}, result.Signers...)}
	if result.Verdict == verify.Valid {
		v.Proof = VerifiedNow
	}
	return v
}

func invalid(code, detail string) *Verification {
	return verificationOf(verify.Result{Verdict: verify.Invalid, Reasons: []verify.Reason{{Code: code, Detail: detail}}})
}

// Verify checks a stored receipt afresh, and returns its whole id.
func (s *Service) Verify(ctx context.Context, id string) (wholeID string, _ *Verification, _ error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return "", nil, err
	}
	v, _, err := s.verify(ctx, record)
	return record.ID, v, err
}

// verify also returns the receipt, unless its row is damaged. It goes through a
// bundle, so that pins, require_log and cited approvals count as for an auditor.
func (s *Service) verify(ctx context.Context, record *ledger.Record) (*Verification, *receipt.Receipt, error) {
	policy, err := s.Files.ReadPolicy()
	if err != nil {
		return nil, nil, err
	}
	policy.MinWitnesses = 0 // The head is usually newer than what witnesses have cosigned.
	r, damage := record.Parse()
	if broken, ok := errors.AsType[*receipt.Error](damage); ok {
		return invalid(broken.Code, broken.Detail), nil, nil
	} else if damage != nil {
		return invalid("row-edited", "its row in the ledger holds another receipt; run counterfoil doctor"), nil, nil //nolint:nilerr // The damage is the answer.
	}
	var bundle bytes.Buffer
	err = s.writeBundle(ctx, &bundle, policy, record.Seq, r)
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		return invalid(broken.Code, broken.Detail+"; run counterfoil doctor"), r, nil
	} else if err != nil {
		return nil, nil, err
	}
	var own verify.Entry
	whole, err := verify.Bundle(ctx, &bundle, policy, verify.BundleOptions{}, func(e verify.Entry) error {
		if e.Position == record.Seq {
			own = e
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	result := whole.Final(own)
	if whole.Verdict != verify.Valid && (result.Verdict == verify.Valid || result.Verdict == "") {
		result.Verdict, result.Reasons = whole.Verdict, whole.Reasons
	}
	v := verificationOf(result)
	if whole.Vouched > record.Seq {
		v.LogSize = whole.Vouched
	}
	return v, r, nil
}

func (s *Service) writeBundle(ctx context.Context, w *bytes.Buffer, policy *trust.Policy, seq int64, r *receipt.Receipt) error {
	cited, err := s.Ledger.Get(ctx, statement.ReadOutcome(r.Header()).Approvals...)
	if err != nil {
		return err
	}
	shown := map[int64]*receipt.Receipt{seq: r}
	for _, record := range cited {
		// The verifier says so if one is missing.
		if approval, err := record.Parse(); err == nil {
			shown[record.Seq] = approval
		}
	}
	checkpoint, err := s.Ledger.Checkpoint(ctx)
	if err != nil {
		return err
	}
	bundle, err := receipt.NewBundleWriter(w, checkpoint, policy.PinnedSizes(), func(start, n int64) ([32]byte, error) { return s.Ledger.RangeHash(ctx, start, n) })
	if err != nil {
		return err
	}
	for _, position := range slices.Sorted(maps.Keys(shown)) {
		if err := bundle.Add(position, shown[position]); err != nil {
			return err
		}
	}
	return bundle.Close()
}

// The states of a publication.
const (
	// PublicationOff: no DataHub is configured.
	PublicationOff = "off"
	// PublicationPublished: DataHub has the Document now.
	PublicationPublished = "published"
	// PublicationPending: it has yet to be looked at, or will be tried again.
	PublicationPending = "pending"
	PublicationFailed  = "failed"
	// PublicationAbsent: it is not pending and not there, as when the settings do not select it.
	PublicationAbsent = "absent"
	// PublicationUnconfirmed: nothing is pending, and DataHub could not be asked.
	PublicationUnconfirmed = "unconfirmed"
)

// How long DataHub has to answer: beside other things, and when it is the question.
const quickReadBack, slowReadBack = 150 * time.Millisecond, 5 * time.Second

// A Publication says whether DataHub has a receipt's Document.
type Publication struct {
	State    string `json:"state"`
	Document string `json:"document,omitempty"`
	// ReadBack is set if DataHub was asked for this answer, and replied.
	ReadBack bool   `json:"read_back"`
	Attempts int    `json:"attempts,omitzero"`
	Cause    string `json:"cause,omitempty"`
}

// Publication asks DataHub for a receipt's Document, and returns the whole id.
func (s *Service) Publication(ctx context.Context, id string) (wholeID string, _ Publication, _ error) {
	record, err := s.Ledger.Find(ctx, id)
	if err != nil {
		return "", Publication{}, err
	}
	p, err := s.publication(ctx, record, slowReadBack)
	return record.ID, p, err
}

func (s *Service) publication(ctx context.Context, record *ledger.Record, timeout time.Duration) (Publication, error) {
	if s.Publisher == nil {
		return Publication{State: PublicationOff}, nil
	}
	var p Publication
	// Read before what is unread, a size can only make more receipts seem pending.
	size, err := s.Ledger.Size(ctx)
	if err != nil {
		return p, err
	}
	pending, err := s.Publisher.Backlog(ctx, 0)
	if err != nil {
		return p, err
	}
	job, err := jobs.Get(ctx, s.Ledger, jobs.Publish, record.ID)
	if err != nil {
		return p, err
	}
	asking, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	document, exists, outage := s.Publisher.Document(asking, record.ID)
	p.Document = document
	p.ReadBack = outage == nil
	if job != nil {
		p.Attempts, p.Cause = job.Attempts, job.Cause
	}
	switch {
	case job != nil && job.Failed:
		p.State = PublicationFailed
	case job == nil && exists:
		p.State = PublicationPublished
	case job != nil || record.Seq >= size-pending.Unread:
		p.State = PublicationPending
		p.Cause = cmp.Or(append([]string{p.Cause}, pending.Outages...)...)
	case outage != nil:
		p.State = PublicationUnconfirmed
		p.Cause = outage.Error()
	default:
		p.State = PublicationAbsent
	}
	return p, nil
}
