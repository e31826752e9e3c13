package proxy

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/engine/plan"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

// metaKey is where a result that is the proxy's own has its details.
const metaKey = "dev.counterfoil/verdict"

// call judges a tool call, and sends it on or answers it.
func (s *session) call(x *exchange) {
	g, response := s.decide(x)
	if response == nil {
		s.forward(x, g)
	} else if s.claim(x) {
		s.finish(x, response)
	}
}

// decide returns the guard for a call that may be sent, or else its response.
func (s *session) decide(x *exchange) (guard, *wire.Message) {
	p, m := s.proxy, x.request
	// A verdict is recorded even if the caller stops waiting for it.
	ctx := context.WithoutCancel(x.ctx)
	call := gate.Call{Actor: s.actor, Tool: m.Params.Text("name")}
	if m.Params["arguments"].Kind() == '{' {
		call.Arguments = m.Params["arguments"]
	}
	if err := p.Gate.CountCall(ctx, &call); err != nil {
		s.log.Error("cannot count a call, so it was not made", "error", err)
		return guard{}, wire.Failure(m.ID, wire.InternalError, "Counterfoil cannot check the rate limit, so the call was not made; its log says why")
	}
	mirrors := p.Server.URL != "" && m.Version() != ""
	if p.Settings.Trusted || mirrors {
		p.tools.complete(x.ctx, s, m.Version())
	}
	call.ReadOnly = p.Settings.Trusted && p.tools.readOnly(call.Tool)
	if mirrors {
		m.MirrorArguments(p.tools.inputSchema(call.Tool))
	}
	j, err := p.judge(ctx, &call, m)
	if errors.As(err, new(gate.InputError)) {
		return guard{}, wire.Failure(m.ID, wire.InvalidParams, err.Error())
	}
	if err != nil {
		s.log.Error("cannot judge a call, so it was not made", "error", err)
		return guard{}, wire.Failure(m.ID, wire.InternalError, "Counterfoil cannot judge the call, so it was not made; its log says why")
	}
	if j.Trouble != nil {
		s.log.Warn("cannot read all the facts", "error", j.Trouble)
	}
	v := &verdict{Judgement: j, request: m}
	if s.token != "" {
		v.authenticated = "token:" + s.token
	}
	if err := s.record(ctx, call, v); err != nil {
		s.log.Error("cannot record a verdict, so the call was not made", "error", err)
		return guard{}, wire.Failure(m.ID, wire.InternalError, "Counterfoil cannot record its verdict, so the call was not made; its log says why")
	}
	g := p.guardFor(v)
	switch {
	case v.plan != nil:
		return g, p.answerHeld(ctx, v, g)
	case j.Decision.Verdict.Blocks() && !p.Gate.Shadow:
		return g, v.refusal("", "Counterfoil denied this call. It was not made.")
	}
	return g, nil
}

// conversationKey is where a call's _meta can name its conversation.
const conversationKey = "dev.counterfoil/conversation"

// judge gives a call its bases, and judges it.
func (p *Proxy) judge(ctx context.Context, call *gate.Call, m *wire.Message) (*gate.Judgement, error) {
	basis := gate.Basis{At: time.Now()}
	if conversation := m.Meta().Text(conversationKey); conversation != "" {
		basis.Conversations = []string{conversation}
	}
	if parent := traceparent(m); parent != "" {
		basis.Trace, basis.Span = parent[3:35], parent[36:52]
	}
	earlier, err := p.heldBases(ctx, *call)
	if err != nil {
		return nil, err
	}
	call.Bases = append([]gate.Basis{basis}, earlier...)
	return p.Gate.JudgeCall(ctx, *call)
}

// A verdict is a judgement with what came of it.
type verdict struct {
	*gate.Judgement
	request *wire.Message
	receipt string
	// authenticated names the token that the call came with. Without one, the actor is only a setting.
	authenticated string
	// plan is set if the call is held, or is the repeat of one that was.
	plan *plan.Record
}

func (s *session) record(ctx context.Context, call gate.Call, v *verdict) (err error) {
	p, d := s.proxy, v.Decision
	details := gate.Details{Content: call.Arguments, Authenticated: v.authenticated}
	details.Trace, details.Span = call.Bases[0].IDs()
	// A write can change the verdict on its own repeat, as when it gives an asset an owner.
	if !p.Gate.Shadow && d.Verdict != gate.Deny && (d.Verdict == gate.Review || v.Request.Effect != gate.Read) {
		if v.plan, err = p.planFor(ctx, call, v, traceparent(v.request)); err != nil {
			return err
		}
	}
	if v.plan != nil {
		details.Plan = v.plan.ID
	}
	if v.receipt, err = p.Gate.Record(ctx, v.Request, d, details); err != nil {
		return err
	}
	if d.Verdict.Blocks() {
		s.log.Info("judged a call", "tool", call.Tool, "verdict", d.Verdict, "rules", d.Rules, "receipt", v.receipt, "plan", details.Plan, "shadow", p.Gate.Shadow)
	}
	if p.Gate.Shadow {
		return nil
	}
	return p.Outbox.enqueue(ctx, v.Judgement, details.Plan)
}

var traceContext = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// traceparent returns the call's, if it has one that is valid.
func traceparent(m *wire.Message) string {
	for _, parent := range []string{m.Meta().Text("traceparent"), m.Header.Get("Traceparent")} {
		if traceContext.MatchString(parent) && strings.Trim(parent[3:35], "0") != "" && strings.Trim(parent[36:52], "0") != "" {
			return parent
		}
	}
	return ""
}

func (v *verdict) details(state string) map[string]any {
	details := map[string]any{"verdict": v.Decision.Verdict, "severity": v.Decision.Severity, "rules": v.Decision.Rules, "receipt": v.receipt}
	if v.plan != nil {
		details["plan"], details["state"] = v.plan.ID, state
	}
	return details
}

// refusal gives the reasons for a verdict, between a headline and any advice.
func (v *verdict) refusal(state, headline string, advice ...string) *wire.Message {
	lines := append(append([]string{headline}, v.Decision.Reasons(v.Request)...), advice...)
	return v.failure(state, strings.Join(lines, "\n"))
}

// failure is a tool's error and not the protocol's, so that the model reads it.
func (v *verdict) failure(state, text string) *wire.Message {
	result := map[string]any{
		"isError": true, "content": []any{textBlock(fmt.Sprintf("%s\nReceipt: %s", text, v.receipt))},
		"_meta": map[string]any{metaKey: v.details(state)},
	}
	if v.request.Version() != "" {
		result["resultType"] = "complete"
	}
	return wire.Success(v.request.ID, result)
}

func textBlock(text string) map[string]string { return map[string]string{"type": "text", "text": text} }
