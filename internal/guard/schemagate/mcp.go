package schemagate

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil-dev/counterfoil/internal/sql/ddl"
)

type proposeInput struct {
	SQL      string `json:"sql" jsonschema:"exactly the SQL that you want to run"`
	Platform string `json:"platform,omitempty" jsonschema:"DataHub's name for the database system, such as postgres or snowflake"`
}

type statusInput struct {
	Proposal string `json:"proposal" jsonschema:"the id that propose_change gave"`
}

// Server returns an MCP server with which an agent can propose and ask, and do no
// more. The operator's defaults say who the agent is, since a client's own name
// is only a claim. mirror tells DataHub of the reviews after each verdict.
func (g *Gate) Server(defaults Proposal, version string, mirror func(context.Context)) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "counterfoil-gate", Version: version}, nil)
	mcp.AddTool(server, &mcp.Tool{
		Name: "propose_change",
		Description: "Ask whether SQL that changes a schema may run. This runs nothing. Run the SQL only if the answer has passes: true. " +
			"A change that is held waits for a person; once it is overridden, propose the same SQL again.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, in proposeInput) (*mcp.CallToolResult, any, error) {
		p := defaults
		p.Platform = cmp.Or(in.Platform, p.Platform)
		// An agent runs the text as it is, so a down section is judged too.
		text, err := ddl.Text([]byte(in.SQL), p.Platform)
		if err != nil {
			return nil, nil, err
		}
		p.SQL = text
		report, err := g.Judge(ctx, p)
		if err != nil {
			return nil, nil, errors.New("cannot judge the SQL: " + err.Error())
		}
		if report.Outage == "" {
			mirror(ctx)
		}
		return nil, report, nil
	})
	mcp.AddTool(server, &mcp.Tool{
		Name:        "proposal_status",
		Description: "Ask where the review of a held change is: " + strings.Join([]string{Pending, Upheld, Overridden, Expanded, Migrated}, ", ") + ".",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, func(ctx context.Context, _ *mcp.CallToolRequest, in statusInput) (*mcp.CallToolResult, any, error) {
		standing, err := g.Standing(ctx, in.Proposal)
		if err != nil || standing.State != "" {
			return nil, standing, err
		}
		return nil, nil, errors.New("no review of that proposal is open; propose the SQL again for a new verdict")
	})
	return server
}
