package impact

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
)

// findGenerated notes the columns of a campaign's asset that are computed from the changed ones.
func (t *tracer) findGenerated(ctx context.Context, c *campaign) error {
	for _, each := range c.Changes {
		if each.Field == "" {
			continue
		}
		columns, err := t.ever.Generated(ctx, c.Asset, each.Field)
		if err != nil {
			return err
		}
		if len(columns) == 0 {
			continue
		}
		if c.Reach.Generated == nil {
			c.Reach.Generated = map[string][]string{}
		}
		c.Reach.Generated[usage.ColumnName(each.Field)] = columns
	}
	return nil
}
