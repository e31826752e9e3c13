package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// answerPath lists the members that lead from an envelope to the answer, most
// telling first.
var answerPath = []string{
	"messages", "replies", "generations", "choices", "candidates", "message", "kwargs",
	"parts", "content", "text", "output", "outputs", "answer", "result", "response", "blocks", "raw",
}

// answerIn returns the plain answer in a recorded output: the output itself if
// it is not JSON, or else the last text of its last message.
func answerIn(output string) string {
	if !looksLikeJSON(output) {
		return output
	}
	if IsCutShort(output) {
		return ""
	}
	return lastText(gjson.Parse(output), 12)
}

func lastText(value gjson.Result, depth int) string {
	switch {
	case value.Type == gjson.String:
		return value.Str
	case depth == 0:
		return ""
	case value.IsArray():
		var last gjson.Result
		value.ForEach(func(_, element gjson.Result) bool {
			last = element
			return true
		})
		return lastText(last, depth-1)
	case !value.IsObject():
		return ""
	}
	var next gjson.Result
	best := len(answerPath)
	value.ForEach(func(name, member gjson.Result) bool {
		if isNoAnswer(name.Str, member) {
			next = gjson.Result{}
			return false
		}
		if rank := slices.Index(answerPath, name.Str); rank >= 0 && rank < best && member.Type != gjson.Null {
			next, best = member, rank
		}
		return true
	})
	return lastText(next, depth-1)
}

// isNoAnswer reports whether a member marks its object as a question, a tool's
// result or the model's thinking.
func isNoAnswer(name string, value gjson.Result) bool {
	switch name {
	case "role", "type", "block_type":
		switch value.Str {
		case "user", "human", "system", "tool", "reasoning", "thinking", "tool_call", "tool_call_response":
			return true
		}
	case "id":
		return strings.HasSuffix(value.Raw, `"HumanMessage"]`) || strings.HasSuffix(value.Raw, `"ToolMessage"]`)
	case "thought":
		return value.Type == gjson.True
	}
	return false
}

// looksLikeJSON reports whether s starts as a JSON or Python object, list or
// string does. It is not fooled by "[1] See ..." or a quotation.
func looksLikeJSON(s string) bool {
	s = strings.TrimSpace(s)
	if len(s) < 2 {
		return false
	}
	switch s[0] {
	case '"':
		_, end := closingQuote(s, 0)
		return end == len(s)-1
	case '{', '[':
		rest := strings.TrimSpace(s[1:])
		return rest != "" && strings.IndexByte(`"'{[]}`, rest[0]) >= 0
	}
	return false
}

// IsCutShort reports whether a JSON value visibly lacks its end.
func IsCutShort(s string) bool {
	s = strings.TrimSpace(s)
	if s == "" || s[0] != '{' && s[0] != '[' {
		return false
	}
	const closers = '}' - '{' // the same distance as between the square brackets
	return s[len(s)-1] != s[0]+closers && IsUnclosedJSON(s)
}

// IsUnclosedJSON reports whether s is JSON that ends inside a bracket. Unlike
// [IsCutShort] it reads all of it, and so sees a cut just after an inner value.
func IsUnclosedJSON(s string) bool {
	if !looksLikeJSON(s) || s[0] == '"' {
		return false
	}
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case depth > 0 && (c == '"' || c == '\''):
			_, i = closingQuote(s, i)
		}
	}
	return depth > 0
}

// reportsError reports whether a tool's result is an envelope that says that
// the call failed, as MCP, LangChain and ADK write one.
func reportsError(result string) bool {
	if !strings.HasPrefix(result, "{") || !strings.Contains(result, "rror\"") {
		return false
	}
	envelope := gjson.Parse(result)
	if output := envelope.Get("output"); output.IsObject() {
		envelope = output
	}
	if kwargs := envelope.Get("kwargs"); kwargs.IsObject() {
		envelope = kwargs
	}
	return envelope.Get("isError").Type == gjson.True || envelope.Get("is_error").Type == gjson.True ||
		envelope.Get("status").Str == "error" && envelope.Get("tool_call_id").Exists()
}

// responseID finds the provider's id in a raw response or a LangChain result.
func responseID(output string) string {
	if !looksLikeJSON(output) {
		return ""
	}
	paths := []string{"id", "0.id"}
	if strings.HasPrefix(output, `{"generations"`) {
		paths = []string{"llm_output.id", "generations.0.0.message.kwargs.response_metadata.id", "generations.0.0.message.kwargs.id"}
	}
	for _, path := range paths {
		// LangChain makes up an id where the provider's is not passed on.
		if id := gjson.Get(output, path).Str; id != "" && !strings.HasPrefix(id, "run-") && !strings.HasPrefix(id, "lc_run") {
			return id
		}
	}
	return ""
}

// EachTool visits the name and JSON schema of each tool in a list of definitions.
func EachTool(definitions string, visit func(name, schema string)) {
	eachTool(gjson.Parse(definitions), 4, visit)
}

func eachTool(value gjson.Result, depth int, visit func(name, schema string)) {
	if depth == 0 || !value.IsArray() && !value.IsObject() {
		return
	}
	var tool, schema string
	value.ForEach(func(name, member gjson.Result) bool {
		switch name.Str {
		case "", "function", "data", "functionDeclarations", "function_declarations", "function_tools", "toolSpec":
			if member.Type == gjson.String && value.IsArray() {
				member = gjson.Parse(member.Str)
			}
			eachTool(member, depth-1, visit)
		case "name":
			tool = member.Str
		case "parameters", "inputSchema", "input_schema", "parameters_json_schema", "parametersJsonSchema":
			schema = member.Raw
		}
		return true
	})
	if tool != "" {
		visit(tool, schema)
	}
}
