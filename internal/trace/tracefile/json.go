package tracefile

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protowire"
)

// A transcoder rewrites OTLP JSON as the protobuf that the compiler reads. pdata's
// decoder is slower at that, refuses or skips the spellings of several exporters,
// and quotes the input in its errors. docs/design/architecture.md has the list.
type transcoder struct {
	dec       jsontext.Decoder
	in        bytes.Buffer
	data      []byte
	validUTF8 bool
	budget    budget
	out       []byte
	unquoted  []byte
}

var lenientJSON = []jsontext.Options{
	jsontext.AllowDuplicateNames(true), // members catches those that matter
	jsontext.AllowInvalidUTF8(true),
}

func (t *transcoder) reset(data []byte) {
	t.data = data
	t.in = *bytes.NewBuffer(data)
	t.dec.Reset(&t.in, lenientJSON...)
	t.validUTF8 = utf8.Valid(data)
	t.budget = newBudget(len(data))
}

// appendJSON appends data, which is the JSON of one element of f or, where f
// is nil, of any number of requests and arrays of requests.
func (t *transcoder) appendJSON(f *field, data []byte) *fault {
	t.reset(data)
	if f != nil {
		return t.element(f)
	}
	for len(trimSpace(data[t.dec.InputOffset():])) > 0 {
		if bad := t.requests(); bad != nil {
			return bad
		}
	}
	return nil
}

const causeNotRequest = `expected an object with "resourceSpans"; remove what is not OTLP JSON`

func (t *transcoder) requests() *fault {
	if t.dec.PeekKind() != '[' {
		return t.request()
	}
	return t.array(t.request)
}

func (t *transcoder) request() *fault {
	if t.dec.PeekKind() != '{' {
		return t.unexpected(causeNotRequest)
	}
	return t.members(request)
}

func (t *transcoder) array(element func() *fault) *fault {
	if bad := t.delimiter(); bad != nil {
		return bad
	}
	for t.dec.PeekKind() != ']' {
		if bad := element(); bad != nil {
			return bad
		}
	}
	return t.delimiter()
}

func (t *transcoder) members(m *message) *fault {
	if cause := t.budget.enter(m); cause != "" {
		return t.faultAhead(cause)
	}
	if t.dec.StackDepth() > maxJSONDepth {
		return t.faultAhead(causeTooDeep)
	}
	if bad := t.delimiter(); bad != nil {
		return bad
	}
	var seen uint32
	start := len(t.out)
	for t.dec.PeekKind() != '}' {
		name, err := t.dec.ReadValue()
		if err != nil {
			return t.syntax(err)
		}
		f, bit := m.named(name[1 : len(name)-1])
		if f == nil {
			f, bit = m.named(t.unquote(name))
		}
		if seen&bit != 0 {
			return t.faultBehind(name, f.givenTwice())
		}
		seen |= bit
		if m == anyValue && f != nil && len(t.out) > start && t.dec.PeekKind() != 'n' {
			return t.faultBehind(name, "an attribute value has two types"+fixProducer)
		}
		if bad := t.member(f); bad != nil {
			return bad
		}
	}
	t.budget.leave(m)
	return t.delimiter()
}

func (t *transcoder) member(f *field) *fault {
	next := t.dec.PeekKind()
	switch {
	case f == nil, f == wrapperField && next != '{', next == 'n':
		return t.skip()
	case f == wrapperField:
		return t.members(request)
	case !f.repeated:
		return t.element(f)
	case next != '[':
		return t.unexpected(f.wrongType())
	}
	return t.array(func() *fault { return t.element(f) })
}

func (t *transcoder) element(f *field) *fault {
	next := t.dec.PeekKind()
	if next == 'n' {
		if f.message == anyValue { // keeps its position in the array
			t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), 0)
		}
		return t.skip()
	}
	if next == '[' || (next == '{') != (f.kind == kindMessage) {
		return t.unexpected(f.wrongType())
	}
	if f.kind == kindMessage {
		var start int
		t.out, start = openField(t.out, f.number)
		if bad := t.members(f.message); bad != nil {
			return bad
		}
		closeField(t.out, start)
		return nil
	}
	raw, err := t.dec.ReadValue()
	if err != nil {
		return t.syntax(err)
	}
	if !t.scalar(f, raw) {
		return t.faultBehind(raw, f.wrongType())
	}
	return nil
}

// skip passes over one value, token by token so as to bound its depth.
func (t *transcoder) skip() *fault {
	for depth := t.dec.StackDepth(); ; {
		if bad := t.delimiter(); bad != nil {
			return bad
		}
		switch now := t.dec.StackDepth(); {
		case now <= depth:
			return nil
		case now > maxJSONDepth:
			return t.faultAhead(causeTooDeep)
		}
	}
}

func (t *transcoder) delimiter() *fault {
	if _, err := t.dec.ReadToken(); err != nil {
		return t.syntax(err)
	}
	return nil
}

// unexpected blames the next token for cause, unless it is not even JSON.
func (t *transcoder) unexpected(cause string) *fault {
	wrong := t.faultAhead(cause)
	if bad := t.delimiter(); bad != nil {
		return bad
	}
	return wrong
}

func (t *transcoder) faultAhead(cause string) *fault {
	rest := bytes.TrimLeft(t.data[t.dec.InputOffset():], " \t\r\n,:")
	return &fault{len(t.data) - len(rest), cause}
}

func (t *transcoder) faultBehind(raw []byte, cause string) *fault {
	return &fault{int(t.dec.InputOffset()) - len(raw), cause}
}

// syntax keeps only the offset of err, whose text quotes the input.
func (t *transcoder) syntax(err error) *fault {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return &fault{len(t.data), causeCutShort}
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &fault{min(int(syntactic.ByteOffset), len(t.data)), causeBadJSON}
	}
	return t.faultAhead(causeBadJSON)
}
