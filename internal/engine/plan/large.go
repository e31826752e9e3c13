package plan

import (
	"context"
	"encoding/hex"
)

// slowPlan is the size from which a plan takes a noticeable time to parse.
const slowPlan = 1 << 20

// Slow returns the ids of the plans that take long to read for the first time. It reads none.
func (s *Service) Slow(ctx context.Context) (ids []string, err error) {
	var id []byte
	err = s.Ledger.Read(ctx).Each(`SELECT id FROM plan_bodies WHERE length(body) >= ?`, []any{slowPlan}, func() error {
		ids = append(ids, idPrefix+hex.EncodeToString(id))
		return nil
	}, &id)
	return ids, err
}
