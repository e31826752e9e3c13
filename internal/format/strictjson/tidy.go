package strictjson

import (
	"bytes"
	"slices"
)

// tidy returns the canonical form of JSON that differs from it only in white space
// and in the order of members. Like [isCanonical] it gives up on rare forms and on
// all that is malformed, and then returns nil.
func tidy(data []byte) []byte {
	t := tidier{in: data, out: make([]byte, 0, len(data)), members: make([]member, 0, 32)}
	if t.value(t.skipSpace(0), 0) != len(data) {
		return nil
	}
	return t.out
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
type member struct{ start, nameEnd, end int }

func (t *tidier) skipSpace(i int) int {
	in := t.in
	for i < len(in) && in[i] <= ' ' && (in[i] == ' ' || in[i] == '\n' || in[i] == '\t' || in[i] == '\r') {
		i++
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
	m := member{start: len(t.out), nameEnd: len(t.out) + end - i}
	t.out = append(t.out, t.in[i:end+1]...)
	i = t.value(t.punctuation(t.skipSpace(end+1), ':'), depth)
	m.end = len(t.out)
	t.members = append(t.members, m)
	return i
}

func (t *tidier) name(m member) []byte { return t.out[m.start+1 : m.nameEnd] }

// inOrder reports whether names ascend, so that none is repeated either.
func (t *tidier) inOrder(members []member) bool {
	for i := 1; i < len(members); i++ {
		if !ascend(t.name(members[i-1]), t.name(members[i])) {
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
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(t.name(a), t.name(b)) })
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
