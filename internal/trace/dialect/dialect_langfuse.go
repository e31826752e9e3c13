package dialect

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/counterfoil-dev/counterfoil/internal/trace/otlpwire"
)

// The Langfuse SDK. Its prompts and sessions are in dialect_context.go.
var (
	langfuseType   = attribute("langfuse.observation.type")
	langfuseInput  = attribute("langfuse.observation.input")
	langfuseOutput = attribute("langfuse.observation.output")
	langfuseModel  = attribute("langfuse.observation.model.name")
	langfuseUsage  = attribute("langfuse.observation.usage_details")
	langfuseLevel  = attribute("langfuse.observation.level")
)

func readLangfuse(s *span, d *Draft) {
	observation := s.text(langfuseType)
	if observation == "" && s.has(langfuseModel) {
		observation = "generation"
	}
	switch observation {
	case "agent":
		d.claim(KindAgent)
	case "span", "chain":
		if s.Kind == otlpwire.KindClient {
			return // a request that the application added notes to
		}
		d.claim(KindChain)
	case "generation", "embedding":
		d.claim(KindModel)
		d.Embedding = d.Embedding || observation == "embedding"
		fill(&d.Name, s.text(langfuseModel))
		readLangfuseUsage(s.text(langfuseUsage), d)
		d.offer(gjson.Get(s.text(langfuseInput), "tools").Raw)
	case "tool":
		d.claim(KindTool)
	case "retriever":
		d.claim(KindRetrieval)
	case "guardrail", "evaluator":
		d.claimJudge(s)
	case "event":
		d.claim(KindPlain)
		return
	default:
		return
	}
	d.nameAfter(s.Name)
	d.failIf(s.text(langfuseLevel) == "ERROR")
	d.recordMessages(s.value(langfuseInput), s.value(langfuseOutput))
}

// readLangfuseUsage reads a provider's own counts, or Langfuse's. In those,
// "input" leaves out what the other members that begin with it have.
func readLangfuseUsage(usage string, d *Draft) {
	var input, output, cached int64
	eachMember(usage, func(name, raw string) {
		count, _ := strconv.ParseInt(raw, 10, 64) // What is no number counts as zero.
		count = validCount(count)
		switch side, part, _ := strings.Cut(name, "_"); side {
		case "input":
			input += count
			if part == "cache_read" || part == "cached_tokens" {
				cached = count
			}
		case "output":
			output += count
		}
	})
	d.tokens(input, output)
	fill(&d.CachedTokens, cached)
	d.readUsage(usage, 2)
}
