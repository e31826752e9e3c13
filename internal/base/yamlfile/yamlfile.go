// Package yamlfile reads YAML that people write, so that every mistake is
// reported with its file and line.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
)

// A Node is a value with its place. The zero Node is one that was left out.
type Node struct {
	file string
	yaml *yaml.Node
}

// Parse reads the one document in data. JSON is YAML too.
func Parse(file string, data []byte) (Node, error) {
	text, err := textfile.Text(data)
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", file, err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, second yaml.Node
	err = decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return Node{}, fmt.Errorf("%s: the file is empty", file)
	}
	if err != nil {
		return Node{}, syntaxError(file, err)
	}
	switch err := decoder.Decode(&second); {
	case errors.Is(err, io.EOF):
	case err != nil:
		return Node{}, syntaxError(file, err)
	case second.Content[0].Tag != "!!null":
		return Node{}, Node{file, &second}.Errorf("a second YAML document starts here; put it in a file of its own")
	}
	return Node{file: file}.child(document.Content[0]), nil
}

func syntaxError(file string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ") + `; indent with spaces, and put text in quotes if it starts with ! or { or holds ": "`
	if rest, ok := strings.CutPrefix(cause, "line "); ok {
		return fmt.Errorf("%s:%s", file, rest)
	}
	return fmt.Errorf("%s:1: %s", file, cause)
}

func (n Node) child(node *yaml.Node) Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return Node{n.file, node}
}

// Size returns about how many bytes the node has once its aliases are expanded. It stops
// counting beyond limit.
func (n Node) Size(limit int) (size int) {
	for waiting := []*yaml.Node{n.yaml}; len(waiting) > 0 && size <= limit; {
		node := n.child(waiting[len(waiting)-1]).yaml
		size += len(node.Value) + len(node.Content)
		waiting = append(waiting[:len(waiting)-1], node.Content...)
	}
	return size
}

// Given reports whether the node is in the file and has a value.
func (n Node) Given() bool { return n.yaml != nil && n.yaml.Tag != "!!null" }

// Place returns the file and the line.
func (n Node) Place() string {
	if n.yaml == nil {
		return n.file
	}
	return fmt.Sprintf("%s:%d", n.file, n.yaml.Line)
}

// Below returns the place of a line, from 1, in a text that spans several.
func (n Node) Below(line int) Node {
	if n.yaml.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 {
		return n
	}
	return Node{n.file, &yaml.Node{Line: n.yaml.Line + line}}
}

// Errorf returns an error that starts with the node's place.
func (n Node) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", n.Place(), fmt.Errorf(format, args...))
}

// Items returns the elements of a list. What names it in an error.
func (n Node) Items(what string) (items []Node, err error) {
	if !n.Given() {
		return nil, nil
	}
	if n.yaml.Kind != yaml.SequenceNode {
		return nil, n.Errorf("%s must be a list, with a - before each entry", what)
	}
	for _, item := range n.yaml.Content {
		items = append(items, n.child(item))
	}
	return items, nil
}

// Each calls visit for the members of a mapping, in order.
func (n Node) Each(what string, visit func(name string, key, value Node) error) error {
	if !n.Given() {
		return nil
	}
	if n.yaml.Kind != yaml.MappingNode {
		return n.Errorf("%s must be lines of the form name: value", what)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.yaml.Content, 2) {
		key := n.child(pair[0])
		name := key.yaml.Value
		if seen[name] {
			return key.Errorf("%.80q is given twice", name)
		}
		seen[name] = true
		if err := visit(name, key, n.child(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// Fields decodes a mapping into the pointers in fields, and refuses other names.
func (n Node) Fields(what string, fields map[string]any) error {
	return n.Each(what, func(name string, key, value Node) error {
		field, known := fields[name]
		if !known {
			return key.Errorf("%s has no %.80q; it can have %s", what, name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
		return value.Decode(name, field)
	})
}

// Decode sets what out points to, which may be a Node. One value will do for a list.
func (n Node) Decode(what string, out any) error {
	if node, ok := out.(*Node); ok {
		*node = n
		return nil
	}
	if !n.Given() {
		return nil
	}
	if n.yaml.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.yaml.Tag, "!!") {
		// YAML takes !asset.exists for a tag, and would drop it without a word.
		return n.Errorf("%s starts with !, so it must be in quotes", what)
	}
	if list, ok := out.(*[]string); ok && n.yaml.Kind == yaml.ScalarNode {
		*list = []string{n.yaml.Value}
		return nil
	}
	if n.yaml.Decode(out) != nil {
		return n.Errorf("%s must be %s", what, expected(out))
	}
	return nil
}

func expected(out any) string {
	switch out.(type) {
	case *string:
		return "text; put it in quotes if it starts with [ or {"
	case *bool:
		return "true or false"
	case *int, *int64:
		return "a whole number"
	case *[]string:
		return "a list such as [a, b]"
	}
	return "lines of the form name: value"
}
