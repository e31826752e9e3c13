package proxy

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

const (
	// Endpoint is the path at which clients find the proxy.
	Endpoint = "/mcp"
	// stall is how long a client may take to send a message, or to read one.
	stall = time.Minute
)

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	token, d := f.authenticate(r)
	switch id := r.Header.Get(wire.SessionHeader); {
	case d != nil:
	case r.URL.Path != "/" && strings.TrimSuffix(r.URL.Path, "/") != Endpoint:
		d = &Denial{Status: http.StatusNotFound, Reason: "the endpoint is " + Endpoint}
	case r.Method == http.MethodPost:
		d = f.post(w, r, id, token)
	case id != "" && (r.Method == http.MethodGet || r.Method == http.MethodDelete):
		var l *link
		if l, d = f.take(id, token, false); d == nil {
			defer f.give(l, r.Method == http.MethodGet)
			f.stream(w, r, l)
		}
	default:
		w.Header().Set("Allow", http.MethodPost)
		d = &Denial{Status: http.StatusMethodNotAllowed, Reason: "send each message in a POST"}
	}
	if d != nil {
		if d.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		respond(w, d.Status, wire.Failure(nil, wire.InvalidRequest, d.Reason))
	}
}

func respond(w http.ResponseWriter, status int, m *wire.Message) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stall)) // Every connection of ours takes deadlines.
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(m.Raw) // If the client has gone, there is no one to tell.
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *Denial) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, &Denial{Status: http.StatusUnsupportedMediaType, Reason: "the Content-Type must be application/json"}
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(stall))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxFrame))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, &Denial{Status: http.StatusRequestEntityTooLarge, Reason: wire.ErrTooLarge.Error()}
	} else if err != nil {
		return nil, &Denial{Status: http.StatusBadRequest, Reason: "the body was cut short"}
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

func (f *front) post(w http.ResponseWriter, r *http.Request, id, token string) *Denial {
	body, d := readBody(w, r)
	if d != nil {
		return d
	}
	m, fault := wire.Parse(body)
	if fault == nil {
		fault = m.TakeHeaders(r.Header)
	}
	if fault != nil {
		respond(w, http.StatusBadRequest, fault.Response())
		return nil
	}
	initializes := m.Method == wire.Initialize && m.IsRequest() && id == ""
	l, d := f.take(id, token, initializes)
	if d != nil {
		return d
	}
	keep := !initializes
	defer func() { f.give(l, keep) }()
	messages := make(chan *wire.Message, 16)
	gone := r.Context().Done()
	fault = l.handle(m, func(m *wire.Message) {
		select {
		case messages <- m:
		case <-gone:
		}
	})
	switch {
	case fault != nil && fault.Code == wire.InternalError:
		respond(w, http.StatusBadGateway, fault.Response())
	case fault != nil:
		respond(w, http.StatusBadRequest, fault.Response())
	case !m.IsRequest():
		w.WriteHeader(http.StatusAccepted)
	default:
		if initializes {
			w.Header().Set(wire.SessionHeader, l.id)
		}
		response := f.answer(w, r, l, m, messages)
		if response == nil && l.lent {
			// With no session, closing the stream is how a client cancels. The link ends either way.
			_ = l.handle(wire.Request(nil, wire.Cancelled, map[string]any{"requestId": m.ID}), nil)
		}
		keep = id != "" || response != nil && (l.lent && l.idle() || !l.lent && response.Result != nil)
	}
	return nil
}

// idle reports whether no request is pending, so that the link can be lent to another client.
func (s *session) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending) == 0
}

// answer sends a response alone as JSON, and one that follows other messages as
// events. It returns nil if there was none.
func (f *front) answer(w http.ResponseWriter, r *http.Request, l *link, request *wire.Message, messages <-chan *wire.Message) *wire.Message {
	var stopping <-chan struct{}
	if request.Method == "subscriptions/listen" {
		stopping = f.stopping
	}
	streaming, over := false, l.over(request)
	for {
		var m *wire.Message
		select {
		case m = <-messages:
		case <-r.Context().Done():
			return nil
		case <-stopping:
			return nil
		case <-over:
			if len(messages) == 0 {
				if !streaming {
					openEvents(w)
				}
				return nil
			}
			m = <-messages
		}
		if m.Method == "" && !streaming {
			if m.Result == nil && request.Method == wire.Initialize {
				w.Header().Del(wire.SessionHeader)
			}
			respond(w, statusOf(m), m)
			return m
		}
		if !streaming {
			openEvents(w)
		}
		streaming = true
		if !sendEvent(w, m) {
			return nil
		} else if m.Method == "" {
			return m
		}
	}
}

// over returns a channel that closes if the request is cancelled, or nil if it has been answered.
func (s *session) over(request *wire.Message) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.pending[wire.Key(request.ID)]; x != nil && x.request == request {
		return x.cancelled
	}
	return nil
}

// statusOf returns the HTTP status for a response. The stateless protocol's own errors, for
// a wrong header, a missing capability and an unknown version, must be sent with 400.
func statusOf(response *wire.Message) int {
	if code := string(wire.ObjectOf(response.Error)["code"]); slices.Contains([]string{"-32020", "-32021", "-32022"}, code) {
		return http.StatusBadRequest
	}
	return cmp.Or(response.Status, http.StatusOK)
}

func openEvents(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	_ = http.NewResponseController(w).Flush() // The next write fails too.
}

func sendEvent(w http.ResponseWriter, m *wire.Message) bool {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(stall))
	_, err := w.Write(slices.Concat([]byte("event: message\ndata: "), wire.OneLine(m.Raw), []byte("\n")))
	return errors.Join(err, control.Flush(), control.SetWriteDeadline(time.Time{})) == nil
}

// stream answers a GET with what the server says outside any exchange.
func (f *front) stream(w http.ResponseWriter, r *http.Request, l *link) {
	if r.Method == http.MethodDelete {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	for openEvents(w); ; {
		select {
		case m := <-l.asides:
			if sendEvent(w, m) {
				continue
			}
		case <-r.Context().Done():
		case <-l.ended.Done():
		case <-f.stopping:
		}
		return
	}
}
