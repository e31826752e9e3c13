package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/front/server"
)

func serveCommand(e *env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Receive spans over OTLP, seal runs as they end, and show the console",
		Long: `Takes OTLP traces over HTTP and gRPC, and acknowledges them once their facts are
durable. Point OTEL_EXPORTER_OTLP_ENDPOINT at it.

On loopback it prints a link that signs you in to the console.

An address is HOST:PORT, or off. The API and the metrics need a token, and so do
spans beyond loopback; see counterfoil token create. An address beyond loopback
also needs TLS, or --plaintext.`,
		Args: noArguments,
		RunE: e.creatingAction(func(ctx context.Context, _ []string) error {
			config := e.app.Config
			log, err := newLogger(e.stderr, config.Serve, e.json)
			if err != nil {
				return err
			}
			e.app.Created = func() {
				log.Info("created a home with new keys; back them up", "home", config.Dir, "keys", config.Keys)
			}
			parts, err := e.app.Server(ctx, log)
			if err != nil {
				return err
			}
			return server.Run(ctx, parts, log, func(link string) {
				// The link is a secret, so it stays out of the log.
				if e.json {
					_ = e.printJSON(map[string]string{"console": link})
				} else {
					e.printf("Console: %s", link)
				}
			})
		}),
	}
	settingFlags(cmd.Flags(), "otlp-http", "otlp-grpc", "listen", "quiet-period", "run-timeout", "amend-window", "audit-interval", "audit-period", "catalog-interval",
		"witness", "timestamp-authority", "witness-interval", "tls-cert", "tls-key", "plaintext", "require-token", "log-format", "log-level")
	packFlag(cmd.Flags())
	return cmd
}

func newLogger(w io.Writer, settings config.Serve, asJSON bool) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(settings.LogLevel)) != nil {
		return nil, fmt.Errorf("the log level is %q; use debug, info, warn or error", settings.LogLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); {
	case settings.LogFormat == "json" || asJSON:
		return slog.New(slog.NewJSONHandler(w, options)), nil
	case settings.LogFormat == "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	}
	return nil, fmt.Errorf("the log format is %q; use text or json", settings.LogFormat)
}
