package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/store/keyadmin"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
)

func keyListCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the keys in the policy",
		Args:  noArguments,
		RunE: e.action(func(context.Context, []string) error {
			policy, err := e.homePolicy()
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(e.stdout, 0, 0, 2, ' ', 0)
			if !e.json {
				fmt.Fprintln(table, "KEY\tNAME\tROLES\tSTATUS\tPRIVATE KEY")
				defer e.notef("A receipt needs %s.", count(policy.MinSignatures, "signature"))
			}
			for _, key := range keyadmin.List(&e.app.Config.Files, policy) {
				location := keyLocation(e, key)
				if !e.json {
					roles := strings.Trim(fmt.Sprint(key.Roles), "[]")
					fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", key.Short(), safe(key.Name), roles, keyStanding(key), safe(cmp.Or(location, key.File, "-")))
				} else if err := e.printJSON(listedKey{key, location}); err != nil {
					return err
				}
			}
			return table.Flush()
		}),
	}
}

type listedKey struct {
	keyadmin.Entry
	Location string `json:"location,omitempty"`
}

// keyLocation returns the URL of a key that a service holds for this home, or "".
func keyLocation(e *env, key keyadmin.Entry) string {
	if key.File == "" {
		return ""
	}
	signer, _, _ := e.app.Config.ReadSigner(filepath.Base(key.File)) // The listing has just read it.
	return keyring.Location(signer)
}

const destinationUsage = "where the new key is: a `URL` as for init, or file; by default where the old one is"

func keyStanding(key keyadmin.Entry) string {
	parts := []string{string(key.Status)}
	if !key.NotBefore.IsZero() {
		parts = append(parts, "from "+formatTime(key.NotBefore))
	}
	if !key.NotAfter.IsZero() {
		parts = append(parts, "for receipts that end before "+formatTime(key.NotAfter))
	}
	if key.TrustedThrough != nil {
		parts = append(parts, "trusted for the log's first "+count(key.TrustedThrough.Size, "receipt"))
	}
	return sentence(parts...)
}
