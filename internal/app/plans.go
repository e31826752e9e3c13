package app

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
)

// DescribeStep says what a step will do. It needs no home.
func DescribeStep(f *plan.File, step plan.Step) ([]string, error) {
	if f.Plan.Kind == proxy.Kind {
		return new(proxy.Holds).Describe(f, step)
	}
	if f.Plan.Kind == rights.Kind {
		return new(rights.Executor).Describe(f, step)
	}
	if f.Plan.Kind == schemagate.Kind {
		return new(schemagate.Gate).Describe(f, step)
	}
	if f.Plan.Kind != recovery.Kind {
		return nil, fmt.Errorf("this Counterfoil does not know plans of the kind %.40q; upgrade it", f.Plan.Kind)
	}
	return new(recovery.Executor).Describe(f, step)
}

// Recovery returns what plans and executes the ways out of quarantine. A
// replayed agent's output goes to debug, which may be nil.
func (a *App) Recovery(ctx context.Context, debug io.Writer) (*recovery.Executor, error) {
	sealer, err := a.Sealer(ctx, true)
	if err != nil {
		return nil, err
	}
	keys, err := sealer.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	// The home can be read-only, and a copy of the inputs is better kept out of it.
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = a.Config.Dir
	}
	state := filepath.Join(cache, "counterfoil", "replay")
	return &recovery.Executor{
		Sealer: sealer, Key: keys.Commitment, StateDir: state, Debug: debug,
		Publish: a.Config.DataHub.URL != "" && a.Config.Publish.Receipts != config.PublishNone,
	}, nil
}

// Desk returns the one approval path.
func (a *App) Desk(ctx context.Context, debug io.Writer) (*plan.Desk, error) {
	executor, err := a.Recovery(ctx, debug)
	if err != nil {
		return nil, err
	}
	changes, err := a.SchemaGate(ctx)
	if err != nil {
		return nil, err
	}
	holds, err := a.holds(ctx, debug)
	if err != nil {
		return nil, err
	}
	containment, err := a.Rights(ctx, debug)
	if err != nil {
		return nil, err
	}
	return &plan.Desk{
		Ledger: a.ledger, Keyring: a.keyring, Approvers: a.Config.Approvers,
		Executors: map[string]plan.Executor{recovery.Kind: executor, rights.Kind: containment, proxy.Kind: holds, schemagate.Kind: changes},
	}, nil
}

// CatchUp does once what the workers of serve would: it publishes, assesses what
// is new, and writes back. It returns the causes of what is still owed.
func (a *App) CatchUp(ctx context.Context) (owed []string, err error) {
	if a.Config.DataHub.URL != "" {
		publisher, err := a.Publisher(ctx)
		if err != nil {
			return nil, err
		}
		publisher.Report = func(o publish.Outcome) {
			if o.Err != nil && len(owed) < 5 {
				owed = append(owed, fmt.Sprintf("%s: %v", o.ID, o.Err))
			}
		}
		if err := publisher.Drain(ctx, false, func(int64, int64) {}); err != nil {
			owed = append(owed, err.Error())
		}
	}
	undelivered, err := a.deliverRights(ctx)
	if err != nil {
		return nil, err
	}
	owed = append(owed, undelivered...)
	reviews, err := a.MirrorReviews(ctx)
	if err != nil {
		return nil, err
	}
	owed = append(owed, reviews...)
	engine, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	campaigns, err := engine.Drain(ctx)
	for _, campaign := range campaigns {
		for _, debt := range campaign.Owed {
			owed = append(owed, fmt.Sprintf("%s: %s", campaign.ID, debt.Cause))
		}
	}
	return owed, err
}
