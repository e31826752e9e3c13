//go:build integration

package examples_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
)

const (
	canary   = "CANARY-7f3a9c"
	question = "Which customer spent the most? " + canary
	answer   = "Halvorsen Maritime spent the most. " + canary

	badQuery  = "SELECT c.name FROM customers c WHERE c.tier = '" + canary + "'"
	goodQuery = "SELECT c.name, sum(o.net_total) FROM customers c JOIN orders o ON o.customer_id = c.id WHERE c.name <> '" + canary + "' GROUP BY c.name"
	// These are in a request only if the agent really ran each query.
	badResult, goodResult = "no such column", "48211.37"
)

// secrets must never reach a receipt, a ledger or a log.
var secrets = []string{canary, "Halvorsen", goodResult, badResult}

// startModel serves a scripted model in OpenAI's and Gemini's protocols. It asks
// for a query that fails, then for one that works, and then answers.
func startModel(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		turn, query := 1, badQuery
		if strings.Contains(string(body), goodResult) {
			turn, query = 3, ""
		} else if strings.Contains(string(body), badResult) {
			turn, query = 2, goodQuery
		}
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/v1/chat/completions":
			fmt.Fprint(w, openAIReply(turn, query))
		case strings.HasSuffix(r.URL.Path, ":generateContent"):
			fmt.Fprint(w, geminiReply(turn, query))
		default:
			t.Errorf("the agent asked for %s %s", r.Method, r.URL)
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func openAIReply(turn int, query string) string {
	message, reason := fmt.Sprintf(`"content":%q`, answer), "stop"
	if query != "" {
		reason = "tool_calls"
		message = fmt.Sprintf(`"content":null,"tool_calls":[{"id":"call_%d","type":"function","function":{"name":"run_sql","arguments":%q}}]`,
			turn, `{"query":`+strconv.Quote(query)+`}`)
	}
	return fmt.Sprintf(`{"id":"chatcmpl-%d","object":"chat.completion","created":1,"model":"gpt-4o-2024-08-06",
		"choices":[{"index":0,"finish_reason":%q,"message":{"role":"assistant",%s}}],
		"usage":{"prompt_tokens":%d,"completion_tokens":20,"total_tokens":%d}}`, turn, reason, message, 100*turn, 100*turn+20)
}

func geminiReply(turn int, query string) string {
	part := fmt.Sprintf(`"text":%q`, answer)
	if query != "" {
		part = fmt.Sprintf(`"functionCall":{"name":"run_sql","args":{"query":%q}}`, query)
	}
	return fmt.Sprintf(`{"responseId":"response-%d","modelVersion":"gemini-2.5-flash",
		"candidates":[{"index":0,"finishReason":"STOP","content":{"role":"model","parts":[{%s}]}}],
		"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":20,"totalTokenCount":%d}}`, turn, part, 100*turn, 100*turn+20)
}
