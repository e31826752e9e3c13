package cli

import (
	"context"
	"errors"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

// queryAbout returns the read service for a question that may name an asset. It opens
// the catalog only if the ledger does not know the name, since the catalog may be down.
func (e *env) queryAbout(ctx context.Context, asset string) (*query.Service, error) {
	service, err := e.app.LedgerQuery(ctx)
	if asset == "" || err != nil {
		return service, err
	}
	if _, err := service.ResolveAsset(ctx, asset); !errors.Is(err, query.ErrUnknownAsset) {
		return service, err
	}
	return e.app.Query(ctx)
}
