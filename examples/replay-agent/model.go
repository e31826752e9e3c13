package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

type object = map[string]any

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// chat makes one call to an OpenAI-compatible API.
func chat(ctx context.Context, messages []message) (reply message, err error) {
	model := cmp.Or(os.Getenv("MODEL"), "gpt-4o")
	ctx, span := startSpan(ctx, "chat", model, trace.SpanKindClient,
		attribute.String("gen_ai.provider.name", "openai"), attribute.String("gen_ai.request.model", model),
		messagesAttribute("gen_ai.input.messages", messages...))
	defer func() { endSpan(span, err) }()

	tool := object{"name": toolName, "description": "Run one read-only query and return its rows.", "parameters": json.RawMessage(toolSchema)}
	body, err := json.Marshal(object{"model": model, "messages": messages, "tools": []object{{"type": "function", "function": tool}}})
	if err != nil {
		return message{}, err
	}
	url := strings.TrimSuffix(os.Getenv("OPENAI_BASE_URL"), "/") + "/chat/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return message{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + os.Getenv("OPENAI_API_KEY")}}
	response, err := (&http.Client{Timeout: 2 * time.Minute}).Do(request)
	if err != nil {
		return message{}, err
	}
	defer response.Body.Close()
	var completion struct {
		ID, Model string
		Choices   []struct{ Message message }
	}
	if json.NewDecoder(response.Body).Decode(&completion) != nil || len(completion.Choices) == 0 {
		return message{}, fmt.Errorf("the model gave no reply (%s); check OPENAI_BASE_URL, OPENAI_API_KEY and MODEL", response.Status)
	}
	reply = completion.Choices[0].Message
	span.SetAttributes(attribute.String("gen_ai.response.id", completion.ID), attribute.String("gen_ai.response.model", completion.Model),
		messagesAttribute("gen_ai.output.messages", reply))
	return reply, nil
}

// messagesAttribute writes messages in the form of the GenAI conventions.
func messagesAttribute(key string, messages ...message) attribute.KeyValue {
	var converted []object
	for _, m := range messages {
		parts := []object{}
		if m.ToolCallID != "" {
			parts = append(parts, object{"type": "tool_call_response", "id": m.ToolCallID, "response": m.Content})
		} else if m.Content != "" {
			parts = append(parts, object{"type": "text", "content": m.Content})
		}
		for _, call := range m.ToolCalls {
			parts = append(parts, object{"type": "tool_call", "id": call.ID, "name": call.Function.Name, "arguments": call.Function.Arguments})
		}
		converted = append(converted, object{"role": m.Role, "parts": parts})
	}
	encoded, _ := json.Marshal(converted) // Strings always encode.
	return attribute.String(key, string(encoded))
}
