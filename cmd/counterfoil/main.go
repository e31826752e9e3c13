// Counterfoil turns the traces of AI agents into signed decision receipts.
package main

import (
	"os"

	_ "github.com/counterfoil-dev/counterfoil/internal/base/gcpace"
	"github.com/counterfoil-dev/counterfoil/internal/cli"
)

func main() { os.Exit(cli.Main()) }
