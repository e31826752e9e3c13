// Package otlpwire reads OTLP protobuf in place. Most of a trace is only hashed
// or skipped, so building pdata's tree for it would cost more than all the rest
// of compiling. Every string that it returns is a slice of its input.
package otlpwire

import "google.golang.org/protobuf/encoding/protowire"

// Tags of length-delimited, varint and fixed-width fields, by field number.
const (
	delimited = uint64(protowire.BytesType)
	varint    = uint64(protowire.VarintType)
	fixed32   = uint64(protowire.Fixed32Type)
	fixed64   = uint64(protowire.Fixed64Type)
)

// fields steps through a message.
type fields struct {
	rest string
	// tag is the field's number << 3 | its wire type. Its value is in data if
	// it is length-delimited, and otherwise in number.
	tag, number uint64
	data        string
	malformed   bool
}

func (f *fields) next() bool {
	s := f.rest
	if s == "" {
		return false
	}
	// Most fields are short and length-delimited.
	if len(s) > 1 && uint64(s[0]&0x87) == delimited && s[1] < 0x80 && int(s[1])+2 <= len(s) {
		end := 2 + int(s[1])
		f.tag = uint64(s[0])
		f.data = s[2:end]
		f.rest = s[end:]
		return !f.malformed
	}
	f.tag = f.varint()
	switch f.tag & 7 {
	case delimited:
		f.data = f.take(f.varint())
	case varint:
		f.number = f.varint()
	case fixed32:
		f.number = littleEndian(f.take(4))
	case fixed64:
		f.number = littleEndian(f.take(8))
	default:
		f.fail()
	}
	return !f.malformed
}

func (f *fields) fail() { f.rest, f.malformed = "", true }

// require fails the message unless a part of it was well formed.
func (f *fields) require(ok bool) {
	if !ok {
		f.fail()
	}
}

func (f *fields) varint() (n uint64) {
	for i := 0; i < len(f.rest) && i < 10; i++ {
		n |= uint64(f.rest[i]&0x7f) << (7 * i)
		if f.rest[i] < 0x80 {
			f.rest = f.rest[i+1:]
			return n
		}
	}
	f.fail()
	return 0
}

func (f *fields) take(n uint64) (taken string) {
	if n > uint64(len(f.rest)) {
		f.fail()
		return ""
	}
	taken, f.rest = f.rest[:n], f.rest[n:]
	return taken
}

func littleEndian(s string) (n uint64) {
	for i := range len(s) {
		n |= uint64(s[i]) << (8 * i)
	}
	return n
}

func appendField(dst []byte, number protowire.Number, data string) []byte {
	return protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), data)
}
