package otlp

import (
	"io"
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// Read yields the spans of a trace file in batches. It detects the form from
// the content: OTLP protobuf or JSON, JSON Lines or length-prefixed protobuf,
// plain or compressed. The first error ends the sequence, and runs from the
// batches before it may then lack spans.
func Read(r io.Reader) iter.Seq2[ptrace.Traces, error] {
	return func(yield func(ptrace.Traces, error) bool) {
		reader := tracefile.NewReader(r)
		defer reader.Close()
		for {
			chunk, err := reader.Next()
			if err == io.EOF { //nolint:errorlint // Next returns it bare, as readers do.
				return
			}
			traces := ptrace.NewTraces()
			if err == nil {
				traces, err = chunk.Decode()
			}
			if !yield(traces, err) || err != nil {
				return
			}
		}
	}
}
