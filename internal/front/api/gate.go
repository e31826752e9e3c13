package api

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/guard/action"
)

const maxGateBytes = 1 << 20

// GateRoutes returns the handlers that judge agents' own calls, by net/http pattern. With
// no service they answer that the gate is closed.
func GateRoutes(s *action.Service, log *slog.Logger) map[string]http.Handler {
	h := gateHandlers{s, log}
	return map[string]http.Handler{"POST /v1/gate": h.handle(h.ask), "GET /v1/gate/{plan}": h.handle(h.poll)}
}

type gateHandlers struct {
	service *action.Service
	log     *slog.Logger
}

func (h gateHandlers) handle(do func(context.Context, action.Caller, *http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if h.service == nil {
			refuse(w, http.StatusServiceUnavailable, "the gate could not be set up, as when a pack has a mistake; the server's log says why")
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxGateBytes)
		token := auth.TokenName(ctx)
		result, err := do(ctx, action.Caller{Name: token, Authenticated: "token:" + token}, r)
		switch {
		case err == nil:
			answer(w, http.StatusOK, result)
		case errors.As(err, new(*http.MaxBytesError)):
			refuse(w, http.StatusRequestEntityTooLarge, "a call is at most 1 MiB; send a digest in place of a large argument")
		case errors.Is(err, action.ErrNoPlan) && r.Method != http.MethodPost:
			refuse(w, http.StatusNotFound, err.Error())
		case errors.As(err, new(gate.InputError)):
			refuse(w, http.StatusBadRequest, err.Error())
		default:
			h.log.Error("cannot judge a call", "token", token, "error", err)
			refuse(w, http.StatusServiceUnavailable, "cannot judge the call, and the server's log says why; send it again")
		}
	}
}

func (h gateHandlers) ask(ctx context.Context, caller action.Caller, r *http.Request) (any, error) {
	// If a conversation in the query were ignored, the call would seem to rest on nothing.
	if r.URL.RawQuery != "" {
		return nil, gate.BadInput("this route takes a JSON body and no parameters")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	request, err := action.ParseRequest(body)
	if err != nil {
		return nil, err
	}
	a, err := h.service.Ask(ctx, caller, request)
	if err != nil {
		return nil, err
	}
	if a.Judgement.Trouble != nil {
		h.log.Warn("judged a call without some facts", "receipt", a.Receipt, "error", a.Judgement.Trouble)
	}
	if a.State != action.Allowed {
		h.log.Info("judged a call", "token", caller.Name, "tool", request.Tool, "state", a.State, "rules", a.Rules, "receipt", a.Receipt, "plan", a.Plan)
	}
	return a, nil
}

func (h gateHandlers) poll(ctx context.Context, caller action.Caller, r *http.Request) (any, error) {
	return h.service.Poll(ctx, caller, r.PathValue("plan"))
}
