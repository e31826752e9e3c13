package otlp_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/corpus"
	"github.com/counterfoil-dev/counterfoil/internal/testkit/tracetest"
	"github.com/counterfoil-dev/counterfoil/otlp"
)

func TestCompileFileHidesNoLoss(t *testing.T) {
	key, err := dbom.NewCommitmentKey(bytes.Repeat([]byte{1}, 32))
	require.NoError(t, err)
	compiler, err := otlp.NewCompiler(key, otlp.Settings{})
	require.NoError(t, err)
	good := tracetest.Encode("jsonl", corpus.Named(t, "vercel-ai5-basic").Requests(t)...)
	other := corpus.Named(t, "genkit-parallel").Requests(t)

	renamed, anonymous := corpus.Split(other...), corpus.Split(other...)[0]
	for _, single := range renamed {
		corpus.Span(single).SetName("another name")
	}
	corpus.Span(anonymous).SetTraceID(pcommon.TraceID{})
	for cause, c := range map[string]struct {
		rest []byte
		docs int
	}{
		"cut short":       {tracetest.JSON(other[0])[:500], 0},
		"lack a trace id": {tracetest.JSON(anonymous), 0},
		"of trace":        {tracetest.Encode("jsonl", slices.Concat(other, renamed)...), 1},
	} {
		docs, err := compiler.CompileFile(bytes.NewReader(slices.Concat(good, c.rest)), nil)
		require.ErrorContains(t, err, cause)
		require.Len(t, docs, c.docs, cause)
	}
}

// These types are the internal compiler's, whose methods must not become public.
func TestSharedTypesHaveNoMethods(t *testing.T) {
	for _, value := range []any{
		new(otlp.Fact), new(otlp.Run), new(otlp.Settings), new(otlp.Tool), new(otlp.Catalog), new(otlp.Reference), new(otlp.Asset),
	} {
		require.Zero(t, reflect.TypeOf(value).NumMethod(), "%T", value)
	}
}
