package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// An endpoint is one address from the settings.
type endpoint struct {
	flag, host string
	listeners  []net.Listener
	needsToken bool
	http       *http.Server
}

func bind(flag, address string) (*endpoint, error) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, fmt.Errorf("--%s: %q is not an address such as localhost:4318 or 0.0.0.0:4318, or off", flag, address)
	}
	e := &endpoint{flag: flag, host: host}
	if strings.EqualFold(host, "localhost") {
		e.listeners, err = listenOnLocalhost(port)
	} else {
		e.listeners = make([]net.Listener, 1)
		e.listeners[0], err = net.Listen("tcp", address)
	}
	if failure := new(net.OpError); errors.As(err, &failure) {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w; stop what holds the port, or give --%s another address or off", address, err, flag)
	}
	return e, nil
}

// listenOnLocalhost takes both addresses, because clients differ in which they try.
func listenOnLocalhost(port string) ([]net.Listener, error) {
	for attempt := 0; ; attempt++ {
		v4, err := net.Listen("tcp4", "127.0.0.1:"+port)
		if err != nil {
			return nil, err
		}
		v6, err := net.Listen("tcp6", fmt.Sprintf("[::1]:%d", v4.Addr().(*net.TCPAddr).Port))
		if err == nil {
			return []net.Listener{v4, v6}, nil
		}
		if !hasIPv6() {
			return []net.Listener{v4}, nil
		}
		// Whoever has the port on ::1 would get some of our clients' spans.
		v4.Close()
		if port != "0" || attempt == 10 {
			return nil, err
		}
	}
}

func hasIPv6() bool {
	probe, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		return false
	}
	probe.Close()
	return true
}

func (e *endpoint) ip() net.IP { return e.listeners[0].Addr().(*net.TCPAddr).IP }

func (e *endpoint) loopback() bool { return e.ip().IsLoopback() }

func (e *endpoint) accept(listener net.Listener, secure bool) error {
	if secure {
		return e.http.ServeTLS(listener, "", "")
	}
	return e.http.Serve(listener)
}

func (e *endpoint) close() {
	for _, listener := range e.listeners {
		listener.Close()
	}
}
