// Package wire reads MCP's messages and carries them to and from a server, as
// the bytes that they came in. It knows both eras of the protocol and translates
// neither.
package wire

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The methods that the proxy looks into.
const (
	CallTool   = "tools/call"
	ListTools  = "tools/list"
	Initialize = "initialize"
	Cancelled  = "notifications/cancelled"
)

// stateless is the first version with no handshake. Versions sort as text.
const stateless = "2026-07-28"

const versionKey = "io.modelcontextprotocol/protocolVersion"

// maxToolName is the protocol's limit. A name goes into plans and receipts in clear.
const maxToolName = 128

// The codes of errors.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	NoSuchMethod   = -32601
	InvalidParams  = -32602
	InternalError  = -32603
	HeaderMismatch = -32020
)

// An Object holds members by their exact names.
type Object map[string]jsontext.Value

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decode returns the zero T for a value of another kind.
func decode[T any](value jsontext.Value, kind jsontext.Kind) (decoded T) {
	if value.Kind() == kind {
		_ = json.Unmarshal(value, &decoded, lenient) // Values come from messages that were checked.
	}
	return decoded
}

// ObjectOf returns the members of a value, and none if it is not an object.
func ObjectOf(value jsontext.Value) Object { return decode[Object](value, '{') }

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return decode[string](o[name], '"') }

// True reports whether a member is true.
func (o Object) True(name string) bool { return o[name].Kind() == 't' }

// Object returns the members of a member.
func (o Object) Object(name string) Object { return ObjectOf(o[name]) }

// List returns the elements of a member.
func (o Object) List(name string) []jsontext.Value { return decode[[]jsontext.Value](o[name], '[') }

// A Message is a request, a notification or a response.
type Message struct {
	Raw []byte
	// ID is nil for a notification, and for an error that answers no request.
	ID            jsontext.Value
	Method        string
	Params        Object
	Result, Error jsontext.Value

	// Header goes with a request to a server on HTTP.
	Header http.Header
	// Status is that of the HTTP response which brought the message, or 0.
	Status int
	// During is the key of the request on whose stream it came, if that is known.
	During string
}

// IsRequest reports whether the message must be answered.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Meta returns the members of params._meta.
func (m *Message) Meta() Object { return m.Params.Object("_meta") }

// Version returns the version that a request of the stateless era declares.
func (m *Message) Version() string { return m.Meta().Text(versionKey) }

// Key tells ids apart as a peer would: 1 is 1.0 and is not "1". It is empty for
// what cannot be an id.
func Key(id jsontext.Value) string {
	switch id.Kind() {
	case '"':
		return "s" + decode[string](id, '"')
	case '0':
		// Peers that read numbers as floats confuse neighbours above 2^53.
		if n, err := strconv.ParseFloat(string(id), 64); err == nil {
			return "n" + strconv.FormatFloat(cmp.Or(n, 0), 'f', -1, 64)
		}
	}
	return ""
}

// A Fault is why a message is refused. It quotes nothing of the message.
type Fault struct {
	Code   int
	Reason string
	// ID is the message's, if that is beyond doubt.
	ID jsontext.Value
	// Quiet is set for a notification or a response, which is never answered.
	Quiet bool
}

func (f *Fault) Error() string { return f.Reason }

// Response returns the error to send.
func (f *Fault) Response() *Message { return Failure(f.ID, f.Code, f.Reason) }

// Parse reads a client's message, and refuses any that two programs could read
// differently.
func Parse(data []byte) (*Message, *Fault) {
	m, fault := ParseReply(data)
	if fault != nil {
		return nil, fault
	}
	refuse := func(code int, reason string) (*Message, *Fault) {
		return nil, &Fault{Code: code, Reason: reason, ID: m.ID, Quiet: !m.IsRequest()}
	}
	switch {
	case !jsontext.Value(data).IsValid():
		return refuse(InvalidRequest, "the message repeats a name within an object, or is not valid Unicode")
	case m.Method != CallTool && strings.EqualFold(strings.TrimSpace(m.Method), CallTool):
		return refuse(InvalidRequest, "the method must be spelt tools/call")
	case m.Method != CallTool:
		return m, nil
	case m.ID == nil:
		return refuse(InvalidRequest, "a tools/call needs an id")
	case confusable(m.Params, "name", "arguments", "_meta") || confusable(m.Params.Object("arguments")):
		return refuse(InvalidRequest, "the call has a name that differs from another only in case")
	case m.Params.Text("name") == "" || len(m.Params.Text("name")) > maxToolName:
		return refuse(InvalidParams, "a tools/call needs the name of a tool, of up to 128 bytes")
	}
	if arguments := m.Params["arguments"]; arguments != nil && arguments.Kind() != '{' && arguments.Kind() != 'n' {
		return refuse(InvalidParams, "the arguments of a tools/call must be an object")
	}
	return m, nil
}

// ParseReply reads a server's message, and is strict about its envelope only.
func ParseReply(data []byte) (*Message, *Fault) {
	members, repeated, err := envelope(data)
	switch {
	case err != nil:
		return nil, &Fault{Code: ParseError, Reason: "the message is not one JSON value"}
	case jsontext.Value(data).Kind() == '[':
		return nil, &Fault{Code: InvalidRequest, Reason: "batches are not accepted; send one message at a time"}
	}
	m := &Message{Raw: data, Method: members.Text("method"), Params: members.Object("params"), Result: members["result"], Error: members["error"]}
	if Key(members["id"]) != "" && repeated != "id" {
		m.ID = members["id"]
	}
	fault := &Fault{Code: InvalidRequest, ID: m.ID}
	answers := m.Result != nil || m.Error != nil
	switch {
	case repeated != "" || confusable(members, "jsonrpc", "id", "method", "params", "result", "error"):
		fault.Reason = "the message repeats a name, or has one that differs from the protocol's only in case"
	case members.Text("jsonrpc") != "2.0" || (members["method"] != nil) == answers || !answers && m.Method == "":
		fault.Reason = "the message is not a request, a notification or a response of JSON-RPC 2.0"
	case m.ID == nil && members["id"] != nil && m.Error == nil:
		fault.Reason = "an id must be a string or a number"
	default:
		return m, nil
	}
	fault.Quiet = answers && members["method"] == nil || m.Method != "" && members["id"] == nil
	return nil, fault
}

// envelope returns the members of one JSON value, and a name that it repeats.
func envelope(data []byte) (members Object, repeated string, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenient)
	if decoder.PeekKind() != '{' {
		err = decoder.SkipValue()
	} else {
		members, repeated, err = readMembers(decoder)
	}
	if err != nil {
		return nil, "", err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, "", errors.New("more follows")
	}
	return members, repeated, nil
}

func readMembers(decoder *jsontext.Decoder) (members Object, repeated string, err error) {
	if _, err := decoder.ReadToken(); err != nil {
		return nil, "", err
	}
	members = Object{}
	for decoder.PeekKind() != '}' {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, "", err
		}
		name := token.String()
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, "", err
		}
		if members[name] != nil && repeated != "id" {
			repeated = name
		}
		members[name] = value.Clone()
	}
	_, err = decoder.ReadToken()
	return members, repeated, err
}

// confusable reports whether a reader that folds case would take one of the
// names for another, or for one of the protocol's.
func confusable(members Object, protocol ...string) bool {
	spellings := make(map[string]string, len(members)+len(protocol))
	for _, name := range protocol {
		spellings[name] = name
	}
	for name := range members {
		folded := strings.ToLower(strings.ToUpper(name))
		if other, seen := spellings[folded]; seen && other != name {
			return true
		}
		spellings[folded] = name
	}
	return false
}

// Marshal encodes plain values, which cannot fail.
func Marshal(value any) jsontext.Value {
	data, _ := json.Marshal(value, lenient, json.Deterministic(true), jsontext.PreserveRawStrings(true))
	return data
}

func compose(members map[string]any) *Message {
	members["jsonrpc"] = "2.0"
	m, _ := ParseReply(Marshal(members))
	return m
}

// Request returns a request, or a notification if id is nil.
func Request(id jsontext.Value, method string, params any) *Message {
	members := map[string]any{"method": method, "params": params}
	if id != nil {
		members["id"] = id
	}
	return compose(members)
}

// Success returns a response with a result.
func Success(id jsontext.Value, result any) *Message {
	return compose(map[string]any{"id": id, "result": result})
}

// Failure returns a response with an error.
func Failure(id jsontext.Value, code int, text string) *Message {
	return compose(map[string]any{"id": id, "error": map[string]any{"code": code, "message": text}})
}

// StatelessMeta returns meta with what each request of the stateless era must say,
// for a client that has no capabilities.
func StatelessMeta(meta map[string]any, version string, client any) map[string]any {
	all := map[string]any{versionKey: version, "io.modelcontextprotocol/clientInfo": client, "io.modelcontextprotocol/clientCapabilities": struct{}{}}
	maps.Copy(all, meta)
	return all
}
