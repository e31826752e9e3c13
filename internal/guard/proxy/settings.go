package proxy

import (
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// Settings are those of the gate on MCP calls.
type Settings struct {
	Actor      string         `yaml:"actor" flag:"proxy-actor" help:"the agent's {name}, where no token gives one"`
	Trusted    bool           `yaml:"trusted" flag:"proxy-trusted" help:"believe the server's readOnlyHint for tools that no pack lists"`
	RateLimit  int            `yaml:"rate_limit" flag:"proxy-rate-limit" help:"the most {calls} a minute for each agent; 0 for no limit"`
	RateLimits map[string]int `yaml:"rate_limits" help:"rate limits by agent, in place of rate_limit"`
	Hold       time.Duration  `yaml:"hold" help:"how long the arguments of a held call are kept"`
	Owners     []string       `yaml:"owners" help:"the URNs of the users and groups who own the agents in DataHub"`
}

// DefaultSettings hold a call for a day.
func DefaultSettings() Settings { return Settings{Actor: "agent", Hold: 24 * time.Hour} }

// Validate checks the settings.
func (p *Settings) Validate() error {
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

var actorName = lazy.Regexp(`^[\pL\pN][\pL\pN _.:@/-]*$`)
