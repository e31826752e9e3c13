package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

var (
	overLimit = tooLarge.because(fmt.Sprintf("the request is larger than the limit of %d MiB after decompression; send smaller batches", tracefile.MaxRequest>>20))
	crowded   = busy.because("too many large requests are waiting; send this one again shortly")
	noMemory  = busy.because("the server is holding as many requests as its memory allows; send this one again shortly")
)

// A pacedBody fails when its sender stalls or trickles.
type pacedBody struct {
	body            io.Reader
	control         *http.ResponseController
	limits          limits
	turn            turn
	start, deadline time.Time
	received        int64
}

func (s *server) pace(w http.ResponseWriter, r *http.Request) *pacedBody {
	return &pacedBody{body: r.Body, control: http.NewResponseController(w), limits: s.limits, turn: turn{turns: s.turns}, start: time.Now()}
}

func (p *pacedBody) Read(into []byte) (int, error) {
	if p.received >= needsTurn {
		if err := p.turn.take(); err != nil {
			return 0, err
		}
	}
	earned := time.Duration(p.received) * time.Second / time.Duration(p.limits.minRate)
	// Moving a deadline has a cost, so it moves in steps.
	if deadline := p.start.Add(min(earned, time.Since(p.start)) + p.limits.stall); deadline.Sub(p.deadline) > p.limits.stall/20 {
		p.deadline = deadline
		_ = p.control.SetReadDeadline(deadline)
		_ = p.control.SetWriteDeadline(deadline.Add(time.Minute))
	}
	n, err := p.body.Read(into)
	p.received += int64(n)
	return n, err
}

// explain says what a failure to read a body means to its sender.
func (p *pacedBody) explain(err error) *problem {
	switch {
	case errors.Is(err, errNoTurn):
		return crowded
	case errors.Is(err, errTooLong):
		return overLimit
	case errors.Is(err, errNoMemory):
		return noMemory
	case errors.Is(err, os.ErrDeadlineExceeded):
		return tooSlow.because(fmt.Sprintf("the request came too slowly: it may not stall for %v or average under %d KiB a second", p.limits.stall, p.limits.minRate>>10))
	}
	return malformed.because("the request was cut short or is wrongly framed; send it again")
}

// A decompressor calls read with the content of a body.
type decompressor func(packed []byte, read func(io.Reader) error) error

var (
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdReaders = sync.Pool{New: func() any {
		// With a concurrency of one it starts no goroutine and needs no Close.
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(tracefile.MaxRequest))
		return d
	}}
)

const encodings = "gzip, zstd, snappy, zlib, deflate"

// decompressors are by the name that HTTP and gRPC both use.
var decompressors = map[string]decompressor{
	"": nil, "identity": nil, "none": nil,
	"gzip": func(packed []byte, read func(io.Reader) error) error {
		r := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(r)
		if err := r.Reset(bytes.NewReader(packed)); err != nil {
			return err
		}
		return read(r)
	},
	"zstd": func(packed []byte, read func(io.Reader) error) error {
		r := zstdReaders.Get().(*zstd.Decoder)
		defer zstdReaders.Put(r)
		if err := r.Reset(bytes.NewReader(packed)); err != nil {
			return err
		}
		return read(r)
	},
	"deflate": inflate, "zlib": inflate,
	"snappy": unsnap, "x-snappy-framed": unsnap,
}

func inflate(packed []byte, read func(io.Reader) error) error {
	r, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return read(r)
}

// unsnap takes both forms of Snappy. The Collector sends one block over HTTP, and
// frames over gRPC. Its older versions send frames over HTTP too, by the same name.
func unsnap(packed []byte, read func(io.Reader) error) error {
	const framed, maxRatio = "\xff\x06\x00\x00sNaPpY", 22
	if bytes.HasPrefix(packed, []byte(framed)) {
		return read(snappy.NewReader(bytes.NewReader(packed)))
	}
	size, err := snappy.DecodedLen(packed)
	switch {
	case err != nil:
		return err
	case size > tracefile.MaxRequest:
		return errTooLong
	case size > maxRatio*len(packed): // Decoding would allocate what the block only claims.
		return snappy.ErrCorrupt
	}
	content, err := snappy.Decode(nil, packed)
	if err != nil {
		return err
	}
	return read(bytes.NewReader(content))
}

var unknownEncoding = unsupported.because("the compression is not supported; use none or one of " + encodings)

// expanding bounds the decompressors at work, whose windows are outside the budget.
var expanding = make(chan struct{}, runtime.GOMAXPROCS(0))

// expand replaces a whole compressed body with its content.
func (b *buffer) expand(decompress decompressor) *problem {
	if decompress == nil || len(b.data) == 0 {
		return nil
	}
	expanding <- struct{}{}
	defer func() { <-expanding }()
	err := b.replace(decompress)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errNoMemory):
		return noMemory
	case errors.Is(err, errTooLong), errors.Is(err, zstd.ErrWindowSizeExceeded), errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return overLimit
	}
	return malformed.because("the body is damaged, or is not compressed in the way that its header says")
}

// replace measures large content before it keeps it, so a bomb takes no memory.
func (b *buffer) replace(decompress decompressor) error {
	packed := *b
	defer packed.release()
	b.data = nil
	size := 0
	err := decompress(packed.data, func(r io.Reader) error {
		if err := b.fill(r, smallBody); !errors.Is(err, errTooLong) {
			return err
		}
		rest, err := io.Copy(io.Discard, io.LimitReader(r, tracefile.MaxRequest-smallBody))
		size = smallBody + 1 + int(rest)
		return err
	})
	if size > tracefile.MaxRequest {
		return errTooLong
	}
	if err != nil || size == 0 {
		return err
	}
	b.release()
	if err := b.grow(size); err != nil {
		return err
	}
	return decompress(packed.data, func(r io.Reader) error { return b.fill(r, size) })
}
