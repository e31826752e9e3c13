package witness

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// Settings say where checkpoints are sent. By default they are sent nowhere.
type Settings struct {
	URLs          []string      `yaml:"urls" flag:"witness" help:"the {URL} of a witness that cosigns checkpoints; can be repeated"`
	TimestampURLs []string      `yaml:"timestamp_urls" flag:"timestamp-authority" help:"the {URL} of an RFC 3161 authority that stamps checkpoints; can be repeated"`
	Interval      time.Duration `yaml:"interval" flag:"witness-interval" help:"how often serve sends the checkpoint to witnesses and timestamp authorities"`
}

// DefaultSettings returns the settings that apply when nothing is set.
func DefaultSettings() Settings { return Settings{Interval: time.Minute} }

// Enabled reports whether there is anywhere to send a checkpoint.
func (s Settings) Enabled() bool { return len(s.URLs)+len(s.TimestampURLs) > 0 }

// Validate checks the settings.
func (s Settings) Validate() error {
	if s.Interval <= 0 {
		return errors.New("witness.interval must be above zero")
	}
	_, err := s.peers()
	return err
}

// A peer is a witness or an authority.
type peer struct {
	url       *url.URL
	isWitness bool
}

// name is the URL without the parts that may be secret.
func (p peer) name() string {
	return (&url.URL{Scheme: p.url.Scheme, Host: p.url.Host, Path: p.url.Path}).String()
}

func (s Settings) peers() (peers []peer, err error) {
	for i, address := range slices.Concat(s.URLs, s.TimestampURLs) {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
			return nil, errors.New("each of witness.urls and witness.timestamp_urls must be a URL such as https://witness.example.org; " +
				"a witness's key goes in the policy, with counterfoil witness add")
		}
		p := peer{parsed, i < len(s.URLs)}
		if slices.ContainsFunc(peers, func(other peer) bool { return other.name() == p.name() }) {
			return nil, fmt.Errorf("%s is given twice among the witnesses and timestamp authorities", p.name())
		}
		peers = append(peers, p)
	}
	return peers, nil
}
