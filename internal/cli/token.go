package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// withLedger is action for work that needs only the ledger.
func (e *env) withLedger(work func(context.Context, *ledger.Ledger, []string) error) func(*cobra.Command, []string) error {
	return e.action(func(ctx context.Context, args []string) error {
		l, err := e.app.Ledger(ctx)
		if err != nil {
			return err
		}
		return work(ctx, l, args)
	})
}

func tokenCommand(e *env) *cobra.Command {
	var readOnly bool
	var scopeNames []string
	create := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, once",
		Long: `Makes a token and prints it, once. It can do only what its scopes allow:

  traces   send spans to serve
  changes  POST /v1/changes, which can quarantine and release runs
  read     read the API and the metrics, and use mcp --listen
  gate     make tool calls through proxy --listen`,
		Args: takes(1, 1, "a name for the token, such as that of the service that will use it"),
	}
	create.RunE = e.withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
		if readOnly && !create.Flags().Changed("scope") {
			scopeNames = []string{string(auth.Read)}
		}
		scopes, err := auth.ParseScopes(scopeNames)
		if err != nil {
			return err
		}
		if readOnly && !scopes.ReadOnly() {
			return errors.New("--read-only allows no scope but read; to combine scopes, give --scope read in its place")
		}
		return createToken(ctx, e, l, args[0], scopes)
	})
	create.Flags().StringSliceVar(&scopeNames, "scope", []string{string(auth.Traces)}, "a `scope` of the token: traces, changes, read or gate; can be repeated")
	create.Flags().BoolVar(&readOnly, "read-only", false, "the same as --scope read")
	list := &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  noArguments,
		RunE: e.withLedger(func(ctx context.Context, l *ledger.Ledger, _ []string) error {
			tokens, err := auth.ListTokens(ctx, l)
			if err != nil {
				return err
			}
			return printTokens(e, tokens)
		}),
	}
	revoke := &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token; running servers refuse it within a second",
		Args:  takes(1, 1, "the name of one token"),
		RunE: e.withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			if err := auth.RevokeToken(ctx, l, args[0]); err != nil {
				return err
			}
			e.notef("Revoked %s.", args[0])
			return nil
		}),
	}
	return parent("token", "Manage the tokens that clients of serve, mcp and proxy use", create, list, revoke, linkCommand(e))
}

func createToken(ctx context.Context, e *env, l *ledger.Ledger, name string, scopes auth.Scopes) error {
	secret, err := auth.CreateToken(ctx, l, name, scopes, account())
	if err != nil {
		return err
	}
	if e.json {
		return e.printJSON(map[string]any{"name": name, "token": secret, "scopes": scopes, "read_only": scopes.ReadOnly()})
	}
	e.printf("%s", secret)
	e.notef("Scopes: %s. Only its hash is kept, so copy it now. Clients send it as Authorization: Bearer TOKEN.", scopes)
	if scopes.Has(auth.Traces) {
		e.notef("For an exporter, that is OTEL_EXPORTER_OTLP_HEADERS='authorization=Bearer%%20TOKEN'.")
	}
	return nil
}

func printTokens(e *env, tokens []auth.Token) error {
	if len(tokens) == 0 {
		e.notef("There are no tokens. Make one with counterfoil token create NAME.")
		return nil
	}
	list := e.listing("NAME", "SCOPES", "CREATED", "REVOKED", "MAKER", "LAST USED")
	for _, token := range tokens {
		err := list.add(token, safe(token.Name), safe(token.Scopes.String()), formatTime(token.Created), optionalTime(token.Revoked),
			safe(cmp.Or(token.Maker, "-")), optionalTime(token.Used))
		if err != nil {
			return err
		}
	}
	return list.table.Flush()
}

func optionalTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return formatTime(t)
}
