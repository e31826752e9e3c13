package sandboxtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

// Model serves a scripted model in OpenAI's protocol, and returns its host:port.
// The base URL is http://host:port/v1. For each question the model has run_sql run
// query(question), and then answers with "The result is " and what came back, so
// its answer changes exactly when the rows do.
func Model(t testing.TB, query func(question string) string) string {
	type object = map[string]any
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []struct{ Role, Content string }
		}
		// An agent that is killed leaves half a request, which is no fault of the test.
		if r.URL.Path != "/v1/chat/completions" || json.NewDecoder(r.Body).Decode(&request) != nil || len(request.Messages) == 0 {
			http.Error(w, "not a chat completion", http.StatusBadRequest)
			return
		}
		last := request.Messages[len(request.Messages)-1]
		reply, reason := object{"role": "assistant", "content": "The result is " + last.Content}, "stop"
		if last.Role != "tool" {
			arguments, _ := json.Marshal(object{"query": query(last.Content)})
			call := object{"id": "call_1", "type": "function", "function": object{"name": "run_sql", "arguments": string(arguments)}}
			reply, reason = object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object{
			"id": fmt.Sprint("chatcmpl-", len(request.Messages)), "model": "gpt-4o-2024-08-06",
			"choices": []object{{"finish_reason": reason, "message": reply}},
		})
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
