package app

import (
	"context"
	"fmt"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
	"io"
	"os"
	"path/filepath"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/recovery"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/jobs"
)

// describers can say what the steps of each kind of plan do, and need no home.
var describers = map[string]plan.Executor{
	recovery.Kind: new(recovery.Executor), rights.Kind: new(rights.Executor), proxy.Kind: new(proxy.Holds), schemagate.Kind: new(schemagate.Gate),
	action.Kind: action.Executor{},
}

// DescribeStep says what a step will do.
func DescribeStep(f *plan.File, step plan.Step) ([]string, error) {
	return plan.Describe(describers, f, step)
}

// unusable stands in for an executor whose settings are wrong. Its plans can be read
// and decided on, and only running them fails.
type unusable struct {
	plan.Executor
	cause error
}

func (u unusable) Begin(context.Context, *plan.Record) (plan.Supervisor, error)  { return nil, u.cause }
func (u unusable) Finish(context.Context, []plan.Progress) (*plan.Result, error) { return nil, u.cause }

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
		Publish: a.Config.DataHub.URL != "" && a.Config.Publish.Receipts != publish.None,
	}, nil
}

// Plans returns the one approval path.
func (a *App) Plans(ctx context.Context, debug io.Writer) (*plan.Service, error) {
	executor, err := a.Recovery(ctx, debug)
	if err != nil {
		return nil, err
	}
	holds, err := a.holds(ctx, debug)
	if err != nil {
		return nil, err
	}
	executors := map[string]plan.Executor{recovery.Kind: executor, proxy.Kind: holds, action.Kind: action.Executor{Store: holds.Store}}
	if executors[schemagate.Kind], err = a.SchemaGate(ctx); err != nil {
		executors[schemagate.Kind] = unusable{describers[schemagate.Kind], err}
	}
	if executors[rights.Kind], err = a.Rights(ctx, debug); err != nil {
		executors[rights.Kind] = unusable{describers[rights.Kind], err}
	}
	engine, unavailable := a.Campaigns(ctx)
	assess := func(ctx context.Context) error {
		if unavailable != nil {
			return unavailable
		}
		return engine.Assess(ctx)
	}
	plans, err := a.planService(ctx)
	if err != nil {
		return nil, err
	}
	plans.Executors, plans.Assess = executors, assess
	return plans, nil
}

// planService returns one that can store plans and tell their states, and runs none. It
// first brings what an earlier release stored up to date, which takes the keys.
func (a *App) planService(ctx context.Context) (*plan.Service, error) {
	l, err := a.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := a.Keyring()
	if err != nil {
		return nil, err
	}
	plans := &plan.Service{Ledger: l, Keyring: keys, Approvers: a.Config.Approvers, Aliases: a.Config.Aliases}
	plans.Cache, _ = lru.New[string, *plan.File](4) // The size is positive.
	if err := plans.Upgrade(ctx); err != nil {
		return nil, err
	}
	return plans, rights.Upgrade(ctx, plans)
}

// planAuditor is planService for an audit, which needs no private key.
func (a *App) planAuditor(ctx context.Context) (*plan.Service, error) {
	if _, err := a.Keyring(); err == nil {
		return a.planService(ctx)
	}
	l, err := a.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	plans := &plan.Service{Ledger: l, Approvers: a.Config.Approvers, Aliases: a.Config.Aliases}
	if plans.Policy, err = a.Config.ReadPolicy(); err != nil {
		return nil, err
	}
	return plans, rights.Upgrade(ctx, plans)
}

// planDerived returns the tables of plans, rights and schema reviews that follow from the
// log, in the order in which to repair them. No rule pack or catalog is read.
func (a *App) planDerived(ctx context.Context) ([]audit.Derived, error) {
	plans, err := a.planAuditor(ctx)
	if err != nil {
		return nil, err
	}
	plans.Executors = map[string]plan.Executor{rights.Kind: describers[rights.Kind]} // Its runs end with an outcome of their own.
	return []audit.Derived{plans.Derived(), rights.Derived(plans), schemagate.Derived(plans)}, nil
}

// CatchUp does once what the workers of serve would: it publishes, assesses what
// is new, and writes back. It returns the causes of what is still pending.
func (a *App) CatchUp(ctx context.Context) (pending []string, err error) {
	if a.Config.DataHub.URL != "" {
		publisher, err := a.Publisher(ctx)
		if err != nil {
			return nil, err
		}
		publisher.Report = func(o publish.Outcome) {
			if o.Err != nil && len(pending) < 5 {
				pending = append(pending, fmt.Sprintf("%s: %v", o.ID, o.Err))
			}
		}
		if err := publisher.Drain(ctx, false, func(int64, int64) {}); err != nil {
			pending = append(pending, err.Error())
		}
	}
	queues, err := a.planQueues(ctx)
	if err != nil {
		return nil, err
	}
	causes, err := jobs.DrainAll(ctx, queues...)
	if err != nil {
		return nil, err
	}
	pending = append(pending, causes...)
	engine, err := a.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	campaigns, err := engine.Drain(ctx)
	for _, campaign := range campaigns {
		for _, job := range campaign.Pending {
			pending = append(pending, fmt.Sprintf("%s: %s", campaign.ID, job.Cause))
		}
	}
	return pending, err
}
