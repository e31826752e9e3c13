// Package demo tells Counterfoil's story with its real commands, in a folder of
// its own.
package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The traces are copies of some in testdata/traces and examples/refunds.
//
//go:embed files
var files embed.FS

// A Command runs counterfoil, and returns its exit status.
type Command func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

// Options say how the story is told.
type Options struct {
	// Serve goes on to run the console, until the context ends.
	Serve bool
	// Listen is the console's address.
	Listen string
	// Styled output is for a terminal.
	Styled bool
}

// settings are all that the commands get from the environment.
var settings = []string{"COUNTERFOIL_HOME=home", "COUNTERFOIL_DATAHUB=none"}

const config = "catalog:\n  files: [../catalog.json]\ndatahub:\n  url: none\n"

// Run tells the story. So that its commands are exactly those that it prints, it
// changes the process's working folder and environment while it runs.
func Run(ctx context.Context, command Command, out io.Writer, options Options) error {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	root, err := os.MkdirTemp(temp, "counterfoil-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder that can be written", err)
	}
	hidden, restore := isolate()
	defer restore()
	s := &stage{ctx: ctx, command: command, out: out, styled: options.Styled}
	done := filepath.Join(root, "done")
	again := filepath.Join(root, "again")
	if err := s.prepare(done, again); err != nil {
		return err
	}
	campaign := tell(s)
	s.heading("Left out")
	s.say(leftOut)
	s.heading("To repeat it")
	s.say("Install the command with go install ./cmd/... and start here, with the same keys and ids:")
	s.show("cd " + quote(again))
	if hidden != nil {
		s.show("unset " + strings.Join(hidden, " "))
	}
	s.show("export " + strings.Join(settings, " "))
	if !options.Serve {
		s.print(plain, "")
		s.say("To see the result in the console, run the demo with --serve.")
		return s.err
	}
	openConsole(s, campaign, options.Listen)
	return s.err
}

// isolate replaces the user's settings with ours, and names those that it took away.
func isolate() (hidden []string, restore func()) {
	before := os.Environ()
	folder, _ := os.Getwd() // Without one there is nothing to go back to.
	for _, variable := range before {
		name, _, _ := strings.Cut(variable, "=")
		if upper := strings.ToUpper(name); strings.HasPrefix(upper, "COUNTERFOIL_") || strings.HasPrefix(upper, "DATAHUB_") {
			os.Unsetenv(name)
			hidden = append(hidden, quote(name))
		}
	}
	set := func(variables []string) {
		for _, variable := range variables {
			name, value, _ := strings.Cut(variable, "=")
			os.Setenv(name, value)
		}
	}
	set(settings)
	slices.Sort(hidden)
	return hidden, func() {
		os.Clearenv()
		set(before)
		_ = os.Chdir(folder)
	}
}

// prepare makes the story's folder and enters it, and leaves a copy for the reader.
func (s *stage) prepare(done, again string) error {
	inputs, _ := fs.Sub(files, "files") // The name is valid.
	if err := os.CopyFS(done, inputs); err != nil {
		return err
	}
	if err := os.Chdir(done); err != nil {
		return err
	}
	s.replace("catalog.json", "catalog-v2.json", "varchar(200)", "varchar(20)")
	s.quietly(0, "init")
	s.write(filepath.Join("home", "config.yaml"), config)
	if s.err != nil {
		return s.err
	}
	// os.CopyFS would let others read the keys.
	return filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return errors.Join(err, os.Mkdir(filepath.Join(again, path), 0o700))
		}
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(filepath.Join(again, path), data, 0o600))
	})
}
