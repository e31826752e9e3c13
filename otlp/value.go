package otlp

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
)

// appendValue appends the bytes that a commitment to value covers, and returns
// their encoding.
func appendValue(dst []byte, value pcommon.Value) ([]byte, string) {
	switch value.Type() {
	case pcommon.ValueTypeStr:
		return append(dst, value.Str()...), dbom.EncodingText
	case pcommon.ValueTypeBytes:
		return append(dst, value.Bytes().AsRaw()...), dbom.EncodingBytes
	}
	return appendOTLPJSON(dst, value), dbom.EncodingOTLPJSON
}

func appendOTLPJSON(dst []byte, value pcommon.Value) []byte {
	dst = append(dst, '{')
	switch value.Type() {
	case pcommon.ValueTypeStr:
		dst = appendQuoted(append(dst, `"stringValue":`...), value.Str())
	case pcommon.ValueTypeBool:
		dst = strconv.AppendBool(append(dst, `"boolValue":`...), value.Bool())
	case pcommon.ValueTypeInt:
		dst = append(strconv.AppendInt(append(dst, `"intValue":"`...), value.Int(), 10), '"')
	case pcommon.ValueTypeDouble:
		dst = appendDouble(append(dst, `"doubleValue":`...), value.Double())
	case pcommon.ValueTypeBytes:
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `"bytesValue":"`...), value.Bytes().AsRaw()), '"')
	case pcommon.ValueTypeSlice:
		dst = appendValues(append(dst, `"arrayValue":`...), value.Slice().Len(), func(dst []byte, i int) []byte {
			return appendOTLPJSON(dst, value.Slice().At(i))
		})
	case pcommon.ValueTypeMap:
		dst = appendPairs(append(dst, `"kvlistValue":`...), value.Map())
	}
	return append(dst, '}')
}

func appendPairs(dst []byte, m pcommon.Map) []byte {
	type pair struct {
		key   string
		value pcommon.Value
	}
	pairs := make([]pair, 0, m.Len())
	for key, value := range m.All() {
		pairs = append(pairs, pair{key, value})
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	return appendValues(dst, len(pairs), func(dst []byte, i int) []byte {
		dst = appendQuoted(append(dst, `{"key":`...), pairs[i].key)
		return append(appendOTLPJSON(append(dst, `,"value":`...), pairs[i].value), '}')
	})
}

func appendValues(dst []byte, n int, element func([]byte, int) []byte) []byte {
	if n == 0 {
		return append(dst, "{}"...)
	}
	dst = append(dst, `{"values":[`...)
	for i := range n {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = element(dst, i)
	}
	return append(dst, "]}"...)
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
