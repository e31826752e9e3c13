package packed

import (
	"bytes"
	"slices"
	"sync"
)

// An index finds the vocabulary's entries by their text.
type index struct {
	// phrases are sorted.
	phrases []phrase
	// starts says which bytes a phrase can start with.
	starts [256]bool
	words  map[string]byte
}

type phrase struct {
	text []byte
	code byte
	// shorter is the longest other phrase that this one starts with.
	shorter *phrase
}

var vocabulary = sync.OnceValue(func() *index {
	x := &index{words: map[string]byte{}}
	for i, word := range words {
		x.words[word] = byte(i)
	}
	for i, text := range phrases {
		x.phrases = append(x.phrases, phrase{text: []byte(text), code: codePhrase + byte(i)})
		x.starts[text[0]] = true
	}
	slices.SortFunc(x.phrases, func(a, b phrase) int { return bytes.Compare(a.text, b.text) })
	for i := 1; i < len(x.phrases); i++ {
		x.phrases[i].shorter = x.phrases[i-1].startOf(x.phrases[i].text)
	}
	return x
})

// longestPhrase returns the longest phrase that a text starts with, or nil. That is
// the last one that sorts before the text, or one that the last one starts with.
func (x *index) longestPhrase(text []byte) *phrase {
	if !x.starts[text[0]] {
		return nil
	}
	i, found := slices.BinarySearchFunc(x.phrases, text, func(p phrase, text []byte) int { return bytes.Compare(p.text, text) })
	switch {
	case found:
		return &x.phrases[i]
	case i == 0:
		return nil
	}
	return x.phrases[i-1].startOf(text)
}

func (p *phrase) startOf(text []byte) *phrase {
	for p != nil && !bytes.HasPrefix(text, p.text) {
		p = p.shorter
	}
	return p
}
