package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

func tokenCommand(e *env) *cobra.Command {
	withLedger := func(work func(context.Context, *ledger.Ledger, []string) error) func(*cobra.Command, []string) error {
		return e.action(func(ctx context.Context, args []string) error {
			l, err := e.app.Ledger(ctx)
			if err != nil {
				return err
			}
			return work(ctx, l, args)
		})
	}
	var readOnly bool
	create := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, once",
		Args:  takes(1, 1, "a name for the token, such as that of the service that will use it"),
		RunE: withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			secret, err := auth.CreateToken(ctx, l, args[0], readOnly)
			if err != nil {
				return err
			}
			if e.json {
				return e.printJSON(map[string]any{"name": args[0], "token": secret, "read_only": readOnly})
			}
			e.printf("%s", secret)
			e.notef("Only its hash is kept, so copy it now. Clients send it as Authorization: Bearer TOKEN, which for\n" +
				"an exporter is OTEL_EXPORTER_OTLP_HEADERS='authorization=Bearer%%20TOKEN'.")
			return nil
		}),
	}
	create.Flags().BoolVar(&readOnly, "read-only", false, "let it ask for the status of runs, and not send spans")
	list := &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  noArguments,
		RunE: withLedger(func(ctx context.Context, l *ledger.Ledger, _ []string) error {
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
		RunE: withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			if err := auth.RevokeToken(ctx, l, args[0]); err != nil {
				return err
			}
			e.notef("Revoked %s.", args[0])
			return nil
		}),
	}
	return parent("token", "Manage the tokens that clients of serve use", create, list, revoke)
}

func printTokens(e *env, tokens []auth.Token) error {
	if len(tokens) == 0 {
		e.notef("There are no tokens. Make one with counterfoil token create NAME.")
		return nil
	}
	list := e.listing("NAME", "ACCESS", "CREATED", "REVOKED")
	for _, token := range tokens {
		access, revoked := "send, read", "-"
		if token.ReadOnly {
			access = "read"
		}
		if !token.Revoked.IsZero() {
			revoked = formatTime(token.Revoked)
		}
		if err := list.add(token, safe(token.Name), access, formatTime(token.Created), revoked); err != nil {
			return err
		}
	}
	return list.table.Flush()
}
