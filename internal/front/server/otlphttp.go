package server

import (
	"net/http"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// httpTransport is OTLP/HTTP. It answers in the encoding of the request, and in
// JSON where that is neither.
type httpTransport struct{ mediaType string }

func (httpTransport) name() string { return "http" }

func (t httpTransport) binary() bool {
	return t.mediaType == protobufType || t.mediaType == "application/protobuf"
}

func contentEncoding(r *http.Request) string {
	return strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ","))
}

func (t httpTransport) check(r *http.Request) *problem {
	_, knownEncoding := decompressors[contentEncoding(r)]
	switch {
	case signalAt(r) == noSignal:
		return notFound.because("this is an OTLP receiver, which takes traces at /v1/traces; the API is at the address of --listen")
	case r.Method != http.MethodPost:
		return wrongMethod.because("OTLP is sent with POST")
	case !t.binary() && t.mediaType != jsonType:
		return unsupported.because("the Content-Type must be " + protobufType + " or " + jsonType)
	case !knownEncoding:
		return unknownEncoding
	case r.ContentLength > tracefile.MaxRequest:
		return overLimit
	}
	return nil
}

func (httpTransport) read(r *http.Request, body *pacedBody, into *buffer) (decompressor, *problem) {
	limit := tracefile.MaxRequest
	if r.ContentLength >= 0 {
		limit = int(r.ContentLength)
	}
	if err := into.fill(body, limit); err != nil {
		return nil, body.explain(err)
	}
	return decompressors[contentEncoding(r)], nil
}

func (t httpTransport) accept(w http.ResponseWriter, response ptraceotlp.ExportResponse) {
	body := []byte("{}")
	switch partial := response.PartialSuccess().RejectedSpans() > 0; {
	case t.binary():
		body = marshalResponse(response)
	case partial:
		body, _ = response.MarshalJSON()
	}
	w.Header().Set("Content-Type", t.mediaType)
	_, _ = w.Write(body)
}

// marshalResponse leaves partial_success unset on success, which pdata does not.
func marshalResponse(response ptraceotlp.ExportResponse) []byte {
	if response.PartialSuccess().RejectedSpans() == 0 {
		return nil
	}
	message, _ := response.MarshalProto()
	return message
}

func (t httpTransport) refuse(w http.ResponseWriter, r *http.Request, p *problem) {
	contentType, marshal := jsonType, protojson.Marshal
	if t.binary() {
		contentType, marshal = t.mediaType, proto.Marshal
	}
	if p.kind == wrongMethod {
		w.Header().Set("Allow", http.MethodPost)
	}
	body, _ := marshal(p.status())
	writeProblem(w, r, p, contentType, body)
}

func (p *problem) status() *status.Status {
	s := &status.Status{Code: int32(p.grpc), Message: p.message}
	if p.retryable() {
		detail, _ := anypb.New(&errdetails.RetryInfo{RetryDelay: durationpb.New(retryAfter)})
		s.Details = append(s.Details, detail)
	}
	return s
}
