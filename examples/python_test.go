//go:build integration && nightly

package examples_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/counterfoil-dev/counterfoil/internal/testkit/servetest"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/testenv"
)

func newPythonAgent(t *testing.T, example, variable string) (*agent, *servetest.Server) {
	python := os.Getenv(variable)
	if python == "" {
		t.Fatalf("set %s to a Python that has examples/%s/requirements.txt installed", variable, example)
	}
	server := servetest.Start(t)
	return newAgent(t, server.OTLPHTTP, python, testenv.Path("examples", example, "agent.py")), server
}

func TestADKAgent(t *testing.T) {
	agent, server := newPythonAgent(t, "adk", "COUNTERFOIL_TEST_ADK_PYTHON")
	if got := agent.run(t, question); got != answer {
		t.Errorf("the agent answered %q", got)
	}
	checkServer(t, server, "gemini-2.5-flash")
}

func TestLangGraphAgent(t *testing.T) {
	agent, server := newPythonAgent(t, "langgraph", "COUNTERFOIL_TEST_LANGGRAPH_PYTHON")
	agent.env = append(agent.env, "PYTHONPATH="+testenv.Path("integrations", "python", "src"))
	type printed struct{ Key, Answer, Status, Receipt string }
	run := func(args ...string) (got printed) {
		if err := json.Unmarshal([]byte(agent.run(t, args...)), &got); err != nil {
			t.Fatal(err)
		}
		return got
	}
	key := run("ask", question).Key
	sealed := checkServer(t, server, "gpt-4o", key)

	for asked, want := range map[*servetest.Server]printed{
		server:             {Answer: answer, Status: "sealed", Receipt: sealed.ID()},
		servetest.Start(t): {Answer: answer, Status: "not-found"},
	} {
		token := strings.TrimSpace(asked.Home.OK(t, "token", "create", "shop", "--read-only"))
		agent.env = append(agent.env, "COUNTERFOIL_URL="+asked.API, "COUNTERFOIL_TOKEN="+token)
		if got := run("status", key); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
