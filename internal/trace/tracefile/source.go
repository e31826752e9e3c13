package tracefile

import (
	"errors"
	"io"
	"sync"
)

// A source is a window that slides over a stream and knows its place in it.
type source struct {
	r   io.Reader
	buf []byte
	pos int
	at  place // of buf[pos]
	// consumed counts the bytes discarded; at does not within a record.
	consumed int64
	// err is why the stream ends where buf does. reported is set once the caller is told.
	err      error
	reported bool
}

const sourceBuffer = 64 << 10

var sources = sync.Pool{New: func() any { return &source{buf: make([]byte, 0, sourceBuffer)} }}

func newSource(r io.Reader, at place) *source {
	s := sources.Get().(*source)
	s.r, s.at = r, at
	return s
}

func (s *source) release() {
	if cap(s.buf) <= 4*wholeLimit {
		*s = source{buf: s.buf[:0]}
		sources.Put(s)
	}
}

// window returns the bytes read but not yet discarded, valid until the next fill.
func (s *source) window() []byte { return s.buf[s.pos:] }

// fill lengthens the window, or reports that the stream has ended. Callers keep
// the window within MaxRequest.
func (s *source) fill() bool {
	if s.err != nil {
		return false
	}
	unread := s.window()
	if len(s.buf) == cap(s.buf) {
		if len(unread) > cap(s.buf)/2 {
			size := max(min(2*cap(s.buf), MaxRequest+wholeLimit), len(unread)+sourceBuffer)
			s.buf = make([]byte, 0, size)
		}
		s.buf = append(s.buf[:0], unread...)
		s.pos = 0
	}
	for range 100 {
		var n int
		n, s.err = s.r.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
		if n > 0 || s.err != nil {
			return n > 0
		}
	}
	s.err = inputError{io.ErrNoProgress}
	return false
}

// peek returns the next n bytes, or fewer at the end of the stream.
func (s *source) peek(n int) []byte {
	for len(s.window()) < n && s.fill() {
	}
	return s.window()[:min(n, len(s.window()))]
}

func (s *source) discard(n int) {
	s.at = s.at.after(s.window()[:n])
	s.pos += n
	s.consumed += int64(n)
}

// take moves the next n bytes of the window into a piece of their own.
func (s *source) take(n int) piece {
	p := piece{data: append([]byte(nil), s.window()[:n]...), at: s.at}
	s.discard(n)
	return p
}

// Read lets another source be stacked on this one.
func (s *source) Read(p []byte) (int, error) {
	if len(s.peek(1)) == 0 {
		s.reported = true // by the source above
		return 0, s.err
	}
	n := copy(p, s.window())
	s.discard(n)
	return n, nil
}

// ended describes the end of a stream that should have gone on.
func (s *source) ended() *failure {
	s.reported = true
	cause := causeCutShort
	if input, ok := errors.AsType[inputError](s.err); ok {
		cause = "reading failed: " + input.Error() + "; check the file or pipe and try again"
	} else if !errors.Is(s.err, io.EOF) && !errors.Is(s.err, io.ErrUnexpectedEOF) {
		cause = decompressionCause(s.err)
	}
	return &failure{at: s.at.after(s.window()), cause: cause, firm: true}
}

// An inputError comes from the caller's reader. Unlike a decompressor's error,
// it says nothing about the content, so it can be shown.
type inputError struct{ error }

type input struct{ io.Reader }

func (in input) Read(p []byte) (int, error) {
	n, err := in.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = inputError{err}
	}
	return n, err
}
