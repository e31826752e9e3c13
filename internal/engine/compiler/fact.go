package compiler

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
)

// A Fact is what remains of a span once its content is committed: names, ids,
// times and counts, in terms that belong to no framework.
type Fact struct {
	trace        pcommon.TraceID
	span, parent pcommon.SpanID
	start, end   int64
	// spanName tells apart spans that share an id and differ in nothing else.
	spanName tag
	// origin stands for the instrumentation that made the span.
	origin uint32
	gaps   gapSet
	kind   kind
	status status
	// remote is set when the parent lives in another process.
	remote bool
	*detail
}

// TraceID returns the trace that the fact belongs to.
func (f *Fact) TraceID() pcommon.TraceID { return f.trace }

// Refs returns the application's keys on the span, as [dbom.CommitmentKey.Ref]
// gives them. The caller must not change them.
func (f *Fact) Refs() []string { return f.refs }

// IsSpan is false for a fact that only marks a loss, as [Unreadable] does.
func (f *Fact) IsSpan() bool { return f.kind != kindUnreadable }

// Unreadable returns a fact that says that some spans of a trace could not be
// read. Its runs then get a gap, and are not signed as whole.
func Unreadable(trace pcommon.TraceID) Fact {
	return Fact{trace: trace, kind: kindUnreadable, detail: noDetail}
}

// Kinds and statuses are stored in facts: add to the end only.
type kind uint8

const (
	kindPlain kind = iota
	kindAgent
	// kindChain is a workflow, chain or wrapper, which can be a run.
	kindChain
	// kindStep is a part of some run, and a run only if it names or holds an agent.
	kindStep
	kindModel
	kindTool
	kindRetrieval
	kindQuery
	// kindOutcome carries the status of the tool above it.
	kindOutcome
	kindUnreadable
)

func (k kind) isCall() bool { return k >= kindModel && k <= kindQuery }

func (k kind) canBeRun() bool { return k >= kindAgent && k <= kindStep }

// answers reports whether a span's output can be that of a run.
func (k kind) answers() bool { return k == kindAgent || k == kindChain || k == kindModel }

type status uint8

const (
	statusOK status = iota
	statusError
	statusUnknown
)

func (s status) String() string {
	switch s {
	case statusOK:
		return dbom.StatusOK
	case statusError:
		return dbom.StatusError
	}
	return dbom.StatusUnknown
}

// A tag is a keyed digest, which lets values be compared without being kept.
type tag [8]byte

// noDetail is shared by the plain spans that make up most of a trace.
var noDetail = new(detail)

type detail struct {
	name name
	// guessed marks a name that may be a wrapper's, such as a span name.
	guessed bool
	// agent is the agent that the span says it works for.
	agent                string
	version              string
	service, environment string

	responseModel, provider   string
	inputTokens, outputTokens int64
	embedding                 bool
	// judges is set for a guardrail or an evaluator.
	judges bool
	// call stands for the response id or the tool call id.
	call tag

	effect string
	// schema is a tool's own; offered are those that a model was shown.
	schema  string
	offered []toolSchema

	input, output, text dbom.Commitment
	// statesAnswer is set if the application itself gave the output's digest.
	statesAnswer bool
	// cutAt is the length at which a value on this span was seen to be cut.
	cutAt int64

	platform, database string
	readsNothing       bool
	queries            []query
	dependencies       []dependency
	evaluations        []evaluation
	refs               []string
}

// statesEvidence reports whether a span adds to a receipt whatever its kind.
func (d *detail) statesEvidence() bool {
	return len(d.dependencies) > 0 || len(d.evaluations) > 0
}

// A name is copied if it is short and printable, and otherwise committed.
type name struct {
	text      string
	committed dbom.Commitment
}

func (n *name) isZero() bool { return n.text == "" && n.committed.IsZero() }

type toolSchema struct {
	tool   tag
	digest [32]byte
}

// A query is SQL reduced to its tables and to tags of its column names. An
// identifier can be a misquoted value, so only the catalog's spelling of a
// column is ever written out.
type query struct {
	sqlscan.Query
	text tag
	// length is that of the attribute that held it, if it ended that attribute.
	length int64
}

type dependency struct {
	// Exactly one of these is set.
	urn, table string
	source     name

	via, role, state string
	columns          []string
	complete         bool
	value            dbom.Commitment
	// span is the span that used the asset, if it is not the one that says so.
	span pcommon.SpanID
}

// Where a dependency was seen, strongest first.
const (
	viaRecorded   = "recorded"
	viaDatabase   = "db-span"
	viaToolSQL    = "tool-sql"
	viaDataSource = "data-source"
	viaArgument   = "tool-argument"
	viaResult     = "tool-result"
	viaConfig     = "config"
)

const (
	stateObserved = "observed"
	stateDeclared = "declared"
	stateInferred = "inferred"

	roleInput     = "input"
	roleReference = "reference"
	roleTarget    = "output-target"

	effectUnknown = "unknown"
)

var (
	// states go from the most certain to the least.
	states  = []string{stateObserved, stateDeclared, stateInferred}
	roles   = []string{roleInput, roleReference, "constraint", "policy", "memory", roleTarget}
	effects = []string{"read", "reversible", "irreversible", effectUnknown}
)

type evaluation struct {
	name         name
	score, label string
}
