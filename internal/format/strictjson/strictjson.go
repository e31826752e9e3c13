// Package strictjson reads the subset of JSON that receipts are written in: no
// repeated names, valid Unicode, plain integers and bounded nesting.
package strictjson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Limits of the format.
const (
	MaxDepth   = 32
	MaxInteger = 1<<53 - 1
)

// An Error says which rule the text breaks, as a reason code, and where. It
// never quotes the text.
type Error struct {
	Code, Detail string
}

func (e *Error) Error() string { return e.Detail }

// Canonical checks data and returns its RFC 8785 form, which shares memory
// with data if that is canonical already.
func Canonical(data []byte) (Value, *Error) {
	// What we wrote ourselves is canonical, or was until someone laid it out anew.
	// Recognising or undoing that is several times faster than the full parser.
	data = bytes.TrimRight(data, " \t\r\n")
	if isCanonical(data) {
		return data, nil
	}
	if tidied := tidy(data); tidied != nil {
		return tidied, nil
	}
	return canonicalize(data, false)
}

// CanonicalWithFractions is [Canonical] for other people's formats, in which a
// number may have a fraction or an exponent.
func CanonicalWithFractions(data []byte) (Value, *Error) {
	return canonicalize(data, true)
}

func canonicalize(data []byte, fractions bool) (Value, *Error) {
	if err := check(data, fractions); err != nil {
		return nil, err
	}
	value := jsontext.Value(data).Clone()
	if err := value.Canonicalize(); err != nil {
		return nil, syntaxError(data, err)
	}
	return Value(value), nil
}

// check looks at the tokens as they were written, because canonicalising
// quietly rewrites 1.0, -0 and large integers.
func check(data []byte, fractions bool) *Error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
	for {
		if decoder.PeekKind() == '0' {
			number, err := decoder.ReadValue()
			if err != nil {
				return syntaxError(data, err)
			}
			if !isNumber(number, fractions) {
				return errorAt(data, decoder.InputOffset()-int64(len(number)), "bad-number", "a number is not an integer within ±(2^53-1) in plain digits")
			}
		} else if _, err := decoder.ReadToken(); err != nil {
			return syntaxError(data, err)
		}
		if decoder.StackDepth() > MaxDepth {
			return errorAt(data, decoder.InputOffset()-1, "too-deep", fmt.Sprintf("nesting is deeper than the limit of %d", MaxDepth))
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	if rest := bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"); len(rest) > 0 {
		return errorAt(data, int64(len(data)-len(rest)), "malformed-json", "more text follows the JSON value")
	}
	return nil
}

func isNumber(token []byte, fractions bool) bool {
	if fractions && bytes.ContainsAny(token, ".eE") {
		_, err := strconv.ParseFloat(string(token), 64)
		return err == nil
	}
	n, err := strconv.ParseInt(string(token), 10, 64)
	return err == nil && n >= -MaxInteger && n <= MaxInteger && (fractions || string(token) != "-0")
}

func syntaxError(data []byte, err error) *Error {
	if len(data) == 0 {
		return &Error{"malformed-json", "it is empty"}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{"malformed-json", "the JSON is cut short"}
	}
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
	}
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return errorAt(data, offset, "repeated-member", "a member name is repeated")
	}
	if r, size := utf8.DecodeRune(data[min(offset, int64(len(data))):]); r == 0 || r == utf8.RuneError && size == 1 {
		return errorAt(data, offset, "malformed-json", "this is not UTF-8; save the file as UTF-8, or as UTF-16 with a byte-order mark")
	}
	return errorAt(data, offset, "malformed-json", "this is not valid JSON")
}

func errorAt(data []byte, offset int64, code, problem string) *Error {
	before := data[:min(offset, int64(len(data)))]
	line, column := bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n')
	return &Error{code, fmt.Sprintf("%s (at its line %d, byte %d)", problem, line, column)}
}
