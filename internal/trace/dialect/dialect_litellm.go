package dialect

import "strings"

// readLiteLLM reads the span that LiteLLM makes for each request. Its attributes
// are llm.PROVIDER.FIELD, with the provider's own fields as Python literals.
// LiteLLM also writes each call over the span above, which is then no call.
func readLiteLLM(s *span, d *Draft) {
	if s.Name != "raw_gen_ai_request" {
		return
	}
	d.claim(KindModel)
	for _, a := range s.Attributes {
		provider, field, found := strings.Cut(after(a.Key, "llm."), ".")
		if !found {
			continue
		}
		switch value := (Content{a.Value}); field {
		case "model":
			fill(&d.ResponseModel, value.Str())
			fill(&d.Provider, provider)
		case "id":
			fill(&d.Call, value.Str())
		case "messages", "contents", "input":
			d.record(value, Content{})
		case "choices", "content", "candidates", "output":
			d.record(Content{}, value)
			fill(&d.Answer, lastChoice(value.Str()))
		case "data":
			d.Embedding = true
		case "system", "instructions":
			d.instruct(plainText(value.Str()))
		case "usage", "usageMetadata":
			d.readUsage(value.json(), 2)
		}
	}
}

// lastChoice returns the text of the last message in a repr of OpenAI's choices.
func lastChoice(choices string) (text string) {
	if IsUnclosedJSON(choices) {
		return ""
	}
	eachElement(choices, func(choice string) {
		eachMember(choice, func(name, raw string) {
			if name == "message" {
				text = textIn(raw, 4)
			}
		})
	})
	return text
}
