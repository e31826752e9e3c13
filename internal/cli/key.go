package cli

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

func keyCommand(e *env) *cobra.Command {
	return parent("key", "Manage signing keys and the trust policy",
		keyListCommand(e), keyAddCommand(e), keyRotateCommand(e), keyRevokeCommand(e), keyThresholdCommand(e), keyAcceptHeadCommand(e))
}

// editingKeys is action for work that changes the policy.
func (e *env) editingKeys(work func(context.Context, *keyadmin.Admin, []string) error) func(*cobra.Command, []string) error {
	return e.action(func(ctx context.Context, args []string) error {
		if _, err := e.homePolicy(); err != nil {
			return err
		}
		admin, err := keyadmin.Open(ctx, &e.app.Config.Files)
		if err != nil {
			return err
		}
		defer admin.Close()
		if err := work(ctx, admin, args); err != nil {
			return err
		}
		e.notef("Give whoever verifies the new policy: counterfoil trust export")
		return nil
	})
}

// withMeteredLedger shows an admin's progress through the ledger during work.
func withMeteredLedger[T any](ctx context.Context, e *env, admin *keyadmin.Admin, work func(*ledger.Ledger) (T, error)) (result T, err error) {
	l, err := e.app.Ledger(ctx)
	if err != nil {
		return result, err
	}
	progress := e.startMeter("Reading the ledger", -1)
	defer progress.clear()
	admin.Progress = progress.add
	return work(l)
}

func keyAddCommand(e *env) *cobra.Command {
	var name, generate string
	var roleNames []string
	var cosigner bool
	cmd := &cobra.Command{
		Use:   "add [KEY|FILE] --name NAME",
		Short: "Accept a public key, or make a new key",
		Long: `Adds a key to the policy: a public one, as ed25519:HEX or in a PEM file; a new one
whose private half goes to a file, for another machine; or a new one with which
this home co-signs every receipt.

Without --role a key may sign runs and nothing else, which is all that an agent needs.`,
		Example: `  counterfoil key add dana.pub.pem --name dana --role approver
  counterfoil key add --generate ci.pem --name ci
  counterfoil key add --cosigner --name second`,
		Args: takes(0, 1, "one public key"),
		RunE: e.editingKeys(func(_ context.Context, admin *keyadmin.Admin, args []string) (err error) {
			var roles []trust.Role
			for _, role := range roleNames {
				roles = append(roles, trust.Role(role))
			}
			var key trust.Key
			switch {
			case len(args) == 1 && generate == "" && !cosigner:
				key, err = admin.Add(args[0], name, roles)
			case len(args) == 0 && generate != "" && generate != "-" && !cosigner:
				key, err = admin.Generate(generate, name, roles)
			case len(args) == 0 && generate == "" && cosigner:
				key, err = admin.AddCosigner(name)
			default:
				err = errors.New("give exactly one of a public key, --generate FILE and --cosigner")
			}
			if err != nil {
				return err
			}
			if !e.json {
				e.printf("Added %s as %s", key, safe(name))
				return nil
			}
			added, err := admin.Find(key.String())
			if err != nil {
				return err
			}
			return e.printJSON(added)
		}),
	}
	cmd.Flags().StringVar(&name, "name", "", "who holds the key; keys with one `name` count as one signature")
	cmd.Flags().StringSliceVar(&roleNames, "role", []string{string(trust.RoleRecorder)}, "its `role`: recorder (runs only), issuer, approver or attester; can be repeated")
	cmd.Flags().StringVar(&generate, "generate", "", "make a key, and write its private half to this new `file`")
	cmd.Flags().BoolVar(&cosigner, "cosigner", false, "make keys/cosigner-NAME.pem, which then signs every receipt too")
	cmd.MarkFlagsMutuallyExclusive("cosigner", "role")
	return cmd
}

func keyRotateCommand(e *env) *cobra.Command {
	var grace time.Duration
	var to string
	cmd := &cobra.Command{
		Use:   "rotate [KEY]",
		Short: "Retire the signing key, and go on with a new one",
		Long: `Replaces the home's signing key and retires the old one, whose receipts stay valid.
Running processes follow within a second. A KEY that someone else holds is only
retired. If the key may have been stolen, use key revoke.`,
		Args: takes(0, 1, "at most one key"),
		RunE: e.editingKeys(func(ctx context.Context, admin *keyadmin.Admin, args []string) error {
			if grace < 0 {
				return errors.New("--grace cannot be negative")
			}
			admin.Destination = to
			old, err := admin.InUse()
			if len(args) == 1 {
				old, err = admin.FindActive(args[0])
			}
			if err != nil {
				return err
			}
			change, err := withMeteredLedger(ctx, e, admin, func(l *ledger.Ledger) (*keyadmin.Replacement, error) {
				return admin.Rotate(ctx, l, old, grace)
			})
			if err != nil {
				return err
			}
			return printKeyChange(e, change)
		}),
	}
	cmd.Flags().DurationVar(&grace, "grace", time.Hour, "how long the old key stays accepted, for fast clocks and for hosts that get the new one late")
	cmd.Flags().StringVar(&to, "to", "", destinationUsage)
	return cmd
}

func keyRevokeCommand(e *env) *cobra.Command {
	var checkpoint, to string
	cmd := &cobra.Command{
		Use:   "revoke KEY",
		Short: "End the trust in a lost key, and keep its history",
		Long: `Revokes a key and pins the log: what the key signed below the pin stands, in
bundles, and nothing else does, whatever time it claims. A key that this home signs
with is replaced. KEY is the key, its first digits, its name, or "log".

The pin is the log as it is now. If the thief may have reached the ledger, give a
checkpoint that was kept from before the theft.`,
		Args: takes(1, 1, "one key; see counterfoil key list"),
		RunE: e.editingKeys(func(ctx context.Context, admin *keyadmin.Admin, args []string) error {
			admin.Destination = to
			old, err := admin.Find(args[0])
			if err != nil {
				return err
			}
			kept, err := e.keptCheckpoint(checkpoint)
			if err != nil {
				return err
			}
			change, err := withMeteredLedger(ctx, e, admin, func(l *ledger.Ledger) (*keyadmin.Replacement, error) {
				// The ledger must not be behind its head file, or the key would be pinned to too early a position
				// and the old head signed again.
				if kept == nil || old.IsLog() {
					if err := e.app.Head().Check(ctx, l); err != nil {
						return nil, err
					}
				}
				return admin.Revoke(ctx, l, old, kept)
			})
			if change == nil {
				return err
			}
			return errors.Join(printKeyChange(e, change), err)
		}),
	}
	cmd.Flags().StringVar(&checkpoint, "checkpoint", "", "`file` with a kept checkpoint to pin")
	cmd.Flags().StringVar(&to, "to", "", destinationUsage)
	return cmd
}

func printKeyChange(e *env, change *keyadmin.Replacement) error {
	if change.Untrusted > 0 {
		e.notef("Now untrusted: %s in the ledger. counterfoil doctor names them.", count(change.Untrusted, "receipt"))
	}
	if e.json {
		return e.printJSON(change)
	}
	e.printf("%s is %s", change.Key, keyStanding(change.Entry))
	if change.Replacement != "" {
		e.printf("%s has taken its place", change.Replacement)
		e.notef("Back up %s, and copy the policy and then the key to any other host.", e.app.Config.Keys)
	}
	if change.Replacement != "" && change.IsLog() && len(e.app.Config.Witness.URLs) > 0 {
		e.notef("Give the new log key to each witness's operator, who must also drop the old one.")
	}
	return nil
}

func keyThresholdCommand(e *env) *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "threshold N",
		Short: "Set how many differently named keys must sign a receipt",
		Args:  takes(1, 1, "the number of signatures"),
		RunE: e.editingKeys(func(ctx context.Context, admin *keyadmin.Admin, args []string) error {
			n, _ := strconv.Atoi(args[0]) // Anything else is out of range too.
			lost, err := withMeteredLedger(ctx, e, admin, func(l *ledger.Ledger) (int64, error) {
				return admin.SetThreshold(ctx, l, n, force)
			})
			if err != nil {
				return err
			}
			if e.json {
				return e.printJSON(map[string]any{"min_signatures": n, "untrusted": lost})
			}
			e.printf("A receipt now needs %s. Made untrusted by that: %s.", count(n, "signature"), count(lost, "receipt"))
			return nil
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "go on even if receipts in the ledger have fewer")
	return cmd
}

func keyAcceptHeadCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "accept-head",
		Short: "Go on signing a ledger that has lost receipts",
		Long: `The keys remember the last head of the log, and sign nothing for a ledger that is
missing, older or forked. If you cannot catch up with counterfoil import, this
accepts the ledger as it is. Auditors who kept a later checkpoint will see a fork.`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			l, _, err := e.app.CatchUpWriter(ctx)
			if err != nil {
				return err
			}
			size, err := l.Size(ctx)
			if err != nil {
				return err
			}
			head := e.app.Head()
			before, damage := head.Read()
			err = head.Check(ctx, l)
			changed := damage != nil || errors.Is(err, keyring.ErrBehind)
			if changed {
				err = head.Accept(ctx, l)
			}
			if err != nil {
				return err
			}
			switch {
			case e.json:
				return e.printJSON(map[string]any{"changed": changed, "receipts": size, "signed_before": before.Size})
			case changed:
				e.printf("Accepted the ledger with %s. The head that it replaces had %s.", count(size, "receipt"), count(before.Size, "receipt"))
				e.notef("Tell your auditors what happened, and give them a new checkpoint.")
			default:
				e.printf("The ledger has all that these keys remember signing; nothing was changed")
			}
			return nil
		}),
	}
}
