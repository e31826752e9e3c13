package sdk

import (
	"slices"
	"strings"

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

// scratchCompiler only finds evidence. Its commitments are thrown away, and so are
// its keyed digests if the recorder has no key.
func (r *Recorder) scratchCompiler() *compiler.Compiler {
	r.makeScratch.Do(func() {
		// Neither call can fail with these arguments.
		key := r.CommitmentKey
		if key.IsZero() {
			key, _ = dbom.NewCommitmentKey(make([]byte, 32))
		}
		r.scratch, _ = compiler.New(key, compiler.Settings{})
	})
	return r.scratch
}

// dependencies returns what a server would have found had it been sent the content.
// The compiler itself does the finding, on a span that goes nowhere, so that the
// two can never disagree on what is a name and what is content.
func (c *call) dependencies(r *Recorder, result string) []dependency {
	facts, _ := r.scratchCompiler().Reduce(c.inTheClear(result))
	var found []dependency
	for _, run := range compiler.Group(facts) {
		doc, err := r.scratchCompiler().Compile(run, nil)
		if err != nil {
			return []dependency{{}}
		}
		for _, item := range doc.Items {
			// A source that lists no documents tells a recall that it may have given any.
			if item.Type == dbom.TypeRetrieval && !c.isRetrieval {
				found = append(found, dependency{Evidence: Evidence{Name: "sql-search"}})
			}
			if item.Type != dbom.TypeDependency {
				continue
			}
			d := dependency{Evidence: Evidence{URN: item.URN, Table: item.Table, Columns: item.Columns, Role: Role(item.Role), State: State(item.State)}}
			if d.Table != "" {
				d.Database = c.database
			}
			if !r.CommitmentKey.IsZero() {
				d.keys, d.allKeys = item.Keys, item.KeyCoverage == "complete"
			}
			found = d.appendTo(found, item.Access != dbom.AccessWrite, item.Access == dbom.AccessReadWrite)
		}
		if slices.ContainsFunc(doc.Header.Gaps, hidesTables) {
			found = append(found, dependency{})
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
