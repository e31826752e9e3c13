package tracefile

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
)

// scalar appends the JSON value raw as f, and reports whether its type fits.
func (t *transcoder) scalar(f *field, raw []byte) (ok bool) {
	quoted := raw[0] == '"'
	if f.kind.wireType() == protowire.BytesType {
		if !quoted {
			return false
		}
		var start int
		t.out, start = openField(t.out, f.number)
		switch f.kind {
		case kindString:
			t.out = t.appendUnquoted(t.out, raw)
			ok = true
		case kindBytes:
			t.out, ok = appendBase64(t.out, t.unquote(raw))
		default:
			t.out, ok = appendID(t.out, t.unquote(raw), f.kind.idSize())
		}
		closeField(t.out, start)
		return ok
	}

	text := raw
	if quoted {
		text = t.unquote(raw)
	}
	var bits uint64
	switch f.kind {
	case kindBool:
		bits = protowire.EncodeBool(raw[0] == 't')
		ok = raw[0] == 't' || raw[0] == 'f'
	case kindDouble:
		bits, ok = parseDouble(string(text))
	case kindEnum:
		if i := slices.Index(f.enum, string(text)); i >= 0 {
			bits = uint64(i)
			ok = true
		} else {
			bits, ok = parseInteger(string(text), -math.MinInt32, math.MaxInt32)
		}
	case kindInt64:
		bits, ok = parseInteger(string(text), -math.MinInt64, math.MaxInt64)
	case kindFixed64:
		bits, ok = parseInteger(string(text), 0, math.MaxUint64)
	default:
		bits, ok = parseInteger(string(text), 0, math.MaxUint32)
	}
	t.out = protowire.AppendTag(t.out, f.number, f.kind.wireType())
	switch f.kind.wireType() {
	case protowire.Fixed32Type:
		t.out = protowire.AppendFixed32(t.out, uint32(bits))
	case protowire.Fixed64Type:
		t.out = protowire.AppendFixed64(t.out, bits)
	default:
		t.out = protowire.AppendVarint(t.out, bits)
	}
	return ok
}

// unquote returns the text of a JSON string, valid until the next call.
func (t *transcoder) unquote(raw []byte) []byte {
	t.unquoted = t.appendUnquoted(t.unquoted[:0], raw)
	return t.unquoted
}

func (t *transcoder) appendUnquoted(dst, raw []byte) []byte {
	if !t.validUTF8 {
		raw = appendValidUTF8(nil, raw)
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return append(dst, raw[1:len(raw)-1]...)
	}
	// The only error left is a lone surrogate, which comes out as U+FFFD.
	dst, _ = jsontext.AppendUnquote(dst, raw)
	return dst
}

// appendID tells hex from base64 by length, since hex digits are valid base64.
func appendID(dst, text []byte, size int) ([]byte, bool) {
	if len(text) == 2*size || len(text) == 0 {
		out, err := hex.AppendDecode(dst, text)
		return out, err == nil
	}
	out, ok := appendBase64(dst, text)
	return out, ok && len(out)-len(dst) == size
}

func appendBase64(dst, text []byte) ([]byte, bool) {
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	out, err := encoding.AppendDecode(dst, bytes.TrimRight(text, "="))
	return out, err == nil
}

func parseDouble(text string) (uint64, bool) {
	value, err := strconv.ParseFloat(text, 64) // also takes NaN and Infinity
	return math.Float64bits(value), err == nil
}

// parseInteger reads an integer from -below to above, in two's complement.
func parseInteger(text string, below, above uint64) (uint64, bool) {
	digits, negative := strings.CutPrefix(text, "-")
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		n, err = strconv.ParseUint(plainDigits(digits), 10, 64)
	}
	if negative {
		return -n, err == nil && n <= below
	}
	return n, err == nil && n <= above
}

// plainDigits rewrites a whole number such as 2.0 or 1.7e18 without going
// through a float, which would round it. Anything else gives no valid integer.
func plainDigits(number string) string {
	mantissa, exponent, scientific := strings.Cut(strings.ToLower(number), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	shift, err := strconv.ParseInt(exponent, 10, 8)
	if whole == "" || scientific && err != nil {
		return ""
	}
	digits := strings.TrimRight(whole+fraction, "0")
	zeros := len(whole) + int(shift) - len(digits)
	switch {
	case digits == "":
		return "0"
	case zeros < 0:
		return ""
	}
	return digits + strings.Repeat("0", zeros)
}
