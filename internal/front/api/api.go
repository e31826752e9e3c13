// Package api serves the read service as JSON, and describes every /v1 route of
// counterfoil serve in OpenAPI. Whoever mounts its routes guards them.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
)

const timeout = 30 * time.Second

// An endpoint answers GET. The same value routes it and describes it.
type endpoint struct {
	path, name, summary string
	parameters          []parameter
	answer              reflect.Type
	ask                 func(context.Context, *request) (any, error)
}

type parameter struct {
	name, description string
	// kind is a JSON type, and a string if empty. An array is given by repeating it.
	kind     string
	required bool
}

func get[T any](path, name, summary string, parameters []parameter, ask func(context.Context, *request) (T, error)) endpoint {
	answer := reflect.TypeFor[T]()
	if answer.Kind() == reflect.Pointer {
		answer = answer.Elem()
	}
	return endpoint{path, name, summary, parameters, answer, func(ctx context.Context, r *request) (any, error) { return ask(ctx, r) }}
}

// A request has parameters that are known and of the right kind.
type request struct {
	id string
	url.Values
}

// call checks the parameters of a request, and asks for its answer.
func (e *endpoint) call(ctx context.Context, r *http.Request) (any, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, query.BadInput("the query is not percent-encoded")
	}
	var names []string
	for _, p := range e.parameters {
		names = append(names, p.name)
		text := values.Get(p.name)
		_, notInteger := strconv.Atoi(text)
		switch {
		case p.kind != "array" && len(values[p.name]) > 1:
			return nil, query.BadInput("give the parameter %s once", p.name)
		case text == "" && p.required:
			return nil, query.BadInput("the parameter %s is needed", p.name)
		case text == "":
		case p.kind == "integer" && notInteger != nil, p.kind == "boolean" && text != "true" && text != "false":
			return nil, query.BadInput("the parameter %s must be of the type %s", p.name, p.kind)
		}
	}
	// If a misspelt filter were ignored, it would seem to match everything.
	for name := range values {
		if !slices.Contains(names, name) {
			return nil, query.BadInput("%.40q is not a parameter here; this route takes %s", name, cmp.Or(strings.Join(names, ", "), "none"))
		}
	}
	return e.ask(ctx, &request{r.PathValue("id"), values})
}

// Routes returns the handlers by net/http pattern.
func Routes(s *query.Service, log *slog.Logger) map[string]http.Handler {
	var all []endpoint
	description := sync.OnceValue(func() jsontext.Value { return describe(all) })
	all = append(endpoints(s), get("/v1/openapi.json", "getDescription", "This description", nil,
		func(context.Context, *request) (jsontext.Value, error) { return description(), nil }))
	routes := map[string]http.Handler{}
	for _, e := range all {
		routes["GET "+e.path] = e.handler(log)
	}
	return routes
}

type failure struct {
	Error string `json:"error"`
}

func (e *endpoint) handler(log *slog.Logger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		answer, err := e.call(ctx, r)
		w.Header().Set("Content-Type", "application/json")
		switch {
		case err == nil:
		case query.IsBadInput(err):
			answer = failure{err.Error()}
			w.WriteHeader(http.StatusBadRequest)
		case query.IsNotFound(err):
			answer = failure{err.Error()}
			w.WriteHeader(http.StatusNotFound)
		default:
			answer = failure{"the ledger could not answer, and the server's log says why"}
			if r.Context().Err() == nil {
				log.Error("cannot answer", "route", e.path, "error", err)
			}
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		body, signed := answer.(jsontext.Value)
		if !signed {
			body, _ = json.Marshal(answer, jsontext.AllowInvalidUTF8(true), json.Deterministic(true)) // Our own types always encode.
		}
		_, _ = w.Write(append(body[:len(body):len(body)], '\n'))
	}
}
