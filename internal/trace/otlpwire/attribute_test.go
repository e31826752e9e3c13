package otlpwire

import (
	"strings"
	"testing"
)

// The short cut must say nothing that the general reader does not.
func FuzzStringAttribute(f *testing.F) {
	for _, size := range []int{1, 125, 126, 128, 1000} {
		value := Value{Type: String, data: strings.Repeat("x", size)}
		key, field := string(appendField(nil, 1, "key")), string(appendField(nil, 2, value.encode()))
		for _, data := range []string{key + field, field + key} {
			if _, _, ok := StringAttribute(data); !ok {
				f.Errorf("a string of %d bytes has no short cut", size)
			}
			f.Add(data)
			f.Add(data[:len(data)-1])
			f.Add(data + "\x0a\x01k")
		}
		f.Add(key + string(appendField(nil, 2, value.encode()+"\x10\x01")))
	}
	f.Add("\x0a\x03abc")
	f.Add("\x12\x03\x0a\x01a")
	f.Fuzz(func(t *testing.T, data string) {
		key, text, quick := StringAttribute(data)
		if want, ok := readAttribute(data); quick && (!ok || want != Attribute{key, Value{Type: String, data: text}}) {
			t.Errorf("got %q and %q, want %+v, %v", key, text, want, ok)
		}
	})
}
