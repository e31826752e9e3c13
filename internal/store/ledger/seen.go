package ledger

import "context"

// SeenAssets returns the URNs that receipts name.
func (l *Ledger) SeenAssets(ctx context.Context) ([]string, error) { return l.seen(ctx, termAsset) }

// SeenTables returns, in lower case, the tables that receipts name and each ending
// of their dotted names.
func (l *Ledger) SeenTables(ctx context.Context) ([]string, error) { return l.seen(ctx, termTable) }

// SeenUnresolved returns the keys of the dependencies that have no URN.
func (l *Ledger) SeenUnresolved(ctx context.Context) ([]string, error) {
	return l.seen(ctx, termUnresolved)
}

// seen steps from each term to the next, so its cost does not grow with their uses.
func (l *Ledger) seen(ctx context.Context, kind termKind) (texts []string, err error) {
	var text string
	err = l.Read(ctx).Each(`WITH RECURSIVE seen (term) AS (
			SELECT min(term) FROM terms WHERE kind = ?
			UNION ALL
			SELECT (SELECT min(t.term) FROM terms t WHERE t.kind = ? AND t.term > seen.term) FROM seen WHERE seen.term IS NOT NULL
		) SELECT term FROM seen WHERE term IS NOT NULL`, []any{int(kind), int(kind)}, func() error {
		texts = append(texts, text)
		return nil
	}, &text)
	return texts, err
}
