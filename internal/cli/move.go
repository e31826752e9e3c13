package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/store/db"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// existingLedger is for commands to which a new, empty ledger is always a mistake.
func (e *env) existingLedger(ctx context.Context) (l *ledger.Ledger, size int64, err error) {
	if c := e.app.Config; !c.Shared() {
		if _, err := os.Stat(c.LedgerFile()); err != nil {
			return nil, 0, fmt.Errorf("there is no ledger: %w; name the home with --home", err)
		}
	}
	if l, err = e.app.Ledger(ctx); err != nil {
		return nil, 0, err
	}
	size, err = l.Size(ctx)
	return l, size, err
}

func backupCommand(e *env) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "backup --out FILE",
		Short: "Copy the whole ledger to a file, while it is in use",
		Long: `Writes the whole ledger as it is at one moment, from either database, as a SQLite
file that can take the place of a home's ledger.db. It holds no keys: back up
keys/ and trust.json apart from it.`,
		Args: noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			if info, err := os.Stat(out); out == "-" || err == nil && !info.Mode().IsRegular() {
				return errors.New("a backup is a database, so --out must name an ordinary file")
			}
			if err := e.checkOutput(out); err != nil {
				return err
			}
			if _, err := os.Stat(out + "-wal"); err == nil {
				return fmt.Errorf("%s is open as a database, or has a journal left over; give --out another file", safe(out))
			}
			l, size, err := e.existingLedger(ctx)
			if err != nil {
				return err
			}
			file, err := atomicfile.Create(out, 0o600)
			if err != nil {
				return err
			}
			defer file.Discard()
			progress, copied := e.startMeter("Copying", size), 0
			err = l.CopyTo(ctx, file.Name(), func(n int) { copied += n; progress.add(n) })
			progress.clear()
			if err != nil {
				return err
			}
			if err := file.Commit(); err != nil {
				return err
			}
			if e.json {
				return e.printJSON(map[string]any{"file": out, "receipts": copied})
			}
			e.printf("Copied the ledger, with %s, to %s", count(copied, "receipt"), safe(out))
			return nil
		}),
	}
	cmd.Flags().StringVarP(&out, "out", "o", "", "the `file` to write")
	return cmd
}

func moveCommand(e *env) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:   "move --to URL",
		Short: "Move the whole ledger from SQLite to PostgreSQL",
		Long: `Copies the home's ledger.db, with the same log and everything else, into an empty
PostgreSQL database, and audits the copy. From then on ledger.db refuses writes, so
that the log cannot fork. Stop serve first.`,
		Example: "  PGPASSWORD=... counterfoil move --to postgres://counterfoil@db.example.org/receipts",
		Args:    noArguments,
		RunE: e.action(func(ctx context.Context, _ []string) error {
			if to == "" {
				return errors.New("name the PostgreSQL database with --to URL")
			}
			// The settings may name the target already.
			e.app.Config.Database, e.app.Config.DatabaseFile = "", ""
			return moveLedger(ctx, e, to)
		}),
	}
	cmd.Flags().StringVar(&to, "to", "", "`URL` of an empty PostgreSQL database")
	return cmd
}

func moveLedger(ctx context.Context, e *env, to string) error {
	source, size, err := e.existingLedger(ctx)
	if err != nil {
		return err
	}
	target, err := db.OpenPostgres(ctx, func() (string, error) { return to, nil })
	if err != nil {
		return err
	}
	defer target.Close()
	progress := e.startMeter("Copying", size)
	err = source.MoveTo(ctx, target, progress.add, func() error {
		progress.clear()
		report, err := e.auditLedger(ctx, &ledger.Ledger{DB: target, Signer: source.Signer}, nil)
		if err != nil {
			return fmt.Errorf("the copy could not be audited, so ledger.db stays in use; drop the target and try again: %w", err)
		}
		size = report.Receipts
		if report.Err() != nil {
			return e.refuse(fmt.Errorf("the copy fails its audit, so ledger.db stays in use; drop the target: %w", report.Err()))
		}
		return nil
	})
	progress.clear()
	if errors.Is(err, db.ErrNotEmpty) {
		return e.refuse(err)
	}
	if err != nil {
		return err
	}
	e.app.Head().CopyTo(e.app.Config.PostgresHead())
	if e.json {
		return e.printJSON(map[string]any{"moved": true, "receipts": size})
	}
	e.printf("Moved the ledger, with %s, and audited the copy.", count(size, "receipt"))
	e.notef("Next: set database or database_file in %s.", e.app.Config.ConfigFile())
	return nil
}
