package console

import (
	"errors"
	"net/http"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

type signInView struct {
	Provider, Operator bool
	Next, Problem      string
}

func (c *Console) signInPage(status int, next, problem string) *page {
	view := signInView{c.sessions.HasProvider(), c.sessions.Link() != "", signin.LocalPath(next), problem}
	return &page{template: "signin", Title: "Sign in", status: status, Data: view}
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	next := r.Form.Get("next")
	switch {
	case r.Form.Has("key"):
		if err := c.sessions.Admit(w, r, r.Form.Get("key")); err != nil {
			return c.signInFailed(next, err), nil
		}
		return seeOther(c.sessions.Wanted(w, r)), nil
	case next != "" && c.signedIn(r):
		return seeOther(signin.LocalPath(next)), nil // Another tab has signed in meanwhile.
	case next != "" && !c.sessions.HasProvider() && isNavigation(r):
		c.sessions.Remember(w, r, next)
	}
	return c.signInPage(http.StatusOK, next, ""), nil
}

// isNavigation is false for what a browser fetches by itself, such as an icon.
func isNavigation(r *http.Request) bool {
	destination := r.Header.Get("Sec-Fetch-Dest")
	return destination == "" || destination == "document"
}

func (c *Console) signedIn(r *http.Request) bool {
	person, _ := c.sessions.Who(r) // In doubt, they are asked to sign in.
	return person != nil
}

// signInByPaste takes a whole link, or only its key.
func (c *Console) signInByPaste(w http.ResponseWriter, r *http.Request) (*page, error) {
	key, next := typed(r, "key"), r.PostForm.Get("next")
	if _, after, found := strings.Cut(key, "key="); found {
		key = after
	}
	if err := c.sessions.Admit(w, r, key); err != nil {
		return c.signInFailed(next, err), nil
	}
	c.sessions.Wanted(w, r) // This tab's own page counts.
	return seeOther(signin.LocalPath(next)), nil
}

func (c *Console) beginSignIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	address, err := c.sessions.Begin(w, r, r.Form.Get("next"))
	if err != nil {
		return c.signInFailed(r.Form.Get("next"), err), nil
	}
	return seeOther(address), nil
}

func (c *Console) finishSignIn(w http.ResponseWriter, r *http.Request) (*page, error) {
	next, err := c.sessions.Finish(w, r)
	if err != nil {
		return c.signInFailed(next, err), nil
	}
	return seeOther(next), nil
}

// signInFailed shows no error's own text, since anyone can read the page.
func (c *Console) signInFailed(next string, err error) *page {
	if refusal, ok := errors.AsType[signin.Refusal](err); ok {
		return c.signInPage(http.StatusForbidden, next, string(refusal))
	}
	c.log.Error("a sign-in failed", "error", err)
	if !c.sessions.HasProvider() {
		return c.signInPage(http.StatusServiceUnavailable, next, "The sign-in failed, because the ledger did not answer. Try the link again shortly.")
	}
	return c.signInPage(http.StatusBadGateway, next, "The sign-in failed, because the identity provider could not be reached or its answer could not be used. "+
		"Try again. If it fails again, an operator can check the issuer, the client and the redirect address under console.oidc.")
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) (*page, error) {
	return seeOther("/sign-in"), c.sessions.End(w, r)
}
