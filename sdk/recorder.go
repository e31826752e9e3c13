package sdk

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

const scope = "github.com/counterfoil-dev/counterfoil/sdk"

const invokeAgent = "invoke_agent"

// A Recorder starts the steps of agent runs. Its zero value records through the
// global tracer provider. It is safe for concurrent use, and must not be changed
// or copied once it is in use.
//
// Each Start method returns a context for the work inside the step, and passes
// its options on to the tracer. Attributes given that way are not committed.
type Recorder struct {
	// TracerProvider is best made by [NewTracerProvider]. It is the global one if nil.
	TracerProvider trace.TracerProvider

	// CommitmentKey is the key of whoever seals the receipts. With it, the key
	// and a value are enough to open that value's commitment. Without it nonces
	// are random, and only what Keep has stored can be opened. It also makes the
	// keyed digests of system instructions and of the identifiers in SQL.
	CommitmentKey *dbom.CommitmentKey

	// Keep, if set, is given the secret behind each commitment as it is made, on
	// the goroutine that starts or ends the step.
	Keep func(Secret)

	// Logger takes warnings, each at most once a minute. It is [slog.Default] if nil.
	Logger *slog.Logger

	unsampled, unopenable, afterEnd warning

	// scratch finds evidence in content, and is made on first use.
	scratch     *compiler.Compiler
	makeScratch sync.Once
}

// An Agent is a program that decides what to call.
type Agent struct {
	Name, Version string
	// Refs are the application's own keys for the run, by which its receipt can
	// be found. A receipt has only their keyed digests, but spans carry them as
	// they are: use ids that your tracing backend may see.
	Refs []string
	// Conversation is the id of the conversation in which the run is a turn. A
	// recall follows it from earlier turns to later ones. It is sent as Refs are.
	Conversation string
	// Follows and FollowsRefs name the earlier runs whose results this one uses:
	// by [Step.TraceID], or by one of their Refs.
	Follows, FollowsRefs []string
	// Label is what a person sees beside the run in a finding, such as an order
	// number. Spans carry it as it is, a ledger encrypts it, and no receipt has it.
	Label string
}

// A Prompt names a prompt template. Either field may be empty. Both are copied
// into the receipt.
type Prompt struct {
	Name, Version string
}

// A Model is a model as it was asked for.
type Model struct {
	// Provider is spelled as in gen_ai.provider.name, such as "openai".
	Name, Provider string
	// Operation is a gen_ai.operation.name, such as "embeddings". It is "chat" if empty.
	Operation string
	// Prompt is the template that the call's input was made from.
	Prompt Prompt
	// Instructions is the system prompt, with a newline between its parts. Only
	// a keyed digest is recorded, and only by a recorder with a CommitmentKey.
	Instructions string
}

// A Tool is a function that an agent can call.
type Tool struct {
	Name   string
	Effect Effect
	// Schema is the JSON Schema of its parameters. Only a digest is recorded.
	Schema string
	// ReadsNothing says that it depends on no data. Any other tool that shows no
	// evidence leaves the gap opaque-tool.
	ReadsNothing bool
	// Database is where any SQL in its arguments runs.
	Database Database
}

// An Effect says what a tool does to the world. The zero Effect is unknown.
type Effect string

// The effects of a tool.
const (
	EffectRead         Effect = "read"
	EffectReversible   Effect = "reversible"
	EffectIrreversible Effect = "irreversible"
)

// StartAgent starts a run, which gets one receipt. Inside another agent's
// context it starts a sub-agent of the same receipt. End it with the answer.
func (r *Recorder) StartAgent(ctx context.Context, agent Agent, options ...trace.SpanStartOption) (context.Context, *Step) {
	attributes := texts("gen_ai.agent.name", agent.Name, "gen_ai.agent.version", agent.Version,
		"dbom.conversation", agent.Conversation, "dbom.label", agent.Label)
	attributes = appendList(attributes, "dbom.ref", agent.Refs)
	attributes = appendList(attributes, "dbom.follows", agent.Follows)
	attributes = appendList(attributes, "dbom.follows_ref", agent.FollowsRefs)
	ctx, step := r.start(ctx, invokeAgent, agent.Name, trace.SpanKindInternal, attributes, options)
	step.isAgent, step.agent = true, agent
	// A sub-agent is delivered with its run.
	if step.run == nil {
		step.run = step
		step.provider, _ = r.provider().(*TracerProvider)
	}
	if !step.recorded {
		r.warn(ctx, &r.unsampled, "this run is not sampled and gets no receipt; give the recorder a tracer provider from sdk.NewTracerProvider", "agent", agent.Name)
	}
	return ctx, step
}

// StartModel starts a call to a model. End it with the reply.
func (r *Recorder) StartModel(ctx context.Context, model Model, input string, options ...trace.SpanStartOption) (context.Context, *Step) {
	attributes := texts("gen_ai.request.model", model.Name, "gen_ai.provider.name", model.Provider,
		"dbom.prompt.name", model.Prompt.Name, "dbom.prompt.version", model.Prompt.Version)
	if model.Instructions != "" && !r.CommitmentKey.IsZero() {
		attributes = append(attributes, attribute.String("dbom.instructions.key", r.CommitmentKey.Instructions(model.Instructions)), r.keyID())
	}
	ctx, step := r.start(ctx, cmp.Or(model.Operation, "chat"), model.Name, trace.SpanKindClient, attributes, options)
	step.commit(input, dbom.LabelInput)
	return ctx, step
}

// StartTool starts a call to a tool. End it with the result.
//
// The tables of any SQL in the arguments, and the URNs of assets in the
// arguments and the result, become evidence.
func (r *Recorder) StartTool(ctx context.Context, tool Tool, arguments string, options ...trace.SpanStartOption) (context.Context, *Step) {
	attributes := texts("gen_ai.tool.name", tool.Name, "dbom.effect", string(tool.Effect), "dbom.schema", schemaDigest(tool.Schema))
	if tool.ReadsNothing {
		attributes = append(attributes, attribute.Bool("dbom.reads_nothing", true))
	}
	ctx, step := r.start(ctx, "execute_tool", tool.Name, trace.SpanKindInternal, attributes, options)
	step.call = &call{arguments: arguments, database: tool.Database}
	step.commit(arguments, dbom.LabelInput)
	return ctx, step
}

// StartRetrieval starts a search of a data source, given by its name or URN. End
// it with the documents found. URNs in the query and the documents become evidence.
// Say which documents they are with [Step.Documents].
func (r *Recorder) StartRetrieval(ctx context.Context, source, query string, options ...trace.SpanStartOption) (context.Context, *Step) {
	ctx, step := r.start(ctx, "retrieval", source, trace.SpanKindClient, texts("gen_ai.data_source.id", source), options)
	step.call = &call{arguments: query, isRetrieval: true}
	step.commit(query, dbom.LabelInput)
	return ctx, step
}

func (r *Recorder) start(ctx context.Context, operation, target string, kind trace.SpanKind, attributes []attribute.KeyValue, options []trace.SpanStartOption) (context.Context, *Step) {
	provider := r.provider()
	if own, ok := provider.(*TracerProvider); ok {
		ctx = own.adopt(ctx, operation == invokeAgent)
	}
	step := &Step{recorder: r, tracer: provider.Tracer(scope), run: openRun(ctx), outer: Current(ctx)}
	attributes = append(attributes, attribute.String("gen_ai.operation.name", operation))
	options = append([]trace.SpanStartOption{trace.WithSpanKind(kind), trace.WithAttributes(attributes...)}, options...)
	ctx, step.span = step.tracer.Start(ctx, strings.TrimSpace(operation+" "+target), options...)
	step.recorded = step.span.IsRecording() && step.span.SpanContext().IsSampled()
	step.ctx = context.WithValue(ctx, stepKey{}, step)
	return step.ctx, step
}

func (r *Recorder) provider() trace.TracerProvider {
	if r.TracerProvider == nil {
		return otel.GetTracerProvider()
	}
	return r.TracerProvider
}

// texts makes attributes of alternating keys and values, leaving out empty values.
func texts(pairs ...string) []attribute.KeyValue {
	attributes := make([]attribute.KeyValue, 0, len(pairs)/2+2)
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			attributes = append(attributes, attribute.String(pairs[i], pairs[i+1]))
		}
	}
	return attributes
}

func appendList(attributes []attribute.KeyValue, key string, values []string) []attribute.KeyValue {
	if len(values) == 0 {
		return attributes
	}
	return append(attributes, attribute.StringSlice(key, values))
}

// keyID goes on each span that has keyed digests. It lets an issuer with another
// key ignore them, where it would take them for other values.
func (r *Recorder) keyID() attribute.KeyValue {
	const name = "dbom.key_id"
	return attribute.String(name, r.CommitmentKey.Ref(name))
}

func schemaDigest(schema string) string {
	if schema == "" {
		return ""
	}
	value := jsontext.Value(schema)
	if value.Canonicalize() != nil {
		return "invalid" // no digest, so the receipt gets the gap invalid-attribute
	}
	digest := sha256.Sum256(value)
	return hex.EncodeToString(digest[:])
}

// A warning holds the time before which it is not repeated.
type warning struct{ notBefore atomic.Int64 }

func (r *Recorder) warn(ctx context.Context, w *warning, message string, args ...any) {
	now := time.Now()
	notBefore := w.notBefore.Load()
	if now.UnixNano() >= notBefore && w.notBefore.CompareAndSwap(notBefore, now.Add(time.Minute).UnixNano()) {
		cmp.Or(r.Logger, slog.Default()).WarnContext(ctx, "counterfoil: "+message, args...)
	}
}
