package compiler_test

import (
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestHasAIAttributes(t *testing.T) {
	key, _ := dbom.NewCommitmentKey(make([]byte, 32))
	c, err := compiler.New(key, compiler.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	for attribute, want := range map[string]bool{
		"gen_ai.operation.name": true, "gen_ai.unheard_of": true, "haystack.pipeline.name": true,
		"http.route": false, "db.statement": false, "air.quality": false,
	} {
		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetTraceID([16]byte{1})
		span.SetSpanID([8]byte{1})
		span.Attributes().PutStr(attribute, "x")
		facts, _ := c.Reduce(traces)
		stored, _ := facts[0].AppendBinary(nil)
		facts, err = compiler.DecodeFacts(facts, stored)
		if err != nil || facts[0].HasAIAttributes() != want || facts[1].HasAIAttributes() != want {
			t.Errorf("%s: want %v, fresh and stored (error: %v)", attribute, want, err)
		}
	}
}
