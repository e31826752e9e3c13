package loadgen

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

const prefillBatch = 4096

// prefill appends signed and verified receipts of the shape, each of a new trace,
// until the ledger holds size of them. It returns how many it holds.
func prefill(ctx context.Context, a *pipeline.Pipeline, shape *Shape, size int64) (int64, error) {
	sealer, err := a.Sealer(ctx, true)
	if err != nil {
		return 0, err
	}
	stored, err := sealer.Ledger.Size(ctx)
	if err != nil {
		return 0, err
	}
	type batch struct {
		entries []*ledger.Entry
		err     error
	}
	sealing := ordered.New(func(n int) (b batch) {
		b.entries, b.err = sealCopies(sealer, shape, n)
		return b
	}, func(b batch) error {
		if b.err != nil {
			return b.err
		}
		keys, err := sealer.Keyring.Keys()
		if err != nil {
			return err
		}
		_, err = sealer.Ledger.Append(ctx, keys, b.entries...)
		return err
	})
	for ; stored < size; stored += prefillBatch {
		if err := sealing.Add(int(min(size-stored, prefillBatch)), prefillBatch<<10); err != nil {
			return 0, err
		}
	}
	if err := sealing.Flush(); err != nil {
		return 0, err
	}
	return sealer.Ledger.Size(ctx)
}

func sealCopies(sealer *ingest.Sealer, shape *Shape, n int) ([]*ledger.Entry, error) {
	keys, err := sealer.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	facts, _ := sealer.Compiler.Reduce(shape.traces)
	run := compiler.Group(facts)[0]
	original, err := sealer.Compiler.Compile(run, nil)
	if err != nil {
		return nil, err
	}
	entries := make([]*ledger.Entry, n)
	for i := range entries {
		var trace ledger.TraceID
		_, _ = rand.Read(trace[:])
		doc := *original
		doc.Header.TraceID = hex.EncodeToString(trace[:])
		doc.Items = slices.Clone(doc.Items)
		if entries[i], err = keys.Seal(context.Background(), &doc); err != nil {
			return nil, err
		}
		entries[i].Fingerprint = run.Fingerprint()
	}
	return entries, nil
}
