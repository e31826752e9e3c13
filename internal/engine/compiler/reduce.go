package compiler

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Reduce turns spans into facts, which hold no content. Spans that are
// malformed or lack a trace id or a span id are counted as rejected, and leave a
// gap in their trace if that is known.
func (c *Compiler) Reduce(traces ptrace.Traces) (facts []Fact, rejected int) {
	facts, rejected, _ = c.ReduceProto(marshal(traces)) // pdata's own output is well formed.
	return facts, rejected
}

// marshal also mends invalid UTF-8 as reading a file or a request would.
func marshal(traces ptrace.Traces) []byte {
	request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(traces) // It never fails.
	if mended, err := tracefile.CheckProto(request); err == nil {
		return mended
	}
	return request
}

// ReduceProto is [Compiler.Reduce] for the body of an OTLP protobuf request. It
// is much quicker than decoding the request first. It also reads the log events
// that package tracefile puts in a request.
func (c *Compiler) ReduceProto(request []byte) (facts []Fact, rejected int, err error) {
	r := c.reducers.Get().(*reducer)
	defer c.reducers.Put(r)
	return r.reduceAll(request)
}

// A reducer holds the scratch space for one goroutine's spans.
type reducer struct {
	*Compiler
	reader   otlpwire.Reader
	draft    dialect.Draft
	scratch  []byte
	source   dialect.Source
	facts    []Fact
	rejected int
	// fact is the last of facts.
	fact *Fact
	// spanNames and columnKeys recur in every request, and a tag costs an HMAC.
	spanNames  recent[tag]
	columnKeys recent[string]
	// statements recur too: a tool's span repeats what the model wrote, and a
	// database's what the program has. They are kept by digest, with no content.
	statements     map[statement]query
	statementBytes int
	// These recur within a request. They hold content, and are forgotten with it.
	callTags     map[string]tag
	mentions     map[mention]bool
	instructions struct{ text, digest string }
	agent        struct{ text, stored string }
	queryTags    map[string][32]byte
	bareContext  bareContext
	// committed, if set, sees every value as it is committed.
	committed func(c dbom.Commitment, nonce [32]byte, value []byte)
}

func (r *reducer) reduceAll(request []byte) (facts []Fact, rejected int, err error) {
	r.facts, r.rejected = make([]Fact, 0, len(request)/1024+1), 0
	// Facts copy what they keep, so the request is read in place.
	if !r.reader.Read(unsafe.String(unsafe.SliceData(request), len(request)), r) {
		r.facts = nil
		err = errors.New("the request is not OTLP protobuf")
	}
	facts = r.facts
	// A pooled reducer must not keep a request, or its content, alive.
	r.draft.Reset()
	r.facts, r.fact = nil, nil
	r.instructions.text, r.agent.text, r.agent.stored = "", "", ""
	r.bareContext = bareContext{}
	clear(r.queryTags)
	clear(r.callTags)
	clear(r.mentions)
	if len(request) > 1<<20 {
		r.callTags, r.queryTags, r.mentions = nil, nil, nil
	}
	if cap(r.scratch) > 1<<20 {
		r.scratch = nil
	}
	return facts, r.rejected, err
}

func (r *reducer) VisitScope(scope *otlpwire.Scope) { r.source = dialect.ReadSource(scope) }

func (r *reducer) VisitSpan(raw *otlpwire.Span) {
	if raw == nil || raw.TraceID == [16]byte{} || raw.SpanID == [8]byte{} {
		r.rejected++
		if raw != nil && raw.TraceID != [16]byte{} {
			r.facts = append(r.facts, Unreadable(raw.TraceID))
		}
		return
	}
	r.facts = append(r.facts, Fact{})
	r.fact = &r.facts[len(r.facts)-1]
	r.reduce(raw)
}

func (r *reducer) reduce(raw *otlpwire.Span) {
	d, f := &r.draft, r.fact
	d.Read(raw)
	*f = Fact{
		trace: raw.TraceID, span: raw.SpanID, parent: raw.ParentID,
		spanName: r.spanNames.get(raw.Name, r.spanNameTag),
		kind:     d.Kind, gaps: d.Gaps, remote: hasRemoteParent(raw), ai: d.HasAIAttributes(), outgoing: d.Outgoing, detail: noDetail,
	}
	if raw.Dropped {
		f.gaps |= dialect.GapDroppedAttributes
	}
	timesValid := f.setTimes(raw.Start, raw.End)
	if d.IsEmpty() {
		return
	}
	if !timesValid {
		f.gaps |= dialect.GapInvalidTimes
	}
	f.gaps |= r.source.Gaps
	f.origin = r.source.Scope + d.Dialect<<8 + uint32(raw.Kind)
	f.status = d.Status
	r.reduceDetail()
	r.reduceContent()
	r.reduceDependencies()
	r.reduceExchange()
	r.reduceContext()
}

func (c *Compiler) spanNameTag(name string) tag { return c.tag(purposeSpanName, name) }

// hasRemoteParent reads the span's flags. Exports can lose those, and then a
// server or consumer span is taken to have been called from elsewhere.
func hasRemoteParent(raw *otlpwire.Span) bool {
	const known, remote = 0x100, 0x200
	if raw.Flags&known != 0 {
		return raw.Flags&remote != 0
	}
	return raw.Kind == otlpwire.KindServer || raw.Kind == otlpwire.KindConsumer
}

func (f *Fact) setTimes(start, end uint64) (valid bool) {
	// Leave room to compare times with some slack.
	const latest = math.MaxInt64 / 2
	f.start = int64(min(start, latest))
	f.end = max(f.start, int64(min(end, latest)))
	return start > 0 && start <= end && end <= latest
}

func (r *reducer) reduceDetail() {
	d, f := &r.draft, r.fact
	f.detail = newDetail()
	f.agent, f.service, f.environment = r.agentName(d.Agent), r.source.Service, r.source.Environment
	f.provider, f.inputTokens, f.outputTokens = dialect.Label(d.Provider), d.InputTokens, d.OutputTokens
	f.embedding, f.judges, f.call = d.Embedding, d.Judges, r.callTag(d.Call)
	f.effect, f.schema, f.readsNothing = d.Effect, d.SchemaDigest, d.ReadsNothing
	f.platform, f.database, f.peer = dialect.Label(d.Platform), dialect.Label(d.Database), dialect.Label(d.Service)
	f.novel, f.unread, f.argumentsCut = d.Novel, d.Unread, d.ArgumentsCut
	f.givesText, f.asksModel = d.GivesText, d.AsksModel
	f.responseModel = dialect.Label(knownModel(d.ResponseModel))
	f.cutAt = int64(utf8.RuneCountInString(d.Cut))
	switch {
	case d.Kind == dialect.KindModel:
		r.reduceModel()
	case d.Name != "" && d.Kind.CanBeRun():
		f.name.text = r.agentName(d.Name)
		if f.name.text == "" {
			f.name.committed = r.commitText(d.Name, dbom.LabelText)
		}
	case d.Name != "":
		f.name = r.name(d.Name)
	case dialect.IsIdentifier(d.Guess) && (d.Kind.IsCall() || !dialect.IsClassName(d.Guess)):
		f.name = r.name(d.Guess)
		if d.Kind.CanBeRun() {
			f.name = name{text: r.agentName(d.Guess)}
		}
		f.guessed = true
	case d.Guess != "" && d.Kind.IsCall():
		f.name.committed = r.commitText(d.Guess, dbom.LabelText)
	}
	if d.Kind.CanBeRun() {
		f.version = cmp.Or(dialect.Label(d.Version), r.source.Version)
	}
	if d.Kind == dialect.KindAgent || d.Kind == dialect.KindChain {
		for _, value := range d.InputValues() {
			if words := dialect.Words(value); len(words) <= maxNameWords {
				f.values = append(f.values, r.tag(purposeValue, strings.Join(words, " ")))
			}
		}
	}
	if f.schema == "" && d.Schema != "" {
		if digest, ok := schemaDigest(d.Schema); ok {
			f.schema = hex.EncodeToString(digest[:])
		}
	}
	for _, e := range d.Evaluations {
		found := evaluation{name: r.name(e.Name), score: e.Score}
		if len(e.Label) <= dialect.MaxGuess && dialect.IsName(e.Label) {
			found.label = strings.Clone(e.Label)
		}
		f.evaluations = append(f.evaluations, found)
	}
	for _, ref := range d.Refs {
		if ref != "" {
			f.refs = append(f.refs, r.key.Ref(ref))
		}
	}
}

func knownModel(name string) string {
	if name == "unknown" {
		return ""
	}
	return name
}

func (r *reducer) reduceModel() {
	d, f := &r.draft, r.fact
	f.name = r.name(knownModel(d.Name))
	f.offered = slices.Grow(f.offered, len(d.Definitions))
	for _, definitions := range d.Definitions {
		f.offered = append(f.offered, r.offeredTools(definitions)...)
	}
}

func (r *reducer) name(text string) name {
	if dialect.IsName(text) {
		return name{text: strings.Clone(text)}
	}
	return name{committed: r.commitText(text, dbom.LabelText)}
}

// agentName returns an agent's name as a fact holds it. One that a template may
// have filled is encrypted, since only the whole run shows whether it was.
func (r *reducer) agentName(text string) string {
	if text == "" || len(text) > maxEncrypted {
		return ""
	}
	if r.committed != nil {
		r.commitText(text, dbom.LabelText) // as compiling may, so that it can be opened
	}
	switch {
	case text == r.agent.text:
	case dialect.IsName(text) && !mayHoldValue(text):
		r.agent.text, r.agent.stored = text, strings.Clone(text)
	default:
		r.agent.text, r.agent.stored = text, r.encrypt(text)
	}
	return r.agent.stored
}

func (r *reducer) reduceContent() {
	d, f := &r.draft, r.fact
	if d.Kind.IsCall() {
		f.input = r.commit(d.Input, d.Stated[dialect.StatedInput], dbom.LabelInput)
	}
	if d.Kind.IsCall() || d.Kind.Answers() {
		f.output = r.commit(d.Output, d.Stated[dialect.StatedOutput], dbom.LabelOutput)
	}
	f.statesAnswer = d.Stated[dialect.StatedOutput].Encoding != "" || d.Stated[dialect.StatedText].Encoding != ""
	if stated := d.Stated[dialect.StatedText]; stated.Encoding != "" {
		f.text = r.commit(dialect.Content{}, stated, dbom.LabelText)
	} else if d.Answer != "" && !dialect.IsPlaceholder(d.Answer) && d.Kind.Answers() {
		f.text = r.commitText(d.Answer, dbom.LabelText)
	} else if d.StreamedAnswer != "" {
		f.text = r.commitText(d.StreamedAnswer, dbom.LabelText)
	}
}

func (r *reducer) commit(value dialect.Content, stated dialect.Digest, role string) dbom.Commitment {
	f := r.fact
	switch {
	case stated.Encoding != "" && stated.Final:
		return dbom.Commitment{Sum: stated.Sum, Encoding: stated.Encoding}
	case stated.Encoding != "":
		return dbom.Commit(r.key.Nonce(f.trace, f.span, stated.Sum, role), stated.Sum, stated.Encoding)
	case !value.Present():
		return dbom.Commitment{}
	}
	if text := value.Str(); dialect.IsCutShort(text) {
		r.noteCut(text)
	}
	if value.Type == otlpwire.String {
		return r.commitText(value.Str(), role)
	}
	var encoding string
	r.scratch, encoding = value.Append(r.scratch[:0])
	return r.commitBytes(r.scratch, encoding, role)
}

func (r *reducer) noteCut(text string) {
	r.fact.gaps |= dialect.GapTruncatedContent
	r.fact.cutAt = int64(utf8.RuneCountInString(text))
}

func (r *reducer) commitText(text, role string) dbom.Commitment {
	// The bytes are only read, and can be most of a request.
	return r.commitBytes(unsafe.Slice(unsafe.StringData(text), len(text)), dbom.EncodingText, role)
}

func (r *reducer) commitBytes(value []byte, encoding, role string) dbom.Commitment {
	digest := sha256.Sum256(value)
	nonce := r.key.Nonce(r.fact.trace, r.fact.span, digest, role)
	commitment := dbom.Commit(nonce, digest, encoding)
	if r.committed != nil {
		r.committed(commitment, nonce, value)
	}
	return commitment
}

// Open searches spans for the value behind a commitment that this compiler's
// key made, and returns it with its nonce.
func (c *Compiler) Open(traces ptrace.Traces, commitment dbom.Commitment) (nonce [32]byte, value []byte, ok bool) {
	return c.OpenProto(marshal(traces), commitment)
}

// OpenProto is [Compiler.Open] for what [Compiler.ReduceProto] takes.
func (c *Compiler) OpenProto(request []byte, commitment dbom.Commitment) (nonce [32]byte, value []byte, ok bool) {
	c.EachValue(request, func(found dbom.Commitment, n [32]byte, v []byte) {
		if found == commitment {
			nonce = n
			value = slices.Clone(v)
			ok = true
		}
	})
	return nonce, value, ok
}

// EachValue visits every value of a request that is committed to. The value must not be kept.
func (c *Compiler) EachValue(request []byte, visit func(commitment dbom.Commitment, nonce [32]byte, value []byte)) {
	r := reducer{Compiler: c, committed: visit}
	facts, _, _ := r.reduceAll(request) // Only what it commits to matters.
	ReleaseFacts(facts)
}
