package mcptrace

import (
	"weak"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxListedTools = 4096

// listings remember the schemas that servers have listed. One client can have
// sessions with many servers, whose tools may share a name.
type listings struct {
	schemas *lru.Cache[listedTool, string]
}

type listedTool struct {
	session weak.Pointer[mcp.ClientSession]
	name    string
}

func newListings() listings {
	schemas, _ := lru.New[listedTool, string](maxListedTools) // The size is positive.
	return listings{schemas}
}

func (l listings) note(session mcp.Session, listing *mcp.ListToolsResult) {
	client, ok := session.(*mcp.ClientSession)
	if !ok || listing == nil {
		return
	}
	for _, tool := range listing.Tools {
		if tool != nil && tool.InputSchema != nil {
			l.schemas.Add(listedTool{weak.Make(client), tool.Name}, encode(tool.InputSchema))
		}
	}
}

func (l listings) schema(session *mcp.ClientSession, name string) string {
	schema, _ := l.schemas.Get(listedTool{weak.Make(session), name})
	return schema
}
