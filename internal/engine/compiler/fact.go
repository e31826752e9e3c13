package compiler

import (
	"encoding/hex"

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
	// outgoing marks a client's or a producer's span.
	outgoing bool
	// legacy is set for a fact that was stored under profile 1, and so lacks
	// what later rules read from a span.
	legacy bool
	*detail
}

// TraceID returns the trace that the fact belongs to.
func (f *Fact) TraceID() pcommon.TraceID { return f.trace }

// AppendKeys appends the digests by which an application can ask for the span's
// trace: its refs and its subjects.
func (f *Fact) AppendKeys(keys []string) []string {
	return append(append(keys, f.refs...), f.subjects...)
}

// HasAIAttributes reports whether the span has attributes of some AI
// convention, whether or not they gave a call or an agent.
func (f *Fact) HasAIAttributes() bool {
	// Facts that were stored without the mark still have their kind.
	return f.ai || f.kind.IsAI()
}

// IsSpan is false for a fact that only marks a loss, as [Unreadable] does.
func (f *Fact) IsSpan() bool { return f.kind != dialect.KindUnreadable }

// IsEvent reports whether the fact is a log event, which stands as a child of its span.
func (f *Fact) IsEvent() bool { return f.kind == dialect.KindEvent }

// Unreadable returns a fact that says that some spans of a trace could not be
// read. Its runs then get a gap, and are not signed as whole.
func Unreadable(trace pcommon.TraceID) Fact {
	return Fact{trace: trace, kind: dialect.KindUnreadable, detail: noDetail}
}

// A tag is a keyed digest, which lets values be compared without being kept.
type tag [8]byte

// String returns the tag as a receipt has it.
func (t tag) String() string {
	if t == (tag{}) {
		return ""
	}
	return hex.EncodeToString(t[:])
}

// noDetail is shared by the plain spans that make up most of a trace.
var noDetail = &detail{context: noContext}

type detail struct {
	name name
	// guessed marks a name that may be a wrapper's, such as a span name.
	guessed bool
	// agent is the agent that the span says it works for.
	agent                string
	version              string
	service, environment string

	// responseModel, on a span that is no model call, is the model that the span names.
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

	// novel marks a call that profile 1 did not count.
	novel bool
	// unread marks a span that looks like a call, though no dialect made one of it.
	unread bool
	// argumentsCut marks a tool whose span has only a part of its arguments.
	argumentsCut bool
	// givesText marks a tool whose result has prose in it, or a query that searches.
	givesText bool
	// asksModel marks a request to the API of a model.
	asksModel bool
	// peer is the host or name of the other side of a request.
	peer string
	// values stand for the short values that an agent or a workflow was started with.
	values []tag
	exchange
	*context
}

// An exchange is what a model's messages show. See [dialect.Exchange].
type exchange struct {
	cachedTokens                 int64
	instructions                 string
	history                      []tag
	turns                        int64
	requests, recalled           []request
	replies, finished, wantsTool bool
}

// A request is a tool call as a model's output shows it.
type request struct {
	hosted bool
	// Fact is the call as a span of its own would have shown it.
	Fact
}

// noContext is shared by the many spans that say nothing about their run.
var noContext = new(context)

// A context holds what few spans have. Every log event has one. See [dialect.Context].
type context struct {
	conversations, subjects     []string
	links, follows, followsRefs []string
	prompt                      name
	promptVersion               string
	// label is encrypted.
	label               string
	decision, decidedBy string
	paused              bool
	documents           []string
	// documentCoverage is empty if the results were not seen.
	documentCoverage string
	// documentsBy is set if they have only ids, or only sources.
	documentsBy string
	// isMessage marks a log event that is one message of a model's input.
	isMessage bool
}

// describesRun reports whether a span says something of the runs below it.
func (d *detail) describesRun() bool { return len(d.refs) > 0 || d.context != noContext }

// statesEvidence reports whether a span adds to a receipt whatever its kind.
func (d *detail) statesEvidence() bool {
	return len(d.dependencies) > 0 || len(d.evaluations) > 0
}

// A name is copied if it is fit for that, and otherwise committed. An agent's
// text may be encrypted until its run shows whether it is.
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
	// searches is set if it ranks or matches rows by their likeness to a text, or reads a text from them.
	searches bool
}

type dependency struct {
	// Exactly one of these is set.
	urn, table string
	source     name

	via, role, state string
	columns          []string
	complete         bool
	keys             []string
	keyCoverage      string
	value            dbom.Commitment
	// span is the span that used the asset, if it is not the one that says so.
	span pcommon.SpanID
}

type evaluation struct {
	name         name
	score, label string
}
