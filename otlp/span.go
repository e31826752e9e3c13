package otlp

import (
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A key is an attribute that some dialect reads. Each span's attributes are
// sorted into slots once, so that asking every dialect about it stays cheap.
type key uint8

var keys = map[string]key{}

func attribute(name string) key {
	k, ok := keys[name]
	if !ok {
		if len(keys) == len(span{}.slots) {
			panic("otlp: too many attributes for the key type")
		}
		k = key(len(keys))
		keys[name] = k
	}
	return k
}

// A span is an OTLP span with its known attributes at hand.
type span struct {
	ptrace.Span
	slots  [255]uint8 // index into values, plus one
	values []pcommon.Value
}

func (s *span) load(raw ptrace.Span) {
	s.Span = raw
	clear(s.slots[:])
	s.values = s.values[:0]
	for name, value := range raw.Attributes().All() {
		if k, ok := keys[name]; ok && s.slots[k] == 0 && value.Type() != pcommon.ValueTypeEmpty {
			s.values = append(s.values, value)
			s.slots[k] = uint8(len(s.values))
		}
	}
}

// value returns the first of the attributes that is present.
func (s *span) value(keys ...key) content {
	for _, k := range keys {
		if slot := s.slots[k]; slot != 0 {
			return content{s.values[slot-1], true}
		}
	}
	return content{}
}

func (s *span) has(keys ...key) bool { return s.value(keys...).present }

// text returns the first of the attributes that is a string and not empty.
func (s *span) text(keys ...key) string {
	for _, k := range keys {
		if text := s.value(k).text(); text != "" {
			return text
		}
	}
	return ""
}

func (s *span) count(keys ...key) int64 { return s.value(keys...).count() }

// family gathers the attributes below a prefix, as dialects that flatten
// messages into numbered keys write them.
func (s *span) family(prefix string) content {
	var family content
	for name, value := range s.Attributes().All() {
		if strings.HasPrefix(name, prefix) && !(content{value, true}).isPlaceholder() {
			if !family.present {
				family = content{pcommon.NewValueMap(), true}
			}
			value.CopyTo(family.Map().PutEmpty(name))
		}
	}
	return family
}

// numbered returns the attribute prefix + n + suffix.
func (s *span) numbered(prefix string, n int, suffix string) content {
	return member(s.Attributes(), prefix+strconv.Itoa(n)+suffix)
}

// event returns the attributes of the last event with a name.
func (s *span) event(name string) (pcommon.Map, bool) {
	events := s.Events()
	for i := events.Len() - 1; i >= 0; i-- {
		if events.At(i).Name() == name {
			return events.At(i).Attributes(), true
		}
	}
	return pcommon.Map{}, false
}

// eventValue returns an attribute of the last event with a name.
func (s *span) eventValue(event, name string) content {
	if attributes, ok := s.event(event); ok {
		return member(attributes, name)
	}
	return content{}
}

// content is an attribute value that may be absent.
type content struct {
	pcommon.Value
	present bool
}

func member(m pcommon.Map, name string) content {
	value, ok := m.Get(name)
	return content{value, ok && value.Type() != pcommon.ValueTypeEmpty}
}

func (c content) is(t pcommon.ValueType) bool { return c.present && c.Type() == t }

func (c content) text() string {
	if c.is(pcommon.ValueTypeStr) {
		return c.Str()
	}
	return ""
}

// texts returns a string, or the strings of an array.
func (c content) texts() []string {
	if !c.is(pcommon.ValueTypeSlice) {
		if text := c.text(); text != "" {
			return []string{text}
		}
		return nil
	}
	var texts []string
	for _, value := range c.Slice().All() {
		texts = append(texts, content{value, true}.text())
	}
	return texts
}

// json returns a string as it is, and a structured value as JSON.
func (c content) json() string {
	if c.is(pcommon.ValueTypeMap) || c.is(pcommon.ValueTypeSlice) {
		return c.AsString()
	}
	return c.text()
}

// count returns a number that is fit for a receipt, or zero.
func (c content) count() int64 {
	var n int64
	switch {
	case c.is(pcommon.ValueTypeInt):
		n = c.Int()
	case c.is(pcommon.ValueTypeDouble) && c.Double() >= 0 && c.Double() < 1<<53:
		n = int64(c.Double())
	case c.is(pcommon.ValueTypeStr):
		n, _ = strconv.ParseInt(c.Str(), 10, 64)
	}
	return validCount(n)
}

func validCount(n int64) int64 {
	if n < 0 || n >= 1<<53 {
		return 0
	}
	return n
}

func (c content) isTrue() bool {
	return c.is(pcommon.ValueTypeBool) && c.Bool() || strings.EqualFold(c.text(), "true")
}

func (c content) isPlaceholder() bool { return isPlaceholder(c.text()) }

func isPlaceholder(text string) bool { return text == "__REDACTED__" || text == "[REDACTED]" }
