package sdk

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/internal/asset/usage"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A gateRequest is the body of POST /v1/gate.
type gateRequest struct {
	Tool          string         `json:"tool"`
	Effect        Effect         `json:"effect,omitzero"`
	Arguments     jsontext.Value `json:"arguments"`
	Agent         string         `json:"agent,omitzero"`
	AgentVersion  string         `json:"agent_version,omitzero"`
	SubAgents     []string       `json:"sub_agents,omitzero"`
	TraceID       string         `json:"trace_id,omitzero"`
	SpanID        string         `json:"span_id,omitzero"`
	Conversations []string       `json:"conversation,omitzero"`
	Refs          []string       `json:"ref,omitzero"`
	Follows       []string       `json:"follows,omitzero"`
	FollowsRefs   []string       `json:"follows_ref,omitzero"`
	Documents     []string       `json:"documents,omitzero"`
	Reads         []string       `json:"reads,omitzero"`
	CallID        string         `json:"call_id,omitzero"`
	Plan          string         `json:"plan,omitzero"`
	RequestID     string         `json:"request_id"`
}

// describe adds what the steps around a call have recorded. They have not ended, so no
// span shows it yet.
func (r *gateRequest) describe(ctx context.Context, reads []string) {
	ids := trace.SpanContextFromContext(ctx)
	if step := Current(ctx); step != nil {
		ids = step.span.SpanContext()
	}
	if ids.IsValid() {
		r.TraceID, r.SpanID = ids.TraceID().String(), ids.SpanID().String()
	}
	r.Reads = slices.Clone(reads)
	for step := Current(ctx); step != nil; step = step.outer {
		r.addStep(step)
		if step == step.run {
			r.Agent, r.AgentVersion = step.agent.Name, step.agent.Version
			break
		}
		if step.isAgent {
			r.SubAgents = append(r.SubAgents, usage.JoinVersion(step.agent.Name, step.agent.Version))
		}
	}
	slices.Sort(r.Reads)
	r.Reads = slices.Compact(r.Reads)
}

func (r *gateRequest) addStep(s *Step) {
	if s.agent.Conversation != "" {
		r.Conversations = append(r.Conversations, s.agent.Conversation)
	}
	r.Refs = append(r.Refs, s.agent.Refs...)
	r.Follows = append(r.Follows, s.agent.Follows...)
	r.FollowsRefs = append(r.FollowsRefs, s.agent.FollowsRefs...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	for _, d := range slices.Concat(s.evidence, s.found) {
		source := cmp.Or(d.URN, d.Table, d.Name)
		// What is no name is a gap in the receipt, and must not keep the call from being judged.
		if d.Role != RoleOutputTarget && dialect.IsSource(source) {
			r.Reads = append(r.Reads, source)
		}
	}
	for _, document := range s.documents {
		r.Documents = append(r.Documents, document.ID, document.Source)
	}
}

// flush waits until the spans that have ended are exported.
func flush(ctx context.Context) error {
	span := trace.SpanFromContext(ctx)
	provider := span.TracerProvider()
	if step := Current(ctx); step != nil {
		span, provider = step.span, step.recorder.provider()
	}
	if own, ok := provider.(*TracerProvider); ok {
		return own.deliver(ctx, span.SpanContext().TraceID())
	}
	if other, ok := provider.(interface{ ForceFlush(context.Context) error }); ok {
		return other.ForceFlush(ctx)
	}
	return nil
}
