package wire

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// web follows no redirect, which would take the token and the call elsewhere.
var web = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// ErrSessionEnded means that a server on HTTP has forgotten its session.
var ErrSessionEnded = errors.New("the MCP server ended the session")

// A remote is a server on streamable HTTP.
type remote struct {
	dialer  *Dialer
	address Address
	to      Receiver
	life    context.Context
	end     context.CancelCauseFunc

	mu               sync.Mutex
	session, version string
	// greeted is closed when the last initialize has been answered. What a client
	// sends without waiting for that needs the session too.
	greeted chan struct{}
	streams sync.WaitGroup
	closing sync.Once
}

func newRemote(d *Dialer, address Address, to Receiver) *remote {
	r := &remote{dialer: d, address: address, to: to, greeted: make(chan struct{})}
	r.life, r.end = context.WithCancelCause(context.Background())
	close(r.greeted)
	return r
}

func (r *remote) Send(ctx context.Context, m *Message) error {
	r.mu.Lock()
	if r.life.Err() != nil {
		r.mu.Unlock()
		return context.Cause(r.life)
	}
	greeted, answered := r.greeted, func() {}
	if m.Method == Initialize && m.ID != nil {
		next := make(chan struct{})
		r.greeted, answered = next, sync.OnceFunc(func() { close(next) })
	}
	r.streams.Add(1)
	r.mu.Unlock()
	exchange := func() error {
		defer answered()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(r.life, cancel)()
		select {
		case <-greeted:
		case <-ctx.Done():
		}
		return r.post(ctx, m)
	}
	if !m.IsRequest() {
		defer r.streams.Done()
		err := exchange()
		if err == nil && m.Method == "notifications/initialized" {
			r.streams.Go(r.listen)
		}
		return err
	}
	go func() {
		defer r.streams.Done()
		if err := exchange(); err != nil {
			r.to.Lost(Key(m.ID), err)
		}
	}()
	return nil
}

func (r *remote) do(ctx context.Context, method string, m *Message) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, r.address.URL, bytes.NewReader(m.Raw))
	if err != nil {
		return nil, errors.New("the MCP server's URL cannot be used")
	}
	token, err := r.dialer.Token(r.address.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("cannot read the MCP server's token: %w", err)
	}
	maps.Copy(request.Header, m.Header)
	r.mu.Lock()
	session := r.session
	version := cmp.Or(m.Version(), m.Header.Get(VersionHeader), r.version)
	r.mu.Unlock()
	headers := map[string]string{"Content-Type": "application/json", "Accept": "application/json, text/event-stream", SessionHeader: session, VersionHeader: version}
	if version >= stateless {
		headers[methodHeader], headers[nameHeader] = m.Method, encodeHeader(m.name())
	}
	if token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	for name, value := range headers {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := web.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The URL can hold a secret.
		return nil, fmt.Errorf("cannot reach the MCP server: %w", failed.Err)
	}
	if err == nil && response.StatusCode == http.StatusNotFound && session != "" && method == http.MethodPost {
		response.Body.Close()
		r.end(ErrSessionEnded)
		go r.Close()
		return nil, ErrSessionEnded
	}
	return response, err
}

func (r *remote) post(ctx context.Context, m *Message) error {
	response, err := r.do(ctx, http.MethodPost, m)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	refused := fmt.Errorf("the MCP server answered HTTP %d with no reply", response.StatusCode)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the MCP server refused the proxy with HTTP %d; check --upstream-token-file", status)
	case !m.IsRequest() && status < http.StatusMultipleChoices:
		return nil
	case !m.IsRequest():
		return refused
	}
	for next := messagesOf(response); ; {
		data, err := next()
		if errors.Is(err, ErrTooLarge) {
			return err
		} else if err != nil {
			return refused
		}
		reply, fault := ParseReply(data)
		if fault != nil {
			return refused
		}
		if reply.Method == "" && response.StatusCode >= http.StatusBadRequest && reply.Error != nil && Key(reply.ID) != Key(m.ID) {
			// A server that refuses a request unread does not know its id.
			reply = compose(map[string]any{"id": m.ID, "error": reply.Error})
		}
		reply.Status = response.StatusCode
		reply.During = Key(m.ID)
		final := reply.Method == "" && Key(reply.ID) == Key(m.ID)
		if final && m.Method == Initialize && reply.Result != nil {
			r.mu.Lock()
			r.session = response.Header.Get(SessionHeader)
			r.version = ObjectOf(reply.Result).Text("protocolVersion")
			r.mu.Unlock()
		}
		r.to.Receive(reply)
		if final {
			return nil
		}
	}
}

// messagesOf returns what reads a response's messages one by one.
func messagesOf(response *http.Response) func() ([]byte, error) {
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return NewReader(response.Body, MaxFrame).Event
	}
	return func() ([]byte, error) {
		data, err := io.ReadAll(io.LimitReader(response.Body, MaxFrame+1))
		if len(data) > MaxFrame {
			return nil, ErrTooLarge
		}
		return data, err
	}
}

// listen follows the stream on which a server of the older era speaks first.
func (r *remote) listen() {
	for r.follow() && !within(r.life.Done(), time.Second) {
	}
}

func (r *remote) follow() (again bool) {
	response, err := r.do(r.life, http.MethodGet, new(Message))
	if err != nil {
		return true
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return response.StatusCode >= http.StatusInternalServerError
	}
	for next := messagesOf(response); ; {
		data, err := next()
		if err != nil {
			return true
		}
		if m, fault := ParseReply(data); fault == nil {
			r.to.Receive(m)
		}
	}
}

func (r *remote) Close() {
	r.closing.Do(func() {
		r.mu.Lock()
		r.end(errors.New("the connection to the MCP server is closed"))
		session := r.session
		r.mu.Unlock()
		r.streams.Wait()
		if session != "" {
			ctx, cancel := context.WithTimeout(context.Background(), drainTime)
			defer cancel()
			if response, err := r.do(ctx, http.MethodDelete, new(Message)); err == nil {
				response.Body.Close()
			}
		}
		r.to.Ended(context.Cause(r.life))
	})
}
