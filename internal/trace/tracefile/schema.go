package tracefile

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message describes one OTLP message. The same description drives the JSON
// decoder and the protobuf check, so the two forms cannot drift apart.
type message struct {
	fields   []*field
	byNumber [17]*field
	// weight is about the number of bytes that pdata allocates for one.
	weight int
}

type field struct {
	number protowire.Number
	names  []string // the OTLP/JSON name first
	kind   kind
	// wire is the kind's wire type, which every field that is read is checked against.
	wire     protowire.Type
	repeated bool
	message  *message
	enum     []string
}

type kind int

const (
	kindMessage kind = iota
	kindString
	kindBytes
	kindTraceID
	kindSpanID
	kindBool
	kindEnum
	kindInt64
	kindUint32
	kindFixed32
	kindFixed64
	kindDouble
)

func (k kind) wireType() protowire.Type {
	switch k {
	case kindBool, kindEnum, kindInt64, kindUint32:
		return protowire.VarintType
	case kindFixed32:
		return protowire.Fixed32Type
	case kindFixed64, kindDouble:
		return protowire.Fixed64Type
	}
	return protowire.BytesType
}

func (k kind) idSize() int {
	if k == kindTraceID {
		return 16
	}
	return 8
}

var (
	anyValue = new(message) // refers to itself, so init fills it in
	keyValue = newMessage(40,
		scalar(1, "key", kindString),
		one(2, "value", anyValue),
		scalar(3, "keyStrindex", kindUint32))

	spanMessage = newMessage(240,
		scalar(1, "traceId", kindTraceID),
		scalar(2, "spanId", kindSpanID),
		scalar(3, "traceState", kindString),
		scalar(4, "parentSpanId", kindSpanID),
		scalar(5, "name", kindString),
		enum(6, "kind", "SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER",
			"SPAN_KIND_CLIENT", "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER"),
		scalar(7, "startTimeUnixNano", kindFixed64),
		scalar(8, "endTimeUnixNano", kindFixed64),
		many(9, "attributes", keyValue),
		scalar(10, "droppedAttributesCount", kindUint32),
		many(11, "events", newMessage(72,
			scalar(1, "timeUnixNano", kindFixed64),
			scalar(2, "name", kindString),
			many(3, "attributes", keyValue),
			scalar(4, "droppedAttributesCount", kindUint32))),
		scalar(12, "droppedEventsCount", kindUint32),
		many(13, "links", newMessage(88,
			scalar(1, "traceId", kindTraceID),
			scalar(2, "spanId", kindSpanID),
			scalar(3, "traceState", kindString),
			many(4, "attributes", keyValue),
			scalar(5, "droppedAttributesCount", kindUint32),
			scalar(6, "flags", kindFixed32))),
		scalar(14, "droppedLinksCount", kindUint32),
		one(15, "status", newMessage(0,
			scalar(2, "message", kindString),
			enum(3, "code", "STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"))),
		scalar(16, "flags", kindFixed32))
	spansField = many(2, "spans", spanMessage)

	scopeSpans = newMessage(120,
		one(1, "scope instrumentationLibrary", newMessage(0,
			scalar(1, "name", kindString),
			scalar(2, "version", kindString),
			many(3, "attributes", keyValue),
			scalar(4, "droppedAttributesCount", kindUint32))),
		spansField,
		scalar(3, "schemaUrl", kindString))
	scopesField = many(2, "scopeSpans", scopeSpans)
	// legacyScopesField counts only where scopesField is empty: for a time,
	// exporters sent the same spans in both.
	legacyScopesField = many(1000, "instrumentationLibrarySpans", scopeSpans)

	resourceSpans = newMessage(136,
		one(1, "resource", newMessage(0,
			many(1, "attributes", keyValue),
			scalar(2, "droppedAttributesCount", kindUint32),
			many(3, "entityRefs", newMessage(88,
				scalar(1, "schemaUrl", kindString),
				scalar(2, "type", kindString),
				stringList(3, "idKeys"),
				stringList(4, "descriptionKeys"))))),
		scopesField,
		scalar(3, "schemaUrl", kindString),
		legacyScopesField)
	resourcesField = many(1, "resourceSpans batches", resourceSpans)

	request = new(message)
	// wrapperField is the object that Tempo's and Jaeger's query APIs put
	// around a request. It exists in JSON only.
	wrapperField = one(0, "trace result", request)
)

func init() {
	*request = *newMessage(0, resourcesField, wrapperField)
	*anyValue = *newMessage(24,
		scalar(1, "stringValue", kindString),
		scalar(2, "boolValue", kindBool),
		scalar(3, "intValue", kindInt64),
		scalar(4, "doubleValue", kindDouble),
		one(5, "arrayValue", newMessage(24, many(1, "values", anyValue))),
		one(6, "kvlistValue", newMessage(24, many(1, "values", keyValue))),
		scalar(7, "bytesValue", kindBytes),
		scalar(8, "stringValueStrindex", kindUint32))
}

func newMessage(weight int, fields ...*field) *message {
	m := &message{fields: fields, weight: weight}
	for _, f := range fields {
		if f.number > 0 && int(f.number) < len(m.byNumber) {
			m.byNumber[f.number] = f
		}
	}
	return m
}

// scalar describes a field. Each of its space-separated names is also known in
// snake_case.
func scalar(number protowire.Number, names string, k kind) *field {
	f := &field{number: number, kind: k, wire: k.wireType()}
	for name := range strings.FieldsSeq(names) {
		f.names = append(f.names, name)
		if snake := snakeCase(name); snake != name {
			f.names = append(f.names, snake)
		}
	}
	return f
}

func one(number protowire.Number, names string, m *message) *field {
	f := scalar(number, names, kindMessage)
	f.message = m
	return f
}

func many(number protowire.Number, names string, m *message) *field {
	f := one(number, names, m)
	f.repeated = true
	return f
}

func stringList(number protowire.Number, name string) *field {
	f := scalar(number, name, kindString)
	f.repeated = true
	return f
}

func enum(number protowire.Number, name string, values ...string) *field {
	f := scalar(number, name, kindEnum)
	f.enum = values
	return f
}

func snakeCase(name string) string {
	var b strings.Builder
	for _, r := range name {
		if unicode.IsUpper(r) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// named returns the field with a JSON name, and a bit that is its own within m.
func (m *message) named(name []byte) (*field, uint32) {
	for i, f := range m.fields {
		for _, known := range f.names {
			if string(name) == known {
				return f, 1 << i
			}
		}
	}
	return nil, 0
}

func (m *message) numbered(number protowire.Number) *field {
	if int(number) < len(m.byNumber) {
		return m.byNumber[number]
	}
	if m == resourceSpans && number == legacyScopesField.number {
		return legacyScopesField
	}
	return nil
}

var expectations = [...]string{
	kindMessage: "an object",
	kindString:  "a string",
	kindBytes:   "a base64 string",
	kindTraceID: "16 bytes (in JSON, 32 hex digits or base64)",
	kindSpanID:  "8 bytes (in JSON, 16 hex digits or base64)",
	kindBool:    "true or false",
	kindEnum:    "a number or one of OTLP's names for it",
	kindInt64:   "a signed 64-bit integer",
	kindUint32:  "an unsigned 32-bit integer",
	kindFixed32: "an unsigned 32-bit integer",
	kindFixed64: "an unsigned 64-bit integer",
	kindDouble:  "a number",
}

const fixProducer = "; correct it or the program that wrote it"

func (f *field) wrongType() string {
	if f.repeated {
		return `"` + f.names[0] + `" must be an array, each element ` + expectations[f.kind] + fixProducer
	}
	return `"` + f.names[0] + `" must be ` + expectations[f.kind] + fixProducer
}

func (f *field) givenTwice() string {
	return `"` + f.names[0] + `" is repeated in one object` + fixProducer
}

// A budget bounds what a few bytes of input can make pdata allocate.
type budget struct {
	bytes int
	depth int
}

const (
	// maxValueDepth keeps maps within pdata's own recursion limit.
	maxValueDepth = 32
	maxJSONDepth  = 256
)

// newBudget allows several times what real spans of that size need.
func newBudget(size int) budget {
	return budget{bytes: min(16*size+4096, 4*MaxRequest)}
}

// enter accounts for one message and returns the cause if it is one too many.
func (b *budget) enter(m *message) string {
	b.bytes -= m.weight
	if b.bytes < 0 {
		return causeTooDense
	}
	if m == anyValue {
		b.depth++
		if b.depth > maxValueDepth {
			return causeTooDeep
		}
	}
	return ""
}

func (b *budget) leave(m *message) {
	if m == anyValue {
		b.depth--
	}
}
