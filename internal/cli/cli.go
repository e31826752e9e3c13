// Package cli is the counterfoil command. Results go to standard output and
// everything else to standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/counterfoil-dev/counterfoil/internal/app"
	"github.com/counterfoil-dev/counterfoil/internal/base/settings"
)

// An exitStatus ends a command that has already said why. Any other error is
// printed, and means that the command could not tell.
type exitStatus int

const (
	answerNo     exitStatus = 1
	couldNotTell exitStatus = 2
)

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// An env is what a command works with.
type env struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	home           string
	json           bool
	// app is set while a command made with action runs.
	app *app.App
}

type commandGroup struct {
	title    string
	commands []command
}

type command struct {
	name  string
	build func(*env) *cobra.Command
}

// commandGroups is the whole program, as the help presents it.
func commandGroups() []commandGroup {
	return []commandGroup{
		{"Make and find receipts:", []command{
			{"compile", compileCommand},
			{"serve", serveCommand},
			{"list", listCommand},
			{"inventory", inventoryCommand},
			{"show", showCommand},
			{"status", statusCommand},
			{"mcp", mcpCommand},
		}},
		{"Prove and hand over:", []command{
			{"verify", verifyCommand},
			{"export", exportCommand},
			{"import", importCommand},
			{"checkpoint", checkpointCommand},
			{"witness", witnessCommand},
			{"trust", trustCommand},
			{"dossier", dossierCommand},
			{"disclose", discloseCommand},
			{"open", openCommand},
		}},
		{"When data changes:", []command{
			{"recall", recallCommand},
			{"impact", impactCommand},
			{"changes", changesCommand},
			{"campaigns", campaignsCommand},
			{"recover", recoverCommand},
			{"rights", rightsCommand},
			{"plans", plansCommand},
			{"approve", approveCommand},
			{"reject", rejectCommand},
			{"apply", applyCommand},
		}},
		{"Before an action happens:", []command{
			{"gate", gateCommand},
			{"proxy", proxyCommand},
		}},
		{"Set up and operate:", []command{
			{"demo", demoCommand},
			{"init", initCommand},
			{"doctor", doctorCommand},
			{"key", keyCommand},
			{"token", tokenCommand},
			{"publish", publishCommand},
			{"prune", pruneCommand},
			{"compact", compactCommand},
			{"backup", backupCommand},
			{"move", moveCommand},
		}},
	}
}

// Main runs the program and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run is Main with its arguments and streams given.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	e := &env{stdin: stdin, stdout: stdout, stderr: stderr}
	root := newRoot(e)
	// Building every command takes as long as many take to run, and only help and errors need them all.
	named := func(name string) bool { return slices.Contains(args, name) }
	addCommands(root, e, named)
	if found, _, _ := root.Find(args); found == root && !slices.Equal(args, []string{"--version"}) {
		addCommands(root, e, func(name string) bool { return !named(name) })
	}
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	var status exitStatus
	switch {
	case err == nil, errors.As(err, &status):
		return int(status)
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	}
	fmt.Fprintf(stderr, "counterfoil: %s\n", strings.TrimSpace(err.Error()))
	return int(couldNotTell)
}

func newRoot(e *env) *cobra.Command {
	root := &cobra.Command{
		Use:   "counterfoil",
		Short: "Signed, raw-free receipts for the decisions of AI agents",
		Long: `Counterfoil turns the OpenTelemetry traces of AI agents into signed receipts that
hold no prompt, argument or answer, and that anyone can verify offline.

Exit status: 0 yes, 1 no (invalid, refused, affected), 2 could not tell (usage,
unreadable input, outage, unknown).`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(e.stdout)
	root.SetErr(e.stderr)
	root.SetFlagErrorFunc(usageError)
	flags := root.PersistentFlags()
	flags.StringVar(&e.home, "home", "", "`folder` with the settings, keys and ledger (default ~/.counterfoil)")
	flags.BoolVar(&e.json, "json", false, "print one JSON object a line")
	settingFlags(flags, "database", "catalog", "datahub")
	for _, group := range commandGroups() {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
	}
	return root
}

func addCommands(root *cobra.Command, e *env, wanted func(name string) bool) {
	for _, group := range commandGroups() {
		for _, c := range group.commands {
			if wanted(c.name) {
				cmd := c.build(e)
				cmd.GroupID = group.title
				root.AddCommand(cmd)
			}
		}
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nUsage: %s\nSee %s --help", err, cmd.UseLine(), cmd.CommandPath())
}

// takes checks the number of arguments. A negative most means any number.
func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usageError(cmd, fmt.Errorf("%s takes %s", cmd.Name(), what))
		}
		return nil
	}
}

var noArguments = takes(0, 0, "no arguments")

// parent returns a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return fmt.Errorf("%s needs one of: %s\nSee %s --help", use, strings.Join(names, ", "), cmd.CommandPath())
	}}
	// If the subcommand is missing, say that, and not that its flags are unknown.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(children...)
	return cmd
}

const settingAnnotation = "setting"

// defaultSettings is never written to.
var defaultSettings = sync.OnceValue(func() []settings.Setting { return settings.List(app.Defaults()) })

// settingFlags adds the flags of some settings. As name=setting, a flag gets a shorter name.
func settingFlags(flags *pflag.FlagSet, names ...string) {
	all := defaultSettings()
	for _, name := range names {
		name, setting, _ := strings.Cut(name, "=")
		setting = cmp.Or(setting, name)
		i := slices.IndexFunc(all, func(s settings.Setting) bool { return s.Flag == setting })
		all[i].Copy().AddFlag(flags, name)
		flags.Lookup(name).Annotations = map[string][]string{settingAnnotation: {setting}}
	}
}

// action wraps a command's work in the loading of the settings, which its flags override.
func (e *env) action(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) (err error) {
		var given []string
		cmd.Flags().Visit(func(f *pflag.Flag) {
			values := []string{f.Value.String()}
			if list, ok := f.Value.(pflag.SliceValue); ok {
				values = list.GetSlice()
			}
			for _, setting := range f.Annotations[settingAnnotation] {
				for _, value := range values {
					given = append(given, "--"+setting+"="+value)
				}
			}
		})
		if e.app, err = app.Open(e.home, given...); err != nil {
			return err
		}
		defer e.app.Close()
		// A mistyped path would otherwise give an empty ledger, in which no run is found affected.
		e.app.MustExist = cmp.Or(e.home, os.Getenv("COUNTERFOIL_HOME")) != ""
		e.app.Created = func() {
			e.notef("Created a home in %s, with new keys. Back up %s.", e.app.Config.Dir, e.app.Config.Keys)
		}
		return work(cmd.Context(), args)
	}
}

// creatingAction is action for a command that may create a home at a path that was named.
func (e *env) creatingAction(work func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return e.action(func(ctx context.Context, args []string) error {
		e.app.MustExist = false
		return work(ctx, args)
	})
}
