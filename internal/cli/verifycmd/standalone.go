package verifycmd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
)

// Main is all of counterfoil-verify, given its arguments without its name.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	var options Options
	flags := flag.NewFlagSet("counterfoil-verify", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options.Register(flags)
	version := flags.Bool("version", false, "print the version of this program")
	if len(args) == 0 {
		usage(stderr, flags)
		return ExitCouldNotTell
	}
	// Package flag stops at the first path, and flags may follow one.
	for len(args) > 0 {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			usage(stdout, flags)
			return ExitValid
		} else if err != nil {
			fmt.Fprintf(stderr, "error: %s; see counterfoil-verify --help\n", printable(err.Error()))
			return ExitCouldNotTell
		}
		rest := flags.Args()
		paths := min(1, len(rest))
		if used := len(args) - len(rest); used > 0 && args[used-1] == "--" {
			paths = len(rest)
		}
		options.Paths = append(options.Paths, rest[:paths]...)
		args = rest[paths:]
	}
	if info, ok := debug.ReadBuildInfo(); ok && *version {
		fmt.Fprintln(stdout, "counterfoil-verify", info.Main.Version)
		return ExitValid
	}
	return Run(ctx, options, stdin, stdout, stderr)
}

func usage(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(w, "Usage: counterfoil-verify --trust FILE [flags] PATH...\n\n%s\n\nFlags:\n", Help)
	flags.VisitAll(func(f *flag.Flag) {
		value, meaning := flag.UnquoteUsage(f)
		fmt.Fprintf(w, "  --%-21s %s\n", strings.TrimSpace(f.Name+" "+value), meaning)
	})
}
