package config

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// Console says who may use the console.
type Console struct {
	// URL is where browsers reach it, if that is not the listener on loopback.
	URL string `yaml:"url"`
	// DataHubURL is DataHub's web interface, for links.
	DataHubURL string `yaml:"datahub_url"`
	// Approvals lets people who are signed in approve and reject.
	Approvals bool `yaml:"approvals"`
	// Session is how long a sign-in lasts.
	Session time.Duration `yaml:"session"`
	OIDC    OIDC          `yaml:"oidc"`
}

// OIDC names an identity provider, and maps its claims to roles.
type OIDC struct {
	Issuer           string `yaml:"issuer"`
	ClientID         string `yaml:"client_id"`
	ClientSecretFile string `yaml:"client_secret_file"`
	// Scopes are asked for besides openid.
	Scopes     []string `yaml:"scopes"`
	NameClaim  string   `yaml:"name_claim"`
	RolesClaim string   `yaml:"roles_claim"`
	// Viewers, Approvers and Admins are values of RolesClaim, or "*" for anyone.
	Viewers   []string `yaml:"viewers"`
	Approvers []string `yaml:"approvers"`
	Admins    []string `yaml:"admins"`
}

func defaultConsole() Console {
	return Console{
		Approvals: true, Session: 12 * time.Hour,
		OIDC: OIDC{Scopes: []string{"email", "profile"}, NameClaim: "email", RolesClaim: "groups"},
	}
}

func webAddress(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

func (c *Console) validate() error {
	if u, ok := webAddress(c.URL); c.URL != "" && (!ok || u.Path != "" && u.Path != "/") {
		return errors.New("console.url must be an address with no path, such as https://counterfoil.example.com")
	}
	if _, ok := webAddress(c.DataHubURL); c.DataHubURL != "" && !ok {
		return errors.New("console.datahub_url must be an address such as https://datahub.example.com")
	}
	if c.Session <= 0 {
		return errors.New("console.session must be above zero")
	}
	o := &c.OIDC
	roles := len(o.Viewers) + len(o.Approvers) + len(o.Admins)
	if o.Issuer == "" && o.ClientID == "" && roles == 0 {
		return nil
	}
	switch u, ok := webAddress(o.Issuer); {
	case !ok || u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("console.oidc.issuer must be the provider's https address, exactly as its tokens give it")
	case o.ClientID == "" || o.NameClaim == "" || o.RolesClaim == "":
		return errors.New("console.oidc needs a client_id, and its name_claim and roles_claim cannot be empty")
	case roles == 0:
		return errors.New("console.oidc lets no one in; list groups under viewers, approvers or admins")
	}
	return nil
}

// ClientSecret reads the secret anew. It is empty for a public client.
func (o *OIDC) ClientSecret() (string, error) { return secret("", o.ClientSecretFile) }

// ReadAttester reads the key with which the console signs for people, or says why
// it cannot.
func (c *Config) ReadAttester(policy *trust.Policy) (crypto.Signer, error) {
	if !c.Console.Approvals {
		return nil, errors.New("console.approvals is turned off")
	}
	path := filepath.Join(c.Keys, keyfile.Console)
	private, err := keyfile.ReadSigner(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the console has no key; make one with counterfoil key add --generate %s --name console --role attester", path)
	} else if err != nil {
		return nil, err
	}
	key, err := trust.KeyOf(private)
	if err != nil {
		return nil, err
	}
	if s := policy.Signer(key); s == nil || s.Status != trust.StatusActive || !s.Covers(time.Now()) || !slices.Contains(s.Roles, trust.RoleAttester) {
		return nil, fmt.Errorf("the trust policy does not list %s as an active attester; see counterfoil key list", keyfile.Console)
	}
	return private, nil
}
