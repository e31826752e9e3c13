package compiler_test

import (
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/compiler"
)

func TestSpanLinks(t *testing.T) {
	other := pcommon.TraceID{0: 7}
	linked := func(s span, to uint64) span {
		return s.edited(func(s ptrace.Span) {
			link := s.Links().AppendEmpty()
			link.SetTraceID(other)
			link.SetSpanID(spanID(to))
		})
	}
	doc := compileWith(compiler.Settings{}, nil,
		linked(plain(9, 0, 0, 200), 1), agent(1, 9, 1, 100, "a"), linked(model(2, 1, 2, 3, "m"), 2), linked(plain(8, 9, 150, 160), 3))
	want := []string{other.String() + "-" + spanID(1).String(), other.String() + "-" + spanID(2).String()}
	if got := links(doc)[dbom.LinkSpan]; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
