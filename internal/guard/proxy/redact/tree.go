package redact

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A node is a JSON value that keeps its order, its repeated names and the
// spelling of its numbers.
type node struct {
	kind jsontext.Kind
	// name is its name in its parent, if that is an object.
	name string
	// text is the content of a string, or the JSON of another scalar.
	text     string
	children []*node
}

const maxDepth = 200

var errTooDeep = errors.New("it is nested too deeply to be scrubbed")

func parse(data []byte) (*node, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	n, err := readNode(decoder)
	if err != nil {
		return nil, err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("it is not one JSON value")
	}
	return n, nil
}

func readNode(decoder *jsontext.Decoder) (*node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind()}
	if n.kind != '{' && n.kind != '[' {
		n.text = token.String()
		return n, nil
	}
	if decoder.StackDepth() > maxDepth {
		return nil, errTooDeep
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name string
		if n.kind == '{' {
			if token, err = decoder.ReadToken(); err != nil {
				return nil, err
			}
			name = token.String()
		}
		child, err := readNode(decoder)
		if err != nil {
			return nil, err
		}
		child.name, n.children = name, append(n.children, child)
	}
	_, err = decoder.ReadToken()
	return n, err
}

func quote(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // Invalid UTF-8 is replaced.
	return out
}

func (n *node) encode(out []byte) []byte {
	switch n.kind {
	case '"':
		return quote(out, n.text)
	case '{', '[':
		out = append(out, byte(n.kind))
		for i, child := range n.children {
			if i > 0 {
				out = append(out, ',')
			}
			if n.kind == '{' {
				out = append(quote(out, child.name), ':')
			}
			out = child.encode(out)
		}
		return append(out, byte(n.kind)+2) // Each closing bracket is two after its opening one.
	}
	return append(out, n.text...)
}

var absent = new(node)

// get returns the last member with a name, or a node of no kind.
func (n *node) get(name string) *node {
	for _, child := range slices.Backward(n.children) {
		if child.name == name {
			return child
		}
	}
	return absent
}

func (n *node) remove(name string) {
	n.children = slices.DeleteFunc(n.children, func(child *node) bool { return child.name == name })
}

func (n *node) set(child *node) {
	n.remove(child.name)
	n.children = append(n.children, child)
}

func stringNode(name, text string) *node { return &node{kind: '"', name: name, text: text} }

func textBlock(text string) *node {
	return &node{kind: '{', children: []*node{stringNode("type", "text"), stringNode("text", text)}}
}
