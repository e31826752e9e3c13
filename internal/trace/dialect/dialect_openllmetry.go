package dialect

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// OpenLLMetry (Traceloop).
var (
	traceloopKind        = attribute("traceloop.span.kind")
	traceloopEntity      = attribute("traceloop.entity.name")
	traceloopWorkflow    = attribute("traceloop.workflow.name")
	traceloopInput       = attribute("traceloop.entity.input")
	traceloopOutput      = attribute("traceloop.entity.output")
	traceloopRequestType = attribute("llm.request.type")
	traceloopAnswer      = attribute("gen_ai.completion.0.content")
	traceloopFirstRole   = attribute("gen_ai.prompt.0.role")
)

func readOpenLLMetry(s *span, d *Draft) {
	if s.has(traceloopRequestType, traceloopFirstRole) && s.text(traceloopKind) != "agent" && !isAboveModels(s.text(genaiOperation)) {
		readOpenLLMetryModel(s, d)
		return
	}
	entity := s.text(traceloopEntity)
	switch spanKind := s.text(traceloopKind); {
	case spanKind == "tool", spanKind != "" && s.text(genaiOperation) == "execute_tool":
		d.claim(KindTool)
		// LangChain.js tools are named by class; the result's envelope has the real name.
		if strings.HasSuffix(entity, "StructuredTool") || entity == "DynamicTool" {
			if name := gjson.Get(s.text(traceloopOutput), "kwargs.name").Str; IsIdentifier(name) {
				entity = name
			}
		}
		fill(&d.Name, cmp.Or(s.text(genaiTool), entity))
	case spanKind == "agent":
		d.claim(KindAgent)
		fill(&d.Name, cmp.Or(s.text(genaiAgent), entity))
	case spanKind == "workflow" && s.text(genaiOperation) != "invoke_agent":
		d.claim(KindChain)
		fill(&d.Guess, cmp.Or(entity, s.text(traceloopWorkflow)))
	case spanKind == "task" && !s.has(genaiOperation):
		d.claim(KindStep)
	case spanKind == "":
		return
	default:
		if k, ok := genaiKind(s, s.text(genaiOperation)); ok {
			d.claim(k)
		}
	}
	d.recordMessages(s.value(traceloopInput), s.value(traceloopOutput))
}

func isAboveModels(operation string) bool {
	return operation == "invoke_agent" || operation == "invoke_workflow" || operation == "execute_tool"
}

func readOpenLLMetryModel(s *span, d *Draft) {
	d.claim(KindModel)
	requestType := s.text(traceloopRequestType)
	d.Embedding = d.Embedding || requestType == "embedding" || requestType == "rerank"
	d.record(s.family("gen_ai.prompt."), s.family("gen_ai.completion."))
	fill(&d.Answer, s.text(traceloopAnswer))
	var definitions []string
	for i := range 128 {
		prefix := "llm.request.functions." + strconv.Itoa(i)
		name := member(s.Attributes, prefix+".name").Str()
		if name == "" {
			break
		}
		definition := appendQuoted([]byte(`{"name":`), name)
		definitions = append(definitions, string(definition)+`,"parameters":`+member(s.Attributes, prefix+".parameters").Str()+"}")
	}
	d.offer(definitions...)
}
