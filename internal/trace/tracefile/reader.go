package tracefile

import (
	"cmp"
	"io"
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Reader cuts a stream of traces into chunks. It is not safe for concurrent
// use, and must be closed unless it was read to the end.
type Reader struct {
	next func() (Chunk, error, bool)
	stop func()
}

// NewReader returns a Reader that detects the form of r from its content.
func NewReader(r io.Reader) *Reader {
	next, stop := iter.Pull2(func(yield func(Chunk, error) bool) {
		f := framer{yield: yield, withLogs: true}
		f.run(input{r})
	})
	return &Reader{next, stop}
}

// Next returns the next chunk, or io.EOF at the end. After an *Error, call it
// again: it goes on with the next line or record where the form allows. Input
// with no spans ends with a *NotTracesError, after any log events that it has.
func (r *Reader) Next() (Chunk, error) {
	chunk, err, ok := r.next()
	if !ok {
		return Chunk{}, io.EOF
	}
	return chunk, err
}

// Close releases the Reader. It does not close the underlying reader.
func (r *Reader) Close() { r.stop() }

// Read yields the decoded chunks of r. The first error ends the sequence, and
// comes with those spans of its chunk that could be read.
func Read(r io.Reader) iter.Seq2[ptrace.Traces, error] {
	return func(yield func(ptrace.Traces, error) bool) {
		f := framer{yield: func(chunk Chunk, err error) bool {
			traces, decodeErr := chunk.Decode()
			err = cmp.Or(err, decodeErr)
			return yield(traces, err) && err == nil
		}}
		f.run(input{r})
	}
}
