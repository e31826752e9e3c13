package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/engine/query/status"
)

func reads(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

func (s *server) refuseCall(w http.ResponseWriter, r *http.Request, p *problem) {
	// The reason for a bad query can repeat it, and a ref is content.
	if p.kind != malformed {
		s.logProblem(r, p)
	}
	writeProblem(w, r, p, jsonType, jsonLine(map[string]string{"error": p.message}))
}

func jsonLine(value any) []byte {
	line, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // Our own types always encode.
	return append(line, '\n')
}

// probe answers a health check on any port. It needs no token, so it tells
// nothing but which part is failing.
func (s *server) probe(w http.ResponseWriter, r *http.Request) (answered bool) {
	if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" || !reads(r) {
		return false
	}
	state := "ok"
	if r.URL.Path == "/readyz" {
		if obstacle, err := s.readiness(r.Context()); obstacle != "" {
			state = "not ready: " + obstacle
			s.complain(slog.LevelWarn, state, state, "error", err)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	fmt.Fprintln(w, state)
	return true
}

func (s *server) readiness(ctx context.Context) (obstacle string, err error) {
	if s.stopping.Load() {
		return "shutting down", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := s.ledger.Ping(ctx); err != nil {
		return "the ledger cannot be reached", err
	}
	if _, err := s.keyring.Keys(); err != nil {
		return "the keys cannot be used", err
	}
	return "", nil
}

func (s *server) status(w http.ResponseWriter, r *http.Request) {
	answer, p := s.look(r)
	if p != nil {
		s.refuseCall(w, r, p)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	if answer.Status == status.NotFound {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = w.Write(jsonLine(answer))
}

func (s *server) look(r *http.Request) (*status.Answer, *problem) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil || len(values["id"])+len(values["trace"])+len(values["ref"]) != 1 {
		return nil, malformed.because("give exactly one of the parameters id, trace and ref, percent-encoded")
	}
	ctx, cancel := context.WithTimeout(r.Context(), ledgerTimeout)
	defer cancel()
	answer, err := status.Look(ctx, s.ledger, s.commitment, status.Query{ID: values.Get("id"), Trace: values.Get("trace"), Ref: values.Get("ref")})
	switch {
	case errors.As(err, new(status.QueryError)):
		return nil, malformed.because(err.Error())
	case err != nil:
		return nil, ledgerFailed(err)
	}
	return answer, nil
}
