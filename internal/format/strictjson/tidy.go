package strictjson

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"
)

var tidiers = sync.Pool{New: func() any { return new(tidier) }}

// tidy returns the canonical form of JSON that differs from it only in white space
// and in the order of members. Like [isCanonical] it gives up on rare forms and on
// all that is malformed, and then returns nil.
func tidy(data []byte) []byte {
	t := tidiers.Get().(*tidier)
	defer tidiers.Put(t)
	t.in, t.out, t.members = data, t.out[:0], t.members[:0]
	end := t.value(t.skipSpace(0), 0)
	t.in = nil
	if end != len(data) {
		return nil
	}
	return bytes.Clone(t.out)
}

// A tidier's methods copy what starts at i. They return the index of the next
// token, or giveUp.
type tidier struct {
	in, out []byte
	// members are those of the objects that are still open, innermost last.
	members []member
	scratch []byte
}

// A member is a place in the output. Its name is what lies between start and
// nameEnd, after the opening quote.
type member struct {
	// initials are the first eight bytes of the name, which nearly always give its order.
	initials            uint64
	start, nameEnd, end int
}

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

func (t *tidier) skipSpace(i int) int {
	in := t.in
	for i < len(in) && isSpace[in[i]] {
		i++
		// Indentation is passed in one step.
		if i+8 <= len(in) {
			i += bits.TrailingZeros64(binary.LittleEndian.Uint64(in[i:])^' '*ones) / 8
		}
	}
	return i
}

func (t *tidier) is(i int, c byte) bool { return i != giveUp && i < len(t.in) && t.in[i] == c }

func (t *tidier) punctuation(i int, c byte) int {
	if !t.is(i, c) {
		return giveUp
	}
	t.out = append(t.out, c)
	return t.skipSpace(i + 1)
}

func (t *tidier) value(i, depth int) int {
	switch {
	case i == giveUp:
		return giveUp
	case t.is(i, '{'):
		return t.object(i, depth+1)
	case t.is(i, '['):
		return t.array(i, depth+1)
	}
	end := scanValue(t.in, i, depth)
	if end == giveUp {
		return giveUp
	}
	t.out = append(t.out, t.in[i:end]...)
	return t.skipSpace(end)
}

func (t *tidier) array(i, depth int) int {
	if depth > MaxDepth {
		return giveUp
	}
	i = t.punctuation(i, '[')
	if !t.is(i, ']') {
		for i = t.value(i, depth); t.is(i, ','); {
			i = t.value(t.punctuation(i, ','), depth)
		}
	}
	return t.punctuation(i, ']')
}

func (t *tidier) object(i, depth int) int {
	if depth > MaxDepth {
		return giveUp
	}
	first := len(t.members)
	i = t.punctuation(i, '{')
	if !t.is(i, '}') {
		for i = t.member(i, depth); t.is(i, ','); {
			i = t.member(t.punctuation(i, ','), depth)
		}
	}
	if i == giveUp || !t.sort(t.members[first:]) {
		return giveUp
	}
	t.members = t.members[:first]
	return t.punctuation(i, '}')
}

func (t *tidier) member(i, depth int) int {
	if !t.is(i, '"') {
		return giveUp
	}
	end := plainEnd(t.in, i+1)
	if !t.is(end, '"') {
		return giveUp
	}
	m := member{initials: initials(t.in[i+1:], end-i-1), start: len(t.out), nameEnd: len(t.out) + end - i}
	colon := t.skipSpace(end + 1)
	if !t.is(colon, ':') {
		return giveUp
	}
	t.out = append(append(t.out, t.in[i:end+1]...), ':')
	i = t.value(t.skipSpace(colon+1), depth)
	m.end = len(t.out)
	t.members = append(t.members, m)
	return i
}

// initials reads the first n bytes of text, or eight of them, as a number that sorts as they do.
func initials(text []byte, n int) uint64 {
	if len(text) < 8 {
		var padded [8]byte
		copy(padded[:], text)
		text = padded[:]
	}
	return binary.BigEndian.Uint64(text) &^ (uint64(math.MaxUint64) >> (8 * uint(n)))
}

func (t *tidier) compare(a, b member) int {
	if a.initials != b.initials {
		return cmp.Compare(a.initials, b.initials)
	}
	return bytes.Compare(t.out[a.start+1:a.nameEnd], t.out[b.start+1:b.nameEnd])
}

// inOrder reports whether names ascend, so that none is repeated either.
func (t *tidier) inOrder(members []member) bool {
	for i := 1; i < len(members); i++ {
		if members[i-1].initials >= members[i].initials && t.compare(members[i-1], members[i]) >= 0 {
			return false
		}
	}
	return true
}

// sort puts the members that end the output in order, unless a name is repeated.
func (t *tidier) sort(members []member) (ok bool) {
	if t.inOrder(members) {
		return true
	}
	start := members[0].start
	slices.SortFunc(members, t.compare)
	if !t.inOrder(members) {
		return false
	}
	sorted := slices.Grow(t.scratch[:0], len(t.out)-start+len(","))
	for _, m := range members {
		sorted = append(append(sorted, t.out[m.start:m.end]...), ',')
	}
	copy(t.out[start:], sorted) // all but the last comma
	t.scratch = sorted
	return true
}
