// Command schema-worker is an agent that tidies schemas. It can only propose: it
// has no key and no database, and reaches the gate through MCP.
//
//	schema-worker CHORES.json counterfoil gate mcp --requester schema-worker
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A chore drops a column, gives it another type, or renames a table.
type chore struct {
	Table    string `json:"table"`
	Drop     string `json:"drop"`
	Column   string `json:"column"`
	Type     string `json:"type"`
	RenameTo string `json:"rename_to"`
}

func (c chore) sql() string {
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	alter := "ALTER TABLE " + strings.ReplaceAll(quote(c.Table), ".", `"."`)
	switch {
	case c.Drop != "":
		return alter + " DROP COLUMN " + quote(c.Drop)
	case c.RenameTo != "":
		return alter + " RENAME TO " + quote(c.RenameTo)
	}
	return alter + " ALTER COLUMN " + quote(c.Column) + " TYPE " + c.Type
}

type answer struct {
	Verdict, State, Plan string
	Passes               bool
	Rules                []string
}

func propose(ctx context.Context, gate *mcp.ClientSession, sql string) (a answer, err error) {
	result, err := gate.CallTool(ctx, &mcp.CallToolParams{Name: "propose_change", Arguments: map[string]string{"sql": sql, "platform": "postgres"}})
	if err != nil {
		return a, err
	}
	if result.IsError {
		said, _ := json.Marshal(result.Content)
		return a, fmt.Errorf("the gate could not tell: %s", said)
	}
	structured, err := json.Marshal(result.StructuredContent)
	if err != nil {
		return a, err
	}
	err = json.Unmarshal(structured, &a)
	return a, err
}

func run(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("usage: schema-worker CHORES.json counterfoil gate mcp [FLAG...]")
	}
	var chores []chore
	data, err := os.ReadFile(args[0])
	if err != nil {
		return fmt.Errorf("cannot read the chores: %w", err)
	}
	if err := json.Unmarshal(data, &chores); err != nil {
		return fmt.Errorf("cannot read the chores: %w", err)
	}
	server := exec.Command(args[1], args[2:]...)
	server.Stderr = os.Stderr
	gate, err := mcp.NewClient(&mcp.Implementation{Name: "schema-worker", Version: "1"}, nil).Connect(ctx, &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		return err
	}
	defer gate.Close()
	for _, c := range chores {
		a, err := propose(ctx, gate, c.sql())
		if err != nil {
			return err
		}
		next := "dropped"
		if a.Passes {
			next = "ready to run"
		} else if a.State == "pending" {
			next = "waits for a reviewer of " + a.Plan
		}
		fmt.Printf("%s\n  %s: %s (%s)\n", c.sql(), a.Verdict, next, strings.Join(a.Rules, ", "))
	}
	return nil
}

func main() {
	log.SetFlags(0)
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
