package mcptrace_test

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/sdk"
	"github.com/counterfoil-dev/counterfoil/sdk/mcptrace"
)

func Example() {
	recorder := new(sdk.Recorder)

	client := mcp.NewClient(&mcp.Implementation{Name: "pricing"}, nil)
	client.AddSendingMiddleware(mcptrace.Client(recorder, sdk.Tool{Name: "refund", Effect: sdk.EffectIrreversible}))

	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	server.AddReceivingMiddleware(mcptrace.Server(recorder, sdk.Tool{Name: "run_sql", Database: sdk.Database{Platform: "postgresql"}}))
}
