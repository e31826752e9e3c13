package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/vault"
)

// How long the answer to a form is kept.
const keepAnswer, keepSecret = 7 * 24 * time.Hour, 10 * time.Minute

// Once returns the value for a form's field "once", which tells it from every other form.
func (*page) Once() string { return rand.Text() }

// An answer is what a form that has done its work leads to.
type answer struct {
	Location string
	Secret   *secretView
}

// A secretView shows a new token, or with a Role a new sign-in link.
type secretView struct {
	Name, Secret, Role string
	Scopes             auth.Scopes
}

func (s *secretView) page() *page {
	if s.Role != "" {
		return &page{template: "secret", Title: "New sign-in link", Section: "/people", Data: s}
	}
	return &page{template: "secret", Title: "New token", Section: "/connections", Data: s}
}

// submit is [Console.handle] for a form that changes something. If the same person sends
// the same form again, to any replica, they get the first answer and nothing is done
// twice. Only a redirection or a secret is kept, so a refused form can be sent again.
func (c *Console) submit(handler func(http.ResponseWriter, *http.Request) (*page, error)) http.Handler {
	return c.handle(func(w http.ResponseWriter, r *http.Request) (*page, error) {
		// A double click abandons the first request, whose answer the second one needs.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), timeout)
		defer cancel()
		r = r.WithContext(ctx)
		if r.PostForm.Get("once") == "" {
			return handler(w, r)
		}
		form, err := c.identify(r)
		if err != nil {
			return nil, err
		}
		unlock, err := c.planner.Ledger.Lock(ctx, fmt.Sprintf("form-%x", form.id))
		if err != nil {
			return nil, err
		}
		defer unlock()
		if earlier, err := form.answered(c.planner.Ledger.Read(ctx)); earlier != nil || err != nil {
			return earlier, err
		}
		p, err := handler(w, r)
		if p == nil || err != nil {
			return p, err
		}
		if err := c.planner.Ledger.Write(ctx, func(tx db.Session) error { return form.keep(tx, p) }); err != nil {
			c.log.Warn("cannot keep the answer to a form", "route", r.Pattern, "error", err)
		}
		return p, nil
	})
}

// A sentForm is the row for one form's answer. Its key comes from the form itself, so not
// even the home's keys open a secret that the ledger holds.
type sentForm struct {
	id  []byte
	box vault.Box
}

func (c *Console) identify(r *http.Request) (sentForm, error) {
	keys, err := c.planner.Keyring.Keys()
	if err != nil {
		return sentForm{}, err
	}
	person := signin.From(r.Context())
	sent := fmt.Sprintf("%q", []string{person.Name, person.Via, person.Subject, r.URL.Path, r.Form.Encode()})
	id := keys.Commitment.Tag("form", sent)
	return sentForm{id[:], vault.New(keys.Commitment, "form's answer key", sent)}, nil
}

// answered returns nil for a form that has not been.
func (f sentForm) answered(s db.Session) (*page, error) {
	var sealed []byte
	if found, err := s.Row(`SELECT sealed FROM form_answers WHERE id = ? AND expires > ?`, []any{f.id, time.Now().UnixMicro()}, &sealed); !found {
		return nil, err
	}
	content, err := f.box.Open(sealed)
	if err != nil {
		return nil, err
	}
	var a answer
	if err := json.Unmarshal(content, &a); err != nil {
		return nil, err
	}
	if a.Secret != nil {
		return a.Secret.page(), nil
	}
	return seeOther(a.Location), nil
}

func (f sentForm) keep(tx db.Session, p *page) error {
	a, lifetime := answer{Location: p.location}, keepAnswer
	if secret, ok := p.Data.(*secretView); ok {
		a.Secret, lifetime = secret, keepSecret
	} else if a.Location == "" {
		return nil
	}
	content, err := json.Marshal(a)
	if err != nil {
		return err
	}
	if err := tx.Exec(`DELETE FROM form_answers WHERE expires <= ?`, time.Now().UnixMicro()); err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO form_answers (id, expires, sealed) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, f.id, time.Now().Add(lifetime).UnixMicro(), f.box.Seal(content))
}

// A formState fills a form in: with its defaults, or with what was sent and why that was refused.
type formState struct {
	Form    url.Values
	Problem string
	status  int
}

func refused(r *http.Request, status int, why string) formState {
	form := maps.Clone(r.PostForm)
	for field, values := range form {
		if len(values) == 1 {
			form.Set(field, typed(r, field))
		}
	}
	return formState{form, why, status}
}

// Has reports whether a value of a field is chosen.
func (f formState) Has(field, value string) bool { return slices.Contains(f.Form[field], value) }
