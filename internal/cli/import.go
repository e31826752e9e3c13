package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/app/config"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/transfer"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func importCommand(e *env) *cobra.Command {
	var source string
	var addKeys bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the receipts of a bundle to the ledger",
		Long: `Verifies a bundle, then appends its receipts to this ledger's log, all or none.
Receipts that are here already, or that lack items and were not pruned, are left
out. Campaigns, quarantines and plans are then rebuilt from the log. Until that
is done, status and forward-auth refuse the answers that it could change.

The home's policy must accept every receipt, since auditors check this ledger with
it. For another home's bundle, give its policy with --trust, and add --add-keys to
make this one accept its issuers for those receipts.`,
		Args: takes(1, 1, "one bundle, or - for standard input"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			// Here --trust is the bundle's policy, and does not replace the home's.
			own, err := config.Load(e.home)
			if err != nil {
				return err
			}
			e.app.Config.Trust = own.Trust
			err = importBundle(ctx, e, args[0], source, addKeys)
			if errors.As(err, new(transfer.NotAccepted)) {
				if source != "" && !addKeys {
					err = fmt.Errorf("%w\nTo accept the bundle's issuers here too, add --add-keys", err)
				}
			} else if !errors.As(err, new(transfer.Refusal)) {
				return err
			}
			return e.refuse(fmt.Errorf("nothing was imported: %w", err))
		}),
	}
	cmd.Flags().StringVar(&source, "trust", "", "policy `file` to verify the bundle with (default the home's)")
	cmd.Flags().BoolVar(&addKeys, "add-keys", false, "add the issuers of its receipts to the home's policy, as retired keys")
	return cmd
}

func importBundle(ctx context.Context, e *env, path, source string, addKeys bool) error {
	// Only the home's own receipts can bring back a ledger that is behind.
	open := e.app.CatchUpWriter
	if source != "" {
		open = e.app.Writer
	}
	l, _, err := open(ctx)
	if err != nil {
		return err
	}
	im, err := verifyImport(ctx, e, path, cmp.Or(source, e.app.Config.Trust))
	if err != nil {
		return err
	}
	defer im.Close()
	var admin *keyadmin.Admin
	if addKeys {
		if admin, err = keyadmin.Open(ctx, &e.app.Config.Files); err != nil {
			return err
		}
		defer admin.Close()
	}
	// Verifying can take long enough for the keys to change.
	keys, err := e.app.Config.ReadKeys()
	if err != nil {
		return err
	}
	policy, adopted := keys.Policy, []trust.Signer(nil)
	if addKeys {
		policy = admin.Policy
		adopted = im.Adopt(admin.Policy)
	}
	progress := e.startMeter("Importing", im.Admissible)
	added, err := im.Admit(ctx, l, keys, policy, progress.add, func() error {
		if len(adopted) == 0 {
			return nil
		}
		return admin.Save()
	})
	progress.clear()
	if err != nil {
		return err
	}
	for _, signer := range adopted {
		// Its receipts enter this log after its window has ended.
		if err := admin.PinRetired(ctx, l, signer.Key); err != nil {
			return err
		}
	}
	if _, _, err := e.app.Writer(ctx); err != nil {
		e.notef("The ledger cannot take new receipts yet: %v", err)
	}
	for _, signer := range adopted {
		e.notef("The policy now accepts %s as %s, until %s.", signer.Key, safe(signer.Name), formatTime(signer.NotAfter))
	}
	// This runs even if nothing was added, so that it finishes an import that was cut short.
	if err := e.app.RebuildDerived(ctx); err != nil {
		return fmt.Errorf("the receipts were imported, but not yet acted on: %w; run the import again", err)
	}
	known := im.Admissible - int64(added)
	if e.json {
		return e.printJSON(map[string]any{"added": added, "known": known, "skipped": im.Skipped})
	}
	e.printf("Imported %s. Here already: %d. Left out because they lack items: %d.", count(added, "receipt"), known, im.Skipped)
	return nil
}

func verifyImport(ctx context.Context, e *env, path, policyPath string) (*transfer.Import, error) {
	data, err := e.readSmallInput(policyPath, 16<<20, "a trust policy")
	if err != nil {
		return nil, err
	}
	policy, err := trust.ParsePolicy(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", safe(policyPath), err)
	}
	if policyPath == e.app.Config.Trust {
		policy.MinWitnesses = 0 // A home needs no witness for its own log, whose last receipts may have none.
	}
	file, err := e.openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size := int64(-1)
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	progress := e.startMeter("Verifying", size, progressbar.OptionShowBytes(true))
	defer progress.clear()
	im, err := transfer.Verify(ctx, io.TeeReader(file, progress), policy)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", safe(path), err)
	}
	return im, nil
}
