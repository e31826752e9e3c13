package main

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

const (
	agentName   = "shop_analyst"
	maxTurns    = 8
	instruction = "Answer from the PostgreSQL tables customers(id, name) and orders(customer_id, net_total)."
)

func ask(ctx context.Context, question string) (answer string, err error) {
	ctx, span := startSpan(ctx, "invoke_agent", agentName, trace.SpanKindInternal,
		attribute.String("gen_ai.agent.name", agentName), attribute.String("gen_ai.agent.version", "1.0.0"))
	defer func() { endSpan(span, err) }()

	messages := []message{{Role: "system", Content: instruction}, {Role: "user", Content: question}}
	for range maxTurns {
		reply, err := chat(ctx, messages)
		if err != nil {
			return "", err
		}
		if len(reply.ToolCalls) == 0 {
			span.SetAttributes(messagesAttribute("gen_ai.output.messages", reply))
			return reply.Content, nil
		}
		messages = append(messages, reply)
		for _, call := range reply.ToolCalls {
			result, err := callTool(ctx, call)
			if err != nil {
				result = "error: " + err.Error()
			}
			messages = append(messages, message{Role: "tool", Content: result, ToolCallID: call.ID})
		}
	}
	return "", errors.New("the model gave no answer")
}

func startSpan(ctx context.Context, operation, subject string, kind trace.SpanKind, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	return otel.Tracer("replay-agent").Start(ctx, operation+" "+subject, trace.WithSpanKind(kind),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)), trace.WithAttributes(attributes...))
}

func endSpan(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
