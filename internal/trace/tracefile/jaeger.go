package tracefile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
)

// A jaegerTrace is an element of "data" in what Jaeger's UI downloads. Times are
// in microseconds, and ids may lack their leading zeros.
type jaegerTrace struct {
	TraceID   string                   `json:"traceID"`
	Spans     []jsontext.Value         `json:"spans"`
	Processes map[string]jaegerProcess `json:"processes"`
}

type jaegerProcess struct {
	ServiceName string      `json:"serviceName"`
	Tags        []jaegerTag `json:"tags"`
}

type jaegerSpan struct {
	TraceID      string `json:"traceID"`
	SpanID       string `json:"spanID"`
	ParentSpanID string `json:"parentSpanID"`
	Name         string `json:"operationName"`
	References   []struct {
		Type    string `json:"refType"`
		TraceID string `json:"traceID"`
		SpanID  string `json:"spanID"`
	} `json:"references"`
	Start    jaegerTime  `json:"startTime"`
	Duration jaegerTime  `json:"duration"`
	Tags     []jaegerTag `json:"tags"`
	Logs     []struct {
		Time   jaegerTime  `json:"timestamp"`
		Fields []jaegerTag `json:"fields"`
	} `json:"logs"`
	ProcessID string         `json:"processID"`
	Process   *jaegerProcess `json:"process"`
}

type jaegerTime uint64

func (t *jaegerTime) UnmarshalJSON(raw []byte) error {
	n, err := wholeNumber(strings.Trim(string(raw), `"`))
	if err != nil || n < 0 {
		return errJaegerValue
	}
	*t = jaegerTime(n)
	return nil
}

// wholeNumber also takes 2.0 and 1.7e15, as scripts write them, where they are exact.
func wholeNumber(text string) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) >= 1<<53 {
		return 0, errJaegerValue
	}
	return int64(n), nil
}

type jaegerTag struct {
	Key   string         `json:"key"`
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
}

const seemsJaeger = "a Jaeger export"

var (
	startsJaegerTrace = lazy.Regexp(`^\{\s*"(traceID"\s*:\s*"\w*"\s*,\s*"spans|processes"\s*:\s*\{|spans"\s*:\s*\[\s*\{\s*"traceID)`).Match
	errJaegerValue    = errors.New("an id or a tag is not what its type says")
)

// jaeger reads the value ahead if it is a Jaeger trace, and otherwise passes over it.
func (j *jsonFramer) jaeger() *failure {
	n, bad := j.scanValue()
	if bad != nil {
		if bytes.Contains(j.s.window(), []byte(`"operationName"`)) {
			j.confirm()
		}
		return bad
	}
	value, at := j.s.window()[:n], j.s.at
	var trace jaegerTrace
	if !containsAll(value, []string{`"operationName"`, `"spanID"`}) {
		return j.skipOne()
	}
	err := json.Unmarshal(value, &trace, jsontext.AllowInvalidUTF8(true))
	lost := traceSet{}
	if id, err := jaegerID(trace.TraceID, 16); err == nil {
		lost.add(id)
	}
	j.confirm()
	if err != nil { // Its text quotes the input.
		j.report(&failure{at: at, cause: "this Jaeger trace is not valid; download it again"}, lost)
		trace.Spans = nil
	}
	for i, raw := range trace.Spans {
		converted, err := trace.convert(raw)
		if err != nil {
			j.report(&failure{at: at, cause: fmt.Sprintf("span %d of this Jaeger trace has a wrong value; download it again", i+1)}, lost)
			continue
		}
		j.spans++
		j.add(part{piece: piece{data: converted, at: at, message: request}})
	}
	j.s.discard(n)
	j.sawRecord(j.s, n)
	return nil
}

// convert returns a request with one span.
func (t *jaegerTrace) convert(raw jsontext.Value) ([]byte, error) {
	var from jaegerSpan
	if err := json.Unmarshal(raw, &from, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	process := t.Processes[from.ProcessID]
	if from.Process != nil {
		process = *from.Process
	}
	if process.ServiceName != "" {
		resource.Resource().Attributes().PutStr("service.name", process.ServiceName)
	}
	scope := resource.ScopeSpans().AppendEmpty()
	span := scope.Spans().AppendEmpty()
	span.SetName(from.Name)
	span.SetStartTimestamp(pcommon.Timestamp(from.Start * 1000))
	span.SetEndTimestamp(pcommon.Timestamp((from.Start + from.Duration) * 1000))
	err := errors.Join(from.setIDs(span, t.TraceID), putTags(resource.Resource().Attributes(), process.Tags), putTags(span.Attributes(), from.Tags))
	for _, log := range from.Logs {
		event := span.Events().AppendEmpty()
		event.SetTimestamp(pcommon.Timestamp(log.Time * 1000))
		err = errors.Join(err, putTags(event.Attributes(), log.Fields))
		event.SetName(takeTag(event.Attributes(), "event"))
	}
	if err != nil {
		return nil, err
	}
	restoreFields(scope.Scope(), span)
	return new(ptrace.ProtoMarshaler).MarshalTraces(traces)
}

func jaegerID(text string, size int) ([]byte, error) {
	if text == "" || len(text) > 2*size {
		return nil, errJaegerValue
	}
	return hex.DecodeString(strings.Repeat("0", 2*size-len(text)) + text)
}

func jaegerIDs(trace, span string) (pcommon.TraceID, pcommon.SpanID, error) {
	traceID, badTrace := jaegerID(trace, 16)
	spanID, badSpan := jaegerID(span, 8)
	if badTrace != nil || badSpan != nil {
		return pcommon.TraceID{}, pcommon.SpanID{}, errJaegerValue
	}
	return pcommon.TraceID(traceID), pcommon.SpanID(spanID), nil
}

// setIDs takes the first CHILD_OF in the same trace as the parent, and the other
// references as links.
func (from *jaegerSpan) setIDs(span ptrace.Span, trace string) error {
	trace = cmp.Or(from.TraceID, trace)
	traceID, spanID, err := jaegerIDs(trace, from.SpanID)
	if err != nil {
		return err
	}
	span.SetTraceID(traceID)
	span.SetSpanID(spanID)
	for _, reference := range from.References {
		otherTrace, other, err := jaegerIDs(cmp.Or(reference.TraceID, trace), reference.SpanID)
		if err != nil {
			return err
		}
		if reference.Type == "CHILD_OF" && otherTrace == traceID && span.ParentSpanID().IsEmpty() {
			span.SetParentSpanID(other)
			continue
		}
		link := span.Links().AppendEmpty()
		link.SetTraceID(otherTrace)
		link.SetSpanID(other)
	}
	if from.ParentSpanID == "" || !span.ParentSpanID().IsEmpty() {
		return nil
	}
	_, parent, err := jaegerIDs(trace, from.ParentSpanID)
	span.SetParentSpanID(parent)
	return err
}

func putTags(attributes pcommon.Map, tags []jaegerTag) error {
	for _, tag := range tags {
		value, err := tag.decode()
		if err != nil {
			return err
		}
		if err := attributes.PutEmpty(tag.Key).FromRaw(value); err != nil {
			return err
		}
	}
	return nil
}

// decode also takes numbers in quotes, as Jaeger writes those too large for JavaScript.
func (t jaegerTag) decode() (any, error) {
	text := string(t.Value)
	switch t.Value.Kind() {
	case 0, 'n':
		return "", nil
	case '"':
		unquoted, _ := jsontext.AppendUnquote(nil, t.Value) // It replaces invalid UTF-8.
		text = string(unquoted)
	}
	switch strings.ToLower(t.Type) {
	case "bool":
		return strconv.ParseBool(text)
	case "int64":
		return wholeNumber(text)
	case "float64":
		return strconv.ParseFloat(text, 64)
	case "binary":
		return base64.StdEncoding.DecodeString(text)
	}
	// Jaeger keeps a list as JSON text. Only in our own attributes is that surely a list.
	var list []any
	if strings.HasPrefix(t.Key, "dbom.") && strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &list) == nil {
		return list, nil
	}
	return text, nil
}

// takeTag removes the attributes with some names, and returns the first one's text.
func takeTag(attributes pcommon.Map, names ...string) (text string) {
	for _, name := range names {
		if value, ok := attributes.Get(name); ok {
			text = cmp.Or(text, value.AsString())
		}
	}
	attributes.RemoveIf(func(key string, _ pcommon.Value) bool { return slices.Contains(names, key) })
	return text
}

var jaegerKinds = map[string]ptrace.SpanKind{
	"internal": ptrace.SpanKindInternal, "server": ptrace.SpanKindServer, "client": ptrace.SpanKindClient,
	"producer": ptrace.SpanKindProducer, "consumer": ptrace.SpanKindConsumer,
}

// restoreFields takes back the fields of OTLP that Jaeger keeps as tags.
func restoreFields(scope pcommon.InstrumentationScope, span ptrace.Span) {
	tags := span.Attributes()
	scope.SetName(takeTag(tags, "otel.scope.name", "otel.library.name"))
	scope.SetVersion(takeTag(tags, "otel.scope.version", "otel.library.version"))
	span.SetKind(jaegerKinds[takeTag(tags, "span.kind")])
	span.TraceState().FromRaw(takeTag(tags, "w3c.tracestate"))
	span.Status().SetMessage(takeTag(tags, "otel.status_description"))
	failed := takeTag(tags, "error") == "true"
	switch code := takeTag(tags, "otel.status_code"); {
	case failed || code == "ERROR":
		span.Status().SetCode(ptrace.StatusCodeError)
	case code == "OK":
		span.Status().SetCode(ptrace.StatusCodeOk)
	}
	dropped := func(name string) uint32 {
		n, _ := strconv.ParseUint(takeTag(tags, name), 10, 32) // No tag means none.
		return uint32(n)
	}
	span.SetDroppedAttributesCount(dropped("otel.dropped_attributes_count"))
	span.SetDroppedEventsCount(dropped("otel.dropped_events_count"))
}
