// Package config reads the settings of a home: the folder with a user's config.yaml,
// keys and trust policy. Each package declares its own section.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/events"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/datahub/publish"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/kms"
	"github.com/counterfoil-dev/counterfoil/internal/adapter/witness"
	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/settings"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

// Config holds the sections that sealing, publishing and campaigns need.
type Config struct {
	Dir string `yaml:"-"`

	Database      string `yaml:"database" flag:"database" help:"PostgreSQL {URL} of the ledger, in place of SQLite"`
	DatabaseFile  string `yaml:"database_file" flag:"database-file" path:"file" help:"a {file} that holds that URL"`
	keyring.Files `yaml:",inline"`
	Tools         map[string]compiler.Tool  `yaml:"tools" help:"by name, what tools read and do, where their spans do not show it"`
	Agents        map[string]compiler.Agent `yaml:"agents" help:"by the name that receipts give them, which agents match and whether they open with examples"`

	Catalog Catalog          `yaml:"catalog"`
	DataHub datahub.Settings `yaml:"datahub"`
	Publish publish.Settings `yaml:"publish"`
	Serve   Serve            `yaml:"serve"`
	Changes events.Settings  `yaml:"changes"`
	Impact  impact.Settings  `yaml:"impact"`

	Witness witness.Settings  `yaml:"witness"`
	Vault   kms.VaultSettings `yaml:"vault"`
}

// Catalog says where assets are looked up.
type Catalog struct {
	Files            []string      `yaml:"files" flag:"catalog" path:"file" help:"a {source} of assets: dbt's target folder, a database's URL, a SQLite, CSV, OpenLineage or DataHub file; can be repeated"`
	Wait             time.Duration `yaml:"wait" flag:"catalog-wait" help:"how long an outage of the catalog may delay a run"`
	Interval         time.Duration `yaml:"interval" flag:"catalog-interval" help:"how often serve rereads the sources and stores how they have changed; 0 for only at its start"`
	catalog.Settings `yaml:",inline"`
}

// Serve holds the settings of a process that keeps running.
type Serve struct {
	listen.Settings `yaml:",inline"`
	ingest.Timing   `yaml:",inline"`
	AuditInterval   time.Duration `yaml:"audit_interval" flag:"audit-interval" help:"how often what is new in the ledger, and a share of the rest, is checked against its log; 0 for never"`
	AuditPeriod     time.Duration `yaml:"audit_period" flag:"audit-period" help:"the time within which those audits find an edit anywhere in the ledger; 0 to read it all each time"`
	LogFormat       string        `yaml:"log_format" flag:"log-format" help:"text or json"`
	LogLevel        string        `yaml:"log_level" flag:"log-level" help:"debug, info, warn or error"`
}

// Defaults returns the settings that apply when nothing is set.
func Defaults() Config {
	return Config{
		Files:   keyring.Files{Keys: "keys", Trust: "trust.json"},
		Catalog: Catalog{Wait: 5 * time.Minute, Interval: time.Minute},
		Changes: events.Settings{Poll: true, Backfill: 24 * time.Hour, ReconcileInterval: 15 * time.Minute},
		Publish: publish.Settings{Receipts: publish.Confirmed},
		Impact:  impact.DefaultSettings(),
		Witness: witness.DefaultSettings(),
		Serve: Serve{
			Settings:      listen.Settings{OTLPHTTP: "localhost:4318", OTLPGRPC: "localhost:4317", Listen: "localhost:8470"},
			Timing:        ingest.Timing{Quiet: 5 * time.Second, Timeout: 10 * time.Minute, AmendWindow: 15 * time.Minute},
			AuditInterval: 24 * time.Hour, AuditPeriod: 60 * 24 * time.Hour, LogFormat: "text", LogLevel: "info",
		},
	}
}

// Load reads the settings of the home in dir, which need not exist. An empty dir means
// COUNTERFOIL_HOME or ~/.counterfoil. Flags are as --name=value. It passes over the
// sections that only the counterfoil command needs.
func Load(dir string, flags ...string) (*Config, error) {
	type sections struct {
		Config                                                       `yaml:",inline"`
		Aliases, Approvers, Console, Gate, Migrations, Proxy, Rights yaml.Node
	}
	file := &sections{Config: Defaults()}
	return &file.Config, file.Read(file, dir, flags)
}

// Read is [Load] for all of a struct that c is a part of.
func (c *Config) Read(whole any, dir string, flags []string) error {
	c.Dir = cmp.Or(dir, os.Getenv("COUNTERFOIL_HOME"))
	if c.Dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return fmt.Errorf("%w; name a folder with --home or COUNTERFOIL_HOME", err)
		}
		c.Dir = filepath.Join(user, ".counterfoil")
	}
	if err := settings.ReadFile(whole, c.ConfigFile()); err != nil {
		return err
	}
	c.DataHub.URL = cmp.Or(os.Getenv("DATAHUB_GMS_URL"), c.DataHub.URL)
	c.DataHub.Token = cmp.Or(os.Getenv("DATAHUB_GMS_TOKEN"), c.DataHub.Token)
	if err := settings.Override(whole, flags); err != nil {
		return err
	}
	c.DataHub.ReadClientFile()
	if c.DataHub.URL == "none" {
		c.DataHub.URL = ""
	}
	c.Services = map[string]keyring.Service{keyring.SchemeVault: kms.NewVault(c.Vault)}
	c.Impact.SourceTables = c.Catalog.SourceTables
	return c.validate()
}

func (c *Config) validate() error {
	switch s := c.Serve; {
	case min(s.Quiet, s.AmendWindow, s.AuditInterval, s.AuditPeriod, c.Catalog.Wait, c.Catalog.Interval) < 0 || s.Timeout <= 0:
		return errors.New("durations cannot be negative, and the run time-out must be above zero")
	case min(c.Changes.Backfill, c.Changes.ReconcileInterval) < 0:
		return errors.New("changes.backfill and changes.reconcile_interval cannot be negative")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	return cmp.Or(c.Impact.Validate(), c.Publish.Validate(), c.Witness.Validate())
}

// ConfigFile returns the path of config.yaml.
func (c *Config) ConfigFile() string { return filepath.Join(c.Dir, "config.yaml") }

// LedgerFile returns the path of the SQLite ledger.
func (c *Config) LedgerFile() string { return filepath.Join(c.Dir, "ledger.db") }

// Shared reports whether the ledger is in PostgreSQL.
func (c *Config) Shared() bool { return c.Database != "" || c.DatabaseFile != "" }

// DatabaseURL returns the PostgreSQL URL. A file is read anew each time, so
// that a rotated password takes effect.
func (c *Config) DatabaseURL() (string, error) { return textfile.Secret(c.Database, c.DatabaseFile) }
