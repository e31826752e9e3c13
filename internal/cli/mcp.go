package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/front/mcp"
)

func mcpCommand(e *env) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "mcp [--listen ADDR]",
		Short: "Let an assistant investigate decisions, read-only",
		Long: `Serves MCP tools that find, verify and assess receipts, and change nothing. It
speaks on standard input and output, or with --listen at /mcp of an address.

With --listen, clients need a token; see counterfoil token create --scope read.
An address beyond loopback also needs TLS, or --plaintext.`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			settings := e.app.Config.Serve
			log, err := newLogger(e.stderr, settings, e.json)
			if err != nil {
				return err
			}
			service, err := e.app.Query(ctx)
			if err != nil {
				return err
			}
			server := mcp.New(service, version(), log)
			if address != "" {
				return server.ServeHTTPAt(ctx, address, settings.Settings, func(url string) { log.Info("listening", "url", url) })
			}
			if isTerminal(e.stdin) {
				e.notef("Waiting for an MCP client on standard input. Give this command to your assistant, or add --listen ADDR.")
			}
			return server.ServeStreams(ctx, e.stdin, e.stdout)
		}),
	}
	cmd.Flags().StringVar(&address, "listen", "", "`address` for Streamable HTTP, such as localhost:8471")
	settingFlags(cmd.Flags(), "require-token", "tls-cert", "tls-key", "plaintext")
	return cmd
}
