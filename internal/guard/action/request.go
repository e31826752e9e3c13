package action

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/textfile"
	"github.com/counterfoil-dev/counterfoil/internal/engine/gate"
	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// A Request asks whether an agent may make a call.
type Request struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	// Effect is one of [gate.DeclaredEffects]. With none, the call is judged as the proxy would.
	Effect string `json:"effect"`

	// These are what the call rests on. See [gate.Basis].
	Agent         string `json:"agent"`
	AgentVersion  string `json:"agent_version"`
	SubAgents     List   `json:"sub_agents"`
	TraceID       string `json:"trace_id"`
	SpanID        string `json:"span_id"`
	Conversations List   `json:"conversation"`
	Refs          List   `json:"ref"`
	Follows       List   `json:"follows"`
	FollowsRefs   List   `json:"follows_ref"`
	Models        List   `json:"model"`
	Prompts       List   `json:"prompt"`
	Documents     List   `json:"documents"`
	Reads         List   `json:"reads"`

	// CallID and Plan tell the repeat of a call from a second one.
	CallID string `json:"call_id"`
	Plan   string `json:"plan"`
	// RequestID tells a retry of this request from a repeat of the call.
	RequestID string `json:"request_id"`
}

// A List is read from an array of strings, or from one string.
type List []string

// UnmarshalJSON implements [json.Unmarshaler].
func (l *List) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// ParseRequest reads one about an agent's own tool. A member that it does not know is an
// error, since a call whose conversation was misspelt would seem to rest on nothing.
func ParseRequest(data []byte) (*Request, error) {
	text, err := textfile.Text(data)
	if err != nil {
		return nil, gate.BadInput("the body is not text: %w", err)
	}
	r := new(Request)
	err = json.Unmarshal(text, r, json.RejectUnknownMembers(true))
	// The library's own message can quote a value.
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.JSONPointer != "" {
		member, _, _ := strings.Cut(string(semantic.JSONPointer[1:]), "/")
		return nil, gate.BadInput("the member %.40q is unknown or of the wrong type; /v1/openapi.json lists the members", member)
	}
	if err != nil {
		return nil, gate.BadInput(`the body must be one JSON object with no repeated name, such as {"tool": "refund", "arguments": {"amount": 20}}`)
	}
	r.Effect = cmp.Or(r.Effect, "unknown")
	return r, nil
}

const maxName, maxList = 512, 1000

// check refuses what could not be judged as it was meant, and puts ids in lower case.
func (r *Request) check() error {
	if len(r.Arguments) == 0 || r.Arguments.Kind() == 'n' {
		r.Arguments = jsontext.Value("{}")
	}
	// A script's variable that is not set gives an empty value.
	for _, list := range r.lists() {
		*list = slices.DeleteFunc(*list, func(text string) bool { return text == "" })
	}
	r.TraceID, r.SpanID = normalID(r.TraceID), normalID(r.SpanID)
	for i := range r.Follows {
		r.Follows[i] = strings.ToLower(r.Follows[i])
	}
	switch {
	case strings.TrimSpace(r.Tool) == "":
		return gate.BadInput("name the tool that is to be called")
	case r.Arguments.Kind() != '{' || !r.Arguments.IsValid():
		return gate.BadInput(`the arguments must be one JSON object with no repeated name, such as {"amount": 20}`)
	case r.TraceID != "" && !isHex(r.TraceID, 32), slices.ContainsFunc(r.Follows, func(id string) bool { return !isHex(id, 32) }):
		return gate.BadInput("a trace id has 32 hex digits")
	case r.SpanID != "" && (!isHex(r.SpanID, 16) || r.TraceID == ""):
		return gate.BadInput("a span id has 16 hex digits, and needs its trace id")
	case slices.ContainsFunc(r.lists(), func(list *List) bool { return len(*list) > maxList }):
		return gate.BadInput("a list has at most %d entries; the run's spans can show the rest", maxList)
	case slices.ContainsFunc(slices.Concat(r.Refs, r.FollowsRefs, r.Documents, r.Conversations, List{r.CallID, r.RequestID}), notText):
		return gate.BadInput("an id is not UTF-8 text")
	}
	return r.checkNames()
}

func (r *Request) lists() []*List {
	return []*List{&r.SubAgents, &r.Conversations, &r.Refs, &r.Follows, &r.FollowsRefs, &r.Models, &r.Prompts, &r.Documents, &r.Reads}
}

func (r *Request) checkNames() error {
	for _, name := range slices.Concat(List{r.Tool, r.Agent, r.AgentVersion}, r.SubAgents, r.Models, r.Prompts, r.Reads) {
		if len(name) > maxName || notText(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return gate.BadInput("%.40q is too long for a name, or is not plain text", name)
		}
	}
	for _, source := range r.Reads {
		if !dialect.IsSource(source) {
			return gate.BadInput("reads has %.80q, which is neither a table nor the URN of an asset", source)
		}
	}
	return nil
}

func notText(text string) bool { return !utf8.ValidString(text) }

func isHex(text string, digits int) bool {
	return len(text) == digits && strings.Trim(text, "0123456789abcdef") == ""
}

// normalID takes all zeros, which OpenTelemetry gives outside a span, for no id.
func normalID(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return strings.ToLower(id)
}

func (r *Request) basis() gate.Basis {
	return gate.Basis{
		At: time.Now(), Trace: r.TraceID, Span: r.SpanID, Agent: r.Agent, AgentVersion: r.AgentVersion, SubAgents: r.SubAgents, Conversations: r.Conversations,
		Refs: r.Refs, Follows: r.Follows, FollowsRefs: r.FollowsRefs, Models: r.Models, Prompts: r.Prompts, Documents: r.Documents, Reads: r.Reads,
	}
}

// scope keeps one customer's approval from serving another whose call has the same arguments.
func (r *Request) scope() any {
	if len(r.Conversations) > 0 {
		return map[string]any{"conversations": slices.Compact(slices.Sorted(slices.Values(r.Conversations)))}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.Refs)))
}
