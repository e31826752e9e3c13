package impact

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// Settings say how far an assessment looks, and who hears of it.
type Settings struct {
	LookBack          time.Duration       `yaml:"look_back" flag:"look-back" help:"leave out runs that started this {long} before a change; 0 leaves out none"`
	Quarantine        []materiality.State `yaml:"quarantine" help:"the states that put a run in quarantine, of stale, at-risk and unknown"`
	Shadow            bool                `yaml:"shadow" flag:"shadow" help:"seal campaigns, and quarantine nothing"`
	LineageHops       int                 `yaml:"lineage_hops" help:"how many hops of lineage are followed from a changed asset"`
	Webhook           string              `yaml:"webhook" flag:"webhook" help:"the {URL} that hears of campaigns and of rights outcomes"`
	ConsoleURL        string              `yaml:"console_url" help:"the {URL} at which people reach the console, for links in messages to the webhook"`
	WebhookSecretFile string              `yaml:"webhook_secret_file" flag:"webhook-secret-file" path:"file" help:"a {file} with the secret that signs messages to the webhook"`
	// SourceTables is the setting catalog.source_tables, which holds with no catalog too.
	SourceTables []string `yaml:"-"`
}

// DefaultSettings quarantine the runs that are stale or at risk.
func DefaultSettings() Settings {
	return Settings{Quarantine: []materiality.State{materiality.Stale, materiality.AtRisk}, LineageHops: 10}
}

// Validate checks the settings.
func (s *Settings) Validate() error {
	if s.LookBack < 0 || s.LineageHops < 0 {
		return errors.New("impact.look_back and impact.lineage_hops cannot be negative")
	}
	if u, err := url.Parse(s.ConsoleURL); s.ConsoleURL != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("impact.console_url must be an http or https URL with no password, such as https://counterfoil.example.com")
	}
	for _, state := range s.Quarantine {
		if !state.Affected() && state != materiality.Unknown {
			return fmt.Errorf("impact.quarantine has %q; use stale, at-risk or unknown", state)
		}
	}
	return nil
}

// WebhookSecret reads the secret anew. It is empty only if no file is named.
func (s *Settings) WebhookSecret() (string, error) {
	value, err := textfile.Secret("", s.WebhookSecretFile)
	if err != nil {
		return "", err
	}
	if value == "" && s.WebhookSecretFile != "" {
		return "", fmt.Errorf("%s is empty", s.WebhookSecretFile)
	}
	return value, nil
}
