package dialect

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// Append appends the bytes that a commitment to c covers, and returns their encoding.
func (c Content) Append(dst []byte) ([]byte, string) {
	switch c.Type {
	case otlpwire.String:
		return append(dst, c.Text()...), dbom.EncodingText
	case otlpwire.Bytes:
		return append(dst, c.Text()...), dbom.EncodingBytes
	}
	return appendOTLPJSON(dst, c.Value), dbom.EncodingOTLPJSON
}

var otlpNames = [...]string{
	otlpwire.String: `"stringValue":`, otlpwire.Bool: `"boolValue":`, otlpwire.Int: `"intValue":`, otlpwire.Double: `"doubleValue":`,
	otlpwire.Array: `"arrayValue":`, otlpwire.Map: `"kvlistValue":`, otlpwire.Bytes: `"bytesValue":`,
}

func appendOTLPJSON(dst []byte, value otlpwire.Value) []byte {
	dst = append(append(dst, '{'), otlpNames[value.Type]...)
	switch value.Type {
	case otlpwire.Empty:
	case otlpwire.Int:
		dst = append(strconv.AppendInt(append(dst, '"'), value.Int(), 10), '"')
	case otlpwire.Array:
		dst = appendValues(dst, slices.Collect(value.Elements()), appendOTLPJSON)
	case otlpwire.Map:
		members := value.Members()
		slices.SortStableFunc(members, func(a, b otlpwire.Attribute) int { return strings.Compare(a.Key, b.Key) })
		dst = appendValues(dst, members, func(dst []byte, member otlpwire.Attribute) []byte {
			dst = appendQuoted(append(dst, `{"key":`...), member.Key)
			return append(appendOTLPJSON(append(dst, `,"value":`...), member.Value), '}')
		})
	default:
		dst = appendPlainJSON(dst, value)
	}
	return append(dst, '}')
}

func appendValues[T any](dst []byte, values []T, appendOne func([]byte, T) []byte) []byte {
	if len(values) == 0 {
		return append(dst, "{}"...)
	}
	return append(appendJoined(append(dst, `{"values":[`...), values, appendOne), "]}"...)
}

func appendJoined[T any](dst []byte, values []T, appendOne func([]byte, T) []byte) []byte {
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendOne(dst, value)
	}
	return dst
}

// appendPlainJSON writes a value as the JSON that an application would have.
func appendPlainJSON(dst []byte, value otlpwire.Value) []byte {
	switch value.Type {
	case otlpwire.String:
		return appendQuoted(dst, value.Text())
	case otlpwire.Bool:
		return strconv.AppendBool(dst, value.Bool())
	case otlpwire.Int:
		return strconv.AppendInt(dst, value.Int(), 10)
	case otlpwire.Double:
		return appendDouble(dst, value.Double())
	case otlpwire.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(value.Text())), '"')
	case otlpwire.Array:
		return append(appendJoined(append(dst, '['), slices.Collect(value.Elements()), appendPlainJSON), ']')
	case otlpwire.Map:
		return append(appendJoined(append(dst, '{'), value.Members(), func(dst []byte, member otlpwire.Attribute) []byte {
			return appendPlainJSON(append(appendQuoted(dst, member.Key), ':'), member.Value)
		}), '}')
	}
	return append(dst, "null"...)
}

func appendQuoted(dst []byte, s string) []byte {
	// The only error is invalid UTF-8, which is written as U+FFFD.
	dst, _ = jsontext.AppendQuote(dst, s)
	return dst
}

func appendDouble(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case f == 0:
		return append(dst, '0')
	}
	return jsontext.AppendFloat(dst, f, 64)
}
