package server

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/protobuf/proto"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const (
	grpcType     = "application/grpc"
	grpcServices = "/opentelemetry.proto.collector."
	// A message follows a byte that says whether it is compressed, and its length.
	grpcPrefix = 5
)

// grpcTransport is OTLP/gRPC's one unary call, on net/http. The server of grpc-go
// reads and decompresses a whole message before its caller sees a byte, so it
// could be held to neither the memory budget nor the pace.
type grpcTransport struct{}

func (grpcTransport) name() string { return "grpc" }

func (grpcTransport) check(r *http.Request) *problem {
	_, knownEncoding := decompressors[r.Header.Get("Grpc-Encoding")]
	switch {
	case signalAt(r) == noSignal || r.Method != http.MethodPost:
		return notFound.because("this is an OTLP receiver, which has only Export, for traces, logs and metrics")
	case !knownEncoding:
		return unknownEncoding
	}
	return nil
}

func (grpcTransport) read(r *http.Request, body *pacedBody, into *buffer) (decompressor, *problem) {
	var prefix [grpcPrefix]byte
	if _, err := io.ReadFull(body, prefix[:]); err != nil {
		return nil, body.explain(err)
	}
	compressed := prefix[0]
	size := binary.BigEndian.Uint32(prefix[1:])
	decompress := decompressors[r.Header.Get("Grpc-Encoding")]
	switch {
	case compressed > 1, compressed == 1 && decompress == nil:
		return nil, malformed.because("the message is marked as compressed in a way that grpc-encoding does not name")
	case size > tracefile.MaxRequest:
		return nil, overLimit
	}
	switch err := into.fill(body, int(size)); {
	case errors.Is(err, errTooLong):
		return nil, malformed.because("Export takes one message, and more followed it")
	case err != nil:
		return nil, body.explain(err)
	case len(into.data) < int(size):
		return nil, body.explain(io.ErrUnexpectedEOF)
	case compressed == 1:
		return decompress, nil
	}
	return nil, nil
}

func (grpcTransport) binary() bool { return true }

func grpcHeader(w http.ResponseWriter) http.Header {
	header := w.Header()
	header.Set("Content-Type", grpcType)
	header.Set("Grpc-Accept-Encoding", strings.ReplaceAll(encodings, " ", ""))
	// Left alone, net/http would add these.
	header["Content-Length"], header["Date"] = nil, nil
	return header
}

func (grpcTransport) accept(w http.ResponseWriter, response ptraceotlp.ExportResponse) {
	message := marshalResponse(response)
	grpcHeader(w).Set(http.TrailerPrefix+"Grpc-Status", "0")
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...))
}

// refuse sends what gRPC calls a trailers-only response.
func (grpcTransport) refuse(w http.ResponseWriter, _ *http.Request, p *problem) {
	header := grpcHeader(w)
	header.Set("Grpc-Status", strconv.Itoa(int(p.grpc)))
	header.Set("Grpc-Message", percentEncode(p.message))
	if p.retryable() {
		details, _ := proto.Marshal(p.status())
		header.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(details))
	}
}

func percentEncode(text string) string {
	var encoded []byte
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		} else {
			encoded = append(encoded, b)
		}
	}
	return string(encoded)
}
