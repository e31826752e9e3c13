package console

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

type peopleView struct {
	// OIDC is nil if people sign in by links.
	OIDC *signin.OIDC
	// Operator is set if serve printed a link.
	Operator bool
	Links    []signin.Link
	formState
}

func (c *Console) people(_ http.ResponseWriter, r *http.Request) (*page, error) {
	return c.peoplePage(r, formState{Form: url.Values{"role": {signin.Approver.String()}, "expires": {"720h"}}})
}

func (c *Console) peoplePage(r *http.Request, form formState) (_ *page, err error) {
	view := peopleView{Operator: c.sessions.Link() != "", formState: form}
	if c.sessions.HasProvider() {
		view.OIDC = &c.parts.Settings.OIDC
	} else {
		view.Links, err = signin.ListLinks(r.Context(), c.planner.Ledger)
	}
	return &page{template: "people", Title: "People", Section: "/people", status: form.status, Data: view}, err
}

func (c *Console) createLink(_ http.ResponseWriter, r *http.Request) (*page, error) {
	if c.sessions.HasProvider() {
		return nil, badRequest("Sign-in links do not work while an identity provider is set up. Give the person a group there.")
	}
	name, role, maker := typed(r, "name"), r.PostForm.Get("role"), signin.From(r.Context()).Name
	lifetime, _ := time.ParseDuration(r.PostForm.Get("expires")) // No time at all is refused.
	path, err := signin.CreateLink(r.Context(), c.planner.Ledger, name, role, maker, lifetime)
	if refusal, ok := errors.AsType[signin.Refusal](err); ok {
		return c.peoplePage(r, refused(r, http.StatusBadRequest, sentence(string(refusal))))
	}
	if err != nil {
		return nil, err
	}
	c.log.Info("a sign-in link was made in the console", "name", name, "role", role, "by", maker)
	return (&secretView{Name: name, Role: role, Secret: c.sessions.Address(r, path)}).page(), nil
}

func (c *Console) revokeLink(_ http.ResponseWriter, r *http.Request) (*page, error) {
	name := r.PostForm.Get("name")
	err := signin.RevokeLink(r.Context(), c.planner.Ledger, name)
	if refusal, ok := errors.AsType[signin.Refusal](err); ok {
		return nil, &problem{http.StatusNotFound, sentence(string(refusal))}
	}
	if err != nil {
		return nil, err
	}
	c.log.Info("a sign-in link was revoked in the console", "name", name, "by", signin.From(r.Context()).Name)
	return seeOther("/people"), nil
}
