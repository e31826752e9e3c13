// Package config manages the folder that holds a user's settings, keys and trust
// policy.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/asset/catalog"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

// Config is config.yaml with the environment and flags laid over it.
type Config struct {
	Dir string `yaml:"-"`

	Database     string                   `yaml:"database"`
	DatabaseFile string                   `yaml:"database_file"`
	Keys         string                   `yaml:"keys"`
	Trust        string                   `yaml:"trust"`
	Tools        map[string]compiler.Tool `yaml:"tools"`
	Catalog      Catalog                  `yaml:"catalog"`
	DataHub      DataHub                  `yaml:"datahub"`
	Publish      Publish                  `yaml:"publish"`
	Impact       Impact                   `yaml:"impact"`
	Serve        Serve                    `yaml:"serve"`
	Changes      Changes                  `yaml:"changes"`
	Migrations   Migrations               `yaml:"migrations"`
	Rights       Rights                   `yaml:"rights"`
	Console      Console                  `yaml:"console"`
	Gate         Gate                     `yaml:"gate"`
	Proxy        Proxy                    `yaml:"proxy"`
	// Approvers is the fewest people who must approve any plan.
	Approvers int `yaml:"approvers"`
}

// Catalog says where assets are looked up.
type Catalog struct {
	Files []string `yaml:"files"`
	// Wait is how long an outage may delay sealing.
	Wait             time.Duration `yaml:"wait"`
	catalog.Settings `yaml:",inline"`
}

// DataHub says how to reach the server.
type DataHub struct {
	URL       string `yaml:"url"`
	Token     string `yaml:"token"`
	TokenFile string `yaml:"token_file"`
	CAFile    string `yaml:"ca_file"`
	// Timeout bounds one request.
	Timeout time.Duration `yaml:"timeout"`
}

// Publish says which receipts become Documents.
type Publish struct {
	Receipts   string   `yaml:"receipts"`
	Agents     []string `yaml:"agents"`
	Searchable bool     `yaml:"searchable"`
}

// The values of Publish.Receipts.
const (
	PublishConfirmed   = "confirmed"
	PublishAll         = "all"
	PublishQuarantined = "quarantined"
	PublishNone        = "none"
)

// Serve holds the settings of live ingestion.
type Serve struct {
	OTLPHTTP      string        `yaml:"otlp_http"`
	OTLPGRPC      string        `yaml:"otlp_grpc"`
	Listen        string        `yaml:"listen"`
	TLSCert       string        `yaml:"tls_cert"`
	TLSKey        string        `yaml:"tls_key"`
	RequireToken  bool          `yaml:"require_token"`
	QuietPeriod   time.Duration `yaml:"quiet_period"`
	RunTimeout    time.Duration `yaml:"run_timeout"`
	AmendWindow   time.Duration `yaml:"amend_window"`
	AuditInterval time.Duration `yaml:"audit_interval"`
	LogFormat     string        `yaml:"log_format"`
	LogLevel      string        `yaml:"log_level"`
}

// Changes says how serve learns of changes in DataHub.
type Changes struct {
	Poll bool `yaml:"poll"`
	// Backfill is how far back the first poll starts.
	Backfill time.Duration `yaml:"backfill"`
	// ReconcileInterval is how often assets are reread for lost events, or 0 for never.
	ReconcileInterval time.Duration `yaml:"reconcile_interval"`
}

// Defaults returns the settings that apply when nothing is set.
func Defaults() Config {
	return Config{
		Keys: "keys", Trust: "trust.json",
		Catalog: Catalog{Wait: 5 * time.Minute},
		Changes: Changes{Poll: true, Backfill: 24 * time.Hour, ReconcileInterval: 15 * time.Minute},
		Publish: Publish{Receipts: PublishConfirmed},
		Impact:  defaultImpact(),
		Proxy:   defaultProxy(),
		Console: defaultConsole(),
		Serve: Serve{
			OTLPHTTP: "localhost:4318", OTLPGRPC: "localhost:4317", Listen: "localhost:8470",
			QuietPeriod: 5 * time.Second, RunTimeout: 10 * time.Minute, AmendWindow: 15 * time.Minute,
			AuditInterval: 24 * time.Hour, LogFormat: "text", LogLevel: "info",
		},
	}
}

// settings lists what flags and variables can set, by the flag's name.
func (c *Config) settings() map[string]any {
	return map[string]any{
		"database": &c.Database, "database-file": &c.DatabaseFile, "keys": &c.Keys, "trust": &c.Trust,
		"catalog": &c.Catalog.Files, "catalog-wait": &c.Catalog.Wait,
		"datahub": &c.DataHub.URL, "datahub-token": &c.DataHub.Token, "datahub-token-file": &c.DataHub.TokenFile,
		"datahub-ca-file": &c.DataHub.CAFile, "datahub-timeout": &c.DataHub.Timeout, "publish": &c.Publish.Receipts,
		"changes-poll": &c.Changes.Poll, "changes-backfill": &c.Changes.Backfill, "reconcile-interval": &c.Changes.ReconcileInterval,
		"look-back": &c.Impact.LookBack, "shadow": &c.Impact.Shadow,
		"gate-packs": &c.Gate.Packs, "gate-shadow": &c.Gate.Shadow, "proxy-actor": &c.Proxy.Actor, "proxy-trusted": &c.Proxy.Trusted,
		"webhook": &c.Impact.Webhook, "webhook-secret-file": &c.Impact.WebhookSecretFile,
		"console-url": &c.Console.URL, "console-approvals": &c.Console.Approvals,
		"otlp-http": &c.Serve.OTLPHTTP, "otlp-grpc": &c.Serve.OTLPGRPC, "listen": &c.Serve.Listen,
		"tls-cert": &c.Serve.TLSCert, "tls-key": &c.Serve.TLSKey, "require-token": &c.Serve.RequireToken,
		"quiet-period": &c.Serve.QuietPeriod, "run-timeout": &c.Serve.RunTimeout, "amend-window": &c.Serve.AmendWindow,
		"audit-interval": &c.Serve.AuditInterval, "log-format": &c.Serve.LogFormat, "log-level": &c.Serve.LogLevel,
	}
}

// Load reads the settings of the home in dir, which need not exist. An empty
// dir means COUNTERFOIL_HOME or ~/.counterfoil. Flags are by name, and those
// that are not settings are ignored.
func Load(dir string, flags map[string]string) (*Config, error) {
	c := Defaults()
	c.Dir = cmp.Or(dir, os.Getenv("COUNTERFOIL_HOME"))
	if c.Dir == "" {
		user, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("%w; name a folder with --home or COUNTERFOIL_HOME", err)
		}
		c.Dir = filepath.Join(user, ".counterfoil")
	}
	if err := c.readFile(); err != nil {
		return nil, err
	}
	c.DataHub.URL = cmp.Or(os.Getenv("DATAHUB_GMS_URL"), c.DataHub.URL)
	c.DataHub.Token = cmp.Or(os.Getenv("DATAHUB_GMS_TOKEN"), c.DataHub.Token)
	settings := c.settings()
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		source := "--" + name
		value, ok := flags[name]
		if !ok {
			source = "COUNTERFOIL_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			value = os.Getenv(source)
		}
		if ok || value != "" {
			if err := set(settings[name], value); err != nil {
				return nil, fmt.Errorf("%s: %w", source, err)
			}
		}
	}
	c.DataHub.readClientFile()
	return &c, c.validate()
}

func set(field any, value string) (err error) {
	switch field := field.(type) {
	case *string:
		*field = value
	case *[]string:
		*field = filepath.SplitList(value)
	case *bool:
		if *field, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("%q is not true or false", value)
		}
	case *time.Duration:
		if *field, err = time.ParseDuration(value); err != nil {
			return fmt.Errorf("%q is not a duration such as 5s or 10m", value)
		}
	}
	return nil
}

// ConfigFile returns the path of config.yaml.
func (c *Config) ConfigFile() string { return filepath.Join(c.Dir, "config.yaml") }

// LedgerFile returns the path of the SQLite ledger.
func (c *Config) LedgerFile() string { return filepath.Join(c.Dir, "ledger.db") }

// The YAML library's errors name our types, which users never see.
var (
	unknownSetting = regexp.MustCompile(`field (\S+) not found in type \S+`)
	wrongType      = regexp.MustCompile("cannot (?:unmarshal|construct) !!\\w+ (?:`[^`]*` )?into (\\S+)")
)

func (c *Config) readFile() error {
	data, err := os.ReadFile(c.ConfigFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the settings: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(textfile.Decode(data)))
	decoder.KnownFields(true)
	if err = decoder.Decode(c); err == nil {
		var rest any
		if err = decoder.Decode(&rest); err == nil && rest != nil {
			err = errors.New("it holds a second YAML document")
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		cause := strings.NewReplacer("yaml: ", "", "unmarshal errors:\n  ", "", "\n  ", "; ").Replace(err.Error())
		cause = wrongType.ReplaceAllStringFunc(unknownSetting.ReplaceAllString(cause, "there is no setting $1 here"), expected)
		return fmt.Errorf("%s: %s; the settings are listed in docs/reference/cli.md", c.ConfigFile(), cause)
	}
	paths := []*string{&c.DatabaseFile, &c.Keys, &c.Trust, &c.DataHub.TokenFile, &c.DataHub.CAFile, &c.Serve.TLSCert, &c.Serve.TLSKey}
	paths = append(paths, &c.Console.OIDC.ClientSecretFile, &c.Impact.WebhookSecretFile)
	paths = append(paths, c.Gate.paths()...)
	for i := range c.Catalog.Files {
		paths = append(paths, &c.Catalog.Files[i])
	}
	for _, path := range paths {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(c.Dir, *path)
		}
	}
	return nil
}

func expected(mismatch string) string {
	switch goType := wrongType.FindStringSubmatch(mismatch)[1]; {
	case strings.HasPrefix(goType, "time.Duration"):
		return "expected a duration such as 5s or 10m"
	case strings.HasPrefix(goType, "[]"):
		return "expected a list such as [a, b]"
	case strings.HasPrefix(goType, "bool"):
		return "expected true or false"
	case strings.HasPrefix(goType, "string"):
		return "expected one value"
	}
	return "expected settings, indented below it"
}

// readClientFile falls back on the file that DataHub's own CLI writes. Its token
// goes to no server but the one that it names.
func (d *DataHub) readClientFile() {
	user, err := os.UserHomeDir()
	if err != nil {
		return
	}
	data, err := os.ReadFile(filepath.Join(user, ".datahubenv"))
	var file struct {
		GMS struct{ Server, Token string }
	}
	if err != nil || yaml.Unmarshal(textfile.Decode(data), &file) != nil {
		return
	}
	d.URL = cmp.Or(d.URL, file.GMS.Server)
	if d.TokenFile == "" && strings.TrimRight(d.URL, "/") == strings.TrimRight(file.GMS.Server, "/") {
		d.Token = cmp.Or(d.Token, file.GMS.Token)
	}
}

func (c *Config) validate() error {
	if c.DataHub.URL == "none" {
		c.DataHub.URL = ""
	}
	if err := cmp.Or(c.Console.validate(), c.Impact.validate(), c.Proxy.Validate()); err != nil {
		return err
	}
	if err := c.Rights.validate(); err != nil {
		return err
	}
	choices := []string{PublishConfirmed, PublishAll, PublishQuarantined, PublishNone}
	switch s := c.Serve; {
	case !slices.Contains(choices, c.Publish.Receipts):
		return fmt.Errorf("publish.receipts is %q; use one of %s", c.Publish.Receipts, strings.Join(choices, ", "))
	case s.QuietPeriod < 0 || s.RunTimeout <= 0 || s.AmendWindow < 0 || s.AuditInterval < 0 || c.Catalog.Wait < 0:
		return errors.New("durations cannot be negative, and the run time-out must be above zero")
	case c.Changes.Backfill < 0 || c.Changes.ReconcileInterval < 0:
		return errors.New("changes.backfill and changes.reconcile_interval cannot be negative")
	case (s.TLSCert == "") != (s.TLSKey == ""):
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	return nil
}

// Shared reports whether the ledger is in PostgreSQL.
func (c *Config) Shared() bool { return c.Database != "" || c.DatabaseFile != "" }

// DatabaseURL returns the PostgreSQL URL. A file is read anew each time, so
// that a rotated password takes effect.
func (c *Config) DatabaseURL() (string, error) { return secret(c.Database, c.DatabaseFile) }

// CurrentToken returns the token, reading its file anew.
func (d *DataHub) CurrentToken() (string, error) { return secret(d.Token, d.TokenFile) }

func secret(value, file string) (string, error) {
	if value != "" || file == "" {
		return value, nil
	}
	data, err := os.ReadFile(file)
	return string(bytes.TrimSpace(textfile.Decode(data))), err
}
