package server

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
)

// ledgerTimeout is short enough that an exporter hears from us before it gives up.
const ledgerTimeout = 8 * time.Second

// A transport is one way of carrying an OTLP export.
type transport interface {
	name() string
	// check looks at the request's path and headers.
	check(*http.Request) *problem
	// read puts the message into a buffer, and says how it is compressed.
	read(r *http.Request, body *pacedBody, into *buffer) (decompressor, *problem)
	// binary reports whether the message is protobuf, and not JSON.
	binary() bool
	accept(http.ResponseWriter, ptraceotlp.ExportResponse)
	refuse(http.ResponseWriter, *http.Request, *problem)
}

// otlpHandler takes either transport on either port, as exporters are so often
// pointed at the wrong one.
func (s *server) otlpHandler(e *endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.probe(w, r) {
			return
		}
		started := time.Now()
		t := transportOf(r)
		result := "accepted"
		if response, p := s.receive(e, t, w, r); p != nil {
			result = p.name
			s.logProblem(r, p)
			defer t.refuse(w, r, p)
		} else {
			defer t.accept(w, response)
		}
		s.metrics.requests.WithLabelValues(t.name(), result).Inc()
		s.metrics.duration.WithLabelValues(t.name()).Observe(time.Since(started).Seconds())
	})
}

func transportOf(r *http.Request) transport {
	mediaType, _, _ := strings.Cut(strings.ToLower(r.Header.Get("Content-Type")), ";")
	mediaType = strings.TrimSpace(mediaType)
	if r.ProtoMajor == 2 && (mediaType == grpcType || mediaType == grpcType+"+proto") {
		return grpcTransport{}
	}
	return httpTransport{mediaType}
}

// receive returns no problem only once the spans are durable.
func (s *server) receive(e *endpoint, t transport, w http.ResponseWriter, r *http.Request) (none ptraceotlp.ExportResponse, p *problem) {
	token, p := s.authenticate(r, auth.Traces, e.needsToken)
	if p != nil {
		return none, p
	}
	if token == "" && r.Header.Get("Origin") != "" {
		return none, fromWebPage
	}
	if p := t.check(r); p != nil {
		return none, p
	}
	if s.live.Busy() && signalAt(r) != metricsSignal {
		return none, busy.because(ingest.ErrBusy.Error())
	}
	facts, p := s.reduce(t, w, r, token)
	if p != nil {
		return none, p
	}
	if !s.budget.change(0, facts.Bytes) {
		return none, noMemory
	}
	defer s.budget.change(facts.Bytes, 0)
	ctx, cancel := context.WithTimeout(r.Context(), ledgerTimeout)
	defer cancel()
	if err := s.live.Store(ctx, facts); err != nil {
		return none, ledgerFailed(err)
	}
	response := ptraceotlp.NewExportResponse()
	switch {
	case facts.Rejected == 0:
	case signalAt(r) == logsSignal:
		s.complain(slog.LevelWarn, "partial", "log events refused", "events", facts.Rejected, "reason", facts.Cause, "client", r.RemoteAddr)
	default:
		response.PartialSuccess().SetRejectedSpans(int64(facts.Rejected))
		response.PartialSuccess().SetErrorMessage(facts.Cause)
		s.complain(slog.LevelWarn, "partial", "spans refused", "spans", facts.Rejected, "reason", facts.Cause, "client", r.RemoteAddr)
	}
	return response, nil
}

// reduce is all that ever sees the content of a request.
func (s *server) reduce(t transport, w http.ResponseWriter, r *http.Request, token string) (facts ingest.Reduced, p *problem) {
	message, body := buffer{budget: s.budget}, s.pace(w, r)
	defer body.turn.end()
	defer message.release()
	decompress, p := t.read(r, body, &message)
	if p != nil {
		return facts, p
	}
	_ = body.control.SetReadDeadline(time.Time{})
	if signalAt(r) == metricsSignal {
		return facts, nil
	}
	if decompress != nil && len(message.data) > needsTurnPacked && body.turn.take() != nil {
		return facts, crowded
	}
	body.turn.keep()
	if p := message.expand(decompress); p != nil {
		return facts, p
	}
	s.metrics.bytes.Add(float64(len(message.data)))
	if signalAt(r) == logsSignal {
		facts, err := s.live.ReduceLogs(message.data, !t.binary(), token)
		if err != nil {
			return facts, malformed.because(err.Error())
		}
		return facts, nil
	}
	facts, err := s.live.Reduce(message.data, !t.binary(), token)
	if err != nil {
		return facts, malformed.because(tracefile.ForSender(err))
	}
	return facts, nil
}

// A signal is what an export carries. Metrics are of no use, and are taken only
// because an SDK sends all three to one endpoint. An empty answer suits them all.
type signal int

const (
	noSignal signal = iota
	tracesSignal
	logsSignal
	metricsSignal
)

var signalsByRoute = map[string]signal{
	"/v1/traces": tracesSignal, "/v1/logs": logsSignal, "/v1/metrics": metricsSignal,
	"/api/public/otel/v1/traces":                      tracesSignal, // where the Langfuse SDK posts
	grpcServices + "trace.v1.TraceService/Export":     tracesSignal,
	grpcServices + "logs.v1.LogsService/Export":       logsSignal,
	grpcServices + "metrics.v1.MetricsService/Export": metricsSignal,
}

// signalAt cleans the path, since an endpoint that ends in a slash makes some exporters send two.
func signalAt(r *http.Request) signal { return signalsByRoute[path.Clean(r.URL.Path)] }
