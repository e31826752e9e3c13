package tracefile

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte{0x1F, 0x8B, 8}) }

// isZstd also knows the skippable frame with which pzstd begins.
func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte{0x28, 0xB5, 0x2F, 0xFD}) ||
		len(head) >= 4 && head[0]&0xF0 == 0x50 && string(head[1:4]) == "\x2A\x4D\x18"
}

func isCompressed(head []byte) bool { return isGzip(head) || isZstd(head) }

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdReaders = sync.Pool{New: func() any {
		// With a concurrency of one it starts no goroutine and needs no Close.
		d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxRequest))
		if err != nil {
			panic(err) // the options are constants
		}
		return d
	}}
)

// decompressed passes the content of the gzip or zstd stream s to read.
func (f *framer) decompressed(s *source, read func(*source)) {
	inner := newSource(nil, s.at)
	defer inner.release()
	if isGzip(s.peek(4)) {
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		inner.r = r
		inner.err = r.Reset(s)
	} else {
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		defer r.Reset(nil) //nolint:errcheck // only lets go of s
		inner.r = r
		inner.err = r.Reset(s)
	}

	outer := f.unverified
	f.unverified = traceSet{}
	if isCompressed(inner.peek(4)) {
		f.report(&failure{at: inner.at, cause: "compressed more than once; decompress the outer layers first", firm: true}, nil)
	} else {
		read(inner)
		f.checkEnd(inner)
	}
	if outer != nil {
		outer.merge(f.unverified)
	}
	f.unverified, s.reported = outer, true
}

const (
	causeWindow   = "the zstd window is larger than " + limitName + "; decompress the file first, or compress it without --long or --ultra"
	causeTrailing = "what follows the compressed data is not more of it; copy the file again"
	causeCorrupt  = "the compressed data is damaged, so none of it can be relied on; copy the file again"
)

func decompressionCause(err error) string {
	switch {
	case errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return causeWindow
	case errors.Is(err, gzip.ErrHeader), errors.Is(err, zstd.ErrMagicMismatch):
		return causeTrailing
	}
	return causeCorrupt
}

// checkEnd reports a stream that ended badly just where its content could have.
func (f *framer) checkEnd(s *source) {
	if s.err != nil && !errors.Is(s.err, io.EOF) && !s.reported {
		f.report(s.ended(), nil)
	}
}
