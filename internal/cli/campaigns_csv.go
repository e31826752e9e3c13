package cli

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func printWorkList(ctx context.Context, e *env, service *query.Service, c *impact.Campaign, all bool) error {
	var findings impact.FindingList
	err := service.EachFinding(ctx, c, all, func(f impact.Finding) error {
		findings.Add(f)
		return nil
	})
	if err != nil {
		return err
	}
	return query.WriteWorkList(e.stdout, findings.All())
}
