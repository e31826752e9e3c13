package console

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/store/audit"
)

// A problem is an error that is the person's to read.
type problem struct {
	status  int
	message string
}

func (p *problem) Error() string { return p.message }

func badRequest(message string) error { return &problem{http.StatusBadRequest, message} }

// consoleWords turns the engine's advice for the command line into advice for a page.
var consoleWords = strings.NewReplacer(
	"; see counterfoil inventory", "; the Inventory lists what runs have used",
	"; compile traces first, or name a catalog with --catalog", "; the Inventory lists what runs have used",
	"; a table's name, such as commerce.orders, will do too", "; give a table's name, such as commerce.orders",
	"; settle its runs with counterfoil recover", "; accept or replace its decisions instead",
)

// problemOf returns nil for an error that only the log may have.
func problemOf(err error) *problem {
	if known, ok := errors.AsType[*problem](err); ok {
		return known
	}
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok {
		return &problem{http.StatusConflict, "Refused: " + refusal.Error()}
	}
	switch {
	case query.IsNotFound(err):
		return &problem{http.StatusNotFound, "The ledger has nothing with that id. Check its digits, or search for the order, label or name instead."}
	case query.IsBadInput(err):
		return &problem{http.StatusBadRequest, sentence(consoleWords.Replace(err.Error()))}
	case errors.Is(err, audit.ErrNotRebuilt):
		return &problem{http.StatusServiceUnavailable, sentence(audit.ErrNotRebuilt.Error())}
	}
	return nil
}

// explain logs an error that a person may not read, and tells them what to do about it.
func (c *Console) explain(what string, err error) *problem {
	if known := problemOf(err); known != nil {
		return known
	}
	reference := rand.Text()[:8]
	c.log.Error("a page failed", "route", what, "reference", reference, "error", err)
	if errors.Is(err, context.DeadlineExceeded) {
		return &problem{http.StatusServiceUnavailable, "That took too long. Try again, or ask about a shorter period."}
	}
	return &problem{http.StatusServiceUnavailable, "The ledger or the catalog did not answer. Try again in a moment. " +
		"If it goes on, have whoever runs the server run counterfoil doctor, and give them the reference " + reference + "."}
}

var problemTitles = map[int]string{
	http.StatusBadRequest:   "That needs a correction",
	http.StatusUnauthorized: "Sign in to go on",
	http.StatusForbidden:    "That is not allowed",
	http.StatusNotFound:     "There is nothing here",
	http.StatusConflict:     "That cannot be done now",
}

// typedFields are those of any form that people fill in, with their labels.
var typedFields = map[string]string{"accept": "Why it still holds", "link": "The successor", "reason": "Reason", "steps": "Steps", "name": "Name"}

type problemView struct {
	Message string
	// Action is set if the form can be corrected and sent again.
	Action        string
	Typed, Hidden []field
}

type field struct{ Name, Label, Value string }

// Refuse answers with a page that says why, and keeps what was typed into a form.
func (c *Console) Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	view := problemView{Message: message}
	if r.PostForm == nil {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		_ = r.ParseForm() // What cannot be read cannot be kept.
	}
	if isText(r.PostForm) {
		view.keep(r.PostForm)
	}
	if view.Typed != nil && status != http.StatusForbidden {
		view.Action = signin.LocalPath(r.URL.EscapedPath())
	}
	title, known := problemTitles[status]
	if !known {
		title = "That did not work"
	}
	c.render(w, r, &page{template: "problem", status: status, Title: title, Data: view})
}

func (v *problemView) keep(form url.Values) {
	for _, name := range slices.Sorted(maps.Keys(form)) {
		for _, value := range form[name] {
			if label := typedFields[name]; label != "" && value != "" {
				v.Typed = append(v.Typed, field{name, label, strings.ReplaceAll(value, "\r\n", "\n")})
			} else {
				v.Hidden = append(v.Hidden, field{Name: name, Value: value})
			}
		}
	}
}
