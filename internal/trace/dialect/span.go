package dialect

import (
	"strconv"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// A key is an attribute that some dialect reads. Each span's attributes are
// sorted into slots once, so that asking every dialect about it stays cheap.
type key int

type namedKey struct {
	name string
	key  key
}

// keys is a hash table whose hash reads two bytes of a name, since most of a
// span's attributes are looked up only to find that no dialect has them.
var (
	keys     [1024][]namedKey
	keyCount int
)

func bucketOf(name string) *[]namedKey {
	if name == "" {
		return &keys[0]
	}
	return &keys[(len(name)*61+int(name[len(name)-1])*7+int(name[len(name)/2]))%len(keys)]
}

func keyOf(name string) (key, bool) {
	for _, known := range *bucketOf(name) {
		if known.name == name {
			return known.key, true
		}
	}
	return 0, false
}

// attribute declares a key. It is for package-level variables only.
func attribute(name string) key {
	k, ok := keyOf(name)
	if !ok {
		k = key(keyCount)
		keyCount++
		*bucketOf(name) = append(*bucketOf(name), namedKey{name, k})
	}
	return k
}

// A span is an OTLP span with its known attributes at hand.
type span struct {
	*otlpwire.Span
	slots []int32 // for each key, an index into Attributes, plus one
	// numbered is set if some attribute may be part of a flattened message.
	numbered bool
	// statesDBOM is set if some attribute is one of ours.
	statesDBOM bool
}

func (s *span) load(raw *otlpwire.Span) {
	s.Span = raw
	s.slots = append(s.slots[:0], make([]int32, keyCount)...)
	for i := range raw.Attributes {
		a := &raw.Attributes[i]
		s.numbered = s.numbered || strings.HasPrefix(a.Key, "llm.") || strings.HasPrefix(a.Key, "gen_ai.prompt.") || strings.HasPrefix(a.Key, "gen_ai.completion.")
		if k, ok := keyOf(a.Key); ok && s.slots[k] == 0 && a.Value.Type != otlpwire.Empty {
			s.slots[k] = int32(i + 1)
			s.statesDBOM = s.statesDBOM || strings.HasPrefix(a.Key, "dbom.")
		}
	}
}

// value returns the first of the attributes that is present.
func (s *span) value(keys ...key) Content {
	for _, k := range keys {
		if slot := s.slots[k]; slot != 0 {
			return Content{s.Attributes[slot-1].Value}
		}
	}
	return Content{}
}

func (s *span) has(keys ...key) bool {
	for _, k := range keys {
		if s.slots[k] != 0 {
			return true
		}
	}
	return false
}

// text returns the first of the attributes that is a string and not empty.
func (s *span) text(keys ...key) string {
	for _, k := range keys {
		if s.slots[k] == 0 {
			continue
		}
		if text := s.value(k).Str(); text != "" {
			return text
		}
	}
	return ""
}

func (s *span) count(keys ...key) int64 { return s.value(keys...).count() }

// family gathers the attributes below a prefix, as dialects that flatten
// messages into numbered keys write them.
func (s *span) family(prefix string) Content {
	var family otlpwire.Attributes
	for _, a := range s.Attributes {
		if strings.HasPrefix(a.Key, prefix) && !(Content{a.Value}).isPlaceholder() {
			family = append(family, a)
		}
	}
	if family == nil {
		return Content{}
	}
	return Content{otlpwire.NewMap(family)}
}

// event returns the attributes of the last event with a name.
func (s *span) event(name string) (otlpwire.Attributes, bool) {
	for i := len(s.Events) - 1; i >= 0; i-- {
		if s.Events[i].Name == name {
			return s.Events[i].Attributes, true
		}
	}
	return nil, false
}

// eventValue returns an attribute of the last event with a name.
func (s *span) eventValue(event, name string) Content {
	attributes, _ := s.event(event)
	return member(attributes, name)
}

// Content is an attribute value, which may be absent.
type Content struct{ otlpwire.Value }

func member(attributes otlpwire.Attributes, name string) Content {
	return Content{attributes.Get(name)}
}

// Present reports whether there is a value.
func (c Content) Present() bool { return c.Type != otlpwire.Empty }

// Str returns the value if it is a string.
func (c Content) Str() string {
	if c.Type == otlpwire.String {
		return c.Text()
	}
	return ""
}

// id returns a string as it is, and an integer in digits.
func (c Content) id() string {
	if c.Type == otlpwire.Int {
		return strconv.FormatInt(c.Int(), 10)
	}
	return c.Str()
}

// ids is texts for values that may be integers.
func (c Content) ids() (ids []string) {
	if id := c.id(); id != "" {
		return []string{id}
	}
	if c.Type != otlpwire.Array {
		return nil
	}
	for element := range c.Elements() {
		ids = append(ids, Content{element}.id())
	}
	return ids
}

// texts returns a string, or the strings of an array.
func (c Content) texts() (texts []string) {
	if text := c.Str(); text != "" {
		return []string{text}
	}
	if c.Type != otlpwire.Array {
		return nil
	}
	for element := range c.Elements() {
		texts = append(texts, Content{element}.Str())
	}
	return texts
}

// json returns a string as it is, and a structured value as JSON.
func (c Content) json() string {
	if c.Type == otlpwire.Map || c.Type == otlpwire.Array {
		return string(appendPlainJSON(nil, c.Value))
	}
	return c.Str()
}

// count returns a number that is fit for a receipt, or zero.
func (c Content) count() int64 {
	var n int64
	switch {
	case c.Type == otlpwire.Int:
		n = c.Int()
	case c.Type == otlpwire.Double && c.Double() >= 0 && c.Double() < 1<<53:
		n = int64(c.Double())
	case c.Type == otlpwire.String:
		n, _ = strconv.ParseInt(c.Text(), 10, 64)
	}
	return validCount(n)
}

func validCount(n int64) int64 {
	if n < 0 || n >= 1<<53 {
		return 0
	}
	return n
}

func (c Content) isTrue() bool {
	return c.Type == otlpwire.Bool && c.Bool() || strings.EqualFold(c.Str(), "true")
}

func (c Content) isPlaceholder() bool { return IsPlaceholder(c.Str()) }

// IsPlaceholder reports whether text only stands for content that was removed.
func IsPlaceholder(text string) bool { return text == "__REDACTED__" || text == "[REDACTED]" }
