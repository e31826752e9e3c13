package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil-dev/counterfoil/internal/base/workers"
	"github.com/counterfoil-dev/counterfoil/internal/guard/proxy/wire"
)

const (
	maxPending = 4096
	// abandonedFor is how long the id of a request that was given up stays taken.
	abandonedFor = 10 * time.Minute
)

// A sink takes messages to a client.
type sink func(*wire.Message)

// An exchange is a request to the server that has not been answered.
type exchange struct {
	request *wire.Message
	reply   sink
	// own is set for a request of the proxy's, whose answer no client sees.
	own    bool
	ctx    context.Context
	cancel context.CancelFunc
	// cancelled is closed if the client gives the request up.
	cancelled chan struct{}

	// The rest is under the session's lock.
	guard          guard
	sent, answered bool
	abandoned      time.Time
}

// A session joins one client to one connection to the server.
type session struct {
	// proxy is nil if there is no client.
	proxy *Proxy
	actor string
	// token is the name of the one that the client presented, if any.
	token  string
	log    *slog.Logger
	server wire.Server
	// aside takes what the server says outside any exchange.
	aside sink
	// workers do what may wait for the catalog, so that reading goes on.
	workers *workers.Pool
	ended   context.Context
	end     context.CancelCauseFunc

	mu sync.Mutex
	// Each side has ids of its own: pending are the client's, and asked the server's.
	pending map[string]*exchange
	asked   map[string]bool
	// changed is closed and replaced whenever an exchange ends.
	changed chan struct{}
	// failed is set if the server's end left a request unanswered.
	failed bool
}

func newSession(log *slog.Logger, aside sink) *session {
	s := &session{log: log, aside: aside, pending: map[string]*exchange{}, asked: map[string]bool{}, changed: make(chan struct{}), workers: workers.New()}
	s.ended, s.end = context.WithCancelCause(context.Background())
	return s
}

func (p *Proxy) open(token string, aside sink) (s *session, err error) {
	actor := cmp.Or(token, p.Settings.Actor)
	s = newSession(p.Log.With("actor", actor), aside)
	s.proxy, s.actor, s.token = p, actor, token
	s.server, err = p.Holds.Dialer.Dial(p.Server, s)
	return s, err
}

func (s *session) close() {
	s.server.Close()
	s.workers.Close()
}

// refusalOf answers a fault. It leaves out an id that is in flight, or the client
// would take the error for the answer to that request.
func (s *session) refusalOf(fault *wire.Fault) *wire.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.pending[wire.Key(fault.ID)]; x != nil && x.abandoned.IsZero() {
		return wire.Failure(nil, fault.Code, fault.Reason+" (id "+string(fault.ID)+")")
	}
	return fault.Response()
}

// handle takes a client's message. Unless it returns a fault, reply gets exactly
// one response to a request that is not cancelled.
func (s *session) handle(m *wire.Message, reply sink) *wire.Fault {
	switch {
	case m.IsRequest():
		x, fault := s.begin(m, reply, false)
		if fault == nil && m.Method == wire.CallTool {
			s.workers.Do(func() { s.call(x) })
		} else if fault == nil {
			s.forward(x, s.proxy.guardOf(m))
		}
		return fault
	case m.Method == "":
		s.mu.Lock()
		asked := s.asked[wire.Key(m.ID)]
		delete(s.asked, wire.Key(m.ID))
		s.mu.Unlock()
		if !asked {
			return &wire.Fault{Code: wire.InvalidRequest, Reason: "the response answers no request of the server's", Quiet: true}
		}
	case m.Method == wire.Cancelled:
		x, sent := s.abandon(wire.Key(m.Params["requestId"]))
		if x != nil {
			defer x.cancel()
		}
		// In the stateless era, HTTP cancels by closing the stream.
		if x != nil && (!sent || s.proxy.Server.URL != "" && x.request.Version() != "") {
			return nil
		}
	}
	if err := s.server.Send(s.ended, m); err != nil {
		return &wire.Fault{Code: wire.InternalError, Reason: err.Error(), Quiet: true}
	}
	return nil
}

func (s *session) begin(m *wire.Message, reply sink, own bool) (*exchange, *wire.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) >= maxPending {
		maps.DeleteFunc(s.pending, func(_ string, x *exchange) bool {
			return !x.abandoned.IsZero() && time.Since(x.abandoned) > abandonedFor
		})
	}
	switch {
	case s.ended.Err() != nil:
		return nil, &wire.Fault{Code: wire.InternalError, Reason: context.Cause(s.ended).Error(), ID: m.ID}
	case s.pending[wire.Key(m.ID)] != nil:
		return nil, &wire.Fault{Code: wire.InvalidRequest, Reason: "a request with this id is still in flight", ID: m.ID}
	case len(s.pending) >= maxPending:
		return nil, &wire.Fault{Code: wire.InternalError, Reason: "too many requests are in flight; wait for some to end", ID: m.ID}
	}
	x := &exchange{request: m, reply: reply, own: own, cancelled: make(chan struct{})}
	x.ctx, x.cancel = context.WithCancel(s.ended)
	s.pending[wire.Key(m.ID)] = x
	return x, nil
}

func (s *session) forward(x *exchange, g guard) {
	s.mu.Lock()
	x.guard, x.sent = g, x.abandoned.IsZero()
	send := x.sent
	s.mu.Unlock()
	if !send {
		return
	}
	if err := s.server.Send(x.ctx, x.request); err != nil {
		s.Lost(wire.Key(x.request.ID), err)
	}
}

// abandon gives a request up. One that was sent keeps its id and its guard, since
// the answer may yet come.
func (s *session) abandon(key string) (x *exchange, sent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	x = s.pending[key]
	if x == nil || x.answered || !x.abandoned.IsZero() {
		return nil, false
	}
	close(x.cancelled)
	x.abandoned = time.Now()
	if !x.sent {
		x.answered = true
		delete(s.pending, key)
	} else if x.guard.writes {
		s.log.Warn("a write was cancelled after it was sent, so its outcome is unknown", "receipt", x.guard.receipt)
	}
	s.signal()
	return x, x.sent
}

func (s *session) signal() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// claim reports whether the caller is the one to answer an exchange.
func (s *session) claim(x *exchange) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !x.answered
	x.answered = true
	return first
}

// finish frees the id before the client hears, since it may use it again at once.
func (s *session) finish(x *exchange, response *wire.Message) {
	s.mu.Lock()
	delete(s.pending, wire.Key(x.request.ID))
	s.signal()
	s.mu.Unlock()
	x.reply(response)
	x.cancel()
}

// settle waits until no request is in flight. It fails if the server ended first.
func (s *session) settle(ctx context.Context) error {
	for {
		s.mu.Lock()
		busy := slices.ContainsFunc(slices.Collect(maps.Values(s.pending)), func(x *exchange) bool { return x.abandoned.IsZero() })
		changed := s.changed
		failed := s.failed
		s.mu.Unlock()
		if failed {
			return context.Cause(s.ended)
		} else if !busy {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

// Receive implements [wire.Receiver].
func (s *session) Receive(m *wire.Message) {
	if m.Method != "" {
		s.relay(m)
		return
	}
	key := wire.Key(m.ID)
	s.mu.Lock()
	x := s.pending[key]
	if x == nil || !x.sent || x.answered {
		s.mu.Unlock()
		// Without its request, we cannot tell how to scrub it.
		s.log.Warn("dropped a response that answers no request")
		return
	}
	x.answered = true
	g := x.guard
	// A server that confuses 1 with "1" must not get one's reply past the other's guard.
	for _, kind := range []string{"n", "s"} {
		if twin := s.pending[kind+key[1:]]; twin != nil && twin != x {
			g = g.with(twin.guard)
		}
	}
	s.mu.Unlock()
	if !x.own {
		s.proxy.observe(x.request, m, g)
	}
	if x.own || !g.active {
		s.finish(x, m)
	} else {
		s.workers.Do(func() { s.finish(x, s.proxy.scrub(g, m)) })
	}
}

// relay passes on a server's request or notification, in order. It could be about
// any call in flight, so all their guards apply.
func (s *session) relay(m *wire.Message) {
	to, fit := s.aside, 0
	var g guard
	s.mu.Lock()
	if m.IsRequest() && len(s.asked) < maxPending {
		s.asked[wire.Key(m.ID)] = true
	}
	token := wire.Key(m.Params["progressToken"])
	for key, x := range s.pending {
		g = g.with(x.guard)
		closeness := 1
		if key == m.During || token != "" && token == wire.Key(x.request.Meta()["progressToken"]) {
			closeness = 2
		}
		if closeness > fit && x.sent && !x.own && !x.answered && x.abandoned.IsZero() {
			to, fit = x.reply, closeness
		}
	}
	s.mu.Unlock()
	if s.proxy != nil && m.Method == "notifications/tools/list_changed" {
		s.proxy.tools.forget()
	} else if s.proxy != nil {
		m = s.proxy.scrub(g.with(s.proxy.guardOf(m)), m)
	}
	if m != nil {
		to(m)
	}
}

// Lost implements [wire.Receiver].
func (s *session) Lost(key string, cause error) {
	var lost []*exchange
	s.mu.Lock()
	for k, x := range s.pending {
		// A held call does not need this connection.
		if (key == "" || k == key) && !x.answered && x.sent {
			x.answered = true
			if x.abandoned.IsZero() {
				x.abandoned, lost = time.Now(), append(lost, x)
				s.failed = s.failed || s.ended.Err() != nil
			}
			// On a stream that goes on, the id stays taken: the answer may only be late.
			if key != "" {
				delete(s.pending, k)
			}
		}
	}
	s.signal()
	s.mu.Unlock()
	for _, x := range lost {
		text := cause.Error()
		if x.guard.writes {
			text += "; whether the write was made is unknown, so look before you repeat it"
		}
		failure := wire.Failure(x.request.ID, wire.InternalError, text)
		if errors.Is(cause, wire.ErrSessionEnded) {
			failure.Status = http.StatusNotFound
		}
		x.reply(failure)
		x.cancel()
	}
}

// Ended implements [wire.Receiver].
func (s *session) Ended(cause error) {
	s.end(cause)
	s.Lost("", cause)
}

// ask makes a request of the proxy's own, and waits for the response.
func (s *session) ask(ctx context.Context, m *wire.Message) (*wire.Message, error) {
	answer := make(chan *wire.Message, 1)
	x, fault := s.begin(m, func(m *wire.Message) { answer <- m }, true)
	if fault != nil {
		return nil, fault
	}
	s.forward(x, guard{})
	select {
	case response := <-answer:
		s.mu.Lock()
		defer s.mu.Unlock()
		if !x.abandoned.IsZero() {
			return nil, errors.New(wire.ObjectOf(response.Error).Text("message"))
		}
		return response, nil
	case <-ctx.Done():
		s.abandon(wire.Key(m.ID))
		x.cancel()
		return nil, errors.New("the MCP server did not answer in time")
	}
}

// ownRequest has an id that no client can have chosen. A version puts it in the stateless era.
func ownRequest(method, version string, params map[string]any) *wire.Message {
	if version != "" {
		meta, _ := params["_meta"].(map[string]any)
		params["_meta"] = wire.StatelessMeta(meta, version, identity)
	}
	return wire.Request(wire.Marshal("counterfoil-"+rand.Text()), method, params)
}

var identity = map[string]string{"name": "counterfoil", "version": "1"}
