package compiler

import (
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/counterfoil-dev/counterfoil/internal/trace/dialect"
)

// An Outline is what a receiver needs of a span to decide how long to keep it.
type Outline struct {
	Span, Parent pcommon.SpanID
	Start        time.Time
	// Remote is set if the parent is in another process, and may never be sent.
	Remote bool
	// Agent is set if the span can be the top of a run, and Evidence if it says
	// what a run used.
	Agent, Evidence bool
}

// Outline returns the span's place in its trace.
func (f *Fact) Outline() Outline {
	return Outline{
		Span: f.span, Parent: f.parent, Start: time.Unix(0, f.start), Remote: f.remote,
		Agent: f.kind.CanBeRun(), Evidence: f.kind != dialect.KindPlain && !f.kind.CanBeRun() || f.statesEvidence(),
	}
}
