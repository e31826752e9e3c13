package server

import (
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
)

// A problem is why a request was not served. Its message quotes nothing that the
// client sent, and its cause is only for the log.
type problem struct {
	kind
	message string
	cause   error
}

// A kind of problem has a name for metrics and logs, and a code in each protocol.
type kind struct {
	name string
	http int
	grpc codes.Code
}

// OTLP clients send again after 503 and UNAVAILABLE, and after RESOURCE_EXHAUSTED
// only if it says when.
var (
	malformed       = kind{"malformed", http.StatusBadRequest, codes.InvalidArgument}
	unauthenticated = kind{"unauthenticated", http.StatusUnauthorized, codes.Unauthenticated}
	forbidden       = kind{"forbidden", http.StatusForbidden, codes.PermissionDenied}
	notFound        = kind{"not_found", http.StatusNotFound, codes.Unimplemented}
	wrongMethod     = kind{"wrong_method", http.StatusMethodNotAllowed, codes.Unimplemented}
	tooSlow         = kind{"too_slow", http.StatusRequestTimeout, codes.DeadlineExceeded}
	tooLarge        = kind{"too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted}
	unsupported     = kind{"unsupported", http.StatusUnsupportedMediaType, codes.Unimplemented}
	busy            = kind{"busy", http.StatusServiceUnavailable, codes.Unavailable}
	unavailable     = kind{"unavailable", http.StatusServiceUnavailable, codes.Unavailable}
)

const retryAfter = time.Second

func (k kind) because(message string) *problem { return &problem{kind: k, message: message} }

func (k kind) retryable() bool { return k.http == http.StatusServiceUnavailable }

func ledgerFailed(cause error) *problem {
	return &problem{unavailable, "the ledger is unavailable, and the server's log says why; send the request again shortly", cause}
}

func (s *server) logProblem(r *http.Request, p *problem) {
	level, attributes := slog.LevelWarn, []any{"result", p.name, "reason", p.message, "client", r.RemoteAddr}
	if p.cause != nil && r.Context().Err() == nil {
		level = slog.LevelError
		attributes = append(attributes, "error", p.cause)
	}
	s.complain(level, p.name, "request refused", attributes...)
}

// writeProblem answers over HTTP without waiting for the rest of the request.
func writeProblem(w http.ResponseWriter, r *http.Request, p *problem, contentType string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	switch {
	case p.retryable():
		header.Set("Retry-After", strconv.Itoa(int(retryAfter/time.Second)))
	case p.kind == unauthenticated:
		header.Set("WWW-Authenticate", `Bearer realm="counterfoil"`)
	}
	control := http.NewResponseController(w)
	mayBeSending := r.ProtoMajor == 1 && r.ContentLength != 0
	if mayBeSending {
		header.Set("Connection", "close")
		_ = control.EnableFullDuplex()
	}
	w.WriteHeader(p.http)
	_, _ = w.Write(body)
	if mayBeSending {
		// Many clients read nothing until they have sent everything, and would
		// see a reset connection in place of the reason.
		_ = control.Flush()
		_ = control.SetReadDeadline(time.Now().Add(2 * time.Second))
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
