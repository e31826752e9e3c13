// Package app puts the parts of the counterfoil command together from a home's settings.
package app

import (
	"cmp"
	"context"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/kms/awskms"
	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/app/pipeline"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/rights/connector"
	"github.com/counterfoil-dev/counterfoil/internal/guard/schemagate"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

// Settings are all of config.yaml, with the environment and flags laid over it.
type Settings struct {
	config.Config `yaml:",inline"`
	Approvers     int                 `yaml:"approvers" help:"the fewest people who must approve any plan"`
	Aliases       map[string][]string `yaml:"aliases" help:"for a person's name, the other names that they request or approve under"`
	Console       signin.Settings     `yaml:"console"`
	Gate          gate.Settings       `yaml:"gate"`
	Proxy         proxy.Settings      `yaml:"proxy"`
	Migrations    schemagate.Settings `yaml:"migrations"`
	Rights        connector.Settings  `yaml:"rights"`
}

// Defaults returns the settings that apply when nothing is set.
func Defaults() *Settings {
	return &Settings{Config: config.Defaults(), Console: signin.DefaultSettings(), Proxy: proxy.DefaultSettings()}
}

// An App adds questions, plans, gates and servers to a pipeline.
type App struct {
	*pipeline.Pipeline
	Config *Settings

	policy *gate.Policy
}

// Open reads the settings as [config.Load] does. It opens nothing else yet.
func Open(dir string, flags ...string) (*App, error) {
	s := Defaults()
	if err := s.Read(s, dir, flags); err != nil {
		return nil, err
	}
	if err := cmp.Or(s.Console.Validate(), s.Proxy.Validate(), s.Rights.Validate()); err != nil {
		return nil, err
	}
	s.Services[keyring.SchemeAWS] = awskms.New()
	return &App{Pipeline: &pipeline.Pipeline{Config: &s.Config}, Config: s}, nil
}

// Query returns the read service. It needs no private key.
func (a *App) Query(ctx context.Context) (s *query.Service, err error) {
	if s, err = a.LedgerQuery(ctx); err != nil {
		return nil, err
	}
	if s.Catalog, err = a.Catalog(); err != nil {
		return nil, err
	}
	if a.Config.DataHub.URL != "" {
		s.Publisher, err = a.Publisher(ctx)
	}
	return s, err
}

// LedgerQuery is Query for questions that the ledger alone answers. It works whatever is
// wrong with the catalog or DataHub.
func (a *App) LedgerQuery(ctx context.Context) (*query.Service, error) {
	l, err := a.Ledger(ctx)
	return &query.Service{Ledger: l, Files: &a.Config.Files, Settings: a.Config.Impact}, err
}
