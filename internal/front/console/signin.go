package console

import (
	"errors"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

type signInView struct {
	Provider, Link bool
	Next, Problem  string
}

func (c *Console) signInPage(r *http.Request, status int, problem string) *page {
	view := signInView{c.sessions.HasProvider(), c.sessions.Link() != "", signin.LocalPath(r.URL.Query().Get("next")), problem}
	return &page{template: "signin", Title: "Sign in", status: status, Data: view}
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	if !r.URL.Query().Has("key") {
		return c.signInPage(r, http.StatusOK, ""), nil
	}
	return c.afterSignIn(r, "/", c.sessions.Admit(w, r, r.URL.Query().Get("key"))), nil
}

func (c *Console) beginSignIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	address, err := c.sessions.Begin(w, r, r.URL.Query().Get("next"))
	return c.afterSignIn(r, address, err), nil
}

func (c *Console) finishSignIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	next, err := c.sessions.Finish(w, r)
	return c.afterSignIn(r, next, err), nil
}

func (c *Console) afterSignIn(r *http.Request, next string, err error) *page {
	if refusal, ok := errors.AsType[signin.Refusal](err); ok {
		return c.signInPage(r, http.StatusForbidden, string(refusal))
	} else if err != nil {
		c.log.Error("a sign-in failed", "error", err)
		return c.signInPage(r, http.StatusBadGateway, "The sign-in failed, and the server's log says why.")
	}
	return seeOther(next)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) (*page, error) {
	return seeOther("/sign-in"), c.sessions.End(w, r)
}
