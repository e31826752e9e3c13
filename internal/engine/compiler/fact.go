package compiler

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/sql/sqlscan"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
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
	gaps   dialect.GapSet
	kind   dialect.Kind
	status dialect.Status
	// remote is set when the parent lives in another process.
	remote bool
	// ai is set if the span has attributes of some AI convention.
	ai bool
	*detail
}

// TraceID returns the trace that the fact belongs to.
func (f *Fact) TraceID() pcommon.TraceID { return f.trace }

// Refs returns the application's keys on the span, as [dbom.CommitmentKey.Ref]
// gives them. The caller must not change them.
func (f *Fact) Refs() []string { return f.refs }

// HasAIAttributes reports whether the span has attributes of some AI
// convention, whether or not they gave a call or an agent.
func (f *Fact) HasAIAttributes() bool {
	// Facts that were stored without the mark still have their kind.
	return f.ai || f.kind != dialect.KindPlain && f.kind != dialect.KindQuery && f.kind != dialect.KindUnreadable
}

// IsSpan is false for a fact that only marks a loss, as [Unreadable] does.
func (f *Fact) IsSpan() bool { return f.kind != dialect.KindUnreadable }

// Unreadable returns a fact that says that some spans of a trace could not be
// read. Its runs then get a gap, and are not signed as whole.
func Unreadable(trace pcommon.TraceID) Fact {
	return Fact{trace: trace, kind: dialect.KindUnreadable, detail: noDetail}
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

type evaluation struct {
	name         name
	score, label string
}
