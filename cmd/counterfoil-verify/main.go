// Counterfoil-verify checks receipts, bundles and openings offline. It needs no
// home, database or network: only the files and a trust policy.
//
// Usage:
//
//	counterfoil-verify --trust FILE [--complete] [--recompute] [--since CHECKPOINT] [--opening FILE] [--json] PATH...
//
// The verdicts and reason codes are described in docs/reference/verify.md.
package main

import (
	"context"
	"os"

	"github.com/counterfoil-dev/counterfoil/internal/cli/verifycmd"
)

func main() {
	os.Exit(verifycmd.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
