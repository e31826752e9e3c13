package verify

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// Checkpoint reads a checkpoint that someone kept in a file, and checks that a
// log key in the policy signed it. A key that has been revoked since will do,
// because whoever kept the checkpoint knows when they got it. The error is a
// [*receipt.Error].
func Checkpoint(data []byte, policy *trust.Policy) (receipt.Checkpoint, error) {
	// It may have been pasted from a terminal or a mail.
	var text []byte
	for line := range bytes.Lines(bytes.TrimSpace(textfile.Decode(data))) {
		text = append(append(text, bytes.TrimSpace(line)...), '\n')
	}
	checkpoint, err := receipt.ParseCheckpoint(text)
	if err != nil {
		return receipt.Checkpoint{}, err
	}
	if _, err := signingLog(text, policy); err != nil {
		return receipt.Checkpoint{}, err
	}
	return checkpoint, nil
}

// signingLog returns the policy's entry for the key that signed a well-formed
// checkpoint: an active one if there is any.
func signingLog(signed []byte, policy *trust.Policy) (*trust.Log, error) {
	var found *trust.Log
	for i := 0; policy != nil && i < len(policy.Logs); i++ {
		log := &policy.Logs[i]
		verifier, err := note.NewVerifier(log.Key)
		if err != nil {
			continue
		}
		_, err = note.Open(signed, note.VerifierList(verifier))
		if _, forged := errors.AsType[*note.InvalidSignatureError](err); forged {
			detail := fmt.Sprintf("the checkpoint was changed after the log key %q signed it", verifier.Name())
			return nil, &receipt.Error{Code: "bad-checkpoint-signature", Detail: detail}
		}
		if err == nil && (found == nil || isRevoked(found) && !isRevoked(log)) {
			found = log
		}
	}
	if found == nil {
		return nil, &receipt.Error{Code: "unknown-log", Detail: "none of the policy's log keys signed the checkpoint"}
	}
	return found, nil
}

func isRevoked(log *trust.Log) bool { return log.Status != "" && log.Status != trust.StatusActive }
