package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/signin"
)

//go:embed templates static
var files embed.FS

// A page is a handler's answer.
type page struct {
	template string
	status   int
	// location makes it a redirection.
	location string

	Title string
	// Section is the path of the entry in the navigation that it belongs to.
	Section string
	// Refresh has the browser ask again shortly.
	Refresh bool
	Person  *signin.Person
	Data    any
}

func seeOther(location string) *page { return &page{location: location} }

// A problem is an error that is the person's to read.
type problem struct {
	status  int
	Message string
}

func (p *problem) Error() string { return p.Message }

// patience bounds the work for one page.
const patience = 45 * time.Second

// handle takes a handler that returns no page if it has answered by itself.
func (c *Console) handle(handler func(http.ResponseWriter, *http.Request) (*page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
		if err := r.ParseForm(); err != nil {
			c.Refuse(w, r, http.StatusBadRequest, "The address or the form is malformed, or too long.")
			return
		}
		p, err := handler(w, r)
		if known, ok := errors.AsType[*problem](err); ok {
			c.Refuse(w, r, known.status, known.Message)
		} else if err != nil {
			c.log.Error("a page failed", "route", r.Pattern, "error", err)
			c.Refuse(w, r, http.StatusServiceUnavailable, "The page could not be made, and the server's log says why. Try again shortly.")
		} else if p != nil {
			c.render(w, r, p)
		}
	})
}

// Refuse answers with a page that says why.
func (c *Console) Refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	c.render(w, r, &page{template: "problem", status: status, Title: http.StatusText(status), Data: message})
}

func (c *Console) render(w http.ResponseWriter, r *http.Request, p *page) {
	if p.location != "" {
		// http.Redirect would clean the path, which can turn it into another site's address.
		w.Header().Set("Location", p.location)
		w.WriteHeader(http.StatusSeeOther)
		return
	}
	p.Person = signin.From(r.Context())
	var body bytes.Buffer
	if err := templates()[p.template].Execute(&body, p); err != nil {
		c.log.Error("a page cannot be drawn", "route", r.Pattern, "error", err)
		http.Error(w, "The page cannot be drawn, and the server's log says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = w.Write(visible(body.Bytes()))
}

// templates holds each page inside the layout. They are parsed at the first
// request, since every command links this package.
var templates = sync.OnceValue(func() map[string]*template.Template {
	layout := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(layout.Clone()).ParseFS(files, name))
	}
	return pages
})

// staticURL changes with the file, so that browsers can keep it.
func staticURL(name string) string {
	data, _ := files.ReadFile("static/" + name)
	digest := sha256.Sum256(data)
	return fmt.Sprintf("/static/%s?v=%x", name, digest[:6])
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// Some systems' tables of media types are wrong about these.
	w.Header().Set("Content-Type", map[string]string{".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}[path.Ext(name)])
	w.Header().Set("Cache-Control", "max-age=86400")
	_, _ = w.Write(data)
}
