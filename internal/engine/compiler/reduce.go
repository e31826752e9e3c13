package compiler

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

var errorType = attribute("error.type")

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
// is much quicker than decoding the request first.
func (c *Compiler) ReduceProto(request []byte) (facts []Fact, rejected int, err error) {
	r := c.reducers.Get().(*reducer)
	defer c.reducers.Put(r)
	return r.reduceAll(request)
}

// A reducer holds the scratch space for one goroutine's spans.
type reducer struct {
	*Compiler
	reader   otlpwire.Reader
	span     span
	draft    draft
	scratch  []byte
	source   source
	facts    []Fact
	rejected int
	// fact is the last of facts.
	fact *Fact
	// spanNames and columnKeys recur in every request, and a tag costs an HMAC.
	spanNames  recent[tag]
	columnKeys recent[string]
	// committed, if set, sees every value as it is committed.
	committed func(c dbom.Commitment, nonce [32]byte, value []byte)
}

// source is what a span inherits from its resource and scope.
type source struct {
	service, version, environment string
	scope                         uint32
	gaps                          gapSet
}

func (r *reducer) reduceAll(request []byte) (facts []Fact, rejected int, err error) {
	r.facts, r.rejected = make([]Fact, 0, len(request)/1024+1), 0
	if !r.reader.Read(string(request), r) {
		r.facts = nil
		err = errors.New("the request is not OTLP protobuf")
	}
	facts = r.facts
	// A pooled reducer must not keep a request, or its content, alive.
	r.draft, r.facts, r.fact = draft{}, nil, nil
	if cap(r.scratch) > 1<<20 {
		r.scratch = nil
	}
	return facts, r.rejected, err
}

func (r *reducer) VisitScope(scope *otlpwire.Scope) {
	r.source = readResource(scope.Resource)
	r.source.scope = crc32.ChecksumIEEE([]byte(scope.Name))
	if !knownSchema(scope.ScopeSchema, newestMinor) || !knownSchema(scope.ResourceSchema, math.MaxInt) {
		r.source.gaps = gapUnknownSchema
	}
}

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

func readResource(attributes otlpwire.Attributes) source {
	get := func(name string) string { return label(member(attributes, name).text()) }
	found := source{
		service:     get("service.name"),
		version:     get("service.version"),
		environment: cmp.Or(get("deployment.environment.name"), get("deployment.environment")),
	}
	if strings.HasPrefix(found.service, "unknown_service") {
		found.service = ""
	}
	return found
}

// newestMinor is the last version of the semantic conventions that the dialects
// were checked against. The few resource attributes that we read are stable.
const newestMinor = 45

func knownSchema(url string, newest int) bool {
	if url == "" {
		return true
	}
	version := after(url, "https://opentelemetry.io/schemas/")
	version = strings.TrimPrefix(strings.TrimPrefix(version, "gen-ai-dev/"), "gen-ai/")
	minor, _, _ := strings.Cut(after(version, "1."), ".")
	n, err := strconv.Atoi(minor)
	return err == nil && n <= newest || strings.HasPrefix(version, "0.1.")
}

func (r *reducer) reduce(raw *otlpwire.Span) {
	s, d, f := &r.span, &r.draft, r.fact
	s.load(raw)
	*d = draft{}
	for i, read := range dialects {
		d.asking = i + 1
		read(s, d)
	}
	*f = Fact{
		trace: raw.TraceID, span: raw.SpanID, parent: raw.ParentID,
		spanName: r.spanNames.get(raw.Name, r.spanNameTag),
		kind:     d.kind, gaps: d.gaps, remote: hasRemoteParent(raw), detail: noDetail,
	}
	if raw.Dropped {
		f.gaps |= gapDroppedAttributes
	}
	timesValid := f.setTimes(raw.Start, raw.End)
	if d.kind == kindPlain && len(d.dependencies)+len(d.evaluations)+len(d.refs) == 0 {
		return
	}
	if !timesValid {
		f.gaps |= gapInvalidTimes
	}
	if isSampled(raw.TraceState) {
		f.gaps |= gapSampled
	}
	f.gaps |= r.source.gaps
	f.origin = r.source.scope + uint32(d.dialect)<<8 + uint32(raw.Kind)
	f.status = outcome(s, d)
	r.reduceDetail()
	r.reduceContent()
	r.reduceDependencies()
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

// isSampled reports whether a trace state has a rejection threshold above zero.
func isSampled(state string) bool {
	for entry := range strings.SplitSeq(state, ",") {
		for field := range strings.SplitSeq(after(strings.TrimSpace(entry), "ot="), ";") {
			if strings.Trim(cmp.Or(after(field, "th:"), after(field, "p:")), "0") != "" {
				return true
			}
		}
	}
	return false
}

func outcome(s *span, d *draft) status {
	code := s.Status
	if code == otlpwire.StatusError || s.text(errorType) != "" || s.count(errorType) != 0 {
		return statusError
	}
	// Tools can fail under an OK status; models and agents record errors that they got over.
	if _, threw := s.event("exception"); threw && (d.kind == kindTool || d.kind.isCall() && code != otlpwire.StatusOK) {
		return statusError
	}
	if d.kind == kindTool && reportsError(d.output.json()) {
		return statusError
	}
	if d.status == statusUnknown && code == otlpwire.StatusOK {
		return statusOK
	}
	return d.status
}

func (r *reducer) reduceDetail() {
	d, f := &r.draft, r.fact
	f.detail = &detail{
		agent: label(d.agent), service: r.source.service, environment: r.source.environment,
		provider: label(d.provider), inputTokens: d.inputTokens, outputTokens: d.outputTokens,
		embedding: d.embedding, judges: d.judges, call: r.tag(purposeCall, d.call),
		effect: d.effect, schema: d.schemaDigest, readsNothing: d.readsNothing,
		platform: label(d.platform), database: label(d.database),
	}
	switch {
	case d.kind == kindModel:
		r.reduceModel()
	case d.name != "":
		f.name = r.name(d.name)
	case isIdentifier(d.guess) && (d.kind.isCall() || !isClassName(d.guess)):
		f.name = r.name(d.guess)
		f.guessed = true
	case d.guess != "" && d.kind.isCall():
		f.name.committed = r.commitText(d.guess, dbom.LabelText)
	}
	if d.kind.canBeRun() {
		f.version = cmp.Or(label(d.version), r.source.version)
	}
	if f.schema == "" && d.schema != "" {
		if digest, ok := schemaDigest(d.schema); ok {
			f.schema = hex.EncodeToString(digest[:])
		}
	}
	for _, e := range d.evaluations {
		found := evaluation{name: r.name(e.name), score: e.score}
		if printable(e.label, maxGuess) {
			found.label = strings.Clone(e.label)
		}
		f.evaluations = append(f.evaluations, found)
	}
	for _, ref := range d.refs {
		if ref != "" {
			f.refs = append(f.refs, r.key.Ref(ref))
		}
	}
}

func (r *reducer) reduceModel() {
	d, f := &r.draft, r.fact
	known := func(model string) string {
		if model == "unknown" {
			return ""
		}
		return model
	}
	f.name, f.responseModel = r.name(known(d.name)), label(known(d.responseModel))
	if len(d.definitions) == 1 {
		f.offered = r.offeredTools(d.definitions[0])
		return
	}
	f.offered = slices.Grow(f.offered, len(d.definitions))
	for _, definitions := range d.definitions {
		f.offered = append(f.offered, r.offeredTools(definitions)...)
	}
}

func (r *reducer) name(text string) name {
	if printable(text, maxName) {
		return name{text: strings.Clone(text)}
	}
	return name{committed: r.commitText(text, dbom.LabelText)}
}

func (r *reducer) reduceContent() {
	d, f := &r.draft, r.fact
	if d.kind.isCall() {
		f.input = r.commit(d.input, d.stated[statedInput], dbom.LabelInput)
	}
	if d.kind.isCall() || d.kind.answers() {
		f.output = r.commit(d.output, d.stated[statedOutput], dbom.LabelOutput)
	}
	f.statesAnswer = d.stated[statedOutput].encoding != "" || d.stated[statedText].encoding != ""
	if stated := d.stated[statedText]; stated.encoding != "" {
		f.text = r.commit(content{}, stated, dbom.LabelText)
	} else if d.answer != "" && !isPlaceholder(d.answer) && d.kind.answers() {
		f.text = r.commitText(d.answer, dbom.LabelText)
	}
}

func (r *reducer) commit(value content, stated statedDigest, role string) dbom.Commitment {
	f := r.fact
	switch {
	case stated.encoding != "" && stated.final:
		return dbom.Commitment{Sum: stated.sum, Encoding: stated.encoding}
	case stated.encoding != "":
		return dbom.Commit(r.key.Nonce(f.trace, f.span, stated.sum, role), stated.sum, stated.encoding)
	case !value.present():
		return dbom.Commitment{}
	}
	if text := value.text(); isCutShort(text) {
		r.noteCut(text)
	}
	var encoding string
	r.scratch, encoding = appendValue(r.scratch[:0], value.Value)
	return r.commitScratch(encoding, role)
}

func (r *reducer) noteCut(text string) {
	r.fact.gaps |= gapTruncatedContent
	r.fact.cutAt = int64(utf8.RuneCountInString(text))
}

func (r *reducer) commitText(text, role string) dbom.Commitment {
	r.scratch = append(r.scratch[:0], text...)
	return r.commitScratch(dbom.EncodingText, role)
}

func (r *reducer) commitScratch(encoding, role string) dbom.Commitment {
	digest := sha256.Sum256(r.scratch)
	nonce := r.key.Nonce(r.fact.trace, r.fact.span, digest, role)
	commitment := dbom.Commit(nonce, digest, encoding)
	if r.committed != nil {
		r.committed(commitment, nonce, r.scratch)
	}
	return commitment
}

// Open searches spans for the value behind a commitment that this compiler's
// key made, and returns it with its nonce.
func (c *Compiler) Open(traces ptrace.Traces, commitment dbom.Commitment) (nonce [32]byte, value []byte, ok bool) {
	r := reducer{Compiler: c, committed: func(found dbom.Commitment, n [32]byte, v []byte) {
		if found == commitment {
			nonce = n
			value = slices.Clone(v)
			ok = true
		}
	}}
	_, _, _ = r.reduceAll(marshal(traces)) // Only what it commits to matters.
	return nonce, value, ok
}
