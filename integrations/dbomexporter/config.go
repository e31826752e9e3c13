package dbomexporter

import (
	"errors"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
)

// Config is the exporter's section of the Collector's configuration. What it
// leaves unset comes from COUNTERFOIL_* variables and then from the home's
// config.yaml, as do the tools, the catalog and DataHub.
type Config struct {
	// Home is the folder with the settings, the keys and the SQLite ledger. The
	// default is ~/.counterfoil.
	Home string `mapstructure:"home"`
	// Database is the URL of a PostgreSQL ledger, for several hosts. The home
	// must then exist already.
	Database configopaque.String `mapstructure:"database"`

	// QuietPeriod is how long a trace must have had no span before its runs
	// are sealed.
	QuietPeriod time.Duration `mapstructure:"quiet_period"`
	// RunTimeout is how long an unfinished run waits for more spans.
	RunTimeout time.Duration `mapstructure:"run_timeout"`
	// AmendWindow is how long late spans can still amend a receipt.
	AmendWindow time.Duration `mapstructure:"amend_window"`

	// Workers makes this process seal runs and do all that follows, such as
	// publishing. Turn it off only where another process on the ledger does so.
	Workers bool `mapstructure:"workers"`

	// Timeout bounds one attempt to store a request.
	Timeout time.Duration `mapstructure:"timeout"`
	// Retry gives up after seconds by default, since the sender is waiting and
	// will itself try again.
	Retry configretry.BackOffConfig `mapstructure:"retry_on_failure"`
	// Queue is off by default. In memory it acknowledges spans that a crash
	// would lose, and on disk it holds raw prompts.
	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`

	_ struct{}
}

// Validate checks what can be checked without opening the home.
func (c *Config) Validate() error {
	if min(c.QuietPeriod, c.RunTimeout, c.AmendWindow, c.Timeout) < 0 {
		return errors.New("quiet_period, run_timeout, amend_window and timeout cannot be negative")
	}
	for _, d := range []time.Duration{c.QuietPeriod, c.RunTimeout, c.AmendWindow, c.Timeout} {
		// The Collector reads a bare number as nanoseconds.
		if d > 0 && d < time.Millisecond {
			return errors.New("a duration is below a millisecond; give it a unit, as in 5s or 10m")
		}
	}
	return nil
}

// load lays the section over the home's settings.
func (c *Config) load() (*config.Config, error) {
	var given []string
	if c.Database != "" {
		given = append(given, "--database="+string(c.Database))
	}
	for name, d := range map[string]time.Duration{"quiet-period": c.QuietPeriod, "run-timeout": c.RunTimeout, "amend-window": c.AmendWindow} {
		if d != 0 {
			given = append(given, "--"+name+"="+d.String())
		}
	}
	return config.Load(c.Home, given...)
}
