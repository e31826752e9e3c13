package pipeline

import (
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/metadata"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/sources"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
)

// Catalog returns the catalog of the configured sources, or else DataHub's, or else nil.
func (p *Pipeline) Catalog() (*catalog.Catalog, error) {
	if p.catalog != nil {
		return p.catalog, nil
	}
	config := p.Config.Catalog
	if len(config.Files) > 0 {
		// A database's reader has time limits of its own.
		snapshot, err := sources.Open(context.Background(), config.Settings, config.Files...)
		if err != nil {
			return nil, err
		}
		p.catalog = snapshot.Catalog()
		return p.catalog, nil
	}
	client, err := p.DataHub()
	if client != nil {
		p.catalog = metadata.Live(client, config.CacheTTL)
	}
	return p.catalog, err
}
