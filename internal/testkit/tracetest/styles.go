package tracetest

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// A style respells one member of the Collector's JSON; value is its JSON text.
type style struct {
	member func(name, value string) (string, string)
	// object may reorder or add to an object's members.
	object func(members []string) []string
}

var enumNames = map[string][]string{
	"kind": {"SPAN_KIND_UNSPECIFIED", "SPAN_KIND_INTERNAL", "SPAN_KIND_SERVER", "SPAN_KIND_CLIENT", "SPAN_KIND_PRODUCER", "SPAN_KIND_CONSUMER"},
	"code": {"STATUS_CODE_UNSET", "STATUS_CODE_OK", "STATUS_CODE_ERROR"},
}

func isID(name string) bool { return name == "traceId" || name == "spanId" || name == "parentSpanId" }

// protoJSONStyle is what protobuf's own JSON printers write.
var protoJSONStyle = style{member: func(name, value string) (string, string) {
	if isID(name) {
		value = `"` + base64.StdEncoding.EncodeToString(must(hex.DecodeString(strings.Trim(value, `"`)))) + `"`
	} else if n, err := strconv.Atoi(value); err == nil && n >= 0 && n < len(enumNames[name]) {
		value = `"` + enumNames[name][n] + `"`
	}
	return name, value
}}

var capital = regexp.MustCompile("[A-Z]")

var snakeStyle = style{member: func(name, value string) (string, string) {
	name, value = protoJSONStyle.member(name, value)
	return strings.ToLower(capital.ReplaceAllString(name, "_$0")), value
}}

var tempoStyle = style{member: func(name, value string) (string, string) {
	switch name {
	case "resourceSpans":
		name = "batches"
	case "scopeSpans":
		name = "instrumentationLibrarySpans"
	case "scope":
		name = "instrumentationLibrary"
	case "startTimeUnixNano", "endTimeUnixNano", "timeUnixNano", "intValue":
		value = strings.Trim(value, `"`)
	}
	return name, value
}}

// oddStyle has upper-case ids, escaped text, unknown and null members, and
// every object backwards.
var oddStyle = style{
	member: func(name, value string) (string, string) {
		if isID(name) {
			return name, strings.ToUpper(value)
		}
		if value[0] != '"' {
			return name, value
		}
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(value)) {
			if unit > '~' {
				fmt.Fprintf(&escaped, `\u%04x`, unit)
			} else {
				escaped.WriteByte(byte(unit))
			}
		}
		return name, escaped.String()
	},
	object: func(members []string) []string {
		slices.Reverse(members)
		for _, name := range []string{`"schemaUrl":`, `"status":`, `"boolValue":`} {
			if !slices.ContainsFunc(members, func(m string) bool { return strings.HasPrefix(m, name) }) {
				members = append(members, name+"null")
			}
		}
		return append(members, `"later":{"spans":["}"]}`)
	},
}

func respelled(s style) oneEncoder {
	return func(traces ptrace.Traces) []byte {
		return []byte(s.respell(jsontext.NewDecoder(bytes.NewBuffer(JSON(traces)))))
	}
}

func (s style) respell(dec *jsontext.Decoder) string {
	kind := dec.PeekKind()
	if kind != '{' && kind != '[' {
		return string(must(dec.ReadValue()))
	}
	must(dec.ReadToken())
	var items []string
	for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
		if kind == '[' {
			items = append(items, s.respell(dec))
			continue
		}
		name := must(dec.ReadToken()).String()
		name, value := s.member(name, s.respell(dec))
		items = append(items, `"`+name+`":`+value)
	}
	must(dec.ReadToken())
	if kind == '[' {
		return "[" + strings.Join(items, ",") + "]"
	}
	if s.object != nil {
		items = s.object(items)
	}
	return "{" + strings.Join(items, ",") + "}"
}

// legacyProto moves scope_spans to the deprecated instrumentation_library_spans.
func legacyProto(traces ptrace.Traces) (out []byte) {
	eachField(Proto(traces), func(_ protowire.Number, entry []byte) {
		var moved []byte
		eachField(entry, func(number protowire.Number, value []byte) {
			if number == 2 {
				number = 1000
			}
			moved = append(moved, Field(number, value)...)
		})
		out = append(out, Field(1, moved)...)
	})
	return out
}

// Field returns a length-delimited protobuf field.
func Field(number protowire.Number, content ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(content...))
}

func eachField(data []byte, visit func(protowire.Number, []byte)) {
	for len(data) > 0 {
		number, _, tag := protowire.ConsumeTag(data)
		value, n := protowire.ConsumeBytes(data[tag:])
		visit(number, value)
		data = data[tag+n:]
	}
}
