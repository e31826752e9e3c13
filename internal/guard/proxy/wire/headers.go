package wire

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// The headers of streamable HTTP.
const (
	SessionHeader = "Mcp-Session-Id"
	VersionHeader = "Mcp-Protocol-Version"
	methodHeader  = "Mcp-Method"
	nameHeader    = "Mcp-Name"
	paramPrefix   = "Mcp-Param-"
)

// name returns what Mcp-Name mirrors.
func (m *Message) name() string {
	if m.Method == "resources/read" {
		return m.Params.Text("uri")
	}
	if strings.HasPrefix(m.Method, "tasks/") {
		return m.Params.Text("taskId")
	}
	return m.Params.Text("name")
}

func encodeHeader(value string) string {
	if value == strings.TrimSpace(value) && !strings.HasPrefix(value, "=?base64?") && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return value
	}
	return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(value)) + "?="
}

func decodeHeader(value string) string {
	if encoded, ok := strings.CutPrefix(value, "=?base64?"); ok {
		if plain, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")); err == nil {
			return string(plain)
		}
	}
	return value
}

// TakeHeaders refuses headers that disagree with the body, and keeps those that
// may go on to the server. Credentials and cookies are not among them.
func (m *Message) TakeHeaders(header http.Header) *Fault {
	mirrored := map[string]string{methodHeader: m.Method, nameHeader: m.name()}
	if version := m.Version(); version != "" {
		mirrored[VersionHeader] = version
	}
	for name, body := range mirrored {
		for _, value := range header.Values(name) {
			if decodeHeader(value) != body {
				return &Fault{Code: HeaderMismatch, Reason: "the header " + name + " disagrees with the body", ID: m.ID}
			}
		}
	}
	m.Header = http.Header{}
	for name, values := range header {
		if name == VersionHeader || name == "Traceparent" || name == "Tracestate" || name == "Baggage" {
			m.Header[name] = values
		}
	}
	return nil
}

// MirrorArguments adds the headers that a tool's input schema asks for. They are
// made from the arguments that were judged, and never taken from the client.
func (m *Message) MirrorArguments(schema jsontext.Value) {
	if m.Header == nil {
		m.Header = http.Header{}
	}
	mirror(m.Header, ObjectOf(schema), m.Params.Object("arguments"))
}

func mirror(header http.Header, schema, arguments Object) {
	properties := schema.Object("properties")
	for name, value := range arguments {
		property := properties.Object(name)
		switch suffix := property.Text("x-mcp-header"); {
		case property == nil:
		case value.Kind() == '{':
			mirror(header, property, ObjectOf(value))
		case suffix == "" || value.Kind() == 'n' || value.Kind() == '[':
		case value.Kind() == '"':
			header.Set(paramPrefix+suffix, encodeHeader(arguments.Text(name)))
		default:
			header.Set(paramPrefix+suffix, string(value))
		}
	}
}
