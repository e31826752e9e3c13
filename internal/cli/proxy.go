package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

func proxyCommand(e *env) *cobra.Command {
	var listen, upstream, tokenFile string

	cmd := &cobra.Command{
		Use:   "proxy [flags] (-- COMMAND... | --upstream URL)",
		Short: "Judge every tool call between an agent and DataHub's MCP server",
		Long: `Stands in for an MCP server: reads are redacted, harmful writes are denied, risky
ones are held until a person approves, and every verdict is a receipt.

It speaks on standard input and output, or with --listen on streamable HTTP. The
server is a command, or with --upstream a URL.`,
		Example: "  counterfoil proxy --actor catalog-bot -- mcp-server-datahub\n" +
			"  counterfoil proxy --listen localhost:8471 --upstream http://localhost:8000/mcp",
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (upstream == "") || tokenFile != "" && upstream == "" {
			return usageError(cmd, errors.New("proxy takes either the server's command after --, or --upstream and its token"))
		}
		return nil
	}
	cmd.RunE = e.action(func(ctx context.Context, args []string) (err error) {
		var server wire.Address
		if upstream != "" {
			server, err = proxy.Remote(upstream, tokenFile)
		} else {
			server, err = proxy.Command(args)
		}
		if err != nil {
			return err
		}
		return runProxy(ctx, e, server, listen)
	})
	flags := cmd.Flags()
	// What follows the server's program is the server's.
	flags.SetInterspersed(false)
	flags.StringVar(&listen, "listen", "", "serve streamable HTTP on an `address`; beyond loopback, it needs TLS and tokens with the scope gate")
	flags.StringVar(&upstream, "upstream", "", "`URL` of a server on streamable HTTP")
	flags.StringVar(&tokenFile, "upstream-token-file", "", "`file` with the bearer token for --upstream")
	settingFlags(flags, "trusted=proxy-trusted", "rate-limit=proxy-rate-limit", "require-token", "tls-cert", "tls-key", "plaintext")
	agentFlag(flags)
	packFlag(flags)
	shadowFlag(flags)
	return cmd
}

func agentFlag(flags *pflag.FlagSet) { settingFlags(flags, "actor=proxy-actor") }

func runProxy(ctx context.Context, e *env, server wire.Address, listen string) error {
	stderr := e.stderr
	if _, isFile := stderr.(*os.File); !isFile {
		stderr = &sharedWriter{out: stderr}
	}
	log, err := newLogger(stderr, e.app.Config.Serve, e.json)
	if err != nil {
		return err
	}
	p, err := e.app.Proxy(ctx, server, stderr, log)
	if err != nil {
		return err
	}
	if listen != "" {
		return e.app.ServeProxy(ctx, p, listen)
	}
	// A client that has gone must not end us in the middle of an approved call.
	broken := make(chan os.Signal, 1)
	signal.Notify(broken, syscall.SIGPIPE)
	defer signal.Stop(broken)
	return p.ServeStdio(ctx, e.stdin, e.stdout)
}

// A sharedWriter is for the log and the servers at once.
type sharedWriter struct {
	mu  sync.Mutex
	out io.Writer
}

func (w *sharedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.out.Write(data)
}
