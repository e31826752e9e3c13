package signin

import (
	"errors"
	"net"
	"net/url"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// Settings say who may use the console.
type Settings struct {
	URL        string        `yaml:"url" flag:"console-url" help:"the {URL} at which browsers reach the console, if that is not on loopback"`
	DataHubURL string        `yaml:"datahub_url" help:"DataHub's web interface, for links"`
	Approvals  bool          `yaml:"approvals" flag:"console-approvals" help:"let people who are signed in approve and reject"`
	Session    time.Duration `yaml:"session" help:"how long a sign-in lasts"`
	OIDC       OIDC          `yaml:"oidc"`
}

// OIDC names an identity provider, and maps its claims to roles.
type OIDC struct {
	Issuer           string   `yaml:"issuer" help:"the identity provider's address, exactly as its tokens give it"`
	ClientID         string   `yaml:"client_id" help:"the console's id at the provider"`
	ClientSecretFile string   `yaml:"client_secret_file" path:"file" help:"a file with the console's secret; none for a public client"`
	Scopes           []string `yaml:"scopes" help:"the scopes that are asked for besides openid"`
	NameClaim        string   `yaml:"name_claim" help:"the claim that names a person"`
	RolesClaim       string   `yaml:"roles_claim" help:"the claim that lists a person's groups"`
	Viewers          []string `yaml:"viewers" help:"the groups that may read, or * for anyone who signs in"`
	Approvers        []string `yaml:"approvers" help:"the groups that may also decide on plans"`
	Admins           []string `yaml:"admins" help:"the groups that may also manage tokens"`
}

// DefaultSettings have no identity provider.
func DefaultSettings() Settings {
	return Settings{
		Approvals: true, Session: 12 * time.Hour,
		OIDC: OIDC{Scopes: []string{"email", "profile"}, NameClaim: "email", RolesClaim: "groups"},
	}
}

func webAddress(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil && u.RawQuery == "" && u.Fragment == ""
}

// Validate checks the settings.
func (c *Settings) Validate() error {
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
func (o *OIDC) ClientSecret() (string, error) { return textfile.Secret("", o.ClientSecretFile) }
