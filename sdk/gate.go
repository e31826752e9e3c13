package sdk

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/retry"
)

// The errors of [Gate.Ask] wrap one of these. After any of them the tool must not run.
var (
	// ErrHeld means that the call waits for review. Ask again once [Gate.Wait] has returned.
	ErrHeld = errors.New("counterfoil: the call is held for review")
	// ErrRefused means that the call was denied or rejected, or has been let through already.
	ErrRefused = errors.New("counterfoil: the call is refused")
	// ErrNotJudged means that the gate gave no verdict.
	ErrNotJudged = errors.New("counterfoil: the gate did not judge the call")
)

// A Gate asks "counterfoil serve" whether a tool may run. It is safe for concurrent use.
type Gate struct {
	// URL is the server's --listen address, such as http://localhost:8470.
	URL string
	// Token has the scope gate. The rules know the agent by its name.
	Token string
	// Client is [http.DefaultClient] if nil, and Logger is [slog.Default].
	Client *http.Client
	Logger *slog.Logger
}

// A Call is one that an agent is about to make.
type Call struct {
	Tool Tool
	// Arguments is a JSON object, or empty. The gate gets it in the clear, and stores it
	// only encrypted, if the call is held.
	Arguments string
	// Reads are the tables and URNs that the tool will read.
	Reads []string
	// ID is the model's id for the call, and Plan that of the answer which held it. Either
	// tells the gate that a repeat is the same call, and not a second one.
	ID, Plan string
}

// A GateAnswer is what the gate said about a call.
type GateAnswer struct {
	// State is allowed, released, held, rejected, used or denied. It is empty for a read
	// that goes ahead with no verdict.
	State   string   `json:"state"`
	Verdict string   `json:"verdict"`
	Rules   []string `json:"rules"`
	// Message says why, and is fit to be the tool's result for a model to read.
	Message string `json:"message"`
	// Receipt is that of the verdict, and Plan is set for a call that is or was held.
	Receipt string `json:"receipt"`
	Plan    string `json:"plan"`
	// Redact lists the keys whose values the rules want kept from the model.
	Redact []string `json:"redact"`
}

const (
	gateTimeout = 30 * time.Second
	gateTries   = 4
)

// Ask returns no error if the tool may run now. Call it with the context of the tool's step,
// from which it learns the run, its conversation and its evidence. It first waits until the
// spans that have ended are exported.
//
// If the gate gives no verdict, a tool whose effect is read may run, and a warning is logged.
// The answer is never nil, and its Message says why a tool may not run.
func (g *Gate) Ask(ctx context.Context, call Call) (*GateAnswer, error) {
	var reply struct {
		GateAnswer `json:",embed"`
		Proceed    bool `json:"proceed"`
	}
	err := g.ask(ctx, call, &reply)
	switch {
	case err != nil && call.Tool.Effect == EffectRead:
		cmp.Or(g.Logger, slog.Default()).WarnContext(ctx, "counterfoil: a read goes ahead with no verdict", "tool", call.Tool.Name, "error", err)
		return new(GateAnswer), nil
	case err != nil:
		return &GateAnswer{Message: "Counterfoil could not judge this call, so it was not made."}, fmt.Errorf("%w, so %s must not run: %w", ErrNotJudged, call.Tool.Name, err)
	case reply.Proceed:
		return &reply.GateAnswer, nil
	case reply.State == "held":
		return &reply.GateAnswer, fmt.Errorf("%w, as %s", ErrHeld, reply.Plan)
	}
	return &reply.GateAnswer, fmt.Errorf("%w (%s); its verdict is %s", ErrRefused, reply.State, reply.Receipt)
}

func (g *Gate) ask(ctx context.Context, call Call, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, gateTimeout)
	defer cancel()
	request := gateRequest{
		Tool: call.Tool.Name, Effect: call.Tool.Effect, Arguments: jsontext.Value(cmp.Or(call.Arguments, "{}")),
		CallID: call.ID, Plan: call.Plan, RequestID: rand.Text(),
	}
	request.describe(ctx, call.Reads)
	body, err := json.Marshal(request)
	if err != nil {
		return errors.New("its arguments are not one JSON object with no repeated name, or a name is not UTF-8")
	}
	if call.Tool.Effect != EffectRead {
		if err := flush(ctx); err != nil {
			return fmt.Errorf("the gate would not see all that the run rests on: %w", err)
		}
	}
	return g.send(ctx, http.MethodPost, "/v1/gate", body, reply)
}

// Wait returns once a held call has been approved or rejected, or its plan has lapsed. It
// outlasts an outage of the server, and uses no approval up.
func (g *Gate) Wait(ctx context.Context, plan string) error {
	for delay := 100 * time.Millisecond; ; delay = min(2*delay, 2*time.Second) {
		var reply struct {
			State string `json:"state"`
		}
		limited, cancel := context.WithTimeout(ctx, gateTimeout)
		err := g.send(limited, http.MethodGet, "/v1/gate/"+url.PathEscape(plan), nil, &reply)
		cancel()
		if retry.IsPermanent(err) || err == nil && reply.State != "held" {
			return err
		}
		if !retry.After(ctx, delay) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// send tries again after a failure that may pass. The gate knows a retry by its request id.
func (g *Gate) send(ctx context.Context, method, path string, body []byte, reply any) error {
	for try := 1; ; try++ {
		err := g.sendOnce(ctx, method, path, body, reply)
		if err == nil || retry.IsPermanent(err) || try == gateTries || !retry.After(ctx, 25*time.Millisecond<<try) {
			return err
		}
	}
}

func (g *Gate) sendOnce(ctx context.Context, method, path string, body []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(g.URL, "/")+path, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" {
		return retry.Permanent(errors.New("the gate's URL is not one such as http://localhost:8470"))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(g.Token))
	response, err := cmp.Or(g.Client, http.DefaultClient).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if err != nil {
		return err
	}
	var head struct {
		State string `json:"state"`
		Error string `json:"error"`
	}
	_ = json.Unmarshal(data, &head) // What is not the gate's JSON has neither member.
	if response.StatusCode == http.StatusOK && head.State != "" {
		return json.Unmarshal(data, reply)
	}
	err = fmt.Errorf("the server answered %d: %s", response.StatusCode, cmp.Or(head.Error, "that is no answer of the gate; check its URL"))
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return err
	}
	return retry.Permanent(err)
}
