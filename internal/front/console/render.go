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

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/browse"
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
	// Problem is what is wrong with the question that the page's own form asked.
	Problem string

	// Progress is that of the totals, and Stalled why they have stopped, if so. Pending says
	// that something else is still being counted, and Watching that the page waits for news.
	Progress          browse.Progress
	Stalled           string
	Pending, Watching bool
	// watched says that a change feed has reported.
	watched bool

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

// Counting reports whether some of the page's numbers are not whole yet.
func (p *page) Counting() bool { return p.Pending || p.Progress.Counting && p.Stalled == "" }

// With returns this page's address with parameters changed, given as names and
// values in turn. It starts at the first page unless it sets a cursor.
func (p *page) With(pairs ...any) string { return p.At(p.path, pairs...) }

// At is With for another path, such as that of the list's export.
func (p *page) At(path string, pairs ...any) string {
	query := maps.Clone(p.Query)
	for _, cursor := range []string{"cursor", "after", "before"} {
		query.Del(cursor)
	}
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(fmt.Sprint(pair[0]), fmt.Sprint(pair[1]))
	}
	return address(path, query)
}

// Fields returns those of some parameters that are set, for a form to send again.
func (p *page) Fields(names ...string) (fields []field) {
	for _, name := range names {
		for _, value := range p.Query[name] {
			if value != "" {
				fields = append(fields, field{Name: name, Value: value})
			}
		}
	}
	return fields
}

// Others returns the parameters that a form has no field for, so that it keeps them.
func (p *page) Others(own ...string) []field {
	own = append(own, "after", "before")
	return p.Fields(slices.DeleteFunc(slices.Sorted(maps.Keys(p.Query)), func(name string) bool { return slices.Contains(own, name) })...)
}

// FindingFilters returns the fields that narrow a list of findings.
func (p *page) FindingFilters() []field { return p.Fields(findingFilters...) }

// RecallFields returns the fields that state the recall of a preview.
func (p *page) RecallFields() []field { return p.Fields(recallFields...) }

// address leaves out the parameters that are empty.
func address(path string, query url.Values) string {
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func seeOther(location string) *page { return &page{location: location} }

// isText reports whether a form holds only what can be signed and stored.
func isText(form url.Values) bool {
	for _, values := range form {
		if slices.ContainsFunc(values, func(value string) bool { return !utf8.ValidString(value) || strings.ContainsRune(value, 0) }) {
			return false
		}
	}
	return true
}

const (
	// timeout bounds the work for one page.
	timeout = 45 * time.Second
	maxForm = 64 << 10
)

// A handler returns no page if it has answered by itself.
type handler = func(http.ResponseWriter, *http.Request) (*page, error)

func (c *Console) handle(h handler) http.Handler { return c.handleWithin(timeout, h) }

func (c *Console) handleWithin(limit time.Duration, h handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		if limit > timeout {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit)) // Without it, a long download breaks off.
		}
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if r.ParseForm() != nil || !isText(r.Form) {
			c.Refuse(w, r, http.StatusBadRequest, "The address or the form is too long, or holds something that is not text. Go back, shorten or retype it, and send it again.")
			return
		}
		p, err := h(w, r)
		switch {
		case errors.Is(err, context.Canceled) && errors.Is(ctx.Err(), context.Canceled):
			// The browser has gone on to something else.
		case err != nil:
			known := c.explain(r.Pattern, err)
			c.Refuse(w, r, known.status, known.message)
		case p != nil:
			c.render(w, r, p)
		}
	})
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
	if err := templates()[p.template]().Execute(&body, p); err != nil {
		c.log.Error("a page cannot be drawn", "route", r.Pattern, "error", err)
		http.Error(w, "This page cannot be drawn, which is a fault in Counterfoil. Please report it, with the last lines of the server's log.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.status, http.StatusOK))
	_, _ = w.Write(visible(body.Bytes()))
}

// templates holds each page inside the layout. Each is parsed at its first request, since
// every command links this package.
var templates = sync.OnceValue(func() map[string]func() *template.Template {
	layout := template.Must(template.New("layout.html").Funcs(functions()).ParseFS(files, "templates/layout.html", "templates/parts*.html"))
	names, _ := fs.Glob(files, "templates/*.html")
	pages := map[string]func() *template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValue(func() *template.Template {
			return template.Must(template.Must(layout.Clone()).ParseFS(files, name))
		})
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
	w.Header().Set("Content-Type", map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}[path.Ext(name)])
	w.Header().Set("Cache-Control", "max-age=86400")
	_, _ = w.Write(data)
}
