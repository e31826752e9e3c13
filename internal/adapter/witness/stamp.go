package witness

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/url"

	"github.com/counterfoil-dev/counterfoil/internal/format/timestamp"
	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// stamp follows RFC 3161. A second stamp on one checkpoint proves nothing more, and
// authorities ration them, so it asks only once.
func (s *submission) stamp(ctx context.Context, address *url.URL, stampedSize int64) error {
	if len(s.policy.TimestampAuthorities) == 0 {
		return errors.New("the policy has no timestamp authority; add its certificates with counterfoil witness add-authority")
	}
	record, err := evidence.For(s.ledger.Read(ctx), s.signed)
	if err != nil {
		return err
	}
	if kept, _ := verify.Evidence(record.Evidence(), s.policy); stampedSize == s.head.Size && !kept.Stamped.Time.IsZero() {
		return nil
	}
	nonce, err := rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 63))
	if err != nil {
		return err
	}
	request, err := timestamp.Request([]byte(s.text), nonce)
	if err != nil {
		return err
	}
	status, reply, err := s.post(ctx, address, "application/timestamp-query", request)
	if err != nil {
		return err
	}
	// Sigstore's authority can answer 201.
	if status != http.StatusOK && status != http.StatusCreated {
		return fmt.Errorf("it answered %d", status)
	}
	if err := s.checkStamp(reply, nonce); err != nil {
		return fmt.Errorf("its answer was not kept: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timestamps = append(s.timestamps, reply)
	return nil
}

func (s *submission) checkStamp(reply []byte, nonce *big.Int) error {
	stamp, err := timestamp.Parse(reply)
	if err != nil {
		return err
	}
	if stamp.Nonce == nil || stamp.Nonce.Cmp(nonce) != 0 {
		return errors.New("it answers another request")
	}
	result, err := verify.Evidence(receipt.Evidence{Checkpoint: string(s.signed), Timestamps: [][]byte{reply}}, s.policy)
	if errors.Is(result.Ignored, timestamp.ErrUnknownAuthority) {
		return fmt.Errorf("%w; give counterfoil witness add-authority the whole chain of certificates", result.Ignored)
	}
	return errors.Join(err, result.Ignored)
}
