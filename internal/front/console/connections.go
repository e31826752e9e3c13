package console

import (
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

type connectionsView struct {
	*query.Health
	Serve        listen.Settings
	Shared       bool
	CatalogFiles int
	// DataHubHost leaves out whatever else its URL holds.
	DataHubHost string
	Tokens      []auth.Token
	formState
}

func (c *Console) connections(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.connectionsPage(r, formState{Form: url.Values{"scope": {string(auth.Traces)}}})
}

func (c *Console) connectionsPage(r *http.Request, form formState) (_ *page, err error) {
	view := connectionsView{formState: form, Serve: c.parts.Listeners, Shared: c.parts.Shared, CatalogFiles: c.parts.CatalogFiles}
	if view.Health, err = c.read.Health(r.Context(), r.Form.Has("check")); err != nil {
		return nil, err
	}
	if api, err := url.Parse(c.parts.DataHub); err == nil {
		view.DataHubHost = api.Host
	}
	view.Tokens, err = auth.ListTokens(r.Context(), c.planner.Ledger)
	return &page{template: "connections", Title: "Connections", Section: "/connections", status: form.status, Data: view}, err
}

func (c *Console) hasToken(r *http.Request, name string) (bool, error) {
	tokens, err := auth.ListTokens(r.Context(), c.planner.Ledger)
	return slices.ContainsFunc(tokens, func(t auth.Token) bool { return t.Name == name }), err
}

func (c *Console) createToken(_ http.ResponseWriter, r *http.Request) (*page, error) {
	name, maker := typed(r, "name"), signin.From(r.Context()).Name
	if err := auth.CheckTokenName(name); err != nil {
		return c.connectionsPage(r, refused(r, http.StatusBadRequest, sentence(err.Error())))
	}
	scopes, err := auth.ParseScopes(r.PostForm["scope"])
	if err != nil {
		return c.connectionsPage(r, refused(r, http.StatusBadRequest, sentence(err.Error())))
	}
	secret, err := auth.CreateToken(r.Context(), c.planner.Ledger, name, scopes, maker)
	if errors.Is(err, auth.ErrNameTaken) {
		return c.connectionsPage(r, refused(r, http.StatusConflict, "A token has had that name before, and the ledger records senders by name. Choose another."))
	}
	if err != nil {
		return nil, err
	}
	c.log.Info("a token was made in the console", "token", name, "scopes", scopes.String(), "by", maker)
	return (&secretView{Name: name, Secret: secret, Scopes: scopes}).page(), nil
}

func (c *Console) revokeToken(_ http.ResponseWriter, r *http.Request) (*page, error) {
	name := r.PostForm.Get("name")
	if known, err := c.hasToken(r, name); err != nil {
		return nil, err
	} else if !known {
		return nil, &problem{http.StatusNotFound, "There is no token with that name. Choose one from the list on Connections."}
	}
	if err := auth.RevokeToken(r.Context(), c.planner.Ledger, name); err != nil {
		return nil, err
	}
	c.log.Info("a token was revoked in the console", "token", name, "by", signin.From(r.Context()).Name)
	return seeOther("/connections#tokens"), nil
}
