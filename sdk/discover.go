package sdk

import (
	"slices"
	"strings"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

// A call is a step whose content can name the data that it used.
type call struct {
	arguments   string
	database    Database
	isRetrieval bool
}

// scratchCompiler only finds evidence. Its commitments are thrown away, so its key is no secret.
var scratchCompiler = sync.OnceValue(func() *compiler.Compiler {
	key, _ := dbom.NewCommitmentKey(make([]byte, 32)) // Neither can fail with these arguments.
	c, _ := compiler.New(key, compiler.Settings{})
	return c
})

// evidence returns what a server would have found had it been sent the content.
// The compiler itself does the finding, on a span that goes nowhere, so that the
// two can never disagree on what is a name and what is content.
func (c *call) evidence(result string) []Evidence {
	facts, _ := scratchCompiler().Reduce(c.inTheClear(result))
	var found []Evidence
	for _, run := range compiler.Group(facts) {
		doc, err := scratchCompiler().Compile(run, nil)
		if err != nil {
			return []Evidence{{}}
		}
		for _, item := range doc.Items {
			if item.Type != dbom.TypeDependency {
				continue
			}
			e := Evidence{URN: item.URN, Table: item.Table, Columns: item.Columns, Role: Role(item.Role), State: State(item.State)}
			if e.Table != "" {
				e.Database = c.database
			}
			found = append(found, e)
		}
		if slices.ContainsFunc(doc.Header.Gaps, hidesTables) {
			found = append(found, Evidence{})
		}
	}
	return found
}

func hidesTables(gap string) bool {
	return gap == "unreadable-sql" || gap == "truncated-sql" || gap == "unnamed-dependency"
}

func (c *call) inTheClear(result string) ptrace.Traces {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	operation, input, output := "execute_tool", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
	if c.isRetrieval {
		operation, input, output = "retrieval", "gen_ai.retrieval.query.text", "gen_ai.retrieval.documents"
	}
	attributes := span.Attributes()
	attributes.PutStr("gen_ai.operation.name", operation)
	attributes.PutStr("db.system.name", c.database.Platform)
	attributes.PutStr(input, c.arguments)
	// Results can be large, and only their URNs matter.
	if strings.Contains(result, "urn:li:") {
		attributes.PutStr(output, result)
	}
	return traces
}
