package transfer

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/statement"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// smallPart is the size up to which a part's lineage comes along with findings that are all shown.
const smallPart = 32 << 10

// withholdOthers leaves a campaign's part that only bears on the selection with its findings
// about the receipts in the bundle.
func (e *Export) withholdOthers(ctx context.Context, seq int64, r *receipt.Receipt) (*receipt.Receipt, error) {
	if e.whole == nil || e.whole.Has(seq) || r.Header().Kind != dbom.KindCampaign {
		return r, nil
	}
	var indexes []int
	var ids []string
	namesOthers := false
	for index, item := range r.Items() {
		if f, ok := statement.ReadFinding(item); ok {
			indexes, ids = append(indexes, index), append(ids, f.Receipt)
		}
		namesOthers = namesOthers || statement.ReadRecorded(item) != nil
	}
	positions, err := e.ledger.PositionsOf(ctx, e.Checkpoint.Size, ids...)
	if err != nil {
		return nil, err
	}
	var shown []int
	for i, id := range ids {
		if position, logged := positions[id]; logged && e.chosen.Has(position) {
			shown = append(shown, indexes[i])
		}
	}
	if len(shown) == len(ids) && !namesOthers && len(r.Bytes()) <= smallPart {
		return r, nil
	}
	e.Trimmed++
	return r.Disclose(shown...)
}
