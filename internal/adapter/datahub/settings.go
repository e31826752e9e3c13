package datahub

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// Settings say how to reach the server.
type Settings struct {
	URL       string            `yaml:"url" flag:"datahub" help:"{URL} of DataHub's metadata service, or none"`
	Token     string            `yaml:"token" flag:"datahub-token" help:"an access {token}"`
	TokenFile string            `yaml:"token_file" flag:"datahub-token-file" path:"file" help:"a {file} with the token, which is read anew for each request"`
	CAFile    string            `yaml:"ca_file" flag:"datahub-ca-file" path:"file" help:"a PEM {file} with more certificate authorities to trust"`
	Timeout   time.Duration     `yaml:"timeout" flag:"datahub-timeout" help:"how long one request may take; 30s unless given"`
	Agents    map[string]string `yaml:"agents" help:"by the name that receipts give them, the URNs of agents that DataHub has already"`
}

// ReadClientFile falls back on the file that DataHub's own CLI writes. Its token
// goes to no server but the one that it names.
func (d *Settings) ReadClientFile() {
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

// CurrentToken returns the token, reading its file anew.
func (d *Settings) CurrentToken() (string, error) { return textfile.Secret(d.Token, d.TokenFile) }

// Client returns nil if no server is set.
func (d *Settings) Client() (client *Client, err error) {
	if d.URL == "" {
		return nil, nil
	}
	config := Config{URL: d.URL, Timeout: d.Timeout, TokenSource: d.CurrentToken, Agents: d.Agents}
	// A token that is unusable from the start is a mistake in the settings.
	if config.Token, err = d.CurrentToken(); err != nil {
		return nil, fmt.Errorf("cannot read DataHub's token: %w", err)
	}
	if d.CAFile != "" {
		if config.RootCAs, err = os.ReadFile(d.CAFile); err != nil {
			return nil, fmt.Errorf("cannot read DataHub's certificate authority: %w", err)
		}
	}
	return New(config)
}
