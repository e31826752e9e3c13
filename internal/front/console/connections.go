package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

type connectionsView struct {
	*query.Health
	Serve        config.Serve
	Shared       bool
	CatalogFiles int
	// DataHubHost leaves out whatever else its URL holds.
	DataHubHost string
	Tokens      []ledger.Token
}

func (c *Console) connections(_ http.ResponseWriter, r *http.Request) (_ *page, err error) {
	view := connectionsView{Serve: c.config.Serve, Shared: c.config.Shared(), CatalogFiles: len(c.config.Catalog.Files)}
	if view.Health, err = c.read.Health(r.Context(), r.Form.Has("check")); err != nil {
		return nil, err
	}
	if api, err := url.Parse(c.config.DataHub.URL); err == nil {
		view.DataHubHost = api.Host
	}
	view.Tokens, err = c.desk.Ledger.Tokens(r.Context())
	return &page{template: "connections", Title: "Connections", Section: "/connections", Data: view}, err
}

func (c *Console) hasToken(r *http.Request, name string) (bool, error) {
	tokens, err := c.desk.Ledger.Tokens(r.Context())
	return slices.ContainsFunc(tokens, func(t ledger.Token) bool { return t.Name == name }), err
}

func (c *Console) createToken(_ http.ResponseWriter, r *http.Request) (*page, error) {
	name := strings.TrimSpace(r.PostForm.Get("name"))
	readOnly := r.PostForm.Has("read_only")
	if err := ledger.CheckTokenName(name); err != nil {
		return nil, badRequest(sentence(err.Error()))
	}
	if taken, err := c.hasToken(r, name); err != nil {
		return nil, err
	} else if taken {
		return nil, &problem{http.StatusConflict, "A token has had that name before, and the ledger records senders by name. Choose another."}
	}
	secret, err := c.desk.Ledger.CreateToken(r.Context(), name, readOnly)
	if err != nil {
		return nil, err
	}
	c.log.Info("a token was made in the console", "token", name, "by", signin.From(r.Context()).Name)
	return &page{template: "token", Title: "New token", Section: "/connections", Data: struct {
		Name, Secret string
		ReadOnly     bool
	}{name, secret, readOnly}}, nil
}

func (c *Console) revokeToken(_ http.ResponseWriter, r *http.Request) (*page, error) {
	name := r.PostForm.Get("name")
	if known, err := c.hasToken(r, name); err != nil {
		return nil, err
	} else if !known {
		return nil, &problem{http.StatusNotFound, "There is no token with that name."}
	}
	if err := c.desk.Ledger.RevokeToken(r.Context(), name); err != nil {
		return nil, err
	}
	c.log.Info("a token was revoked in the console", "token", name, "by", signin.From(r.Context()).Name)
	return seeOther("/connections#tokens"), nil
}
