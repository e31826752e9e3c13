package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
	"github.com/counterfoil-dev/counterfoil/trust"
)

// A checkup collects what doctor finds.
type checkup struct {
	*env
	// keys and ledger are nil if they could not be opened.
	keys   *keyring.Keys
	ledger *ledger.Ledger
	status exitStatus
	doctorOptions
}

type doctorOptions struct {
	since         string
	quick, repair bool
}

// laterChecks run after the keys and the ledger have been looked at.
var laterChecks = []func(context.Context, *checkup){checkKeyServices, checkWrites, checkSealing, checkTokens, checkAudit, checkWitnesses, checkFeeds, checkCatalog, checkDataHub, checkPublication, checkJobs}

func doctorCommand(e *env) *cobra.Command {
	var options doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the settings, keys, ledger and connections",
		Long: `Checks the settings, the keys, the ledger and the connections, and says what to do
about each problem. It audits every receipt against the signed log, and compares
the tables that follow from the log with it. --repair rebuilds those tables.

Exit status: 0 if nothing is wrong, 1 if something is, 2 if something could not
be reached.`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			c := &checkup{env: e, doctorOptions: options}
			c.checkKeys()
			c.checkLedger(ctx)
			for _, check := range laterChecks {
				check(ctx, c)
			}
			if c.status != 0 {
				return c.status
			}
			return ctx.Err()
		}),
	}
	cmd.Flags().StringVar(&options.since, "since", "", "`file` with a kept checkpoint that the log must extend")
	cmd.Flags().BoolVar(&options.quick, "quick", false, "leave out the audit, and show the last one that serve made")
	cmd.Flags().BoolVar(&options.repair, "repair", false, "rebuild the tables that differ from the log, and clear what serve found if it is mended")
	return cmd
}

func (c *checkup) say(result, check, format string, args ...any) {
	detail := fmt.Sprintf(format, args...)
	if c.json {
		_ = c.printJSON(map[string]string{"check": check, "result": result, "detail": detail}) // The exit status still tells.
	} else {
		c.printf("%-7s  %-10s  %s", result, check, detail)
	}
}

func (c *checkup) ok(check, format string, args ...any)   { c.say("ok", check, format, args...) }
func (c *checkup) warn(check, format string, args ...any) { c.say("warning", check, format, args...) }

// fail reports something that is wrong.
func (c *checkup) fail(check, format string, args ...any) {
	c.status = answerNo
	c.say("failed", check, format, args...)
}

// unreachable reports something that could not be checked.
func (c *checkup) unreachable(check string, err error) {
	if c.status == 0 {
		c.status = couldNotTell
	}
	c.say("unknown", check, "%v", err)
}

func (c *checkup) checkKeys() {
	config := c.app.Config
	keyring, err := c.app.Keyring()
	if err != nil {
		c.fail("keys", "%v", err)
		return
	}
	if c.keys, err = keyring.Keys(); err != nil {
		c.fail("keys", "%v", err)
		return
	}
	if _, err := compiler.New(c.keys.Commitment, compiler.Settings{Tools: config.Tools, Agents: config.Agents}); err != nil {
		c.fail("settings", "%s: %v", config.ConfigFile(), err)
	} else {
		c.ok("settings", "%s", config.Dir)
	}
	issuer, _ := trust.KeyOf(c.keys.Issuer) // Reading the keys has done this once.
	c.ok("keys", "the policy accepts %s", issuer)
	entries, _ := os.ReadDir(config.Keys)
	for _, entry := range entries {
		path := filepath.Join(config.Keys, entry.Name())
		if info, err := os.Stat(path); err == nil && !info.IsDir() && info.Mode()&0o007 != 0 && runtime.GOOS != "windows" {
			c.warn("keys", "other users can use %s; run chmod 600 on it", path)
		}
	}
}

func (c *checkup) checkLedger(ctx context.Context) {
	l, err := c.app.Ledger(ctx)
	if err != nil {
		c.unreachable("ledger", err)
		return
	}
	c.ledger = l
	size, err := l.Size(ctx)
	if err != nil {
		c.unreachable("ledger", err)
		return
	}
	if c.keys != nil {
		if _, _, err := c.app.Writer(ctx); err != nil {
			c.fail("ledger", "%v", err)
			return
		}
	}
	store := c.app.Config.LedgerFile()
	if c.app.Config.Shared() {
		store = "PostgreSQL"
	}
	c.ok("ledger", "%s in %s", count(size, "receipt"), store)
}
