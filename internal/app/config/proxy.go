package config

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
)

// Proxy holds the settings of the gate on MCP calls.
type Proxy struct {
	// Actor names the agent wherever no token does.
	Actor string `yaml:"actor"`
	// Trusted lets the server's readOnlyHint count for tools that no pack lists.
	Trusted bool `yaml:"trusted"`
	// RateLimit is the most calls a minute for one actor, or 0. RateLimits overrides it by actor.
	RateLimit  int            `yaml:"rate_limit"`
	RateLimits map[string]int `yaml:"rate_limits"`
	// Hold is how long the arguments of a held call are kept.
	Hold time.Duration `yaml:"hold"`
	// Owners are the users and groups who own the agents in DataHub.
	Owners []string `yaml:"owners"`
}

func defaultProxy() Proxy { return Proxy{Actor: "agent", Hold: 24 * time.Hour} }

// Validate checks the settings, which flags may have changed.
func (p *Proxy) Validate() error {
	negative := p.RateLimit < 0
	for _, limit := range p.RateLimits {
		negative = negative || limit < 0
	}
	for _, owner := range p.Owners {
		if kind := urn.Type(owner); !urn.Valid(owner) || kind != "corpuser" && kind != "corpGroup" {
			return fmt.Errorf("proxy.owners has %.80q; use URNs such as urn:li:corpuser:NAME or urn:li:corpGroup:NAME", owner)
		}
	}
	switch {
	case negative:
		return errors.New("a rate limit cannot be negative; 0 means no limit")
	case p.Hold <= 0:
		return errors.New("proxy.hold must be above zero")
	case !actorName.MatchString(p.Actor) || utf8.RuneCountInString(p.Actor) > 128:
		return fmt.Errorf("%.80q cannot name an actor; use up to 128 letters, digits, spaces and _.:@/-", p.Actor)
	}
	return nil
}

var actorName = regexp.MustCompile(`^[\pL\pN][\pL\pN _.:@/-]*$`)

// ReadToken returns the token in a file, or "" if no file is named.
func ReadToken(file string) (string, error) { return secret("", file) }
