// Package server is the network side of counterfoil serve: the OTLP receivers,
// the API, the console, and the guards around them.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil-dev/counterfoil/dbom"
	"github.com/counterfoil-dev/counterfoil/internal/engine/ingest"
	"github.com/counterfoil-dev/counterfoil/internal/front/auth"
	"github.com/counterfoil-dev/counterfoil/internal/front/console"
	"github.com/counterfoil-dev/counterfoil/internal/front/listen"
	"github.com/counterfoil-dev/counterfoil/internal/front/signin"
	"github.com/counterfoil-dev/counterfoil/internal/store/keyring"
	"github.com/counterfoil-dev/counterfoil/internal/store/ledger"
)

// limits bound what clients can cost.
type limits struct {
	// stall is how long a client may send nothing in the middle of a request, and
	// minRate how many bytes a second it must average after that long.
	stall   time.Duration
	minRate int
	// memory is for the bodies of all requests together.
	memory int
	// drain is how long requests in flight have to finish at shutdown.
	drain time.Duration
}

// Exporters give up after ten seconds by default, and Kubernetes kills after thirty.
var defaultLimits = limits{stall: 10 * time.Second, minRate: 16 << 10, memory: 160 << 20, drain: 25 * time.Second}

// Parts are what a server is made of.
type Parts struct {
	Settings listen.Settings
	SignIn   signin.Settings
	Live     *ingest.Live
	Ledger   *ledger.Ledger
	Keyring  *keyring.Keyring
	// Work runs in the background until its context ends.
	Work func(context.Context)
	// Routes are for the API, by net/http pattern. Each needs a session, or a token with the
	// scope read. Any method but GET needs an admin's session, or the scope changes.
	Routes map[string]http.Handler
	Gauges []Gauge
	// Overdue, if set, reports whether runs have waited too long to be sealed.
	Overdue func(context.Context) (bool, error)
	// Console is called only if --listen is on.
	Console func(*signin.Sessions) (*console.Console, error)
}

type server struct {
	parts  *Parts
	limits limits
	log    *slog.Logger
	live   *ingest.Live

	ledger  *ledger.Ledger
	keyring *keyring.Keyring
	tokens  *auth.Tokens
	budget  *budget
	turns   turns
	metrics *metrics
	tls     *tls.Config
	// sessions and console are nil if --listen is off.
	sessions *signin.Sessions
	console  *console.Console
	// commitment cannot change while a ledger is in use.
	commitment *dbom.CommitmentKey

	complaints complaints
	writes     writeCheck
	stopping   atomic.Bool
	// receivers are the OTLP endpoints that are on, and api is the API if it is.
	receivers, api []*endpoint
}

// Run serves until ctx ends, and then finishes the requests in flight. If the
// console has a sign-in link, announce gets it once the ports are bound.
func Run(ctx context.Context, parts *Parts, log *slog.Logger, announce func(link string)) error {
	s, err := open(ctx, parts, log, defaultLimits)
	if err != nil {
		return err
	}
	if link := s.link(); link != "" {
		announce(link)
	}
	return s.run(ctx)
}

func (s *server) link() string {
	if s.sessions == nil || s.sessions.Link() == "" {
		return ""
	}
	if public := s.sessions.Public(); public != nil {
		return public.String() + s.sessions.Link()
	}
	scheme, address := "http://", s.api[0].listeners[0].Addr().String()
	if s.tls != nil {
		scheme = "https://"
	}
	_, port, _ := net.SplitHostPort(address)
	if strings.EqualFold(s.api[0].host, "localhost") {
		address = "localhost:" + port
	}
	return scheme + address + s.sessions.Link()
}

// open prepares everything that can fail, and binds the ports.
func open(ctx context.Context, parts *Parts, log *slog.Logger, limits limits) (*server, error) {
	keys, err := parts.Keyring.Keys()
	if err != nil {
		return nil, err
	}
	s := &server{
		parts: parts, live: parts.Live, ledger: parts.Ledger, keyring: parts.Keyring, commitment: keys.Commitment,
		limits: limits, log: log, budget: newBudget(limits.memory), turns: newTurns(), tokens: auth.NewTokens(parts.Ledger, tokensFresh),
	}
	s.metrics = newMetrics(s)
	if s.tls, err = parts.Settings.TLS(log); err != nil {
		return nil, err
	}
	if err := s.prepareEndpoints(ctx); err != nil {
		for _, e := range slices.Concat(s.receivers, s.api) {
			e.close()
		}
		return nil, err
	}
	return s, nil
}

func (s *server) prepareEndpoints(ctx context.Context) error {
	if err := s.bindAll(); err != nil {
		return err
	}
	// Both are told at once, since whoever first opens a port to the network lacks both.
	return errors.Join(s.checkEncrypted(), s.prepareAccess(ctx))
}

func (s *server) checkEncrypted() error {
	for _, e := range slices.Concat(s.receivers, s.api) {
		if err := s.parts.Settings.CheckEncrypted(e.flag, e.ip()); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) bindAll() error {
	settings := s.parts.Settings
	for _, wanted := range []struct {
		flag, address string
		into          *[]*endpoint
	}{{"otlp-http", settings.OTLPHTTP, &s.receivers}, {"otlp-grpc", settings.OTLPGRPC, &s.receivers}, {"listen", settings.Listen, &s.api}} {
		if wanted.address == "" || wanted.address == "off" {
			continue
		}
		e, err := bind(wanted.flag, wanted.address)
		if err != nil {
			return err
		}
		e.needsToken = settings.RequireToken || !e.loopback()
		*wanted.into = append(*wanted.into, e)
	}
	return nil
}

func (s *server) prepareAccess(ctx context.Context) error {
	for _, e := range s.receivers {
		if err := s.checkTokensExist(ctx, e, auth.Traces); err != nil {
			return err
		}
	}
	if len(s.api) == 0 {
		return nil
	}
	return s.openConsole(ctx, s.api[0])
}

func (s *server) openConsole(ctx context.Context, e *endpoint) (err error) {
	if s.sessions, err = signin.New(s.parts.SignIn, s.ledger, e.loopback()); err != nil {
		return err
	}
	if s.console, err = s.parts.Console(s.sessions); err != nil || s.sessions.HasProvider() {
		return err
	}
	// Any token will do, since the address may be open only for its health checks.
	return s.checkTokensExist(ctx, e, auth.Read, auth.AllScopes...)
}

func (s *server) run(ctx context.Context) (err error) {
	workCtx, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() { s.parts.Work(workCtx) })

	broken := make(chan error, 1)
	for _, e := range s.receivers {
		s.serve(e, s.otlpHandler(e), broken)
	}
	for _, e := range s.api {
		for _, receiver := range s.receivers {
			s.console.SetAddress(receiver.flag, receiver.listeners[0].Addr().String())
		}
		e.needsToken = true
		s.serve(e, s.newGateway(), broken)
	}
	s.log.Info("ready")
	select {
	case <-ctx.Done():
	case err = <-broken:
	}

	// The API goes last, so that probes learn that we are no longer ready.
	s.stopping.Store(true)
	s.log.Info("stopping")
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.limits.drain)
	defer cancel()
	s.drain(deadline, s.receivers)
	s.drain(deadline, s.api)
	if s.console != nil {
		s.console.Close()
	}
	stopWork()
	workers.Wait()
	s.log.Info("stopped; runs that are not sealed yet wait in the ledger")
	return err
}

func (s *server) serve(e *endpoint, handler http.Handler, broken chan<- error) {
	e.http = &http.Server{
		Handler:           handler,
		TLSConfig:         s.tls.Clone(),
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: s.limits.stall,
		ReadTimeout:       3 * s.limits.stall,
		WriteTimeout:      time.Minute,
		// Longer than clients keep idle connections, so that they never lose a race with us.
		IdleTimeout:    10 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		HTTP2:          &http.HTTP2Config{SendPingTimeout: 2 * time.Minute, WriteByteTimeout: s.limits.stall},
		ErrorLog:       log.New(transportLog{s}, "", 0),
	}
	e.http.Protocols.SetHTTP1(true)
	e.http.Protocols.SetHTTP2(true)
	e.http.Protocols.SetUnencryptedHTTP2(true)
	for _, listener := range e.listeners {
		s.log.Info("listening", "listener", e.flag, "address", listener.Addr().String(), "tls", s.tls != nil, "token_needed", e.needsToken)
		go func() {
			if err := e.accept(listener, s.tls != nil); !errors.Is(err, http.ErrServerClosed) {
				select {
				case broken <- fmt.Errorf("--%s stopped listening: %w", e.flag, err):
				default:
				}
			}
		}()
	}
}

func (s *server) drain(deadline context.Context, endpoints []*endpoint) {
	var draining sync.WaitGroup
	for _, e := range endpoints {
		draining.Go(func() {
			if e.http.Shutdown(deadline) != nil {
				s.log.Warn("cut off requests that did not finish; they were not acknowledged", "listener", e.flag)
				e.http.Close()
			}
		})
	}
	draining.Wait()
}
