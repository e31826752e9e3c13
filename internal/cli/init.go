package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func initCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Create a home with new keys",
		Long: `Creates a home: settings, a signing key, a log key, a commitment key, the
console's key, and a trust policy that accepts them.
It never replaces anything, so it is safe to run again.`,
		Args: noArguments,
		RunE: e.action(func(context.Context, []string) error {
			config := e.app.Config
			created, err := config.Create()
			if err != nil {
				return err
			}
			keys, err := config.ReadKeys()
			if err != nil {
				return err
			}
			if e.json {
				return e.printJSON(map[string]any{"home": config.Dir, "created": created, "issuer": keys.Listed.Key, "trust": config.Trust})
			}
			if created {
				e.printf("Created a home in %s", config.Dir)
			} else {
				e.printf("There is a home in %s already; nothing was changed", config.Dir)
			}
			e.printf("  Signing key   %s", keys.Listed.Key)
			e.printf("  Private keys  %s (back them up, and share them with no one)", config.Keys)
			e.printf("  Trust policy  %s (public: give it to whoever verifies)", config.Trust)
			e.notef("Next: counterfoil compile TRACES, or counterfoil serve")
			return nil
		}),
	}
}
