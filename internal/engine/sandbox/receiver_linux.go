package sandbox

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const (
	httpRoute  = "/v1/traces"
	grpcRoute  = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	grpcPrefix = 5 // a flag for compression, and the length
)

// A budget counts what is written to it, and ends the run when that is too much.
type budget struct {
	left atomic.Int64
	end  context.CancelCauseFunc
}

func newBudget(bytes int64, end context.CancelCauseFunc) *budget {
	b := &budget{end: end}
	b.left.Store(bytes)
	return b
}

func (b *budget) Write(p []byte) (int, error) {
	if b.left.Add(-int64(len(p))) < 0 {
		b.end(limitMet(OutputLimit))
		return 0, limitMet(OutputLimit)
	}
	return len(p), nil
}

// A receiver takes the agent's spans, as OTLP over HTTP or gRPC on any listener.
type receiver struct {
	budget *budget
	end    context.CancelCauseFunc
	server *http.Server

	mu    sync.Mutex
	spans func(request []byte) error // nil once no more are wanted
}

func newReceiver(output *budget, end context.CancelCauseFunc, spans func([]byte) error) *receiver {
	r := &receiver{budget: output, end: end, spans: spans}
	r.server = &http.Server{
		Handler: r, Protocols: new(http.Protocols), MaxHeaderBytes: 16 << 10,
		HTTP2:    &http.HTTP2Config{MaxConcurrentStreams: 8},
		ErrorLog: log.New(io.Discard, "", 0), // It would quote the agent.
	}
	r.server.Protocols.SetHTTP1(true)
	r.server.Protocols.SetUnencryptedHTTP2(true)
	return r
}

func (r *receiver) serve(listener net.Listener) {
	go func() { _ = r.server.Serve(netutil.LimitListener(listener, maxConnections)) }()
}

// close lets requests that have arrived finish. After it, spans is not called.
func (r *receiver) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if r.server.Shutdown(ctx) != nil {
		r.server.Close()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spans = nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	route := request.URL.Path
	if request.Method != http.MethodPost || route != httpRoute && route != grpcRoute {
		http.NotFound(w, request)
		return
	}
	isJSON := strings.HasPrefix(request.Header.Get("Content-Type"), "application/json")
	switch err := r.receive(request, isJSON); {
	case err != nil:
		// Going on would make a successor that silently lacks these spans.
		r.end(err)
		w.WriteHeader(http.StatusBadRequest)
	case route == grpcRoute:
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Trailer", "Grpc-Status")
		_, _ = w.Write(make([]byte, grpcPrefix))
		w.Header().Set("Grpc-Status", "0")
	case isJSON:
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{}")
	default:
		w.Header().Set("Content-Type", "application/x-protobuf")
	}
}

func (r *receiver) receive(request *http.Request, isJSON bool) error {
	message, err := r.read(request)
	if err != nil {
		return err
	}
	return r.deliver(message, isJSON)
}

var errUnreadable = errors.New("the agent's spans were cut short, or compressed with something other than gzip; have it flush them before it exits")

// read returns the request's message, charging the budget as it is decompressed.
func (r *receiver) read(request *http.Request) ([]byte, error) {
	body := io.Reader(request.Body)
	encoding := request.Header.Get("Content-Encoding")
	if request.URL.Path == grpcRoute {
		var prefix [grpcPrefix]byte
		if _, err := io.ReadFull(body, prefix[:]); err != nil {
			return nil, errUnreadable
		}
		body = &exactReader{body, int64(binary.BigEndian.Uint32(prefix[1:]))}
		if prefix[0] != 0 {
			encoding = "gzip"
		}
	}
	if encoding != "" && encoding != "identity" {
		var err error
		if body, err = gzip.NewReader(body); err != nil {
			return nil, errUnreadable
		}
	}
	var message bytes.Buffer
	size, err := io.Copy(io.MultiWriter(r.budget, &message), io.LimitReader(body, tracefile.MaxRequest+1))
	switch {
	case err != nil:
		return nil, errUnreadable // If the budget ran out, it has already ended the run.
	case size > tracefile.MaxRequest:
		return nil, fmt.Errorf("the agent sent more than %d MiB of spans at once; have it send smaller batches", tracefile.MaxRequest>>20)
	}
	return message.Bytes(), nil
}

// An exactReader is io.LimitedReader, except that too few bytes are an error.
type exactReader io.LimitedReader

func (r *exactReader) Read(p []byte) (int, error) {
	n, err := (*io.LimitedReader)(r).Read(p)
	if err == io.EOF && r.N > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (r *receiver) deliver(message []byte, isJSON bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spans == nil {
		return net.ErrClosed
	}
	decode := tracefile.CheckProto
	if isJSON {
		decode = tracefile.FromJSON
	}
	request, err := decode(message)
	if err != nil {
		err = fmt.Errorf("the agent sent spans that cannot be read: %w", err)
	} else if len(request) > 0 {
		err = r.spans(request)
	}
	if err != nil {
		r.spans = nil
		r.end(err)
	}
	return err
}
