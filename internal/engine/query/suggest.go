package query

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"
)

// recentReceipts is how far back suggestions look.
const recentReceipts = 200

// RecentAssets returns the sorted URNs that the latest runs used, as suggestions.
func (s *Service) RecentAssets(ctx context.Context) (assets []string, err error) {
	size, err := s.Ledger.Size(ctx)
	if err != nil {
		return nil, err
	}
	var seqs []int64
	for seq := size - 1; seq >= max(0, size-recentReceipts); seq-- {
		seqs = append(seqs, seq)
	}
	records, err := s.Ledger.Skim(ctx, seqs, 0, byteBudget)
	for _, record := range records {
		for _, asset := range gjson.GetBytes(record.Body, "items.#.urn").Array() {
			assets = append(assets, asset.Str)
		}
	}
	slices.Sort(assets)
	assets = slices.Compact(assets)
	return assets[:min(len(assets), MaxLimit)], err
}
