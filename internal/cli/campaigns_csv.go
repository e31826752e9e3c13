package cli

import (
	"context"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

func printWorkList(ctx context.Context, e *env, service *query.Service, c *impact.Campaign, all bool) error {
	var findings []impact.Finding
	err := service.EachFinding(ctx, c, all, func(f impact.Finding) error {
		findings = append(findings, f)
		return nil
	})
	if err != nil {
		return err
	}
	return query.WriteWorkList(e.stdout, slices.Values(findings))
}
