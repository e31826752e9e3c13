package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

func linkCommand(e *env) *cobra.Command {
	var role string
	var lifetime time.Duration
	create := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a person's sign-in link and print it, once",
		Long: `Makes a link that signs one person in to the console, and prints it, once. Links
are for a team with no identity provider. Admins can also make them in the console.`,
		Example: "  counterfoil token link create pat@example.com --role admin",
		Args:    takes(1, 1, "the name or email address of one person"),
		RunE: e.withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			return createLink(ctx, e, l, args[0], role, lifetime)
		}),
	}
	create.Flags().StringVar(&role, "role", signin.Viewer.String(), "the person's `role`: viewer, approver or admin")
	create.Flags().DurationVar(&lifetime, "expires", signin.LinkLifetime, "how long the link works")
	list := &cobra.Command{
		Use:   "list",
		Short: "List the sign-in links",
		Args:  noArguments,
		RunE:  e.withLedger(func(ctx context.Context, l *ledger.Ledger, _ []string) error { return listLinks(ctx, e, l) }),
	}
	revoke := &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a person's link, and sign them out",
		Args:  takes(1, 1, "the name of one person"),
		RunE: e.withLedger(func(ctx context.Context, l *ledger.Ledger, args []string) error {
			if err := signin.RevokeLink(ctx, l, args[0]); err != nil {
				return err
			}
			e.notef("Revoked the link of %s.", safe(args[0]))
			return nil
		}),
	}
	return parent("link", "Manage the links that sign people in to the console", create, list, revoke)
}

func createLink(ctx context.Context, e *env, l *ledger.Ledger, name, role string, lifetime time.Duration) error {
	settings := e.app.Config.Console
	if settings.OIDC.Issuer != "" {
		return errors.New("links do not work while console.oidc is set; give the person a group at the identity provider")
	}
	path, err := signin.CreateLink(ctx, l, name, role, account(), lifetime)
	if err != nil {
		return err
	}
	link := strings.TrimSuffix(settings.URL, "/") + path
	if e.json {
		return e.printJSON(map[string]string{"name": name, "role": role, "link": link})
	}
	e.printf("%s", link)
	e.notef("Whoever has it signs in as %s, with the role %s. Only its hash is kept, so copy it now.", safe(name), role)
	if settings.URL == "" {
		e.notef("Put the console's address before it, or set console.url. It can also be pasted into the sign-in page as it is.")
	}
	return nil
}

func listLinks(ctx context.Context, e *env, l *ledger.Ledger) error {
	links, err := signin.ListLinks(ctx, l)
	if err != nil {
		return err
	}
	if len(links) == 0 {
		e.notef("There are no links. Make one with counterfoil token link create NAME --role ROLE.")
		return nil
	}
	list := e.listing("NAME", "ROLE", "STATE", "MAKER", "EXPIRES", "LAST USED")
	for _, k := range links {
		if err := list.add(k, safe(k.Name), safe(k.Role), k.State(), safe(k.Maker), formatTime(k.Expires), optionalTime(k.Used)); err != nil {
			return err
		}
	}
	return list.table.Flush()
}
