package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil-dev/counterfoil/internal/store/evidence"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// exportCheckpoint returns the checkpoint to export at, and how many receipts came after
// it. It first has the head witnessed, so that there are usually none.
func exportCheckpoint(ctx context.Context, e *env, l *ledger.Ledger, o *exportOptions, since *receipt.Checkpoint) (signed []byte, later int64, err error) {
	size, err := l.Size(ctx)
	if err != nil {
		return nil, 0, err
	}
	if o.unwitnessed || o.format != "bundle" {
		signed, err = headWithCosignatures(ctx, l)
	} else {
		signed, err = witnessedCheckpoint(ctx, e, l, size)
	}
	if err != nil {
		return nil, 0, err
	}
	chosen, err := receipt.ParseCheckpoint(signed)
	if err != nil {
		return nil, 0, err
	}
	if since != nil && chosen.Size < since.Size && since.Size <= size {
		return nil, 0, fmt.Errorf("the last checkpoint that can be exported has %s, and the kept one has %d; run counterfoil doctor", count(chosen.Size, "receipt"), since.Size)
	}
	later = max(size-chosen.Size, 0)
	if later > 0 {
		e.notef("Leaving out the log's last %s, which no checkpoint with all its signatures covers yet. They may amend or flag those before; counterfoil doctor says what is missing.",
			count(later, "receipt"))
	}
	return signed, later, nil
}

func headWithCosignatures(ctx context.Context, l *ledger.Ledger) ([]byte, error) {
	head, err := evidence.Head(ctx, l)
	if err != nil {
		return nil, err
	}
	return []byte(head.Evidence().Checkpoint), nil
}

func witnessedCheckpoint(ctx context.Context, e *env, l *ledger.Ledger, size int64) ([]byte, error) {
	if e.app.Config.Witness.Enabled() && size > 0 {
		noteRound(ctx, e)
	}
	signed, err := evidence.Checkpoint(ctx, l, size)
	if errors.Is(err, evidence.ErrNoQuorum) {
		return nil, fmt.Errorf("%w, or add --unwitnessed for a bundle that this policy refuses", err)
	}
	return signed, err
}

// noteRound reports the witnesses that failed, and fails nothing, since earlier cosignatures may be enough.
func noteRound(ctx context.Context, e *env) {
	round, err := e.submitCheckpoint(ctx)
	if err != nil {
		e.notef("The checkpoint was not sent to be witnessed: %v", err)
		return
	}
	for _, answer := range round.Answers {
		if cmp.Or(answer.Conflict, answer.Failure) != "" {
			e.notef("Warning: %s: %s", safe(answer.URL), describeAnswer(answer))
		}
	}
}

// checkpointToPrint returns the head, or the last checkpoint that was stamped and its first stamp.
func checkpointToPrint(ctx context.Context, e *env, l *ledger.Ledger, stamped bool) (signed, stamp []byte, err error) {
	if !stamped {
		signed, err = headWithCosignatures(ctx, l)
		return signed, nil, err
	}
	policy, err := e.app.Config.ReadPolicy()
	if err != nil {
		return nil, nil, err
	}
	record, err := evidence.LatestStamped(ctx, l, policy)
	if err != nil {
		return nil, nil, err
	}
	if record == nil {
		return nil, nil, errors.New("no checkpoint has a timestamp yet; set witness.timestamp_urls, and run counterfoil witness")
	}
	return []byte(record.Evidence().Checkpoint), record.Timestamps[0], nil
}
