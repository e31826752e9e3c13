// Package redact takes sensitive values out of MCP messages, and leaves the names
// of assets and columns, and the type of every value, as they were.
package redact

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil-dev/counterfoil/internal/asset/urn"
	"github.com/counterfoil-dev/counterfoil/internal/base/lazy"
	"github.com/counterfoil-dev/counterfoil/internal/base/set"
)

// Mask stands for a string. A number becomes 0, and true becomes false.
const Mask = "[REDACTED:PII]"

const withheld = "[WITHHELD: binary content cannot be scrubbed]"

// withheldURI is a mask that a client still takes for a URI.
const withheldURI = "redacted:pii"

// Rules say what is sensitive. The zero value redacts nothing.
type Rules struct {
	// Names are of the members and columns whose values go. Case, and anything but
	// letters and digits, is ignored.
	Names []string
	// StructureOnly withholds all that is not known to be structure. Blind does so because
	// what is sensitive is not known.
	StructureOnly, Blind bool
	// Keep names the fields that then pass all the same, and Open the assets whose
	// descriptions do, unless they stand within one that is Withheld. Names holds for both.
	Keep, Open, Withheld []string
	// Columns are those of the assets that the message is about.
	Columns []string
}

// A Check reports whether structured content fits the tool's output schema.
type Check func(structured []byte) bool

// Message scrubs a JSON-RPC message, and returns how many values it removed. If
// none, it returns the same bytes. After an error the message must be withheld.
// The check may be nil.
func (r Rules) Message(data []byte, check Check) (scrubbed []byte, count int, err error) {
	if len(r.Names) == 0 && !r.Blind && !r.StructureOnly {
		return data, 0, nil
	}
	root, err := parse(data)
	if err != nil {
		return nil, 0, err
	}
	s := newScrubber(r)
	s.message(root)
	if len(s.removed) > 0 {
		// A value that was removed in one place can be quoted in another.
		s.echoes = s.replacer()
		s.message(root)
	}
	if s.count == 0 {
		return data, 0, nil
	}
	if result := root.get("result"); result.get("content").kind == '[' {
		s.explain(result, check)
	}
	return root.encode(nil), s.count, nil
}

func (s *scrubber) message(root *node) {
	for _, part := range root.children {
		if part.name == "result" || part.name == "params" || part.name == "error" {
			s.protocol(part)
		}
	}
}

// Members of the protocol's own objects: those that hold more of the protocol,
// and those that a client needs unchanged.
var (
	protocolParts = set.Of("content", "contents", "resource", "messages", "result", "error", "task", "tasks", "inputRequests", "params", "_meta")
	protocolWords = set.Of("type", "mimeType", "role", "isError", "resultType", "code", "level", "method", "mode", "progress", "total", "progressToken",
		"requestId", "requestState", "nextCursor", "taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "ttlMs", "pollInterval", "pollIntervalMs",
		"cacheScope", "annotations", "requestedSchema", "maxTokens", "traceparent", "tracestate", "baggage")
	traceWords = set.Of("progressToken", "traceparent", "tracestate")
)

func (s *scrubber) protocol(n *node) {
	if n.kind != '{' && n.kind != '[' {
		s.data(n)
		return
	}
	if kind := n.get("type").text; kind == "image" || kind == "audio" || n.get("resource").get("blob") != absent {
		s.count++
		n.children = textBlock(withheld).children
		return
	}
	if n.get("text").text == withheld && len(n.children) == 2 {
		return
	}
	for _, child := range n.children {
		switch {
		case s.strict && n.name == "_meta" && !traceWords[child.name] && !strings.HasPrefix(child.name, "io.modelcontextprotocol/"):
			s.structure(child, place{})
		case n.kind == '[' || protocolParts[child.name]:
			s.protocol(child)
		case child.name == "blob" && child.text != "":
			s.count++
			child.text = ""
		case child.name == "cacheScope":
			child.text, child.kind = "private", '"'
		case protocolWords[child.name], strings.HasPrefix(child.name, "io.modelcontextprotocol/"):
		case child.name == "uri" && child.kind == '"' && s.strict:
			if child.text != withheldURI && !isReference(child.text) {
				s.count++
				child.text = withheldURI
			}
		case child.name == "uri" && child.kind == '"':
			child.text = s.patterns(child.text)
		case child.name != "text" && child.name != "message" && child.name != "data" && s.sensitive(child.name):
			s.mask(child)
		default:
			s.data(child)
		}
	}
}

// data scrubs a value that the protocol carries.
func (s *scrubber) data(n *node) {
	if s.strict {
		s.structure(n, topPlace)
	} else {
		s.value(n, false)
	}
}

// explain tells the agent what happened to a tool's result.
func (s *scrubber) explain(result *node, check Check) {
	note := fmt.Sprintf("Counterfoil redacted %d sensitive values in this reply.", s.count)
	if s.count == 1 {
		note = "Counterfoil redacted 1 sensitive value in this reply."
	}
	if s.blind {
		note += " It could not learn from the catalog which columns are sensitive, so it kept only the reply's structure."
	} else if s.strict {
		note += " Of a sensitive asset it shows only structure, such as names, types, labels and counts."
	}
	structured := result.get("structuredContent")
	if check != nil && structured != absent && result.get("isError").kind != 't' && !check(structured.encode(nil)) {
		// Only an error may lack the content that the tool's schema promises.
		result.remove("structuredContent")
		result.set(&node{kind: 't', name: "isError", text: "true"})
		note += " The call was made, but its structured content is withheld, because once redacted it would not fit the tool's output schema."
	}
	content := result.get("content")
	content.children = append(content.children, textBlock(note))
	meta := result.get("_meta")
	if meta.kind != '{' {
		meta = &node{kind: '{', name: "_meta"}
		result.set(meta)
	}
	meta.set(&node{kind: '0', name: "dev.counterfoil/redacted", text: fmt.Sprint(s.count)})
}

var urnPattern = lazy.Regexp(`urn:li:[a-zA-Z]+:(?:\((?:[^()"\\\n]|\((?:[^()"\\\n]|\([^()"\\\n]*\))*\))*\)|[^\s"'\\,()\[\]{}<>]+)`)

// Assets returns the sorted URNs that a message names anywhere. A column stands
// for its dataset.
func Assets(data []byte) []string {
	found := map[string]bool{}
	add := func(text string) {
		for _, name := range urnPattern.FindAllString(text, -1) {
			parsed, err := urn.Parse(name)
			if err != nil {
				continue
			}
			if parsed.Type == "schemaField" {
				name = parsed.Parts[0]
			}
			found[name] = true
		}
	}
	var walk func(data []byte, depth int) bool
	var visit func(n *node, depth int)
	walk = func(data []byte, depth int) bool {
		root, err := parse(data)
		if err != nil {
			return false
		}
		visit(root, depth)
		return true
	}
	visit = func(n *node, depth int) {
		for _, text := range []string{n.name, n.text} {
			if strings.Contains(text, "urn:li:") && (depth == maxNesting || !holdsJSON(text) || !walk([]byte(text), depth+1)) {
				add(text)
			}
		}
		for _, child := range n.children {
			visit(child, depth)
		}
	}
	if bytes.Contains(data, []byte("urn:li:")) && !walk(data, 0) {
		add(string(data))
	}
	return slices.Sorted(maps.Keys(found))
}
