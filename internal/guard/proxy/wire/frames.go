package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxFrame is the size of the largest message, in bytes.
const MaxFrame = 32 << 20

// ErrTooLarge means that a message was skipped. The reader can go on.
var ErrTooLarge = fmt.Errorf("a message is larger than the limit of %d MiB", MaxFrame>>20)

// A Reader cuts a stream into messages.
type Reader struct {
	in    *bufio.Reader
	limit int
}

// NewReader returns a reader of messages of up to limit bytes.
func NewReader(in io.Reader, limit int) *Reader {
	return &Reader{bufio.NewReaderSize(in, 16<<10), limit}
}

// line returns the next line without its ending. The last needs none.
func (r *Reader) line() (line []byte, err error) {
	size := 0
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = r.in.ReadSlice('\n')
		size += len(part)
		if size <= r.limit+len("\r\n") {
			line = append(line, part...)
		}
	}
	if err != nil && (size == 0 || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	if size > r.limit+len("\r\n") || len(line) > r.limit {
		return nil, ErrTooLarge
	}
	return bytes.TrimPrefix(line, []byte("\ufeff")), nil
}

// Frame returns the next line that is not blank.
func (r *Reader) Frame() ([]byte, error) {
	for {
		if line, err := r.line(); err != nil || len(bytes.TrimSpace(line)) > 0 {
			return line, err
		}
	}
}

// Event returns the data of the next server-sent event that has some.
func (r *Reader) Event() (data []byte, err error) {
	for {
		line, err := r.line()
		switch value, isData := bytes.CutPrefix(line, []byte("data:")); {
		case err != nil:
			return nil, err
		case len(data)+len(value) > r.limit:
			return nil, ErrTooLarge
		case isData:
			data = append(append(data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
		case len(line) == 0 && len(bytes.TrimSpace(data)) > 0:
			return data[:len(data)-1], nil
		}
	}
}

// OneLine returns valid JSON with spaces for its line breaks, and one at its end.
// A lone carriage return ends a line for Python, which would then read a part of
// one message as another.
func OneLine(data []byte) []byte {
	line := append(make([]byte, 0, len(data)+2), data...)
	for i, c := range line {
		if c == '\n' || c == '\r' {
			line[i] = ' '
		}
	}
	return append(line, '\n')
}

// A Writer writes whole messages, a line each, for any number of goroutines.
type Writer struct {
	mu  sync.Mutex
	out io.Writer
}

// NewWriter returns a writer to out.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

// Write writes one message.
func (w *Writer) Write(m *Message) error {
	line := OneLine(m.Raw)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(line)
	return err
}
