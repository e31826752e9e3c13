package app

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
)

func init() { stages = append(stages, (*App).addRights) }

// rightsInterval is how often serve tries the deliveries that an apply left.
const rightsInterval = 30 * time.Second

// Rights returns what plans and executes containments. What the teams' jobs print
// goes to output, which may be nil.
func (a *App) Rights(ctx context.Context, output io.Writer) (x *rights.Executor, err error) {
	x = &rights.Executor{
		Bindings: a.Config.Rights.Assets, Output: output, WriteBack: a.Config.DataHub.URL != "", Notify: a.Config.Impact.Webhook != "",
	}
	if x.Gate, err = a.Gate(ctx); err != nil {
		return nil, err
	}
	x.Gate.Shadow = false // A plan blocks nothing, so there is nothing to leave unenforced.
	x.Gate.Patience = 10 * time.Minute
	keys, err := x.Gate.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	x.Key = keys.Commitment
	x.Dir, err = filepath.Abs(a.Config.Dir)
	return x, err
}

func (a *App) rightsCourier(ctx context.Context) (*rights.Courier, error) {
	e, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	return &rights.Courier{Ledger: e.Ledger, Catalog: e.Catalog, DataHub: e.DataHub, Webhook: e.Webhook}, nil
}

func (a *App) deliverRights(ctx context.Context) (owed []string, err error) {
	courier, err := a.rightsCourier(ctx)
	if err != nil {
		return nil, err
	}
	return courier.Deliver(ctx)
}

func (a *App) addRights(ctx context.Context, s *Service) error {
	courier, err := a.rightsCourier(ctx)
	if err != nil {
		return err
	}
	s.Routes["/v1/forward-auth"] = rights.ForwardAuth(courier.Ledger, s.log)
	if courier.DataHub == nil && courier.Webhook == nil {
		return nil
	}
	a.schedule(s, "rights-deliveries", rightsInterval, func(ctx context.Context) error {
		owed, err := courier.Deliver(ctx)
		for _, cause := range owed {
			s.log.Warn("the outcome of a rights plan is still owed", "error", cause)
		}
		return err
	})
	return nil
}
