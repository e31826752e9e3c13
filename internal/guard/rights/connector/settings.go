package connector

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Settings say how assets are contained when the right to use their source ends.
type Settings struct {
	Assets map[string]Binding `yaml:"assets" help:"by URN, the connectors that contain each asset"`
}

// A Binding ties a URN to the real thing. Plans hold it and approvers read it, so
// it names the files that secrets are in and holds none.
type Binding struct {
	// BuiltFrom lists sources from which the catalog must show a path to the asset.
	BuiltFrom []string         `yaml:"built_from,omitempty"`
	Postgres  *PostgresBinding `yaml:"postgres,omitempty"`
	Files     *FilesBinding    `yaml:"files,omitempty"`
	HTTP      *HTTPBinding     `yaml:"http,omitempty"`
	// Jobs are by action.
	Jobs map[string]*Job `yaml:"jobs,omitempty"`
	// Works shows that the asset still serves, where it is allowed to.
	Works *Check `yaml:"works,omitempty"`
}

// A PostgresBinding is a table or a view.
type PostgresBinding struct {
	URL          string `yaml:"url"`
	PasswordFile string `yaml:"password_file,omitempty"`
	Table        string `yaml:"table"`
	// Roles are its consumers.
	Roles []string `yaml:"roles,omitempty"`
	// Where picks the rows that a purge deletes.
	Where string `yaml:"where,omitempty"`
}

// A FilesBinding is a file or a folder. Path and Quarantine are below Root.
type FilesBinding struct {
	Root       string `yaml:"root"`
	Path       string `yaml:"path"`
	Quarantine string `yaml:"quarantine,omitempty"`
}

// An HTTPBinding is a service that asks Counterfoil before it answers.
type HTTPBinding struct {
	URL       string `yaml:"url"`
	TokenFile string `yaml:"token_file,omitempty"`
}

// A Job is the team's own way to do an action.
type Job struct {
	Command    []string      `yaml:"command,omitempty"`
	Webhook    string        `yaml:"webhook,omitempty"`
	SecretFile string        `yaml:"secret_file,omitempty"`
	Timeout    time.Duration `yaml:"timeout,omitempty"`
	Probe      *Check        `yaml:"probe,omitempty"`
	Undo       *Job          `yaml:"undo,omitempty"`
}

// A Check passes if its command exits with 0, or its URL answers 200 or 204.
type Check struct {
	Command   []string `yaml:"command,omitempty"`
	URL       string   `yaml:"url,omitempty"`
	TokenFile string   `yaml:"token_file,omitempty"`
}

// Actions are what can be done to an asset, in the order in which it is.
var Actions = []string{"freeze", "quarantine", "purge", "rebuild", "retrain", "replace"}

// PublicRole stands for every role of a PostgreSQL server.
const PublicRole = "PUBLIC"

// Validate checks every binding.
func (r *Settings) Validate() error {
	for _, asset := range slices.Sorted(maps.Keys(r.Assets)) {
		_, err := urn.Parse(asset)
		if err := cmp.Or(err, r.Assets[asset].Validate()); err != nil {
			return fmt.Errorf("rights.assets, %.300q: %w; see docs/guides/rights.md", asset, err)
		}
	}
	return nil
}

// Validate checks a binding without touching what it names.
func (b Binding) Validate() error {
	if slices.ContainsFunc(b.BuiltFrom, func(source string) bool { return !urn.Valid(source) }) {
		return errors.New("built_from must list URNs, each in quotes")
	}
	problems := []error{b.Postgres.validate(), b.Files.validate(), b.Works.validate("works")}
	if b.HTTP != nil {
		problems = append(problems, checkWebURL("http.url", b.HTTP.URL))
	}
	for _, action := range slices.Sorted(maps.Keys(b.Jobs)) {
		if !slices.Contains(Actions, action) {
			return fmt.Errorf("jobs has %.40q; the actions are %s", action, strings.Join(Actions, ", "))
		}
		problems = append(problems, b.Jobs[action].validate("jobs."+action))
	}
	return cmp.Or(problems...)
}

func (p *PostgresBinding) validate() error {
	if p == nil {
		return nil
	}
	parsed, err := url.Parse(p.URL)
	if err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" {
		return errors.New("postgres.url must look like postgres://user@host/database")
	}
	switch _, password := parsed.User.Password(); {
	case password || parsed.Query().Has("password"):
		return errors.New("postgres.url holds a password, which approvers would see; put it in password_file")
	case p.Table == "":
		return errors.New("postgres.table is missing")
	case len(p.Roles) > 0 && !slices.ContainsFunc(p.Roles, func(role string) bool { return !strings.EqualFold(role, PublicRole) }):
		return errors.New("postgres.roles needs a role to probe as, besides PUBLIC")
	}
	return nil
}

// QuarantineDir returns the folder that files are moved to, below the root.
func (f *FilesBinding) QuarantineDir() string {
	return filepath.Clean(cmp.Or(f.Quarantine, ".quarantine"))
}

func (f *FilesBinding) validate() error {
	if f == nil {
		return nil
	}
	const separator = string(filepath.Separator)
	switch path, quarantine := filepath.Clean(f.Path), f.QuarantineDir(); {
	case f.Root == "":
		return errors.New("files.root is missing")
	case !filepath.IsLocal(path) || path == "." || !filepath.IsLocal(quarantine) || quarantine == ".":
		return errors.New("files.path and files.quarantine must be relative, and stay below files.root")
	case strings.HasPrefix(path+separator, quarantine+separator) || strings.HasPrefix(quarantine, path+separator):
		return errors.New("files.path and files.quarantine cannot be inside one another")
	}
	return nil
}

func (j *Job) validate(name string) error {
	switch {
	case j == nil || (len(j.Command) == 0) == (j.Webhook == ""):
		return fmt.Errorf("%s needs either a command or a webhook", name)
	case j.Probe == nil:
		return fmt.Errorf("%s needs a probe, since a job's own word proves nothing", name)
	case j.Timeout < 0:
		return fmt.Errorf("%s.timeout cannot be negative", name)
	case j.Undo != nil && j.Undo.Undo != nil:
		return fmt.Errorf("%s.undo cannot have an undo", name)
	}
	problems := []error{j.Probe.validate(name + ".probe")}
	if j.Webhook != "" {
		problems = append(problems, checkWebURL(name+".webhook", j.Webhook))
	}
	if j.Undo != nil {
		problems = append(problems, j.Undo.validate(name+".undo"))
	}
	return cmp.Or(problems...)
}

func (c *Check) validate(name string) error {
	switch {
	case c == nil:
		return nil
	case (len(c.Command) == 0) == (c.URL == ""):
		return fmt.Errorf("%s needs either a command or a url", name)
	case c.URL != "":
		return checkWebURL(name+".url", c.URL)
	}
	return nil
}

func checkWebURL(name, address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.User != nil {
		return fmt.Errorf("%s must be an http or https URL with no password in it", name)
	}
	return nil
}
