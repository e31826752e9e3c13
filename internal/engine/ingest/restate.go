package ingest

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// outdated returns the ids of the sealed runs that earlier rules made. It leaves out
// those that were pruned or superseded, since restating one would bring it back.
func (s *Sealer) outdated(ctx context.Context, sealed []ledger.SealedRun) (map[string]bool, error) {
	var ids []string
	for _, run := range sealed {
		if compiler.IsOutdated(run.Fingerprint) {
			ids = append(ids, run.ID)
		}
	}
	if ids == nil {
		return nil, nil
	}
	records, err := s.Ledger.Get(ctx, ids...)
	if err != nil {
		return nil, err
	}
	replaced, err := s.Ledger.ReplacedBy(ctx, ids...)
	if err != nil {
		return nil, err
	}
	outdated := map[string]bool{}
	for id, record := range records {
		r, err := record.Parse()
		if err != nil {
			return nil, err
		}
		outdated[id] = r.Shown() == r.Header().Size && replaced[id] == nil
	}
	return outdated, nil
}
