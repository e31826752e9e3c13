package server

import (
	"context"
	"errors"
	"net/http"
	"net/url"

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
