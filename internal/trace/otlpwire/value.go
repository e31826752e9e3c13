package otlpwire

import (
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Type is the kind of a value, numbered like the fields of AnyValue.
type Type uint8

// The types of value.
const (
	Empty Type = iota
	String
	Bool
	Int
	Double
	Array
	Map
	Bytes
)

// A Value is an AnyValue. The zero Value is empty, as an absent one is.
type Value struct {
	Type Type
	// data is a string, bytes, or the encoded elements of an array or a map.
	data   string
	number uint64
}

// Text returns a string or bytes.
func (v Value) Text() string { return v.data }

// Bool returns a boolean.
func (v Value) Bool() bool { return v.number != 0 }

// Int returns an integer.
func (v Value) Int() int64 { return int64(v.number) }

// Double returns a floating-point number.
func (v Value) Double() float64 { return math.Float64frombits(v.number) }

// Elements yields the elements of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for f := (fields{rest: v.data}); v.Type == Array && f.next(); {
			if f.tag == 1<<3|delimited {
				if element, _ := readValue(f.data); !yield(element) {
					return
				}
			}
		}
	}
}

// Members returns the members of a map.
func (v Value) Members() (members Attributes) {
	for f := (fields{rest: v.data}); v.Type == Map && f.next(); {
		if f.tag == 1<<3|delimited {
			member, _ := readAttribute(f.data)
			members = append(members, member)
		}
	}
	return members
}

// An Attribute is a KeyValue.
type Attribute struct {
	Key   string
	Value Value
}

// Attributes are in the order in which they were sent.
type Attributes []Attribute

// Get returns the first value with a key.
func (a Attributes) Get(key string) Value {
	for i := range a {
		if a[i].Key == key {
			return a[i].Value
		}
	}
	return Value{}
}

func readValue(data string) (v Value, ok bool) {
	f := fields{rest: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited, 5<<3 | delimited, 6<<3 | delimited, 7<<3 | delimited:
			v = Value{Type: Type(f.tag >> 3), data: f.data}
		case 2<<3 | varint, 3<<3 | varint, 4<<3 | fixed64:
			v = Value{Type: Type(f.tag >> 3), number: f.number}
		}
	}
	return v, !f.malformed
}

// StringAttribute splits a KeyValue that is just a key and a string, as most are.
// It may report false for one that is written in a rare way.
func StringAttribute[T string | []byte](data T) (key, text T, ok bool) {
	// The SDKs write the key first, and the Collector the value.
	keyStart, keyEnd := fieldAt(data, 0, 1)
	valueStart, valueEnd := fieldAt(data, keyEnd, 2)
	if keyEnd == 0 {
		keyStart, keyEnd = fieldAt(data, valueEnd, 1)
	}
	textStart, textEnd := fieldAt(data, valueStart, 1)
	if keyEnd == 0 || valueEnd == 0 || max(keyEnd, valueEnd) != len(data) || textEnd != valueEnd {
		return key, text, false
	}
	return data[keyStart:keyEnd], data[textStart:textEnd], true
}

// fieldAt returns the bounds of a length-delimited field of under 16 KiB, or zeros.
// Its end may be past that of the data.
func fieldAt[T string | []byte](data T, i int, number byte) (start, end int) {
	switch {
	case i+2 >= len(data) || data[i] != number<<3|byte(delimited):
		return 0, 0
	case data[i+1] < 0x80:
		return i + 2, i + 2 + int(data[i+1])
	case data[i+2] < 0x80:
		return i + 3, i + 3 + int(data[i+1]&0x7f) + int(data[i+2])<<7
	}
	return 0, 0
}

func readAttribute(data string) (a Attribute, ok bool) {
	f := fields{rest: data}
	for f.next() {
		switch {
		case f.tag == 1<<3|delimited:
			a.Key = f.data
		case f.tag == 2<<3|delimited && f.data != "":
			a.Value, ok = readValue(f.data)
			f.require(ok)
		}
	}
	return a, !f.malformed
}

// maxDepth bounds the recursion of whoever walks a value.
const maxDepth = 100

// wellFormed checks a value's elements, so that reading them later cannot fail.
func wellFormed(v Value, depth int) bool {
	if v.Type != Array && v.Type != Map {
		return true
	}
	f := fields{rest: v.data}
	for f.require(depth < maxDepth); f.next(); {
		if f.tag != 1<<3|delimited {
			continue
		}
		var member Attribute
		var ok bool
		if v.Type == Array {
			member.Value, ok = readValue(f.data)
		} else {
			member, ok = readAttribute(f.data)
		}
		f.require(ok && wellFormed(member.Value, depth+1))
	}
	return !f.malformed
}

// NewString returns a string.
func NewString(text string) Value { return Value{Type: String, data: text} }

// NewArray returns an array of values.
func NewArray(elements []Value) Value {
	var data []byte
	for _, element := range elements {
		data = appendField(data, 1, element.encode())
	}
	return Value{Type: Array, data: string(data)}
}

// NewMap returns a map of attributes.
func NewMap(members Attributes) Value {
	var data, member []byte
	for _, m := range members {
		member = appendField(appendField(member[:0], 1, m.Key), 2, m.Value.encode())
		data = appendField(data, 1, string(member))
	}
	return Value{Type: Map, data: string(data)}
}

func (v Value) encode() string {
	number := protowire.Number(v.Type)
	switch v.Type {
	case Empty:
		return ""
	case Bool, Int:
		return string(protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), v.number))
	case Double:
		return string(protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), v.number))
	}
	return string(appendField(nil, number, v.data))
}
