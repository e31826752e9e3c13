// Package evidence keeps the cosignatures and timestamps of a log's checkpoints, and
// puts them in bundles. Each is checked against the policy when it is used, so an edit
// to the table can lose evidence and cannot make any.
package evidence

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// A Record is what is kept for one size of the log.
type Record struct {
	Size int64
	// Checkpoint has only the log's signature, and Cosignatures the lines that follow it.
	Checkpoint, Cosignatures string
	Timestamps               [][]byte
}

// Evidence returns the record as a bundle has it.
func (r *Record) Evidence() receipt.Evidence {
	return receipt.Evidence{Checkpoint: r.Checkpoint + r.Cosignatures, Timestamps: r.Timestamps}
}

// check returns nothing for a record that has been damaged.
func (r *Record) check(policy *trust.Policy) verify.EvidenceResult {
	result, _ := verify.Evidence(r.Evidence(), policy)
	return result
}

func read(s db.Session, clause string, args ...any) (records []*Record, err error) {
	var next Record
	var timestamps string
	err = s.Each(`SELECT size, checkpoint, cosignatures, timestamps FROM evidence `+clause, args, func() error {
		record := next
		for line := range strings.FieldsSeq(timestamps) {
			if der, err := base64.StdEncoding.DecodeString(line); err == nil {
				record.Timestamps = append(record.Timestamps, der)
			}
		}
		records = append(records, &record)
		return nil
	}, &next.Size, &next.Checkpoint, &next.Cosignatures, &timestamps)
	return records, err
}

// For returns what is kept for a signed checkpoint, which may be nothing yet.
func For(s db.Session, signed []byte) (*Record, error) {
	head, err := receipt.ParseCheckpoint(signed)
	if err != nil {
		return nil, fmt.Errorf("the head of the log is damaged: %w; run counterfoil doctor", err)
	}
	records, err := read(s, `WHERE size = ?`, head.Size)
	if err != nil {
		return nil, err
	}
	// Evidence is about the text, so it outlasts a change of log key.
	record := &Record{Size: head.Size, Checkpoint: string(signed)}
	for _, stored := range records {
		if same, _ := receipt.ParseCheckpoint([]byte(stored.Checkpoint)); same == head {
			record.Cosignatures, record.Timestamps = stored.Cosignatures, stored.Timestamps
		}
	}
	return record, nil
}

// maxTimestamps is as many as a line of evidence may have.
const maxTimestamps = 16

// Add keeps cosignatures and timestamps that have been checked. Of a witness's
// cosignatures for one checkpoint it keeps the first, which is the earliest.
func Add(tx db.Session, policy *trust.Policy, signed []byte, cosignatures []*cosignature.Cosignature, timestamps [][]byte) error {
	if err := tx.Serialize("evidence"); err != nil {
		return err
	}
	record, err := For(tx, signed)
	if err != nil {
		return err
	}
	kept, err := verify.Evidence(receipt.Evidence{Checkpoint: record.Checkpoint + record.Cosignatures}, policy)
	if err != nil {
		record.Cosignatures = "" // They were damaged, and the witnesses sign again.
	}
	for _, c := range cosignatures {
		if !slices.Contains(kept.Witnesses, c.Witness) {
			kept.Witnesses = append(kept.Witnesses, c.Witness)
			record.Cosignatures += c.Line
		}
	}
	var encoded []string
	for _, der := range append(record.Timestamps, timestamps...) {
		encoded = append(encoded, base64.StdEncoding.EncodeToString(der))
	}
	if record.Cosignatures == "" && len(encoded) == 0 {
		return nil
	}
	return tx.Exec(`INSERT INTO evidence (size, checkpoint, cosignatures, timestamps) VALUES (?, ?, ?, ?) ON CONFLICT (size)
		DO UPDATE SET checkpoint = excluded.checkpoint, cosignatures = excluded.cosignatures, timestamps = excluded.timestamps`,
		record.Size, record.Checkpoint, record.Cosignatures, strings.Join(encoded[:min(len(encoded), maxTimestamps)], "\n"))
}

// A kind is a sort of evidence.
type kind struct {
	// present selects the rows that may have it.
	present string
	// counts says whether a policy accepts what a row has.
	counts func(verify.EvidenceResult) bool
}

var (
	cosigned = kind{`cosignatures <> ''`, func(r verify.EvidenceResult) bool { return !r.Cosigned.Time.IsZero() }}
	stamped  = kind{`timestamps <> ''`, func(r verify.EvidenceResult) bool { return !r.Stamped.Time.IsZero() }}
)

// each yields the records of a kind with sizes from low to high, in the order ASC or DESC.
func (k kind) each(s db.Session, low, high int64, order string) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		// The first record is usually the one that is wanted.
		for limit := 1; ; limit = 64 {
			page, err := read(s, `WHERE size >= ? AND size <= ? AND `+k.present+` ORDER BY size `+order+` LIMIT ?`, low, high, limit)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(page) == 0 {
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
			last := page[len(page)-1].Size
			if order == "ASC" {
				low = last + 1
			} else {
				high = last - 1
			}
		}
	}
}

// latest returns the last record of a kind up to a size that passes a test, or nil.
func (k kind) latest(s db.Session, size int64, passes func(*Record) bool) (*Record, error) {
	for record, err := range k.each(s, 0, size, "DESC") {
		if err != nil || passes(record) {
			return record, err
		}
	}
	return nil, nil
}

// LatestCosigned returns the last record up to a size that has the policy's quorum, or
// one witness if it demands none. It returns nil if there is no such record.
func LatestCosigned(ctx context.Context, l *ledger.Ledger, policy *trust.Policy, size int64) (*Record, error) {
	return cosigned.latest(l.Read(ctx), size, func(r *Record) bool { return len(r.check(policy).Witnesses) >= max(policy.MinWitnesses, 1) })
}

// LatestStamped returns the last record with a timestamp that the policy accepts, or nil.
func LatestStamped(ctx context.Context, l *ledger.Ledger, policy *trust.Policy) (*Record, error) {
	return stamped.latest(l.Read(ctx), math.MaxInt64, func(r *Record) bool { return stamped.counts(r.check(policy)) })
}

// ErrNoQuorum means that no bundle could meet the policy.
var ErrNoQuorum = errors.New("no checkpoint has the quorum of witnesses that the policy demands; run counterfoil witness")

// Head returns the head of the log, with any cosignatures.
func Head(ctx context.Context, l *ledger.Ledger) (*Record, error) {
	signed, err := l.Checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	return For(l.Read(ctx), signed)
}

// Checkpoint returns the checkpoint for a bundle, with its cosignatures. It is the latest
// that has the quorum of the ledger's policy. Without a quorum to meet, it is the head,
// or a cosigned one that is no smaller than least.
func Checkpoint(ctx context.Context, l *ledger.Ledger, least int64) ([]byte, error) {
	chosen, err := Head(ctx, l)
	if err != nil {
		return nil, err
	}
	policy := new(trust.Policy)
	if l.Policy != nil {
		if policy, err = l.Policy(); err != nil {
			return nil, err
		}
	}
	if len(policy.Witnesses) == 0 {
		return []byte(chosen.Evidence().Checkpoint), nil
	}
	witnessed, err := LatestCosigned(ctx, l, policy, chosen.Size)
	switch {
	case err != nil:
		return nil, err
	case witnessed == nil && policy.MinWitnesses > 0:
		return nil, ErrNoQuorum
	case witnessed != nil && witnessed.Size < chosen.Size && (policy.MinWitnesses > 0 || witnessed.Size >= least):
		chosen = witnessed
	}
	return []byte(chosen.Evidence().Checkpoint), nil
}
