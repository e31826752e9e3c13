package ledger

import "context"

// WatchedAssets returns the sorted URNs that receipts name. Its cost follows the
// assets and not the receipts, because it steps from one to the next in the index.
func (l *Ledger) WatchedAssets(ctx context.Context) (assets []string, err error) {
	var asset string
	err = l.Read(ctx).Each(`WITH RECURSIVE assets (term) AS (
			SELECT min(term) FROM terms WHERE kind = ?
			UNION ALL
			SELECT (SELECT min(t.term) FROM terms t WHERE t.kind = ? AND t.term > assets.term) FROM assets WHERE assets.term IS NOT NULL
		) SELECT term FROM assets WHERE term IS NOT NULL`, []any{int(termAsset), int(termAsset)}, func() error {
		assets = append(assets, asset)
		return nil
	}, &asset)
	return assets, err
}
