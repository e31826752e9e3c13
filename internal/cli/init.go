package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/format/keyfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

func initCommand(e *env) *cobra.Command {
	var issuerKey, logKey string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create a home with new keys",
		Long: `Creates a home: settings, a signing key, a log key, a commitment key, the
console's key, and a trust policy that accepts them.
It never replaces anything, so it is safe to run again.

With --issuer-key and --log-key, those keys are in Vault, OpenBao or AWS KMS, and
their files only say where. A key that Vault lacks is created there.`,
		Example: `  counterfoil init
  counterfoil init --issuer-key vault://transit/counterfoil-issuer --log-key vault://transit/counterfoil-log`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			config := e.app.Config
			if err := createRemoteKeys(ctx, e, issuerKey, logKey); err != nil {
				return err
			}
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
			for _, signer := range keys.Remote() {
				e.printf("  Key service   %s", keyring.Location(signer))
			}
			e.printf("  Trust policy  %s (public: give it to whoever verifies)", config.Trust)
			e.notef("Next: counterfoil compile TRACES, or counterfoil serve")
			return nil
		}),
	}
	cmd.Flags().StringVar(&issuerKey, "issuer-key", "", "the `URL` of the signing key: vault://MOUNT/NAME, awskms://alias/NAME or awskms://ARN")
	cmd.Flags().StringVar(&logKey, "log-key", "", "the `URL` of the log key, in the same forms")
	return cmd
}

func createRemoteKeys(ctx context.Context, e *env, issuerKey, logKey string) error {
	config := e.app.Config
	if issuerKey == "" && logKey == "" {
		return nil
	}
	if !config.Exists() {
		return config.CreateRemote(ctx, issuerKey, logKey)
	}
	// Running it again is safe, but must not suggest that a key on disk has moved.
	for file, url := range map[string]string{keyfile.Issuer: issuerKey, keyfile.Log: logKey} {
		signer, _, err := config.ReadSigner(file)
		if err != nil {
			return err
		}
		if url != "" && keyring.Location(signer) == "" {
			return fmt.Errorf("there is a home in %s already, and its %s is on disk; move it with counterfoil key rotate --to, or key revoke log --to", config.Dir, file)
		}
	}
	return nil
}
