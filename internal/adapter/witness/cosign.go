package witness

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/format/cosignature"
)

var errConflict = errors.New("it has seen another history of this log")

// attempts lets a witness correct our idea of its size, also if that changes meanwhile.
const attempts = 3

// cosign follows c2sp.org/tlog-witness. It asks even if the witness has cosigned this
// checkpoint, since only then does an idle log learn of a conflict.
func (s *submission) cosign(ctx context.Context, address *url.URL, known int64) error {
	if !strings.HasSuffix(address.Path, "/add-checkpoint") {
		address = address.JoinPath("add-checkpoint")
	}
	known = min(known, s.head.Size)
	for range attempts {
		status, reply, err := s.addCheckpoint(ctx, address, known)
		if err != nil {
			return err
		}
		switch status {
		case http.StatusOK:
			return s.keepCosignatures(reply)
		case http.StatusConflict:
			if known, err = s.correctSize(ctx, known, reply); err != nil {
				return err
			}
		case http.StatusUnprocessableEntity:
			return fmt.Errorf("%w, whose first %d receipts are not ours", errConflict, known)
		case http.StatusForbidden, http.StatusNotFound:
			return fmt.Errorf("it answered %d, so it does not know this log or its key, or the URL is wrong; give its operator the log key that counterfoil witness list prints", status)
		default:
			return fmt.Errorf("it answered %d", status)
		}
	}
	return errors.New("its size for this log keeps changing")
}

func (s *submission) addCheckpoint(ctx context.Context, address *url.URL, known int64) (status int, reply []byte, err error) {
	proof, err := s.ledger.ProveConsistency(ctx, known, s.head)
	if err != nil {
		return 0, nil, err
	}
	body := fmt.Appendf(nil, "old %d\n", known)
	for _, hash := range proof {
		body = append(base64.StdEncoding.AppendEncode(body, hash), '\n')
	}
	body = append(append(body, '\n'), s.signed...)
	return s.post(ctx, address, "text/plain; charset=utf-8", body)
}

// correctSize reads the size that a witness says it last cosigned.
func (s *submission) correctSize(ctx context.Context, assumed int64, reply []byte) (int64, error) {
	theirs, err := strconv.ParseInt(string(bytes.TrimSpace(reply)), 10, 64)
	if err != nil || theirs < 0 {
		return 0, errors.New("it answered 409 without a size, so it may not be a witness")
	}
	// Some witnesses refuse another root at the same size in this way.
	if theirs == assumed {
		return 0, fmt.Errorf("%w, whose first %d receipts are not ours", errConflict, theirs)
	}
	if theirs <= s.head.Size {
		return theirs, nil
	}
	ours, err := s.ledger.Size(ctx)
	if err != nil {
		return 0, err
	}
	if theirs <= ours {
		return 0, errors.New("it has been sent a later checkpoint meanwhile")
	}
	return 0, fmt.Errorf("%w, with %d receipts where this ledger has %d", errConflict, theirs, ours)
}

func (s *submission) keepCosignatures(reply []byte) error {
	_, signatures, err := cosignature.Split([]byte(s.text + "\n" + string(reply)))
	if err != nil {
		return errors.New("its answer is not a cosignature, so it may not be a witness")
	}
	var found []*cosignature.Cosignature
	for _, witness := range s.policy.Witnesses {
		key, err := cosignature.ParseKey(witness.Key)
		if err != nil {
			return err
		}
		c, err := key.Find(s.text, signatures)
		if err != nil {
			return err
		}
		if c != nil {
			found = append(found, c)
		}
	}
	if len(found) == 0 {
		return fmt.Errorf("it cosigned as %.80q, with a key that the policy does not list; ask its operator for the key, and run counterfoil witness add", signatures[0].Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cosignatures = append(s.cosignatures, found...)
	return nil
}
