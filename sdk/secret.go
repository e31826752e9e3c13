package sdk

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A Secret is what opens one commitment. Store it as you would store the value.
type Secret struct {
	// TraceID and SpanID name the step, in hex as a receipt does.
	TraceID, SpanID string
	// Label is [dbom.LabelInput], [dbom.LabelOutput] or [dbom.LabelText].
	Label string
	Value string
	Nonce [sha256.Size]byte
}

// Open returns the proof that a receipt commits to the secret's value.
func (s Secret) Open(r *receipt.Receipt) (*receipt.Opening, error) {
	value := []byte(s.Value)
	want := dbom.Commit(s.Nonce, sha256.Sum256(value), dbom.EncodingText)
	for i, item := range r.Items() {
		for member, commitment := range map[string]dbom.Commitment{"input": item.Input, "output": item.Output, "value": item.Value, "text": item.Text} {
			if commitment == want {
				return r.Open(i, member, s.Nonce, value)
			}
		}
	}
	return nil, fmt.Errorf("no item shown in %s commits to this %s of span %s", r.ID(), s.Label, s.SpanID)
}

func (s *Step) commit(value, label string) {
	if !s.recorded {
		return
	}
	r, ids := s.recorder, s.span.SpanContext()
	digest := sha256.Sum256([]byte(value))
	nonce := r.nonce(ids, digest, label)
	commitment := dbom.Commit(nonce, digest, dbom.EncodingText)
	s.span.SetAttributes(attribute.String("dbom."+label+".commitment", hex.EncodeToString(commitment.Sum[:])))
	if r.Keep != nil {
		r.Keep(Secret{TraceID: ids.TraceID().String(), SpanID: ids.SpanID().String(), Label: label, Value: value, Nonce: nonce})
	} else if r.CommitmentKey.IsZero() {
		r.warn(s.ctx, &r.unopenable, "nobody will be able to open these commitments; set the recorder's CommitmentKey or Keep")
	}
}

func (r *Recorder) nonce(ids trace.SpanContext, digest [sha256.Size]byte, label string) (nonce [sha256.Size]byte) {
	if !r.CommitmentKey.IsZero() {
		return r.CommitmentKey.Nonce(ids.TraceID(), ids.SpanID(), digest, label)
	}
	rand.Read(nonce[:])
	return nonce
}
