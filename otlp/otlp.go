package otlp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Settings supply what spans do not show. Tools, a map from the name of a tool or
// a retriever to its [Tool], may be nil. So may Agents, a map from a name to its [Agent].
type Settings = compiler.Settings

// An Agent is what the operator knows about an agent. Matches lists the names in
// spans that mean it, in which * stands for any text. OpensWithExamples says that
// the turns before its first question are fixed examples.
type Agent = compiler.Agent

// A Tool is what the operator knows about a tool or a retriever. Effect is "read",
// "reversible" or "irreversible". Reads lists the URNs or tables that every call
// depends on, and ReadsNothing says that there are none. Platform and Database say
// where its SQL runs, as db.system.name and db.namespace would.
type Tool = compiler.Tool

// A Catalog is a function from a [Reference] to its [Asset] and an error. An error
// leaves the reference as it is, and gives the document a gap.
type Catalog = compiler.Catalog

// A Reference is a dependency as a run shows it: by URN, or as a Table with the
// Platform, Database and Environment that its span gives. If Function is set instead,
// it asks what a function in a query reads.
type Reference = compiler.Reference

// An Asset is what a catalog knows about a reference, and is zero if it knows
// nothing. Beside the URN it may have Columns, and Schema, a hex digest that
// changes whenever they do. For a function, Reads has its own URN and those of all
// that it may read, or is empty if that is not known.
type Asset = compiler.Asset

// ErrAmbiguous is what a [Catalog] returns if several assets match.
var ErrAmbiguous = compiler.ErrAmbiguous

// A Fact is what remains of a span once its content is committed: names, ids,
// times and counts.
type Fact compiler.Fact

// A Run is the facts of one top-level agent run, with its sub-agents. It is not
// safe for concurrent use.
type Run compiler.Run

// A Compiler turns spans into documents. It is safe for concurrent use.
type Compiler struct{ inner *compiler.Compiler }

// NewCompiler returns a compiler that commits to content with key.
func NewCompiler(key *dbom.CommitmentKey, settings Settings) (*Compiler, error) {
	inner, err := compiler.New(key, settings)
	if err != nil {
		return nil, err
	}
	return &Compiler{inner}, nil
}

// CompileFile returns a document for each run in a trace file, in any form that
// [Read] takes, with the content of any log events in it. The catalog may be nil.
// A damaged file gives no documents, since its runs could lack spans. Runs that do
// not compile are named in the error, beside the documents of the others.
func (c *Compiler) CompileFile(file io.Reader, catalog Catalog) ([]*dbom.Document, error) {
	facts, err := c.reduceFile(file)
	if err != nil {
		return nil, err
	}
	var docs []*dbom.Document
	var errs []error
	for _, run := range compiler.Group(facts) {
		doc, err := c.inner.Compile(run, catalog)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		docs = append(docs, doc)
	}
	return docs, errors.Join(errs...)
}

func (c *Compiler) reduceFile(file io.Reader) (facts []compiler.Fact, err error) {
	reader := tracefile.NewReader(file)
	defer reader.Close()
	for {
		chunk, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return facts, nil
		}
		request, damage := chunk.Request()
		reduced, rejected, malformed := c.inner.ReduceProto(request)
		if err := cmp.Or(err, damage, malformed); err != nil {
			return nil, err
		}
		if rejected > 0 {
			return nil, fmt.Errorf("%d spans lack a trace id or a span id; export the traces again", rejected)
		}
		facts = append(facts, reduced...)
	}
}

// Read yields the spans of a trace file in batches. It detects the form from the
// content: OTLP protobuf or JSON, JSON Lines or length-prefixed protobuf, plain or
// compressed. The first error ends the sequence, and runs from the batches before
// it may then lack spans.
func Read(r io.Reader) iter.Seq2[ptrace.Traces, error] { return tracefile.Read(r) }

// Reduce turns spans into facts. Spans that lack a trace id or a span id are
// counted as rejected, and leave a gap in their trace if that is known.
func (c *Compiler) Reduce(traces ptrace.Traces) (facts []Fact, rejected int) {
	reduced, rejected := c.inner.Reduce(traces)
	for _, fact := range reduced {
		facts = append(facts, Fact(fact))
	}
	return facts, rejected
}

// Group assembles facts into runs, in order of trace id and time. It needs all the
// facts of a trace at once. A trace with no call gives no run.
func Group(facts []Fact) (runs []*Run) {
	inner := make([]compiler.Fact, len(facts))
	for i, fact := range facts {
		inner[i] = compiler.Fact(fact)
	}
	for _, run := range compiler.Group(inner) {
		runs = append(runs, (*Run)(run))
	}
	return runs
}

// Compile returns the document for a run, or an error if its spans contradict
// each other. With a nil catalog, tables stay names.
func (c *Compiler) Compile(run *Run, catalog Catalog) (*dbom.Document, error) {
	return c.inner.Compile((*compiler.Run)(run), catalog)
}
