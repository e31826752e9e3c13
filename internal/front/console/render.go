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
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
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
	Data    any

	// The rest is filled in for every page.
	Person  *signin.Person
	Query   url.Values
	DataHub dataHubSite
	path    string
}

// MayDecide reports whether the person may propose, decide on and apply plans.
func (p *page) MayDecide() bool { return p.Person.Role >= signin.Approver }

// IsAdmin reports whether the person may manage tokens.
func (p *page) IsAdmin() bool { return p.Person.Role >= signin.Admin }

// With returns this page's address with parameters changed, given as names and
// values in turn. It starts at the first page unless it sets the cursor.
func (p *page) With(pairs ...any) string {
	query := maps.Clone(p.Query)
	query.Del("cursor")
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
	return address(p.path, query)
}

// address leaves out the parameters that are empty.
func address(path string, query url.Values) string {
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func seeOther(location string) *page { return &page{location: location} }

// A problem is an error that is the person's to read.
type problem struct {
	status  int
	message string
}

func (p *problem) Error() string { return p.message }

func badRequest(message string) error { return &problem{http.StatusBadRequest, message} }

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
		return &problem{http.StatusNotFound, "The ledger has nothing with that id."}
	case query.IsBadInput(err):
		return &problem{http.StatusBadRequest, sentence(err.Error())}
	}
	return nil
}

// isText reports whether a form holds only what can be signed and stored.
func isText(form url.Values) bool {
	for _, values := range form {
		if slices.ContainsFunc(values, func(value string) bool { return !utf8.ValidString(value) || strings.ContainsRune(value, 0) }) {
			return false
		}
	}
	return true
}

func download(w http.ResponseWriter, name, contentType string, data []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Disposition", `attachment; filename="`+name+`"`)
	_, _ = w.Write(data)
}

// timeout bounds the work for one page.
const timeout = 45 * time.Second

// handle takes a handler that returns no page if it has answered by itself.
func (c *Console) handle(handler func(http.ResponseWriter, *http.Request) (*page, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
		if r.ParseForm() != nil || !isText(r.Form) {
			c.Refuse(w, r, http.StatusBadRequest, "The address or the form is malformed, or too long.")
			return
		}
		p, err := handler(w, r)
		if known := problemOf(err); known != nil {
			c.Refuse(w, r, known.status, known.message)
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
	p.Query = r.URL.Query()
	p.DataHub = c.dataHub
	p.path = r.URL.Path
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
	layout := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/layout.html", "templates/parts*.html"))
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
