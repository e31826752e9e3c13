// Package verifycmd is the verify command, shared by counterfoil and
// counterfoil-verify. It links no network, database or CLI library, so that the
// standalone verifier stays small enough to read.
package verifycmd

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/ordered"
	"github.com/counterfoil-dev/counterfoil/internal/format/glassbox"
	"github.com/counterfoil-dev/counterfoil/receipt"
	"github.com/counterfoil-dev/counterfoil/trust"
	"github.com/counterfoil-dev/counterfoil/verify"
)

// Exit statuses.
const (
	ExitValid        = 0
	ExitNotValid     = 1
	ExitCouldNotTell = 2
)

// Help describes the command, apart from its usage line and flags.
const Help = `Checks receipts and bundles offline, under a trust policy that you bring.

Each PATH is a file, a folder, or - for standard input. A file holds one or more
receipts in any layout, one bundle, or one dossier. The exit status is 0 if all is
valid, 1 if anything is invalid or untrusted, and 2 if the input could not be read.`

// Options are the command's flags and arguments.
type Options struct {
	Paths              []string
	Trust              string
	Since              string
	Openings           []string
	Complete           bool
	AllowWithheldItems bool
	Recompute          bool
	JSON               bool
}

// Register defines the command's flags.
func (o *Options) Register(flags *flag.FlagSet) {
	flags.StringVar(&o.Trust, "trust", "", "the trust policy: a `FILE` that says whose signatures count")
	flags.BoolVar(&o.Complete, "complete", false, "demand a bundle with every receipt of the log, and all their items")
	flags.BoolVar(&o.AllowWithheldItems, "allow-withheld-items", false, "with --complete, accept receipts whose items were pruned")
	flags.BoolVar(&o.Recompute, "recompute", false, "demand a bundle with every receipt of the log, and run each campaign's rules again")
	flags.StringVar(&o.Since, "since", "", "demand a bundle that extends the `CHECKPOINT` kept in this file")
	flags.Func("opening", "check the value that this `FILE` reveals (may be repeated)", func(path string) error {
		o.Openings = append(o.Openings, path)
		return nil
	})
	flags.BoolVar(&o.JSON, "json", false, "print one JSON object per receipt")
}

// A run is one execution of the command.
type run struct {
	stdin  io.Reader
	out    *bufio.Writer
	stderr io.Writer
	report reporter

	policy     *trust.Policy
	bulk       *verify.Bulk
	glassbox   *glassbox.Policy
	now        time.Time
	demands    verify.BundleOptions
	recomputes bool
	openings   []*opening

	loose *ordered.Queue[piece, *outcome]
	// queued counts the receipts read so far, which runs ahead of those reported.
	queued                          int
	notValid, unreadable, undecided bool
}

// Run verifies what the options name and returns the exit status.
func Run(ctx context.Context, options Options, stdin io.Reader, stdout, stderr io.Writer) int {
	r := &run{stdin: stdin, out: bufio.NewWriterSize(stdout, 64<<10), stderr: stderr, now: time.Now()}
	r.report = &textReport{out: r.out, verdicts: map[verify.Verdict]int{}, reasons: map[string]int{}, open: map[string]int{}}
	if options.JSON {
		r.report = &jsonReport{out: r.out}
	}
	r.loose = ordered.New(r.judge, r.emit)
	switch err := r.verifyAll(ctx, options); {
	case err != nil:
		r.say("error: %v", err)
		return ExitCouldNotTell
	case r.notValid:
		return ExitNotValid
	case r.unreadable || r.undecided:
		return ExitCouldNotTell
	}
	return ExitValid
}

func (r *run) verifyAll(ctx context.Context, options Options) error {
	if err := r.load(options); err != nil {
		return err
	}
	for _, path := range options.Paths {
		if err := r.verifyPath(ctx, path); err != nil {
			return err
		}
	}
	if err := r.loose.Flush(); err != nil {
		return err
	}
	for _, o := range r.openings {
		if err := r.emit(&outcome{subject: ofOpening, file: o.file, Result: o.result, opened: []*receipt.Opening{o.Opening}}); err != nil {
			return err
		}
	}
	r.report.finish(r.unreadable)
	return r.out.Flush()
}

func (r *run) load(options Options) error {
	switch {
	case options.Trust == "":
		return errors.New("--trust FILE is required: a receipt cannot vouch for itself. Its issuer makes the file with `counterfoil trust export`")
	case len(options.Paths) == 0:
		return errors.New("nothing to verify: name a receipt, a bundle or a folder, or - for standard input")
	case options.AllowWithheldItems && !options.Complete && !options.Recompute:
		return errors.New("--allow-withheld-items means something only with --complete")
	}
	if err := loadFile("--trust", options.Trust, 16<<20, r.loadPolicy); err != nil {
		return err
	}
	r.bulk = verify.NewBulk(r.policy)
	r.demands = verify.BundleOptions{Complete: options.Complete, AllowWithheldItems: options.AllowWithheldItems}
	r.recomputes = options.Recompute
	if r.recomputes && !options.Complete {
		// Each campaign's verdict says what pruning kept from being recomputed.
		r.demands = verify.BundleOptions{Complete: true, AllowWithheldItems: true}
	}
	if options.Since != "" {
		if err := loadFile("--since", options.Since, 1<<20, r.loadSince); err != nil {
			return err
		}
	}
	for _, path := range options.Openings {
		if err := loadFile("--opening", path, 2*receipt.MaxBytes, r.loadOpening); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) loadPolicy(_ string, data []byte) (err error) {
	if glassbox.IsPolicy(data) {
		r.glassbox, err = glassbox.ParsePolicy(data)
	} else {
		r.policy, err = trust.ParsePolicy(data)
	}
	if err != nil {
		return &receipt.Error{Code: "bad-policy", Detail: err.Error()}
	}
	return nil
}

func (r *run) loadOpening(path string, data []byte) error {
	parsed, err := receipt.ParseOpening(data)
	if err != nil {
		return err
	}
	r.openings = append(r.openings, &opening{parsed, path, verify.Opening(parsed, verify.Result{})})
	return nil
}

// loadSince treats a kept checkpoint that is readable but not the log's as a
// verdict, and lets the rest be verified without it.
func (r *run) loadSince(path string, data []byte) error {
	kept, err := verify.Checkpoint(data, r.policy)
	if err == nil {
		r.demands.Since = &kept
		return nil
	}
	refusal, ok := errors.AsType[*receipt.Error](err)
	if !ok || refusal.Code == "malformed-checkpoint" {
		return err
	}
	result := verify.Result{Verdict: verify.Invalid, Reasons: []verify.Reason{{Code: refusal.Code, Detail: refusal.Detail}}}
	if refusal.Code == "unknown-log" {
		result.Verdict = verify.Untrusted
	}
	return r.emit(&outcome{subject: ofCheckpoint, file: path, Result: result})
}

func loadFile(flagName, path string, limit int64, parse func(path string, data []byte) error) error {
	err := parseFile(path, limit, parse)
	if broken, ok := errors.AsType[*receipt.Error](err); ok {
		err = fmt.Errorf("%w [%s]", err, broken.Code)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", flagName, path, withoutPath(err))
	}
	return nil
}

func parseFile(path string, limit int64, parse func(path string, data []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if err != nil {
		return err
	}
	if int64(len(data)) > limit {
		return fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
	}
	return parse(path, data)
}

func withoutPath(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// say writes a line to standard error, after the results that came before it.
func (r *run) say(format string, args ...any) {
	_ = r.out.Flush() // its error stays, and is reported at the end
	fmt.Fprintln(r.stderr, printable(fmt.Sprintf(format, args...)))
}
