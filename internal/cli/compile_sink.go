package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil-dev/counterfoil/internal/base/atomicfile"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// A sink writes receipts where --out says: nowhere, a line each, or a file each.
type sink struct {
	out     string
	lines   *bufio.Writer
	file    *atomicfile.File
	written int
}

func newSink(out string, stdout io.Writer, inputs []input) (s *sink, err error) {
	s = &sink{out: out}
	info, _ := os.Stat(out)
	switch extension := strings.ToLower(filepath.Ext(out)); {
	case out == "":
	case out == "-":
		s.lines = bufio.NewWriterSize(stdout, 256<<10)
	case info != nil && info.IsDir():
	case extension == ".jsonl" || extension == ".ndjson" || extension == ".json":
		for _, in := range inputs {
			if source, err := os.Stat(in.path); err == nil && os.SameFile(source, info) && !holdsReceipts(out) {
				return nil, fmt.Errorf("--out %s would replace one of the inputs; name another file", out)
			}
		}
		if err = os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
			break
		}
		s.file, err = atomicfile.Create(out, 0o644)
		s.lines = bufio.NewWriterSize(s.file, 256<<10)
	default:
		err = os.MkdirAll(out, 0o755)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write to --out: %w; name a folder, a .jsonl file or -", err)
	}
	return s, nil
}

// holdsReceipts recognises the output of an earlier run among a folder's files.
func holdsReceipts(path string) bool {
	const start = `{"header":`
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	first, _ := bufio.NewReader(file).Peek(len(start))
	return string(first) == start
}

// write returns the file that holds the receipt, if any does.
func (s *sink) write(r *receipt.Receipt) (path string, err error) {
	s.written++
	switch {
	case s.out == "":
		return "", nil
	case s.lines == nil:
		path = filepath.Join(s.out, hashid.Digits(r.ID())[:24]+".dbom.json")
		return path, writeReceiptFile(path, r)
	case s.written > 1 && strings.EqualFold(filepath.Ext(s.out), ".json"):
		return "", fmt.Errorf("%s can hold one receipt and there are more; name a folder or a .jsonl file", s.out)
	}
	_, _ = s.lines.Write(r.Bytes()) // The next write reports it.
	return strings.TrimPrefix(s.out, "-"), s.lines.WriteByte('\n')
}

func writeReceiptFile(path string, r *receipt.Receipt) error {
	file, err := atomicfile.Create(path, 0o644)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := writeLine(file, indented(r.Bytes())); err != nil {
		return err
	}
	return file.CommitUnsynced()
}

// indented lays out JSON of our own for people.
func indented(canonical []byte) []byte {
	value, err := jsontext.AppendFormat(make([]byte, 0, 2*len(canonical)), canonical, jsontext.WithIndent("  "))
	if err != nil {
		return canonical
	}
	return value
}

// commit leaves an existing file alone if there is nothing to put in its place.
func (s *sink) commit() error {
	if s.lines == nil || s.written == 0 {
		return nil
	}
	if err := s.lines.Flush(); err != nil || s.file == nil {
		return err
	}
	return s.file.Commit()
}

func (s *sink) discard() {
	if s.file != nil {
		s.file.Discard()
	}
}
