// Package statement reads and writes what the four kinds of receipt other than a
// run state: verdicts, campaigns, approvals and outcomes.
//
// Anyone can sign anything, so a reader never fails. A member of the wrong form is
// left at its zero value and named in Malformed. Another kind of receipt reads as
// the zero statement.
package statement

import (
	"cmp"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/format/strictjson"
)

// Members turns a struct or a map into the extra members of a header or an item.
func Members(value any) map[string][]byte {
	data, err := json.Marshal(value)
	if err := cmp.Or(err, (*jsontext.Value)(&data).Canonicalize()); err != nil {
		panic(fmt.Sprintf("statement: %T has no canonical form: %v", value, err))
	}
	members := map[string][]byte{}
	for name, member := range strictjson.Value(data).Members() {
		members[name.Text()] = member
	}
	return members
}

// Convert returns names as another type of string.
func Convert[To, From ~string](names []From) (converted []To) {
	for _, name := range names {
		converted = append(converted, To(name))
	}
	return converted
}

// A reader takes members one by one, and notes those of the wrong form.
type reader struct {
	members   map[string][]byte
	malformed []string
}

func readerOf(h *dbom.Header, kind string) *reader {
	if h.Kind != kind {
		return new(reader)
	}
	return &reader{members: h.Extra}
}

func (r *reader) has(name string) bool { return r.members[name] != nil }

func read[T any](r *reader, name string, parse func(strictjson.Value) (T, bool)) (value T) {
	if !r.has(name) {
		return value
	}
	parsed, ok := parse(r.members[name])
	if !ok {
		r.malformed = append(r.malformed, name)
		return value
	}
	return parsed
}

func (r *reader) text(name string) string {
	return read(r, name, func(v strictjson.Value) (string, bool) { return v.Text(), v.IsString() })
}

func (r *reader) texts(name string) []string { return read(r, name, strictjson.Value.Texts) }

func (r *reader) time(name string) time.Time { return read(r, name, strictjson.Value.Time) }

// decode is for members on which no verdict of a verifier depends.
func decode[T any](r *reader, name string) T {
	return read(r, name, func(v strictjson.Value) (value T, ok bool) {
		err := json.Unmarshal(v, &value)
		return value, err == nil
	})
}

func (r *reader) number(name string) *int {
	return read(r, name, func(v strictjson.Value) (*int, bool) {
		n, ok := v.Int()
		return new(int(n)), ok
	})
}

// count reads a number of people, which is at least 1.
func (r *reader) count(name string) int {
	return read(r, name, func(v strictjson.Value) (int, bool) {
		n, ok := v.Int()
		return int(n), ok && n > 0
	})
}
