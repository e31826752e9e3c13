package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/asset/materiality"
)

// Impact says how changes are assessed, and who hears of it.
type Impact struct {
	LookBack   time.Duration       `yaml:"look_back"`
	Quarantine []materiality.State `yaml:"quarantine"`
	// Shadow seals campaigns and quarantines nothing.
	Shadow            bool   `yaml:"shadow"`
	LineageHops       int    `yaml:"lineage_hops"`
	Webhook           string `yaml:"webhook"`
	WebhookSecretFile string `yaml:"webhook_secret_file"`
}

func defaultImpact() Impact {
	return Impact{Quarantine: []materiality.State{materiality.Stale, materiality.AtRisk}, LineageHops: 10}
}

func (i *Impact) validate() error {
	if i.LookBack < 0 || i.LineageHops < 0 {
		return errors.New("impact.look_back and impact.lineage_hops cannot be negative")
	}
	for _, state := range i.Quarantine {
		if !state.Affected() && state != materiality.Unknown {
			return fmt.Errorf("impact.quarantine has %q; use stale, at-risk or unknown", state)
		}
	}
	return nil
}

// WebhookSecret reads the secret anew. It is empty only if no file is named.
func (i *Impact) WebhookSecret() (string, error) {
	value, err := secret("", i.WebhookSecretFile)
	if err == nil && value == "" && i.WebhookSecretFile != "" {
		err = fmt.Errorf("%s is empty", i.WebhookSecretFile)
	}
	return value, err
}
