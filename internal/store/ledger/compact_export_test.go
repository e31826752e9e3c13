package ledger

import "context"

// CompactAround calls between after it has read the plain bodies, and before it replaces them.
func (l *Ledger) CompactAround(ctx context.Context, between func()) (converted int, err error) {
	rows, next, err := l.plainRows(ctx, 0, compactRows)
	if err != nil {
		return 0, err
	}
	between()
	return l.replaceBodies(ctx, rows, next)
}
