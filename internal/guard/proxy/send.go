package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/hold"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// send makes the call and keeps its reply. An error means that it was not made.
func (h *Holds) send(ctx context.Context, row *hold.Call, held *hold.Secrets, c heldCall) error {
	s, request, err := h.connect(ctx, c, held.Traceparent)
	if err != nil {
		return err
	}
	defer s.close()
	row.State = hold.Sent
	row.Expires = time.Now().Add(max(h.Keep, callTimeout+repeatWindow))
	if ours, err := h.Move(ctx, row, hold.Waiting); err != nil {
		return err
	} else if !ours {
		return errors.New("another process has taken the call")
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if response, err := s.ask(limited, request); err == nil {
		held.Reply = response.Raw
	}
	row.State = hold.Ended
	h.Seal(row, held)
	if _, err := h.Move(context.WithoutCancel(ctx), row, hold.Sent); err != nil {
		s.log.Warn("cannot keep the reply to an approved call", "error", err)
	}
	return nil
}

// connect greets the server, and checks that it still has the tool.
func (h *Holds) connect(ctx context.Context, c heldCall, parent string) (s *session, request *wire.Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ready := make(chan struct{})
	s = newSession(h.Dialer.Log, func(m *wire.Message) {
		// No one is there to answer a server's questions.
		<-ready
		if m.Method == "ping" && m.IsRequest() {
			_ = s.server.Send(s.ended, wire.Success(m.ID, struct{}{}))
		} else if m.IsRequest() {
			_ = s.server.Send(s.ended, wire.Failure(m.ID, wire.NoSuchMethod, "an approved call runs with no client"))
		}
	})
	s.server, err = h.Dialer.Dial(c.server.Address, s)
	close(ready)
	if err != nil {
		return nil, nil, err
	}
	var tools toolbox
	if err := s.findTool(ctx, &tools, c); err != nil {
		s.close()
		return nil, nil, fmt.Errorf("the call was not made: %w", err)
	}
	params := map[string]any{"name": c.Tool, "arguments": c.arguments}
	if parent != "" {
		params["_meta"] = map[string]any{"traceparent": parent}
	}
	request = ownRequest(wire.CallTool, c.Protocol, params)
	if c.Protocol != "" {
		request.MirrorArguments(tools.inputSchema(c.Tool))
	}
	return s, request, nil
}

func (s *session) findTool(ctx context.Context, tools *toolbox, c heldCall) error {
	if c.Protocol == "" {
		if err := s.greet(ctx); err != nil {
			return err
		}
	}
	if _, err := tools.list(ctx, s, c.Protocol); err != nil || tools.find(c.Tool) != nil {
		return err
	}
	return errors.New("the MCP server does not offer the tool here; check its environment")
}

func (s *session) greet(ctx context.Context) error {
	response, err := s.ask(ctx, ownRequest(wire.Initialize, "", map[string]any{"protocolVersion": "2025-11-25", "capabilities": struct{}{}, "clientInfo": identity}))
	if err != nil {
		return err
	} else if response.Error != nil {
		return errors.New("the MCP server refused the handshake")
	}
	return s.server.Send(ctx, wire.Request(nil, "notifications/initialized", struct{}{}))
}

func isFinal(result wire.Object) bool {
	return result != nil && result["task"] == nil && cmp.Or(result.Text("resultType"), "complete") == "complete"
}

// failureOf says why a reply is no success. It quotes nothing, since replies can be sensitive.
func failureOf(reply []byte) *plan.Refusal {
	response, fault := wire.ParseReply(reply)
	if fault != nil {
		return plan.Refusef("outcome-unknown", "the call was sent and no reply came; it will not be sent again, so look at the asset")
	}
	result := wire.ObjectOf(response.Result)
	// DataHub's server reports some failures only in the body.
	body := result.Object("structuredContent")
	if content := result.List("content"); body == nil && len(content) > 0 {
		body = wire.ObjectOf(jsontext.Value(wire.ObjectOf(content[0]).Text("text")))
	}
	switch {
	case response.Error != nil || result.True("isError") || body["success"].Kind() == 'f':
		return plan.Refusef("call-failed", "the server answered with an error, which the agent sees if it repeats the call")
	case result.Text("resultType") == "input_required":
		return plan.Refusef("call-failed", "the server asked for more input, and an approval covers only the arguments that it shows")
	case !isFinal(result):
		return plan.Refusef("outcome-unknown", "the server began a task and gave no result; it will not be sent again, so look at the asset")
	}
	return nil
}
