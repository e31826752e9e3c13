// Command loadgen measures how fast counterfoil serve seals and stores runs. Run it
// from the root of the repository. Arguments after -- go to serve.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/tools/loadgen"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "loadgen:", err)
		os.Exit(2)
	}
}

func run() error {
	o := loadgen.Options{Log: os.Stderr}
	traces := flag.String("traces", filepath.Join("testdata", "traces", "vercel-ai5-basic"), "`folder` whose runs are copied")
	limit := flag.Duration("timeout", 30*time.Minute, "when to give up")
	flag.IntVar(&o.Runs, "runs", 50_000, "how many runs to send")
	flag.IntVar(&o.Clients, "clients", 8, "how many requests are in flight")
	flag.IntVar(&o.Batch, "batch", 20, "how many copies of the folder are in a request")
	flag.Int64Var(&o.Stored, "prefill", 0, "first fill the ledger up to this many receipts")
	flag.StringVar(&o.Home, "home", "", "`folder` to keep, to use its ledger again (default a temporary one)")
	flag.StringVar(&o.Database, "database", "", "PostgreSQL `URL` of a scratch database, in place of SQLite")
	flag.StringVar(&o.Binary, "binary", "", "the counterfoil `command` (default built from this checkout)")
	flag.Parse()
	o.ServeArgs = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()
	scratch, err := os.MkdirTemp("", "loadgen")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if o.Shape, err = loadgen.ReadShape(*traces); err != nil {
		return err
	}
	if o.Home == "" {
		o.Home = filepath.Join(scratch, "home")
	}
	if o.Binary == "" {
		o.Binary = filepath.Join(scratch, "counterfoil")
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", scratch, "./cmd/counterfoil").CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build counterfoil: %w\n%s", err, output)
		}
	}
	result, err := loadgen.Run(ctx, o)
	if err != nil {
		return err
	}
	fmt.Println(result)
	return nil
}
