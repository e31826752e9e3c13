// Package datahubtest is a stand-in for DataHub's metadata service, for tests
// only.
//
// It copies the server's traps along with its routes: writes that create
// entities, fields and aspects that vanish behind a 200, reads that invent
// entities, and indexes that lag. Lag is a switch rather than a duration, so
// tests need not sleep. Of GraphQL it has only a few operations.
package datahubtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
)

// Switches select a server's version, settings and misbehaviour. The zero value
// is a healthy 1.7 on Kafka, with semantic search on and authentication off.
type Switches struct {
	// NoAgents makes it a 1.6, which lacks agents, tools, services and metrics, and has no
	// incidents on ML entities.
	NoAgents bool
	// BrokenPatchPaths makes it a 1.5.0.4, for which a patch's path cannot end in an empty segment.
	BrokenPatchPaths bool
	// NoDocuments makes it older than 1.4.
	NoDocuments bool
	// ProxyPatches lets PATCH through below /api/gms, which DataHub's web application does not.
	ProxyPatches bool

	// Token turns authentication on, and Denied takes privileges from its user. Without
	// EditEntity the user cannot create either, unless MayCreate is set.
	Token     string
	Denied    []string
	MayCreate bool
	// Editor gives the user the stock Editor role, and Policies only what the stored policies grant.
	Editor, Policies bool
	// AuthorizeDocumentsByType refuses an empty batch of Documents, as releases before August 2026 do.
	AuthorizeDocumentsByType bool

	// NoSemanticSearch leaves the embedding job without a model.
	NoSemanticSearch bool
	// HideRelatedDocuments leaves the hidden ones out of an asset's Documents, which DataHub does not.
	HideRelatedDocuments bool
	// IncrementalProperties makes [Server.Load] keep the custom properties that others wrote.
	IncrementalProperties bool

	// A poll's time is up after 100 events for each second that it may take. With WholePages it
	// never is, and with StallPolls it is before the first event.
	WholePages, StallPolls bool
	// PgQueue takes the place of Kafka. It purges each event when the next one comes.
	PgQueue bool

	// RejectUnknownAspects answers 400 where a batch would drop an aspect.
	RejectUnknownAspects bool
	// UnknownAspect and UnknownField name an aspect, and a field of any aspect,
	// that this server's model lacks.
	UnknownAspect, UnknownField string
	// ShuffleKeys sends the members of objects in no fixed order.
	ShuffleKeys bool
	// MaxPage caps the size of a page below what the client asked for.
	MaxPage int

	// Each of these holds something back until it is switched off again:
	// asynchronous writes, the two indexes, the hook that keeps incidentsSummary,
	// and the one that makes a dbt node and its table siblings.
	HoldAsync, HoldGraph, HoldSearch, HoldIncidentHook, HoldSiblingHook bool

	// These affect the events of the writes made while they are on.
	DuplicateEvents, SwapEvents, LoseEvents bool
}

// A Request is what a [Fault] is matched against.
type Request struct {
	Method, Path string
	Body         []byte
	// Write is set for a request that is meant to change something.
	Write bool
}

// A Fault makes requests fail.
type Fault struct {
	// Match picks the requests; nil picks all. It must not call the server.
	Match func(Request) bool
	// Times is how many of them fail; 0 means all, until [Server.Heal].
	Times int
	// Status and RetryAfter are the answer. With no status there is no answer
	// until the client gives up.
	Status     int
	RetryAfter string
	// After carries the request out before failing it.
	After bool
}

// Writes is a [Fault.Match] for the requests that change something.
func Writes(r Request) bool { return r.Write }

// Counts say what a server has been asked to do.
type Counts struct {
	// Requests counts all of them, and Writes those meant to change something,
	// whether or not they did.
	Requests, Writes int
}

// A Server is a running stand-in. It is safe for concurrent use.
type Server struct {
	// URL is on loopback. The web application's proxy is at URL + "/api/gms".
	URL string

	t      testing.TB
	routes *http.ServeMux
	closed chan struct{}

	mu        sync.Mutex
	switches  Switches
	faults    []*Fault
	counts    Counts
	servesMCP bool
	store
	changeLog
}

// New starts a server that holds what the given metadata files say, and stops it
// when the test ends.
func New(t testing.TB, catalogFiles ...string) *Server {
	t.Helper()
	s := &Server{t: t, routes: http.NewServeMux(), closed: make(chan struct{}), store: newStore()}
	s.addOpenAPIRoutes()
	s.addRestliRoutes()
	s.addEventRoutes()
	s.handle("/", "", func(r *call) reply {
		return failure(http.StatusNotFound, "No endpoint %s %s.", r.Method, r.URL.Path)
	})
	s.Load(catalogFiles...)
	listener := httptest.NewServer(s)
	s.URL = listener.URL
	t.Cleanup(func() {
		close(s.closed)
		listener.Close()
	})
	return s
}

// Set replaces the switches, and lets through whatever is no longer held.
func (s *Server) Set(switches Switches) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.switches = switches
	s.catchUp()
}

// Fail adds a fault. Of those that match a request, the oldest applies.
func (s *Server) Fail(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault)
}

// Heal removes all faults.
func (s *Server) Heal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// Counts returns the counts since the server started.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// ServeHTTP lets a test put the server behind a listener of its own.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var routes http.Handler = s.routes
	if strings.HasPrefix(r.URL.Path, "/api/gms/") {
		routes = s.proxy(r.Method)
	}
	isQuery := strings.HasSuffix(r.URL.Path, "/graphql") && !bytes.Contains(body, []byte("mutation "))
	write := r.Method != http.MethodGet && r.Method != http.MethodHead && !strings.HasSuffix(r.URL.Path, "/batchGet") && !isQuery
	fault := s.admit(Request{r.Method, r.URL.Path, body, write})
	if fault == nil {
		routes.ServeHTTP(w, r)
		return
	}
	if fault.After {
		routes.ServeHTTP(httptest.NewRecorder(), r)
	}
	if fault.Status == 0 {
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
		panic(http.ErrAbortHandler)
	}
	if fault.RetryAfter != "" {
		w.Header().Set("Retry-After", fault.RetryAfter)
	}
	failure(fault.Status, "%s", http.StatusText(fault.Status)).send(w, false)
}

// proxy is the web application, which passes on only some methods.
func (s *Server) proxy(method string) http.Handler {
	s.mu.Lock()
	defer s.mu.Unlock()
	if method == http.MethodPatch && !s.switches.ProxyPatches {
		return http.NotFoundHandler()
	}
	return http.StripPrefix("/api/gms", s.routes)
}

// admit counts a request and returns the fault that it meets, if any.
func (s *Server) admit(r Request) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.Requests++
	if r.Write {
		s.counts.Writes++
	}
	for i, fault := range s.faults {
		if fault.Match == nil || fault.Match(r) {
			fault.Times--
			if fault.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return fault
		}
	}
	return nil
}

type object = map[string]any

// A call is a request with its decoded body.
type call struct {
	*http.Request
	body any
}

// flag reads a boolean query parameter.
func (c *call) flag(name string, otherwise bool) bool {
	if value := c.URL.Query().Get(name); value != "" {
		return strings.EqualFold(value, "true")
	}
	return otherwise
}

// A reply has a nil body, an HTML page as a string, or JSON.
type reply struct {
	status int
	body   any
}

func ok(body any) reply { return reply{http.StatusOK, body} }

func failure(status int, format string, args ...any) reply {
	return reply{status, object{"error": fmt.Sprintf(format, args...)}}
}

var (
	notFound      = reply{status: http.StatusNotFound}
	internalError = failure(http.StatusInternalServerError, "Internal server error occurred")
)

func (r reply) send(w http.ResponseWriter, shuffle bool) {
	switch body := r.body.(type) {
	case nil:
		w.WriteHeader(r.status)
	case string:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(r.status)
		_, _ = io.WriteString(w, body)
	default:
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(r.status)
		_ = json.MarshalWrite(w, body, json.Deterministic(!shuffle))
	}
}

// handle adds a route that runs under the server's lock. One with no privilege
// needs no token. Stored values are never changed in place, so a reply can be
// encoded after the lock is gone.
func (s *Server) handle(pattern, privilege string, serve func(*call) reply) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		c := &call{Request: r}
		malformed := (r.Method == http.MethodPost || r.Method == http.MethodPatch) && json.UnmarshalRead(r.Body, &c.body) != nil
		s.mu.Lock()
		answer, refused := s.authorize(c, privilege)
		switch {
		case refused:
		case malformed:
			answer = failure(http.StatusBadRequest, "Invalid JSON format")
		default:
			answer = serve(c)
			s.catchUp()
		}
		shuffle := s.switches.ShuffleKeys
		s.mu.Unlock()
		answer.send(w, shuffle)
	})
}
