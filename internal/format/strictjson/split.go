package strictjson

import (
	"bytes"
	"errors"
	"io"
)

// A Splitter cuts a stream into its top-level JSON objects and arrays, in any
// layout, and leaves checking them to others.
//
// Damage stays local. Whatever cannot be JSON is returned as one piece that
// ends before the next line to start with "{".
type Splitter struct {
	// LinePrefix, unless empty, starts pieces that are known to fill one line,
	// which saves following their brackets.
	LinePrefix string

	in       io.Reader
	limit    int
	pending  []byte
	readSize int
	line     int
	eof      bool
	// skipping is set inside a piece that has been returned as too large.
	skipping bool
}

// NewSplitter returns a splitter that cuts off a piece longer than limit, at
// one byte more, and goes on at the next line to start with "{".
func NewSplitter(in io.Reader, limit int) *Splitter {
	return &Splitter{in: in, limit: limit, readSize: 4 << 10, line: 1}
}

// Next returns the next piece, which is the caller's to keep, and the line that
// it starts on. At the end it returns [io.EOF].
func (s *Splitter) Next() (piece []byte, line int, err error) {
	for {
		if s.skipping {
			end, found := nextObjectLine(s.pending, 0)
			s.skipping = !found && !s.eof
			if s.skipping {
				end = max(0, end-1) // the last byte may be the newline
			}
			s.take(end)
		}
		if !s.skipping {
			s.take(len(s.pending) - len(bytes.TrimLeft(s.pending, " \t\r\n")))
			end, found := s.pieceEnd()
			line = s.line
			switch {
			case end > s.limit:
				piece, s.skipping = s.pending[:s.limit+1:s.limit+1], true
				s.take(s.limit)
				return piece, line, nil
			case found || s.eof && end > 0:
				return s.take(end), line, nil
			case s.eof:
				return nil, line, io.EOF
			}
		}
		if err := s.fill(); err != nil {
			return nil, s.line, err
		}
	}
}

// Rest returns what follows the last piece. The splitter is of no use after it.
func (s *Splitter) Rest() io.Reader { return io.MultiReader(bytes.NewReader(s.pending), s.in) }

func (s *Splitter) take(n int) []byte {
	piece := s.pending[:n:n]
	s.pending = s.pending[n:]
	s.line += bytes.Count(piece, []byte("\n"))
	return piece
}

// fill at least doubles a long unfinished piece, so that scanning it again from
// its start takes linear time in all.
func (s *Splitter) fill() error {
	have := len(s.pending)
	want := max(1, min(have, s.limit+1-have))
	if cap(s.pending)-have < want {
		s.readSize = min(2*s.readSize, 256<<10)
		s.pending = append(make([]byte, 0, have+max(want, s.readSize)), s.pending...)
	}
	for len(s.pending) < have+want {
		n, err := s.in.Read(s.pending[len(s.pending):cap(s.pending)])
		s.pending = s.pending[:len(s.pending)+n]
		s.eof = errors.Is(err, io.EOF)
		if s.eof {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pieceEnd returns where the next piece ends, or the length of what is pending.
func (s *Splitter) pieceEnd() (end int, found bool) {
	data := s.pending
	if s.LinePrefix != "" && bytes.HasPrefix(data, []byte(s.LinePrefix)) {
		line, _, found := bytes.Cut(data, []byte("\n"))
		return len(line), found
	}
	if len(data) == 0 || data[0] != '{' && data[0] != '[' {
		return nextObjectLine(data, 0)
	}
	depth, last := 0, byte(0)
	for i := 0; i < len(data); i++ {
		c := data[i]
		switch c {
		case ' ', '\t', '\r', '\n':
			continue
		case '"':
			for i = plainEnd(data, i+1); i < len(data) && data[i] != '"'; i = plainEnd(data, i+1) {
				if data[i] == '\n' {
					return nextObjectLine(data, i)
				} else if data[i] == '\\' && i+1 < len(data) && data[i+1] != '\n' {
					i++
				}
			}
		case '{':
			if i > 0 && data[i-1] == '\n' && last != '[' && last != ',' && last != ':' {
				return i, true
			}
			depth++
		case '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1, true
			}
		}
		last = c
	}
	return len(data), false
}

func nextObjectLine(data []byte, from int) (end int, found bool) {
	if i := bytes.Index(data[from:], []byte("\n{")); i >= 0 {
		return from + i + 1, true
	}
	return len(data), false
}
