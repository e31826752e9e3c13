package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/counterfoil-dev/counterfoil/internal/engine/impact"
	"github.com/counterfoil-dev/counterfoil/internal/engine/query"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
)

const maxRecallBytes = 64 << 10

var recalling = []parameter{
	{name: "asset", description: "The name or URN of an asset"},
	{name: "field", kind: "array", description: "With asset, a column; with none, all of it"},
	{name: "model", description: "The name of a model; a last * matches any ending"},
	{name: "prompt", description: "NAME@VERSION, of which either side can be left out"},
	{name: "prompt_of", description: "The id of a run, for its system instructions"},
	{name: "tool", description: "The name of a tool"},
	{name: "agent", description: "NAME or NAME@VERSION"},
	{name: "document", description: "The id or source of a retrieved document"},
	{name: "decision", description: "The id of a run"},
	{name: "ref", description: "The key that the application set as dbom.ref"},
	{name: "from", description: "The start of the window: an RFC 3339 time or a UTC date"},
	{name: "until", description: "The end of the window, which is left out of it"},
	{name: "follow_writes", kind: "boolean", description: "Take runs that read what an affected run wrote to be at risk"},
}

// A recall is stated in a body or in parameters. It has exactly one cause.
type recall struct {
	Asset        string   `json:"asset"`
	Fields       []string `json:"fields"`
	Model        string   `json:"model"`
	Prompt       string   `json:"prompt"`
	PromptOf     string   `json:"prompt_of"`
	Tool         string   `json:"tool"`
	Agent        string   `json:"agent"`
	Document     string   `json:"document"`
	Decision     string   `json:"decision"`
	Ref          string   `json:"ref"`
	From         string   `json:"from"`
	Until        string   `json:"until"`
	FollowWrites bool     `json:"follow_writes"`
	Reason       string   `json:"reason"`
}

func (r *request) recall() *recall {
	return &recall{
		Asset: r.Get("asset"), Fields: r.Values["field"], Model: r.Get("model"), Prompt: r.Get("prompt"), PromptOf: r.Get("prompt_of"),
		Tool: r.Get("tool"), Agent: r.Get("agent"), Document: r.Get("document"), Decision: r.Get("decision"), Ref: r.Get("ref"),
		From: r.Get("from"), Until: r.Get("until"), FollowWrites: r.Get("follow_writes") == "true",
	}
}

func (r *recall) request() (impact.RecallRequest, error) {
	from, fromErr := query.ParseTime("from", r.From)
	until, untilErr := query.ParseTime("until", r.Until)
	return impact.RecallRequest{
		Asset: r.Asset, Fields: r.Fields, Model: r.Model, Prompt: r.Prompt, PromptOf: r.PromptOf, Tool: r.Tool, Agent: r.Agent,
		Document: r.Document, Decision: r.Decision, Ref: r.Ref, From: from, Until: until, FollowWrites: r.FollowWrites, Reason: r.Reason,
	}, cmp.Or(fromErr, untilErr)
}

// Recalls opens a recall by POST. It answers once the campaign is sealed, and leaves its
// deliveries to the server's workers.
func Recalls(s *query.Service, engine *impact.Engine, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c, opened, err := openRecall(w, r, s, engine)
		switch {
		case errors.As(err, new(*http.MaxBytesError)):
			refuse(w, http.StatusRequestEntityTooLarge, "a recall is at most 64 KiB")
		case query.IsBadInput(err), query.IsNotFound(err):
			refuse(w, http.StatusBadRequest, err.Error())
		case err != nil:
			log.Error("cannot open a recall", "error", err)
			refuse(w, http.StatusServiceUnavailable, "cannot open the recall, and the server's log says why; send it again")
		case opened:
			log.Info("recall opened", "campaign", c.ID, "by", c.Recall.OpenedBy)
			answer(w, http.StatusCreated, c)
		default:
			answer(w, http.StatusOK, c)
		}
	})
}

func openRecall(w http.ResponseWriter, r *http.Request, s *query.Service, engine *impact.Engine) (c *impact.Campaign, opened bool, err error) {
	// If dry_run=true were ignored, a question would put runs in quarantine.
	if r.URL.RawQuery != "" {
		return nil, false, query.BadInput("this route takes a JSON body and no parameters; the dry run is GET /v1/recalls/dry-run")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRecallBytes))
	if err != nil {
		return nil, false, err
	}
	var stated recall
	if err := json.Unmarshal(body, &stated, json.RejectUnknownMembers(true)); err != nil {
		return nil, false, query.BadInput("the body is not a recall as /v1/openapi.json describes it: %s", describeJSONError(err))
	}
	request, err := stated.request()
	if err != nil {
		return nil, false, err
	}
	if request, err = s.ResolveRecall(r.Context(), request); err != nil {
		return nil, false, err
	}
	request.OpenedBy = caller(r.Context())
	return engine.Recall(r.Context(), request)
}

// describeJSONError says what is wrong with a body, without the names of Go's types.
func describeJSONError(err error) string {
	var misfit *json.SemanticError
	switch {
	case !errors.As(err, &misfit):
		return strings.TrimPrefix(err.Error(), "jsontext: ")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Sprintf("it has the unknown member %.60q", misfit.JSONPointer.LastToken())
	case misfit.JSONPointer == "":
		return "it is not a JSON object"
	}
	return fmt.Sprintf("the value at %.60q is of the wrong type or form", misfit.JSONPointer)
}

// caller names the token or the person that a call was let in by.
func caller(ctx context.Context) string {
	if person := signin.From(ctx); person != nil {
		return person.Name
	}
	return "token:" + auth.TokenName(ctx)
}
