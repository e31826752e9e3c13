package schemagate_test

import (
	"io"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/counterfoil-dev/counterfoil/internal/cli"
)

func TestAnAgentCanProposeAndAskAndNoMore(t *testing.T) {
	c := offline(t)
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ended := make(chan int, 1)
	go func() {
		defer serverOut.Close()
		ended <- cli.Run(t.Context(), append(c.Flags(), "gate", "mcp", "--requester", "worker"), serverIn, serverOut, io.Discard)
	}()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "dba"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	require.NoError(t, err)
	call := func(tool, name, value string) map[string]any {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: map[string]string{name: value}})
		require.NoError(t, err)
		answer, _ := result.StructuredContent.(map[string]any)
		require.Equal(t, answer == nil, result.IsError)
		return answer
	}
	listed, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, listed.Tools, 2)

	held := call("propose_change", "sql", dropInsurer)
	assert.Equal(t, []any{"review", false}, []any{held["verdict"], held["passes"]})
	assert.Contains(t, c.OK(t, "plans", held["plan"].(string)), "requested by worker")
	assert.Equal(t, "pending", call("proposal_status", "proposal", held["proposal"].(string))["state"])
	c.approve(held["plan"].(string), "--reason", "agreed")
	assert.Equal(t, "overridden", call("proposal_status", "proposal", held["proposal"].(string))["state"])
	assert.Equal(t, true, call("propose_change", "sql", dropInsurer)["passes"])

	assert.Equal(t, "deny", call("propose_change", "sql", "-- +goose Up\n-- +goose Down\nDROP TABLE patients")["verdict"])
	assert.Nil(t, call("propose_change", "sql", " "))
	assert.Nil(t, call("proposal_status", "proposal", "nonsense"))
	require.NoError(t, session.Close())
	assert.Equal(t, 0, <-ended)
}
