package strictjson

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// isCanonical reports whether data is certainly strict and canonical. It gives
// up on rare forms (\u escapes, names beyond ASCII, long integers), so false
// only means that the full parser must decide.
func isCanonical(data []byte) bool {
	return scanValue(data, 0, 0) == len(data)
}

// Each scan function returns the index after the value at i, or giveUp.
const giveUp = -1

func scanValue(data []byte, i, depth int) int {
	if i >= len(data) {
		return giveUp
	}
	switch data[i] {
	case '"':
		return scanString(data, i)
	case '{':
		return scanObject(data, i, depth+1)
	case '[':
		return scanArray(data, i, depth+1)
	case 't', 'f', 'n':
		for _, word := range [...]string{"true", "false", "null"} {
			if bytes.HasPrefix(data[i:], []byte(word)) {
				return i + len(word)
			}
		}
		return giveUp
	case '0':
		return i + 1
	case '-':
		i++
	}
	start := i
	for i < len(data) && data[i]-'0' < 10 {
		i++
	}
	if i == start || i-start > 15 || data[start] == '0' {
		return giveUp
	}
	return i
}

func scanObject(data []byte, i, depth int) int {
	if depth > MaxDepth || i+1 >= len(data) {
		return giveUp
	}
	if data[i+1] == '}' {
		return i + 2
	}
	var previous []byte
	for {
		i++
		if i >= len(data) || data[i] != '"' {
			return giveUp
		}
		end := plainEnd(data, i+1)
		if end+1 >= len(data) || data[end] != '"' || data[end+1] != ':' {
			return giveUp
		}
		// Names that ascend are in order and cannot repeat.
		name := data[i+1 : end]
		if !ascend(previous, name) {
			return giveUp
		}
		previous = name
		i = scanValue(data, end+2, depth)
		if i == giveUp || i >= len(data) {
			return giveUp
		}
		if data[i] == '}' {
			return i + 1
		} else if data[i] != ',' {
			return giveUp
		}
	}
}

// ascend reports whether a sorts before b. The first letters nearly always tell.
func ascend(a, b []byte) bool {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return a[i] < b[i]
		}
	}
	return len(a) < len(b)
}

func scanArray(data []byte, i, depth int) int {
	if depth > MaxDepth || i+1 >= len(data) {
		return giveUp
	}
	if data[i+1] == ']' {
		return i + 2
	}
	for {
		i = scanValue(data, i+1, depth)
		if i == giveUp || i >= len(data) {
			return giveUp
		}
		if data[i] == ']' {
			return i + 1
		} else if data[i] != ',' {
			return giveUp
		}
	}
}

func scanString(data []byte, i int) int {
	for i = plainEnd(data, i+1); i < len(data); i = plainEnd(data, i) {
		switch c := data[i]; {
		case c == '"':
			return i + 1
		case c == '\\' && i+1 < len(data) && bytes.IndexByte([]byte(`"\bfnrt`), data[i+1]) >= 0:
			i += 2
		default:
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return giveUp
			}
			i += size
		}
	}
	return giveUp
}

// IsPlain reports whether s is ASCII that needs no escape, as nearly all names and
// ids are.
func IsPlain(s string) bool { return plainEnd([]byte(s), 0) == len(s) }

// ones repeats a byte eight times, when multiplied with it.
const ones = 0x0101010101010101

// plainEnd returns the index of the first quote, backslash, control character
// or non-ASCII byte from i on, or len(data). It tests eight bytes at a time: a
// subtraction sets the high bit of the first byte that is too small for it.
func plainEnd(data []byte, i int) int {
	for ; i+8 <= len(data); i += 8 {
		w := binary.LittleEndian.Uint64(data[i:])
		if hits := (w | (w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) & (0x80 * ones); hits != 0 {
			return i + bits.TrailingZeros64(hits)/8
		}
	}
	for i < len(data) && isPlainByte[data[i]] {
		i++
	}
	return i
}

var isPlainByte = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()
