package tracefile

import (
	"bytes"
	"io"
)

const wholeLimit = 1 << 20

// A Reader cuts a stream of traces into chunks.
type Reader struct{ r io.Reader }

// NewReader detects the form of r from its content.
func NewReader(r io.Reader) *Reader { return &Reader{r} }

// Next returns the next chunk, or io.EOF.
func (r *Reader) Next() (Chunk, error) {
	if r.r == nil {
		return Chunk{}, io.EOF
	}
	data, err := io.ReadAll(r.r)
	r.r = nil
	p := piece{data: data}
	switch {
	case err != nil:
		return Chunk{}, &Error{Place: "byte 0", Cause: err.Error()}
	case bytes.HasPrefix(data, []byte{0x0A}) && signalOf(request, data) == signalLogs:
		return Chunk{}, &NotTracesError{Seems: string(signalLogs)}
	case bytes.HasPrefix(data, []byte{0x0A}):
		p.message = request
	case bytes.Contains(data, []byte(`"spanId"`)):
		p.at = place{line: 1, column: 1}
	default:
		return Chunk{}, &NotTracesError{Seems: "JSON with no spans"}
	}
	return Chunk{parts: []part{{piece: p}}, size: len(data)}, nil
}

// Close releases the Reader's buffers.
func (r *Reader) Close() { r.r = nil }
