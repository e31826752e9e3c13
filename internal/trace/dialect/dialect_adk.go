package dialect

import (
	"strings"

	"github.com/tidwall/gjson"
)

// Google's Agent Development Kit.
var (
	adkRequest       = attribute("gcp.vertex.agent.llm_request")
	adkResponse      = attribute("gcp.vertex.agent.llm_response")
	adkToolArguments = attribute("gcp.vertex.agent.tool_call_args")
	adkToolResponse  = attribute("gcp.vertex.agent.tool_response")
)

func readADK(s *span, d *Draft) {
	switch name := s.Name; {
	case name == "execute_tool (merged)" || s.text(genaiTool) == "(merged tools)":
		d.claim(KindPlain)
	case s.has(adkToolArguments, adkToolResponse):
		d.claim(KindTool)
		arguments := s.value(adkToolArguments)
		response := adkContent(s, adkToolResponse)
		// "{}" is a real argument list only if content is being captured.
		if !response.Present() {
			arguments = adkContent(s, adkToolArguments)
		}
		d.record(arguments, response)
		// ADK hands the model a lone "error" member for a tool that failed.
		if text := response.Str(); strings.HasPrefix(text, `{"error"`) {
			result := gjson.Parse(text).Map()
			d.failIf(len(result) == 1 && result["error"].Str != "")
		}
	case s.has(adkRequest, adkResponse):
		d.claim(KindModel)
		request := adkContent(s, adkRequest)
		d.recordMessages(request, adkContent(s, adkResponse))
		d.offer(gjson.Get(request.Str(), "config.tools").Raw)
	case s.has(genaiOperation, openinferenceKind):
	case name == "invocation":
		d.claim(KindChain)
	// A call that throws leaves a span with nothing but its name.
	case strings.HasPrefix(name, "execute_tool ") && !s.has(genaiTool):
		d.claim(KindTool)
		d.Status = StatusUnknown
	case name == "call_llm" && len(s.Attributes) == 0:
		d.claim(KindModel)
		d.Status = StatusUnknown
	}
}

func adkContent(s *span, k key) Content {
	if text := s.text(k); text == "{}" || text == "N/A" {
		return Content{}
	}
	return s.value(k)
}
