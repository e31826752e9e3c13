package dialect

// Pydantic AI. Its agent and tool spans have no operation name before version 3
// of its instrumentation.
var (
	pydanticAgent         = attribute("agent_name")
	pydanticModel         = attribute("model_name")
	pydanticResult        = attribute("final_result")
	pydanticMessages      = attribute("pydantic_ai.all_messages")
	pydanticParameters    = attribute("model_request_parameters")
	pydanticToolArguments = attribute("tool_arguments")
	pydanticToolResponse  = attribute("tool_response")
)

func readPydanticAI(s *span, d *Draft) {
	switch {
	case s.has(pydanticAgent, genaiAgent) && s.has(pydanticResult, pydanticMessages),
		s.has(pydanticAgent) && s.has(pydanticModel) && !s.has(genaiModel):
		d.claim(KindAgent)
		fill(&d.Name, s.text(genaiAgent, pydanticAgent))
		d.record(Content{}, s.value(pydanticResult))
		if result := s.text(pydanticResult); !looksLikeJSON(result) {
			fill(&d.Answer, result)
		}
	case s.has(genaiTool):
		d.record(s.value(pydanticToolArguments), s.value(pydanticToolResponse))
	case s.has(pydanticParameters) && !s.has(genaiDefinitions):
		d.offer(s.text(pydanticParameters))
	}
}
