package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/schollz/progressbar/v3"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// How much is said of each kind before the rest is only counted.
const (
	receiptsInFull = 3
	receiptsListed = 20
	notesListed    = 20
)

// A compileReport tells the user how a compilation goes.
type compileReport struct {
	*env
	options compileOptions
	// named are the paths that the user gave, as opposed to those found in folders.
	named map[string]bool
	meter meter

	made, known, amending, refused, skipped, unreadable, logFiles int
	gaps                                                          map[string]int
	catalogError                                                  atomic.Pointer[error]
}

func newCompileReport(e *env, options compileOptions) *compileReport {
	return &compileReport{env: e, options: options, named: map[string]bool{}, gaps: map[string]int{}}
}

func (r *compileReport) startProgress(total int64, what string, options ...progressbar.Option) {
	r.clearProgress()
	r.meter = r.startMeter(what, total, options...)
}

func (r *compileReport) startReading(inputs []input) {
	total := int64(1)
	for _, in := range inputs {
		total += in.size
		if in.size < 0 {
			total = -1
			break
		}
	}
	r.startProgress(total, "Reading", progressbar.OptionShowBytes(true))
}

func (r *compileReport) startSealing() {
	r.startProgress(-1, "Sealing", progressbar.OptionShowIts(), progressbar.OptionSetItsString("runs"))
}

func (r *compileReport) clearProgress() { r.meter.clear() }

func (r *compileReport) counting(input io.Reader) io.Reader { return io.TeeReader(input, r.meter) }

// note prints the first few of a kind, whose count it raises.
func (r *compileReport) note(counter *int, format string, args ...any) {
	*counter++
	if *counter <= notesListed {
		r.clearProgress()
		r.notef(format, args...)
	}
}

func (r *compileReport) problem(path string, err error) {
	name := safe(path)
	if path == "-" {
		name = "standard input"
	}
	var other *tracefile.NotTracesError
	var system *fs.PathError
	switch {
	case errors.As(err, &other) && other.HasEvents:
		r.logFiles++
	case errors.As(err, &other) && !r.named[path]:
		r.note(&r.skipped, "Skipped %s: it seems to be %s.", name, other.Seems)
	case errors.As(err, &system):
		r.note(&r.unreadable, "counterfoil: %s: %v", name, system.Err)
	default:
		r.note(&r.unreadable, "counterfoil: %s: %v", name, err)
	}
}

func (r *compileReport) catalogFailed(err error) { r.catalogError.Store(&err) }

func (r *compileReport) outcome(o ingest.Outcome, file string) error {
	for _, gap := range o.Gaps {
		r.gaps[gap]++
	}
	r.meter.add(1)
	if o.Receipt == nil {
		r.note(&r.refused, "Refused run %x of trace %x: %s.", o.Span, o.Trace, o.Refusal)
		return nil
	}
	header := o.Receipt.Header()
	if o.Known != "" {
		r.known++
	} else {
		r.made++
		if len(header.Amends) > 0 {
			r.amending++
		}
	}
	switch shown := r.made + r.known; {
	case r.options.out == "-":
	case r.json:
		return r.printJSON(compiled{
			ID: o.Receipt.ID(), Kind: header.Kind, Agent: header.Agent, TraceID: header.TraceID, SpanID: header.SpanID,
			Gaps: append([]string{}, header.Gaps...), Amends: header.Amends, New: o.Known == "", File: file,
		})
	case shown <= receiptsInFull:
		r.clearProgress()
		r.printf("%s", describe(o.Receipt))
	case shown <= receiptsListed:
		r.clearProgress()
		r.printf("%s  %s", o.Receipt.ID(), safe(header.Agent))
	}
	return nil
}

type compiled struct {
	ID      string   `json:"id"`
	Kind    string   `json:"kind"`
	Agent   string   `json:"agent"`
	TraceID string   `json:"trace_id"`
	SpanID  string   `json:"span_id"`
	Gaps    []string `json:"gaps"`
	Amends  []string `json:"amends,omitempty"`
	New     bool     `json:"new"`
	File    string   `json:"file,omitempty"`
}

// finish sums up, and returns the exit status.
func (r *compileReport) finish(files *ingest.Files) error {
	r.clearProgress()
	if r.logFiles > 0 && r.made+r.known+r.refused+r.unreadable+len(files.Skipped) == 0 {
		return errors.New("found log events and no run that they belong to; give compile the logs and their traces together")
	}
	if files.Spans+files.Rejected == 0 {
		if r.unreadable > 0 {
			return couldNotTell
		}
		return errors.New("found no traces; compile reads OTLP, as an exporter posts it or the Collector's file exporter writes it")
	}
	r.sumUp(files)
	if err := r.catalogError.Load(); err != nil {
		r.notef("The catalog could not be read: %v", *err)
	}
	for _, code := range slices.Sorted(maps.Keys(r.gaps)) {
		meaning, remedy := dbom.DescribeGap(code)
		r.notef("Gap %s in %s: %s.\n  To close it: %s.", safe(code), count(r.gaps[code], "run"),
			cmp.Or(meaning, "this version does not know it"), cmp.Or(remedy, "upgrade Counterfoil"))
	}
	switch {
	case r.unreadable > 0:
		return couldNotTell
	case r.refused > 0 || files.Rejected > 0:
		return answerNo
	}
	return nil
}

func (r *compileReport) sumUp(files *ingest.Files) {
	var places []string
	if !r.options.noLedger {
		places = append(places, "the ledger")
	}
	if out := r.options.out; out != "" && out != "-" {
		places = append(places, safe(out))
	}
	where := ""
	if len(places) > 0 && r.made > 0 {
		where = ", into " + strings.Join(places, " and ")
	}
	r.notef("Made %s from %s in %s%s.", count(r.made, "receipt"), count(files.Spans, "span"), count(files.Traces, "trace"), where)
	for _, line := range []struct {
		n          int
		noun, text string
	}{
		{r.amending, "receipt", "Amended earlier receipts with more spans: %s."},
		{r.known, "run", "Already in the ledger: %s. A run keeps its first receipt; --no-ledger compiles it with today's keys and settings."},
		{r.refused, "run", "Refused %s."},
		{files.Rejected, "span", "Refused %s with no trace id or span id."},
		{files.Idle, "trace", "Skipped %s with no model, tool or retriever call."},
		{r.logFiles, "file", "Read %s of log events."},
		{r.skipped, "file", "Skipped %s with no traces."},
		{r.unreadable, "part", "Could not read %s of the input."},
	} {
		if line.n > 0 {
			fmt.Fprintf(r.stderr, line.text+"\n", count(line.n, line.noun))
		}
	}
}
