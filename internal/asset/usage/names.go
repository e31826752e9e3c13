package usage

import (
	"slices"
	"strings"
)

// providers are the prefixes that gateways and SDKs set off with a colon or a dot. Any
// other text before one of those is a part of the name, as in llama3:8b.
var providers = strings.Fields(`openai openai-chat openai-responses azure azure_openai anthropic bedrock bedrock_converse amazon meta cohere
	ai21 mistral mistralai deepseek google google-gla google-vertex google_genai google_vertexai vertex_ai gemini groq xai grok ollama
	openrouter together fireworks huggingface litellm us eu apac global`)

// ModelName returns a model's name in lower case and without its provider.
func ModelName(name string) string {
	name = strings.ToLower(strings.TrimSpace(name[strings.LastIndexByte(name, '/')+1:]))
	for {
		end := strings.IndexAny(name, ":.")
		if end < 0 || !slices.Contains(providers, name[:end]) {
			return name
		}
		name = name[end+1:]
	}
}

// SplitVersion takes NAME@VERSION apart. Either side may be missing.
func SplitVersion(text string) (name, version string) {
	at := strings.LastIndexByte(text, '@')
	if at < 0 {
		return text, ""
	}
	return text[:at], text[at+1:]
}

// JoinVersion is the inverse of [SplitVersion].
func JoinVersion(name, version string) string {
	if version == "" && !strings.Contains(name, "@") {
		return name
	}
	return name + "@" + version
}

// ColumnName returns the column that a field is, or is a part of, in lower case.
func ColumnName(field string) string {
	column, _, _ := strings.Cut(field, ".")
	return strings.ToLower(column)
}

var quotes = strings.NewReplacer(`"`, "", "`", "", "'", "", "[", "", "]", "")

// StatedNames returns the names in a text that a person wrote as in SQL, with commas or quotes.
func StatedNames(text string) (names []string) {
	for name := range strings.SplitSeq(quotes.Replace(text), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, name)
		}
	}
	return names
}
