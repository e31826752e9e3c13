package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/sdk"
)

type message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []toolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type completion struct {
	ID, Model string
	Choices   []struct{ Message message }
	Usage     struct {
		Input  int64 `json:"prompt_tokens"`
		Output int64 `json:"completion_tokens"`
	}
}

// chat makes one call to an OpenAI-compatible API, and records both bodies.
func chat(ctx context.Context, recorder *sdk.Recorder, messages []message) (message, error) {
	model := sdk.Model{Name: cmp.Or(os.Getenv("MODEL"), "gpt-4o"), Provider: "openai"}
	function := map[string]any{
		"name": sqlTool.Name, "description": "Run one SQLite query and return its rows.", "parameters": json.RawMessage(sqlTool.Schema),
	}
	request, err := json.Marshal(map[string]any{
		"model": model.Name, "messages": messages, "tools": []any{map[string]any{"type": "function", "function": function}},
	})
	if err != nil {
		return message{}, err
	}

	ctx, step := recorder.StartModel(ctx, model, string(request))
	response, reply, err := post(ctx, request)
	step.Usage(sdk.Usage{ResponseModel: reply.Model, ResponseID: reply.ID, InputTokens: reply.Usage.Input, OutputTokens: reply.Usage.Output})
	step.End(string(response), err)
	if err != nil {
		return message{}, err
	}
	return reply.Choices[0].Message, nil
}

// post returns the reply as it came, and as it was understood.
func post(ctx context.Context, body []byte) (raw []byte, reply completion, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	base := strings.TrimSuffix(cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, reply, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+os.Getenv("OPENAI_API_KEY"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, reply, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, reply, fmt.Errorf("the model's server answered %s; check OPENAI_BASE_URL, OPENAI_API_KEY and MODEL", response.Status)
	}
	if raw, err = io.ReadAll(response.Body); err != nil {
		return raw, reply, err
	}
	if err := json.Unmarshal(raw, &reply); err != nil || len(reply.Choices) > 0 {
		return raw, reply, err
	}
	return raw, reply, errors.New("the model's reply is empty")
}
